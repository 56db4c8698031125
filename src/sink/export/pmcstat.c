// The caller trees of FreeBSD's `pmcstat -G`: a block for each event type, and in it a tree for
// each sampled function that grows out to its callers.
#include <inttypes.h>

#include "encode/terminal.h"
#include "sink/export/export.h"

#define COUNT_WIDTH 11
// Each line is indented by its depth, so the text grows with the square of that.
#define MAX_DEPTH 512

// A block's root has no parent, and stands for all of its samples.
struct node {
	uint32_t parent;
	uint32_t function, frame; // the frame is the first that it was seen in
	uint32_t depth;		  // 0 for a block
	uint32_t first_child;	  // a place in `order`
	uint32_t event_type;	  // of a block
	int32_t cpu;		  // of a block; -1 if it is of all
	uint64_t samples, weight;
};

struct forest {
	const struct profile *profile;
	VEC(struct node) nodes;
	struct table table;
	uint32_t *order;   // of the nodes: by parent, and siblings as they are written
	uint64_t unplaced; // samples whose instruction is in no file
	bool is_cut;
};

static void forest_free(struct forest *forest)
{
	vec_free(&forest->nodes);
	table_free(&forest->table);
	free(forest->order);
}

static uint32_t add_to_node(struct forest *forest, struct node wanted)
{
	uint64_t hash = hash_mix(hash_pair(wanted.parent, wanted.function),
				 (uint64_t)wanted.event_type << 32 | (uint32_t)wanted.cpu);
	table_for_each_match(index, &forest->table, hash) {
		struct node *node = &forest->nodes.at[index];
		if (node->parent == wanted.parent && node->function == wanted.function &&
		    node->event_type == wanted.event_type && node->cpu == wanted.cpu) {
			node->samples += wanted.samples;
			node->weight += wanted.weight;
			return index;
		}
	}
	wanted.first_child = NONE;
	return table_push(&forest->table, hash, &forest->nodes, wanted);
}

// pmcstat knows only of code in files.
static bool is_placed(const struct profile *profile, uint32_t location)
{
	const struct names *names = &profile->names;
	const struct function *function =
		&names->functions.at[names->locations.at[location].function];
	return !(function->flags & FUNCTION_MARKER) &&
	       !(function->flags & FUNCTION_UNNAMED &&
		 profile_module(profile, function->module)->kind == MODULE_UNKNOWN);
}

static bool add_aggregate(struct forest *forest, const struct aggregate *aggregate)
{
	const struct profile *profile = forest->profile;
	if (!is_placed(profile, profile_names_of(profile, aggregate->key.stack).first)) {
		forest->unplaced += aggregate->samples;
		return true;
	}
	bool splits_cpus = profile->event_types.at[aggregate->key.event_type].is_per_cpu;
	uint32_t node =
		add_to_node(forest, (struct node){ .parent = NONE,
						   .event_type = aggregate->key.event_type,
						   .cpu = splits_cpus ? aggregate->key.cpu : -1,
						   .samples = aggregate->samples,
						   .weight = aggregate->weight });
	for (struct location_walk walk = walk_locations(aggregate->key.stack);
	     node != NONE && next_location(profile, &walk);) {
		if (!is_placed(profile, walk.location))
			continue;
		struct node caller = {
			.parent = node,
			.function = profile->names.locations.at[walk.location].function,
			.frame = profile->stacks.nodes.at[walk.stack].frame,
			.depth = forest->nodes.at[node].depth + 1,
			.samples = aggregate->samples,
			.weight = aggregate->weight,
		};
		if (caller.depth > MAX_DEPTH) {
			forest->is_cut = true;
			break;
		}
		node = add_to_node(forest, caller);
	}
	return node != NONE;
}

// Blocks go from the last event type to the first, and siblings by falling weight.
static int compare_nodes(const void *left, const void *right, void *context)
{
	const struct forest *forest = context;
	const struct names *names = &forest->profile->names;
	const struct node *a = &forest->nodes.at[*(const uint32_t *)left],
			  *b = &forest->nodes.at[*(const uint32_t *)right];
	if (a->parent != b->parent)
		return COMPARE(a->parent, b->parent);
	if (a->parent == NONE)
		return a->event_type != b->event_type ? COMPARE(b->event_type, a->event_type)
						      : COMPARE(b->cpu, a->cpu);
	if (a->weight != b->weight)
		return COMPARE(b->weight, a->weight);
	int by_name = strcmp(function_name(names, a->function), function_name(names, b->function));
	return by_name ? by_name : COMPARE(a->function, b->function);
}

