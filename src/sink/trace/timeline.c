// Every call as a slice on its thread's track, for Perfetto or in Chrome's JSON. Each slice is
// written as it begins and ends, so memory does not grow with the trace.
#include <inttypes.h>

#include "encode/json.h"
#include "sink/export/perfetto/packets.h"
#include "sink/trace/trace.h"

// Tracks need a number for what has none, or shares its own. Linux gives out none this high.
#define MADE_UP_IDS (1 << 23)
// The last level is kept for instants. Perfetto is also what opens Chrome's JSON.
#define MAX_SLICE_DEPTH (PERFETTO_MAX_DEPTH - 1)

struct track {
	int32_t pid, tid;
	uint32_t number; // Perfetto's
	char json[48];	 // the end of an event
	size_t json_size;
	struct open_calls *user; // the last to have slices on it
};

// The slices that a thread track has open, which mirror its call stack.
struct open_calls {
	uint32_t track; // NONE before the first slice
	const struct trace_stream *stream;
	size_t count;  // including those that are too deep to be written
	uint64_t time; // of its last step, which its slices may not go back before
};

struct call_timeline {
	struct trace_writer writer;
	bool is_chrome, has_cut_slices;
	struct perfetto_trace perfetto;
	struct strings json_names;   // as they are written
	VEC(uint32_t) routine_names; // 0 until needed
	VEC(struct track) tracks;    // a process's own has the tid -1
	struct table track_table;
	struct open_calls **on_streams; // who was last on each
	struct open_calls *open;	// of the current thread track; NULL if it is not shown
};

static void timeline_free(struct call_timeline *timeline)
{
	perfetto_free(&timeline->perfetto);
	strings_free(&timeline->json_names);
	vec_free(&timeline->routine_names);
	vec_free(&timeline->tracks);
	free(timeline->on_streams);
	table_free(&timeline->track_table);
	trace_writer_free(&timeline->writer);
}

// Never 0, unless memory ran out.
static uint32_t add_name(struct call_timeline *timeline, const char *name)
{
	if (!timeline->is_chrome)
		return perfetto_name(&timeline->perfetto, name);
	CLEANUP(text_free) struct text quoted = { 0 };
	json_string(&(struct json){ &quoted }, NULL, name);
	return text_string(&quoted) ? strings_add(&timeline->json_names, quoted.at) + 1 : 0;
}

static uint32_t name_of(struct call_timeline *timeline, const struct routine *routine,
			uint64_t offset)
{
	while (timeline->routine_names.count <= routine->number)
		if (!vec_push(&timeline->routine_names, 0))
			return 0;
	uint32_t *name = &timeline->routine_names.at[routine->number];
	if (unlikely(!*name || !routine->end)) {
		trace_budget_pay(&timeline->writer.replay.budget, COST_OF_NAME);
		*name = add_name(timeline, trace_writer_name(&timeline->writer, routine, offset));
	}
	return *name;
}

// Chrome's times are microseconds.
static void write_json_event(struct call_timeline *timeline, char phase, uint32_t name)
{
	struct text *out = timeline->writer.out;
	const struct track *track = &timeline->tracks.at[timeline->open->track];
	unsigned rest = timeline->open->time % 1000;
	char start[] = ",\n{\"ph\":\"?\",\"ts\":";
	char fraction[] = { '.', (char)('0' + rest / 100), (char)('0' + rest / 10 % 10),
			    (char)('0' + rest % 10) };
	*strchr(start, '?') = phase;
	text_add(out, start, sizeof start - 1);
	text_add_decimal(out, timeline->open->time / 1000);
	text_add(out, fraction, sizeof fraction);
	if (name) {
		text_add_string(out, ",\"name\":");
		text_add_string(out, strings_at(&timeline->json_names, name - 1));
	}
	text_add(out, track->json, track->json_size);
}

static inline void begin_slice(struct call_timeline *timeline, uint32_t name)
{
	struct open_calls *open = timeline->open;
	if (unlikely(++open->count > MAX_SLICE_DEPTH))
		timeline->has_cut_slices = true;
	else if (timeline->is_chrome)
		write_json_event(timeline, 'B', name);
	else
		perfetto_begin(&timeline->perfetto, timeline->tracks.at[open->track].number,
			       open->time, name);
}

static inline void end_slices(struct call_timeline *timeline, size_t kept)
{
	for (struct open_calls *open = timeline->open; open->count > kept; open->count--) {
		if (unlikely(open->count > MAX_SLICE_DEPTH))
			continue;
		if (timeline->is_chrome)
			write_json_event(timeline, 'E', 0);
		else
			perfetto_end(&timeline->perfetto, timeline->tracks.at[open->track].number,
				     open->time);
	}
}

static void write_instant(struct call_timeline *timeline, const char *text)
{
	const struct open_calls *open = timeline->open;
	uint32_t name = add_name(timeline, text);
	if (timeline->is_chrome)
		write_json_event(timeline, 'i', name);
	else
		perfetto_instant(&timeline->perfetto, timeline->tracks.at[open->track].number,
				 open->time, name, NULL);
}

