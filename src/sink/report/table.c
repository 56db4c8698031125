// The flat report.
#include "sink/report/report.h"

#include "encode/short_names.h"
#include "sink/totals.h"

#define GAP 2
#define ROWS_AHEAD ((size_t)4)
#define MIN_NAME_WIDTH 10
#define MAX_MODULE_WIDTH 24
// With no terminal to fit, one long name is not worth padding all others for.
#define MAX_PADDED_WIDTH 60

// A column for each key, and one more for what helps to read them.
enum extra_column {
	EXTRA_NONE,
	EXTRA_MODULE,
	EXTRA_TASK_NAME,
};

struct table_writer {
	const struct report *report;
	struct groups groups;
	size_t shown;
	enum extra_column extra;
	bool has_totals;
	size_t calls_width; // with the gap before it; 0 unless calls were counted
	size_t column_count, samples_width, widths[SORT_KEY_COUNT + 1];
	struct text cell;
	struct shown_names shown_names[SORT_KEY_COUNT + 1];
};

static void table_writer_free(struct table_writer *writer)
{
	groups_free(&writer->groups);
	text_free(&writer->cell);
	for (size_t i = 0; i < ARRAY_SIZE(writer->shown_names); i++)
		shown_names_free(&writer->shown_names[i]);
}

static const char *task_name_of(const struct report *report, const struct group *group)
{
	const struct profile *profile = report->profile;
	const struct task *task =
		&profile->tasks.at[profile->aggregates.at[group->last_aggregate].key.task];
	return profile_string(profile, report->keys.at[0] == SORT_PID ? task->process_name
								      : task->thread_name);
}

static const char *module_of(const struct report *report, const struct group *group)
{
	return function_path(&report->profile->names, group->values[SORT_SYMBOL]);
}

// Rows are in no order that memory has. So each link on the way to a later row's name is fetched a
// few rows before it is followed.
static const struct group *row_at(const struct table_writer *writer, size_t row)
{
	const struct rank *rank = &writer->groups.at[row];
	const struct names *names = &writer->report->profile->names;
	if (row + 4 * ROWS_AHEAD < writer->shown) {
		const struct function *functions = names->functions.at;
		prefetch_range(rank[4 * ROWS_AHEAD].group, sizeof *rank->group);
		__builtin_prefetch(&functions[rank[3 * ROWS_AHEAD].group->values[SORT_SYMBOL]]);
		__builtin_prefetch(
			&names->strings.all.at
				 [functions[rank[2 * ROWS_AHEAD].group->values[SORT_SYMBOL]].name]);
		__builtin_prefetch(
			function_name(names, rank[ROWS_AHEAD].group->values[SORT_SYMBOL]));
	}
	return rank->group;
}

// Valid until the next call.
static const char *cell_of(struct table_writer *writer, const struct group *group, size_t column)
{
	const struct report *report = writer->report;
	if (column == report->keys.count)
		return writer->extra == EXTRA_MODULE ? base_name(module_of(report, group))
						     : task_name_of(report, group);
	writer->cell.size = 0;
	group_add_value(&writer->groups, group, report->profile, report->keys.at[column],
			&writer->cell);
	return text_string(&writer->cell) ? writer->cell.at : "";
}

static void write_json_row(struct table_writer *writer, const struct group *group)
{
	const struct report *report = writer->report;
	CLEANUP(text_free) struct text name = { 0 };
	for (size_t i = 0; i < report->keys.count; i++) {
		text_add_repeated(&name, ' ', i > 0);
		text_add_string(&name, cell_of(writer, group, i));
	}
	report_open_json_row(report, text_string(&name),
			     (struct row_figures){ group->self, group->total, group->self_samples,
						   group->total_samples });
	if (writer->calls_width)
		json_unsigned(report->json, "calls", group->calls);
	for (size_t i = 0; i < report->keys.count; i++) {
		enum sort_key key = report->keys.at[i];
		const char *key_name = sort_key_name(&report->keys, key);
		if (key == SORT_PID || key == SORT_TID || key == SORT_CPU)
			json_signed(report->json, key_name, (int32_t)group->values[key]);
		else if (key >= SORT_LABEL && group->values[key] == NONE)
			json_null(report->json, key_name);
		else
			json_string(report->json, key_name, cell_of(writer, group, i));
	}
	if (writer->extra == EXTRA_MODULE)
		json_string(report->json, "dso", module_of(report, group));
	else if (writer->extra == EXTRA_TASK_NAME)
		json_string(report->json, "comm", task_name_of(report, group));
	json_close_object(report->json);
}

