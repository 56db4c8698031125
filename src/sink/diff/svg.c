// The differential flame graph. A box is as wide as its cost before and after together, so that
// code which is gone shows as well as code which is new. Only real changes have colour,
// unless nothing is known of the noise.
#include <math.h>

#include "analysis/diff/spread.h"
#include "sink/diff/diff.h"
#include "sink/export/flame.h"

// A cost that has doubled or halved has the strongest colour.
#define PALEST 88
#define STRONGEST 62
// A smaller change is printed as 0.0%.
#define MIN_SHOWN_PERCENT 0.05

enum {
	KEY_MORE,
	KEY_LESS,
	KEY_NOISE
};

static const struct flame_key legend[] = {
	[KEY_MORE] = { "costs more", { 4, 88, 72 } },
	[KEY_LESS] = { "costs less", { 214, 85, 72 } },
	[KEY_NOISE] = { "may be noise", { 220, 8, 87 } },
	{ 0 },
};

static const struct flame_key plain_legend[] = {
	[KEY_MORE] = { "costs more", { 4, 88, 72 } },
	[KEY_LESS] = { "costs less", { 214, 85, 72 } },
	[KEY_NOISE] = { "no change", { 220, 8, 87 } },
	{ 0 },
};

struct merged_node {
	uint32_t name, parent, depth;
	uint32_t first_child, next_sibling;
	struct change change;
};

// A node of one side's tree whose subtree is being merged.
struct open_node {
	uint32_t end, merged;
};

struct painter {
	const struct diff *diff;
	VEC(struct merged_node) nodes;
	struct table table;
	double critical_score;
	struct flame flame;
	struct text title, subtitle;
};

static void painter_free(struct painter *painter)
{
	vec_free(&painter->nodes);
	table_free(&painter->table);
	flame_free(&painter->flame);
	text_free(&painter->title);
	text_free(&painter->subtitle);
}

static uint32_t child_of(struct painter *painter, uint32_t parent, uint32_t name)
{
	uint64_t hash = hash_pair(parent, name);
	table_for_each_match(index, &painter->table, hash)
		if (painter->nodes.at[index].name == name &&
		    painter->nodes.at[index].parent == parent)
			return index;
	struct merged_node node = { name, parent, painter->nodes.at[parent].depth + 1, NONE,
				    painter->nodes.at[parent].first_child };
	uint32_t child = table_push(&painter->table, hash, &painter->nodes, node);
	painter->nodes.at[parent].first_child = child;
	return child;
}

// Commands are left out, as a rebuilt program may go by another name.
// For each node of the side, `merged` gets the number of the one that it is part of.
static bool merge_nodes(struct painter *painter, enum side which, uint32_t *merged)
{
	const struct diff_side *side = &painter->diff->sides[which];
	AUTO_VEC VEC(struct open_node) path = { 0 };
	for (uint32_t i = 0; i < side->tree.nodes.count; i++) {
		while (path.count && vec_last(&path)->end <= i)
			path.count--;
		uint32_t name = diff_name_at(side, i);
		if (name == NONE || !side->total[i].samples)
			continue;
		struct open_node open = {
			i + side->tree.nodes.at[i].size,
			child_of(painter, path.count ? vec_last(&path)->merged : 0, name)
		};
		if (open.merged == NONE || !vec_push(&path, open))
			return false;
		merged[i] = open.merged;
		cost_add(&painter->nodes.at[open.merged].change.costs[which], &side->total[i]);
	}
	return true;
}

static bool add_run(struct painter *painter, enum side which, size_t run, const uint32_t *merged)
{
	const struct diff_side *side = &painter->diff->sides[which];
	CLEANUP(run_weights_free) struct run_weights weights = { 0 };
	AUTO_FREE uint64_t *sums = NEW_ARRAY(uint64_t, painter->nodes.count);
	if (!sums || !run_weights_find(&weights, side, run))
		return false;
	for (size_t i = 0; i < side->tree.nodes.count; i++)
		sums[merged[i]] += weights.total[i];
	for (size_t i = 1; i < painter->nodes.count; i++)
		change_add_run(&painter->nodes.at[i].change, &painter->diff->comparison, which,
			       sums[i], weights.total[0]);
	return true;
}

static bool merge_side(struct painter *painter, enum side which)
{
	const struct diff *diff = painter->diff;
	AUTO_FREE uint32_t *merged = NEW_ARRAY(uint32_t, diff->sides[which].tree.nodes.count);
	bool is_merged = merged && merge_nodes(painter, which, merged);
	for (size_t run = 0; is_merged && run < diff->comparison.runs[which]; run++)
		is_merged = add_run(painter, which, run, merged);
	return is_merged;
}

// What sets a change apart from noise. With one run a side, that cannot be said to make it real.
static const char *mark_of(const struct comparison *comparison)
{
	return comparison_is_of_runs(comparison) ? "real" : "beyond sampling noise";
}

