#include "record/live.h"

#include "api/api.h"
#include "sink/report/window.h"

void unspool_stop(struct unspool_recording *recording)
{
	const struct input *input = recording->engine.inputs.at[0];
	if (input_is_live(input))
		live_stop(input);
}

struct unspool_error *unspool_watch(struct unspool_recording *recording,
				    const struct unspool_watch_opts *opts)
{
	const struct engine *engine = &recording->engine;
	struct unspool_watch_opts options;
	TRY(COPY_OPTIONS(&options, opts));
	if (!options.update || engine->inputs.count != 1 || !input_is_live(engine->inputs.at[0]))
		return error_new(UNSPOOL_ERROR_USAGE,
				 "a watch takes one live recording, and a callback");
	struct sink *sink;
	TRY(error_for_caller(window_sink_new(&options, &sink)));
	return recording_feed(recording, sink, false); // The doctor would need a file.
}
