#include "analysis/diff/diff.h"

#include <math.h>

#include "base/sorted.h"
#include "profile/measures.h"

#define TRUNCATED_NAME "[truncated]"

static bool has_cost(const struct profile_event_type *event_type)
{
	return event_type->samples && event_type->weight;
}

// Lists the event types that have a cost, and apart those of them that are not nearly empty.
static bool list_measures(const struct profile *profile, struct measures *all,
			  struct measures *major)
{
	uint64_t most = profile_most_samples(profile);
	for (uint32_t i = 0; i < profile->event_types.count; i++) {
		const struct profile_event_type *event_type = &profile->event_types.at[i];
		if (!has_cost(event_type))
			continue;
		if (!measures_add(all, profile, i))
			return false;
		if (!event_type_is_minor(event_type, most) && !measures_add(major, profile, i))
			return false;
	}
	return true;
}

static struct unspool_error *choose_shared_event_type(struct diff *diff)
{
	struct diff_side *before = &diff->sides[BEFORE], *after = &diff->sides[AFTER];
	CLEANUP(measures_free) struct measures all = { 0 };
	CLEANUP(measures_free) struct measures major = { 0 };
	TRY_ALLOC(list_measures(after->profile, &all, &major));
	uint64_t most = profile_most_samples(before->profile);
	bool has_chosen = false;
	vec_for_each(own, &before->profile->event_types) {
		uint32_t any = has_cost(own) ? measures_find(&all, own) : NONE;
		if (any == NONE)
			continue;
		// One that is nearly empty on just one side may be the very change.
		uint32_t best = event_type_is_minor(own, most) ? measures_find(&major, own) : any;
		if (best != NONE || !has_chosen) {
			before->event_type = own - before->profile->event_types.at;
			after->event_type = best != NONE ? best : any;
		}
		if (best != NONE)
			break;
		has_chosen = true;
	}
	return NULL;
}

// The first event that both have and that is not nearly empty; or else the main one of each.
static struct unspool_error *choose_event_types(struct diff *diff)
{
	for (enum side side = 0; side < SIDES; side++) {
		diff->sides[side].event_type = profile_main_event_type(diff->sides[side].profile);
		if (diff->sides[side].event_type == NONE || !has_cost(diff_event_type(diff, side)))
			return error_new(UNSPOOL_ERROR_NOT_FOUND, "%s: has no samples to compare",
					 diff_file(diff, side));
	}
	return choose_shared_event_type(diff);
}

static void warn_of_choice(const struct diff *diff, enum side side)
{
	const struct profile *profile = diff->sides[side].profile;
	const struct profile_event_type *chosen = diff_event_type(diff, side);
	size_t others = 0;
	vec_for_each(event_type, &profile->event_types)
		others += event_type != chosen && has_cost(event_type);
	if (others)
		notify_warning(diff->notifier,
			       "%s: comparing %s; choose one of the other %zu with --event",
			       diff_file(diff, side), chosen->name, others);
}

static bool is_cpu_time(const struct profile_event_type *event_type)
{
	return event_type->unit == UNIT_NANOSECONDS && strstr(event_type->name, "-clock");
}

static void choose_measure(struct diff *diff)
{
	const struct profile_event_type *a = diff_event_type(diff, BEFORE),
					*b = diff_event_type(diff, AFTER);
	for (enum side side = 0; side < SIDES; side++)
		diff->comparison.runs[side] = diff->sides[side].profile->runs.count;
	diff->comparison.has_counts = !a->has_no_counts && !b->has_no_counts;
	diff->comparison.is_plain =
		!diff->comparison.has_counts && !comparison_is_of_runs(&diff->comparison);
	if (diff->comparison.is_of_shares || is_same_measure(a, b) ||
	    (is_cpu_time(a) && is_cpu_time(b)))
		return;
	diff->comparison.is_of_shares = diff->has_unlike_measures = true;
	notify_warning(diff->notifier,
		       "%s and %s are different measures, so shares are compared, not costs",
		       a->name, b->name);
}

