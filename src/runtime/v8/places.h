// From what a stack frame holds to the frames that are shown for it.
//
// The heap is read later than the sample, and its objects move and die. Closures do so within
// milliseconds, so none ever names a frame by itself. A frame is named by its bytecode or its code,
// which live long, and that has to be known to have been there at the sample: it was read before,
// or nothing has been collected since. What has been read is checked again after a collection.
#pragma once

#include "runtime/v8/code.h"
#include "runtime/v8/isolate.h"

#define V8_BARREN_PAGES 64

struct v8_known_code {
	struct v8_code code;
	uint64_t since; // It is known to have been there from this time on.
	uint64_t checked_round;
	bool is_current; // It was still there in the round in which it was last checked.
	uint64_t era;	 // A sample had it in this one, unless that is 0.
};

// An offset in some code, and the frames for it.
struct v8_place {
	uint32_t code, bytecode;
	int64_t offset;
	uint32_t first_frame, frame_count;
};

// A zeroed one with a `heap` is empty.
struct v8_places {
	struct v8_heap heap;
	struct v8_scripts scripts;
	uint64_t epoch, round; // The rounds count this process's epochs.
	VEC(struct v8_known_code) codes;
	struct table by_object, by_pc;
	VEC(struct v8_place) places;
	struct table place_table;
	struct frame_list frames;
	struct v8_isolates isolates;

	// These are of the sample that is being named.
	struct v8_isolate *isolate;
	const struct event *sample;
	uint64_t era;

	// These pages had no code of V8's up to an address. WebAssembly's are such.
	struct {
		uint64_t up_to, round;
	} barren[V8_BARREN_PAGES];
};

// Both leave it empty.
void v8_places_clear(struct v8_places *places);
void v8_places_clear_if_full(struct v8_places *places);

// This comes before the other calls for a sample: see v8_isolate_of(). False if memory ran out.
bool v8_places_start(struct v8_places *places, const struct event *sample, uint64_t root,
		     struct bytes stack) MUST_CHECK;

// These give an index into `codes`, or NONE.

// The generated code that has the instruction at `pc`.
uint32_t v8_code_at(struct v8_places *places, uint64_t pc);
// The bytecode that was at that address at the sample. The closure is a short cut to its function.
uint32_t v8_bytecode_at(struct v8_places *places, uint64_t bytecode, uint64_t closure);

// Whether code is known to have been there at the sample, and not put there since.
bool v8_was_there(struct v8_places *places, uint32_t code, uint64_t closure);

// NULL if it cannot be read. It lasts until the next call. Baseline code needs its `bytecode`.
const struct v8_place *v8_place_at(struct v8_places *places, uint32_t code, int64_t offset,
				   uint32_t bytecode);
