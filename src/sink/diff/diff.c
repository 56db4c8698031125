#include "sink/diff/diff.h"

#include <math.h>

#include "analysis/diff/gate.h"
#include "analysis/diff/spread.h"
#include "model/read.h"

#define USUAL_DRIFT_PERCENT 10
#define MAX_NAMED_REGRESSIONS 5
#define MAX_MEAN_WITH_FRACTION 1000

bool diff_is_regression(const struct diff *diff, const struct unspool_diff_opts *options,
			const struct change *change)
{
	return options->flags & UNSPOOL_DIFF_HAS_LIMIT &&
	       gate_is_regression(diff, options->fail_above, change);
}

static struct number_text percent_text(double percent)
{
	struct number_text result;
	if (percent >= 999.95)
		snprintf(result.text, sizeof result.text, "%.3gx", percent / 100 + 1);
	else
		snprintf(result.text, sizeof result.text, "%+.1f%%", percent);
	return result;
}

struct phrase_text diff_interval_text(const struct diff *diff, const struct change *change)
{
	struct phrase_text result = { "" };
	struct interval interval = change_interval(change, &diff->comparison, diff->critical_score);
	if (isinf(interval.high) && interval.low <= -100)
		snprintf(result.text, sizeof result.text, "any");
	else if (isinf(interval.high))
		snprintf(result.text, sizeof result.text, "above %.16s",
			 percent_text(interval.low).text);
	else if (!isnan(interval.low))
		snprintf(result.text, sizeof result.text, "%.16s to %.16s",
			 percent_text(interval.low).text, percent_text(interval.high).text);
	return result;
}

// A small count keeps a decimal, or its change would seem not to fit it.
static struct decimal mean_of(struct decimal sum, size_t runs, enum weight_unit unit)
{
	if (unit == UNIT_COUNT && sum.digits % runs && sum.digits / runs < MAX_MEAN_WITH_FRACTION)
		sum = (struct decimal){ sum.digits * 10, sum.exponent - 1 };
	sum.digits = sum.digits / runs + (2 * (sum.digits % runs) >= runs);
	return sum;
}

struct number_text diff_change_text(const struct diff *diff, const struct change *change)
{
	struct number_text result = { "" };
	double percent = change_percent(change, &diff->comparison);
	if (!change->costs[BEFORE].weight || !change->costs[AFTER].weight)
		return change->costs[AFTER].weight    ? (struct number_text){ "new" }
		       : change->costs[BEFORE].weight ? (struct number_text){ "gone" }
						      : result;
	return percent_text(percent);
}

struct number_text diff_cost_text(const struct diff *diff, const struct change *change,
				  enum side side)
{
	uint64_t weight = change->costs[side].weight;
	enum weight_unit unit = diff_event_type(diff, side)->unit;
	struct decimal amount = mean_of((struct decimal){ weight, diff->sides[side].exponent },
					MAX(diff->comparison.runs[side], 1), unit);
	if (!diff->comparison.is_of_shares)
		return weight ? amount_text(amount, unit) : (struct number_text){ "0" };
	struct number_text result;
	snprintf(result.text, sizeof result.text, "%.2f%%",
		 percent_of(weight, diff->whole.costs[side].weight));
	return result;
}

static void name_regression(const struct diff *diff, const char *name, const char *measure,
			    const struct change *change)
{
	notify_warning(diff->notifier, "regression in %s: %s %s to %s (%s)", name, measure,
		       diff_cost_text(diff, change, BEFORE).text,
		       diff_cost_text(diff, change, AFTER).text,
		       diff_change_text(diff, change).text);
}

// Names the first few, so that a log says what failed wherever the output went.
static uint64_t count_regressions(const struct diff *diff, const struct unspool_diff_opts *options)
{
	uint64_t count = diff_is_regression(diff, options, &diff->whole);
	if (count)
		name_regression(diff, "the whole program", "total", &diff->whole);
	vec_for_each(function, &diff->functions) {
		bool is_own = diff_is_regression(diff, options, &function->self);
		if (!is_own && !diff_is_regression(diff, options, &function->total))
			continue;
		if (count++ < MAX_NAMED_REGRESSIONS)
			name_regression(diff, function->name, is_own ? "self" : "total",
					is_own ? &function->self : &function->total);
	}
	return count;
}

