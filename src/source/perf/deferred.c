// Call chains that come in two parts. A sample taken in the kernel ends its chain with a cookie,
// and the user frames follow in a record of their own when the thread returns to user space.
#include "base/sorted.h"
#include "source/perf/reader.h"

// A thread can stay in the kernel for long. Past this many held samples, all go as they are.
#define MAX_HELD_SAMPLES 4096

static struct perf_deferred_list *find_list(const struct perf_deferrals *deferred, uint64_t key)
{
	table_for_each_match(index, &deferred->table, hash_u64(key))
		if (deferred->lists.at[index].key == key)
			return &deferred->lists.at[index];
	return NULL;
}

static void release(const struct perf_deferred *held)
{
	lease_release(held->record.lease);
	lease_release(held->rest_lease);
}

// The last sample that was yielded is no longer in use once another record has been read.
static void forget_yielded(struct perf_deferrals *deferred)
{
	vec_for_each(held, &deferred->ready)
		release(held);
	deferred->ready.count = deferred->yielded = 0;
}

static void make_ready(struct perf_deferrals *deferred, struct perf_deferred_list *list)
{
	vec_for_each(held, &list->samples)
		if (!vec_push(&deferred->ready, *held))
			release(held);
	deferred->waiting -= list->samples.count;
	vec_free(&list->samples);
}

void perf_abandon_deferred(struct perf_deferrals *deferred)
{
	forget_yielded(deferred);
	vec_for_each(list, &deferred->lists)
		make_ready(deferred, list);
	deferred->lists.count = 0;
	table_free(&deferred->table);
	if (!vec_sort_by_key(&deferred->ready))
		forget_yielded(deferred);
}

bool perf_defer_sample(struct perf_reader *reader, const struct perf_record *record,
		       const struct event *event)
{
	struct perf_deferrals *deferred = &reader->deferred;
	struct perf_deferred held = {
		.time = event->time,
		.record = *record,
		.cookie = event->sample.chain[event->sample.chain_length - 1],
	};
	bool will_name_thread =
		event->tid >= 0 && reader->attrs.at[event->sample.event_type].trailer_size;
	uint64_t key = will_name_thread ? (uint64_t)event->tid : held.cookie;
	struct perf_deferred_list *list = find_list(deferred, key);
	if (!list && table_push(&deferred->table, hash_u64(key), &deferred->lists,
				(struct perf_deferred_list){ key }) != NONE)
		list = vec_last(&deferred->lists);
	if (!list || !vec_push(&list->samples, held))
		return false;
	lease_retain(record->lease);
	if (++deferred->waiting > MAX_HELD_SAMPLES)
		perf_abandon_deferred(deferred);
	return true;
}

// A thread's samples with an older cookie go too, since their user frames were lost.
void perf_complete_deferred(struct perf_reader *reader, const struct perf_record *record,
			    int32_t tid)
{
	struct perf_deferrals *deferred = &reader->deferred;
	struct cursor c = record->body;
	uint64_t cookie = take_u64(&c);
	struct bytes rest = take_array(&c, take_u64(&c), sizeof(uint64_t));
	struct perf_deferred_list *list = find_list(deferred, tid >= 0 ? (uint64_t)tid : cookie);
	if (!list)
		return;
	vec_for_each(held, &list->samples) {
		held->has_rest = !c.failed && held->cookie == cookie;
		held->rest = held->has_rest ? rest : (struct bytes){ 0 };
		held->rest_lease = lease_retain(record->lease);
	}
	forget_yielded(deferred);
	make_ready(deferred, list);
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
	const struct perf_deferred *held = &reader->deferred.ready.at[reader->deferred.yielded++];
	struct cursor values;
	if (!perf_parse_sample(reader, &held->record, arena, event, &values) ||
	    event->sample.chain_length < 2)
		return false;
	join_chain(held, reader->swap, arena, &event->sample);
	return true;
}

void perf_deferred_free(struct perf_deferrals *deferred)
{
	forget_yielded(deferred);
	vec_for_each(list, &deferred->lists) {
		vec_for_each(held, &list->samples)
			release(held);
		vec_free(&list->samples);
	}
	vec_free(&deferred->lists);
	vec_free(&deferred->ready);
	table_free(&deferred->table);
}
