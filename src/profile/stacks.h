// Interned stacks. A frame is a place in a module; a stack is a node: a frame, and the stack of its
// caller. Both are numbered in order of first appearance, so callers come before callees.
//
// The outermost frame of every stack is a marker that says why the stack ends there.
#pragma once

#include "base/table.h"
#include "model/frame.h"

struct stack_frame {
	uint64_t offset;
	uint32_t module, flags;
};

struct stack_node {
	uint32_t path_hash;
	uint32_t parent; // This is NONE for a root.
	uint32_t frame;
};

// A zeroed one is empty.
struct stacks {
	VEC(struct stack_frame) frames;
	VEC(struct stack_node) nodes;
	struct table frame_table, node_table;
	size_t named_nodes; // So many have been gone over for folded code: see folded.h.
};

static inline struct frame stacks_frame(const struct stacks *stacks, uint32_t number)
{
	const struct stack_frame *frame = &stacks->frames.at[number];
	return (struct frame){ 0, frame->offset, frame->module, frame->flags };
}

static inline uint32_t frame_hash(const struct frame *frame)
{
	uint64_t kind = (uint64_t)frame->module << FRAME_FLAG_BITS | frame->flags;
	return hash_u64(frame->offset + kind * (hash_key | 1));
}

#define PATH_FACTOR UINT32_C(0x9e3779b1)

// This can be undone, so the hashes of a stack's callers follow from its own.
static inline uint32_t hash_of_call(uint32_t caller, const struct frame *frame)
{
	return __builtin_bswap32((caller ^ frame_hash(frame)) * PATH_FACTOR);
}

// What stacks_add() needs to find a stack. It can be worked out on any thread.
static inline uint32_t stack_hash(const struct frame *frames, size_t count)
{
	uint32_t hash = 0;
	while (count)
		hash = hash_of_call(hash, &frames[--count]);
	return hash;
}

// These return NONE if memory ran out.

// `frames` is innermost first, and ends in a marker.
uint32_t stacks_add(struct stacks *stacks, const struct frame *frames, size_t count, uint32_t hash);
// The stack of `frame` called from the stack `parent`, which is NONE for a root.
uint32_t stacks_add_call(struct stacks *stacks, uint32_t parent, const struct frame *frame);
uint32_t stacks_add_frame(struct stacks *stacks, const struct frame *frame);

// NONE if the frame was never added.
uint32_t stacks_find_frame(const struct stacks *stacks, const struct stack_frame *frame);

// Hides some cache misses of adding a stack that may be new.
void stacks_prefetch(const struct stacks *stacks, const struct frame *frames, size_t count,
		     uint32_t hash);
void stacks_free(struct stacks *stacks);
