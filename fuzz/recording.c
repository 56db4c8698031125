// A recording in the format FUZZED_FORMAT, all the way to an output that its size chooses.
#include <unspool/unspool.h>

#include "fuzz.h"
#include "source/formats.h"

static struct unspool_error *write_something(struct unspool_recording *recording, size_t choice)
{
	static const char *const formats[] = { "folded",   "pprof",	"firefox",
					       "perfetto", "callgrind", "svg",
					       "html",	   "jsonl",	"otlp" };
	struct unspool_info_opts info = { sizeof info, UNSPOOL_OUTPUT_JSON };
	struct unspool_report_opts report = { sizeof report,
					      .sort = "tid,cpu,symbol_daddr,label:bytes" };
	struct unspool_export_opts export = { sizeof export,
					      formats[choice / 4 % ARRAY_SIZE(formats)] };
	switch (choice % 4) {
	case 0:
		return unspool_info(recording, &info, fuzz_sink());
	case 1:
		return unspool_report(recording, &report, fuzz_sink());
	case 2:
		return unspool_script(recording, NULL, fuzz_sink());
	default:
		return unspool_export(recording, &export, fuzz_sink());
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!size || !FUZZED_FORMAT.recognises((struct bytes){ data, MIN(size, INPUT_HEAD_SIZE) }))
		return -1;
	size_t choice = stable_hash_u64(size) >> 8;
	struct unspool_open_opts options = {
		.size = sizeof options,
		.flags = UNSPOOL_NO_DEBUGINFOD,
		.threads = 1,
		.events = choice % 7 ? NULL : "wall",
		.sysroot = FUZZ_SYSROOT,
	};
	struct unspool_recording *recording;
	if (fuzz_went_well(unspool_open(fuzz_file(data, size), &options, &recording)))
		fuzz_went_well(write_something(recording, choice));
	unspool_close(recording);
	return 0;
}
