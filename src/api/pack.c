#include "api/api.h"
#include "record/live.h"
#include "sink/pack/writer.h"

struct unspool_error *unspool_pack(struct unspool_recording *recording,
				   const struct unspool_pack_opts *opts, FILE *out)
{
	struct unspool_pack_opts options;
	struct unspool_pack_result result = { 0 };
	TRY(COPY_FLAGGED_OPTIONS(&options, opts, UNSPOOL_PACK_UNCOMPRESSED));
	bool is_live = input_is_live(recording->engine.inputs.at[0]);
	struct sink *sink;
	TRY(error_for_caller(pack_sink_new(options.flags, is_live, out, &result, &sink)));
	TRY(recording_feed(recording, sink, true));
	if (options.result) {
		result.size = MIN(options.result->size, sizeof result);
		memcpy(options.result, &result, result.size);
	}
	return NULL;
}
