#include "analysis/diff/gate.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "model/event_name.h"
#include "profile/trust.h"

struct gate {
	const struct diff *diff;
	double limit;
	double missing[SIDES]; // These count samples, and are infinite where nothing says how many.
	struct text causes;
};

// A rise that is small beside the whole does not count, however large it is in itself: the time
// spent in interrupts, for one, really does double from run to run.
static bool is_regression(const struct diff *diff, double limit, const struct change *change,
			  const struct comparison *comparison)
{
	double least = (double)diff->whole.costs[BEFORE].weight * diff->min_percent / 100;
	// Dividing sums can leave a share that has not changed a last digit above itself.
	double rounding = 1e-9;
	return (comparison->is_plain || (change->is_real && change->score > 0)) &&
	       change_percent(change, comparison) > limit + rounding &&
	       change_amount(change, comparison) >= least;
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
};

static void weigh(const struct gate *gate, const struct change *change, struct verdicts *verdicts)
{
	if (!change->is_judged ||
	    (change == &gate->diff->whole && gate->diff->comparison.is_of_shares))
		return;
	bool is_seen = gate_is_regression(gate->diff, gate->limit, change);
	verdicts->has_certain |= is_seen && is_regression_with_missing(gate, change, BEFORE);
	verdicts->has_possible |= is_seen || (is_large(gate->diff, change) &&
					      is_regression_with_missing(gate, change, AFTER));
}

static PRINTF_LIKE(4, 5) void add_cause(struct gate *gate, enum side side, double samples,
					const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	gate->missing[side] += samples;
	text_format(&gate->causes, "%s%s ", gate->causes.size ? "; " : "",
		    diff_file(gate->diff, side));
	text_format_list(&gate->causes, format, arguments);
	va_end(arguments);
}

// A lost record does not say which event it was of, so all may have been of this one.
static void list_what_is_missing(struct gate *gate, enum side side)
{
	struct trust trust = profile_trust(gate->diff->sides[side].profile);
	double lost = (double)trust.lost;
	double throttled = (double)diff_event_type(gate->diff, side)->throttling.missed_samples;
	if (lost)
		add_cause(gate, side, lost, "lost %" PRIu64 " records (%.1f%%)", trust.lost,
			  trust_percent(&trust, lost));
	if (throttled)
		add_cause(gate, side, throttled, "was throttled, and missed %.1f%% of its samples",
			  trust_percent(&trust, throttled));
	if (isinf(trust.damaged_samples))
		add_cause(gate, side, INFINITY, "is cut or damaged, and lacks an unknown amount");
	else if (trust.damaged_samples)
		add_cause(gate, side, trust.damaged_samples,
			  "is cut or damaged, and lacks about %.1f%%",
			  trust_percent(&trust, trust.damaged_samples));
	if (trust.blind_spot)
		add_cause(gate, side, INFINITY, "has a blind spot (%s)", trust.blind_spot);
}

// Of those that the filters let through; 0 if unknown.
static unsigned modes_of(const struct diff *diff, enum side side)
{
	const struct profile_event_type *event_type = diff_event_type(diff, side);
	unsigned modes = event_type->modes	     ? event_type->modes
			 : event_type->has_no_counts ? 0
						     : event_name_modes(event_type->name);
	return modes & diff->sides[side].profile->modes;
}

static void compare_modes(struct gate *gate, enum side side)
{
	unsigned own = modes_of(gate->diff, side), others = modes_of(gate->diff, !side);
	if (own && others & ~own)
		add_cause(gate, side, INFINITY, "sampled %s mode only, and the other side %s",
			  own == SAMPLED_USER ? "user" : "kernel", modes_text(others));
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
	gate->missing[!side] += samples_in_share(gate->diff, !side, gap);
	add_cause(gate, side, samples_in_share(gate->diff, side, gap),
		  "lacks callers or names for --focus or --ignore to match in %.1f%% more of its "
		  "stacks",
		  100 * gap);
}

// A rise of everything by the same factor leaves all shares as they were. With a side that does not
// say what it measures, though, shares are all that can be meant.
static struct unspool_error *check_measures(const struct diff *diff)
{
	if (!diff->has_unlike_measures || diff->comparison.is_plain)
		return NULL;
	return error_new(UNSPOOL_ERROR_INCONCLUSIVE,
			 "no verdict: %s measures %s and %s measures %s, which could hide a rise; "
			 "record both alike, or ask for --shares",
			 diff_file(diff, BEFORE), diff_event_type(diff, BEFORE)->name,
			 diff_file(diff, AFTER), diff_event_type(diff, AFTER)->name);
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
		list_what_is_missing(&gate, side);
		compare_modes(&gate, side);
		compare_doubts(&gate, side);
	}
	weigh(&gate, &diff->whole, &verdicts);
	vec_for_each(function, &diff->functions) {
		weigh(&gate, &function->self, &verdicts);
		weigh(&gate, &function->total, &verdicts);
	}
	if (verdicts.has_certain)
		return NULL;
	// A baseline that lacks so much is no measure of anything, though it can only overstate.
	double baseline = (double)diff->whole.costs[BEFORE].samples;
	if (!verdicts.has_possible && 100 * gate.missing[BEFORE] <= limit * baseline)
		return check_measures(diff);
	TRY_ALLOC(text_string(&gate.causes));
	return error_new(UNSPOOL_ERROR_INCONCLUSIVE,
			 "no verdict: %s; that could hide or fake a rise of %g%%", gate.causes.at,
			 limit);
}
