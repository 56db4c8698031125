// Perf events behind the interface of a sampler.
#include "record/perf/sampler.h"

#include <unistd.h>

#include "source/formats.h"

// The body of an MMAP2 record, as the kernel that we run under writes it.
struct map_record {
	struct perf_event_header header;
	int32_t pid, tid;
	uint64_t start, size, offset;
	union {
		struct {
			uint32_t major, minor;
			uint64_t inode, generation;
		};
		struct {
			uint8_t id_size, padding[3], id[20];
		};
	};
	uint32_t protection, flags;
	char path[];
};

static struct perf_sampler *perf_of(struct sampler *sampler)
{
	return container_of(sampler, struct perf_sampler, sampler);
}

struct perf_sampler *perf_sampler_in(const struct recorder *recorder)
{
	vec_for_each(sampler, &recorder->samplers)
		if ((*sampler)->type == &perf_sampler_type)
			return perf_of(*sampler);
	return NULL;
}

static struct unspool_error *open_sampler(struct recorder *recorder, struct sampler **out)
{
	struct input *input = &recorder->input;
	struct perf_sampler *perf = NEW(struct perf_sampler);
	TRY_ALLOC(perf);
	*out = &perf->sampler;
	perf->sampler.recorder = recorder;
	perf->request = &recorder->request;
	perf->filter = recorder->perf_filter;
	pthread_mutex_init(&perf->late_ids.lock, NULL);
	TRY_ALLOC(input->reader = perf->reader = NEW(struct perf_reader));
	perf->reader->input = input;
	input->perf = perf->reader;
	TRY(rings_open(perf));
	vec_for_each(ring, &perf->rings)
		TRY(drain_watch(&recorder->drain, ring->fd));
	request_choose_stack_size(perf->request, perf->rings.at[RING_OF_SAMPLES].size);
	TRY(attach_events(perf));
	if (perf->is_denied_kernel)
		notify_warning(
			input->notifier,
			"recording user stacks only, since kernel.perf_event_paranoid is %ld; for "
			"the kernel too, run this with sudo, or run `sudo sysctl "
			"kernel.perf_event_paranoid=1`",
			kernel_setting("perf_event_paranoid", 2));
	return NULL;
}

static void start(struct sampler *sampler)
{
	start_events(perf_of(sampler));
}

static bool list(struct sampler *sampler, uint64_t latest, struct listed_records *records)
{
	return rings_list(perf_of(sampler), latest, records);
}

static int hold_file_of(struct recorder *recorder, const struct map_record *record)
{
	struct file_identity identity = { 0 };
	if (record->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		identity.build_id =
			build_id_from_bytes((struct bytes){ record->id, record->id_size });
	} else {
		identity.inode = record->inode;
		identity.generation = record->generation;
	}
	struct map map = { .start = record->start,
			   .size = record->size,
			   .offset = record->offset,
			   .path = record->path,
			   .identity = &identity };
	recorder_show_map(recorder, record->pid, &map);
	return drain_hold_file(&recorder->drain, record->pid, &map);
}

static void copy(struct sampler *sampler, const struct listed_record *listed,
		 struct queued_record *queued)
{
	rings_copy(perf_of(sampler), listed, queued->at);
	const struct map_record *map = (const struct map_record *)queued->at;
	if (map->header.type == PERF_RECORD_MMAP2)
		queued->file = hold_file_of(sampler->recorder, map);
}

static void release(struct sampler *sampler)
{
	rings_release(perf_of(sampler));
}

static bool tick(struct sampler *sampler)
{
	return cpus_follow(perf_of(sampler));
}

static void stop(struct sampler *sampler)
{
	stop_events(perf_of(sampler));
}

static bool decode(struct sampler *sampler, const struct queued_record *record, struct arena *arena,
		   struct event *event)
{
	return decode_record(perf_of(sampler), record, arena, event);
}

// The kernel tells of a loss with the next record that fits, so the last ones have to be asked for.
static bool conclude(struct sampler *sampler, struct arena *arena, struct event *event)
{
	(void)arena;
	struct perf_sampler *perf = perf_of(sampler);
	uint64_t dropped = count_dropped_records(perf);
	if (dropped <= perf->lost)
		return false;
	event_start(event, EVENT_LOSS);
	event->lost = dropped - perf->lost;
	perf->lost = dropped;
	return true;
}

static void close_sampler(struct sampler *sampler)
{
	struct perf_sampler *perf = perf_of(sampler);
	vec_for_each(event, &perf->events)
		close(event->fd);
	rings_close(perf);
	vec_free(&perf->cpus);
	vec_free(&perf->rings);
	vec_free(&perf->events);
	vec_free(&perf->late_ids);
	pthread_mutex_destroy(&perf->late_ids.lock);
	vec_free(&perf->execs);
	vec_free(&perf->watchers);
	table_free(&perf->watcher_table);
	perf_format.close(&sampler->recorder->input);
	free(perf);
}

const struct sampler_type perf_sampler_type = {
	.open = open_sampler,
	.start = start,
	.list = list,
	.copy = copy,
	.release = release,
	.tick = tick,
	.stop = stop,
	.decode = decode,
	.conclude = conclude,
	.close = close_sampler,
};
