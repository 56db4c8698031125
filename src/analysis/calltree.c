#include "analysis/calltree.h"

#include "base/sorted.h"

// Where a stack was last put, and under which root.
struct placed_stack {
	uint32_t root_plus_one, node;
};

struct builder {
	struct calltree *tree;
	const struct profile *profile;
	const struct calltree_shape *shape;
	struct placed_stack *placed; // by stack
	VEC(uint32_t) path;
};

static inline uint32_t find_child(const struct calltree *tree, uint32_t parent, uint32_t label)
{
	uint32_t first = tree->at[parent].first_child;
	if (first == NONE || tree->at[first].label == label)
		return first;
	table_for_each_match(index, &tree->table, hash_pair(parent, label))
		if (tree->at[index].label == label && tree->at[index].parent == parent)
			return index;
	return NONE;
}

// Most nodes have one child, so only further ones go into the table.
static inline uint32_t child_of(struct calltree *tree, uint32_t parent, uint32_t label,
				bool is_inlined)
{
	uint32_t index = find_child(tree, parent, label), first = tree->at[parent].first_child;
	if (index != NONE) {
		tree->at[index].is_inlined &= is_inlined;
		return index;
	}
	index = tree->count;
	if (!vec_reserve(tree, 1) ||
	    (first != NONE && !table_add(&tree->table, hash_pair(parent, label), index)))
		return NONE;
	uint32_t *link =
		first == NONE ? &tree->at[parent].first_child : &tree->at[first].next_sibling;
	tree->at[tree->count++] = (struct call_node){
		label, parent, NONE, *link, tree->at[parent].depth + 1, .is_inlined = is_inlined
	};
	return *link = index;
}

// Stays at the root until the tree starts.
static inline uint32_t descend(struct builder *builder, uint32_t node, uint32_t location_index)
{
	const struct names *names = &builder->profile->names;
	const struct location *location = &names->locations.at[location_index];
	uint32_t function = location->function;
	if (builder->shape->starts && node == 0 && !builder->shape->starts[function])
		return 0;
	uint32_t label =
		builder->shape->is_by_name ? names->functions.at[function].graph_name : function;
	return child_of(builder->tree, node, label, location->is_inlined);
}

// Goes only as far out as the nearest caller that has been placed before.
static uint32_t place_from_root(struct builder *builder, uint32_t root, uint32_t stack)
{
	const struct profile *profile = builder->profile;
	for (; stack != NONE && builder->placed[stack].root_plus_one != root + 1;
	     stack = profile->stacks.nodes.at[stack].parent)
		if (!vec_push(&builder->path, stack))
			return NONE;
	uint32_t node = stack == NONE ? root : builder->placed[stack].node;
	while (builder->path.count && node != NONE) {
		stack = builder->path.at[--builder->path.count];
		struct frame_names names = profile_names_of(profile, stack);
		for (uint32_t i = names.count; i-- && node != NONE;)
			node = descend(builder, node, names.first + i);
		builder->placed[stack] = (struct placed_stack){ root + 1, node };
	}
	return node;
}

static uint32_t place_from_leaf(struct builder *builder, uint32_t node, uint32_t stack)
{
	for (struct location_walk walk = walk_locations(stack);
	     node != NONE && next_location(builder->profile, &walk);)
		node = descend(builder, node, walk.location);
	return node;
}

static bool add_aggregate(struct builder *builder, const struct aggregate *aggregate)
{
	const struct calltree_shape *shape = builder->shape;
	struct calltree *tree = builder->tree;
	uint32_t node = 0;
	if (tree->has_command_level)
		node = child_of(tree, 0, builder->profile->tasks.at[aggregate->key.task].comm,
				false);
	if (node != NONE)
		node = (shape->is_inverted ? place_from_leaf
					   : place_from_root)(builder, node, aggregate->key.stack);
	if (node != NONE && node != 0) {
		tree->at[node].self += aggregate->weight;
		tree->at[node].self_samples += aggregate->samples;
	}
	return node != NONE;
}

