#include "analysis/diff/gate.h"

#include <inttypes.h>
#include <math.h>

#include "analysis/diff/spread.h"
#include "base/text.h"
#include "model/event_name.h"
#include "profile/trust.h"

#define MAX_NAMED_CAUSES 8

struct gate {
	const struct diff *diff;
	double limit;
	double missing[SIDES]; // These count samples, and are infinite where nothing says how many.
	bool has_useless_run;
	struct text causes;
	size_t cause_count;
};

// A rise that is small beside the whole does not count, however large it is in itself: the time
// spent in interrupts, for one, really does double from run to run.
static bool is_past_limit(const struct diff *diff, double limit, const struct change *change,
			  const struct comparison *comparison)
{
	double least = (double)diff->whole.costs[BEFORE].weight * diff->min_percent / 100;
	// Dividing sums can leave a share that has not changed a last digit above itself.
	double rounding = 1e-9;
	return change_percent(change, comparison) > limit + rounding &&
	       change_amount(change, comparison) >= least;
}

static bool is_regression(const struct diff *diff, double limit, const struct change *change,
			  const struct comparison *comparison)
{
	return (comparison->is_plain || (change->is_real && change->score > 0)) &&
	       is_past_limit(diff, limit, change, comparison);
}

bool gate_is_suspect(const struct diff *diff, double limit, const struct change *change)
{
	return comparison_is_of_runs(&diff->comparison) && change->is_judged && !change->is_real &&
	       change_is_testable(change) && is_past_limit(diff, limit, change, &diff->comparison);
}

bool gate_is_regression(const struct diff *diff, double limit, const struct change *change)
{
	return change->is_judged && is_regression(diff, limit, change, &diff->comparison);
}

// Each missing sample is taken to weigh as much as the average one that is there.
static struct cost missing_cost(const struct gate *gate, enum side side)
{
	const struct cost *whole = &gate->diff->whole.costs[side];
	double each = (double)whole->weight / (double)whole->samples, count = gate->missing[side];
	return (struct cost){ (uint64_t)fmin(count * each, 0x1p63), (uint64_t)fmin(count, 0x1p63),
			      count * each * each };
}

// Judges the change as if all that one side lacks were part of it, and all that the other side
// lacks were not.
static bool is_regression_with_missing(const struct gate *gate, const struct change *seen,
				       enum side charged)
{
	const struct diff *diff = gate->diff;
	struct comparison comparison = diff->comparison;
	struct change change = *seen;
	for (enum side side = 0; side < SIDES; side++) {
		if (isinf(gate->missing[side]) && (side == charged || comparison.is_of_shares))
			return charged == AFTER;
		if (isinf(gate->missing[side]) || (side != charged && seen == &diff->whole))
			continue;
		struct cost more = missing_cost(gate, side);
		cost_add(&comparison.whole[side], &more);
		if (side == charged)
			cost_add(&change.costs[side], &more);
	}
	change_judge(&change, &comparison, diff->critical_score);
	return is_regression(diff, gate->limit, &change, &comparison);
}

// Any loss at all could multiply a cost that is next to nothing, so only larger ones are tried.
static bool is_large(const struct diff *diff, const struct change *change)
{
	for (enum side side = 0; side < SIDES; side++)
		if (change->costs[side].weight &&
		    100 * (double)change->costs[side].weight >=
			    diff->min_percent * (double)diff->whole.costs[side].weight)
			return true;
	return false;
}

struct verdicts {
	bool has_certain, has_possible;
	const char *unproven; // It rose past the limit in all runs, which were too few to prove it.
};

static void weigh(const struct gate *gate, const char *name, const struct change *change,
		  struct verdicts *verdicts)
{
	if (!change->is_judged ||
	    (change == &gate->diff->whole && gate->diff->comparison.is_of_shares))
		return;
	if (!verdicts->unproven && gate_is_suspect(gate->diff, gate->limit, change) &&
	    change_least_rise(change, &gate->diff->comparison) > gate->limit)
		verdicts->unproven = name;
	bool is_seen = gate_is_regression(gate->diff, gate->limit, change);
	verdicts->has_certain |= is_seen && is_regression_with_missing(gate, change, BEFORE);
	verdicts->has_possible |= is_seen || (is_large(gate->diff, change) &&
					      is_regression_with_missing(gate, change, AFTER));
}

