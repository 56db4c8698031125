// A run of an allocator's calls: a sample for each place that allocates, and then the list of
// calls.
#include "source/packed/reader.h"

static void forget_sites(struct packed_run *run)
{
	run->sites.count = run->site_bytes = 0;
	arena_reset(&run->chains);
}

static bool copy_chain(struct sample *sample, struct arena *arena)
{
	size_t size = sample->chain_length * sizeof *sample->chain;
	return !size || (sample->chain = (const void *)arena_copy(arena, sample->chain, size));
}

// A site that is left out makes the count wrong, which is noticed at the list.
void packed_keep_site(struct packed_run *run, const struct perf_record *record, struct event site)
{
	struct sample *sample = &site.sample;
	run->site_bytes += record->body.left;
	if (run->site_bytes > PACKED_MAX_SITE_BYTES)
		return;
	// Only a chain and a stack go with an allocation, and a frame takes two entries at most.
	*sample = (struct sample){
		sample->event_type,
		sample->mode,
		sample->flags & ~SAMPLE_HAS_DATA_ADDRESS,
		sample->depth_limit,
		sample->ip,
		.chain = sample->chain,
		.chain_length = MIN(sample->chain_length, 2 * (size_t)sample->resolved->depth),
		.resolved = sample->resolved,
		.detail = sample->detail,
	};
	site.lease = NULL;
	if (!copy_chain(sample, &run->chains) || !vec_push(&run->sites, site))
		memory_note_failure();
}

static void drop_run(struct packed_reader *reader)
{
	struct packed_run *run = &reader->run;
	input_damaged(reader->perf.input, run->file, run->offset,
		      "a list of allocations and frees is damaged, so calls were left out");
	run->list.left = 0;
	forget_sites(run);
}

void packed_start_calls(struct packed_reader *reader, const struct perf_record *record)
{
	struct packed_run *run = &reader->run;
	struct cursor c = record->body;
	cursor_skip(&c, 2 * sizeof(int32_t));
	uint32_t site_count = take_u32(&c);
	run->list = cursor_over(take_bytes(&c, take_u32(&c)), c.swap);
	run->file = record->file;
	run->offset = record->offset;
	run->frames_left = record->body.left * PACKED_FRAMES_PER_CALL_BYTE;
	run->pid = run->tid = -1;
	run->time = run->address = 0;
	if (!run->list.left || site_count != run->sites.count)
		drop_run(reader);
}

static bool take_allocation(struct packed_run *run, uint64_t site, struct arena *arena,
			    struct event *event)
{
	if (site >= run->sites.count ||
	    run->sites.at[site].sample.resolved->depth > run->frames_left)
		return false;
	*event = run->sites.at[site];
	run->frames_left -= event->sample.resolved->depth;
	event->sample.weight = take_uleb(&run->list);
	return copy_chain(&event->sample, arena);
}

bool packed_next_call(struct packed_reader *reader, struct arena *arena, struct event *event)
{
	struct packed_run *run = &reader->run;
	struct cursor *c = &run->list;
	uint64_t kind = take_uleb(c);
	if (kind < CALL_FIRST_SITE) {
		event_start(event, EVENT_FREE);
		event->pid = kind == CALL_FREE ? run->pid : (int32_t)take_sleb(c);
		event->tid = kind == CALL_FREE ? run->tid : (int32_t)take_sleb(c);
	} else if (!take_allocation(run, kind - CALL_FIRST_SITE, arena, event)) {
		cursor_fail(c);
	}
	run->time += (uint64_t)take_sleb(c);
	run->address += (uint64_t)take_sleb(c);
	if (c->failed)
		return drop_run(reader), false;
	run->pid = event->pid;
	run->tid = event->tid;
	event->time = run->time;
	*(event->kind == EVENT_FREE ? &event->freed : &event->sample.data_address) = run->address;
	if (!c->left)
		forget_sites(run);
	return true;
}

void packed_end_run(struct packed_reader *reader, uint64_t offset)
{
	if (reader->run.site_bytes)
		input_damaged(reader->perf.input, reader->perf.input->name, offset,
			      "the last allocations lack their list of calls, and were left out");
}

void packed_run_free(struct packed_run *run)
{
	vec_free(&run->sites);
	arena_free(&run->chains);
}
