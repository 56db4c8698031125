// The state of a live recording. This folder has what all samplers share:
//
//	request.c	what the options ask for
//	sampler.h	the interface of a sampler, and samplers.c the list of them
//	drain.c		a thread that only empties their buffers, so that slow steps lose nothing
//	existing.c	what was there before the recording: threads, maps and the kernel
//	members.c	which processes have been met, and their containers
//	unfollowed.c	notices busy children that were not asked for
//	held_files.c	opens binaries while they exist
//	live.c		all of that as an input's events
//
// Two threads use it. The reader's thread is whichever one opens, reads or closes the input. The
// draining thread runs from the end of the opening until the recording stops.
#pragma once

#include "record/drain.h"
#include "record/existing.h"
#include "record/members.h"
#include "record/request.h"
#include "record/unfollowed.h"

struct recorder {
	// The reader's thread owns the input. It comes first, since closing it frees the recorder.
	struct input input;

	// These are settled while the recording is opened. From then on both threads only read
	// them.
	struct request request;
	VEC(struct sampler *) samplers;
	struct perf_filter *perf_filter; // One sampler may offer it to the perf sampler.
	const char *const *environment;	 // Some sampler needs the program to get these variables.
	bool sees_kernel;		 // Some sampler takes kernel stacks.

	// This is where the threads meet. It says itself which of them owns each of its fields.
	struct drain drain;

	// The reader's thread owns the rest.
	struct existing existing;
	struct members members;
	struct unfollowed unfollowed;
	struct chunk *chunk; // This is the one that is being read, or NULL.
	size_t records_read; // This counts within that chunk.
	size_t concluded;    // This many samplers have yielded their last events.
	int offered_file;    // The last event's map has this file open, unless it is -1.
};

// As live_open(), with only the samplers in `types`, which ends with NULL.
struct unspool_error *recorder_open(const struct sampler_type *const *types,
				    const struct unspool_live_opts *options,
				    const struct notifier *notifier, struct input **out) MUST_CHECK;
// Shows the samplers a map of code. Either thread may call it.
void recorder_show_map(struct recorder *recorder, int32_t pid, const struct map *map);
// Warns of a part of the run that was not seen, and keeps the text with the recording. It is for
// the reader's thread; the other has drain_add_blind_spot().
void recorder_add_blind_spot(struct recorder *recorder, const char *format, ...) PRINTF_LIKE(2, 3);
