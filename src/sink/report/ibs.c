#include "sink/report/ibs.h"

#include <math.h>

#include "analysis/ibs_sums.h"
#include "encode/short_names.h"
#include "sink/report/report.h"

#define SAMPLES_WIDTH 10
#define FIGURE_WIDTH 7
#define MIN_NAME_WIDTH 24
#define MAX_NAME_WIDTH 48

// One sum over another: a mean in cycles, or a percentage.
struct column {
	const char *key;
	const char *title; // NULL if only JSON has room for it
	unsigned part, whole;
};

static const struct column fetch_columns[] = {
	{ "latency", "Cycles", SUM_LOAD_LATENCY, SUM_SAMPLES },
	{ "completed_percent", NULL, IBS_FETCH_COMPLETED, SUM_SAMPLES },
	{ "op_cache_miss_percent", "OpCache", IBS_OP_CACHE_MISS, SUM_SAMPLES },
	{ "icache_miss_percent", "L1I", IBS_ICACHE_MISS, SUM_ICACHE_KNOWN },
	{ "l2_miss_percent", "L2", IBS_L2_MISS, SUM_SAMPLES },
	{ "l3_miss_percent", "L3", IBS_L3_MISS, SUM_SAMPLES },
	{ "l1_tlb_miss_percent", "L1 TLB", IBS_L1_TLB_MISS, SUM_SAMPLES },
	{ "l2_tlb_miss_percent", "L2 TLB", IBS_L2_TLB_MISS, SUM_SAMPLES },
	{ 0 },
};

static const struct column op_columns[] = {
	{ "latency", "Retire", SUM_OP_LATENCY, SUM_SAMPLES },
	{ "tag_to_retire", NULL, SUM_TAG_TO_RETIRE, SUM_SAMPLES },
	{ "load_miss_latency", "Load", SUM_LOAD_LATENCY, IBS_LOAD_MISS },
	{ "memory_percent", NULL, IBS_MEMORY, SUM_SAMPLES },
	{ "load_percent", NULL, IBS_LOAD, SUM_SAMPLES },
	{ "store_percent", NULL, IBS_STORE, SUM_SAMPLES },
	{ "dcache_miss_percent", "L1D", IBS_DCACHE_MISS, IBS_MEMORY },
	{ "l2_miss_percent", "L2", IBS_L2_MISS, IBS_MEMORY },
	{ "l1_tlb_miss_percent", "L1 TLB", IBS_L1_TLB_MISS, IBS_MEMORY },
	{ "branch_percent", NULL, IBS_BRANCH, SUM_SAMPLES },
	{ "taken_percent", NULL, IBS_TAKEN, IBS_BRANCH },
	{ "branch_miss_percent", "Branch", IBS_MISPREDICTED, IBS_BRANCH },
	{ 0 },
};

static const struct {
	const char *name, *title;
} keys[] = {
	[IBS_BY_SYMBOL] = { "symbol", "Function" },
	[IBS_BY_ADDRESS] = { "address", "Instruction" },
	[IBS_BY_SRCLINE] = { "srcline", "Source line" },
	[IBS_BY_DSO] = { "dso", "Module" },
};

struct writer {
	const struct profile *profile;
	const struct unspool_report_opts *options;
	enum ibs_key key;
	struct ibs_groups groups;
	struct terminal terminal;
	struct json json;
};

// The groups of one event.
struct section {
	const struct ibs_group *first;
	size_t count, shown;
	uint64_t samples;
	const struct column *columns;
};

static void writer_free(struct writer *writer)
{
	ibs_groups_free(&writer->groups);
}

static bool is_percentage(const struct column *column)
{
	return column->part < IBS_FLAG_COUNT;
}

// Not a number if there is nothing to divide by.
static double figure_of(const struct column *column, const struct ibs_group *group)
{
	uint64_t part = group->sums[column->part], whole = group->sums[column->whole];
	if (!whole)
		return NAN;
	return is_percentage(column) ? percent_of(part, whole) : (double)part / (double)whole;
}

static double share_of(const struct section *section, const struct ibs_group *group)
{
	return percent_of(group->sums[SUM_SAMPLES], section->samples);
}

