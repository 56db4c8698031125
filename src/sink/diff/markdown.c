// A comparison for a pull request, in GitHub's Markdown. All untrusted text is in code spans, where
// nothing is markup, a link or a mention.
#include "sink/diff/diff.h"

struct markdown_writer {
	const struct diff *diff;
	const struct unspool_diff_opts *options;
	struct text *out;
	struct text scratch;
};

static void markdown_writer_free(struct markdown_writer *writer)
{
	text_free(&writer->scratch);
}

static size_t longest_run_of_backticks(const char *text)
{
	size_t longest = 0;
	for (size_t length; (text = strchr(text, '`')); text += length) {
		length = strspn(text, "`");
		longest = MAX(longest, length);
	}
	return longest;
}

// A table is split at bars before its code spans are seen, so there they have to be escaped.
static void add_code(struct markdown_writer *writer, const char *string, bool is_in_table)
{
	struct text *out = writer->out;
	writer->scratch.size = 0;
	text_add_printable(&writer->scratch, *string ? string : " ");
	const char *text = text_string(&writer->scratch) ? writer->scratch.at : " ";
	size_t fence = longest_run_of_backticks(text) + 1;
	// A space at each end is taken off again, unless there is nothing else.
	bool is_padded = text[strspn(text, " ")] && (fence > 1 || *text == ' ');
	text_add_repeated(out, '`', fence);
	text_add_repeated(out, ' ', is_padded);
	for (; *text; text++) {
		text_add_repeated(out, '\\', is_in_table && *text == '|');
		text_add_char(out, *text);
	}
	text_add_repeated(out, ' ', is_padded);
	text_add_repeated(out, '`', fence);
}

static void write_verdict(struct markdown_writer *writer, const struct diff_verdict *verdict)
{
	double limit = writer->options->fail_above;
	if (!(writer->options->flags & UNSPOOL_DIFF_HAS_LIMIT))
		return;
	if (verdict->doubt) {
		text_add_string(writer->out, "**Inconclusive:** ");
		add_code(writer, unspool_error_message(verdict->doubt), false);
	} else if (verdict->regressions) {
		text_format(writer->out, "**%s of more than %g%%.**",
			    counted_text(verdict->regressions, "regression").text, limit);
	} else {
		text_format(writer->out, "**Found no regression of more than %g%%.**", limit);
	}
	text_add_string(writer->out, "\n\n");
}

static void write_side(struct markdown_writer *writer, enum side side)
{
	CLEANUP(text_free) struct text summary = { 0 };
	diff_add_side_summary(&summary, writer->diff, side);
	text_format(writer->out, "- %s: ", side == BEFORE ? "Before" : "After");
	add_code(writer, text_string(&summary) ? summary.at : "", false);
	text_add_char(writer->out, '\n');
}

static void write_change(const struct markdown_writer *writer, const struct change *change)
{
	const struct diff *diff = writer->diff;
	bool is_regression = diff_is_regression(diff, writer->options, change);
	const char *bold = is_regression ? "**" : "";
	struct phrase_text interval = diff_interval_text(diff, change);
	if (!change->is_judged)
		return;
	text_format(writer->out, "%s%s%s%s", bold, diff_change_text(diff, change).text,
		    is_regression     ? "!"
		    : change->is_real ? "\\*"
				      : "",
		    bold);
	if (*interval.text)
		text_format(writer->out, " (%s)", interval.text);
}

static void write_row(struct markdown_writer *writer, const struct diff_function *function)
{
	struct text *out = writer->out;
	for (enum side side = 0; side < SIDES; side++)
		text_format(out, "| %s ", diff_cost_text(writer->diff, &function->self, side).text);
	text_add_string(out, "| ");
	write_change(writer, &function->self);
	text_add_string(out, " | ");
	write_change(writer, &function->total);
	text_add_string(out, " | ");
	add_code(writer, function->name, true);
	text_add_string(out, " |\n");
}

// Each note is a paragraph.
static void write_notes(struct markdown_writer *writer)
{
	writer->scratch.size = 0;
	diff_add_notes(&writer->scratch, writer->diff, writer->options);
	const char *notes = text_string(&writer->scratch) ? writer->scratch.at : "";
	for (const char *at = notes; *at; at++) {
		bool starts_note = (at == notes || at[-1] == '\n') && *at != ' ';
		text_add_repeated(writer->out, '\n', starts_note);
		text_add_repeated(writer->out, '\\', *at == '*');
		text_add_char(writer->out, *at);
	}
}

void diff_write_markdown(const struct diff *diff, const struct unspool_diff_opts *options,
			 const struct diff_verdict *verdict, struct text *out)
{
	CLEANUP(markdown_writer_free) struct markdown_writer writer = { diff, options, out };
	size_t shown = diff_shown_rows(diff, options);
	write_verdict(&writer, verdict);
	write_side(&writer, BEFORE);
	write_side(&writer, AFTER);
	text_add_string(out, "- Change: ");
	if (diff->comparison.is_of_shares)
		text_add_string(out, "in each function's share of the whole");
	else
		write_change(&writer, &diff->whole);
	text_add_string(out, "\n\n| Before | After | Self | Total | Function |\n"
			     "| ---: | ---: | ---: | ---: | :--- |\n");
	for (size_t i = 0; i < shown; i++)
		write_row(&writer, &diff->functions.at[i]);
	text_add_repeated(out, '\n', shown < diff->functions.count);
	add_rows_left_out(out, diff->functions.count - shown);
	write_notes(&writer);
}