static bool build(struct forest *forest)
{
	vec_for_each(aggregate, &forest->profile->aggregates)
		if (!add_aggregate(forest, aggregate))
			return false;
	size_t count = forest->nodes.count;
	if (!(forest->order = NEW_ARRAY(uint32_t, count)))
		return false;
	for (size_t i = 0; i < count; i++)
		forest->order[i] = i;
	qsort_r(forest->order, count, sizeof *forest->order, compare_nodes, forest);
	for (size_t i = count; i--;) {
		uint32_t parent = forest->nodes.at[forest->order[i]].parent;
		if (parent != NONE)
			forest->nodes.at[parent].first_child = i;
	}
	return true;
}

// An address is the file's own where we have the file, as addr2line takes it.
static void write_name(const struct profile *profile, const struct node *node, struct text *out)
{
	if (!(profile->names.functions.at[node->function].flags & FUNCTION_UNNAMED))
		return text_add_printable(out, function_name(&profile->names, node->function));
	const struct stack_frame *frame = &profile->stacks.frames.at[node->frame];
	uint64_t address, start = profile->names.frames.at[node->frame].symbol_offset;
	if (!module_address_of(profile_module(profile, frame->module), start, &address))
		address = start;
	text_add_string(out, "0x");
	text_add_hex(out, address);
}

static void write_count(uint64_t count, struct text *out)
{
	size_t width = strlen("[0]");
	for (uint64_t rest = count; rest >= 10; rest /= 10)
		width++;
	text_add_string(out, "  [");
	text_add_decimal(out, count);
	text_add_char(out, ']');
	text_add_repeated(out, ' ', COUNT_WIDTH - MIN(width, COUNT_WIDTH - 1));
}

// `*path` is that of the line above.
static void write_call(const struct forest *forest, const struct node *node, uint32_t *path,
		       struct text *out)
{
	const struct names *names = &forest->profile->names;
	uint64_t whole = forest->nodes.at[node->parent].weight;
	text_add_repeated(out, ' ', node->depth - 1);
	if (node->weight == whole)
		text_add_string(out, "100.0%");
	else
		text_format(out, "%05.2f%%", percent_of(node->weight, whole));
	write_count(node->samples, out);
	text_add_repeated(out, ' ', node->depth - 1);
	write_name(forest->profile, node, out);
	if (node->depth == 1 || names->functions.at[node->function].path != *path) {
		text_add_string(out, " @ ");
		text_add_printable(out, function_path(names, node->function));
	}
	text_add_char(out, '\n');
	*path = names->functions.at[node->function].path;
}

static bool write_block(const struct forest *forest, uint32_t block, struct text *out)
{
	const struct node *nodes = forest->nodes.at;
	AUTO_VEC VEC(uint32_t) places = { 0 }; // of the next child of each node that is open
	text_add_string(out, "@ ");
	text_add_printable(out, forest->profile->event_types.at[nodes[block].event_type].name);
	text_format(out, " [%" PRIu64 " samples]\n\n", nodes[block].samples);
	if (!vec_push(&places, nodes[block].first_child))
		return false;
	for (uint32_t parent = block, path = NONE; places.count && !out->failure;) {
		uint32_t place = (*vec_last(&places))++;
		if (place >= forest->nodes.count || nodes[forest->order[place]].parent != parent) {
			text_add_repeated(out, '\n', nodes[parent].depth == 1);
			parent = nodes[parent].parent;
			places.count--;
			continue;
		}
		parent = forest->order[place];
		write_call(forest, &nodes[parent], &path, out);
		if (!vec_push(&places, nodes[parent].first_child))
			return false;
	}
	return true;
}

static struct unspool_error *write_pmcstat(const struct profile *profile,
					   const struct export *export)
{
	CLEANUP(forest_free) struct forest forest = { profile };
	TRY_ALLOC(build(&forest));
	if (forest.unplaced)
		notify_warning(export->notifier,
			       "%" PRIu64
			       " %s in no known file, which this format has no place for",
			       forest.unplaced, forest.unplaced == 1 ? "sample is" : "samples are");
	if (forest.is_cut)
		notify_warning(export->notifier,
			       "this format shows %d frames of a stack; further callers are left "
			       "out",
			       MAX_DEPTH);
	for (size_t i = 0; i < forest.nodes.count; i++)
		if (forest.nodes.at[forest.order[i]].parent == NONE)
			TRY_ALLOC(write_block(&forest, forest.order[i], export->out));
	return NULL;
}

const struct export_format pmcstat_export = {
	.name = "pmcstat",
	.endings = { ".graph", ".pmcstat" },
	.needs = NEED_CPUS,
	.write = write_pmcstat,
};
