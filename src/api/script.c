#include "output/script.h"

#include "api/api.h"

struct unspool_error *unspool_script(struct unspool_recording *recording,
				     const struct unspool_script_opts *opts, FILE *out)
{
	struct unspool_script_opts options;
	struct text text = { .sink = out };
	TRY(COPY_OPTIONS(&options, opts));
	return finish_output(&text, script_write(profile_of(recording), &options, &text));
}
