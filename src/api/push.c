#include "api/api.h"
#include "sink/push/pusher.h"

// Takes over the sink.
static struct unspool_error *read_into(struct unspool_recording *recording, struct sink *sink)
{
	struct output *output;
	struct unspool_error *error = output_new(NULL, &output);
	if (error) {
		sink_free(sink);
		return error;
	}
	output->sink = sink;
	return output_submit(recording, output, NULL);
}

static struct unspool_error *read_segment(const char *path, struct sink *sink)
{
	struct unspool_open_opts options = { .size = sizeof options,
					     .flags = UNSPOOL_NO_DEBUGINFOD,
					     .threads = 1 };
	struct unspool_recording *recording;
	struct unspool_error *error = unspool_open(path, &options, &recording);
	if (error) {
		sink_free(sink);
		return error;
	}
	error = read_into(recording, sink);
	unspool_close(recording);
	return error;
}

static struct unspool_error *push(struct unspool_recording *recording,
				  const struct unspool_push_opts *options)
{
	CLEANUP(sender_free) struct sender sender = { 0 };
	struct push_progress progress = { 0 };
	struct sink *sink;
	TRY(sender_init(&sender, options));
	sender.renews_deadline = true;
	TRY(parts_sink_new(&sender, &progress, &sink));
	return read_into(recording, sink);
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
		pusher_start(segments, &options, read_segment, &segments->pusher);
	if (error) {
		pusher_stop(segments->pusher);
		segments->pusher = NULL;
	}
	return error_for_caller(error);
}
