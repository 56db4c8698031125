// A recording in the format FUZZED_FORMAT, all the way to an output. Its size chooses the output
// and the filters, since a byte set aside for that would keep it from being a file of its format.
#include <unspool/unspool.h>

#include "base/decoder.h"
#include "fuzz.h"
#include "source/formats.h"

#define CHOOSE(job, list) (list)[choose(job, ARRAY_SIZE(list))]

struct job {
	uint64_t choices;
	const char *path;
	struct unspool_open_opts options;
	struct unspool_recording *recording;
};

static size_t choose(struct job *job, size_t count)
{
	size_t choice = job->choices % count;
	job->choices /= count;
	return choice;
}

static uint64_t choose_style(struct job *job)
{
	return choose(job, 2) ? UNSPOOL_OUTPUT_JSON : UNSPOOL_OUTPUT_COLOR;
}

static struct unspool_error *info(struct job *job)
{
	uint64_t flags = choose(job, 4) ? UNSPOOL_INFO_ENVIRONMENT : UNSPOOL_INFO_MAPS;
	struct unspool_info_opts options = { sizeof options, flags | choose_style(job), 7 };
	return unspool_info(job->recording, &options, fuzz_sink());
}

static struct unspool_error *report(struct job *job)
{
	static const struct unspool_report_opts reports[] = {
		{ .sort = "tid,cpu,symbol_daddr,label:bytes" },
		{ .sort = "symbol,dso,srcline,comm" },
		{ .sort = "syscall,waker" },
		{ .flags = UNSPOOL_REPORT_TREE },
		{ .flags = UNSPOOL_REPORT_IBS },
		{ .callers = "main" },
	};
	struct unspool_report_opts options = CHOOSE(job, reports);
	options.size = sizeof options;
	options.flags |= choose_style(job);
	options.columns = 60;
	return unspool_report(job->recording, &options, fuzz_sink());
}

static struct unspool_error *script(struct job *job)
{
	struct unspool_script_opts options = { sizeof options, UNSPOOL_SCRIPT_HEADER,
					       choose(job, 2) ? "+addr,+srcline,+dsoff" : NULL };
	return unspool_script(job->recording, &options, fuzz_sink());
}

static struct unspool_error *export(struct job *job)
{
	static const char *const formats[] = { "folded",    "pprof",  "firefox", "perfetto",
					       "callgrind", "svg",    "html",	 "jsonl",
					       "otlp",	    "pmcstat" };
	struct unspool_export_opts options = { sizeof options, CHOOSE(job, formats) };
	return unspool_export(job->recording, &options, fuzz_sink());
}

static struct unspool_error *doctor(struct job *job)
{
	struct unspool_doctor_opts options = { sizeof options, choose_style(job) };
	return unspool_doctor(job->recording, &options, fuzz_sink());
}

static struct unspool_error *pack(struct job *job)
{
	struct unspool_pack_opts options = { sizeof options, UNSPOOL_PACK_UNCOMPRESSED };
	return unspool_pack(job->recording, &options, fuzz_sink());
}

static struct unspool_error *diff(struct job *job)
{
	static const uint64_t styles[] = { UNSPOOL_DIFF_HAS_LIMIT, UNSPOOL_OUTPUT_JSON,
					   UNSPOOL_DIFF_SVG, UNSPOOL_DIFF_MARKDOWN,
					   UNSPOOL_DIFF_HTML };
	struct unspool_diff_opts options = { sizeof options, CHOOSE(job, styles) };
	struct unspool_recording *after;
	job->options.hide = (const char *const[]){ "a", NULL }; // This makes the sides differ.
	TRY(unspool_open(job->path, &job->options, &after));
	struct unspool_error *error =
		unspool_diff(job->recording, after, &options, fuzz_sink(), NULL);
	unspool_close(after);
	return error;
}

static struct unspool_error *merge(struct job *job)
{
	TRY(unspool_add(job->recording, job->path));
	return export(job);
}

// These are for one format each.
static struct unspool_error *particular(struct job *job)
{
	const struct input_format *format = &FUZZED_FORMAT;
	if (format == &perf_format)
		return unspool_trace(job->recording, NULL, fuzz_sink());
	if (format == &sysprof_format)
		return unspool_stacktrace(&job->options,
					  &(struct unspool_stacktrace_opts){
						  sizeof(struct unspool_stacktrace_opts),
						  .input = job->path, .output = "/dev/null" });
	if (format == &packed_format) {
		unspool_close(job->recording);
		job->recording = NULL;
		TRY(unspool_open(fuzz_segments(), &job->options, &job->recording));
	}
	return export(job);
}

static void choose_options(struct job *job)
{
	static const char *const pattern[] = { "[el]", NULL };
	static const struct unspool_open_opts rare[] = {
		{ .events = "wall" },
		{ .events = "wall" },
		{ .events = "leaked,blocked" },
		{ .time = "+0.000001,+1" },
		{ .focus = pattern },
		{ .hide = pattern },
		{ .flags = UNSPOOL_STITCH | UNSPOOL_KEEP_PRIVATE },
	};
	if (!choose(job, 3))
		job->options = CHOOSE(job, rare);
	job->options.size = sizeof job->options;
	job->options.flags |= UNSPOOL_NO_DEBUGINFOD;
	job->options.threads = 1;
	job->options.sysroot = FUZZ_SYSROOT;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct unspool_error *(*const outputs[])(struct job *) = {
		info, report, report, script, script, export,	  export,
		diff, doctor, pack,   merge,  export, particular,
	};
	struct bytes head = { data, MIN(size, INPUT_HEAD_SIZE) };
	if (!size || !(FUZZED_FORMAT.recognises(head) || decoder_recognises(head)))
		return -1;
	// The library's own hashes are keyed, and would choose otherwise in each run.
	struct job job = { size * UINT64_C(0x9e3779b97f4a7c15) >> 24, fuzz_file(data, size) };
	choose_options(&job);
	if (fuzz_went_well(unspool_open(job.path, &job.options, &job.recording)))
		fuzz_went_well(CHOOSE(&job, outputs)(&job));
	unspool_close(job.recording);
	return 0;
}
