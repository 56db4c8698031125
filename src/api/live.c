#include "record/live.h"

#include <unistd.h>

#include "api/api.h"
#include "output/window.h"

// One thread unwinds the samples of this many busy CPUs. More would only disturb the program.
#define CPUS_PER_THREAD 16

static struct unspool_error *add_live_input(struct profile *profile,
					    const struct unspool_live_opts *options)
{
	TRY_ALLOC(vec_reserve(&profile->inputs, 1));
	TRY(live_open(options, &profile->notifier, profile->inputs.at));
	profile->inputs.count++;
	return NULL;
}

struct unspool_error *unspool_open_live(const struct unspool_live_opts *opts,
					const struct unspool_open_opts *open_opts,
					struct unspool_recording **out)
{
	struct unspool_live_opts options;
	struct unspool_open_opts open_options;
	struct profile *profile;
	*out = NULL;
	TRY(COPY_OPTIONS(&options, opts));
	TRY(COPY_OPTIONS(&open_options, open_opts));
	if (!open_options.threads)
		open_options.threads = 1 + MAX(sysconf(_SC_NPROCESSORS_ONLN), 0) / CPUS_PER_THREAD;
	struct unspool_error *error = profile_new(&open_options, &profile);
	error = error_for_caller(error ? error : add_live_input(profile, &options));
	if (error)
		profile_free(profile);
	else
		*out = (struct unspool_recording *)profile;
	return error;
}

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

struct unspool_error *unspool_window_report(struct unspool_window *window,
					    const struct unspool_report_opts *opts, FILE *out)
{
	struct unspool_report_opts options;
	struct text text = { .sink = out };
	TRY(COPY_OPTIONS(&options, opts));
	return finish_output(&text, window_report(window, &options, &text));
}