static double width_of(const struct diff *diff, const struct change *change)
{
	double part =
		2 * (double)change->costs[BEFORE].weight + change_amount(change, &diff->comparison);
	double whole = 2 * (double)diff->whole.costs[BEFORE].weight +
		       change_amount(&diff->whole, &diff->comparison);
	return part / whole;
}

static struct flame_color color_of(const struct diff *diff, const struct change *change)
{
	double percent = change_percent(change, &diff->comparison);
	if (diff->comparison.is_plain ? fabs(percent) < MIN_SHOWN_PERCENT : !change->is_real)
		return legend[KEY_NOISE].color;
	bool is_rise = (diff->comparison.is_plain ? percent : change->score) > 0;
	struct flame_color color = legend[is_rise ? KEY_MORE : KEY_LESS].color;
	double factor = fmax(1 + percent / 100, 0);
	color.lightness = PALEST - lround((PALEST - STRONGEST) * sqrt(fmin(fabs(log2(factor)), 1)));
	return color;
}

static bool add_box(struct painter *painter, const struct merged_node *node, double width)
{
	const struct diff *diff = painter->diff;
	struct change change = node->change;
	change_judge(&change, &diff->comparison, painter->critical_score);
	struct flame_box box = {
		.name = node->depth ? strings_at(&diff->names, node->name) : "all",
		.depth = node->depth,
		.width = width,
		.color = color_of(diff, &change),
	};
	snprintf(box.note, sizeof box.note, "%s to %s: %s%s%s",
		 diff_cost_text(diff, &change, BEFORE).text,
		 diff_cost_text(diff, &change, AFTER).text, diff_change_text(diff, &change).text,
		 diff->comparison.is_plain ? "" : ", ",
		 diff->comparison.is_plain ? ""
		 : change.is_real	   ? mark_of(&diff->comparison)
					   : "may be noise");
	return flame_add(&painter->flame, &box);
}

static int compare_names_falling(const void *left, const void *right, void *context)
{
	const struct painter *painter = context;
	const struct strings *names = &painter->diff->names;
	return strcmp(strings_at(names, painter->nodes.at[*(const uint32_t *)right].name),
		      strings_at(names, painter->nodes.at[*(const uint32_t *)left].name));
}

static bool add_boxes(struct painter *painter)
{
	const struct merged_node *nodes = painter->nodes.at;
	AUTO_VEC VEC(uint32_t) waiting = { 0 };
	if (!vec_push(&waiting, 0))
		return false;
	while (waiting.count) {
		const struct merged_node *node = &nodes[waiting.at[--waiting.count]];
		double width = width_of(painter->diff, &node->change);
		if (!flame_has_room(&painter->flame, width))
			continue;
		size_t first = waiting.count;
		for (uint32_t child = node->first_child; child != NONE;
		     child = nodes[child].next_sibling)
			if (!vec_push(&waiting, child))
				return false;
		qsort_r(waiting.at + first, waiting.count - first, sizeof *waiting.at,
			compare_names_falling, painter);
		if (!add_box(painter, node, width))
			return false;
	}
	return true;
}

static bool add_heading(struct painter *painter, const char *title)
{
	const struct diff *diff = painter->diff;
	text_format(&painter->title, "From %s to %s", base_name(diff_file(diff, BEFORE)),
		    base_name(diff_file(diff, AFTER)));
	text_format(&painter->subtitle,
		    "%s of %s. Width is before and after together; colour is %s%s.",
		    diff->comparison.is_of_shares ? "Shares" : "Costs",
		    diff_event_type(diff, AFTER)->name,
		    diff->comparison.is_plain ? "any change, " : "a change that is ",
		    diff->comparison.is_plain ? "noise included" : mark_of(&diff->comparison));
	painter->flame.title = title ? title : text_string(&painter->title);
	painter->flame.subtitle = text_string(&painter->subtitle);
	return painter->flame.title && painter->flame.subtitle;
}

struct unspool_error *diff_write_svg(const struct diff *diff,
				     const struct unspool_diff_opts *options, struct text *out)
{
	CLEANUP(painter_free)
	struct painter painter = { diff, .flame.legend = diff->comparison.is_plain ? plain_legend
										   : legend };
	struct merged_node root = { NONE, NONE, 0, NONE, NONE, diff->whole };
	TRY_ALLOC(vec_push(&painter.nodes, root) && merge_side(&painter, BEFORE) &&
		  merge_side(&painter, AFTER));
	size_t tests = 0;
	vec_for_each(node, &painter.nodes)
		tests += change_is_testable(&node->change);
	painter.critical_score = comparison_critical_score(&diff->comparison, tests);
	TRY_ALLOC(add_boxes(&painter) && add_heading(&painter, options->title));
	flame_write(&painter.flame, out);
	return NULL;
}