// Costs can be compared only in one unit. Shares have none.
static void choose_exponents(struct diff *diff)
{
	struct decimal_scale scale = { 0 };
	for (enum side side = 0; side < SIDES; side++) {
		const struct profile_event_type *event_type = diff_event_type(diff, side);
		diff->sides[side].exponent = event_type->exponent;
		decimal_scale_add(&scale, event_type_amount(event_type, event_type->weight));
	}
	if (!diff->comparison.is_of_shares &&
	    diff->sides[BEFORE].exponent != diff->sides[AFTER].exponent)
		diff->sides[BEFORE].exponent = diff->sides[AFTER].exponent =
			decimal_scale_exponent(&scale);
}

// Leaves the functions in the order of their names' numbers. Recursion counts once.
static bool add_side(struct diff *diff, enum side which)
{
	const struct diff_side *side = &diff->sides[which];
	const struct names *own = &side->profile->names;
	AUTO_FREE uint32_t *counted_up_to = NEW_ARRAY(uint32_t, diff->functions.count);
	for (uint32_t i = 0; counted_up_to && i < side->tree.nodes.count; i++) {
		const struct line_node *node = &side->tree.nodes.at[i];
		uint32_t name = diff_name_at(side, i);
		if (name == NONE || !side->total[i].samples)
			continue;
		struct diff_function *function = &diff->functions.at[name];
		cost_add(&function->self.costs[which], &side->self[i]);
		if (i < counted_up_to[name])
			continue;
		cost_add(&function->total.costs[which], &side->total[i]);
		counted_up_to[name] = i + node->size;
		uint32_t index = side->tree.sites.at[node->site].function;
		function->module = function_path(own, index);
		function->is_marker |= own->functions.at[index].flags & FUNCTION_MARKER ||
				       same_string(function->name, TRUNCATED_NAME);
	}
	diff->whole.costs[which] = diff->comparison.whole[which] = side->total[0];
	return counted_up_to;
}

static bool list_functions(struct diff *diff)
{
	vec_for_each(name, &diff->names.all)
		if (!vec_push(&diff->functions, (struct diff_function){ *name }))
			return false;
	return add_side(diff, BEFORE) && add_side(diff, AFTER);
}

static double share_of(const struct diff *diff, const struct change *change, enum side side)
{
	return (double)change->costs[side].weight / (double)diff->whole.costs[side].weight;
}

// A caller would seem to cost less wherever stacks stop short of it.
static bool has_like_stacks(const struct diff *diff)
{
	if (diff_event_type(diff, BEFORE)->has_stacks != diff_event_type(diff, AFTER)->has_stacks)
		return false;
	for (enum side side = 0; side < SIDES; side++)
		for (size_t run = 0; run < diff->comparison.runs[side]; run++)
			if (diff_run_event_type(diff, side, run)->has_stacks !=
			    diff_event_type(diff, side)->has_stacks)
				return false;
	uint32_t name = strings_find(&diff->names, TRUNCATED_NAME);
	if (name == NONE)
		return true;
	const struct change *cut = &diff->functions.at[name].total;
	struct comparison of_shares = diff->comparison;
	of_shares.is_of_shares = true;
	return (of_shares.has_counts && fabs(change_score(cut, &of_shares)) < critical_score(1)) ||
	       fabs(share_of(diff, cut, AFTER) - share_of(diff, cut, BEFORE)) < MAX_TRUNCATION_GAP;
}

static void drop_small_functions(struct diff *diff)
{
	size_t kept = 0;
	vec_for_each(function, &diff->functions) {
		const struct change *size =
			function->is_marker ? &function->self : &function->total;
		double share = fmax(share_of(diff, size, BEFORE), share_of(diff, size, AFTER));
		if (share > 0 && 100 * share >= diff->min_percent)
			diff->functions.at[kept++] = *function;
	}
	diff->functions.count = kept;
}

