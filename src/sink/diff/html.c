// A comparison in the viewer. All its figures are judged and put into words here, so that the page
// says just what the table does. viewer/comparison.js describes the JSON.
#include "base/version.h"
#include "sink/diff/diff.h"
#include "sink/diff/tree.h"
#include "sink/export/html/invocation.h"
#include "sink/export/html/page.h"

struct page_writer {
	const struct diff *diff;
	const struct unspool_diff_opts *options;
	struct json json;
	struct diff_tree tree;
	struct text data, scratch;
};

static void page_writer_free(struct page_writer *writer)
{
	diff_tree_free(&writer->tree);
	text_free(&writer->data);
	text_free(&writer->scratch);
}

// Adds what has been put in `scratch`, which is printable already, and empties that.
static void add_scratch(struct page_writer *writer, const char *key)
{
	json_string(&writer->json, key, text_string(&writer->scratch));
	writer->scratch.size = 0;
}

// Only functions and the whole are held to the user's limit, and have intervals.
static void add_change(struct page_writer *writer, const char *key, const struct change *change,
		       bool is_gated)
{
	const struct diff *diff = writer->diff;
	struct json *json = &writer->json;
	bool is_regression = is_gated && diff_is_regression(diff, writer->options, change);
	json_open_array(json, key);
	for (enum side side = 0; side < SIDES; side++)
		json_unsigned(json, NULL, change->costs[side].weight);
	for (enum side side = 0; side < SIDES; side++)
		json_string(json, NULL, diff_cost_text(diff, change, side).text);
	json_string(json, NULL, diff_change_text(diff, change).text);
	json_string(json, NULL, is_regression ? "!" : change->is_real ? "*" : "");
	json_real(json, NULL, diff_tint(diff, change), 2);
	if (is_gated)
		json_string(json, NULL, diff_interval_text(diff, change).text);
	json_close_array(json);
}

static void add_functions(struct page_writer *writer)
{
	const struct diff *diff = writer->diff;
	struct json *json = &writer->json;
	json_open_array(json, "names");
	vec_for_each(name, &diff->names.all)
		json_printable(json, NULL, *name);
	json_close_array(json);
	json_open_array(json, "listed");
	vec_for_each(function, &diff->functions) {
		json_open_object(json, NULL);
		json_unsigned(json, "func", strings_find(&diff->names, function->name));
		json_printable(json, "path", function->module);
		add_change(writer, "self", &function->self, true);
		if (diff->compares_totals)
			add_change(writer, "total", &function->total, true);
		json_close_object(json);
	}
	json_close_array(json);
}

// Depth first.
static void add_nodes(struct page_writer *writer)
{
	const struct merged_node *nodes = writer->tree.at;
	struct json *json = &writer->json;
	json_open_array(json, "nodes");
	for (uint32_t node = 0; node != NONE;) {
		json_open_array(json, NULL);
		json_unsigned(json, NULL, node ? nodes[node].name : writer->diff->names.all.count);
		json_unsigned(json, NULL, nodes[node].depth);
		add_change(writer, NULL, &nodes[node].change, !node);
		json_close_array(json);
		uint32_t next = nodes[node].first_child;
		for (; next == NONE && node != NONE; node = nodes[node].parent)
			next = nodes[node].next_sibling;
		node = next;
	}
	json_close_array(json);
}

static void add_verdict(struct page_writer *writer, const struct diff_verdict *verdict)
{
	struct text *words = &writer->scratch;
	double limit = writer->options->fail_above;
	if (verdict->doubt)
		text_add_printable(words, unspool_error_message(verdict->doubt));
	else if (verdict->regressions)
		text_format(words, "%s of more than %g%%",
			    counted_text(verdict->regressions, "regression").text, limit);
	else if (writer->options->flags & UNSPOOL_DIFF_HAS_LIMIT)
		text_format(words, "found no regression of more than %g%%", limit);
	add_scratch(writer, "verdict");
	json_bool(&writer->json, "hasFailed", verdict->doubt || verdict->regressions);
}

static void add_method(struct page_writer *writer)
{
	const struct diff *diff = writer->diff;
	const struct comparison *comparison = &diff->comparison;
	struct json *json = &writer->json;
	json_open_array(json, "sides");
	for (enum side side = 0; side < SIDES; side++) {
		diff_add_side_summary(&writer->scratch, diff, side);
		add_scratch(writer, NULL);
	}
	json_close_array(json);
	diff_add_notes(&writer->scratch, diff, writer->options);
	add_scratch(writer, "notes");
	json_string(json, "markMeaning", comparison->is_plain ? "" : diff_mark_text(comparison));
	json_bool(json, "isOfShares", comparison->is_of_shares);
	json_bool(json, "isOfRuns", comparison_is_of_runs(comparison));
	json_real(json, "scale", comparison_scale(comparison), 18);
	json_real(json, "minPercent", writer->options->min_percent, 6);
}

static void add_title(struct page_writer *writer)
{
	if (writer->options->title)
		text_add_printable(&writer->scratch, writer->options->title);
	for (enum side side = 0; !writer->options->title && side < SIDES; side++) {
		text_add_string(&writer->scratch, side == BEFORE ? "From " : " to ");
		text_add_printable(&writer->scratch, base_name(diff_file(writer->diff, side)));
		if (writer->diff->comparison.runs[side] > 1)
			text_format(&writer->scratch, " and %zu more",
				    writer->diff->comparison.runs[side] - 1);
	}
	add_scratch(writer, "title");
}

struct unspool_error *diff_write_html(const struct diff *diff,
				      const struct unspool_diff_opts *options,
				      const struct diff_verdict *verdict, struct text *out)
{
	CLEANUP(page_writer_free) struct page_writer writer = { diff, options, .tree = { diff } };
	writer.json.out = &writer.data;
	TRY_ALLOC(diff_tree_build(&writer.tree));
	json_open_object(&writer.json, NULL);
	add_title(&writer);
	json_string(&writer.json, "version", UNSPOOL_VERSION);
	html_add_options(&writer.json, diff->sides[AFTER].profile->modules->options);
	add_verdict(&writer, verdict);
	add_method(&writer);
	add_functions(&writer);
	add_nodes(&writer);
	json_close_object(&writer.json);
	TRY_ALLOC(!writer.scratch.failure);
	return html_write_page(&writer.data, out);
}
