#include "output/annotate.h"

#include "api/api.h"

struct unspool_error *unspool_annotate(struct unspool_recording *recording, const char *function,
				       const struct unspool_annotate_opts *opts, FILE *out)
{
	struct unspool_annotate_opts options;
	struct text text = { .sink = out };
	TRY(COPY_OPTIONS(&options, opts));
	return finish_output(&text,
			     annotate_write(profile_of(recording), function, &options, &text));
}