static void describe_json_track(struct call_timeline *timeline, const struct track *track,
				const char *name)
{
	struct json json = { .out = timeline->writer.out };
	text_add_string(json.out, timeline->tracks.count ? ",\n" : "\n");
	json_open_object(&json, NULL);
	json_string(&json, "ph", "M");
	json_string(&json, "name", track->tid == -1 ? "process_name" : "thread_name");
	json_signed(&json, "pid", track->pid);
	json_signed(&json, "tid", MAX(track->tid, 0));
	json_open_object(&json, "args");
	json_string(&json, "name", name);
	json_close_object(&json);
	json_close_object(&json);
}

static uint32_t track_for(struct call_timeline *timeline, int32_t pid, int32_t tid,
			  const char *name)
{
	uint64_t hash = hash_pair(pid, tid);
	table_for_each_match(index, &timeline->track_table, hash)
		if (timeline->tracks.at[index].pid == pid && timeline->tracks.at[index].tid == tid)
			return index;
	struct track track = { pid, tid };
	track.json_size = snprintf(track.json, sizeof track.json,
				   ",\"pid\":%" PRId32 ",\"tid\":%" PRId32 "}", pid, tid);
	if (timeline->is_chrome)
		describe_json_track(timeline, &track, name);
	else if (tid == -1)
		perfetto_process_track(&timeline->perfetto, pid, name);
	else
		track.number = perfetto_thread_track(&timeline->perfetto, pid, tid, name);
	return table_push(&timeline->track_table, hash, &timeline->tracks, track);
}

// A thread that calls exec keeps its track, under its last name.
static uint32_t uuid_of_track(struct call_timeline *timeline,
			      const struct trace_stream_cursor *stream_cursor)
{
	const struct traced_thread *thread = stream_cursor->thread_track->thread;
	const struct trace_streams *streams = &timeline->writer.replay.trace->streams;
	struct thread_names names;
	char cpu_name[32];
	while (thread->later && thread->later->pid == thread->pid)
		thread = thread->later;
	name_traced_thread(thread, &names);
	snprintf(cpu_name, sizeof cpu_name, "CPU %" PRId32, stream_cursor->stream->cpu);
	bool is_by_cpu =
		timeline->writer.flags & UNSPOOL_TRACE_BY_CPU && stream_cursor->stream->cpu != -1;
	bool is_whole =
		thread->tid > 0 && (!stream_cursor->thread_track->stream ||
				    stream_cursor->stream->tid != -1 || streams->count == 1);
	int32_t stream_id = MADE_UP_IDS + 1 + (int32_t)(stream_cursor->stream - streams->at);
	int32_t pid = thread->pid > 0 ? thread->pid : MADE_UP_IDS;
	if (track_for(timeline, is_by_cpu ? stream_id : pid, -1,
		      is_by_cpu ? cpu_name : names.process) == NONE)
		return NONE;
	if (!is_by_cpu && is_whole)
		return track_for(timeline, pid, thread->tid, names.name);
	// Viewers take a tid to be one thread's in all processes.
	uint64_t number = thread->number * streams->count + (stream_cursor->stream - streams->at);
	int32_t tid = (int32_t)(2 * MADE_UP_IDS + number % (INT32_MAX - 2 * MADE_UP_IDS));
	return track_for(timeline, is_by_cpu ? stream_id : pid, tid,
			 is_by_cpu || stream_cursor->stream->cpu == -1 ? names.name : cpu_name);
}

static inline void catch_up(struct call_timeline *timeline)
{
	timeline->open->time =
		MAX(timeline->open->time, stream_cursor_fine_time(&timeline->writer.replay));
}

// Opens slices for the calls on the stack that have none.
static inline void begin_slices(struct call_timeline *timeline, const struct step *step)
{
	const struct call_stack *stack =
		&timeline->writer.replay.stream_cursor->thread_track->stack;
	if (!trace_writer_may_write(&timeline->writer))
		return;
	while (unlikely(timeline->open->count < stack->frames.count)) {
		trace_budget_pay(&timeline->writer.replay.budget, COST_OF_STEP);
		const struct call_frame *frame = &stack->frames.at[timeline->open->count];
		begin_slice(timeline, name_of(timeline, frame->routine, frame->offset));
	}
	if (timeline->open->count == stack->frames.count)
		begin_slice(timeline, name_of(timeline, step->block->routine, step->block->offset));
}

static void moved(struct replay *replay, enum move move, const struct step *step)
{
	struct call_timeline *timeline = WRITER_OF(struct call_timeline, replay);
	if (!timeline->open || !trace_writer_may_write(&timeline->writer))
		return;
	size_t depth = replay->stream_cursor->thread_track->stack.frames.count;
	if (move == MOVE_START || move == MOVE_RESTART)
		end_slices(timeline, 0); // as of their last step
	catch_up(timeline);
	end_slices(timeline, move == MOVE_RETURN ? depth + 1 : depth);
	begin_slices(timeline, step);
}

