#include "sink/report/report.h"

#include "analysis/find.h"
#include "sink/report/ibs.h"
#include "sink/totals.h"
#include "sink/trust.h"

// Each takes a pass over all rows.
#define MAX_EVENTS 4096

void report_open_json_row(const struct report *report, const char *name, struct row_figures figures)
{
	struct json *json = report->json;
	const struct profile_event_type *event_type = report_event_type(report);
	json_break_line(json);
	json_open_object(json, NULL);
	json_string(json, "name", name);
	json_decimal(json, "self", event_type_amount(event_type, figures.self));
	json_decimal(json, "total", event_type_amount(event_type, figures.total));
	json_decimal(json, "self_samples", event_type_amount(event_type, figures.self_samples));
	json_decimal(json, "total_samples", event_type_amount(event_type, figures.total_samples));
	json_percent(json, "self_percent", report_percent(report, figures.self));
	json_percent(json, "total_percent", report_percent(report, figures.total));
	json_string(json, "event", event_type->name);
}

void report_open_json(struct json *json, const struct profile *profile)
{
	json_open_object(json, NULL);
	json_event_types(json, profile);
	struct trust trust = profile_trust(profile);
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
	const struct profile_event_type *event_type =
		&report->profile->event_types.at[report->event_type];
	const struct terminal *terminal = &report->terminal;
	CLEANUP(text_free) struct text sums = { 0 };
	text_add_string(&sums, ": ");
	add_event_type_totals(&sums, event_type);
	terminal_style(terminal, STYLE_BOLD);
	terminal_add_fitted(terminal, event_type->name, terminal_room(terminal, sums.size, 8));
	terminal_style(terminal, STYLE_PLAIN);
	text_format(terminal->out, "%s\n", text_string(&sums) ? sums.at : "");
	add_precision(terminal->out, event_type);
	text_add_char(terminal->out, '\n');
}

static struct unspool_error *write_event_types(struct report *report, bool is_tree,
					       const struct notifier *notifier)
{
	const struct profile *profile = report->profile;
	size_t count = 0;
	for (report->event_type = 0; report->event_type < profile->event_types.count;
	     report->event_type++) {
		if (!profile->event_types.at[report->event_type].samples || ++count > MAX_EVENTS)
			continue;
		if (!report->json) {
			text_add_repeated(report->terminal.out, '\n', count > 1);
			write_heading(report);
		}
		TRY(is_tree ? report_tree(report) : report_table(report));
	}
	if (count > MAX_EVENTS)
		notify_warning(notifier,
			       "a report has room for %d of the %zu events; choose with --event",
			       MAX_EVENTS, count);
	return NULL;
}

struct report_sink {
	struct sink sink;
	struct unspool_report_opts options;
	struct text *out;
	struct sort_keys keys;
};

static int count_views(const struct unspool_report_opts *options)
{
	return !!options->callers + !!options->callees + !!(options->flags & UNSPOOL_REPORT_TREE);
}

static struct unspool_error *write_report(struct sink *sink, const struct profile *profile,
					  bool is_last)
{
	(void)is_last;
	const struct report_sink *wanted = container_of(sink, struct report_sink, sink);
	const struct unspool_report_opts *options = &wanted->options;
	const char *focus_name = options->callers ? options->callers : options->callees;
	AUTO_FREE bool *focus = NULL;
	TRY(sort_keys_check_fields(&wanted->keys, profile));
	if (focus_name)
		TRY(profile_find_functions(profile, focus_name, &focus));
	struct json json = { .out = wanted->out };
	struct report report = {
		.profile = profile,
		.options = options,
		.keys = wanted->keys,
		.focus = focus,
		.terminal = { wanted->out, options->columns,
			      options->flags & UNSPOOL_OUTPUT_COLOR },
		.json = options->flags & UNSPOOL_OUTPUT_JSON ? &json : NULL,
	};
	if (report.json)
		report_open_json(&json, profile);
	TRY(write_event_types(&report, count_views(options), sink->read->notifier));
	if (report.json)
		report_close_json(&json);
	return NULL;
}

// A slip in a sort key should not cost a whole read. A pipe has told of no events yet.
static struct unspool_error *check_inputs(struct sink *sink)
{
	for (size_t i = 0; i < sink->read->input_count; i++)
		if (sink->read->inputs[i]->tracing_data.size ||
		    !sink->read->inputs[i]->event_types.count)
			return NULL;
	return sort_keys_check_fields(&container_of(sink, struct report_sink, sink)->keys, NULL);
}

static struct unspool_error *check_views(int views, const struct sort_keys *keys)
{
	if (views > 1)
		return error_new(UNSPOOL_ERROR_USAGE,
				 "choose one of --tree, --callers and --callees");
	if (views && (keys->count > 1 || keys->at[0] != SORT_SYMBOL))
		return error_new(UNSPOOL_ERROR_USAGE,
				 "a tree is of functions, so it cannot take --sort");
	return NULL;
}

struct unspool_error *report_sink_new(const struct unspool_report_opts *options, struct text *out,
				      struct sink **sink)
{
	if (options->flags & UNSPOOL_REPORT_IBS)
		return ibs_sink_new(options, out, sink);
	struct report_sink report = { { .start = check_inputs, .flush = write_report },
				      *options,
				      out };
	TRY(sort_keys_parse(&report.keys, options->sort));
	TRY(check_views(count_views(options), &report.keys));
	report.sink.needs = NEEDS_OF_A_PROFILE | sort_keys_needs(&report.keys);
	return sink_copy(&report.sink, sizeof report, sink);
}