static const char *title_of(const struct table_writer *writer, size_t column)
{
	static const char *const titles[SORT_LABEL] = {
		[SORT_SYMBOL] = "Function",
		[SORT_DSO] = "Module",
		[SORT_SRCLINE] = "Source line",
		[SORT_COMM] = "Command",
		[SORT_PID] = "PID",
		[SORT_TID] = "TID",
		[SORT_CPU] = "CPU",
		[SORT_SYMBOL_DADDR] = "Data",
		[SORT_SYSCALL] = "System call",
		[SORT_WAKER] = "Waker",
	};
	const struct sort_keys *keys = &writer->report->keys;
	if (column < keys->count)
		return keys->at[column] < SORT_LABEL ? titles[keys->at[column]]
						     : sort_key_label(keys, keys->at[column]);
	return writer->extra == EXTRA_MODULE ? "Module" : "Command";
}

static void measure_columns(struct table_writer *writer)
{
	const struct terminal *terminal = &writer->report->terminal;
	writer->samples_width = strlen("Samples");
	for (size_t column = 0; column < writer->column_count; column++) {
		size_t width = printed_width(title_of(writer, column));
		for (size_t i = 0; i < writer->shown; i++) {
			size_t cell = printed_width(cell_of(writer, row_at(writer, i), column));
			width = MAX(width, cell);
		}
		bool is_module = column == writer->report->keys.count;
		size_t most = is_module		  ? MAX_MODULE_WIDTH
			      : terminal->columns ? SIZE_MAX
						  : MAX_PADDED_WIDTH;
		writer->widths[column] = MIN(width, most);
	}
	for (size_t i = 0; i < writer->shown; i++) {
		size_t width = strlen(samples_cell(report_event_type(writer->report),
						   row_at(writer, i)->self_samples)
					      .text);
		writer->samples_width = MAX(writer->samples_width, width);
	}
}

// Takes from the widest column until the line fits, and then drops the extra one.
static void fit_columns(struct table_writer *writer)
{
	size_t limit = writer->report->terminal.columns;
	size_t used = PERCENT_WIDTH + (writer->has_totals ? GAP + PERCENT_WIDTH : 0) + GAP +
		      writer->samples_width + writer->calls_width;
	for (size_t i = 0; i < writer->column_count; i++) {
		writer->widths[i] = limit ? MIN(writer->widths[i], limit) : writer->widths[i];
		used += GAP + writer->widths[i];
	}
	while (limit && used > limit) {
		size_t *widest = writer->widths;
		for (size_t i = 1; i < writer->column_count; i++)
			widest = writer->widths[i] >= *widest ? &writer->widths[i] : widest;
		if (*widest <= 2 * MIN_NAME_WIDTH &&
		    writer->column_count > writer->report->keys.count) {
			writer->column_count--;
			measure_columns(writer);
			return fit_columns(writer);
		}
		if (*widest <= MIN_NAME_WIDTH / 2)
			return;
		--*widest;
		used--;
	}
}

static size_t write_cell(struct table_writer *writer, const char *cell, size_t column)
{
	const struct report *report = writer->report;
	size_t width = report->terminal.columns ? writer->widths[column] : 0;
	bool is_name =
		column < report->keys.count && (report->keys.at[column] == SORT_SYMBOL ||
						report->keys.at[column] == SORT_SYMBOL_DADDR);
	return is_name ? add_distinct_name(&writer->shown_names[column], report->terminal.out, cell,
					   width)
		       : terminal_add_fitted(&report->terminal, cell, width);
}

