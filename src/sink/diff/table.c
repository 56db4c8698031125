// A comparison for people to read.
#include <math.h>

#include "sink/diff/diff.h"
#include "sink/totals.h"
#include "sink/trust.h"

#define MIN_COST_WIDTH 8
#define CHANGE_WIDTH 8
#define MIN_NAME_WIDTH 12
#define LABEL_WIDTH 8

struct table_writer {
	const struct diff *diff;
	const struct unspool_diff_opts *options;
	struct terminal terminal;
	int cost_width;
};

static void write_side(const struct table_writer *writer, enum side side)
{
	const struct profile_event_type *event_type = diff_event_type(writer->diff, side);
	struct text *out = writer->terminal.out;
	text_format(out, "%-*s", LABEL_WIDTH, side == BEFORE ? "Before" : "After");
	text_add_printable(out, diff_file(writer->diff, side));
	text_add_string(out, ": ");
	text_add_printable(out, event_type->name);
	text_add_string(out, ", ");
	add_event_type_totals(out, event_type);
	add_trust_summary(out, writer->diff->sides[side].profile, event_type);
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

static struct number_text noise_text(const struct diff *diff, const struct change *change)
{
	struct number_text result = { "" };
	double noise = change_noise(change, &diff->comparison, diff->critical_score);
	if (change->costs[BEFORE].weight && noise < 999.95)
		snprintf(result.text, sizeof result.text, "%.1f%%", noise);
	return result;
}

static void write_row(const struct table_writer *writer, const struct diff_function *function)
{
	const struct diff *diff = writer->diff;
	const struct terminal *terminal = &writer->terminal;
	for (enum side side = 0; side < SIDES; side++)
		text_format(terminal->out, "%*s ", writer->cost_width,
			    diff_cost_text(diff, &function->self, side).text);
	write_change(writer, &function->self, CHANGE_WIDTH);
	text_format(terminal->out, "%*s ", CHANGE_WIDTH, noise_text(diff, &function->self).text);
	write_change(writer, diff->compares_totals ? &function->total : &(struct change){ 0 },
		     CHANGE_WIDTH);
	text_add_string(terminal->out, "  ");
	size_t used = 2 * ((size_t)writer->cost_width + 1) + 3 * ((size_t)CHANGE_WIDTH + 1) + 2;
	terminal_add_fitted(terminal, function->name,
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
		    writer->cost_width, "After", CHANGE_WIDTH, "Self", CHANGE_WIDTH, "Noise",
		    CHANGE_WIDTH, "Total");
	terminal_style(&writer->terminal, STYLE_PLAIN);
	text_add_char(out, '\n');
	for (size_t i = 0; i < shown; i++)
		write_row(writer, &diff->functions.at[i]);
	add_rows_left_out(out, diff->functions.count - shown);
}

static void write_plain_method(const struct table_writer *writer)
{
	struct text *out = writer->terminal.out;
	text_add_string(out,
			"\nThe weights are not known to count samples, so noise is not judged.\n");
	if (writer->options->flags & UNSPOOL_DIFF_HAS_LIMIT)
		text_format(
			out,
			"! A regression: a rise of over %g%%, and at least %g%% of the whole.\n",
			writer->options->fail_above, writer->options->min_percent);
}

static void write_method(const struct table_writer *writer)
{
	const struct diff *diff = writer->diff;
	struct text *out = writer->terminal.out;
	bool has_real = diff->whole.is_real;
	vec_for_each(function, &diff->functions)
		has_real |= function->self.is_real || function->total.is_real;
	text_format(out,
		    "\n%s beyond sampling noise\n"
		    "  (%.1f standard deviations, for %.0f%% confidence over %s)",
		    has_real ? "* A real change: one" : "No change is real. A real one is",
		    diff->critical_score, 100 * (1 - FALSE_ALARM_RATE),
		    counted_text(diff->tests, "test").text);
	if (!diff->comparison.is_of_shares && diff->comparison.drift > 0)
		text_format(out, "\n  that a machine up to %g%% faster or slower does not explain",
			    100 * diff->comparison.drift);
	text_add_string(out, ".\n");
	if (has_real && writer->options->flags & UNSPOOL_DIFF_HAS_LIMIT)
		text_format(out,
			    "! A regression: a real rise of over %g%%, and at least %g%% of the "
			    "whole.\n",
			    writer->options->fail_above, writer->options->min_percent);
}

void diff_write_table(const struct diff *diff, const struct unspool_diff_opts *options,
		      struct text *out)
{
	struct table_writer writer = {
		.diff = diff,
		.options = options,
		.terminal = { out, options->columns, options->flags & UNSPOOL_OUTPUT_COLOR },
		.cost_width = MIN_COST_WIDTH,
	};
	write_side(&writer, BEFORE);
	write_side(&writer, AFTER);
	text_format(out, "%-*s", LABEL_WIDTH, "Change");
	if (diff->comparison.is_of_shares)
		text_add_string(out, "in each function's share of the whole");
	else
		write_change(&writer, &diff->whole, 0);
	text_add_char(out, '\n');
	write_rows(&writer);
	(diff->comparison.is_plain ? write_plain_method : write_method)(&writer);
}
