// Each tick seals a profile, which is kept as a slice of the window. A report is of their sum.
#include "sink/report/window.h"

#include "profile/build.h"
#include "sink/report/report.h"

#define DEFAULT_SPAN (5 * NS_PER_SECOND)

struct unspool_window {
	struct sink sink;
	struct unspool_watch_opts options;
	VEC(const struct profile *) slices; // The oldest comes first.
	struct time_span span;		    // This covers all samples so far.
};

static struct unspool_error *add_slice(struct sink *sink, const struct profile *profile,
				       bool is_last)
{
	struct unspool_window *window = container_of(sink, struct unspool_window, sink);
	TRY_ALLOC(vec_reserve(&window->slices, 1));
	window->slices.at[window->slices.count++] = profile_hold(profile);
	time_span_add(&window->span, profile->first_time);
	time_span_add(&window->span, profile->last_time);
	while (!is_last &&
	       profile->flush_time - window->slices.at[0]->flush_time >= window->options.span) {
		profile_release(window->slices.at[0]);
		memmove(window->slices.at, window->slices.at + 1,
			--window->slices.count * sizeof(const struct profile *));
	}
	return window->options.update(window->options.context, window, is_last)
		       ? error_new(UNSPOOL_ERROR_STOPPED, "a callback stopped the watch")
		       : NULL;
}

static void release(struct sink *sink)
{
	struct unspool_window *window = container_of(sink, struct unspool_window, sink);
	vec_for_each(slice, &window->slices)
		profile_release(*slice);
	vec_free(&window->slices);
}

struct unspool_error *window_sink_new(const struct unspool_watch_opts *options, struct sink **sink)
{
	struct unspool_window window = {
		{ NEEDS_OF_A_PROFILE | NEED_THREADS | NEED_CPUS | NEED_FLUSH_AT_TICKS,
		  .flush = add_slice, .release = release },
		*options,
	};
	window.options.span = options->span ? options->span : DEFAULT_SPAN;
	return sink_copy(&window.sink, sizeof window, sink);
}

// Less than the span at first, and then to a tenth of a second.
static double seconds_covered(const struct unspool_window *window)
{
	const uint64_t tenth = NS_PER_SECOND / 10;
	uint64_t so_far = window->span.last - window->span.first;
	return (double)MIN(window->options.span, (so_far / tenth + 1) * tenth) / NS_PER_SECOND;
}

static void write_heading(const struct unspool_window *window, const struct report *report)
{
	const struct profile_event_type *event_type = report_event_type(report);
	const struct terminal *terminal = &report->terminal;
	uint64_t lost = profile_trust(report->profile).lost;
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
	const struct profile *profile = report->profile;
	bool is_first = true;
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
		.options = options,
		.terminal = { out, options->columns, options->flags & UNSPOOL_OUTPUT_COLOR },
	};
	TRY(sort_keys_parse(&report.keys,
			    options->flags & UNSPOOL_REPORT_TREE ? NULL : options->sort));
	if (sort_keys_needs(&report.keys) & ~window->sink.needs)
		return error_new(UNSPOOL_ERROR_USAGE,
				 "a live report is sorted by symbol, dso, comm, pid, tid or cpu");
	if (options->callers || options->callees || options->flags & UNSPOOL_OUTPUT_JSON)
		return error_new(UNSPOOL_ERROR_USAGE,
				 "a live report is a table or the whole tree, as text");
	struct profile *sum = profile_new_like(*vec_last(&window->slices));
	bool is_summed = sum;
	vec_for_each(slice, &window->slices)
		is_summed = is_summed && profile_merge(sum, *slice);
	report.profile = sum;
	struct unspool_error *error =
		is_summed ? write_event_types(window, &report) : error_no_memory();
	profile_release(sum);
	return error;
}