// Command by command, since a stack that several share is placed anew whenever that changes.
static bool add_aggregates(struct builder *builder)
{
	const struct profile *profile = builder->profile;
	AUTO_VEC VEC(struct aggregate_of_command {
		uint64_t command;
		uint64_t aggregate;
	}) aggregates = { 0 };
	if (!vec_reserve(&aggregates, profile->aggregates.count))
		return false;
	vec_for_each(aggregate, &profile->aggregates) {
		uint32_t command = builder->tree->has_command_level
					   ? profile->tasks.at[aggregate->key.task].comm
					   : 0;
		if (aggregate->key.event_type == builder->shape->event_type)
			aggregates.at[aggregates.count++] =
				(struct aggregate_of_command){ command,
							       aggregate - profile->aggregates.at };
	}
	if (!vec_sort_by_key(&aggregates))
		return false;
	vec_for_each(each, &aggregates)
		if (!add_aggregate(builder, &profile->aggregates.at[each->aggregate]))
			return false;
	return true;
}

static void add_up(struct calltree *tree)
{
	for (size_t i = tree->count; i--;) {
		struct call_node *node = &tree->at[i];
		node->total += node->self;
		node->total_samples += node->self_samples;
		if (i) {
			tree->at[node->parent].total += node->total;
			tree->at[node->parent].total_samples += node->total_samples;
		}
	}
}

struct sibling_order {
	const struct calltree *tree;
	const struct profile *profile;
	enum calltree_order order;
};

static int compare_siblings(const void *left, const void *right, void *context)
{
	const struct sibling_order *by = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	if (by->order == ORDER_BY_TOTAL && by->tree->at[a].total != by->tree->at[b].total)
		return COMPARE(by->tree->at[b].total, by->tree->at[a].total);
	int order = strcmp(calltree_name(by->tree, by->profile, a),
			   calltree_name(by->tree, by->profile, b));
	return order ? order : COMPARE(a, b);
}

static void link_child(struct calltree *tree, uint32_t child)
{
	struct call_node *parent = &tree->at[tree->at[child].parent];
	tree->at[child].next_sibling = parent->first_child;
	parent->first_child = child;
}

static bool link_in_order(struct builder *builder, enum calltree_order order)
{
	struct calltree *tree = builder->tree;
	struct sibling_order by = { tree, builder->profile, order };
	vec_for_each(parent, tree) {
		if (parent->first_child == NONE ||
		    tree->at[parent->first_child].next_sibling == NONE)
			continue;
		for (uint32_t child = parent->first_child; child != NONE;
		     child = tree->at[child].next_sibling)
			if (!vec_push(&builder->path, child))
				return false;
		qsort_r(builder->path.at, builder->path.count, sizeof(uint32_t), compare_siblings,
			&by);
		for (parent->first_child = NONE; builder->path.count;)
			link_child(tree, builder->path.at[--builder->path.count]);
	}
	return true;
}

static void builder_free(struct builder *builder)
{
	free(builder->placed);
	vec_free(&builder->path);
	table_free(&builder->tree->table);
}

bool calltree_build(struct calltree *tree, const struct profile *profile,
		    const struct calltree_shape *shape, enum calltree_order order)
{
	CLEANUP(builder_free)
	struct builder builder = { tree, profile, shape,
				   .placed = NEW_ARRAY(struct placed_stack,
						       profile->stacks.nodes.count) };
	tree->is_by_name = shape->is_by_name;
	tree->has_command_level = shape->is_by_name && profile_has_commands(profile);
	// Few trees have more nodes than there are stacks, since those tell every instruction
	// apart.
	if (!builder.placed || !vec_reserve(tree, profile->stacks.nodes.count) ||
	    !vec_push(tree, (struct call_node){ NONE, NONE, NONE, NONE, .depth = 0 }))
		return false;
	if (!add_aggregates(&builder))
		return false;
	add_up(tree);
	return link_in_order(&builder, order);
}

void calltree_free(struct calltree *tree)
{
	vec_free(tree);
}
