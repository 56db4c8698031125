#include "sink/pack/segments.h"

#include "api/api.h"
#include "record/live.h"
#include "sink/push/pusher.h"

#define DEFAULT_PERIOD (60 * NS_PER_SECOND)
#define MIN_UNHURRIED_PERIOD (10 * NS_PER_SECOND)
#define LONGEST_PERIOD (366 * 24 * 3600 * NS_PER_SECOND)

static struct unspool_error *open_folder(const char *path, struct unspool_segments *segments)
{
	uint64_t *period = &segments->options.period;
	*period = *period ? MIN(*period, LONGEST_PERIOD) : DEFAULT_PERIOD;
	segments->fd = -1;
	segments->next_number = 1;
	TRY_ALLOC(segments->path = memory_copy_string(path));
	TRY(folder_open(segments));
	segments->finished = segments->next_number - 1;
	return NULL;
}

struct unspool_error *unspool_segments_open(const char *path,
					    const struct unspool_segments_opts *opts,
					    struct unspool_segments **out)
{
	struct unspool_segments_opts options;
	*out = NULL;
	TRY(COPY_FLAGGED_OPTIONS(&options, opts, UNSPOOL_PACK_UNCOMPRESSED));
	struct unspool_segments *segments = NEW(struct unspool_segments);
	if (!segments)
		return error_for_caller(error_no_memory());
	segments->options = options;
	struct unspool_error *error = error_for_caller(open_folder(path, segments));
	if (error)
		unspool_segments_close(segments);
	else
		*out = segments;
	return error;
}

struct unspool_error *unspool_segments_write(struct unspool_segments *segments,
					     struct unspool_recording *recording,
					     struct unspool_pack_result *result)
{
	if (recording->engine.inputs.count != 1 || !recording->live)
		return error_new(UNSPOOL_ERROR_USAGE, "segments are written of one live recording");
	struct output *output;
	TRY(check_not_gathering(recording, "writing segments"));
	TRY(output_new(NULL, &output));
	output->points_to_doctor = false; // It would do so at each segment's end.
	output->wanted_packed = result;
	if (segments->options.period >= MIN_UNHURRIED_PERIOD)
		live_allow_delay(recording->live);
	return output_submit(recording, output,
			     segments_sink_new(segments, &output->packed, &output->sink));
}

void unspool_segments_cut(struct unspool_segments *segments)
{
	segments->is_cut = true;
}

void unspool_segments_close(struct unspool_segments *segments)
{
	if (!segments)
		return;
	pusher_stop(segments->pusher);
	folder_close(segments);
	free(segments);
}