// A gate that passes should not be taken to have ruled out what it could not see.
static void warn_of_suspects(const struct diff *diff, double limit)
{
	const struct diff_function *first = NULL;
	size_t count = 0;
	vec_for_each(function, &diff->functions)
		if (gate_is_suspect(diff, limit, &function->self) && !count++)
			first = function;
	if (first)
		notify_warning(
			diff->notifier,
			"%s rose by over %g%% on average, but within the spread between runs; "
			"the largest is %s (%s). More runs would tell",
			counted_text(count, "function").text, limit, first->name,
			diff_change_text(diff, &first->self).text);
}

static void warn_of_verdict(const struct diff *diff, double limit,
			    const struct diff_verdict *verdict)
{
	if (verdict->doubt)
		return;
	if (!verdict->regressions)
		warn_of_suspects(diff, limit);
	else if (!comparison_is_of_runs(&diff->comparison))
		notify_warning(diff->notifier,
			       "two runs of one build can differ as much; to allow for that, "
			       "compare several with --vs");
}

unsigned diff_needs(const struct unspool_diff_opts *options)
{
	return options->flags & UNSPOOL_DIFF_RUNS ? NEED_RUNS : NEED_TIMELINE;
}

struct unspool_error *diff_check_options(const struct unspool_diff_opts *options)
{
	uint64_t forms =
		UNSPOOL_OUTPUT_JSON | UNSPOOL_DIFF_SVG | UNSPOOL_DIFF_MARKDOWN | UNSPOOL_DIFF_HTML;
	if (__builtin_popcountll(options->flags & forms) > 1)
		return error_new(UNSPOOL_ERROR_USAGE, "choose one of JSON, SVG, Markdown and HTML");
	const double percentages[] = { options->min_percent, options->fail_above, options->drift };
	for (size_t i = 0; i < ARRAY_SIZE(percentages); i++)
		if (!isfinite(percentages[i]) || percentages[i] < 0)
			return error_new(UNSPOOL_ERROR_USAGE, "a percentage has to be 0 or more");
	return NULL;
}

static struct unspool_error *write_form(const struct diff *diff,
					const struct unspool_diff_opts *options,
					const struct diff_verdict *verdict, struct text *out)
{
	if (options->flags & UNSPOOL_DIFF_SVG)
		return diff_write_svg(diff, options, out);
	if (options->flags & UNSPOOL_DIFF_HTML)
		return diff_write_html(diff, options, verdict, out);
	if (options->flags & UNSPOOL_OUTPUT_JSON)
		diff_write_json(diff, options, verdict, out);
	else if (options->flags & UNSPOOL_DIFF_MARKDOWN)
		diff_write_markdown(diff, options, verdict, out);
	else
		diff_write_table(diff, options, out);
	return NULL;
}

struct unspool_error *diff_write(const struct profile *before, const struct profile *after,
				 const struct unspool_diff_opts *options,
				 const struct notifier *notifier, struct text *out,
				 uint64_t *regressions)
{
	double drift =
		options->flags & UNSPOOL_DIFF_HAS_DRIFT ? options->drift : USUAL_DRIFT_PERCENT;
	if (options->flags & UNSPOOL_DIFF_RUNS) // Their spread has the machine's speed in it.
		drift = 0;
	CLEANUP(diff_free)
	struct diff diff = {
		.sides = { { before }, { after } },
		.comparison = { .is_of_shares = options->flags & UNSPOOL_DIFF_SHARES,
				.drift = drift / 100 },
		.min_percent = options->min_percent,
		.notifier = notifier,
	};
	TRY(diff_build(&diff));
	*regressions = count_regressions(&diff, options);
	bool has_limit = options->flags & UNSPOOL_DIFF_HAS_LIMIT;
	struct unspool_error *doubt =
		has_limit ? gate_check_evidence(&diff, options->fail_above) : NULL;
	struct diff_verdict verdict = { *regressions, doubt };
	if (has_limit)
		warn_of_verdict(&diff, options->fail_above, &verdict);
	else if (comparison_has_too_few_runs(&diff.comparison))
		notify_warning(notifier, "too few runs to tell much; a side needs %d", MIN_RUNS);
	struct unspool_error *error = write_form(&diff, options, &verdict, out);
	if (error) {
		unspool_error_free(doubt);
		return error;
	}
	if (doubt) // It matters more than a reader that went away.
		unspool_error_free(text_flush(out));
	return doubt;
}
