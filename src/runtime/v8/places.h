// From what a stack frame holds to the frames that are shown for it.
//
// The heap is read later than the sample, and its objects move and die. Closures do so within
// milliseconds, so none ever names a frame by itself. A frame is named by its bytecode or its code,
// which live long, and the closure serves as evidence. What has been read is kept, and is checked
// again in each epoch.
#pragma once

#include "runtime/v8/code.h"
#include "runtime/v8/index.h"

#define V8_BARREN_PAGES 64

struct v8_known_code {
	struct v8_code code;
	uint64_t first_round, checked_round;
	bool is_current;   // It was still there in the round in which it was last checked.
	bool is_confirmed; // A frame's closure has agreed with it.
};

// An offset in some code, and the frames for it.
struct v8_place {
	uint32_t code;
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
	struct v8_index index;

	// These pages had no code of V8's up to an address. WebAssembly's are such.
	struct {
		uint64_t up_to, round;
	} barren[V8_BARREN_PAGES];
};

// Both leave it empty.
void v8_places_clear(struct v8_places *places);
void v8_places_clear_if_full(struct v8_places *places);

// These give an index into `codes`, or NONE.

// The generated code that has the instruction at `pc`.
uint32_t v8_code_at(struct v8_places *places, uint64_t pc);
// Unless the word `is_certain` to have been bytecode, the closure has to bear that out.
uint32_t v8_bytecode_at(struct v8_places *places, uint64_t bytecode, uint64_t closure,
			bool is_certain);

// Whether generated code is known to have been there at the sample, and not put there since.
bool v8_was_there(struct v8_places *places, uint32_t code, uint64_t closure);

// NULL if it cannot be read. It lasts until the next call. Baseline code needs its `bytecode`.
const struct v8_place *v8_place_at(struct v8_places *places, uint32_t code, int64_t offset,
				   uint32_t bytecode);
