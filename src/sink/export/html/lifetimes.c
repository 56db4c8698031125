#include "sink/export/html/lifetimes.h"

#include "base/sorted.h"

static uint32_t find_heap(const struct lifetimes *all, const struct event *event)
{
	table_for_each_match(index, &all->heap_table, hash_pair(event->machine, event->pid))
		if (all->heaps.at[index].pid == event->pid &&
		    all->heaps.at[index].machine == event->machine)
			return index;
	return NONE;
}

static void end_block(struct lifetimes *all, uint32_t heap, uint64_t address, uint64_t time)
{
	uint64_t hash = hash_mix(hash_u64(address), heap);
	table_for_each_match(index, &all->block_table, hash) {
		if (all->at[index].address == address && all->at[index].heap == heap) {
			all->at[index].end = time;
			return table_remove(&all->block_table, hash, index);
		}
	}
}

static bool add_block(struct lifetimes *all, uint32_t heap, const struct event *event)
{
	if (heap == NONE)
		heap = table_push(&all->heap_table, hash_pair(event->machine, event->pid),
				  &all->heaps,
				  (struct heap_lifetime){ event->machine, event->pid, NEVER });
	if (heap == NONE)
		return false;
	uint64_t address = event->sample.data_address;
	end_block(all, heap, address, event->time);
	struct lifetime block = { event->time, NEVER,	  address, sample_count(&event->sample),
				  heap,	       event->tid };
	return table_push(&all->block_table, hash_mix(hash_u64(address), heap), all, block) != NONE;
}

static void note_heap_event(struct lifetimes *all, uint32_t heap, const struct event *event)
{
	bool is_free = event->kind == EVENT_FREE;
	if (is_free && event->freed != WHOLE_HEAP)
		return end_block(all, heap, event->freed, event->time);
	if (is_free || (event->kind == EVENT_EXIT && event->exit.whole_process))
		all->heaps.at[heap].end = MIN(all->heaps.at[heap].end, event->time);
	if (is_free || (event->kind == EVENT_FORK && event->pid != event->fork.parent_pid))
		table_remove(&all->heap_table, hash_pair(event->machine, event->pid), heap);
}

bool lifetimes_note(struct lifetimes *all, const struct input *input, const struct event *event)
{
	bool is_sample = event->kind == EVENT_SAMPLE;
	if (is_sample && !input->event_types.at[event->sample.event_type].has_frees)
		return true;
	if (is_sample || event->kind == EVENT_FREE)
		all->last_change = MAX(all->last_change, event->time);
	uint32_t heap = find_heap(all, event);
	if (is_sample)
		return add_block(all, heap, event);
	if (event->kind == EVENT_END) {
		vec_for_each(block, all)
			block->end = MIN(block->end, all->heaps.at[block->heap].end);
		table_free(&all->block_table);
		all->block_table = (struct table){ 0 };
		return vec_sort_by_key(all);
	}
	if (heap != NONE)
		note_heap_event(all, heap, event);
	return true;
}

const struct lifetime *lifetimes_find(const struct lifetimes *all, size_t *next, uint64_t time,
				      int32_t tid)
{
	while (*next < all->count && all->at[*next].start <= time) {
		const struct lifetime *block = &all->at[(*next)++];
		if (block->start == time && block->tid == tid)
			return block;
	}
	return NULL;
}

void lifetimes_free(struct lifetimes *all)
{
	vec_free(all);
	vec_free(&all->heaps);
	table_free(&all->heap_table);
	table_free(&all->block_table);
}
