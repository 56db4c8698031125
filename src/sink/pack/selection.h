// What a filtered file says of processes: only as much as the samples that it keeps need.
//
// Which processes those are is not known until their samples come, and a process can have its name
// and its maps from a parent that is left out. So the input's names, maps and forks are not copied.
// Each is written anew just before the first sample that needs it.
#pragma once

#include "profile/observed.h"
#include "source/tracepoint/format.h"

struct packed_writer;

// What the file has said so far of a thread. That of a process is kept with its first thread.
struct told_thread {
	int32_t machine, tid;
	uint32_t task;	       // It is NONE until the thread has a sample under its present name.
	uint32_t process_name; // This is in the profile's strings, or NONE.
	struct space space;
	bool has_own_name, is_waiting;
	bool is_reborn; // A new thread has taken the number.
};

// A mark or a reading, until it is known whether its process is kept.
struct held_event {
	uint64_t position;
	struct event event;
};

struct packed_selection {
	bool is_active;
	VEC(struct told_thread) threads;
	struct table thread_table;
	struct space_pool spaces;
	struct space kernel_symbols;
	struct strings names; // These are of the kept threads and processes.
	VEC(struct held_event) held;
	struct strings held_strings;
	VEC(struct tracepoint_format) formats; // There is one for each event type.
	struct arena arena;
	VEC(uint8_t) raw;
};

// selection.c

// Writes the names and maps that the sample needs and that the file lacks.
bool packed_introduce(struct packed_writer *writer, const struct observed_sample *sample)
	MUST_CHECK;
// Writes an event that is no sample, holds it back, or drops it.
bool packed_select_event(struct packed_writer *writer, const struct event *event) MUST_CHECK;
// Writes what was held back for the processes that turned out to be kept.
void packed_release_events(struct packed_writer *writer);
// Whether the file has no filter, or has a sample of that process of the host by now.
bool packed_keeps_process(const struct packed_writer *writer, int32_t pid);
void packed_selection_free(struct packed_selection *selection);

// tracing.c

// Blanks the names of other processes in a tracepoint's fields, as sched_switch has them. `*raw`
// may then point to a copy, which holds until the next call.
bool packed_blank_other_names(struct packed_writer *writer, uint32_t event_type, struct bytes *raw)
	MUST_CHECK;
// Adds perf's tracing data without its list of all the processes that the machine has run.
void packed_add_tracing_data(struct bytes data, struct text *out);
