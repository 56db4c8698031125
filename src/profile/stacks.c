// A node is filed under the hash of its whole path, so a stack that was seen before costs one probe
// however deep it is. A hash only finds the node: its frames are always compared.
#include "profile/stacks.h"

#define USUAL_NEW_FRAMES 4
#define PATH_DIVISOR UINT32_C(0xe8b2f51)
_Static_assert((uint32_t)(PATH_FACTOR *PATH_DIVISOR) == 1, "one undoes the other");

static inline uint32_t hash_of_caller(uint32_t hash, const struct frame *frame)
{
	return __builtin_bswap32(hash) * PATH_DIVISOR ^ frame_hash(frame);
}

static inline bool is_frame(const struct stack_frame *known, const struct frame *frame)
{
	return known->offset == frame->offset && known->module == frame->module &&
	       known->flags == frame->flags;
}

static inline uint32_t find_frame(const struct stacks *stacks, const struct frame *frame,
				  uint32_t hash)
{
	table_for_each_match(index, &stacks->frame_table, hash)
		if (is_frame(&stacks->frames.at[index], frame))
			return index;
	return NONE;
}

uint32_t stacks_find_frame(const struct stacks *stacks, const struct stack_frame *frame)
{
	struct frame wanted = { 0, frame->offset, frame->module, frame->flags };
	return find_frame(stacks, &wanted, frame_hash(&wanted));
}

uint32_t stacks_add_frame(struct stacks *stacks, const struct frame *frame)
{
	uint32_t hash = frame_hash(frame), known = find_frame(stacks, frame, hash);
	if (known != NONE)
		return known;
	return table_push(&stacks->frame_table, hash, &stacks->frames,
			  (struct stack_frame){ frame->offset, frame->module, frame->flags });
}

static uint32_t hash_below(const struct stacks *stacks, uint32_t parent, const struct frame *frame)
{
	return hash_of_call(parent == NONE ? 0 : stacks->nodes.at[parent].path_hash, frame);
}

static uint32_t add_node(struct stacks *stacks, uint32_t parent, const struct frame *frame)
{
	struct stack_node node = { hash_below(stacks, parent, frame), parent,
				   stacks_add_frame(stacks, frame) };
	return node.frame == NONE
		       ? NONE
		       : table_push(&stacks->node_table, node.path_hash, &stacks->nodes, node);
}

uint32_t stacks_add_call(struct stacks *stacks, uint32_t parent, const struct frame *frame)
{
	uint32_t hash = hash_below(stacks, parent, frame);
	table_for_each_match(index, &stacks->node_table, hash) {
		const struct stack_node *node = &stacks->nodes.at[index];
		if (node->parent == parent && is_frame(&stacks->frames.at[node->frame], frame))
			return index;
	}
	return add_node(stacks, parent, frame);
}

static inline bool is_stack(const struct stacks *stacks, uint32_t node, const struct frame *frames,
			    size_t count)
{
	for (; count && node != NONE; count--, node = stacks->nodes.at[node].parent)
		if (!is_frame(&stacks->frames.at[stacks->nodes.at[node].frame], frames++))
			return false;
	return !count && node == NONE;
}

static inline uint32_t find_stack(const struct stacks *stacks, const struct frame *frames,
				  size_t count, uint32_t hash)
{
	table_for_each_match(index, &stacks->node_table, hash)
		if (likely(is_stack(stacks, index, frames, count)))
			return index;
	return NONE;
}

// Most new stacks differ from a known one only near the leaf, so callers are sought from there.
uint32_t stacks_add(struct stacks *stacks, const struct frame *frames, size_t count, uint32_t hash)
{
	uint32_t node = NONE;
	size_t fresh = 0;
	while (fresh < count &&
	       (node = find_stack(stacks, frames + fresh, count - fresh, hash)) == NONE)
		hash = hash_of_caller(hash, &frames[fresh++]);
	while (fresh--)
		if ((node = add_node(stacks, node, &frames[fresh])) == NONE)
			break;
	return node;
}

void stacks_prefetch(const struct stacks *stacks, const struct frame *frames, size_t count,
		     uint32_t hash)
{
	for (size_t i = 0; i < MIN(count, USUAL_NEW_FRAMES); i++) {
		table_prefetch(&stacks->node_table, hash);
		table_prefetch(&stacks->frame_table, frame_hash(&frames[i]));
		hash = hash_of_caller(hash, &frames[i]);
	}
}

void stacks_free(struct stacks *stacks)
{
	vec_free(&stacks->frames);
	vec_free(&stacks->nodes);
	table_free(&stacks->frame_table);
	table_free(&stacks->node_table);
}
