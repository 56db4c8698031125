#include "record/live.h"

#include "api/api.h"
#include "sink/report/window.h"

void unspool_stop(struct unspool_recording *recording)
{
	if (recording->live)
		live_stop(recording->live);
}

const char *const *unspool_live_environment(const struct unspool_recording *recording)
{
	static const char *const none[] = { NULL };
	const struct engine *engine = &recording->engine;
	bool is_live = engine->inputs.count && input_is_live(engine->inputs.at[0]);
	return (is_live ? live_environment(engine->inputs.at[0]) : NULL) ?: none;
}

struct unspool_error *unspool_watch(struct unspool_recording *recording,
				    const struct unspool_watch_opts *opts)
{
	const struct engine *engine = &recording->engine;
	struct unspool_watch_opts options;
	TRY(COPY_OPTIONS(&options, opts));
	if (!options.update || engine->inputs.count != 1 || !recording->live)
		return error_new(UNSPOOL_ERROR_USAGE,
				 "a watch takes one live recording, and a callback");
	struct output *output;
	TRY(check_not_gathering(recording, "a watch"));
	TRY(output_new(NULL, &output));
	output->points_to_doctor = false; // The doctor would need a file.
	return output_submit(recording, output, window_sink_new(&options, &output->sink));
}
