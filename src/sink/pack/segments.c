// Each segment has a profile and a packed writer of its own. It ends with a flush at a tick, when
// no sample is on its way, so each sample is in just one of them.
//
// A write that fails, as on a full disk, ends only its segment. Samples are then counted as lost,
// and each tick tries a new one.
#include "sink/pack/segments.h"

#include <inttypes.h>
#include <unistd.h>

#include "sink/pack/sync.h"
#include "sink/pack/writer.h"

struct segments_sink {
	struct sink sink;
	struct unspool_segments *folder;
	struct unspool_pack_result *total;
	const struct input *input;
	VEC(struct event) kernel_maps; // Each segment starts with these.
	struct arena arena;
	struct packed_earlier earlier;
	uint64_t start, deadline; // These are of the present segment, and 0 before the first tick.
	size_t clock_steps;
	uint64_t unwritten; // So many samples were lost since the last segment that says so.
	bool is_failing, has_failed_to_trim;
	struct syncer syncer;

	// These are of the present segment. Its first event makes the file.
	struct segment segment;
	FILE *file;
	struct sink *pack;
	struct unspool_pack_result result;
	uint64_t sound_size, sound_samples; // The file had these at the last tick.
	bool is_abandoned;
};

static struct segments_sink *segments_of(struct sink *sink)
{
	return container_of(sink, struct segments_sink, sink);
}

static struct packed_writer *writer_of(const struct segments_sink *segments)
{
	return container_of(segments->pack, struct packed_writer, sink);
}

static void close_segment(struct segments_sink *segments)
{
	sink_free(segments->pack);
	if (segments->file)
		fclose(segments->file);
	segments->pack = NULL;
	segments->file = NULL;
	segments->sound_size = segments->sound_samples = 0;
}

// The file stays as it was at the last tick. Only a lack of memory is passed on.
static struct unspool_error *abandon_on(struct segments_sink *segments, struct unspool_error *error)
{
	if (!error || memory_failure() || unspool_error_code(error) == UNSPOOL_ERROR_MEMORY)
		return error;
	if (!segments->is_failing)
		notify_warning(segments->sink.read->notifier,
			       "%s: %s; samples are lost until a segment can be written again",
			       segments->folder->path, unspool_error_message(error));
	unspool_error_free(error);
	if (segments->pack)
		segments->unwritten += writer_of(segments)->sample_count - segments->sound_samples;
	if (segments->file && !segments->sound_size)
		folder_withdraw(segments->folder, segments->segment);
	else if (segments->file && ftruncate(fileno(segments->file), segments->sound_size) == 0)
		segments->total->bytes += segments->sound_size;
	segments->total->samples += segments->sound_samples;
	segments->is_failing = segments->is_abandoned = true;
	close_segment(segments);
	return NULL;
}

static struct unspool_error *open_segment(struct segments_sink *segments,
					  const struct profile *profile)
{
	const struct unspool_segments_opts *options = &segments->folder->options;
	uint64_t start = segments->start
				 ? clock_unix_time(&segments->input->origin.clock, segments->start)
				 : segments->input->origin.recorded.first;
	segments->segment = (struct segment){
		.start = segments->earlier.date = start / NS_PER_SECOND,
		.seconds = (options->period - 1) / NS_PER_SECOND + 1,
	};
	TRY(folder_create(segments->folder, &segments->segment, &segments->file));
	TRY(pack_sink_new(options->flags, true, segments->file, &segments->result,
			  &segments->pack));
	struct sink *pack = segments->pack;
	pack->read = segments->sink.read;
	writer_of(segments)->earlier = &segments->earlier;
	TRY(pack->start(pack));
	vec_for_each(map, &segments->kernel_maps)
		TRY(pack->event(pack, profile, map));
	struct event loss;
	event_start(&loss, EVENT_LOSS);
	loss.time = segments->start;
	loss.lost = segments->earlier.unwritten = segments->unwritten;
	return loss.lost ? pack->event(pack, profile, &loss) : NULL;
}

static struct unspool_error *prepare(struct segments_sink *segments, const struct profile *profile)
{
	return segments->pack || segments->is_abandoned
		       ? NULL
		       : abandon_on(segments, open_segment(segments, profile));
}

static struct unspool_error *take_sample(struct sink *sink, const struct profile *profile,
					 const struct observed_sample *sample)
{
	struct segments_sink *segments = segments_of(sink);
	TRY(prepare(segments, profile));
	if (segments->pack)
		return abandon_on(segments,
				  segments->pack->sample(segments->pack, profile, sample));
	segments->unwritten++;
	return NULL;
}

static bool keep_kernel_map(struct segments_sink *segments, struct event event)
{
	struct map *map = &event.map;
	if ((event.kind != EVENT_MAP && event.kind != EVENT_UNMAP) ||
	    (map->kind != MAP_KERNEL_IMAGE && map->kind != MAP_KERNEL_MODULE))
		return true;
	event.lease = NULL;
	event.time = 0;
	if (map->identity && !(map->identity = (void *)arena_copy(&segments->arena, map->identity,
								  sizeof *map->identity)))
		return false;
	return arena_keep_string(&segments->arena, &map->path) &&
	       arena_keep_string(&segments->arena, &map->reference) &&
	       vec_push(&segments->kernel_maps, event);
}

