// The tree is a treap: ordered by address, and kept shallow by random priorities. Functions that
// take and return nodes take over the caller's hold on the ones that they are given.
#include "machine/space.h"

#include <time.h>

#include "base/memory.h"
#include "base/table.h"
#include "base/work.h"

// Far more than one change can copy, so that a change never fails half way.
#define NODES_FOR_A_CHANGE 1024
#define STEPS_PER_CHANGE 64

struct space_block {
	struct space_node nodes[256]; // A spare one has no holders.
	struct space_block *older;
};

void space_pool_free(struct space_pool *pool)
{
	for (struct space_block *block = pool->blocks, *older; block; block = older) {
		older = block->older;
		free(block);
	}
	*pool = (struct space_pool){ 0 };
}

void space_pool_visit(const struct space_pool *pool, void (*visit)(struct module *module))
{
	for (const struct space_block *block = pool->blocks; block; block = block->older)
		for (size_t i = 0; i < ARRAY_SIZE(block->nodes); i++)
			if (block->nodes[i].holders)
				visit(block->nodes[i].mapping.module);
}

static void add_spare(struct space_pool *pool, struct space_node *node)
{
	node->left = pool->spare;
	pool->spare = node;
	pool->spare_count++;
}

static bool reserve_nodes(struct space_pool *pool)
{
	if (!pool->random) // input must not be able to foresee the priorities
		pool->random = hash_mix((uintptr_t)pool, clock());
	while (pool->spare_count < NODES_FOR_A_CHANGE) {
		struct space_block *block = aligned_alloc(CACHE_LINE, sizeof *block);
		if (!block) {
			memory_note_failure();
			return false;
		}
		*block = (struct space_block){ .older = pool->blocks };
		pool->blocks = block;
		pool->node_count += ARRAY_SIZE(block->nodes);
		for (size_t i = 0; i < ARRAY_SIZE(block->nodes); i++)
			add_spare(pool, &block->nodes[i]);
	}
	return true;
}

static struct space_node *new_node(struct space_pool *pool, struct mapping mapping)
{
	struct space_node *node = pool->spare;
	pool->spare = node->left;
	pool->spare_count--;
	*node = (struct space_node){ mapping, .holders = 1, .priority = hash_u64(++pool->random) };
	return node;
}

static void release(struct space_pool *pool, struct space_node *node)
{
	if (node && --node->holders == 0)
		space_free_tree(pool, node);
}

void space_free_tree(struct space_pool *pool, struct space_node *root)
{
	release(pool, root->left);
	release(pool, root->right);
	add_spare(pool, root);
}

// The same node if nobody else holds it, else a copy.
static struct space_node *changeable(struct space_pool *pool, struct space_node *node)
{
	if (node->holders == 1)
		return node;
	node->holders--;
	struct space_node *copy = new_node(pool, node->mapping);
	copy->priority = node->priority;
	copy->left = space_keep((struct space){ .root = node->left }).root;
	copy->right = space_keep((struct space){ .root = node->right }).root;
	return copy;
}

// Into the mappings that start before `address`, and the rest.
static void split(struct space_pool *pool, struct space_node *node, uint64_t address,
		  struct space_node **before, struct space_node **rest)
{
	while (node) {
		node = changeable(pool, node);
		if (node->mapping.start < address) {
			*before = node;
			before = &node->right;
			node = node->right;
		} else {
			*rest = node;
			rest = &node->left;
			node = node->left;
		}
	}
	*before = *rest = NULL;
}

// All of `low` lies before all of `high`.
static struct space_node *join(struct space_pool *pool, struct space_node *low,
			       struct space_node *high)
{
	struct space_node *root, **link = &root;
	while (low && high) {
		if (low->priority > high->priority) {
			*link = changeable(pool, low);
			link = &(*link)->right;
			low = *link;
		} else {
			*link = changeable(pool, high);
			link = &(*link)->left;
			high = *link;
		}
	}
	*link = low ? low : high;
	return root;
}

// What `mapping` has within [start, end). It has no module if that is nothing.
static struct mapping clipped(const struct mapping *mapping, uint64_t start, uint64_t end)
{
	if (!mapping || mapping->start >= end || mapping->end <= start)
		return (struct mapping){ 0 };
	struct mapping part = *mapping;
	part.start = MAX(mapping->start, start);
	part.end = MIN(mapping->end, end);
	part.offset += part.start - mapping->start;
	return part;
}

bool space_map(struct space_pool *pool, struct space *space, struct mapping mapping)
{
	if (mapping.start >= mapping.end)
		return true;
	if (!reserve_nodes(pool))
		return false;
	work_add(STEPS_PER_CHANGE);
	struct mapping parts[] = {
		clipped(space_find(*space, mapping.start), 0, mapping.start),
		mapping,
		clipped(space_find(*space, mapping.end - 1), mapping.end, UINT64_MAX),
	};
	struct space_node *before, *covered, *after;
	split(pool, space->root, parts[0].module ? parts[0].start : mapping.start, &before,
	      &covered);
	split(pool, covered, mapping.end, &covered, &after);
	release(pool, covered);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (parts[i].module)
			before = join(pool, before, new_node(pool, parts[i]));
	*space = (struct space){ join(pool, before, after), ++pool->last_version };
	return true;
}

const struct mapping *space_find_from(struct space space, uint64_t address)
{
	const struct mapping *found = NULL;
	for (const struct space_node *node = space.root; node;) {
		bool reaches = node->mapping.end > address;
		found = reaches ? &node->mapping : found;
		node = reaches ? node->left : node->right;
	}
	return found;
}

const struct mapping *space_find_up_to(struct space space, uint64_t address)
{
	const struct mapping *found = NULL;
	for (const struct space_node *node = space.root; node;) {
		__builtin_prefetch(node->left);
		__builtin_prefetch(node->right);
		bool has_started = node->mapping.start <= address;
		found = has_started ? &node->mapping : found;
		node = has_started ? node->right : node->left;
	}
	return found;
}
