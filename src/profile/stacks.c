// A node is looked up by the hash of its whole path, so a stack that was seen before costs one
// probe however deep it is. Frames are not compared: two stacks are mistaken for each other only if
// their 64-bit hashes collide.
#include "profile/stacks.h"

// As much of a stack as is looked up at a time, from the innermost frame out.
#define WINDOW 128
#define USUAL_NEW_FRAMES 6

static inline bool is_frame(const struct stack_frame *known, const struct frame *frame)
{
	return known->offset == frame->offset && known->module == frame->module &&
	       known->flags == frame->flags;
}

static inline uint32_t find_frame(const struct stacks *stacks, const struct frame *frame,
				  uint64_t hash)
{
	table_for_each_match(index, &stacks->frame_table, hash)
		if (is_frame(&stacks->frames.at[index], frame))
			return index;
	return NONE;
}

uint32_t stacks_find_frame(const struct stacks *stacks, const struct stack_frame *frame)
{
	struct frame wanted = { 0, frame->offset, frame->module, frame->flags };
	return find_frame(stacks, &wanted, hash_u64(frame_key(&wanted)));
}

uint32_t stacks_add_frame(struct stacks *stacks, const struct frame *frame)
{
	uint64_t hash = hash_u64(frame_key(frame));
	uint32_t known = find_frame(stacks, frame, hash);
	if (known != NONE)
		return known;
	return table_push(&stacks->frame_table, hash, &stacks->frames,
			  (struct stack_frame){ frame->offset, frame->module, frame->flags });
}

static inline uint32_t find_node(const struct stacks *stacks, uint64_t hash)
{
	table_for_each_match(index, &stacks->node_table, hash)
		if (stacks->nodes.at[index].path_hash == hash)
			return index;
	return NONE;
}

static uint32_t add_node(struct stacks *stacks, uint32_t parent, const struct frame *frame,
			 uint64_t hash)
{
	struct stack_node node = { hash, parent, stacks_add_frame(stacks, frame) };
	return node.frame == NONE ? NONE
				  : table_push(&stacks->node_table, hash, &stacks->nodes, node);
}

uint32_t stacks_add_call(struct stacks *stacks, uint32_t parent, const struct frame *frame)
{
	uint64_t hash =
		hash_mix(parent == NONE ? 0 : stacks->nodes.at[parent].path_hash, frame_key(frame));
	uint32_t node = find_node(stacks, hash);
	return node != NONE ? node : add_node(stacks, parent, frame, hash);
}

static uint32_t add_from_root(struct stacks *stacks, const struct frame *frames, size_t count)
{
	uint32_t node = NONE;
	do
		node = stacks_add_call(stacks, node, &frames[--count]);
	while (count && node != NONE);
	return node;
}

void stacks_prefetch(const struct stacks *stacks, const struct frame *frames, size_t count)
{
	size_t inner = MIN(count, USUAL_NEW_FRAMES);
	uint64_t hash = stack_hash(frames + inner, count - inner);
	while (inner--) {
		hash = hash_mix(hash, frame_key(&frames[inner]));
		table_prefetch(&stacks->node_table, hash);
		table_prefetch(&stacks->frame_table, hash_u64(frame_key(&frames[inner])));
	}
}

// Most new stacks differ from a known one only near the leaf, so look for the parent from there.
static uint32_t add_new_stack(struct stacks *stacks, const struct frame *frames, size_t count)
{
	uint64_t hashes[WINDOW + 1];
	size_t window = MIN(count, WINDOW), fresh = 1;
	hashes[window] = stack_hash(frames + window, count - window);
	for (size_t i = window; i--;)
		hashes[i] = hash_mix(hashes[i + 1], frame_key(&frames[i]));
	uint32_t node = NONE;
	while (fresh < window && (node = find_node(stacks, hashes[fresh])) == NONE)
		fresh++;
	if (node == NONE)
		return add_from_root(stacks, frames, count);
	while (fresh-- && node != NONE)
		node = add_node(stacks, node, &frames[fresh], hashes[fresh]);
	return node;
}

uint32_t stacks_add(struct stacks *stacks, const struct frame *frames, size_t count, uint64_t hash)
{
	uint32_t node = find_node(stacks, hash);
	return likely(node != NONE) ? node : add_new_stack(stacks, frames, count);
}

void stacks_free(struct stacks *stacks)
{
	vec_free(&stacks->frames);
	vec_free(&stacks->nodes);
	table_free(&stacks->frame_table);
	table_free(&stacks->node_table);
}
