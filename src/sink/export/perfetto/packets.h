// Writing a trace that Perfetto opens: tracks, and slices, instants and counters on them.
//
// Times are in nanoseconds. Events of different tracks may come in any order, and those of one
// track with the same time keep theirs. Names are untrusted text. Failure sticks to `out`.
#pragma once

#include "base/strings.h"
#include "base/text.h"

// The parent of a track that belongs to no process.
#define PERFETTO_NO_TRACK 0
// Perfetto drops a slice or instant that is within this many others. It still honours the end of
// such a slice, and closes the wrong one with it.
#define PERFETTO_MAX_DEPTH 512

// A zeroed one with `out` set is ready for perfetto_start().
struct perfetto_trace {
	struct text *out;
	struct text packet; // the one being made
	struct strings names;
	uint32_t track_count;
};

// Comes first.
void perfetto_start(struct perfetto_trace *trace);
void perfetto_free(struct perfetto_trace *trace);

// Each of these makes a track and returns its number. A name of a process or thread may be NULL.
uint32_t perfetto_process_track(struct perfetto_trace *trace, int32_t pid, const char *name);
uint32_t perfetto_thread_track(struct perfetto_trace *trace, int32_t pid, int32_t tid,
			       const char *name);
uint32_t perfetto_track(struct perfetto_trace *trace, uint32_t parent, const char *name);
uint32_t perfetto_counter_track(struct perfetto_trace *trace, uint32_t parent, const char *name);

// The number that events give a name by, which is never 0. It costs a look-up: keep the result.
uint32_t perfetto_name(struct perfetto_trace *trace, const char *name);

// The slices of one track have to nest, and no deeper than PERFETTO_MAX_DEPTH.
void perfetto_begin(struct perfetto_trace *trace, uint32_t track, uint64_t time, uint32_t name);
void perfetto_end(struct perfetto_trace *trace, uint32_t track, uint64_t time);
// `message` is shown when the slice or instant is selected, and may be NULL.
void perfetto_begin_with(struct perfetto_trace *trace, uint32_t track, uint64_t time, uint32_t name,
			 const char *message);
void perfetto_instant(struct perfetto_trace *trace, uint32_t track, uint64_t time, uint32_t name,
		      const char *message);
void perfetto_counter(struct perfetto_trace *trace, uint32_t track, uint64_t time, double value);

// For packets of other kinds: add the fields of a TracePacket to `trace->packet`, then call this.
void perfetto_send_packet(struct perfetto_trace *trace);
