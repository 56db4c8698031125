// A comparison for people to read.
#include <math.h>

#include "encode/short_names.h"
#include "sink/diff/diff.h"

#define MIN_COST_WIDTH 8
#define CHANGE_WIDTH 8
#define INTERVAL_WIDTH 19
#define MIN_NAME_WIDTH 12
#define LABEL_WIDTH 8

struct table_writer {
	const struct diff *diff;
	const struct unspool_diff_opts *options;
	struct terminal terminal;
	int cost_width, noise_width;
	struct shown_names shown_names;
};

static void write_side(const struct table_writer *writer, enum side side)
{
	struct text *out = writer->terminal.out;
	text_format(out, "%-*s", LABEL_WIDTH, side == BEFORE ? "Before" : "After");
	diff_add_side_summary(out, writer->diff, side);
	text_add_char(out, '\n');
}

// A mark follows it; in a column, a space if there is none.
static void write_change(const struct table_writer *writer, const struct change *change, int width)
{
	bool is_regression = diff_is_regression(writer->diff, writer->options, change);
	terminal_style(&writer->terminal, is_regression			      ? STYLE_RED
					  : writer->diff->comparison.is_plain ? STYLE_PLAIN
					  : !change->is_real		      ? STYLE_DIM
					  : change->score > 0		      ? STYLE_RED
									      : STYLE_GREEN);
	text_format(writer->terminal.out, "%*s%s", width,
		    diff_change_text(writer->diff, change).text,
		    is_regression     ? "!"
		    : change->is_real ? "*"
		    : width	      ? " "
				      : "");
	terminal_style(&writer->terminal, STYLE_PLAIN);
}

static struct phrase_text noise_text(const struct diff *diff, const struct change *change)
{
	if (comparison_is_of_runs(&diff->comparison))
		return diff_interval_text(diff, change);
	struct phrase_text result = { "" };
	double noise = change_noise(change, &diff->comparison, diff->critical_score);
	if (change->costs[BEFORE].weight && noise < 999.95)
		snprintf(result.text, sizeof result.text, "%.1f%%", noise);
	return result;
}

static void write_row(struct table_writer *writer, const struct diff_function *function)
{
	const struct diff *diff = writer->diff;
	const struct terminal *terminal = &writer->terminal;
	for (enum side side = 0; side < SIDES; side++)
		text_format(terminal->out, "%*s ", writer->cost_width,
			    diff_cost_text(diff, &function->self, side).text);
	write_change(writer, &function->self, CHANGE_WIDTH);
	text_format(terminal->out, "%*s ", writer->noise_width,
		    noise_text(diff, &function->self).text);
	write_change(writer, diff->compares_totals ? &function->total : &(struct change){ 0 },
		     CHANGE_WIDTH);
	text_add_string(terminal->out, "  ");
	size_t used = 2 * ((size_t)writer->cost_width + 1) + 2 * ((size_t)CHANGE_WIDTH + 1) +
		      (size_t)writer->noise_width + 3;
	add_distinct_name(&writer->shown_names, terminal->out, function->name,
			  terminal_room(terminal, used, MIN_NAME_WIDTH));
	text_add_char(terminal->out, '\n');
}

static void write_rows(struct table_writer *writer)
{
	const struct diff *diff = writer->diff;
	struct text *out = writer->terminal.out;
	size_t shown = diff_shown_rows(diff, writer->options);
	for (enum side side = 0; side < SIDES; side++) {
		int width = (int)strlen(diff_cost_text(diff, &diff->whole, side).text);
		writer->cost_width = MAX(writer->cost_width, width);
	}
	terminal_style(&writer->terminal, STYLE_DIM);
	text_format(out, "\n%*s %*s %*s %*s %*s   Function", writer->cost_width, "Before",
		    writer->cost_width, "After", CHANGE_WIDTH, "Self", writer->noise_width,
		    comparison_is_of_runs(&diff->comparison) ? "Interval" : "Noise", CHANGE_WIDTH,
		    "Total");
	terminal_style(&writer->terminal, STYLE_PLAIN);
	text_add_char(out, '\n');
	for (size_t i = 0; i < shown; i++)
		write_row(writer, &diff->functions.at[i]);
	add_rows_left_out(out, diff->functions.count - shown);
}

static void write_whole(const struct table_writer *writer)
{
	struct phrase_text interval = diff_interval_text(writer->diff, &writer->diff->whole);
	write_change(writer, &writer->diff->whole, 0);
	if (*interval.text)
		text_format(writer->terminal.out, " (%s)", interval.text);
}

void diff_write_table(const struct diff *diff, const struct unspool_diff_opts *options,
		      struct text *out)
{
	struct table_writer writer = {
		.diff = diff,
		.options = options,
		.terminal = { out, options->columns, options->flags & UNSPOOL_OUTPUT_COLOR },
		.cost_width = MIN_COST_WIDTH,
		.noise_width =
			comparison_is_of_runs(&diff->comparison) ? INTERVAL_WIDTH : CHANGE_WIDTH,
	};
	write_side(&writer, BEFORE);
	write_side(&writer, AFTER);
	text_format(out, "%-*s", LABEL_WIDTH, "Change");
	if (diff->comparison.is_of_shares)
		text_add_string(out, "in each function's share of the whole");
	else
		write_whole(&writer);
	text_add_char(out, '\n');
	write_rows(&writer);
	shown_names_free(&writer.shown_names);
	text_add_char(out, '\n');
	diff_add_notes(out, diff, options);
}
