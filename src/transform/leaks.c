// The event "leaked", made from allocations and frees.
//
// Each allocation is remembered until it is freed. Those that are left at the end of the input, or
// of the range of time, come once more as samples of their own. By then their process may be gone,
// so they bring the names and the address space that it had.
#include "base/sorted.h"
#include "machine/system.h"
#include "transform/transforms.h"

// All of an allocation's sample but its amounts. Blocks from the same place share one.
struct site {
	size_t holders;
	struct sample sample;
	struct sample_detail detail;
	struct space space;
	uint8_t stack[]; // The sample's chain, registers and dump are here.
};

struct block {
	uint64_t number; // This comes first, since leaks are sorted by it.
	uint64_t address, time, weight, count;
	struct site *site; // This is NULL in a free slot.
	uint32_t heap;
	int32_t tid, cpu;
};

// A process has a new heap each time that it starts a program.
struct heap {
	int32_t machine, pid;
	bool has_exited, is_discarded;
};

struct leaks {
	struct transform transform;
	uint32_t allocated, leaked; // These are event types.
	VEC(struct heap) heaps;
	VEC(struct block) blocks;
	VEC(uint32_t) free_slots;
	VEC(struct site *) sites;
	struct table heap_table, block_table, site_table;
	uint64_t allocations, first_time, last_time;
	bool ends_early; // The heap still changed after the range of time.
};

static void site_release(struct leaks *leaks, struct site *site)
{
	if (!site || --site->holders)
		return;
	space_release(&leaks->transform.host->system->spaces, &site->space);
	free(site);
}

static void release(struct transform *transform)
{
	struct leaks *leaks = container_of(transform, struct leaks, transform);
	vec_for_each(block, &leaks->blocks)
		site_release(leaks, block->site);
	vec_for_each(site, &leaks->sites)
		site_release(leaks, *site);
	vec_free(&leaks->heaps);
	vec_free(&leaks->blocks);
	vec_free(&leaks->free_slots);
	vec_free(&leaks->sites);
	table_free(&leaks->heap_table);
	table_free(&leaks->block_table);
	table_free(&leaks->site_table);
}

// Returns NULL if memory ran out.
static const char *lasting_name(struct leaks *leaks, const char *name, int32_t number)
{
	struct number_name buffer;
	return name ? name
		    : strings_intern(&leaks->transform.host->input->strings,
				     name_or_number(NULL, number, &buffer));
}

static size_t register_bytes(const struct sample *sample)
{
	return __builtin_popcountll(sample->register_mask) * sizeof(uint64_t);
}

static const void *append(uint8_t **to, const void *from, size_t size)
{
	*to += size;
	return size ? memcpy(*to - size, from, size) : NULL;
}

static struct site *copy_site(const struct site *model)
{
	const struct sample *sample = &model->sample;
	size_t chain_bytes = sample->chain_length * sizeof(uint64_t);
	struct site *site = memory_alloc(sizeof *site + chain_bytes + register_bytes(sample) +
					 sample->stack.size);
	if (!site)
		return NULL;
	*site = (struct site){ 1, *sample, model->detail, space_keep(model->space) };
	uint8_t *to = site->stack;
	site->sample.chain = append(&to, sample->chain, chain_bytes);
	site->sample.registers = append(&to, sample->registers, register_bytes(sample));
	site->sample.stack.at = append(&to, sample->stack.at, sample->stack.size);
	site->sample.raw = site->sample.runtime_frames = (struct bytes){ 0 };
	site->detail.space = &site->space;
	return site;
}

// All that tells a site from another, but for its chain.
struct traits {
	struct task_names names;
	const void *resolved, *labels;
	uint64_t manner, ip, stack_reached, space_version;
};

static struct traits traits_of(const struct site *site)
{
	const struct sample *sample = &site->sample;
	return (struct traits){
		site->detail.names,
		sample->resolved,
		site->detail.labels,
		(uint32_t)sample->depth_limit << 16 | sample->mode << 8 | sample->flags,
		sample->ip,
		site->detail.stack_reached,
		site->space.version,
	};
}

static struct bytes chain_of(const struct site *site)
{
	return (struct bytes){ (const uint8_t *)site->sample.chain,
			       site->sample.chain_length * sizeof(uint64_t) };
}