static struct section section_at(const struct writer *writer, size_t start)
{
	const struct ibs_group *first = &writer->groups.at[start];
	struct section section = { first, .columns = first->kind == RAW_IBS_FETCH ? fetch_columns
										  : op_columns };
	for (; start + section.count < writer->groups.count &&
	       first[section.count].event_type == first->event_type;
	     section.count++)
		section.samples += first[section.count].sums[SUM_SAMPLES];
	uint64_t limit = writer->options->limit ? writer->options->limit : UINT64_MAX;
	while (section.shown < MIN(section.count, limit) &&
	       share_of(&section, &first[section.shown]) >= writer->options->min_percent)
		section.shown++;
	return section;
}

static const char *name_of(const struct writer *writer, const struct ibs_group *group)
{
	return strings_at(&writer->groups.names, group->name);
}

static const char *module_of(const struct writer *writer, const struct ibs_group *group)
{
	return function_path(&writer->profile->names, ibs_group_function(writer->profile, group));
}

static void write_json_row(struct writer *writer, const struct section *section,
			   const struct ibs_group *group)
{
	struct json *json = &writer->json;
	json_break_line(json);
	json_open_object(json, NULL);
	json_string(json, "name", name_of(writer, group));
	json_unsigned(json, "self", group->sums[SUM_WEIGHT]);
	json_unsigned(json, "self_samples", group->sums[SUM_SAMPLES]);
	json_percent(json, "self_percent", share_of(section, group));
	json_string(json, "event", writer->profile->event_types.at[group->event_type].name);
	json_string(json, "kind", group->kind == RAW_IBS_FETCH ? "fetch" : "op");
	json_string(json, "dso", module_of(writer, group));
	if (writer->key == IBS_BY_ADDRESS)
		json_address(json, "address", group->address);
	for (const struct column *column = section->columns; column->key; column++)
		json_real(json, column->key, figure_of(column, group), 4);
	json_close_object(json);
}

// The titles if there is no group. Returns the columns used.
static size_t write_figures(struct text *out, const struct section *section,
			    const struct ibs_group *group)
{
	size_t used = PERCENT_WIDTH + SAMPLES_WIDTH;
	for (const struct column *column = section->columns; column->key; column++) {
		if (!column->title)
			continue;
		double figure = group ? figure_of(column, group) : NAN;
		if (isnan(figure))
			text_format(out, " %*s", FIGURE_WIDTH, group ? "-" : column->title);
		else if (is_percentage(column))
			text_format(out, " %*.1f%%", FIGURE_WIDTH - 1, figure);
		else
			text_format(out, " %*.1f", FIGURE_WIDTH, figure);
		used += 1 + FIGURE_WIDTH;
	}
	text_add_string(out, "  ");
	return used + 2;
}

// The module follows the name wherever both fit.
static void write_names(const struct writer *writer, const char *name, const char *module,
			size_t used, size_t width)
{
	const struct terminal *terminal = &writer->terminal;
	size_t room = terminal_room(terminal, used, MIN_NAME_WIDTH);
	if (writer->key == IBS_BY_DSO) {
		terminal_add_fitted(terminal, name, room);
	} else if (room && room < width + 2 + strlen("Module")) {
		add_short_name(terminal->out, name, room);
	} else {
		terminal_add_padded(terminal, name, room ? width : MAX(width, printed_width(name)));
		text_add_string(terminal->out, "  ");
		terminal_style(terminal, STYLE_DIM);
		terminal_add_fitted(terminal, module, room ? room - width - 2 : 0);
	}
	terminal_style(terminal, STYLE_PLAIN);
	text_add_char(terminal->out, '\n');
}

