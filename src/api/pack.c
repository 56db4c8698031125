#include "api/api.h"
#include "record/live.h"
#include "sink/pack/writer.h"

struct unspool_error *unspool_pack(struct unspool_recording *recording,
				   const struct unspool_pack_opts *opts, FILE *out)
{
	struct profile *profile = profile_of(recording);
	struct unspool_pack_opts options;
	struct unspool_pack_result result = { 0 };
	TRY(COPY_FLAGGED_OPTIONS(&options, opts, UNSPOOL_PACK_UNCOMPRESSED));
	if (profile->inputs.count != 1)
		return error_new(UNSPOOL_ERROR_USAGE, "recordings are packed one at a time");
	bool is_live = input_is_live(profile->inputs.at[0]);
	TRY(error_for_caller(pack_write(profile, options.flags, is_live, out, &result)));
	if (options.result) {
		result.size = MIN(options.result->size, sizeof result);
		memcpy(options.result, &result, result.size);
	}
	return NULL;
}