static struct site *share_site(struct leaks *leaks, const struct site *model)
{
	struct traits traits = traits_of(model);
	struct bytes chain = chain_of(model);
	uint64_t hash =
		hash_mix(hash_bytes(&traits, sizeof traits), hash_bytes(chain.at, chain.size));
	table_for_each_match(index, &leaks->site_table, hash) {
		struct site *known = leaks->sites.at[index];
		struct traits its = traits_of(known);
		if (memcmp(&its, &traits, sizeof its) == 0 && same_bytes(chain_of(known), chain))
			return known->holders++, known;
	}
	struct site *site = copy_site(model);
	if (!site || table_push(&leaks->site_table, hash, &leaks->sites, site) == NONE)
		return site_release(leaks, site), NULL;
	site->holders++;
	return site;
}

// Returns NULL if memory ran out.
static struct site *site_of(struct leaks *leaks, const struct event *event)
{
	const struct thread *thread = system_thread(leaks->transform.host->system, event->machine,
						    event->pid, event->tid);
	if (!thread)
		return NULL;
	const struct process *process = thread->process;
	struct site model = { .sample = event->sample, .space = process->space };
	if (event->sample.detail)
		model.detail = *event->sample.detail;
	struct task_names *names = &model.detail.names;
	if (!names->comm) {
		names->comm = lasting_name(leaks, thread->comm ? thread->comm : process->name,
					   thread->tid);
		names->thread = thread->name;
		names->process = lasting_name(leaks, process->name, process->pid);
		if (!names->comm || !names->process)
			return NULL;
	}
	// No two dumps are alike.
	return model.sample.register_mask ? copy_site(&model) : share_site(leaks, &model);
}

static uint32_t find_heap(const struct leaks *leaks, const struct event *event)
{
	table_for_each_match(index, &leaks->heap_table, hash_pair(event->machine, event->pid))
		if (leaks->heaps.at[index].pid == event->pid &&
		    leaks->heaps.at[index].machine == event->machine)
			return index;
	return NONE;
}

// What the process allocates from now on is in another heap. One that exited keeps its leaks.
static void leave_heap(struct leaks *leaks, const struct event *event, bool is_discarded)
{
	uint32_t heap = find_heap(leaks, event);
	if (heap == NONE)
		return;
	leaks->heaps.at[heap].is_discarded = is_discarded && !leaks->heaps.at[heap].has_exited;
	table_remove(&leaks->heap_table, hash_pair(event->machine, event->pid), heap);
}

static bool free_block(struct leaks *leaks, uint32_t heap, uint64_t address)
{
	uint64_t hash = hash_mix(hash_u64(address), heap);
	table_for_each_match(index, &leaks->block_table, hash) {
		struct block *block = &leaks->blocks.at[index];
		if (block->address != address || block->heap != heap)
			continue;
		site_release(leaks, block->site);
		block->site = NULL;
		table_remove(&leaks->block_table, hash, index);
		return vec_push(&leaks->free_slots, index);
	}
	return true;
}

static bool add_block(struct leaks *leaks, const struct event *event)
{
	const struct sample *sample = &event->sample;
	uint32_t heap = find_heap(leaks, event);
	if (heap == NONE)
		heap = table_push(&leaks->heap_table, hash_pair(event->machine, event->pid),
				  &leaks->heaps, (struct heap){ event->machine, event->pid });
	// An address that is given out again was freed, even if the recorder missed that.
	if (heap == NONE || !free_block(leaks, heap, sample->data_address))
		return false;
	if (!leaks->free_slots.count && (!vec_push(&leaks->blocks, (struct block){ 0 }) ||
					 !vec_push(&leaks->free_slots, leaks->blocks.count - 1)))
		return false;
	uint32_t index = leaks->free_slots.at[--leaks->free_slots.count];
	leaks->blocks.at[index] = (struct block){
		.number = leaks->allocations++,
		.address = sample->data_address,
		.time = event->time,
		.weight = sample->weight,
		.count = sample->detail ? sample->detail->count : 0,
		.site = site_of(leaks, event),
		.heap = heap,
		.tid = event->tid,
		.cpu = event->cpu,
	};
	return leaks->blocks.at[index].site &&
	       table_add(&leaks->block_table, hash_mix(hash_u64(sample->data_address), heap),
			 index);
}

