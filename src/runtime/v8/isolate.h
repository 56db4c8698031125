// What V8's collector has done since a sample. Each thread that runs JavaScript has an isolate,
// which is a heap of its own.
//
// Code and bytecode move and die only in a major collection. What has died looks whole until its
// place is used again, so only the isolate's list of scripts shows that a function is alive. And a
// program that repeats itself gives a new function the very addresses of an old one, so after a
// collection nothing that is found at an address proves what was there before.
#pragma once

#include "runtime/v8/index.h"

// How many major collections there had been at a time.
struct v8_census {
	uint64_t time, collections;
};

struct v8_isolate {
	int32_t tid;
	uint64_t root;	// V8's code has this in its root register. It is 0 until that is found.
	uint64_t epoch; // The last census was taken in this one.
	// The last comes first. One of them is older than the samples that are being read.
	struct v8_census censuses[3];
	uint64_t last_calm; // This is the time of the last census that a collection has followed.
	uint64_t settled; // JavaScript has been seen to run in this era, so its collection is over.
	struct v8_objects scripts; // These were listed at the last census. They are sorted.
	struct v8_index index;
};

// A zeroed one is empty.
struct v8_isolates {
	VEC(struct v8_isolate);
	uint64_t list_offset; // The list of scripts is this far from a root. It is 0 if unknown.
};

void v8_isolates_free(struct v8_isolates *isolates);
// Gives a thread's isolate with a census of this epoch, until the next call; NULL if memory ran
// out. `root` is what the thread had in its root register. Native code that was called from V8's
// may have saved that in its part of the `stack`.
struct v8_isolate *v8_isolate_of(struct v8_isolates *isolates, struct v8_heap *heap, int32_t tid,
				 uint64_t root, struct bytes stack);

// Whether the function had not been collected by the last census.
bool v8_is_alive(const struct v8_isolate *isolate, struct v8_heap *heap, uint64_t function);

// Numbers the time between two major collections, in which code neither moves nor dies. It is 0
// unless both the sample and the last census are known to be in the same one.
uint64_t v8_era_of(struct v8_isolate *isolate, uint64_t time, bool runs_javascript);

enum v8_calm {
	V8_CALM,
	// The sample is older than any census, but the process collects less than once a second.
	V8_LIKELY_CALM,
	V8_NOT_CALM,
};

// Whether there has been no major collection from `time` until now.
enum v8_calm v8_calm_since(const struct v8_isolate *isolate, struct v8_heap *heap, uint64_t time);
