#include "model/name_table.h"

#include "base/limits.h"

#define KEY_FLAGS (FRAME_DATA | FRAME_SYMBOLIC | FRAME_CALLEE)

void name_table_free(struct name_table *table)
{
	vec_free(&table->modules);
	vec_free(&table->entries);
	table_free(&table->index);
	arena_free(&table->arena);
	strings_free(&table->strings);
}

struct table_module *name_table_add_module(struct name_table *table, struct table_module module)
{
	struct table_module *copy = ARENA_NEW(&table->arena, struct table_module);
	if (!copy || !vec_push(&table->modules, copy))
		return NULL;
	*copy = module;
	copy->table = table;
	copy->number = table->modules.count - 1;
	return copy;
}

static uint64_t hash_of(uint32_t module, uint64_t offset)
{
	return hash_mix(hash_u64(offset), module);
}

static const struct table_entry *find(const struct name_table *table, uint32_t module,
				      uint64_t offset, unsigned flags)
{
	table_for_each_match(index, &table->index, hash_of(module, offset)) {
		const struct table_entry *entry = &table->entries.at[index];
		if (entry->module == module && entry->offset == offset &&
		    entry->flags == (flags & KEY_FLAGS))
			return entry;
	}
	return NULL;
}

bool name_table_add(struct name_table *table, struct table_entry entry)
{
	entry.flags &= KEY_FLAGS;
	if (find(table, entry.module, entry.offset, entry.flags))
		return true;
	entry.frame_count = MIN(entry.frame_count, LIMIT_INLINE_DEPTH);
	size_t size = entry.frame_count * sizeof *entry.frames;
	void *frames = size ? arena_alloc(&table->arena, size) : NULL;
	if (size && !frames)
		return false;
	entry.frames = size ? memcpy(frames, entry.frames, size) : NULL;
	pthread_mutex_lock(&table->lock);
	uint32_t index = table_push(&table->index, hash_of(entry.module, entry.offset),
				    &table->entries, entry);
	pthread_mutex_unlock(&table->lock);
	return index != NONE;
}

bool name_table_add_symbolic(struct name_table *table, struct table_entry entry,
			     struct resolved_frame *frame)
{
	entry.flags = FRAME_SYMBOLIC;
	entry.offset = entry.symbol_start = table->entries.count;
	entry.symbol_end = entry.offset + 1;
	*frame = table_frame(table->modules.at[entry.module], entry.offset, FRAME_SYMBOLIC);
	return name_table_add(table, entry);
}

bool name_table_find(const struct table_module *module, uint64_t offset, unsigned flags,
		     struct table_entry *entry)
{
	pthread_mutex_lock(&module->table->lock);
	const struct table_entry *found = find(module->table, module->number, offset, flags);
	if (found)
		*entry = *found;
	pthread_mutex_unlock(&module->table->lock);
	return found;
}

bool table_module_address_of(const struct table_module *module, uint64_t offset, uint64_t *address)
{
	for (uint32_t i = 0; i < module->segment_count; i++) {
		struct table_segment segment = module->segments[i];
		*address = offset - segment.offset + segment.address;
		if (offset - segment.offset < segment.size)
			return true;
	}
	return false;
}
