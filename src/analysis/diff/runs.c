// How each cost varies between the runs of a side.
#include "analysis/diff/diff.h"
#include "analysis/diff/spread.h"

bool run_weights_find(struct run_weights *weights, const struct diff_side *side, size_t run)
{
	const struct profile *profile = side->profile;
	const struct profile_event_type *event_type = &profile->event_types.at[side->event_type];
	const struct line_node *nodes = side->tree.nodes.at;
	run_weights_free(weights);
	weights->self = NEW_ARRAY(uint64_t, side->tree.nodes.count);
	weights->total = NEW_ARRAY(uint64_t, side->tree.nodes.count);
	if (!weights->self || !weights->total)
		return false;
	vec_for_each(sum, &profile->runs.at[run].sums) {
		if (profile->aggregates.at[sum->aggregate].key.event_type != side->event_type)
			continue;
		weights->self[side->tree.aggregate_nodes[sum->aggregate]] += decimal_in_units(
			event_type_amount(event_type, sum->weight), side->exponent);
	}
	for (size_t i = side->tree.nodes.count; i--;) {
		weights->total[i] = weights->self[i];
		for (size_t child = i + 1; child < i + nodes[i].size; child += nodes[child].size)
			weights->total[i] += weights->total[child];
	}
	return true;
}

void run_weights_free(struct run_weights *weights)
{
	free(weights->self);
	free(weights->total);
	*weights = (struct run_weights){ 0 };
}

struct function_in_run {
	uint64_t self, total;
	uint32_t counted_up_to; // The nodes before this one are in `total` already.
};

static struct unspool_error *add_run(struct diff *diff, enum side which, size_t run)
{
	const struct diff_side *side = &diff->sides[which];
	CLEANUP(run_weights_free) struct run_weights weights = { 0 };
	AUTO_FREE struct function_in_run *sums =
		NEW_ARRAY(struct function_in_run, diff->functions.count);
	TRY_ALLOC(sums && run_weights_find(&weights, side, run));
	uint64_t whole = weights.total[0];
	if (!whole)
		return error_new(UNSPOOL_ERROR_NOT_FOUND, "%s: has no samples of %s to compare",
				 diff_run_file(diff, which, run),
				 diff_event_type(diff, which)->name);
	for (uint32_t i = 0; i < side->tree.nodes.count; i++) {
		uint32_t name = diff_name_at(side, i);
		if (name == NONE)
			continue;
		sums[name].self += weights.self[i];
		if (i < sums[name].counted_up_to)
			continue;
		sums[name].total += weights.total[i];
		sums[name].counted_up_to = i + side->tree.nodes.at[i].size;
	}
	change_add_run(&diff->whole, &diff->comparison, which, whole, whole);
	for (size_t i = 0; i < diff->functions.count; i++) {
		struct diff_function *function = &diff->functions.at[i];
		change_add_run(&function->self, &diff->comparison, which, sums[i].self, whole);
		change_add_run(&function->total, &diff->comparison, which, sums[i].total, whole);
	}
	return NULL;
}

struct unspool_error *diff_add_runs(struct diff *diff)
{
	for (enum side side = 0; side < SIDES; side++)
		for (size_t run = 0; run < diff->comparison.runs[side]; run++)
			TRY(add_run(diff, side, run));
	return NULL;
}
