// Places in code as `perf script` shows them: "ADDRESS SYMBOL+0xOFFSET (FILE)".
#include "sink/code.h"
#include "sink/script/script.h"

#define ADDRESS_WIDTH 16

// A style is these fields, of which the first is always there, and a flag of its own.
#define PLACE_FIELDS (SHOW_IP | SHOW_SYM | SHOW_SYMOFF | SHOW_DSO | SHOW_DSOFF | SHOW_SRCLINE)
#define WAS_UNWOUND (1u << 31)

struct frame_text {
	const char *at;
	uint32_t size;
	uint32_t style; // that it was made in; 0 until then
};

static void add_symbol(const struct profile *profile, uint32_t frame, uint64_t offset,
		       const struct location *location, unsigned fields, struct text *out)
{
	const struct names *names = &profile->names;
	uint32_t flags = names->functions.at[location->function].flags;
	uint64_t start = names->frames.at[frame].symbol_offset;
	text_add_char(out, ' ');
	if (flags & FUNCTION_UNNAMED)
		return text_add_string(out, "[unknown]");
	text_add_printable(out, function_bare_name(names, location->function));
	if (fields & SHOW_SYMOFF && frame_has_address(profile, frame) && offset >= start) {
		text_add_string(out, "+0x");
		text_add_hex(out, offset - start);
	}
}

static void add_file(const struct profile *profile, uint32_t frame, uint64_t offset,
		     unsigned fields, struct text *out)
{
	const struct module *module = module_of_frame(profile, frame);
	text_add_string(out, " (");
	text_add_printable(out, *module->path ? module->path : "[unknown]");
	if (fields & SHOW_DSOFF && module->kind == MODULE_FILE &&
	    frame_has_address(profile, frame)) {
		text_add_string(out, "+0x");
		text_add_hex(out, offset);
	}
	text_add_char(out, ')');
}

static void add_source_line(const struct location *location, struct text *out)
{
	text_add_string(out, "\n  ");
	text_add_printable(out, location->file ? base_name(location->file) : "??");
	text_add_char(out, ':');
	text_add_decimal(out, location->line);
}

void script_add_place(const struct profile *profile, uint32_t frame, uint64_t address,
		      unsigned fields, struct text *out)
{
	script_add_number(out, address, 16, ADDRESS_WIDTH, ' ');
	if (frame == NONE)
		return;
	struct frame_names names = profile->names.frames.at[frame];
	const struct location *innermost = &profile->names.locations.at[names.first];
	uint64_t offset = profile->stacks.frames.at[frame].offset;
	if (fields & SHOW_SYM)
		add_symbol(profile, frame, offset, innermost + names.count - 1, fields, out);
	if (fields & SHOW_DSO)
		add_file(profile, frame, offset, fields, out);
	if (fields & SHOW_SRCLINE)
		add_source_line(innermost, out);
}

static void add_lines(const struct profile *profile, uint32_t frame, uint64_t address,
		      uint64_t offset, unsigned fields, struct text *out)
{
	struct frame_names names = profile->names.frames.at[frame];
	for (uint32_t i = names.first; i < names.first + names.count; i++) {
		const struct location *location = &profile->names.locations.at[i];
		text_add_char(out, '\t');
		script_add_number(out, address, 16, ADDRESS_WIDTH, ' ');
		if (fields & SHOW_SYM)
			add_symbol(profile, frame, offset, location, fields, out);
		if (fields & SHOW_DSO && !location->is_inlined)
			add_file(profile, frame, offset, fields, out);
		if (fields & SHOW_SRCLINE)
			add_source_line(location, out);
		text_add_string(out, location->is_inlined ? " (inlined)\n" : "\n");
	}
}

// As in perf, the kernel's frames show their address and the others their place in the file, and a
// caller that was unwound from a stack dump shows the last byte of its call.
static void add_frame(const struct profile *profile, uint32_t index, const struct frame *frame,
		      unsigned style, struct text *out)
{
	bool is_kernel = module_of_frame(profile, index)->is_kernel;
	uint64_t offset =
		frame->offset - (style & WAS_UNWOUND && !is_kernel && frame->flags & FRAME_RETURN);
	uint64_t address = !frame_has_address(profile, index) ? 0
			   : is_kernel			      ? frame->address
							      : offset;
	add_lines(profile, index, address, offset, style, out);
}

// Only a frame's first style is kept, so that memory does not grow as events take turns.
static void add_new_frame(struct frame_texts *texts, const struct profile *profile, uint32_t index,
			  const struct frame *frame, unsigned style, struct text *out)
{
	struct frame_text *text = &texts->of_frames.at[index];
	size_t start = out->size;
	add_frame(profile, index, frame, style, out);
	size_t size = out->size - start;
	if (!text->style && size && (text->at = arena_copy(&texts->arena, out->at + start, size)))
		*text = (struct frame_text){ text->at, size, style };
}

static bool cover_frames(struct frame_texts *texts, size_t count)
{
	size_t missing = count - texts->of_frames.count;
	if (!vec_reserve(&texts->of_frames, missing))
		return false;
	while (texts->of_frames.count < count)
		texts->of_frames.at[texts->of_frames.count++] = (struct frame_text){ 0 };
	return true;
}

bool script_add_stack(struct frame_texts *texts, const struct profile *profile,
		      const struct observed_sample *sample, unsigned fields, uint64_t max_stack,
		      struct async_writer *async_writer)
{
	struct text *out = &async_writer->next.text;
	const struct stack_node *nodes = profile->stacks.nodes.at;
	unsigned style = (fields & PLACE_FIELDS) |
			 (sample->event->sample.flags & SAMPLE_WANTS_UNWINDING ? WAS_UNWOUND : 0);
	size_t count = max_stack ? MIN(sample->frame_count, max_stack) : sample->frame_count;
	uint32_t node = sample->key.stack;
	if (!cover_frames(texts, profile->stacks.frames.count))
		return false;
	for (size_t i = 0; i < count; i++, node = nodes[node].parent) {
		const struct frame_text *text = &texts->of_frames.at[nodes[node].frame];
		if (unlikely(text->style != style))
			add_new_frame(texts, profile, nodes[node].frame, &sample->frames[i], style,
				      out);
		else if (!async_writer_add_piece(async_writer, text->at, text->size))
			return false;
	}
	if (count == sample->frame_count && count != max_stack)
		add_lines(profile, nodes[node].frame, 0, 0, style, out);
	return true;
}

void frame_texts_free(struct frame_texts *texts)
{
	arena_free(&texts->arena);
	vec_free(&texts->of_frames);
}
