// Samples as a Perfetto trace. They are there twice: as callstack samples, which the flame graph
// and SQL count, and as the slices that draw each thread's stacks along the timeline.
#include "encode/protobuf.h"
#include "sink/code.h"
#include "sink/export/export.h"
#include "sink/export/perfetto/packets.h"
#include "sink/export/perfetto/resample.h"
#include "sink/export/tracks.h"
#include "sink/trace/trace.h"

// Field numbers, by message, from protos/perfetto/trace in Perfetto's source.
enum {
	PACKET_TIME = 8,
	PACKET_INTERNED = 12,
	PACKET_DEFAULTS = 59,
	PACKET_SAMPLE = 66
};
enum {
	DEFAULTS_SAMPLE = 12,
	DEFAULTS_TIMEBASE = 1,
	TIMEBASE_NAME = 10
};
enum {
	INTERNED_FUNCTION = 5,
	INTERNED_FRAME = 6,
	INTERNED_STACK = 7,
	INTERNED_BUILD_ID = 16,
	INTERNED_PATH = 17,
	INTERNED_MAPPING = 19,
};
enum {
	ENTRY_ID = 1,
	ENTRY_STRING = 2
};
enum {
	MAPPING_BUILD_ID = 2,
	MAPPING_PATH = 7
};
enum {
	FRAME_FUNCTION = 2,
	FRAME_MAPPING = 3,
	FRAME_ADDRESS = 4
};
enum {
	STACK_FRAME = 2
};
enum {
	SAMPLE_CPU = 1,
	SAMPLE_PID = 2,
	SAMPLE_TID = 3,
	SAMPLE_STACK = 4
};

// Perfetto refuses higher numbers.
#define MAX_CPUS 4096
// How many aggregates of a thread's marks are tried for one that is free.
#define MAX_ROWS_TRIED 64

struct mark_row {
	const char *group;
	uint32_t uuid;
	uint64_t free_from;
};

struct timeline {
	const struct profile *profile;
	struct perfetto_trace trace;
	struct tracks tracks;
	struct resampler resampler;
	bool weights_are_times, has_slices, has_cut_slices;
	bool *is_stack_told;
	uint32_t *slice_names; // by function; 0 until it is needed
	VEC(int32_t) pids;     // that have a track
	struct table pid_table;
	VEC(uint32_t) path;   // the locations of a sample, innermost first
	VEC(uint32_t) slices; // the functions that are open, outermost first
	VEC(struct mark_row) mark_rows;
};

static void timeline_free(struct timeline *timeline)
{
	perfetto_free(&timeline->trace);
	tracks_free(&timeline->tracks);
	resampler_free(&timeline->resampler);
	free(timeline->is_stack_told);
	free(timeline->slice_names);
	vec_free(&timeline->pids);
	table_free(&timeline->pid_table);
	vec_free(&timeline->path);
	vec_free(&timeline->slices);
	vec_free(&timeline->mark_rows);
}

struct entry {
	size_t interned, start;
};

// Perfetto's ids are our indexes plus one.
static struct entry open_entry(struct perfetto_trace *trace, unsigned kind, uint32_t index)
{
	struct entry entry = { .interned = protobuf_open(&trace->packet, PACKET_INTERNED) };
	entry.start = protobuf_open(&trace->packet, kind);
	protobuf_number(&trace->packet, ENTRY_ID, index + 1);
	return entry;
}

static void send_entry(struct perfetto_trace *trace, struct entry entry)
{
	protobuf_close(&trace->packet, entry.start);
	protobuf_close(&trace->packet, entry.interned);
	perfetto_send_packet(trace);
}

static void tell_string(struct perfetto_trace *trace, unsigned kind, uint32_t index,
			const char *string)
{
	struct entry entry = open_entry(trace, kind, index);
	protobuf_string(&trace->packet, ENTRY_STRING, string);
	send_entry(trace, entry);
}

static void tell_module(struct perfetto_trace *trace, struct module *module)
{
	const struct build_id *id = module_build_id(module);
	struct entry entry = open_entry(trace, INTERNED_BUILD_ID, module->id);
	protobuf_bytes(&trace->packet, ENTRY_STRING, id->bytes, id->size);
	send_entry(trace, entry);
	tell_string(trace, INTERNED_PATH, module->id, module->path);
	entry = open_entry(trace, INTERNED_MAPPING, module->id);
	protobuf_number(&trace->packet, MAPPING_BUILD_ID, module->id + 1);
	protobuf_number(&trace->packet, MAPPING_PATH, module->id + 1);
	send_entry(trace, entry);
}