// One of the recordings of a side.
struct run {
	enum side side;
	const char *file;
	struct trust trust; // Its throttling is that of the event that is compared.
	unsigned modes;	    // Of those that the filters let through; 0 if unknown.
};

static size_t count_runs(const struct diff *diff, enum side side)
{
	return MAX(diff->comparison.runs[side], 1);
}

static struct run run_at(const struct diff *diff, enum side side, size_t number)
{
	const struct profile *profile = diff->sides[side].profile;
	const struct profile_event_type *event_type = diff_event_type(diff, side);
	struct run run = { side, diff_run_file(diff, side, number), .modes = event_type->modes };
	if (comparison_is_of_runs(&diff->comparison)) {
		run.trust = profile->sources.at[number].trust;
		run.trust.throttling = diff_run_event_type(diff, side, number)->throttling;
		run.modes = diff_run_event_type(diff, side, number)->modes;
	} else {
		run.trust = profile_trust(profile);
		run.trust.throttling = event_type->throttling;
	}
	if (!run.modes && !event_type->has_no_counts)
		run.modes = event_name_modes(event_type->name);
	run.modes &= profile->modes;
	return run;
}

static PRINTF_LIKE(4, 5) void add_cause(struct gate *gate, const struct run *run, double samples,
					const char *format, ...)
{
	gate->missing[run->side] += samples;
	if (++gate->cause_count > MAX_NAMED_CAUSES)
		return;
	va_list arguments;
	va_start(arguments, format);
	text_format(&gate->causes, "%s%s ", gate->causes.size ? "; " : "", run->file);
	text_format_list(&gate->causes, format, arguments);
	va_end(arguments);
}

// A lost record does not say which event it was of, so all may have been of this one.
static void list_what_is_missing(struct gate *gate, const struct run *run)
{
	const struct trust *trust = &run->trust;
	double lost = (double)trust->lost, throttled = (double)trust->throttling.missed_samples;
	if (lost)
		add_cause(gate, run, lost, "lost %" PRIu64 " records (%.1f%%)", trust->lost,
			  trust_percent(trust, lost));
	if (throttled)
		add_cause(gate, run, throttled, "was throttled, and missed %.1f%% of its samples",
			  trust_percent(trust, throttled));
	if (isinf(trust->damaged_samples))
		add_cause(gate, run, INFINITY, "is cut or damaged, and lacks an unknown amount");
	else if (trust->damaged_samples)
		add_cause(gate, run, trust->damaged_samples,
			  "is cut or damaged, and lacks about %.1f%%",
			  trust_percent(trust, trust->damaged_samples));
	if (trust->blind_spot)
		add_cause(gate, run, INFINITY, "has a blind spot (%s)", trust->blind_spot);
}

static unsigned modes_of_any_run(const struct diff *diff)
{
	unsigned modes = 0;
	for (enum side side = 0; side < SIDES; side++)
		for (size_t i = 0; i < count_runs(diff, side); i++)
			modes |= run_at(diff, side, i).modes;
	return modes;
}

// A baseline that lacks more than the limit is no measure of anything, though it can only
// overstate. Nor is such a run among others, since it widens their spread.
static void examine_runs(struct gate *gate, enum side side)
{
	const struct diff *diff = gate->diff;
	bool is_of_runs = comparison_is_of_runs(&diff->comparison);
	unsigned modes = modes_of_any_run(diff);
	double usual = (double)diff->whole.costs[side].samples / (double)count_runs(diff, side);
	for (size_t i = 0; i < count_runs(diff, side); i++) {
		struct run run = run_at(diff, side, i);
		double missing_before = gate->missing[side];
		list_what_is_missing(gate, &run);
		if (run.modes && modes & ~run.modes)
			add_cause(gate, &run, INFINITY, "sampled %s mode only, and %s %s",
				  run.modes == SAMPLED_USER ? "user" : "kernel",
				  is_of_runs ? "other runs" : "the other side",
				  modes_text(is_of_runs ? modes : run_at(diff, !side, 0).modes));
		if (side == BEFORE || is_of_runs)
			gate->has_useless_run |=
				100 * (gate->missing[side] - missing_before) > gate->limit * usual;
	}
}

