#include "api/api.h"
#include "output/trace_output.h"
#include "pt/bundle.h"

static struct unspool_error *add_bundle(struct profile *profile,
					const struct unspool_trace_files *files)
{
	TRY_ALLOC(vec_reserve(&profile->inputs, 1));
	TRY(bundle_open(files, &profile->notifier, profile->inputs.at));
	profile->inputs.count++;
	return NULL;
}

struct unspool_error *unspool_open_trace(const struct unspool_trace_files *files,
					 const struct unspool_open_opts *opts,
					 struct unspool_recording **out)
{
	struct unspool_trace_files named;
	struct unspool_open_opts options;
	struct profile *profile;
	*out = NULL;
	TRY(COPY_OPTIONS(&named, files));
	TRY(COPY_OPTIONS(&options, opts));
	struct unspool_error *error = profile_new(&options, &profile);
	error = error_for_caller(error ? error : add_bundle(profile, &named));
	if (error)
		profile_free(profile);
	else
		*out = (struct unspool_recording *)profile;
	return error;
}

struct unspool_error *unspool_trace(struct unspool_recording *recording,
				    const struct unspool_trace_opts *opts, FILE *out)
{
	struct unspool_trace_opts options;
	struct text text = { .sink = out };
	TRY(COPY_OPTIONS(&options, opts));
	return finish_output(&text, trace_write(profile_of(recording), &options, &text));
}
