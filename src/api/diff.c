#include "output/diff.h"

#include "api/api.h"

struct unspool_error *unspool_diff(struct unspool_recording *before,
				   struct unspool_recording *after,
				   const struct unspool_diff_opts *opts, FILE *out,
				   uint64_t *regressions)
{
	struct unspool_diff_opts options;
	struct text text = { .sink = out };
	uint64_t unwanted;
	regressions = regressions ? regressions : &unwanted;
	*regressions = 0;
	TRY(COPY_OPTIONS(&options, opts));
	return finish_output(&text, diff_write(profile_of(before), profile_of(after), &options,
					       &text, regressions));
}
