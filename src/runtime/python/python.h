// CPython 3.9 to 3.15.
//
//	python.c	the interface of a runtime
//	evaluator.c	which native code is the evaluator's
//	stack.c		puts the frames that BPF listed in the place of the evaluator's
//	resting.c	lists the frames of a thread that has not run
//	code.c		reads code objects, and lines.c their tables of lines
//	trampolines.c	does without BPF
#pragma once

#include "binary/cpython.h"
#include "runtime/runtime.h"

extern const struct runtime python_runtime;

#define PYTHON_UNNAMED_MODULE "[python]"

// These are addresses in the process.
struct code_range {
	uint64_t start, end;
};

struct python_code {
	uint64_t address;
	uint32_t marks[PYTHON_TEXT_COUNT];
	uint32_t first_line;
	const char *name, *file;
	struct bytes lines;
};

// A position in a code object, and the frame that was made for it.
struct python_place {
	uint32_t code, position;
	struct frame frame;
};

// What has been read of one process. A zeroed one is empty.
struct python_codes {
	VEC(struct python_code) codes;
	VEC(struct python_place) places;
	struct table code_table, place_table;
	struct arena arena;
	size_t size; // It takes about so many bytes.
};

struct python {
	struct python_layout layout;
	struct code_range evaluator, cold_evaluator;
	struct python_codes codes;
	struct bytes copies;	  // These are of the sample that codes are being learnt from.
	struct frame_list merged; // This is room for the next stack.

	bool has_trampolines;
	bool owns_map; // We had the process write its perf map, so we remove it.
	uint64_t samples_without_trampolines;
};

// evaluator.c

void python_find_evaluator(struct runtime_process *process, const struct cpython *cpython);
bool python_is_evaluator(const struct python *python, const struct frame *frame);

// stack.c

// False if memory ran out.
bool python_merge_frames(struct runtime_process *process, struct runtime_sample *sample) MUST_CHECK;

// resting.c

// Appends a sample's `runtime_frames`, if its thread is still at rest. False if memory ran out.
bool python_list_resting(struct runtime_process *process, const struct event *event,
			 struct text *frames) MUST_CHECK;

// code.c

// Reads the code objects that a sample has copies of, which later samples will not have.
void python_learn_codes(struct runtime_process *process, const struct python_frame *listed,
			size_t count, struct bytes copies);
// Appends the frame, which is unnamed if its code object is gone. False if memory ran out.
bool python_add_frame(struct runtime_process *process, const struct python_frame *listed,
		      struct frame_list *frames) MUST_CHECK;
void python_codes_free(struct python_codes *codes);

// trampolines.c

enum foreign_outcome python_step_trampoline(struct runtime_process *process,
					    const struct runtime_sample *sample,
					    struct foreign_step *step);
// Takes out each frame of the evaluator that a trampoline has called.
void python_drop_evaluators(struct python *python, struct frame_list *frames);
void python_remove_map(const struct runtime_process *process);

// lines.c

// `offset` is in bytes of bytecode. Returns 0 if the instruction has no line.
uint32_t python_line_at(unsigned minor, struct bytes table, uint32_t first_line, uint64_t offset);