// Each of our locations is a frame to Perfetto, so that inlined calls show.
static void tell_frame(struct perfetto_trace *trace, const struct profile *profile, uint32_t frame)
{
	struct module *module = module_of_frame(profile, frame);
	struct frame_names names = profile->names.frames.at[frame];
	for (uint32_t i = names.first; i < names.first + names.count; i++) {
		struct entry entry = open_entry(trace, INTERNED_FRAME, i);
		protobuf_number(&trace->packet, FRAME_FUNCTION,
				profile->names.locations.at[i].function + 1);
		protobuf_number(&trace->packet, FRAME_MAPPING, module->id + 1);
		protobuf_number(&trace->packet, FRAME_ADDRESS,
				linked_address_of(module, frame_code_offset(profile, frame)));
		send_entry(trace, entry);
	}
}

static void tell_code(struct perfetto_trace *trace, const struct profile *profile,
		      const char *event)
{
	size_t defaults = protobuf_open(&trace->packet, PACKET_DEFAULTS);
	size_t sample = protobuf_open(&trace->packet, DEFAULTS_SAMPLE);
	size_t timebase = protobuf_open(&trace->packet, DEFAULTS_TIMEBASE);
	protobuf_string(&trace->packet, TIMEBASE_NAME, event);
	protobuf_close(&trace->packet, timebase);
	protobuf_close(&trace->packet, sample);
	protobuf_close(&trace->packet, defaults);
	perfetto_send_packet(trace);
	vec_for_each(module, &profile->modules->all)
		if ((*module)->is_sampled)
			tell_module(trace, *module);
	for (uint32_t i = 0; i < profile->names.functions.count; i++)
		tell_string(trace, INTERNED_FUNCTION, i, function_name(&profile->names, i));
	for (uint32_t i = 0; i < profile->stacks.frames.count; i++)
		tell_frame(trace, profile, i);
}

static bool list_path(struct timeline *timeline, uint32_t stack)
{
	timeline->path.count = 0;
	for (struct location_walk walk = walk_locations(stack);
	     next_location(timeline->profile, &walk);)
		if (!vec_push(&timeline->path, walk.location))
			return false;
	return true;
}

static void write_sample(struct timeline *timeline, const struct track *track, uint64_t time,
			 const struct aggregate_key *key)
{
	struct perfetto_trace *trace = &timeline->trace;
	struct text *packet = &trace->packet;
	if (!timeline->is_stack_told[key->stack]) {
		struct entry entry = open_entry(trace, INTERNED_STACK, key->stack);
		for (size_t i = timeline->path.count; i--;)
			protobuf_number(packet, STACK_FRAME, timeline->path.at[i] + 1);
		send_entry(trace, entry);
		timeline->is_stack_told[key->stack] = true;
	}
	protobuf_number(packet, PACKET_TIME, time);
	size_t sample = protobuf_open(packet, PACKET_SAMPLE);
	if (key->cpu >= 0 && key->cpu < MAX_CPUS)
		protobuf_number(packet, SAMPLE_CPU, key->cpu);
	protobuf_number(packet, SAMPLE_PID, MAX(track->pid, 0));
	protobuf_number(packet, SAMPLE_TID, MAX(track->tid, 0));
	protobuf_number(packet, SAMPLE_STACK, key->stack + 1);
	protobuf_close(packet, sample);
	perfetto_send_packet(trace);
}

static void end_slices(struct timeline *timeline, uint32_t uuid, uint64_t time, size_t kept)
{
	for (; timeline->slices.count > kept; timeline->slices.count--)
		perfetto_end(&timeline->trace, uuid, time);
}

