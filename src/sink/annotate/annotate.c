// What to show of an annotation, in either form.
#include "sink/annotate/annotate.h"

#include "binary/disasm/disassembly.h"
#include "sink/code.h"

// Enough to bring in a function's head and the comments between its statements.
#define USUAL_CONTEXT 3
#define MAX_CONTEXT 10000

static void annotator_free(struct annotator *annotator)
{
	annotation_free(&annotator->annotation);
	sources_free(&annotator->sources);
	vec_free(&annotator->lines);
}

static bool shows_only_sampled(const struct annotator *annotator)
{
	return annotator->options->flags & UNSPOOL_ANNOTATE_ONLY_SAMPLED;
}

static size_t context_of(const struct annotator *annotator)
{
	return shows_only_sampled(annotator) ? MIN(annotator->options->context, MAX_CONTEXT)
					     : USUAL_CONTEXT;
}

bool annotator_shows(const struct annotator *annotator, const struct listing *listing, size_t index)
{
	size_t context = context_of(annotator);
	size_t end = MIN(index + context + 1, listing->instructions.count);
	if (!shows_only_sampled(annotator))
		return true;
	for (size_t i = index - MIN(index, context); i < end; i++)
		if (listing->instructions.at[i].spent.total_samples)
			return true;
	return false;
}

void annotator_add_target(const struct annotator *annotator,
			  const struct annotated_instruction *instruction, struct text *out)
{
	const struct profile *profile = annotator->annotation.profile;
	if (instruction->target == NONE)
		return;
	struct frame_names names = profile->names.frames.at[instruction->target];
	uint32_t function = profile->names.locations.at[names.first + names.count - 1].function;
	uint64_t offset = profile->stacks.frames.at[instruction->target].offset;
	if (profile->names.functions.at[function].flags & FUNCTION_UNNAMED)
		return;
	text_add_string(out, function_name(&profile->names, function));
	if (offset != names.symbol_offset) {
		text_add_string(out, "+0x");
		text_add_hex(out, offset - names.symbol_offset);
	}
}

// Adds the lines of `file` from `first` to `last` that exist and are not there yet.
static bool add_context(struct annotator *annotator, const char *file, uint64_t first,
			uint64_t last)
{
	const struct source_file *source = file ? sources_find(&annotator->sources, file) : NULL;
	if (annotator->lines.count && vec_last(&annotator->lines)->file == file)
		first = MAX(first, (uint64_t)vec_last(&annotator->lines)->line + 1);
	for (uint64_t line = MAX(first, 1); source && line <= MIN(last, source->line_starts.count);
	     line++)
		if (!vec_push(&annotator->lines, (struct annotated_line){ file, (uint32_t)line }))
			return false;
	return true;
}

static bool choose_lines(struct annotator *annotator)
{
	size_t context = context_of(annotator);
	const struct annotated_line *last = NULL;
	vec_for_each(line, &annotator->annotation.lines) {
		bool has_text = line->file && sources_find(&annotator->sources, line->file);
		if (!line->spent.total_samples && (!has_text || shows_only_sampled(annotator)))
			continue;
		uint64_t before = last && last->file == line->file ? line->line - 1 : UINT64_MAX;
		if (last && last->line &&
		    !add_context(annotator, last->file, 0, MIN(last->line + context, before)))
			return false;
		if ((line->line &&
		     !add_context(annotator, line->file, line->line - MIN(line->line, context),
				  line->line - 1)) ||
		    !vec_push(&annotator->lines, *line))
			return false;
		last = line;
	}
	return !last || !last->line || add_context(annotator, last->file, 0, last->line + context);
}

static int64_t time_of_building(const struct annotation *annotation)
{
	struct binary *binary = module_binary(annotation->listings.at[0].module);
	return binary ? binary_elf(binary)->file.modified : 0;
}

static void warn_of_sources(struct annotator *annotator)
{
	const struct annotation *annotation = &annotator->annotation;
	const struct notifier *notifier = annotation->read->notifier;
	int64_t built = time_of_building(annotation);
	if (!annotation->files.all.count)
		notify_warning(notifier, "%s: has no debug information for %s, so no source lines",
			       annotation->listings.at[0].module->path,
			       function_name(&annotation->profile->names, annotation->function));
	vec_for_each(path, &annotation->files.all) {
		const struct source_file *source = sources_find(&annotator->sources, *path);
		if (!source)
			notify_warning(notifier,
				       "%s: not found; say where with --source-map or --source-dir",
				       *path);
		else if (built && source->file.modified > built)
			notify_warning(notifier,
				       "%s: is newer than the binary, so its lines may have moved",
				       source->path);
	}
}

static struct unspool_error *check_options(const struct unspool_annotate_opts *options)
{
	for (const char *const *map = options->source_maps; map && *map; map++)
		if (!strchr(*map, '='))
			return error_new(UNSPOOL_ERROR_USAGE, "a source map is OLD=NEW, not '%s'",
					 *map);
	return NULL;
}

// A runtime's frames and those of other tools' profiles come as bare names and lines.
static bool has_addresses(const struct annotation *annotation)
{
	vec_for_each(listing, &annotation->listings)
		vec_for_each(instruction, &listing->instructions)
			if (frame_has_address(annotation->profile, instruction->frame))
				return true;
	return false;
}

struct annotate_sink {
	struct sink sink;
	const char *function;
	struct unspool_annotate_opts options;
	struct text *out;
};

static struct unspool_error *write_annotation(struct sink *sink, const struct profile *profile,
					      bool is_last)
{
	(void)is_last;
	const struct annotate_sink *wanted = container_of(sink, struct annotate_sink, sink);
	struct unspool_annotate_opts shown = wanted->options, *options = &shown;
	CLEANUP(annotator_free)
	struct annotator annotator = {
		.options = options,
		.sources = { options->source_maps, options->source_folders,
			     sink->read->options->sysroot },
	};
	bool is_intel = options->flags & UNSPOOL_ANNOTATE_INTEL_SYNTAX;
	TRY(annotation_build(&annotator.annotation, profile, sink->read, wanted->function,
			     is_intel ? DISASSEMBLE_INTEL_SYNTAX : 0));
	if (!has_addresses(&annotator.annotation))
		options->flags |= UNSPOOL_ANNOTATE_NO_INSTRUCTIONS;
	if (!(options->flags & UNSPOOL_ANNOTATE_NO_INSTRUCTIONS))
		vec_for_each(gap, &annotator.annotation.gaps.all)
			notify_warning(sink->read->notifier, "%s; only sampled places are listed",
				       *gap);
	if (!(options->flags & UNSPOOL_ANNOTATE_NO_SOURCE)) {
		warn_of_sources(&annotator);
		TRY_ALLOC(choose_lines(&annotator));
	}
	if (options->flags & UNSPOOL_OUTPUT_JSON)
		annotate_write_json(&annotator, wanted->out);
	else
		annotate_write_text(&annotator, wanted->out);
	return NULL;
}

struct unspool_error *annotate_sink_new(const char *function,
					const struct unspool_annotate_opts *options,
					struct text *out, struct sink **sink)
{
	struct annotate_sink annotate = {
		{ NEEDS_OF_A_PROFILE | NEED_LINES | NEED_CODE, .flush = write_annotation },
		function,
		*options,
		out,
	};
	TRY(check_options(options));
	return sink_copy(&annotate.sink, sizeof annotate, sink);
}