static bool note_event(struct leaks *leaks, const struct event *event)
{
	bool is_sample = event->kind == EVENT_SAMPLE;
	bool is_allocation = is_sample && event->sample.event_type == leaks->allocated;
	if (is_sample && !leaks->first_time)
		leaks->first_time = event->time;
	leaks->last_time = MAX(leaks->last_time, event->time);
	if (leaks->first_time &&
	    event->time > filter_range(leaks->transform.host->read->filter, leaks->first_time).to) {
		leaks->ends_early |= is_allocation || event->kind == EVENT_FREE;
		return true;
	}
	if (is_allocation)
		return add_block(leaks, event);
	if (event->kind == EVENT_FREE && event->freed != WHOLE_HEAP)
		return free_block(leaks, find_heap(leaks, event), event->freed);
	if (event->kind == EVENT_FREE ||
	    (event->kind == EVENT_FORK && event->pid != event->fork.parent_pid))
		leave_heap(leaks, event, event->kind == EVENT_FREE);
	uint32_t heap = event->kind == EVENT_EXIT && event->exit.whole_process
				? find_heap(leaks, event)
				: NONE;
	if (heap != NONE)
		leaks->heaps.at[heap].has_exited = true;
	return true;
}

// A block from before the range of time is dated at the start of that, so that it is inside.
static struct unspool_error *pass_leak(struct leaks *leaks, const struct block *block,
				       uint64_t earliest)
{
	struct transform_host *host = leaks->transform.host;
	const struct heap *heap = &leaks->heaps.at[block->heap];
	if (heap->is_discarded || (heap->has_exited && leaks->ends_early))
		return NULL;
	struct arena *arena;
	TRY(host->make_room(host, &arena));
	struct sample_detail *detail = ARENA_NEW(arena, struct sample_detail);
	TRY_ALLOC(detail);
	*detail = block->site->detail;
	detail->count = block->count;
	struct event event = { EVENT_SAMPLE,
			       heap->machine,
			       heap->pid,
			       block->tid,
			       block->cpu,
			       MAX(block->time, earliest),
			       .sample = block->site->sample };
	event.sample.event_type = leaks->leaked;
	event.sample.weight = block->weight;
	event.sample.data_address = 0;
	event.sample.detail = detail;
	event_type_add(&host->input->event_types.at[leaks->leaked], sample_count(&event.sample),
		       block->weight);
	return transform_pass(&leaks->transform, &event);
}

static struct unspool_error *apply(struct transform *transform, struct event *event)
{
	struct leaks *leaks = container_of(transform, struct leaks, transform);
	if (event->kind != EVENT_END) {
		TRY_ALLOC(note_event(leaks, event));
		return transform_pass(transform, event);
	}
	uint64_t from = filter_range(transform->host->read->filter, leaks->first_time).from;
	TRY_ALLOC(vec_sort_by_key(&leaks->blocks));
	vec_for_each(block, &leaks->blocks)
		if (block->site && from <= leaks->last_time)
			TRY(pass_leak(leaks, block, from));
	return transform_pass(transform, event);
}

struct unspool_error *leaks_new(const struct transform_host *host, struct transform **out)
{
	const struct input *input = host->input;
	const struct filter *filter = host->read->filter;
	uint32_t allocated = NONE, leaked = NONE;
	for (uint32_t i = 0; i < input->event_types.count; i++) {
		const struct event_type *event_type = &input->event_types.at[i];
		if (event_type->heap_role == HEAP_ALLOCATED && event_type->has_frees)
			allocated = i;
		else if (event_type->heap_role == HEAP_LEAKED)
			leaked = i;
	}
	if (allocated == NONE || leaked == NONE ||
	    (input->event_types.at[leaked].is_redundant && !filter->events.count))
		return NULL;
	struct leaks *leaks = NEW(struct leaks);
	TRY_ALLOC(leaks);
	leaks->transform = (struct transform){ true, .allows_repeats = true, .forbids_sweeps = true,
					       .apply = apply, .release = release };
	leaks->allocated = allocated;
	leaks->leaked = leaked;
	*out = &leaks->transform;
	return NULL;
}
