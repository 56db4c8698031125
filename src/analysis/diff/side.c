// One profile of a comparison: the cost of each of its stacks.
#include "analysis/diff/diff.h"

static bool add_names(struct diff_side *side)
{
	size_t count = side->profile->names.functions.count + 1 + side->tree.commands.count;
	if (!(side->names = NEW_ARRAY(uint32_t, count)))
		return false;
	memset(side->names, 0xff, count * sizeof *side->names);
	return true;
}

// Where the samples of an aggregate are not known one by one, they are taken to weigh the same.
static bool add_aggregates(struct diff_side *side)
{
	const struct profile *profile = side->profile;
	const struct profile_event_type *event_type = &profile->event_types.at[side->event_type];
	AUTO_FREE struct cost *seen = NEW_ARRAY(struct cost, profile->aggregates.count);
	if (!seen)
		return false;
	vec_for_each(sample, &profile->timeline) {
		double weight = (double)sample->weight;
		cost_add(&seen[sample->aggregate],
			 &(struct cost){ sample->weight, 1, weight * weight });
	}
	for (size_t i = 0; i < profile->aggregates.count; i++) {
		const struct aggregate *aggregate = &profile->aggregates.at[i];
		double weight = (double)aggregate->weight;
		// Estimated counts say nothing of the noise. The samples behind them do.
		bool has_all =
			seen[i].weight == aggregate->weight &&
			(seen[i].samples == aggregate->samples || event_type->sampling_bytes > 1);
		if (!has_all)
			seen[i] = (struct cost){ aggregate->weight, aggregate->samples,
						 weight * weight /
							 (double)MAX(aggregate->samples, 1) };
		if (event_type->sampling_bytes > 1 && event_type->unit == UNIT_BYTES)
			seen[i].squares = weight * (double)event_type->sampling_bytes;
		if (event_type->has_no_counts)
			seen[i].weight = seen[i].samples = decimal_in_units(
				event_type_amount(event_type, aggregate->weight), side->exponent);
		if (aggregate->key.event_type == side->event_type)
			cost_add(&side->self[side->tree.aggregate_nodes[i]], &seen[i]);
	}
	return true;
}

// Folded stacks that were made from a recording start with its command names. A comparison with
// such a recording leaves those out on its side, so it has to on this side too.
static bool leave_out_commands(struct diff_side *side, const struct profile *other)
{
	const struct linetree *tree = &side->tree;
	const struct line_node *nodes = tree->nodes.at;
	const struct names *own = &side->profile->names;
	if (profile_has_commands(side->profile) || !profile_has_commands(other))
		return true;
	CLEANUP(strings_free) struct strings commands = { 0 };
	vec_for_each(task, &other->tasks)
		if (strings_add(&commands, profile_string(other, task->comm)) == NONE)
			return false;
	for (uint32_t root = 1; root < tree->nodes.count; root += nodes[root].size) {
		uint32_t function = tree->sites.at[nodes[root].site].function;
		side->is_left_out[root] =
			strings_find(&commands, function_name(own, function)) != NONE;
	}
	return true;
}

static void add_up(struct diff_side *side)
{
	const struct line_node *nodes = side->tree.nodes.at;
	for (size_t i = side->tree.nodes.count; i--;) {
		side->total[i] = side->self[i];
		for (size_t child = i + 1; child < i + nodes[i].size; child += nodes[child].size)
			cost_add(&side->total[i], &side->total[child]);
	}
}

bool diff_side_build(struct diff_side *side, const struct profile *other)
{
	if (!linetree_build(&side->tree, side->profile) || !add_names(side))
		return false;
	side->self = NEW_ARRAY(struct cost, side->tree.nodes.count);
	side->total = NEW_ARRAY(struct cost, side->tree.nodes.count);
	side->is_left_out = NEW_ARRAY(bool, side->tree.nodes.count);
	if (!side->self || !side->total || !side->is_left_out || !add_aggregates(side) ||
	    !leave_out_commands(side, other))
		return false;
	add_up(side);
	return true;
}

void diff_side_free(struct diff_side *side)
{
	linetree_free(&side->tree);
	free(side->names);
	free(side->self);
	free(side->total);
	free(side->is_left_out);
}
