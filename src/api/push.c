#include "api/api.h"
#include "base/clock.h"
#include "sink/push/pusher.h"

// `out` has to be empty.
static struct unspool_error *export_to_memory(struct unspool_recording *recording,
					      const char *format, struct text *out)
{
	struct unspool_export_opts options = { .size = sizeof options, .format = format };
	FILE *memory = open_memstream(&out->at, &out->size);
	TRY_ALLOC(memory);
	struct unspool_error *error = unspool_export(recording, &options, memory);
	bool is_whole = fclose(memory) == 0;
	out->capacity = out->size;
	out->size = recording->engine.has_samples ? out->size : 0;
	return error || is_whole ? error : error_no_memory();
}

static struct unspool_error *export_segment(const char *path, const char *format, struct text *out)
{
	struct unspool_open_opts options = { .size = sizeof options,
					     .flags = UNSPOOL_NO_DEBUGINFOD,
					     .threads = 1 };
	struct unspool_recording *recording;
	TRY(unspool_open(path, &options, &recording));
	struct unspool_error *error = export_to_memory(recording, format, out);
	unspool_close(recording);
	return error;
}

static struct unspool_error *push(struct unspool_recording *recording,
				  const struct unspool_push_opts *options)
{
	CLEANUP(text_free) struct text export = { 0 };
	CLEANUP(sender_free) struct sender sender = { 0 };
	TRY(sender_init(&sender, options));
	TRY(export_to_memory(recording, sender_format(&sender), &export));
	// A large body may take longer than our patience, so that has a second for each 100 KiB
	// too.
	sender.deadline = time_by(CLOCK_MONOTONIC) + PUSH_PATIENCE +
			  export.size / (100 * KIB) * NS_PER_SECOND;
	return sender_send(&sender, &export);
}

struct unspool_error *unspool_push(struct unspool_recording *recording,
				   const struct unspool_push_opts *opts)
{
	struct unspool_push_opts options;
	TRY(COPY_OPTIONS(&options, opts));
	TRY(check_not_gathering(recording, "a push"));
	return error_for_caller(push(recording, &options));
}

struct unspool_error *unspool_segments_push(struct unspool_segments *segments,
					    const struct unspool_push_opts *opts)
{
	struct unspool_push_opts options;
	TRY(COPY_OPTIONS(&options, opts));
	if (segments->pusher)
		return error_new(UNSPOOL_ERROR_USAGE, "segments are pushed to one place");
	struct unspool_error *error =
		pusher_start(segments, &options, export_segment, &segments->pusher);
	if (error) {
		pusher_stop(segments->pusher);
		segments->pusher = NULL;
	}
	return error_for_caller(error);
}
