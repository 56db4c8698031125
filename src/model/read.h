// What the transforms and sinks of one read may know of it. None of them changes any of it.
#pragma once

#include "base/pool.h"
#include "model/filter.h"
#include "model/input.h"

// What a sink asks of a read. The engine does what any of its sinks needs, and no more.
enum needs {
	NEED_STACKS = 1 << 0, // Without this, samples are neither unwound nor added up.
	// These four keep samples apart that would otherwise be added together.
	NEED_THREADS = 1 << 1,
	NEED_CPUS = 1 << 2,
	NEED_DATA = 1 << 3,
	NEED_LABELS = 1 << 4,
	// Every sample, mark and reading is kept, so memory grows with the input.
	NEED_TIMELINE = 1 << 5,
	NEED_LINES = 1 << 6,
	// Names are shown, so they are demangled and have inlined calls unless the user says not
	// to.
	NEED_SHOWN_NAMES = 1 << 7,
	// The sink symbolizes frames itself, and wants lines and inlined calls whatever the user
	// says.
	NEED_FULL_SYMBOLS = 1 << 8,
	NEED_NAMED_SAMPLES = 1 << 9, // Its frames have names by the time that a sample is passed.
	NEED_CODE = 1 << 10,	     // A live recording keeps its binaries to the end.
	NEED_DECODED_TRACES = 1 << 11,
	NEED_FLUSH_AT_TICKS = 1 << 12,
	NEED_NO_PROGRESS = 1 << 13, // It writes while the input is read, perhaps to the terminal.
	NEED_FIELDS = 1 << 14,	    // The fields of tracepoints become labels.
	NEED_WAITS = 1 << 20,	    // The events of waits are made without being asked for.
	NEED_WAKERS = 1 << 21,	    // Waits are labeled with what ended them.
	NEED_PARTS_OF_WAITS = 1 << 22, // As NEED_WAITS, but for `blocked` and `runnable` alone.
	NEED_OPEN_WAITS = 1 << 23,     // After a flush, the waits that go on are told of anew.
	NEED_RUNS = 1 << 28,	       // The profile says what each input added to it.

	NEEDS_OF_A_PROFILE = NEED_STACKS | NEED_SHOWN_NAMES | NEED_DECODED_TRACES,
	// These change what a profile holds or how it is numbered.
	NEEDS_THAT_SHAPE = NEED_THREADS | NEED_CPUS | NEED_DATA | NEED_LABELS | NEED_TIMELINE |
			   NEED_LINES | NEED_SHOWN_NAMES | NEED_NAMED_SAMPLES | NEED_FIELDS,
};

struct time_span {
	uint64_t first, last; // Both are 0 until there is a time.
};

static inline void time_span_add(struct time_span *span, uint64_t time)
{
	span->first = time && (!span->first || time < span->first) ? time : span->first;
	span->last = MAX(span->last, time);
}

struct read {
	const struct unspool_open_opts *options;
	const struct filter *filter;
	const struct notifier *notifier;
	struct pool *pool;
	unsigned needs; // These are the needs of all sinks together.
	const struct input *const *inputs;
	size_t input_count;
	const struct time_span *span; // This covers the samples since the last flush.
	bool has_mixed_needs;	      // Some output needs less than all of them together.
};

static inline bool read_keeps_private(const struct read *read)
{
	return read->options->flags & UNSPOOL_KEEP_PRIVATE;
}
