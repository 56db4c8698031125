#include "source/perf_script/frames.h"

#include <fnmatch.h>

#include "base/limits.h"

bool script_place_is_in_kernel(const struct script_place *place)
{
	if (place->address >= KERNEL_HALF && place->address < CHAIN_FIRST_MARKER)
		return !is_text(place->path, "[vsyscall]");
	return is_text(place->path, "[kernel.kallsyms]") || has_suffix(place->path, "/vmlinux") ||
	       has_suffix(place->path, ".ko");
}

static enum module_kind kind_of(const char *path)
{
	if (fnmatch("@(*/perf-+([0-9]).map|*/jitted-*.so|//anon*|\\[JIT\\]*)", path,
		    FNM_EXTMATCH) == 0)
		return MODULE_ANONYMOUS;
	// No file is to be looked for, since nothing would tell whether it is the one that ran.
	return MODULE_UNKNOWN;
}

static void add_to_key(struct text *key, struct bytes part)
{
	if (part.size)
		text_add(key, part.at, part.size);
	text_add_char(key, '\n');
}

static void start_key(struct text *key, const struct script_place *place)
{
	key->size = 0;
	text_add_char(key, script_place_is_in_kernel(place) ? 'k' : 'u');
	add_to_key(key, place->path);
}

static uint32_t number_of_key(struct strings *keys, const struct text *key)
{
	return key->failure ? NONE : strings_add_sized(keys, key->at, key->size);
}

static const char *kept(struct input *input, struct bytes text)
{
	return text.size ? input_keep_string(input, text) : NULL;
}

static uint32_t module_of(struct script_frames *frames, struct input *input,
			  const struct script_place *place)
{
	start_key(&frames->key, place);
	uint32_t number = number_of_key(&frames->module_keys, &frames->key);
	if (number != input->names.modules.count)
		return number;
	const char *path = place->path.size ? kept(input, place->path) : "[unknown]";
	struct table_module module = { kind_of(path), script_place_is_in_kernel(place), path };
	return name_table_add_module(&input->names, module) ? number : NONE;
}

static bool make_frame(struct script_frames *frames, struct input *input,
		       const struct script_place *places, size_t count,
		       struct resolved_frame *frame)
{
	struct source_frame sources[LIMIT_INLINE_DEPTH];
	for (size_t i = 0; i < count; i++)
		sources[i] = (struct source_frame){ .name = kept(input, places[i].symbol),
						    .file = kept(input, places[i].source_file),
						    .line = places[i].source_line };
	const char *symbol = sources[count - 1].name;
	if (symbol && resolved_marker_named(symbol, frame))
		return true;
	struct table_entry entry = {
		.module = module_of(frames, input, &places[count - 1]),
		.symbol = symbol,
		.frames = sources,
		.frame_count = count > 1 || sources[0].file ? count : 0,
	};
	return entry.module != NONE && name_table_add_symbolic(&input->names, entry, frame);
}

// The last of the places is the function that the others were inlined into.
static bool find_frame(struct script_frames *frames, struct input *input,
		       const struct script_place *places, size_t count,
		       struct resolved_frame *frame)
{
	start_key(&frames->key, &places[count - 1]);
	for (size_t i = 0; i < count; i++) {
		add_to_key(&frames->key, places[i].symbol);
		add_to_key(&frames->key, places[i].source_file);
		if (places[i].source_line)
			text_add_decimal(&frames->key, places[i].source_line);
		text_add_char(&frames->key, '\n');
	}
	uint32_t number = number_of_key(&frames->frame_keys, &frames->key);
	if (number < frames->frames.count) {
		*frame = frames->frames.at[number];
		return true;
	}
	return number != NONE && make_frame(frames, input, places, count, frame) &&
	       vec_push(&frames->frames, *frame);
}

const struct resolved_frame *script_stack(struct script_frames *frames, struct input *input,
					  const struct script_place *places, size_t count,
					  const struct resolved_frame *root, struct arena *arena)
{
	const struct resolved_frame *caller = root;
	for (size_t end = count, start; end; end = start) {
		// perf also says "(inlined)" of a function whose symbol has another name. Then no
		// place at the same address follows it.
		for (start = end - 1; start && end - start < LIMIT_INLINE_DEPTH; start--)
			if (!places[start - 1].is_inlined ||
			    places[start - 1].address != places[start].address)
				break;
		struct resolved_frame *frame = arena_alloc(arena, sizeof *frame);
		if (!frame || !find_frame(frames, input, places + start, end - start, frame))
			return NULL;
		*frame = resolved_call(*frame, caller);
		caller = frame;
	}
	return caller;
}

void script_frames_free(struct script_frames *frames)
{
	strings_free(&frames->module_keys);
	strings_free(&frames->frame_keys);
	vec_free(&frames->frames);
	text_free(&frames->key);
}