// Ends the slices that the path has left, and begins those that it has entered.
static bool follow_path(struct timeline *timeline, uint32_t uuid, uint64_t time)
{
	const struct names *names = &timeline->profile->names;
	size_t shown = MIN(timeline->path.count, PERFETTO_MAX_DEPTH);
	timeline->has_cut_slices |= shown < timeline->path.count;
	for (size_t depth = 0; depth < shown; depth++) {
		uint32_t location = timeline->path.at[timeline->path.count - 1 - depth];
		uint32_t function = names->locations.at[location].function;
		if (depth < timeline->slices.count && timeline->slices.at[depth] == function)
			continue;
		end_slices(timeline, uuid, time, depth);
		uint32_t *name = &timeline->slice_names[function];
		if (!*name)
			*name = perfetto_name(&timeline->trace, function_name(names, function));
		perfetto_begin(&timeline->trace, uuid, time, *name);
		if (!vec_push(&timeline->slices, function))
			return false;
	}
	end_slices(timeline, uuid, time, shown);
	return true;
}

// A sample stands for the time that led up to it: since the one before, unless that is so long ago
// that the thread must have paused.
static uint64_t start_of(const struct timeline *timeline, const struct track *track, size_t index)
{
	const struct timed_sample *sample = &track->samples[index];
	if (timeline->tracks.time_per_weight)
		return sample->time - tracks_made_up_length(&timeline->tracks, sample->weight);
	uint64_t interval = timeline->tracks.interval;
	uint64_t length = timeline->weights_are_times ? sample->weight : interval;
	uint64_t start = sample->time - MIN(sample->time, length);
	if (!index)
		return start;
	// The ticks of a clock come a little late, but a measured wait is exact.
	bool is_measured = timeline->weights_are_times && sample->weight != sample[-1].weight;
	uint64_t slack = is_measured ? 0 : MIN(length, interval) / 2;
	return saturating_add(sample[-1].time, slack) >= start ? sample[-1].time : start;
}

static bool write_samples(struct timeline *timeline, const struct track *track, uint32_t uuid)
{
	uint32_t last_stack = NONE;
	uint64_t last_time = 0;
	for (size_t i = 0; i < track->sample_count && !timeline->trace.out->failure; i++) {
		const struct timed_sample *sample = &track->samples[i];
		const struct aggregate_key *key =
			&timeline->profile->aggregates.at[sample->aggregate].key;
		uint64_t start = start_of(timeline, track, i);
		if (start != last_time)
			end_slices(timeline, uuid, last_time, 0);
		if ((key->stack != last_stack && !list_path(timeline, key->stack)) ||
		    (timeline->has_slices && !follow_path(timeline, uuid, start)))
			return false;
		for (uint64_t n = resampler_copies(&timeline->resampler, sample); n; n--)
			write_sample(timeline, track, sample->time, key);
		last_stack = key->stack;
		last_time = sample->time;
	}
	end_slices(timeline, uuid, last_time, 0);
	return true;
}

// Marks may overlap and slices may not, so they go on as many tracks as it takes. Perfetto draws
// tracks of the same name as one.
static uint32_t track_for_mark(struct timeline *timeline, uint32_t parent,
			       const struct timed_mark *timed)
{
	const char *group = *timed->mark.group ? timed->mark.group : "Marks";
	uint64_t end = saturating_add(timed->time, timed->mark.duration);
	size_t count = timeline->mark_rows.count;
	for (size_t i = count - MIN(count, MAX_ROWS_TRIED); i < count; i++) {
		struct mark_row *aggregate = &timeline->mark_rows.at[i];
		if (aggregate->free_from <= timed->time && same_string(aggregate->group, group)) {
			aggregate->free_from = end;
			return aggregate->uuid;
		}
	}
	struct mark_row aggregate = { group, perfetto_track(&timeline->trace, parent, group), end };
	return vec_push(&timeline->mark_rows, aggregate) ? aggregate.uuid : NONE;
}

static bool write_marks(struct timeline *timeline, const struct track *track, uint32_t parent)
{
	struct perfetto_trace *trace = &timeline->trace;
	timeline->mark_rows.count = 0;
	for (size_t i = 0; i < track->mark_count; i++) {
		const struct timed_mark *timed = &timeline->profile->marks.at[track->marks[i]];
		const struct mark *mark = &timed->mark;
		uint32_t uuid = track_for_mark(timeline, parent, timed);
		uint32_t name = perfetto_name(trace, mark->name);
		if (uuid == NONE)
			return false;
		if (mark->duration) {
			perfetto_begin_with(trace, uuid, timed->time, name, mark->message);
			perfetto_end(trace, uuid, saturating_add(timed->time, mark->duration));
		} else {
			perfetto_instant(trace, uuid, timed->time, name, mark->message);
		}
	}
	return true;
}

