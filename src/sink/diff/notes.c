// The words around a table of changes: what was compared, and what its marks claim.
#include "analysis/diff/spread.h"
#include "sink/diff/diff.h"
#include "sink/totals.h"
#include "sink/trust.h"

void diff_add_side_summary(struct text *out, const struct diff *diff, enum side side)
{
	const struct profile_event_type *event_type = diff_event_type(diff, side);
	size_t runs = diff->comparison.runs[side];
	if (runs)
		text_format(out, "%s, ", counted_text(runs, "run").text);
	text_add_printable(out, diff_file(diff, side));
	if (runs > 1) {
		text_add_string(out, " to ");
		text_add_printable(out, diff_run_file(diff, side, runs - 1));
	}
	text_add_string(out, ": ");
	text_add_printable(out, event_type->name);
	text_add_string(out, ", ");
	add_event_type_totals(out, event_type);
	add_trust_summary(out, diff->sides[side].profile, event_type);
}

static bool has_marks(const struct diff *diff)
{
	bool has_real = diff->whole.is_real;
	vec_for_each(function, &diff->functions)
		has_real |= function->self.is_real || function->total.is_real;
	return has_real;
}

static void add_method_of_runs(struct text *out, const struct diff *diff)
{
	const size_t *runs = diff->comparison.runs;
	size_t fewest = MIN(runs[BEFORE], runs[AFTER]);
	if (fewest > 1)
		text_format(out,
			    "%s beyond the spread between runs.\n"
			    "  %s. Over %s, the intervals have %.0f%% confidence.\n",
			    has_marks(diff) ? "* A real change: one"
					    : "No change is real. A real one is",
			    diff->comparison.is_of_shares ? "Shares are of all runs"
							  : "Costs are of a mean run",
			    counted_text(diff->tests, "test").text,
			    100 * (1 - FALSE_ALARM_RATE_OF_RUNS));
	if (fewest < MIN_RUNS)
		text_format(out, "There are too few runs: a side needs %d, and 8 are better.\n",
			    MIN_RUNS);
}

static void add_method_of_samples(struct text *out, const struct diff *diff)
{
	text_format(out, "%s beyond sampling noise (%.1f standard deviations, for %s)",
		    has_marks(diff) ? "* A change" : "No change is", diff->critical_score,
		    counted_text(diff->tests, "test").text);
	if (!diff->comparison.is_of_shares && diff->comparison.drift > 0)
		text_format(out, "\n  that a machine up to %g%% faster or slower does not explain",
			    100 * diff->comparison.drift);
	text_add_string(out, ".\n");
}

void diff_add_notes(struct text *out, const struct diff *diff,
		    const struct unspool_diff_opts *options)
{
	const struct comparison *comparison = &diff->comparison;
	if (comparison_is_of_runs(comparison))
		add_method_of_runs(out, diff);
	else if (comparison->is_plain)
		text_add_string(
			out,
			"The weights are not known to count samples, so noise is not judged.\n");
	else
		add_method_of_samples(out, diff);
	if (options->flags & UNSPOOL_DIFF_HAS_LIMIT && (comparison->is_plain || has_marks(diff)))
		text_format(
			out,
			"! A regression: %s rise of over %g%%, and at least %g%% of the whole.\n",
			comparison->is_plain ? "a" : "such a", options->fail_above,
			options->min_percent);
	if (!comparison_is_of_runs(comparison))
		text_add_string(out, "One run a side cannot show how far runs of one build differ. "
				     "To allow for\n"
				     "  that, compare several: `unspool diff A... --vs B...`\n");
}
