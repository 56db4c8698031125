// An annotation for people to read.
#include <inttypes.h>

#include "encode/short_names.h"
#include "sink/annotate/annotate.h"
#include "sink/totals.h"

#define COSTS_WIDTH (2 * PERCENT_WIDTH + 2)
#define LINE_NUMBER_WIDTH 7
#define MIN_NAME_WIDTH 20
#define MAX_CALLS_SHOWN 5
#define MAX_INDENTS 12

struct page {
	struct annotator *annotator;
	const struct annotation *annotation;
	const struct names *names;
	struct terminal terminal;
	struct text *out;
	struct text scratch;
};

static void add_name(const struct page *page, const char *name, size_t other_columns)
{
	terminal_add_fitted(&page->terminal, name,
			    terminal_room(&page->terminal, other_columns, MIN_NAME_WIDTH));
}

static void add_function_name(const struct page *page, const char *name, size_t other_columns)
{
	add_short_name(page->out, name,
		       terminal_room(&page->terminal, other_columns, MIN_NAME_WIDTH));
}

static void add_share(const struct page *page, uint64_t weight, uint64_t samples, bool is_self)
{
	if (samples)
		terminal_add_percent(&page->terminal,
				     percent_of(weight, page->annotation->spent.total), is_self);
	else
		text_add_repeated(page->out, ' ', PERCENT_WIDTH);
}

static void add_costs(const struct page *page, const struct spent *spent)
{
	add_share(page, spent->self, spent->self_samples, true);
	text_add_string(page->out, "  ");
	add_share(page, spent->total, spent->total_samples, false);
}

static void add_dim_line(const struct page *page, size_t indent, const char *text)
{
	text_add_repeated(page->out, ' ', indent);
	terminal_style(&page->terminal, STYLE_DIM);
	text_add_string(page->out, text);
	terminal_style(&page->terminal, STYLE_PLAIN);
	text_add_char(page->out, '\n');
}

static void write_title(const struct page *page)
{
	const struct annotation *annotation = page->annotation;
	const struct profile_event_type *event_type =
		&annotation->profile->event_types.at[annotation->event_type];
	const struct spent *spent = &annotation->spent;
	terminal_style(&page->terminal, STYLE_BOLD);
	add_function_name(page, function_name(page->names, annotation->function), 0);
	terminal_style(&page->terminal, STYLE_PLAIN);
	text_add_char(page->out, '\n');
	text_add_printable(page->out, event_type->name);
	text_format(page->out, ": self %.2f%%, total %.2f%%; in %s of %s\n",
		    percent_of(spent->self, event_type->weight),
		    percent_of(spent->total, event_type->weight),
		    samples_cell(event_type, spent->total_samples).text,
		    samples_text(event_type, event_type->samples).text);
}

static void write_file_heading(const struct page *page, const char *file)
{
	const struct source_file *source =
		file ? sources_find(&page->annotator->sources, file) : NULL;
	text_add_char(page->out, '\n');
	terminal_style(&page->terminal, STYLE_BOLD);
	add_name(page, source ? source->path : file ? file : "(no source line)", 0);
	terminal_style(&page->terminal, STYLE_PLAIN);
	text_add_char(page->out, '\n');
	add_dim_line(page, 0, "   Self    Total   Line");
}

static void write_calls(const struct page *page, const struct annotated_line *line)
{
	const size_t indent = COSTS_WIDTH + LINE_NUMBER_WIDTH + 2;
	for (size_t i = 0; i < MIN(line->calls.count, MAX_CALLS_SHOWN); i++) {
		const struct line_call *call = &line->calls.at[i];
		text_add_repeated(page->out, ' ', indent);
		terminal_style(&page->terminal, STYLE_CYAN);
		text_format(page->out, "-> %.2f%% in ",
			    percent_of(call->spent.total, page->annotation->spent.total));
		add_function_name(page, function_name(page->names, call->function),
				  indent + strlen("-> 100.00% in  (inlined)"));
		text_add_string(page->out, call->is_inlined ? " (inlined)" : "");
		terminal_style(&page->terminal, STYLE_PLAIN);
		text_add_char(page->out, '\n');
	}
	if (line->calls.count > MAX_CALLS_SHOWN)
		text_format(page->out, "%*s-> and %zu more\n", (int)indent, "",
			    line->calls.count - MAX_CALLS_SHOWN);
}

static void add_source_text(const struct page *page, const char *file, uint32_t line,
			    bool is_trimmed)
{
	const char *text = file ? sources_line(&page->annotator->sources, file, line) : NULL;
	if (!text || !*text)
		return;
	text_add_string(page->out, "  ");
	text_add_printable(page->out, text + (is_trimmed ? strspn(text, " ") : 0));
}

static void write_lines(const struct page *page)
{
	const struct annotated_line *last = NULL;
	if (!page->annotation->files.all.count)
		return;
	vec_for_each(line, &page->annotator->lines) {
		if (!last || line->file != last->file)
			write_file_heading(page, line->file);
		else if (line->line != last->line + 1 &&
			 sources_find(&page->annotator->sources, line->file))
			add_dim_line(page, COSTS_WIDTH + LINE_NUMBER_WIDTH - 3, "...");
		add_costs(page, &line->spent);
		if (line->line)
			text_format(page->out, "%*" PRIu32, LINE_NUMBER_WIDTH, line->line);
		else
			text_format(page->out, "%*s", LINE_NUMBER_WIDTH, "?");
		add_source_text(page, line->file, line->line, false);
		text_add_char(page->out, '\n');
		write_calls(page, line);
		last = line;
	}
}