// All that the segment was given is in its file.
static void note_sound(struct segments_sink *segments)
{
	uint64_t told = segments->sound_size ? 0 : segments->earlier.unwritten;
	segments->sound_size = writer_of(segments)->file.size;
	segments->sound_samples = writer_of(segments)->sample_count;
	segments->unwritten -= told;
	segments->total->lost += told;
	if (segments->is_failing)
		notify_warning(segments->sink.read->notifier,
			       "%s: recording goes on; %" PRIu64 " samples were lost",
			       segments->folder->path, told);
	segments->is_failing = false;
}

// After a step of the clock, the segment's name would no longer tell its times.
static void end_if_due(struct segments_sink *segments, uint64_t time)
{
	uint64_t period = segments->folder->options.period;
	size_t clock_steps = segments->input->origin.clock.step_count;
	if (!segments->deadline)
		segments->deadline = time + period;
	bool is_early = atomic_exchange(&segments->folder->is_cut, false) ||
			segments->is_abandoned || clock_steps > segments->clock_steps;
	if (!is_early && time < segments->deadline)
		return;
	bool keeps_step = !is_early && time < segments->deadline + period;
	segments->deadline = (keeps_step ? segments->deadline : time) + period;
	segments->clock_steps = clock_steps;
	segments->sink.needs |= NEED_FLUSH_AT_TICKS;
}

static struct unspool_error *take_event(struct sink *sink, const struct profile *profile,
					const struct event *event)
{
	struct segments_sink *segments = segments_of(sink);
	TRY(prepare(segments, profile));
	TRY_ALLOC(keep_kernel_map(segments, *event));
	if (segments->pack)
		TRY(abandon_on(segments, segments->pack->event(segments->pack, profile, event)));
	if (event->kind != EVENT_TICK)
		return NULL;
	if (segments->pack)
		note_sound(segments);
	end_if_due(segments, event->time);
	return NULL;
}

static void trim(struct segments_sink *segments)
{
	struct unspool_error *error = folder_trim(segments->folder);
	if (error && !segments->has_failed_to_trim)
		notify_warning(segments->sink.read->notifier, "%s", unspool_error_message(error));
	segments->has_failed_to_trim = error;
	unspool_error_free(error);
}

// What the input has counted by now belongs to the segments so far.
static bool note_earlier(struct segments_sink *segments)
{
	struct packed_earlier *earlier = &segments->earlier;
	segments->total->lost += segments->input->lost - earlier->lost;
	earlier->lost = segments->input->lost;
	earlier->throttling.count = 0;
	vec_for_each(event_type, &segments->input->event_types)
		if (!vec_push(&earlier->throttling, event_type->throttling))
			return false;
	return true;
}

static void finish_syncing(struct segments_sink *segments)
{
	int failure = syncer_finish(&segments->syncer);
	if (failure)
		notify_warning(segments->sink.read->notifier,
			       "%s: a segment may not have reached the disk: %s",
			       segments->folder->path, strerror(failure));
}

static struct unspool_error *flush(struct sink *sink, const struct profile *profile, bool is_last)
{
	struct segments_sink *segments = segments_of(sink);
	if (segments->pack)
		TRY(abandon_on(segments, segments->pack->flush(segments->pack, profile, true)));
	if (segments->pack) {
		note_sound(segments);
		segments->total->samples += segments->result.samples;
		segments->total->bytes += segments->result.bytes;
		finish_syncing(segments);
		TRY(syncer_start(&segments->syncer, fileno(segments->file), segments->folder->fd));
		close_segment(segments);
		TRY_ALLOC(note_earlier(segments));
		trim(segments);
	}
	segments->folder->finished = segments->folder->next_number - 1;
	sink->needs &= ~NEED_FLUSH_AT_TICKS;
	segments->is_abandoned = false;
	segments->start = profile->flush_time;
	if (is_last)
		finish_syncing(segments);
	if (!is_last || !segments->is_failing)
		return NULL;
	return error_new(UNSPOOL_ERROR_SYSTEM, "%s: the last %" PRIu64 " samples were not written",
			 segments->folder->path, segments->unwritten);
}

static void forget(struct sink *sink)
{
	struct sink *pack = segments_of(sink)->pack;
	if (pack)
		pack->forget(pack);
}

static struct unspool_error *start(struct sink *sink)
{
	struct segments_sink *segments = segments_of(sink);
	if (filter_is_set(sink->read->filter))
		return error_new(UNSPOOL_ERROR_USAGE, "segments are filtered when they are read");
	segments->input = sink->read->inputs[0];
	trim(segments);
	return NULL;
}

static void release(struct sink *sink)
{
	struct segments_sink *segments = segments_of(sink);
	close_segment(segments);
	syncer_free(&segments->syncer);
	vec_free(&segments->kernel_maps);
	vec_free(&segments->earlier.throttling);
	arena_free(&segments->arena);
}

struct unspool_error *segments_sink_new(struct unspool_segments *folder,
					struct unspool_pack_result *result, struct sink **sink)
{
	struct segments_sink segments = {
		{ NEEDS_OF_PACKING | NEED_THREADS | NEED_OPEN_WAITS, .start = start,
		  .sample = take_sample, .event = take_event, .forget = forget, .flush = flush,
		  .release = release },
		folder,
		result,
	};
	return sink_copy(&segments.sink, sizeof segments, sink);
}