// A function that calls nothing is one test, not two.
static size_t count_tests(const struct diff *diff)
{
	size_t tests = 1;
	vec_for_each(function, &diff->functions) {
		const struct change *self = &function->self, *total = &function->total;
		bool has_callees = self->costs[BEFORE].samples != total->costs[BEFORE].samples ||
				   self->costs[AFTER].samples != total->costs[AFTER].samples;
		tests += change_is_testable(self);
		tests += diff->compares_totals && has_callees && change_is_testable(total);
	}
	return tests;
}

struct tests {
	VEC(struct test { uint64_t hash; });
};

static bool add_test(struct tests *tests, const struct change *change)
{
	uint64_t hash = hash_bytes(change->spreads, sizeof change->spreads);
	hash = hash_mix(hash_mix(hash, change->costs[BEFORE].weight), change->costs[AFTER].weight);
	return !change_is_testable(change) || vec_push(tests, (struct test){ hash });
}

// A cost that was the same as another in every run, as along a chain of calls, is no further test.
static bool count_tests_of_runs(struct diff *diff)
{
	AUTO_VEC struct tests tests = { 0 };
	if (!add_test(&tests, &diff->whole))
		return false;
	vec_for_each(function, &diff->functions)
		if (!add_test(&tests, &function->self) ||
		    (diff->compares_totals && !add_test(&tests, &function->total)))
			return false;
	if (!vec_sort_by_key(&tests))
		return false;
	for (size_t i = 0; i < tests.count; i++)
		diff->tests += !i || tests.at[i].hash != tests.at[i - 1].hash;
	return true;
}

static void judge(const struct diff *diff, struct change *change)
{
	change_judge(change, &diff->comparison, diff->critical_score);
}

static int compare_functions(const void *left, const void *right, void *context)
{
	const struct diff_function *a = left, *b = right;
	int a_rank = a->self.is_real ? 2 : a->total.is_real;
	int b_rank = b->self.is_real ? 2 : b->total.is_real;
	if (a_rank != b_rank)
		return COMPARE(b_rank, a_rank);
	double a_size = fabs(change_amount(a_rank == 1 ? &a->total : &a->self, context));
	double b_size = fabs(change_amount(b_rank == 1 ? &b->total : &b->self, context));
	return a_size != b_size ? COMPARE(b_size, a_size) : strcmp(a->name, b->name);
}

static bool judge_all(struct diff *diff)
{
	diff->compares_totals = has_like_stacks(diff);
	if (!diff->compares_totals)
		notify_warning(diff->notifier,
			       "one recording has more of its stacks than the other, so only self "
			       "costs are judged; `unspool doctor` says why");
	drop_small_functions(diff);
	if (!comparison_is_of_runs(&diff->comparison))
		diff->tests = diff->comparison.is_plain ? 0 : count_tests(diff);
	else if (!count_tests_of_runs(diff))
		return false;
	diff->critical_score = diff->comparison.is_plain
				       ? NAN
				       : comparison_critical_score(&diff->comparison, diff->tests);
	judge(diff, &diff->whole);
	vec_for_each(function, &diff->functions) {
		judge(diff, &function->self);
		if (diff->compares_totals)
			judge(diff, &function->total);
	}
	if (diff->functions.count)
		qsort_r(diff->functions.at, diff->functions.count, sizeof *diff->functions.at,
			compare_functions, &diff->comparison);
	return true;
}

struct unspool_error *diff_build(struct diff *diff)
{
	TRY(choose_event_types(diff));
	for (enum side side = 0; side < SIDES; side++)
		warn_of_choice(diff, side);
	choose_measure(diff);
	choose_exponents(diff);
	for (enum side side = 0; side < SIDES; side++)
		TRY_ALLOC(diff_side_build(&diff->sides[side], diff->sides[!side].profile));
	TRY_ALLOC(diff_match_functions(diff) && list_functions(diff));
	TRY(diff_add_runs(diff));
	TRY_ALLOC(judge_all(diff));
	return NULL;
}

void diff_free(struct diff *diff)
{
	for (enum side side = 0; side < SIDES; side++)
		diff_side_free(&diff->sides[side]);
	strings_free(&diff->names);
	vec_free(&diff->functions);
}