static bool describe_process(struct timeline *timeline, const struct track *track)
{
	table_for_each_match(index, &timeline->pid_table, hash_u64(track->pid))
		if (timeline->pids.at[index] == track->pid)
			return true;
	uint32_t main_track = tracks_find(&timeline->tracks, track->pid, track->pid);
	const char *name = main_track == NONE ? NULL : timeline->tracks.at[main_track].process_name;
	perfetto_process_track(&timeline->trace, track->pid, name ? name : track->process_name);
	return table_push(&timeline->pid_table, hash_u64(track->pid), &timeline->pids,
			  track->pid) != NONE;
}

static bool write_track(struct timeline *timeline, const struct track *track)
{
	uint32_t uuid = PERFETTO_NO_TRACK;
	if (track->pid >= 0 && track->tid >= 0) {
		if (!describe_process(timeline, track))
			return false;
		uuid = perfetto_thread_track(&timeline->trace, track->pid, track->tid, track->name);
	} else if (track->sample_count) {
		uuid = perfetto_track(&timeline->trace, PERFETTO_NO_TRACK, track->name);
	}
	return write_samples(timeline, track, uuid) && write_marks(timeline, track, uuid);
}

static void write_series(struct perfetto_trace *trace, const struct series *series)
{
	uint32_t uuid = perfetto_counter_track(trace, PERFETTO_NO_TRACK, series->title);
	vec_for_each(reading, &series->readings)
		perfetto_counter(trace, uuid, (*reading)->time, (*reading)->value);
}

// A slice is as long as the time that it covers. That is a wrong share of an event whose weights
// vary and have nothing to do with time, such as the bytes of allocations.
static void choose_slices(struct timeline *timeline, const struct profile_event_type *event_type,
			  const struct notifier *notifier)
{
	timeline->weights_are_times = event_type->unit == UNIT_NANOSECONDS;
	timeline->has_slices = timeline->weights_are_times || timeline->resampler.is_even ||
			       timeline->tracks.time_per_weight ||
			       strstr(event_type->name, "cycles");
	if (!timeline->has_slices)
		notify_warning(notifier,
			       "slices cannot show the weights of %s, so the trace has only "
			       "callstack samples; select them for a flame graph",
			       event_type->name);
}

static struct unspool_error *write_perfetto(const struct profile *profile,
					    const struct export *export)
{
	uint32_t event_type = profile_only_event_type(profile, export->notifier);
	CLEANUP(timeline_free)
	struct timeline timeline = {
		.profile = profile,
		.trace = { .out = export->out },
		.is_stack_told = NEW_ARRAY(bool, profile->stacks.nodes.count),
		.slice_names = NEW_ARRAY(uint32_t, profile->names.functions.count),
	};
	TRY_ALLOC(timeline.is_stack_told && timeline.slice_names);
	TRY(tracks_build(&timeline.tracks, profile, event_type, export->notifier));
	TRY_ALLOC(
		resampler_start(&timeline.resampler, &timeline.tracks, profile->aggregates.count));
	perfetto_start(&timeline.trace);
	if (event_type != NONE) {
		choose_slices(&timeline, &profile->event_types.at[event_type], export->notifier);
		tell_code(&timeline.trace, profile, profile->event_types.at[event_type].name);
	}
	vec_for_each(track, &timeline.tracks)
		TRY_ALLOC(write_track(&timeline, track));
	vec_for_each(series, &timeline.tracks.series)
		write_series(&timeline.trace, series);
	if (timeline.has_cut_slices)
		notify_warning(export->notifier,
			       "Perfetto nests %d slices, so deeper calls are only in the "
			       "callstack samples",
			       PERFETTO_MAX_DEPTH);
	return NULL;
}

// A hardware trace has every call, so it gets a timeline of those instead.
const struct export_format perfetto_export = {
	.name = "perfetto",
	.endings = { ".pftrace", ".perfetto-trace", ".perfetto" },
	.needs = NEED_THREADS | NEED_CPUS | NEED_TIMELINE,
	.write = write_perfetto,
	.write_trace = trace_export_perfetto,
};
