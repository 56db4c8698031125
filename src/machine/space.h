// Address spaces that can be kept as they were.
//
// A space is a persistent tree. Keeping a version costs one count, and a change copies only the
// path to what it changes. So fork is free, and other threads can search a kept version with no
// lock while the one owning thread goes on changing, keeping and releasing.
#pragma once

#include "base/util.h"

struct module;

struct mapping {
	uint64_t start, end;
	uint64_t offset; // within the module, of `start`
	struct module *module;
	bool is_data; // known not to be executable
};

struct space_node {
	_Alignas(CACHE_LINE) struct mapping mapping;
	struct space_node *left, *right;
	uint32_t holders, priority;
};
_Static_assert(sizeof(struct space_node) == CACHE_LINE, "a step of a search is one miss");

// A zeroed one is empty.
struct space {
	struct space_node *root;
	uint64_t version; // the same in two spaces of a pool only if they are the same
};

// Where the nodes come from. A zeroed one is ready; freeing it frees all of its spaces.
struct space_pool {
	struct space_block *blocks;
	struct space_node *spare;
	size_t node_count, spare_count;
	uint64_t last_version, random;
};

void space_pool_free(struct space_pool *pool);
// Gives the module of each mapping in each version that anything holds. Some come several times.
void space_pool_visit(const struct space_pool *pool, void (*visit)(struct module *module));

static inline struct space space_keep(struct space space)
{
	if (space.root)
		space.root->holders++;
	return space;
}

void space_free_tree(struct space_pool *pool, struct space_node *root);

// Leaves `*space` empty.
static inline void space_release(struct space_pool *pool, struct space *space)
{
	if (space->root && --space->root->holders == 0)
		space_free_tree(pool, space->root);
	*space = (struct space){ 0 };
}

// Replaces whatever the mapping overlaps. With no module, it only removes. False if memory ran out.
bool space_map(struct space_pool *pool, struct space *space, struct mapping mapping) MUST_CHECK;

// The mapping that contains `address`, or else the first one after it; NULL if there is neither.
const struct mapping *space_find_from(struct space space, uint64_t address);
// The last mapping that starts at or before `address`; NULL if there is none.
const struct mapping *space_find_up_to(struct space space, uint64_t address);

static inline const struct mapping *space_find(struct space space, uint64_t address)
{
	const struct mapping *mapping = space_find_up_to(space, address);
	return mapping && address < mapping->end ? mapping : NULL;
}
