#include "api/api.h"
#include "sink/pack/writer.h"

struct unspool_error *unspool_pack(struct unspool_recording *recording,
				   const struct unspool_pack_opts *opts, FILE *out)
{
	struct unspool_pack_opts options;
	struct output *output;
	TRY(COPY_FLAGGED_OPTIONS(&options, opts, UNSPOOL_PACK_UNCOMPRESSED));
	TRY(output_new(out, &output));
	output->wanted_packed = options.result;
	return output_submit(
		recording, output,
		pack_sink_new(options.flags, recording->live, out, &output->packed, &output->sink));
}
