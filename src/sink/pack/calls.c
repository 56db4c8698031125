// An allocator may be called millions of times from a few places. So a run of calls has a sample
// for each such site, with the sum of its bytes, and then one record that lists the calls in short.
#include <errno.h>

#include "sink/pack/fields.h"

// With one more call, however deep its stack, the list still fits a record.
#define FULL_LIST_SIZE (32 * KIB)

// Readers refuse a list that is too short for the work that it makes, so it may need padding.
static size_t room_for_list(const struct packed_calls *calls)
{
	return MAX(calls->list.size, calls->frames / PACKED_FRAMES_PER_CALL_BYTE + 1);
}

void packed_end_calls(struct packed_writer *writer)
{
	struct packed_calls *calls = &writer->calls;
	if (!calls->list.size)
		return;
	packed_add_call_list(writer, room_for_list(calls));
	vec_for_each(site, &calls->sites)
		table_remove(&calls->site_table, site->hash, site - calls->sites.at);
	calls->sites.count = calls->list.size = 0;
	calls->frames = calls->time = calls->address = 0;
}

static inline void add_time_and_block(struct packed_calls *calls, const struct event *event,
				      uint64_t address)
{
	add_sleb(&calls->list, (int64_t)(event->time - calls->time));
	add_sleb(&calls->list, (int64_t)(address - calls->address));
	calls->pid = event->pid;
	calls->tid = event->tid;
	calls->time = event->time;
	calls->address = address;
}

static void end_if_full(struct packed_writer *writer)
{
	if (room_for_list(&writer->calls) >= FULL_LIST_SIZE)
		packed_end_calls(writer);
}

// Returns the site's number.
static size_t add_to_site(struct packed_writer *writer, const struct observed_sample *observed,
			  uint64_t stream_id)
{
	struct packed_calls *calls = &writer->calls;
	struct text *out = &writer->file.records;
	const struct event *event = observed->event;
	const struct sample *sample = &event->sample;
	struct site_key key = { event->pid, event->tid,
				event->cpu, sample->event_type << 8 | sample->mode,
				stream_id,  sample->ip };
	uint64_t hash = hash_bytes(&key, sizeof key);
	table_for_each_match(index, &calls->site_table, hash) {
		struct written_site *site = &calls->sites.at[index];
		if (memcmp(&site->key, &key, sizeof key) != 0 || out->failure)
			continue;
		site->weight = saturating_add(site->weight, sample->weight);
		memcpy(out->at + site->weight_at, &site->weight, sizeof site->weight);
		return index;
	}
	struct written_site site = { key, hash, sample->weight,
				     packed_add_sample(writer, observed, stream_id) };
	// Other tools see only the sums, so just our own recordings of every call share sites.
	bool is_shared = writer->input->event_types.at[sample->event_type].sampling_bytes == 1;
	size_t number = calls->sites.count;
	if (!vec_push(&calls->sites, site) ||
	    (is_shared && !table_add(&calls->site_table, hash, number)))
		out->failure = ENOMEM;
	return number;
}

void packed_add_allocation(struct packed_writer *writer, const struct observed_sample *observed,
			   uint64_t stream_id)
{
	struct packed_calls *calls = &writer->calls;
	const struct event *event = observed->event;
	add_uleb(&calls->list, CALL_FIRST_SITE + add_to_site(writer, observed, stream_id));
	add_uleb(&calls->list, event->sample.weight);
	add_time_and_block(calls, event, event->sample.data_address);
	calls->frames += MIN(observed->frame_count + 1, LARGEST_RECORD);
	end_if_full(writer);
}

void packed_add_free(struct packed_writer *writer, const struct event *event)
{
	struct packed_calls *calls = &writer->calls;
	if (calls->list.size && event->pid == calls->pid && event->tid == calls->tid) {
		add_uleb(&calls->list, CALL_FREE);
	} else {
		add_uleb(&calls->list, CALL_FREE_BY_OTHER);
		add_sleb(&calls->list, event->pid);
		add_sleb(&calls->list, event->tid);
	}
	add_time_and_block(calls, event, event->freed);
	end_if_full(writer);
}

void packed_calls_free(struct packed_calls *calls)
{
	text_free(&calls->list);
	vec_free(&calls->sites);
	table_free(&calls->site_table);
}