static void ran(struct replay *replay, const struct step *steps, size_t count)
{
	(void)count;
	struct call_timeline *timeline = WRITER_OF(struct call_timeline, replay);
	if (timeline->open && unlikely(!timeline->open->count)) {
		catch_up(timeline);
		begin_slices(timeline, steps);
	}
}

static struct open_calls *calls_of(struct thread_track *thread_track)
{
	if (!thread_track->state && (thread_track->state = NEW(struct open_calls)))
		((struct open_calls *)thread_track->state)->track = NONE;
	return thread_track->state;
}

// Accepts NULL.
static void end_all(struct call_timeline *timeline, struct open_calls *open)
{
	timeline->open = open;
	if (open)
		end_slices(timeline, 0);
}

// The program before an exec has left its calls open on the track.
static void take_track(struct call_timeline *timeline, struct open_calls *open, uint32_t index)
{
	struct track *track = &timeline->tracks.at[index];
	end_all(timeline, open);
	open->track = index;
	if (track->user && track->user->track == index) {
		end_all(timeline, track->user);
		open->time = MAX(open->time, track->user->time);
	}
	track->user = open;
}

static void enter_thread_track(struct call_timeline *timeline,
			       const struct trace_stream_cursor *stream_cursor)
{
	struct open_calls *open = calls_of(stream_cursor->thread_track);
	struct open_calls **last = &timeline->on_streams[stream_cursor->stream -
							 timeline->writer.replay.trace->streams.at];
	// Seen by CPU, a thread's calls end where it leaves one.
	if (timeline->writer.flags & UNSPOOL_TRACE_BY_CPU && *last && *last != open &&
	    (*last)->stream == stream_cursor->stream)
		end_all(timeline, *last);
	*last = open;
	uint32_t track = NONE;
	if (open && timeline->writer.selection.is_shown)
		track = open->stream == stream_cursor->stream
				? open->track
				: uuid_of_track(timeline, stream_cursor);
	if (track == NONE) {
		end_all(timeline, open);
		timeline->open = NULL;
		return;
	}
	if (track != open->track || timeline->tracks.at[track].user != open)
		take_track(timeline, open, track);
	open->stream = stream_cursor->stream;
	timeline->open = open;
}

static void noted(struct replay *replay, const struct step *note, const struct gap *gap)
{
	struct call_timeline *timeline = WRITER_OF(struct call_timeline, replay);
	const struct trace_stream_cursor *stream_cursor = replay->stream_cursor;
	enum note_kind kind = note->block->kind;
	if (trace_selection_note(&timeline->writer.selection, replay, note))
		enter_thread_track(timeline, stream_cursor);
	if (!timeline->open || !stream_cursor->thread_track ||
	    timeline->open != stream_cursor->thread_track->state)
		return;
	if (kind == NOTE_DISABLED || gap ||
	    (kind == NOTE_TIME && stream_cursor->thread_track->stack.interlude == INTERLUDE_NONE))
		catch_up(timeline);
	char text[80];
	if (gap && stream_cursor->thread_track->stack.interlude <= INTERLUDE_GAP)
		end_slices(timeline, 0);
	if (gap)
		snprintf(text, sizeof text, "[gap: %s]", gap_text(gap->cause));
	else if (kind == NOTE_PTWRITE)
		snprintf(text, sizeof text, "[ptwrite 0x%" PRIx64 "]", note->value);
	if (gap || kind == NOTE_PTWRITE)
		write_instant(timeline, text);
}

static void finished(struct replay *replay, struct thread_track *thread_track)
{
	struct call_timeline *timeline = WRITER_OF(struct call_timeline, replay);
	end_all(timeline, thread_track->state);
	free(thread_track->state);
	timeline->open = NULL;
}

static struct unspool_error *write_slices(struct call_timeline *timeline)
{
	static const struct listener listener = { ran, moved, noted, .finished = finished,
						  .wants_fine_time = true };
	size_t streams = timeline->writer.replay.trace->streams.count;
	if (timeline->writer.selection.looks_at_code ||
	    timeline->writer.selection.filter->patterns.count)
		notify_warning(timeline->writer.notifier,
			       "a timeline of calls has all of them, whatever --dso, --kernel, "
			       "--user, --focus, --ignore or --hide say");
	TRY_ALLOC(timeline->on_streams = NEW_ARRAY(struct open_calls *, streams + 1));
	TRY(trace_writer_run(&timeline->writer, &listener));
	if (timeline->has_cut_slices)
		notify_warning(
			timeline->writer.notifier,
			"calls more than %d deep are left out, since Perfetto cannot nest them",
			MAX_SLICE_DEPTH);
	return NULL;
}

struct unspool_error *trace_write_perfetto(struct trace_writer writer)
{
	CLEANUP(timeline_free)
	struct call_timeline timeline = { writer, .perfetto = { writer.out } };
	perfetto_start(&timeline.perfetto);
	return write_slices(&timeline);
}

struct unspool_error *trace_write_chrome(struct trace_writer writer)
{
	CLEANUP(timeline_free) struct call_timeline timeline = { writer, .is_chrome = true };
	text_add_string(writer.out, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
	TRY(write_slices(&timeline));
	text_add_string(writer.out, "\n]}\n");
	return NULL;
}