static void write_table(const struct writer *writer, const struct section *section)
{
	const struct terminal *terminal = &writer->terminal;
	struct text *out = terminal->out;
	size_t width = strlen(keys[writer->key].title);
	for (size_t i = 0; i < section->shown; i++) {
		size_t own = printed_width(name_of(writer, &section->first[i]));
		width = MAX(width, MIN(own, MAX_NAME_WIDTH));
	}
	terminal_style(terminal, STYLE_BOLD);
	text_add_printable(out, writer->profile->event_types.at[section->first->event_type].name);
	terminal_style(terminal, STYLE_PLAIN);
	text_format(out, ": %s; mean latencies in cycles, then miss rates\n\n",
		    counted_text(section->samples, "sample").text);
	terminal_style(terminal, STYLE_DIM);
	text_format(out, "%*s%*s", PERCENT_WIDTH, "Self", SAMPLES_WIDTH, "Samples");
	write_names(writer, keys[writer->key].title, "Module", write_figures(out, section, NULL),
		    width);
	for (size_t i = 0; i < section->shown; i++) {
		const struct ibs_group *group = &section->first[i];
		terminal_add_percent(terminal, share_of(section, group), true);
		text_format(out, " %*s", SAMPLES_WIDTH - 1,
			    count_text(group->sums[SUM_SAMPLES]).text);
		write_names(writer, name_of(writer, group), base_name(module_of(writer, group)),
			    write_figures(out, section, group), width);
	}
	add_rows_left_out(out, section->count - section->shown);
}

struct ibs_sink {
	struct sink sink;
	struct unspool_report_opts options;
	struct text *out;
	enum ibs_key key;
	struct ibs_places places;
};

static struct unspool_error *check_inputs(struct sink *sink)
{
	for (size_t i = 0; i < sink->read->input_count; i++)
		if (input_has_ibs(sink->read->inputs[i]))
			return NULL;
	return error_new(UNSPOOL_ERROR_NOT_FOUND, "%s: has no AMD IBS samples from FreeBSD",
			 sink->read->inputs[0]->name);
}

static struct unspool_error *add_sample(struct sink *sink, const struct profile *profile,
					const struct observed_sample *sample)
{
	TRY_ALLOC(ibs_places_add(&container_of(sink, struct ibs_sink, sink)->places, profile,
				 sample));
	return NULL;
}

static struct unspool_error *write_report(struct sink *sink, const struct profile *profile,
					  bool is_last)
{
	(void)is_last;
	struct ibs_sink *ibs = container_of(sink, struct ibs_sink, sink);
	const struct unspool_report_opts *options = &ibs->options;
	CLEANUP(writer_free)
	struct writer writer = {
		.profile = profile,
		.options = options,
		.key = ibs->key,
		.terminal = { ibs->out, options->columns, options->flags & UNSPOOL_OUTPUT_COLOR },
		.json = { .out = ibs->out },
	};
	bool is_json = options->flags & UNSPOOL_OUTPUT_JSON;
	TRY(ibs_groups_build(&writer.groups, &ibs->places, profile, writer.key));
	if (is_json)
		report_open_json(&writer.json, profile);
	for (size_t start = 0; start < writer.groups.count;) {
		struct section section = section_at(&writer, start);
		for (size_t i = 0; is_json && i < section.shown; i++)
			write_json_row(&writer, &section, &section.first[i]);
		if (!is_json) {
			text_add_repeated(ibs->out, '\n', start > 0);
			write_table(&writer, &section);
		}
		start += section.count;
	}
	if (is_json)
		report_close_json(&writer.json);
	return NULL;
}

static void release(struct sink *sink)
{
	ibs_places_free(&container_of(sink, struct ibs_sink, sink)->places);
}

struct unspool_error *ibs_sink_new(const struct unspool_report_opts *options, struct text *out,
				   struct sink **sink)
{
	struct ibs_sink ibs = {
		{ .start = check_inputs,
		  .sample = add_sample,
		  .flush = write_report,
		  .release = release },
		*options,
		out,
	};
	if (options->callers || options->callees || options->flags & UNSPOOL_REPORT_TREE)
		return error_new(UNSPOOL_ERROR_USAGE, "the IBS report is a table, and has no tree");
	while (options->sort && !same_string(options->sort, keys[ibs.key].name))
		if (++ibs.key == ARRAY_SIZE(keys))
			return error_new(
				UNSPOOL_ERROR_USAGE,
				"the IBS report cannot sort by '%s'; choose one of symbol, "
				"address, srcline and dso",
				options->sort);
	ibs.sink.needs = NEEDS_OF_A_PROFILE | (ibs.key == IBS_BY_SRCLINE ? NEED_LINES : 0);
	return sink_copy(&ibs.sink, sizeof ibs, sink);
}
