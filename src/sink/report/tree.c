// The report as a tree: all calls from the top down, or those above or below one function.
#include "analysis/calltree.h"
#include "encode/short_names.h"
#include "sink/report/report.h"

#define FIGURES_WIDTH (2 * PERCENT_WIDTH + 4)
#define MIN_NAME_WIDTH 24
#define INLINED_NOTE " (inlined)"

struct tree_writer {
	const struct report *report;
	struct calltree tree;
	// The lines that run down the left, and how much of them each level has.
	struct text rails;
	VEC(size_t) rails_by_depth;
	struct shown_names shown_names;
};

static void tree_writer_free(struct tree_writer *writer)
{
	calltree_free(&writer->tree);
	text_free(&writer->rails);
	vec_free(&writer->rails_by_depth);
	shown_names_free(&writer->shown_names);
}

// Siblings go by falling total, so after one that is too small, all are.
static bool is_shown(const struct tree_writer *writer, uint32_t node)
{
	const struct report *report = writer->report;
	return node != NONE &&
	       report_percent(report, writer->tree.at[node].total) >= report->options->min_percent;
}

static uint32_t next_shown(const struct tree_writer *writer, uint32_t node)
{
	node = calltree_next(&writer->tree, node, true);
	while (node != NONE && !is_shown(writer, node))
		node = calltree_next(&writer->tree, node, false);
	return node;
}

// Deep trees keep their rightmost rails, so that names always have room.
static size_t write_rails(const struct tree_writer *writer, const char *branch)
{
	const struct terminal *terminal = &writer->report->terminal;
	size_t size = writer->rails.size,
	       room = terminal_room(terminal, FIGURES_WIDTH + MIN_NAME_WIDTH + 3, 1);
	size_t shown = room ? MIN(size, room) : size;
	terminal_style(terminal, STYLE_DIM);
	if (shown)
		text_add(terminal->out, writer->rails.at + size - shown, shown);
	text_add_string(terminal->out, branch);
	terminal_style(terminal, STYLE_PLAIN);
	return shown + strlen(branch);
}

static void write_name(struct tree_writer *writer, uint32_t index, size_t used)
{
	const struct terminal *terminal = &writer->report->terminal;
	size_t room = terminal_room(terminal, used, 8);
	bool has_note = writer->tree.at[index].is_inlined && (!room || room >= MIN_NAME_WIDTH);
	add_distinct_name(&writer->shown_names, terminal->out,
			  calltree_name(&writer->tree, writer->report->profile, index),
			  room && has_note ? room - strlen(INLINED_NOTE) : room);
	if (has_note) {
		terminal_style(terminal, STYLE_DIM);
		text_add_string(terminal->out, INLINED_NOTE);
		terminal_style(terminal, STYLE_PLAIN);
	}
	text_add_char(terminal->out, '\n');
}

// Only a choice of children indents, so a long chain of calls stays in one column.
static bool write_line(struct tree_writer *writer, uint32_t index)
{
	const struct report *report = writer->report;
	const struct terminal *terminal = &report->terminal;
	const struct call_node *node = &writer->tree.at[index];
	bool is_last = !is_shown(writer, node->next_sibling);
	bool branches =
		node->depth > 1 && !(is_last && writer->tree.at[node->parent].first_child == index);
	if (node->depth == 1 && writer->tree.at[0].first_child != index)
		text_add_char(terminal->out, '\n');
	terminal_add_percent(terminal, report_percent(report, node->total), true);
	text_add_string(terminal->out, "  ");
	if (node->self_samples && !report->options->callers)
		terminal_add_percent(terminal, report_percent(report, node->self), false);
	else
		text_add_repeated(terminal->out, ' ', PERCENT_WIDTH);
	text_add_string(terminal->out, "  ");
	writer->rails.size = writer->rails_by_depth.at[node->depth - 1];
	write_name(writer, index,
		   FIGURES_WIDTH + write_rails(writer, !branches ? ""
						       : is_last ? "`- "
								 : "|- "));
	if (branches)
		text_add_string(&writer->rails, is_last ? "   " : "|  ");
	writer->rails_by_depth.count = node->depth;
	return !writer->rails.failure && vec_push(&writer->rails_by_depth, writer->rails.size);
}

static struct unspool_error *write_text(struct tree_writer *writer)
{
	const struct terminal *terminal = &writer->report->terminal;
	bool is_callers = writer->report->options->callers;
	terminal_style(terminal, STYLE_DIM);
	text_format(terminal->out, "%*s  %*s  %s", PERCENT_WIDTH, "Total", PERCENT_WIDTH,
		    is_callers ? "" : "Self",
		    is_callers ? "Function, then callers" : "Function, then callees");
	terminal_style(terminal, STYLE_PLAIN);
	text_add_char(terminal->out, '\n');
	TRY_ALLOC(vec_push(&writer->rails_by_depth, 0));
	for (uint32_t node = 0; (node = next_shown(writer, node)) != NONE;)
		TRY_ALLOC(write_line(writer, node));
	return NULL;
}

static void close_json_rows(struct json *json, uint32_t count)
{
	for (; count; count--) {
		json_close_array(json);
		json_close_object(json);
	}
}

static void write_json(const struct tree_writer *writer)
{
	const struct report *report = writer->report;
	uint32_t depth = 0;
	for (uint32_t index = 0; (index = next_shown(writer, index)) != NONE;) {
		const struct call_node *node = &writer->tree.at[index];
		struct row_figures figures = { node->self, node->total, node->self_samples,
					       node->total_samples };
		if (report->options->callers) // where a chain of callers ends is no cost of its own
			figures.self = figures.self_samples = 0;
		close_json_rows(report->json, depth + 1 - node->depth);
		report_open_json_row(report, calltree_name(&writer->tree, report->profile, index),
				     figures);
		json_string(report->json, "dso",
			    function_path(&report->profile->names, node->label));
		json_bool(report->json, "inlined", node->is_inlined);
		json_open_array(report->json, "children");
		depth = node->depth;
	}
	close_json_rows(report->json, depth);
}

struct unspool_error *report_tree(const struct report *report)
{
	CLEANUP(tree_writer_free) struct tree_writer writer = { .report = report };
	struct calltree_shape shape = {
		.event_type = report->event_type,
		.is_inverted = report->options->callers,
		.starts = report->focus,
	};
	TRY_ALLOC(calltree_build(&writer.tree, report->profile, &shape, ORDER_BY_TOTAL));
	if (!report->json)
		return write_text(&writer);
	write_json(&writer);
	return NULL;
}
