// An Intel PT trace that is also its own code, and every sideband file of a Fuchsia bundle.
#include <unspool/unspool.h>

#include "fuzz.h"

static struct unspool_error *write_something(struct unspool_recording *recording, size_t choice)
{
	static const char *const formats[] = { "tree", "instructions", "packets", "summary",
					       "raw",  "calls",	       "chrome",  "perfetto" };
	struct unspool_trace_opts trace = { sizeof trace, choice & 16 ? UNSPOOL_TRACE_BY_CPU : 0,
					    formats[choice / 2 % ARRAY_SIZE(formats)] };
	struct unspool_export_opts export = { sizeof export, choice & 2 ? "firefox" : "folded" };
	return choice & 1 ? unspool_trace(recording, &trace, fuzz_sink())
			  : unspool_export(recording, &export, fuzz_sink());
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < 2)
		return -1;
	const char *path = fuzz_file(data, size), *paths[] = { path, NULL };
	char user[200], kernel[200];
	snprintf(user, sizeof user, "%s@0x401000", path);
	snprintf(kernel, sizeof kernel, "%s@0xffffffff81000000", path);
	bool is_bundle = data[0] != 2; // which a PSB starts with
	struct unspool_trace_files files = {
		.size = sizeof files,
		.pt = path,
		.images = (const char *[]){ user, kernel, NULL },
		.ktrace = is_bundle ? path : NULL,
		.maps = is_bundle && data[0] != 4 ? paths : NULL, // ktrace's first byte
		.ids = is_bundle && data[0] != 4 ? paths : NULL,
		.setup = "mtc-period=3,tsc-ctc=50/1,nominal-ratio=30",
	};
	struct unspool_open_opts options = { sizeof options, UNSPOOL_NO_DEBUGINFOD, .threads = 1,
					     .sysroot = FUZZ_SYSROOT };
	struct unspool_recording *recording;
	if (fuzz_went_well(unspool_open_trace(&files, &options, &recording)))
		fuzz_went_well(write_something(recording, data[size - 1]));
	unspool_close(recording);
	return 0;
}
