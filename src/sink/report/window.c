// At each tick the profile's aggregates are taken out and kept as a slice. A report puts the slices
// of the window back for as long as it takes to write.
#include "sink/report/window.h"

#include "sink/report/report.h"

#define DEFAULT_SPAN (5 * NS_PER_SECOND)

struct slice {
	uint64_t end; // in time
	struct aggregate *aggregates;
	size_t count;
};

struct unspool_window {
	struct profile *profile;
	struct unspool_watch_opts options;
	VEC(struct slice) slices; // oldest first
};

static void clear_aggregates(struct profile *profile)
{
	profile->aggregates.count = 0;
	table_free(&profile->aggregate_table);
}

static bool take_slice(struct unspool_window *window, uint64_t time)
{
	struct profile *profile = window->profile;
	if (!vec_push(&window->slices,
		      (struct slice){ time, profile->aggregates.at, profile->aggregates.count }))
		return false;
	profile->aggregates.at = NULL;
	profile->aggregates.capacity = 0;
	clear_aggregates(profile);
	while (time - window->slices.at[0].end >= window->options.span) {
		free(window->slices.at[0].aggregates);
		memmove(window->slices.at, window->slices.at + 1,
			--window->slices.count * sizeof(struct slice));
	}
	return true;
}

static bool restore_aggregates(const struct unspool_window *window)
{
	vec_for_each(event_type, &window->profile->event_types)
		event_type->samples = event_type->weight = 0;
	vec_for_each(slice, &window->slices)
		for (const struct aggregate *aggregate = slice->aggregates;
		     slice->count && aggregate < slice->aggregates + slice->count; aggregate++)
			if (profile_add_to_aggregate(window->profile, &aggregate->key,
						     aggregate->samples, aggregate->weight) == NONE)
				return false;
	return true;
}

static struct unspool_error *update(struct unspool_window *window, uint64_t time, bool is_last)
{
	TRY_ALLOC(take_slice(window, time));
	return window->options.update(window->options.context, window, is_last)
		       ? error_new(UNSPOOL_ERROR_STOPPED, "a callback stopped the watch")
		       : NULL;
}

static struct unspool_error *on_event(void *context, const struct input *input,
				      const struct event *event)
{
	(void)input;
	return event->kind == EVENT_TICK ? update(context, event->time, false) : NULL;
}

static void window_free(struct unspool_window *window)
{
	vec_for_each(slice, &window->slices)
		free(slice->aggregates);
	vec_free(&window->slices);
}

struct unspool_error *window_watch(struct profile *profile,
				   const struct unspool_watch_opts *options)
{
	CLEANUP(window_free) struct unspool_window window = { profile, *options };
	window.options.span = options->span ? options->span : DEFAULT_SPAN;
	struct plan plan = {
		.keep = KEEP_THREADS | KEEP_CPUS,
		.is_diagnosis = true, // the doctor needs a file, so do not point to it
		.on_event = on_event,
		.context = &window,
	};
	TRY(profile_load(profile, &plan));
	return update(&window, window.slices.count ? vec_last(&window.slices)->end : 0, true);
}

// Less than the span at first, and then to a tenth of a second.
static double seconds_covered(const struct unspool_window *window)
{
	const uint64_t tenth = NS_PER_SECOND / 10;
	uint64_t so_far = window->profile->last_time - window->profile->first_time;
	return (double)MIN(window->options.span, (so_far / tenth + 1) * tenth) / NS_PER_SECOND;
}

static void write_heading(const struct unspool_window *window, const struct report *report)
{
	const struct profile_event_type *event_type =
		&window->profile->event_types.at[report->event_type];
	const struct terminal *terminal = &report->terminal;
	uint64_t lost = window->profile->inputs.at[0]->lost;
	CLEANUP(text_free) struct text sums = { 0 };
	text_format(&sums, ": %s in the last %g s",
		    counted_text(event_type->samples, event_type->noun).text,
		    seconds_covered(window));
	if (lost)
		text_format(&sums, ", %s lost in all", count_text(lost).text);
	terminal_style(terminal, STYLE_BOLD);
	size_t used = terminal_add_fitted(terminal, event_type->name,
					  terminal_room(terminal, sums.size, 8));
	terminal_style(terminal, STYLE_PLAIN);
	terminal_add_fitted(terminal, text_string(&sums) ? sums.at : "",
			    terminal_room(terminal, used, 8));
	text_add_string(terminal->out, "\n\n");
}

static struct unspool_error *write_event_types(const struct unspool_window *window,
					       struct report *report)
{
	struct profile *profile = window->profile;
	bool is_first = true;
	TRY_ALLOC(restore_aggregates(window) && names_update(&profile->names, &profile->stacks,
							     &profile->modules, profile->pool));
	for (report->event_type = 0; report->event_type < profile->event_types.count;
	     report->event_type++) {
		if (!profile->event_types.at[report->event_type].samples)
			continue;
		text_add_repeated(report->terminal.out, '\n', !is_first);
		write_heading(window, report);
		TRY(report->options->flags & UNSPOOL_REPORT_TREE ? report_tree(report)
								 : report_table(report));
		is_first = false;
	}
	if (is_first)
		text_add_string(report->terminal.out, "No samples.\n");
	return NULL;
}

struct unspool_error *window_report(struct unspool_window *window,
				    const struct unspool_report_opts *options, struct text *out)
{
	struct report report = {
		.profile = window->profile,
		.options = options,
		.terminal = { out, options->columns, options->flags & UNSPOOL_OUTPUT_COLOR },
	};
	TRY(sort_keys_parse(&report.keys,
			    options->flags & UNSPOOL_REPORT_TREE ? NULL : options->sort));
	struct plan needed = sort_keys_plan(&report.keys);
	if (needed.wants_lines || needed.keep & KEEP_DATA)
		return error_new(UNSPOOL_ERROR_USAGE,
				 "a live report is sorted by symbol, dso, comm, pid, tid or cpu");
	if (options->callers || options->callees || options->flags & UNSPOOL_OUTPUT_JSON)
		return error_new(UNSPOOL_ERROR_USAGE,
				 "a live report is a table or the whole tree, as text");
	// The totals of the whole recording are put back afterwards.
	struct profile *profile = window->profile;
	AUTO_VEC VEC(struct profile_event_type) totals = { 0 };
	vec_for_each(event_type, &profile->event_types)
		TRY_ALLOC(vec_push(&totals, *event_type));
	struct unspool_error *error = write_event_types(window, &report);
	clear_aggregates(profile);
	for (size_t i = 0; i < totals.count; i++)
		profile->event_types.at[i] = totals.at[i];
	return error;
}
