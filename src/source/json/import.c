// Collecting the frames, stacks and records of a JSON profile.
#include "source/json/import.h"

#include "base/limits.h"
#include "base/sorted.h"

void *import_keep(struct import *import, const void *item, size_t size)
{
	void *copy = arena_alloc(&import->arena, size);
	return dom_allocated(&import->dom, copy) ? memcpy(copy, item, size) : NULL;
}

uint32_t import_event_type(struct import *import, struct event_type event_type)
{
	struct input *input = import->dom.input;
	vec_for_each(known, &input->event_types) {
		if (known->unit == event_type.unit && same_string(known->name, event_type.name)) {
			known->has_no_counts |= event_type.has_no_counts;
			return known - input->event_types.at;
		}
	}
	event_type.has_stacks = true;
	return dom_allocated(&import->dom, vec_push(&input->event_types, event_type))
		       ? input->event_types.count - 1
		       : NONE;
}

struct table_module *import_script(struct import *import, const char *path)
{
	struct name_table *names = &import->dom.input->names;
	path = path ? path : "[unknown]";
	uint64_t hash = hash_u64((uintptr_t)path);
	table_for_each_match(index, &import->module_index, hash)
		if (names->modules.at[index]->path == path)
			return names->modules.at[index];
	struct table_module *module =
		name_table_add_module(names, (struct table_module){ MODULE_UNKNOWN, .path = path });
	bool is_made = module && table_add(&import->module_index, hash, module->number);
	return dom_allocated(&import->dom, is_made) ? module : NULL;
}

struct resolved_frame import_function(struct import *import, struct source_frame source)
{
	struct resolved_frame frame = { 0 };
	if (source.name && resolved_marker_named(source.name, &frame))
		return frame;
	const struct table_module *module = import_script(import, source.file);
	if (!module)
		return frame;
	struct table_entry entry = { .module = module->number,
				     .has_plain_names = true,
				     .frame_count = source.name != NULL,
				     .frames = &source,
				     .symbol = source.name };
	dom_allocated(&import->dom,
		      name_table_add_symbolic(&import->dom.input->names, entry, &frame));
	return frame;
}

const struct resolved_frame *import_call(struct import *import, struct dom_node place,
					 const struct resolved_frame *caller,
					 struct resolved_frame frame)
{
	if (caller && caller->depth >= LIMIT_RESOLVED_DEPTH)
		dom_fail(&import->dom, place, "makes a stack of more than %zu frames",
			 LIMIT_RESOLVED_DEPTH);
	if (import->dom.error)
		return NULL;
	uint64_t hash = hash_mix(hash_mix(hash_u64((uintptr_t)caller), frame.offset), frame.module);
	table_for_each_match(index, &import->call_index, hash) {
		const struct resolved_frame *known = import->calls.at[index];
		if (known->caller == caller && known->offset == frame.offset &&
		    known->module == frame.module && known->flags == frame.flags &&
		    known->is_in_table == frame.is_in_table)
			return known;
	}
	frame = resolved_call(frame, caller);
	const struct resolved_frame *call = import_keep(import, &frame, sizeof frame);
	bool is_made = call && table_push(&import->call_index, hash, &import->calls, call) != NONE;
	return dom_allocated(&import->dom, is_made) ? call : NULL;
}

void import_spend(struct import *import, struct dom_node place, uint64_t frames)
{
	if (frames > import->frames_left)
		dom_fail(&import->dom, place,
			 "expands to more frames than the limit for a file of this size");
	else
		import->frames_left -= frames;
}

void import_add(struct import *import, struct dom_node place, struct import_record record)
{
	if (record.kind == EVENT_SAMPLE && record.stack)
		import_spend(import, place, record.stack->depth);
	if (!import->dom.error)
		dom_allocated(&import->dom, vec_push(&import->records, record));
}

int64_t import_later(struct import *import, struct dom_node delta, int64_t time, int exponent)
{
	time += dom_scaled(&import->dom, delta, exponent);
	if (time >= -DOM_MAX_SCALED && time <= DOM_MAX_SCALED)
		return time;
	dom_fail(&import->dom, delta, "adds up to a time that is out of range");
	return 0;
}

void import_sort(struct import *import)
{
	struct import_record *records = import->records.at;
	size_t count = import->records.count, sorted = 1;
	while (sorted < count && records[sorted - 1].time <= records[sorted].time)
		sorted++;
	if (sorted >= count)
		return;
	// The sort takes its keys as unsigned.
	vec_for_each(record, &import->records)
		record->time ^= INT64_MIN;
	dom_allocated(&import->dom, vec_sort_by_key(&import->records));
	vec_for_each(record, &import->records)
		record->time ^= INT64_MIN;
}
