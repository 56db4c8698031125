#include "sink/report/report.h"

#include "analysis/find.h"
#include "sink/report/ibs.h"
#include "sink/trust.h"

// Each takes a pass over all rows.
#define MOST_EVENTS 4096

void report_open_json_row(const struct report *report, const char *name, struct row_figures figures)
{
	struct json *json = report->json;
	const struct profile_counter *counter = report_counter(report);
	json_break_line(json);
	json_open_object(json, NULL);
	json_string(json, "name", name);
	json_decimal(json, "self", counter_amount(counter, figures.self));
	json_decimal(json, "total", counter_amount(counter, figures.total));
	json_decimal(json, "self_samples", counter_amount(counter, figures.self_samples));
	json_decimal(json, "total_samples", counter_amount(counter, figures.total_samples));
	json_percent(json, "self_percent", report_percent(report, figures.self));
	json_percent(json, "total_percent", report_percent(report, figures.total));
	json_string(json, "event", counter->name);
}

void report_open_json(struct json *json, const struct profile *profile)
{
	json_open_object(json, NULL);
	json_open_array(json, "events");
	vec_for_each(counter, &profile->counters) {
		if (!counter->samples)
			continue;
		json_open_object(json, NULL);
		json_string(json, "name", counter->name);
		json_counter_totals(json, counter);
		json_string(json, "unit", unit_name(counter->unit));
		json_close_object(json);
	}
	json_close_array(json);
	struct trust trust = trust_of_profile(profile);
	json_trust(json, &trust);
	json_open_array(json, "rows");
}

void report_close_json(struct json *json)
{
	json_close_array(json);
	json_close_object(json);
	text_add_char(json->out, '\n');
}

static void write_heading(const struct report *report)
{
	const struct profile_counter *counter = &report->profile->counters.at[report->counter];
	const struct terminal *terminal = &report->terminal;
	CLEANUP(text_free) struct text sums = { 0 };
	text_add_string(&sums, ": ");
	add_counter_totals(&sums, counter);
	terminal_style(terminal, STYLE_BOLD);
	terminal_add_fitted(terminal, counter->name, terminal_room(terminal, sums.size, 8));
	terminal_style(terminal, STYLE_PLAIN);
	text_format(terminal->out, "%s\n\n", text_string(&sums) ? sums.at : "");
}

static struct unspool_error *write_counters(struct report *report, bool is_tree)
{
	const struct profile *profile = report->profile;
	size_t count = 0;
	for (report->counter = 0; report->counter < profile->counters.count; report->counter++) {
		if (!profile->counters.at[report->counter].samples || ++count > MOST_EVENTS)
			continue;
		if (!report->json) {
			text_add_repeated(report->terminal.out, '\n', count > 1);
			write_heading(report);
		}
		TRY(is_tree ? report_tree(report) : report_table(report));
	}
	if (count > MOST_EVENTS)
		notify_warning(&profile->notifier,
			       "a report has room for %d of the %zu events; choose with --event",
			       MOST_EVENTS, count);
	return NULL;
}

static struct unspool_error *check_options(const struct report *report, int views)
{
	const struct sort_keys *keys = &report->keys;
	if (views > 1)
		return error_new(UNSPOOL_ERROR_USAGE,
				 "choose one of --tree, --callers and --callees");
	if (views && (keys->count > 1 || keys->at[0] != SORT_SYMBOL))
		return error_new(UNSPOOL_ERROR_USAGE,
				 "a tree is of functions, so it cannot take --sort");
	return NULL;
}

struct unspool_error *report_write(struct profile *profile,
				   const struct unspool_report_opts *options, struct text *out)
{
	if (options->flags & UNSPOOL_REPORT_IBS)
		return ibs_report_write(profile, options, out);
	struct json json = { .out = out };
	struct report report = {
		.profile = profile,
		.options = options,
		.terminal = { out, options->columns, options->flags & UNSPOOL_OUTPUT_COLOR },
		.json = options->flags & UNSPOOL_OUTPUT_JSON ? &json : NULL,
	};
	const char *focus_name = options->callers ? options->callers : options->callees;
	int views =
		!!options->callers + !!options->callees + !!(options->flags & UNSPOOL_REPORT_TREE);
	TRY(sort_keys_parse(&report.keys, options->sort));
	TRY(check_options(&report, views));
	struct plan plan = sort_keys_plan(&report.keys);
	TRY(profile_load(profile, &plan));
	AUTO_FREE bool *focus = NULL;
	if (focus_name)
		TRY(profile_find_functions(profile, focus_name, &focus));
	report.focus = focus;
	if (report.json)
		report_open_json(&json, profile);
	TRY(write_counters(&report, views));
	if (report.json)
		report_close_json(&json);
	return NULL;
}
