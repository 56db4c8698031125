#include "source/segments/adopt.h"

const char *adopt_string(struct adopted *adopted, const char *string)
{
	return string ? strings_intern(&adopted->input->strings, string) : NULL;
}

static void adopt_strings(struct adopted *adopted, const char **const *strings)
{
	for (; *strings; strings++)
		**strings = adopt_string(adopted, **strings);
}

#define ADOPT_STRINGS(adopted, ...) adopt_strings(adopted, (const char **[]){ __VA_ARGS__, NULL })

// Gives the one copy of these bytes. It is NULL if there are none, or memory ran out.
static const void *adopt_block(struct adopted *adopted, const void *data, size_t size)
{
	if (!size)
		return NULL;
	uint64_t hash = hash_bytes(data, size);
	table_for_each_match(index, &adopted->block_table, hash) {
		struct bytes known = adopted->blocks.at[index];
		if (known.size == size && memcmp(known.at, data, size) == 0)
			return known.at;
	}
	struct bytes copy = { (uint8_t *)arena_copy(&adopted->arena, data, size), size };
	return copy.at && table_push(&adopted->block_table, hash, &adopted->blocks, copy) != NONE
		       ? copy.at
		       : NULL;
}

// Only a build id proves that an offset means the same in two segments.
static bool is_same_module(const struct table_module *a, const struct table_module *b)
{
	return a->path == b->path && a->label == b->label && a->reference == b->reference &&
	       a->kind == b->kind && a->language == b->language && a->pid == b->pid &&
	       a->load_address == b->load_address && a->outcome == b->outcome &&
	       a->is_relative == b->is_relative && build_id_matches(&a->build_id, &b->build_id);
}

static bool adopt_module(struct adopted *adopted, struct table_module module)
{
	struct name_table *names = &adopted->input->names;
	ADOPT_STRINGS(adopted, &module.path, &module.label, &module.reference);
	uint64_t hash = hash_mix(hash_bytes(module.build_id.bytes, module.build_id.size),
				 (uintptr_t)module.path);
	table_for_each_match(index, &adopted->module_table, hash)
		if (module.build_id.size && is_same_module(names->modules.at[index], &module))
			return vec_push(&adopted->modules, index);
	module.segments = adopt_block(adopted, module.segments,
				      module.segment_count * sizeof *module.segments);
	const struct table_module *added =
		memory_failure() ? NULL : name_table_add_module(names, module);
	return added && vec_push(&adopted->modules, added->number) &&
	       (!module.build_id.size || table_add(&adopted->module_table, hash, added->number));
}

static bool adopt_entry(struct adopted *adopted, struct table_entry entry)
{
	struct source_frame frames[LIMIT_INLINE_DEPTH];
	for (size_t i = 0; i < entry.frame_count; i++) {
		struct source_frame *frame = memcpy(&frames[i], &entry.frames[i], sizeof *frame);
		ADOPT_STRINGS(adopted, &frame->name, &frame->linkage_name, &frame->file,
			      &frame->definition.name, &frame->definition.file);
	}
	ADOPT_STRINGS(adopted, &entry.symbol, &entry.symbol_file, &entry.decoded_name);
	entry.frames = frames;
	entry.module = adopted->modules.at[entry.module];
	return name_table_add(&adopted->input->names, entry);
}

static const struct resolved_frame *adopt_frame(struct adopted *adopted,
						struct resolved_frame frame)
{
	frame.module = frame.is_in_table ? adopted->modules.at[frame.module] : frame.module;
	return adopt_block(adopted, &frame, sizeof frame);
}

// Callers come first. Each of the segment's nodes is left with its copy in the place of its caller,
// which is where those that it calls find it.
static bool adopt_stack(struct adopted *adopted, const struct resolved_frame **stack)
{
	struct resolved_frame *node = (struct resolved_frame *)*stack;
	node->caller = node->caller ? node->caller->caller : NULL;
	return (*stack = node->caller = adopt_frame(adopted, *node));
}

static bool adopt_detail(struct adopted *adopted, const struct packed_detail **place)
{
	struct packed_detail copy = **place;
	struct sample_detail *detail = &copy.of_sample;
	struct label labels[LIMIT_LABELS];
	for (size_t i = 0; i < detail->label_count; i++) {
		labels[i] = detail->labels[i];
		ADOPT_STRINGS(adopted, &labels[i].key, &labels[i].value, &labels[i].unit);
	}
	detail->labels = adopt_block(adopted, labels, detail->label_count * sizeof *labels);
	detail->data = detail->data ? adopt_frame(adopted, *detail->data) : NULL;
	ADOPT_STRINGS(adopted, &detail->names.comm, &detail->names.thread, &detail->names.process);
	return (*place = adopt_block(adopted, &copy, sizeof copy));
}

bool adopt_segment(struct adopted *adopted, struct packed_reader *segment)
{
	const struct name_table *names = &segment->perf.input->names;
	adopted->modules.count = 0;
	vec_for_each(module, &names->modules)
		if (!adopt_module(adopted, **module))
			return false;
	vec_for_each(entry, &names->entries)
		if (!adopt_entry(adopted, *entry))
			return false;
	vec_for_each(stack, &segment->stacks)
		if (!adopt_stack(adopted, stack))
			return false;
	vec_for_each(detail, &segment->details)
		if (!adopt_detail(adopted, detail))
			return false;
	return !memory_failure();
}

static void adopt_sample(struct sample *sample, struct arena *arena)
{
	if (sample->chain_length)
		sample->chain = (const void *)arena_copy(arena, (const void *)sample->chain,
							 sample->chain_length * sizeof(uint64_t));
	if (sample->raw.size)
		sample->raw.at = (uint8_t *)arena_copy(arena, sample->raw.at, sample->raw.size);
	sample->registers = NULL;
	sample->register_mask = 0;
	sample->stack = (struct bytes){ 0 };
}

bool adopt_event(struct adopted *adopted, struct event *event, struct arena *arena)
{
	struct map *map = &event->map;
	event->lease = NULL;
	if (event->kind == EVENT_SAMPLE) {
		adopt_sample(&event->sample, arena);
	} else if (event->kind == EVENT_MAP || event->kind == EVENT_UNMAP) {
		ADOPT_STRINGS(adopted, &map->path, &map->reference);
		if (map->identity)
			map->identity =
				(void *)arena_copy(arena, map->identity, sizeof *map->identity);
	} else if (event->kind == EVENT_EXEC || event->kind == EVENT_NAME) {
		ADOPT_STRINGS(adopted, &event->name.name);
	} else if (event->kind == EVENT_MARK) {
		ADOPT_STRINGS(adopted, &event->mark.group, &event->mark.name, &event->mark.message);
	}
	return !memory_failure();
}

void adopted_free(struct adopted *adopted)
{
	vec_free(&adopted->blocks);
	table_free(&adopted->block_table);
	table_free(&adopted->module_table);
	arena_free(&adopted->arena);
	vec_free(&adopted->modules);
}
