// Joining blocks into superblocks. Those that start with one block hang from it in a tree that only
// grows, so finding one takes no lock.
#include "pt/decode/code.h"

// Past this, blocks run one by one, which is only slower.
#define MAX_SUPERBLOCKS (1 << 18)

// The superblock of that shape, or NULL and the `place` for it. Each level of the tree goes by one
// more bit of the shape.
static const struct block *find_superblock(const struct block *first, unsigned shape,
					   block_link **place)
{
	const struct block *at = first;
	for (unsigned rest = shape; at && at->shape != shape; rest >>= 1) {
		*place = &((struct block *)at)->superblocks[rest & 1];
		at = atomic_load_explicit(*place, memory_order_acquire);
	}
	return at;
}

// Call it with the lock held.
static const struct block *add_superblock(struct code *code, const struct block *const *parts,
					  unsigned count, unsigned shape)
{
	struct block *joined = arena_alloc(&code->arena, sizeof *joined + count * sizeof(void *));
	if (!joined || !vec_push(&code->blocks, joined))
		return NULL;
	*joined = (struct block){
		.routine = parts[0]->routine,
		.last = parts[count - 1],
		.offset = parts[0]->offset,
		.end = parts[count - 1]->end,
		.number = code->blocks.count - 1,
		.kind = parts[count - 1]->kind,
		.flags = parts[0]->flags,
		.parts = memcpy(joined + 1, parts, count * sizeof(void *)),
		.part_count = count,
		.shape = shape,
	};
	for (unsigned i = 0; i < count; i++)
		joined->count += parts[i]->count;
	code->superblock_count++;
	return joined;
}

const struct block *code_join_blocks(struct code *code, const struct block *const *parts,
				     unsigned count, unsigned outcomes)
{
	if (count == 1)
		return parts[0];
	unsigned shape = (count - 1) << (SUPERBLOCK_MAX_OUTCOMES + 1) | outcomes;
	block_link *place;
	const struct block *joined = find_superblock(parts[0], shape, &place);
	if (joined || code->superblock_count >= MAX_SUPERBLOCKS)
		return joined;
	pthread_mutex_lock(&code->lock);
	if (!(joined = find_superblock(parts[0], shape, &place))) {
		joined = add_superblock(code, parts, count, shape);
		atomic_store_explicit(place, joined, memory_order_release);
	}
	pthread_mutex_unlock(&code->lock);
	return joined;
}
