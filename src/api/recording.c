// Opening recordings, whatever they come from.
#include <unistd.h>

#include "api/api.h"
#include "pt/bundle/bundle.h"
#include "record/live.h"
#include "transform/rename.h"

// One thread unwinds the samples of this many busy CPUs. More would only disturb the program.
#define CPUS_PER_THREAD 16

// A profile with room for its first input. `threads` is the default for that option.
static struct unspool_error *start(const struct unspool_open_opts *opts, uint64_t threads,
				   struct profile **out)
{
	struct unspool_open_opts options;
	TRY(COPY_FLAGGED_OPTIONS(&options, opts, OPEN_FLAGS));
	options.threads = options.threads ? options.threads : threads;
	TRY(profile_new(&options, out));
	TRY_ALLOC(vec_reserve(&(*out)->inputs, 1));
	return NULL;
}

static struct unspool_error *hand_over(struct profile *profile, struct unspool_error *error,
				       struct unspool_recording **out)
{
	error = error_for_caller(error);
	if (error)
		profile_free(profile);
	*out = error ? NULL : (struct unspool_recording *)profile;
	return error;
}

struct unspool_error *unspool_open(const char *path, const struct unspool_open_opts *opts,
				   struct unspool_recording **out)
{
	struct profile *profile = NULL;
	struct unspool_error *error = start(opts, 0, &profile);
	return hand_over(profile, error ? error : profile_add_input(profile, path), out);
}

static struct unspool_error *add_bundle(struct profile *profile,
					const struct unspool_trace_files *files)
{
	struct unspool_trace_files named;
	TRY(COPY_OPTIONS(&named, files));
	if (profile->options.event_names)
		return error_new(UNSPOOL_ERROR_USAGE,
				 "--event-name cannot rename the events of an Intel PT trace");
	TRY(bundle_open(&named, &profile->notifier, profile->inputs.at));
	return input_apply_options(profile->inputs.at[profile->inputs.count++], &profile->options);
}

struct unspool_error *unspool_open_trace(const struct unspool_trace_files *files,
					 const struct unspool_open_opts *opts,
					 struct unspool_recording **out)
{
	struct profile *profile = NULL;
	struct unspool_error *error = start(opts, 0, &profile);
	return hand_over(profile, error ? error : add_bundle(profile, files), out);
}

static struct unspool_error *add_live_input(struct profile *profile,
					    const struct unspool_live_opts *opts)
{
	struct unspool_live_opts options;
	TRY(COPY_FLAGGED_OPTIONS(&options, opts, FLAGS_UP_TO(UNSPOOL_LIVE_NO_BPF)));
	TRY(live_open(&options, &profile->notifier, profile->inputs.at));
	return input_apply_options(profile->inputs.at[profile->inputs.count++], &profile->options);
}

struct unspool_error *unspool_open_live(const struct unspool_live_opts *opts,
					const struct unspool_open_opts *open_opts,
					struct unspool_recording **out)
{
	struct profile *profile = NULL;
	uint64_t threads = 1 + MAX(sysconf(_SC_NPROCESSORS_ONLN), 0) / CPUS_PER_THREAD;
	struct unspool_error *error = start(open_opts, threads, &profile);
	return hand_over(profile, error ? error : add_live_input(profile, opts), out);
}

struct unspool_error *unspool_add(struct unspool_recording *recording, const char *path)
{
	return error_for_caller(profile_add_input(profile_of(recording), path));
}

void unspool_close(struct unspool_recording *recording)
{
	profile_free(profile_of(recording));
	memory_take_failure(); // it is no concern of the next call
}
