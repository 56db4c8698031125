#include "sink/diff/tree.h"

#include <math.h>

#include "analysis/diff/spread.h"

// A smaller change is printed as 0.0%.
#define MIN_SHOWN_PERCENT 0.05
#define MIN_TINT 0.01

// A node of one side's tree whose subtree is being merged.
struct open_node {
	uint32_t end, merged;
};

static uint32_t child_of(struct diff_tree *tree, uint32_t parent, uint32_t name)
{
	uint64_t hash = hash_pair(parent, name);
	table_for_each_match(index, &tree->table, hash)
		if (tree->at[index].name == name && tree->at[index].parent == parent)
			return index;
	struct merged_node node = { name, parent, tree->at[parent].depth + 1, NONE,
				    tree->at[parent].first_child };
	uint32_t child = table_push(&tree->table, hash, tree, node);
	tree->at[parent].first_child = child;
	return child;
}

// Commands are left out, as a rebuilt program may go by another name.
// For each node of the side, `merged` gets the number of the one that it is part of.
static bool merge_nodes(struct diff_tree *tree, enum side which, uint32_t *merged)
{
	const struct diff_side *side = &tree->diff->sides[which];
	AUTO_VEC VEC(struct open_node) path = { 0 };
	for (uint32_t i = 0; i < side->tree.nodes.count; i++) {
		while (path.count && vec_last(&path)->end <= i)
			path.count--;
		uint32_t name = diff_name_at(side, i);
		if (name == NONE || !side->total[i].samples)
			continue;
		struct open_node open = { i + side->tree.nodes.at[i].size,
					  child_of(tree, path.count ? vec_last(&path)->merged : 0,
						   name) };
		if (open.merged == NONE || !vec_push(&path, open))
			return false;
		merged[i] = open.merged;
		cost_add(&tree->at[open.merged].change.costs[which], &side->total[i]);
	}
	return true;
}

static bool add_run(struct diff_tree *tree, enum side which, size_t run, const uint32_t *merged)
{
	const struct diff_side *side = &tree->diff->sides[which];
	CLEANUP(run_weights_free) struct run_weights weights = { 0 };
	AUTO_FREE uint64_t *sums = NEW_ARRAY(uint64_t, tree->count);
	if (!sums || !run_weights_find(&weights, side, run))
		return false;
	for (size_t i = 0; i < side->tree.nodes.count; i++)
		sums[merged[i]] += weights.total[i];
	for (size_t i = 1; i < tree->count; i++)
		change_add_run(&tree->at[i].change, &tree->diff->comparison, which, sums[i],
			       weights.total[0]);
	return true;
}

static bool merge_side(struct diff_tree *tree, enum side which)
{
	const struct diff *diff = tree->diff;
	AUTO_FREE uint32_t *merged = NEW_ARRAY(uint32_t, diff->sides[which].tree.nodes.count);
	bool is_merged = merged && merge_nodes(tree, which, merged);
	for (size_t run = 0; is_merged && run < diff->comparison.runs[which]; run++)
		is_merged = add_run(tree, which, run, merged);
	return is_merged;
}

bool diff_tree_build(struct diff_tree *tree)
{
	const struct comparison *comparison = &tree->diff->comparison;
	struct merged_node root = { NONE, NONE, 0, NONE, NONE, tree->diff->whole };
	if (!vec_push(tree, root) || !merge_side(tree, BEFORE) || !merge_side(tree, AFTER))
		return false;
	size_t tests = 0;
	vec_for_each(node, tree)
		tests += change_is_testable(&node->change);
	double critical_score = comparison_critical_score(comparison, tests);
	// The root keeps the judgement that the table gives of the whole.
	for (size_t i = 1; i < tree->count; i++)
		change_judge(&tree->at[i].change, comparison, critical_score);
	return true;
}

void diff_tree_free(struct diff_tree *tree)
{
	vec_free(tree);
	table_free(&tree->table);
}

const char *diff_mark_text(const struct comparison *comparison)
{
	return comparison_is_of_runs(comparison) ? "real" : "beyond sampling noise";
}

const char *diff_judgement_text(const struct diff *diff, const struct change *change)
{
	return diff->comparison.is_plain ? ""
	       : change->is_real	 ? diff_mark_text(&diff->comparison)
					 : "may be noise";
}

double diff_tint(const struct diff *diff, const struct change *change)
{
	double percent = change_percent(change, &diff->comparison);
	if (diff->comparison.is_plain ? fabs(percent) < MIN_SHOWN_PERCENT : !change->is_real)
		return 0;
	double strength = sqrt(fmin(fabs(log2(fmax(1 + percent / 100, 0))), 1));
	bool is_rise = (diff->comparison.is_plain ? percent : change->score) > 0;
	return (is_rise ? 1 : -1) * fmax(strength, MIN_TINT);
}
