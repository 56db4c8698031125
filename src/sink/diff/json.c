// A comparison for programs to read.
#include <math.h>

#include "analysis/diff/spread.h"
#include "sink/diff/diff.h"
#include "sink/trust.h"

static const char *const side_names[SIDES] = { "before", "after" };

static void add_runs(struct json *json, const struct diff *diff, enum side side)
{
	json_open_array(json, "runs");
	vec_for_each(source, &diff->sides[side].profile->sources) {
		json_open_object(json, NULL);
		json_string(json, "file", source->name);
		json_trust(json, &source->trust);
		json_close_object(json);
	}
	json_close_array(json);
}

static void add_side(struct json *json, const struct diff *diff, enum side side)
{
	const struct profile_event_type *event_type = diff_event_type(diff, side);
	json_open_object(json, side_names[side]);
	json_string(json, "file", diff_file(diff, side));
	json_string(json, "event", event_type->name);
	json_string(json, "unit", unit_name(event_type->unit));
	json_event_type_totals(json, event_type);
	struct trust trust = profile_trust(diff->sides[side].profile);
	json_trust(json, &trust);
	if (comparison_is_of_runs(&diff->comparison))
		add_runs(json, diff, side);
	json_close_object(json);
}

static void add_change(struct json *json, const char *key, const struct diff *diff,
		       const struct unspool_diff_opts *options, const struct change *change)
{
	static const char *const sample_keys[SIDES] = { "before_samples", "after_samples" };
	json_open_object(json, key);
	for (enum side side = 0; side < SIDES; side++) {
		const struct cost *cost = &change->costs[side];
		int exponent = diff->sides[side].exponent;
		json_decimal(json, side_names[side], (struct decimal){ cost->weight, exponent });
		json_decimal(json, sample_keys[side], (struct decimal){ cost->samples, exponent });
	}
	json_percent(json, "change_percent", change_percent(change, &diff->comparison));
	json_percent(json, "noise_percent",
		     change_noise(change, &diff->comparison, diff->critical_score));
	struct interval interval = change_interval(change, &diff->comparison, diff->critical_score);
	json_percent(json, "low_percent", interval.low);
	json_percent(json, "high_percent", interval.high);
	json_real(json, "score", change->score, 4);
	json_bool(json, "significant", change->is_real);
	json_bool(json, "regression", diff_is_regression(diff, options, change));
	json_close_object(json);
}

static const char *verdict_name(const struct diff_verdict *verdict)
{
	return verdict->doubt ? "inconclusive" : verdict->regressions ? "regression" : "pass";
}

void diff_write_json(const struct diff *diff, const struct unspool_diff_opts *options,
		     const struct diff_verdict *verdict, struct text *out)
{
	const size_t *runs = diff->comparison.runs;
	size_t fewest = MIN(runs[BEFORE], runs[AFTER]);
	struct json json = { .out = out };
	json_open_object(&json, NULL);
	add_side(&json, diff, BEFORE);
	add_side(&json, diff, AFTER);
	json_string(&json, "compares", diff->comparison.is_of_shares ? "shares" : "costs");
	json_bool(&json, "judges_noise", !diff->comparison.is_plain && fewest != 1);
	json_bool(&json, "has_enough_runs", fewest >= MIN_RUNS);
	json_percent(&json, "confidence_percent",
		     fewest > 1 ? 100 * (1 - FALSE_ALARM_RATE_OF_RUNS) : NAN);
	json_string(&json, "verdict",
		    options->flags & UNSPOOL_DIFF_HAS_LIMIT ? verdict_name(verdict) : NULL);
	json_bool(&json, "judges_totals", diff->compares_totals);
	json_percent(&json, "drift_percent", 100 * diff->comparison.drift);
	json_unsigned(&json, "tests", diff->tests);
	json_real(&json, "critical_score", fewest ? NAN : diff->critical_score, 4);
	add_change(&json, "whole", diff, options, &diff->whole);
	json_open_array(&json, "rows");
	for (size_t i = 0; i < diff_shown_rows(diff, options); i++) {
		const struct diff_function *function = &diff->functions.at[i];
		json_break_line(&json);
		json_open_object(&json, NULL);
		json_string(&json, "name", function->name);
		json_string(&json, "dso", function->module);
		add_change(&json, "self", diff, options, &function->self);
		add_change(&json, "total", diff, options, &function->total);
		json_close_object(&json);
	}
	json_close_array(&json);
	json_close_object(&json);
	text_add_char(out, '\n');
}
