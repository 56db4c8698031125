// Handing samples and process events to the caller's callbacks.
#include "api/api.h"
#include "profile/observed.h"

struct reader {
	struct sink sink;
	struct unspool_recording *recording;
	struct unspool_read_opts options;
	VEC(struct unspool_frame) frames;
	VEC(const struct unspool_frame *) pointers;
	VEC(struct unspool_label) labels;
};

static void release(struct sink *sink)
{
	struct reader *reader = container_of(sink, struct reader, sink);
	vec_free(&reader->frames);
	vec_free(&reader->pointers);
	vec_free(&reader->labels);
}

static struct unspool_error *stop_if(int result)
{
	return result ? error_new(UNSPOOL_ERROR_STOPPED, "a callback stopped the reading") : NULL;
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
		for (uint32_t j = named.first; j < named.first + named.count; j++) {
			struct location location = names->locations.at[j];
			if (!(reader->sink.needs & NEED_LINES)) { // Another output may want them.
				location.file = NULL;
				location.line = 0;
			}
			if (!vec_push(&reader->frames, public_frame(reader->recording, profile,
								    &location, &sample->frames[i])))
				return false;
		}
	}
	vec_for_each(frame, &reader->frames)
		if (!vec_push(&reader->pointers, frame))
			return false;
	return true;
}

static bool list_labels(struct reader *reader, const struct sample_detail *detail)
{
	reader->labels.count = 0;
	for (size_t i = 0; detail && i < detail->label_count; i++)
		if (!vec_push(&reader->labels, (struct unspool_label){ detail->labels[i].key,
								       detail->labels[i].value }))
			return false;
	return true;
}

static struct unspool_error *pass_sample(struct sink *sink, const struct profile *profile,
					 const struct observed_sample *observed)
{
	struct reader *reader = container_of(sink, struct reader, sink);
	const struct event *event = observed->event;
	TRY(engine_check_cancelled(&reader->recording->engine));
	TRY_ALLOC(recording_hold(reader->recording, profile) &&
		  list_frames(reader, profile, observed) &&
		  list_labels(reader, event->sample.detail));
	struct unspool_sample sample = {
		.event = profile->event_types.at[observed->key.event_type].name,
		.comm = profile_string(profile, profile->tasks.at[observed->key.task].comm),
		.truncated = public_truncation(observed->end),
		.frames = reader->pointers.at,
		.frame_count = reader->pointers.count,
		.time = event->time,
		.weight = observed->weight,
		.pid = event->pid,
		.tid = event->tid,
		.cpu = event->cpu,
		.stack_id = observed->key.stack,
		.count = observed->count,
		.labels = reader->labels.at,
		.label_count = reader->labels.count,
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
	struct reader reader = { .sink.release = release, .recording = recording };
	TRY(COPY_FLAGGED_OPTIONS(&reader.options, opts, UNSPOOL_READ_LINES));
	reader.sink.needs = NEEDS_OF_A_PROFILE | NEED_NAMED_SAMPLES |
			    (reader.options.flags & UNSPOOL_READ_LINES ? NEED_LINES : 0);
	reader.sink.sample = reader.options.sample ? pass_sample : NULL;
	reader.sink.event = reader.options.process ? pass_event : NULL;
	struct output *output;
	TRY(output_new(NULL, &output));
	return output_submit(recording, output,
			     sink_copy(&reader.sink, sizeof reader, &output->sink));
}
