#include "api/api.h"

struct unspool_error *unspool_open(const char *path, const struct unspool_open_opts *opts,
				   struct unspool_recording **out)
{
	struct unspool_open_opts options;
	struct profile *profile;
	*out = NULL;
	TRY(COPY_OPTIONS(&options, opts));
	struct unspool_error *error = profile_new(&options, &profile);
	error = error_for_caller(error ? error : profile_add_input(profile, path));
	if (error)
		profile_free(profile);
	else
		*out = (struct unspool_recording *)profile;
	return error;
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