// The titles if there is no group.
static void write_cells(struct table_writer *writer, const struct group *group)
{
	const struct terminal *terminal = &writer->report->terminal;
	for (size_t i = 0; i < writer->column_count; i++) {
		const char *cell = group ? cell_of(writer, group, i) : title_of(writer, i);
		text_add_repeated(terminal->out, ' ', GAP);
		if (i == writer->report->keys.count)
			terminal_style(terminal, STYLE_DIM);
		size_t used = write_cell(writer, cell, i);
		if (i + 1 < writer->column_count && used < writer->widths[i])
			text_add_repeated(terminal->out, ' ', writer->widths[i] - used);
	}
	terminal_style(terminal, STYLE_PLAIN);
	text_add_char(terminal->out, '\n');
}

static void write_text(struct table_writer *writer)
{
	const struct report *report = writer->report;
	const struct terminal *terminal = &report->terminal;
	const struct profile_event_type *event_type = report_event_type(report);
	const char *title = event_type->has_no_counts		      ? "Weight"
			    : same_string(event_type->noun, "sample") ? "Samples"
								      : "Count";
	measure_columns(writer);
	fit_columns(writer);
	terminal_style(terminal, STYLE_DIM);
	text_format(terminal->out, "%*s%*s%*s", PERCENT_WIDTH, "Self",
		    writer->has_totals ? GAP + PERCENT_WIDTH : 0, writer->has_totals ? "Total" : "",
		    (int)(GAP + writer->samples_width), title);
	if (writer->calls_width)
		text_format(terminal->out, "%*s", (int)writer->calls_width, "Calls");
	write_cells(writer, NULL);
	for (size_t i = 0; i < writer->shown; i++) {
		const struct group *group = row_at(writer, i);
		terminal_add_percent(terminal, report_percent(report, group->self), true);
		if (writer->has_totals) {
			text_add_repeated(terminal->out, ' ', GAP);
			terminal_add_percent(terminal, report_percent(report, group->total), false);
		}
		text_format(terminal->out, "%*s", (int)(GAP + writer->samples_width),
			    samples_cell(event_type, group->self_samples).text);
		if (writer->calls_width)
			text_format(terminal->out, "%*s", (int)writer->calls_width,
				    group->calls ? count_text(group->calls).text : "");
		write_cells(writer, group);
	}
	add_rows_left_out(terminal->out, writer->groups.count - writer->shown);
}

static void choose_rows_and_columns(struct table_writer *writer)
{
	const struct report *report = writer->report;
	const struct sort_keys *keys = &report->keys;
	size_t kept = 0;
	vec_for_each(rank, &writer->groups) {
		const struct group *group = rank->group;
		writer->has_totals |= group->total_samples != group->self_samples;
		if (group->calls) {
			size_t width = MAX(strlen(count_text(group->calls).text), strlen("Calls"));
			writer->calls_width = MAX(writer->calls_width, GAP + width);
		}
		if (report_percent(report, group->total) >= report->options->min_percent)
			writer->groups.at[kept++] = *rank;
	}
	writer->groups.count = kept;
	writer->shown = report->options->limit ? MIN(kept, report->options->limit) : kept;
	if (keys->count == 1 && keys->at[0] == SORT_SYMBOL)
		writer->extra = EXTRA_MODULE;
	else if (keys->count == 1 && (keys->at[0] == SORT_PID || keys->at[0] == SORT_TID))
		writer->extra = EXTRA_TASK_NAME;
	writer->column_count = keys->count + (writer->extra != EXTRA_NONE);
}

struct unspool_error *report_table(const struct report *report)
{
	CLEANUP(table_writer_free) struct table_writer writer = { .report = report };
	TRY_ALLOC(groups_build(&writer.groups, report->profile, report->event_type, &report->keys));
	choose_rows_and_columns(&writer);
	if (!report->json)
		write_text(&writer);
	for (size_t i = 0; report->json && i < writer.shown; i++)
		write_json_row(&writer, row_at(&writer, i));
	return NULL;
}