static void write_listing_heading(const struct page *page, const struct listing *listing)
{
	const char *module = base_name(listing->module->path);
	bool is_host = !annotation_has_function(page->annotation, listing->function);
	const char *before = is_host ? "inlined into " : "";
	text_add_char(page->out, '\n');
	terminal_style(&page->terminal, STYLE_BOLD);
	text_add_string(page->out, before);
	add_function_name(page, function_name(page->names, listing->function),
			  strlen(before) + strlen(" in : 100.00%") + printed_width(module));
	terminal_style(&page->terminal, STYLE_PLAIN);
	text_add_string(page->out, " in ");
	text_add_printable(page->out, module);
	if (page->annotation->listings.count > 1)
		text_format(page->out, ": %.2f%%",
			    percent_of(listing->spent.total, page->annotation->spent.total));
	text_add_char(page->out, '\n');
	add_dim_line(page, 0, "   Self    Total  Address");
}

// One line of the function, or at `depth` 1 and on, of what is inlined there.
static void write_origin(const struct page *page, const struct location *location, size_t depth)
{
	size_t indent = COSTS_WIDTH + 2 + 2 * MIN(depth, MAX_INDENTS);
	const char *file = location->file ? base_name(location->file) : NULL;
	if (!depth && !file)
		return;
	text_add_repeated(page->out, ' ', indent);
	terminal_style(&page->terminal, depth ? STYLE_CYAN : STYLE_GREEN);
	if (depth) {
		add_function_name(page, function_name(page->names, location->function),
				  indent + page->terminal.columns / 2);
		text_add_string(page->out, file ? " (inlined) " : " (inlined)");
	}
	if (file) {
		text_add_printable(page->out, file);
		text_format(page->out, ":%" PRIu32, location->line);
	}
	terminal_style(&page->terminal, STYLE_PLAIN);
	if (!(page->annotator->options->flags & UNSPOOL_ANNOTATE_NO_SOURCE))
		add_source_text(page, location->file, location->line, true);
	text_add_char(page->out, '\n');
}

// An instruction's locations, from the function's own inwards.
struct origins {
	const struct location *own;
	size_t count;
};

static struct origins origins_of(const struct page *page, uint32_t frame)
{
	uint32_t own = annotation_location_in(page->annotation, frame);
	return (struct origins){ &page->names->locations.at[own],
				 own - page->names->frames.at[frame].first + 1 };
}

static bool is_same_place(const struct location *a, const struct location *b)
{
	return a->function == b->function && a->line == b->line && same_string(a->file, b->file);
}

// Says as much as has changed since the last instruction.
static void write_origins(const struct page *page, struct origins now, struct origins last)
{
	size_t same = 0;
	while (same < MIN(now.count, last.count) && is_same_place(now.own - same, last.own - same))
		same++;
	if (same == now.count && same == last.count)
		return;
	for (size_t depth = MIN(same, now.count - 1); depth < now.count; depth++)
		write_origin(page, now.own - depth, depth);
}

static void write_instruction(struct page *page, const struct annotated_instruction *instruction)
{
	add_costs(page, &instruction->spent);
	text_format(page->out, "  %7" PRIx64, instruction->address);
	if (instruction->text)
		text_format(page->out, "  %s", instruction->text);
	page->scratch.size = 0;
	annotator_add_target(page->annotator, instruction, &page->scratch);
	if (page->scratch.size && text_string(&page->scratch)) {
		text_add_string(page->out, " <");
		add_name(page, page->scratch.at, COSTS_WIDTH + 16 + strlen(instruction->text));
		text_add_char(page->out, '>');
	}
	text_add_char(page->out, '\n');
}

static void write_listing(struct page *page, const struct listing *listing)
{
	const struct annotated_instruction *last = NULL;
	struct origins last_origins = { 0 };
	write_listing_heading(page, listing);
	for (size_t i = 0; i < listing->instructions.count; i++) {
		const struct annotated_instruction *instruction = &listing->instructions.at[i];
		if (!annotator_shows(page->annotator, listing, i))
			continue;
		if (last && last->text && last->offset + last->size != instruction->offset)
			add_dim_line(page, COSTS_WIDTH + 6, "...");
		struct origins origins = origins_of(page, instruction->frame);
		write_origins(page, origins, last_origins);
		write_instruction(page, instruction);
		last = instruction;
		last_origins = origins;
	}
}

void annotate_write_text(struct annotator *annotator, struct text *out)
{
	const struct unspool_annotate_opts *options = annotator->options;
	struct page page = {
		.annotator = annotator,
		.annotation = &annotator->annotation,
		.names = &annotator->annotation.profile->names,
		.terminal = { out, options->columns, options->flags & UNSPOOL_OUTPUT_COLOR },
		.out = out,
	};
	write_title(&page);
	write_lines(&page);
	if (!(options->flags & UNSPOOL_ANNOTATE_NO_INSTRUCTIONS))
		vec_for_each(listing, &annotator->annotation.listings)
			write_listing(&page, listing);
	text_free(&page.scratch);
}