static double doubtful_share(const struct diff *diff, enum side side)
{
	const struct matched_samples *matched = &diff_event_type(diff, side)->matched;
	return matched->all ? matched->doubtful / matched->all : 0;
}

// The share is of all that there was before the patterns were matched.
static double samples_in_share(const struct diff *diff, enum side side, double share)
{
	const struct matched_samples *matched = &diff_event_type(diff, side)->matched;
	return share * matched->all / matched->taken * (double)diff->whole.costs[side].samples;
}

// --focus drops a stack that is cut short of the wanted frame, and --ignore keeps one. That evens
// out only if both sides have as many of those.
static void compare_doubts(struct gate *gate, enum side side)
{
	double gap = doubtful_share(gate->diff, side) - doubtful_share(gate->diff, !side);
	if (gap < MAX_TRUNCATION_GAP)
		return;
	struct run first = run_at(gate->diff, side, 0);
	gate->missing[!side] += samples_in_share(gate->diff, !side, gap);
	add_cause(gate, &first, samples_in_share(gate->diff, side, gap),
		  "lacks callers or names for --focus or --ignore to match in %.1f%% more of its "
		  "stacks",
		  100 * gap);
}

// A rise of everything by the same factor leaves all shares as they were. With a side that does not
// say what it measures, though, shares are all that can be meant.
static struct unspool_error *check_measures(const struct diff *diff)
{
	if (!diff->has_unlike_measures || !diff->comparison.has_counts)
		return NULL;
	return error_new(UNSPOOL_ERROR_INCONCLUSIVE,
			 "no verdict: %s measures %s and %s measures %s, which could hide a rise; "
			 "record both alike, or ask for --shares",
			 diff_file(diff, BEFORE), diff_event_type(diff, BEFORE)->name,
			 diff_file(diff, AFTER), diff_event_type(diff, AFTER)->name);
}

static struct unspool_error *check_number_of_runs(const struct diff *diff, double limit,
						  const char *unproven)
{
	const size_t *runs = diff->comparison.runs;
	if (comparison_has_too_few_runs(&diff->comparison))
		return error_new(UNSPOOL_ERROR_INCONCLUSIVE,
				 "no verdict: too few runs, %zu before and %zu after; a side needs "
				 "%d, and 8 are better",
				 runs[BEFORE], runs[AFTER], MIN_RUNS);
	if (unproven)
		return error_new(
			UNSPOOL_ERROR_INCONCLUSIVE,
			"no verdict: %s cost over %g%% more in every run after than in any "
			"before, but there are too few runs to rule out chance",
			unproven, limit);
	return NULL;
}

static void gate_free(struct gate *gate)
{
	text_free(&gate->causes);
}

struct unspool_error *gate_check_evidence(const struct diff *diff, double limit)
{
	CLEANUP(gate_free) struct gate gate = { diff, limit };
	struct verdicts verdicts = { 0 };
	for (enum side side = 0; side < SIDES; side++) {
		examine_runs(&gate, side);
		compare_doubts(&gate, side);
	}
	weigh(&gate, "the whole program", &diff->whole, &verdicts);
	vec_for_each(function, &diff->functions) {
		weigh(&gate, function->name, &function->self, &verdicts);
		weigh(&gate, function->name, &function->total, &verdicts);
	}
	if (verdicts.has_certain)
		return NULL;
	if (!verdicts.has_possible && !gate.has_useless_run)
		return check_measures(diff) ?: check_number_of_runs(diff, limit, verdicts.unproven);
	if (gate.cause_count > MAX_NAMED_CAUSES)
		text_format(&gate.causes, "; and %zu more", gate.cause_count - MAX_NAMED_CAUSES);
	TRY_ALLOC(text_string(&gate.causes));
	return error_new(UNSPOOL_ERROR_INCONCLUSIVE,
			 "no verdict: %s; that could hide or fake a rise of %g%%", gate.causes.at,
			 limit);
}
