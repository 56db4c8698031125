#include "record/live.h"

#include "api/api.h"
#include "sink/report/window.h"

void unspool_stop(struct unspool_recording *recording)
{
	const struct input *input = profile_of(recording)->inputs.at[0];
	if (input_is_live(input))
		live_stop(input);
}

struct unspool_error *unspool_watch(struct unspool_recording *recording,
				    const struct unspool_watch_opts *opts)
{
	struct profile *profile = profile_of(recording);
	struct unspool_watch_opts options;
	TRY(COPY_OPTIONS(&options, opts));
	if (!options.update || profile->inputs.count != 1 || !input_is_live(profile->inputs.at[0]))
		return error_new(UNSPOOL_ERROR_USAGE,
				 "a watch takes one live recording, and a callback");
	return error_for_caller(window_watch(profile, &options));
}
