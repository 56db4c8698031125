#include "analysis/linetree.h"

// A node in order of first appearance, so that parents come before their children.
struct draft_node {
	uint32_t parent, site;
	uint32_t size, position; // in the finished tree
	bool is_inlined;
};

// Where a stack was last put, and under which command's node.
struct placed_stack {
	uint32_t command_plus_one, node;
};

struct builder {
	struct linetree *tree;
	const struct profile *profile;
	bool has_commands;
	VEC(struct draft_node) drafts;
	struct table draft_table, site_table;
	uint32_t *location_sites; // 0, which is the root's, until known
	uint32_t *command_nodes;  // by string; the same
	struct placed_stack *placed;
	VEC(uint32_t) path;
};

static void builder_free(struct builder *builder)
{
	vec_free(&builder->drafts);
	vec_free(&builder->path);
	table_free(&builder->draft_table);
	table_free(&builder->site_table);
	free(builder->location_sites);
	free(builder->command_nodes);
	free(builder->placed);
}

static uint32_t add_site(struct builder *builder, struct site site)
{
	struct linetree *tree = builder->tree;
	uint64_t hash = hash_mix(hash_pair(site.function, site.file), site.line);
	table_for_each_match(index, &builder->site_table, hash)
		if (memcmp(&tree->sites.at[index], &site, sizeof site) == 0)
			return index;
	return table_push(&builder->site_table, hash, &tree->sites, site);
}

static uint32_t site_of(struct builder *builder, const struct location *location)
{
	uint32_t file = location->file ? strings_add(&builder->tree->files, location->file) : NONE;
	if (location->file && file == NONE)
		return NONE;
	return add_site(builder, (struct site){ location->function, file, location->line });
}

static inline uint32_t child_of(struct builder *builder, uint32_t parent, uint32_t site,
				bool is_inlined)
{
	if (site == NONE)
		return NONE;
	uint64_t hash = hash_pair(parent, site);
	table_for_each_match(index, &builder->draft_table, hash) {
		const struct draft_node *node = &builder->drafts.at[index];
		if (node->site == site && node->parent == parent && node->is_inlined == is_inlined)
			return index;
	}
	return table_push(&builder->draft_table, hash, &builder->drafts,
			  (struct draft_node){ parent, site, .size = 1, .is_inlined = is_inlined });
}

// The root if there are no commands yet, or else the node of the last one.
static uint32_t add_heading(struct builder *builder)
{
	size_t commands = builder->tree->commands.count;
	struct site site = { builder->profile->names.functions.count + commands, NONE, 0 };
	return child_of(builder, commands ? 0 : NONE, add_site(builder, site), false);
}

static uint32_t command_node(struct builder *builder, uint32_t name)
{
	uint32_t *node = &builder->command_nodes[name];
	if (!*node)
		*node = vec_push(&builder->tree->commands, name) ? add_heading(builder) : NONE;
	return *node;
}

static uint32_t descend(struct builder *builder, uint32_t node, uint32_t location_index)
{
	const struct location *location = &builder->profile->names.locations.at[location_index];
	uint32_t *site = &builder->location_sites[location_index];
	if (!*site)
		*site = site_of(builder, location);
	return child_of(builder, node, *site, location->is_inlined);
}

// Goes only as far out as the nearest caller that has been placed before.
static uint32_t place_aggregate(struct builder *builder, const struct aggregate_key *key)
{
	const struct profile *profile = builder->profile;
	uint32_t command = builder->has_commands
				   ? command_node(builder, profile->tasks.at[key->task].comm)
				   : 0;
	uint32_t stack = key->stack;
	for (; stack != NONE && builder->placed[stack].command_plus_one != command + 1;
	     stack = profile->stacks.nodes.at[stack].parent)
		if (!vec_push(&builder->path, stack))
			return NONE;
	uint32_t node = stack == NONE ? command : builder->placed[stack].node;
	while (builder->path.count && node != NONE) {
		stack = builder->path.at[--builder->path.count];
		struct frame_names names = profile_names_of(profile, stack);
		for (uint32_t i = names.count; i-- && node != NONE;)
			node = descend(builder, node, names.first + i);
		builder->placed[stack] = (struct placed_stack){ command + 1, node };
	}
	return node;
}

static bool put_depth_first(struct builder *builder)
{
	struct linetree *tree = builder->tree;
	struct draft_node *drafts = builder->drafts.at;
	size_t count = builder->drafts.count;
	if (!vec_reserve(&tree->nodes, count))
		return false;
	// While sizes are summed, a position counts from the parent's.
	for (size_t i = count; --i;) {
		drafts[i].position = drafts[drafts[i].parent].size;
		drafts[drafts[i].parent].size += drafts[i].size;
	}
	for (size_t i = 0; i < count; i++) {
		drafts[i].position += i ? drafts[drafts[i].parent].position : 0;
		tree->nodes.at[drafts[i].position] =
			(struct line_node){ drafts[i].site, drafts[i].size, drafts[i].is_inlined };
	}
	tree->nodes.count = count;
	for (size_t i = 0; i < builder->profile->aggregates.count; i++)
		tree->aggregate_nodes[i] = drafts[tree->aggregate_nodes[i]].position;
	return true;
}

bool linetree_build(struct linetree *tree, const struct profile *profile)
{
	CLEANUP(builder_free)
	struct builder builder = {
		.tree = tree,
		.profile = profile,
		.has_commands = profile_has_commands(profile),
		.location_sites = NEW_ARRAY(uint32_t, profile->names.locations.count),
		.command_nodes = NEW_ARRAY(uint32_t, profile->names.strings.all.count),
		.placed = NEW_ARRAY(struct placed_stack, profile->stacks.nodes.count),
	};
	tree->aggregate_nodes = NEW_ARRAY(uint32_t, profile->aggregates.count);
	if (!builder.location_sites || !builder.command_nodes || !builder.placed ||
	    !tree->aggregate_nodes || add_heading(&builder) == NONE)
		return false;
	for (size_t i = 0; i < profile->aggregates.count; i++)
		if ((tree->aggregate_nodes[i] =
			     place_aggregate(&builder, &profile->aggregates.at[i].key)) == NONE)
			return false;
	return put_depth_first(&builder);
}

void linetree_free(struct linetree *tree)
{
	vec_free(&tree->nodes);
	vec_free(&tree->sites);
	vec_free(&tree->commands);
	strings_free(&tree->files);
	free(tree->aggregate_nodes);
}
