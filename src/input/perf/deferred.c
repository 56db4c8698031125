// Call chains that come in two parts. A sample taken in the kernel ends its chain with a cookie,
// and the user frames follow in a record of their own when the thread returns to user space.
#include "input/perf/reader.h"

// A thread can stay in the kernel for long. Past this many held samples, all go as they are.
#define MOST_HELD_SAMPLES 4096

bool perf_defer_sample(struct perf_reader *reader, const struct perf_record *record,
		       const struct event *event)
{
	struct perf_deferred held = {
		.record = *record,
		.tid = event->tid,
		.cookie = event->sample.chain[event->sample.chain_length - 1],
	};
	if (!vec_push(&reader->deferred, held))
		return false;
	lease_retain(record->lease);
	if (reader->deferred.count > MOST_HELD_SAMPLES)
		perf_complete_deferred(reader, NULL, -1);
	return true;
}

void perf_complete_deferred(struct perf_reader *reader, const struct perf_record *record,
			    int32_t tid)
{
	struct cursor c = record ? record->body : (struct cursor){ 0 };
	uint64_t cookie = take_u64(&c);
	struct bytes rest = take_array(&c, take_u64(&c), sizeof(uint64_t));
	vec_for_each(held, &reader->deferred) {
		// A record with no trailer names no thread, but its cookie is unique enough.
		bool completes =
			!c.failed && held->cookie == cookie && (held->tid == tid || tid < 0);
		if (record && !completes && held->tid != tid)
			continue;
		held->is_ready = true;
		reader->deferred_ready++;
		if (record && completes) {
			held->has_rest = true;
			held->rest = rest;
			held->rest_lease = lease_retain(record->lease);
		}
	}
}

static void release(struct perf_deferred *held)
{
	lease_release(held->record.lease);
	lease_release(held->rest_lease);
	*held = (struct perf_deferred){ 0 };
}

static void join_chain(const struct perf_deferred *held, bool swap, struct arena *arena,
		       struct sample *sample)
{
	sample->chain_length -= 2;
	sample->flags |= held->has_rest ? 0 : SAMPLE_USER_PART_LOST;
	size_t length = sample->chain_length;
	uint64_t *chain = arena_alloc(arena, (length + 1) * sizeof *chain + held->rest.size);
	if (!chain || !held->has_rest)
		return;
	memcpy(chain, sample->chain, length * sizeof *chain);
	chain[length++] = CHAIN_USER;
	for (struct cursor c = cursor_over(held->rest, swap); c.left;)
		chain[length++] = take_u64(&c);
	sample->chain = chain;
	sample->chain_length = length;
}

bool perf_next_deferred_event(struct perf_reader *reader, struct arena *arena, struct event *event)
{
	struct perf_deferred *held = reader->deferred.at, *yielded = &reader->deferred_yielded;
	while (!held->is_ready)
		held++;
	release(yielded);
	*yielded = *held;
	memmove(held, held + 1, (vec_last(&reader->deferred) - held) * sizeof *held);
	reader->deferred.count--;
	reader->deferred_ready--;
	struct cursor values;
	if (!perf_parse_sample(reader, &yielded->record, arena, event, &values) ||
	    event->sample.chain_length < 2)
		return false;
	join_chain(yielded, reader->swap, arena, &event->sample);
	return true;
}

void perf_deferred_free(struct perf_reader *reader)
{
	vec_for_each(held, &reader->deferred)
		release(held);
	vec_free(&reader->deferred);
	release(&reader->deferred_yielded);
}
