// Handing samples and process events to the caller's callbacks.
#include "api/api.h"
#include "profile/observed.h"

struct reader {
	struct sink sink;
	struct unspool_read_opts options;
	VEC(struct unspool_frame) frames;
	VEC(const struct unspool_frame *) pointers;
};

static void release(struct sink *sink)
{
	struct reader *reader = container_of(sink, struct reader, sink);
	vec_free(&reader->frames);
	vec_free(&reader->pointers);
}

static struct unspool_error *stop_if(int result)
{
	return result ? error_new(UNSPOOL_ERROR_STOPPED, "a callback stopped the reading") : NULL;
}

static struct unspool_frame public_frame(const struct names *names, const struct location *location,
					 const struct frame *frame)
{
	uint32_t flags = names->functions.at[location->function].flags;
	return (struct unspool_frame){
		.name = function_bare_name(names, location->function),
		.module = function_path(names, location->function),
		.file = location->file,
		.address = frame->address,
		.offset = frame->flags & FRAME_SYMBOLIC ? 0 : frame->offset,
		.line = location->line,
		.flags = (location->is_inlined ? UNSPOOL_FRAME_INLINED : 0) |
			 (flags & FUNCTION_KERNEL ? UNSPOOL_FRAME_KERNEL : 0) |
			 (flags & FUNCTION_JIT ? UNSPOOL_FRAME_JIT : 0) |
			 (flags & FUNCTION_UNNAMED ? UNSPOOL_FRAME_UNNAMED : 0) |
			 (flags & FUNCTION_MARKER ? UNSPOOL_FRAME_MARKER : 0),
	};
}

static bool list_frames(struct reader *reader, const struct profile *profile,
			const struct observed_sample *sample)
{
	const struct names *names = &profile->names;
	uint32_t stack = sample->key.stack;
	reader->frames.count = reader->pointers.count = 0;
	for (size_t i = 0; i < sample->frame_count;
	     i++, stack = profile->stacks.nodes.at[stack].parent) {
		struct frame_names named = profile_names_of(profile, stack);
		for (uint32_t j = named.first; j < named.first + named.count; j++)
			if (!vec_push(&reader->frames, public_frame(names, &names->locations.at[j],
								    &sample->frames[i])))
				return false;
	}
	vec_for_each(frame, &reader->frames)
		if (!vec_push(&reader->pointers, frame))
			return false;
	return true;
}

static const char *why_truncated(const struct observed_sample *sample)
{
	if (sample->end == END_GAP)
		return "records_lost";
	return stack_end_is_truncated(sample->end) ? stack_end_name(sample->end) : NULL;
}

static struct unspool_error *pass_sample(struct sink *sink, const struct profile *profile,
					 const struct observed_sample *observed)
{
	struct reader *reader = container_of(sink, struct reader, sink);
	const struct event *event = observed->event;
	TRY_ALLOC(list_frames(reader, profile, observed));
	struct unspool_sample sample = {
		.event = profile->event_types.at[observed->key.event_type].name,
		.comm = profile_string(profile, profile->tasks.at[observed->key.task].comm),
		.truncated = why_truncated(observed),
		.frames = reader->pointers.at,
		.frame_count = reader->pointers.count,
		.time = event->time,
		.weight = observed->weight,
		.pid = event->pid,
		.tid = event->tid,
		.cpu = event->cpu,
	};
	return stop_if(reader->options.sample(reader->options.context, &sample));
}

static struct unspool_error *pass_event(struct sink *sink, const struct profile *profile,
					const struct event *event)
{
	(void)profile;
	struct reader *reader = container_of(sink, struct reader, sink);
	struct unspool_process_event out = { .time = event->time,
					     .pid = event->pid,
					     .tid = event->tid,
					     .parent_pid = -1,
					     .parent_tid = -1 };
	switch (event->kind) {
	case EVENT_FORK:
		out.kind = UNSPOOL_PROCESS_FORK;
		out.parent_pid = event->fork.parent_pid;
		out.parent_tid = event->fork.parent_tid;
		break;
	case EVENT_EXEC:
	case EVENT_NAME:
		out.kind =
			event->kind == EVENT_EXEC ? UNSPOOL_PROCESS_EXEC : UNSPOOL_PROCESS_RENAME;
		out.name = event->name.name;
		break;
	case EVENT_MAP:
	case EVENT_UNMAP:
		if (event->map.is_fallback)
			return NULL;
		out.kind = event->kind == EVENT_MAP ? UNSPOOL_PROCESS_MAP : UNSPOOL_PROCESS_UNMAP;
		out.name = event->map.path;
		out.start = event->map.start;
		out.size = event->map.size;
		out.offset = event->map.offset;
		out.pid = event->map.kind == MAP_USER ? event->pid : -1;
		break;
	case EVENT_EXIT:
		out.kind = UNSPOOL_PROCESS_EXIT;
		break;
	default:
		return NULL;
	}
	return stop_if(reader->options.process(reader->options.context, &out));
}

struct unspool_error *unspool_read(struct unspool_recording *recording,
				   const struct unspool_read_opts *opts)
{
	struct reader reader = { .sink.release = release };
	TRY(COPY_FLAGGED_OPTIONS(&reader.options, opts, UNSPOOL_READ_LINES));
	reader.sink.needs = NEEDS_OF_A_PROFILE | NEED_NAMED_SAMPLES |
			    (reader.options.flags & UNSPOOL_READ_LINES ? NEED_LINES : 0);
	reader.sink.sample = reader.options.sample ? pass_sample : NULL;
	reader.sink.event = reader.options.process ? pass_event : NULL;
	struct sink *sink;
	TRY(error_for_caller(sink_copy(&reader.sink, sizeof reader, &sink)));
	return recording_feed(recording, sink, true);
}
