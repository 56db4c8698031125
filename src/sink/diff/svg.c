// The differential flame graph. A box is as wide as its cost before and after together, so that
// code which is gone shows as well as code which is new.
#include <math.h>

#include "sink/diff/diff.h"
#include "sink/diff/tree.h"
#include "sink/export/flame.h"

// A cost that has doubled or halved has the strongest colour.
#define PALEST 88
#define STRONGEST 62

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

struct painter {
	const struct diff *diff;
	struct diff_tree tree;
	struct flame flame;
	struct text title, subtitle;
};

static void painter_free(struct painter *painter)
{
	diff_tree_free(&painter->tree);
	flame_free(&painter->flame);
	text_free(&painter->title);
	text_free(&painter->subtitle);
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
	double tint = diff_tint(diff, change);
	if (tint == 0)
		return legend[KEY_NOISE].color;
	struct flame_color color = legend[tint > 0 ? KEY_MORE : KEY_LESS].color;
	color.lightness = PALEST - lround((PALEST - STRONGEST) * fabs(tint));
	return color;
}

static bool add_box(struct painter *painter, const struct merged_node *node, double width)
{
	const struct diff *diff = painter->diff;
	const struct change *change = &node->change;
	struct flame_box box = {
		.name = node->depth ? strings_at(&diff->names, node->name) : "all",
		.depth = node->depth,
		.width = width,
		.color = color_of(diff, change),
	};
	snprintf(box.note, sizeof box.note, "%s to %s: %s%s%s",
		 diff_cost_text(diff, change, BEFORE).text,
		 diff_cost_text(diff, change, AFTER).text, diff_change_text(diff, change).text,
		 diff->comparison.is_plain ? "" : ", ", diff_judgement_text(diff, change));
	return flame_add(&painter->flame, &box);
}

static int compare_names_falling(const void *left, const void *right, void *context)
{
	const struct painter *painter = context;
	const struct strings *names = &painter->diff->names;
	return strcmp(strings_at(names, painter->tree.at[*(const uint32_t *)right].name),
		      strings_at(names, painter->tree.at[*(const uint32_t *)left].name));
}

static bool add_boxes(struct painter *painter)
{
	const struct merged_node *nodes = painter->tree.at;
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
	text_format(
		&painter->subtitle, "%s of %s. Width is before and after together; colour is %s%s.",
		diff->comparison.is_of_shares ? "Shares" : "Costs",
		diff_event_type(diff, AFTER)->name,
		diff->comparison.is_plain ? "any change, " : "a change that is ",
		diff->comparison.is_plain ? "noise included" : diff_mark_text(&diff->comparison));
	painter->flame.title = title ? title : text_string(&painter->title);
	painter->flame.subtitle = text_string(&painter->subtitle);
	return painter->flame.title && painter->flame.subtitle;
}

struct unspool_error *diff_write_svg(const struct diff *diff,
				     const struct unspool_diff_opts *options, struct text *out)
{
	CLEANUP(painter_free)
	struct painter painter = {
		diff, { diff }, .flame.legend = diff->comparison.is_plain ? plain_legend : legend
	};
	TRY_ALLOC(diff_tree_build(&painter.tree) && add_boxes(&painter) &&
		  add_heading(&painter, options->title));
	flame_write(&painter.flame, out);
	return NULL;
}
