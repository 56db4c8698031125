#include "cli/cli.h"

static const char *format_of(const struct arguments *arguments)
{
	static const char *const switches[] = { "summary", "instructions", "packets" };
	const char *format = argument(arguments, "format");
	for (size_t i = 0; i < sizeof switches / sizeof *switches; i++) {
		if (!argument(arguments, switches[i]))
			continue;
		if (format && !is_one_of(format, switches[i]))
			exit_with_usage(arguments->command, "choose one of --%s and the format %s",
					switches[i], format);
		format = switches[i];
	}
	if (format)
		return format;
	if (argument(arguments, "json"))
		return "summary";
	if (argument(arguments, "disassemble"))
		return "instructions";
	return argument(arguments, "ktrace") || argument(arguments, "pt-list") ? "calls" : "tree";
}

// `raw` and `calls` stand in for insntrace_print, which takes all of its flags with either.
static void warn_of_unused_options(const struct arguments *arguments, const char *format)
{
	static const struct {
		const char *options, *formats;
	} uses[] = {
		{ "pc time-origin", "tree instructions raw calls" },
		{ "insn", "instructions raw calls" },
		{ "report-lost", "raw calls" },
		{ "view", "chrome perfetto" },
		{ "no-demangle", "tree instructions raw calls chrome perfetto" },
		{ "pid tid comm thread cpu time dso kernel user focus ignore hide",
		  "tree instructions summary raw calls chrome perfetto" },
	};
	for (size_t i = 0; i < sizeof uses / sizeof *uses; i++)
		if (!is_one_of(format, uses[i].formats))
			warn_if_given(arguments, uses[i].options, "this format");
}

static struct unspool_trace_opts options_of(const struct arguments *arguments)
{
	static const struct {
		const char *name;
		uint64_t flag;
	} switches[] = {
		{ "json", UNSPOOL_OUTPUT_JSON },
		{ "disassemble", UNSPOOL_TRACE_DISASSEMBLE },
		{ "pc", UNSPOOL_TRACE_ADDRESSES },
		{ "insn", UNSPOOL_TRACE_BYTES },
		{ "report-lost", UNSPOOL_TRACE_LOST_TIMING },
	};
	struct unspool_trace_opts options = { sizeof options, .format = format_of(arguments) };
	for (size_t i = 0; i < sizeof switches / sizeof *switches; i++)
		options.flags |= argument(arguments, switches[i].name) ? switches[i].flag : 0;
	options.flags |= argument_is(arguments, "view", "cpu") ? UNSPOOL_TRACE_BY_CPU : 0;
	options.flags |=
		argument_is(arguments, "time-origin", "rel") ? UNSPOOL_TRACE_RELATIVE_TIME : 0;
	if (argument(arguments, "json") && !is_one_of(options.format, "summary chrome"))
		exit_with_usage(arguments->command, "--json goes with --summary");
	if (argument(arguments, "disassemble") && !is_one_of(options.format, "instructions"))
		exit_with_usage(arguments->command, "--disassemble goes with --instructions");
	return options;
}

static struct unspool_error *write_trace(const struct arguments *arguments,
					 struct unspool_recording *recording,
					 const struct destination *destination)
{
	struct unspool_trace_opts options = options_of(arguments);
	return unspool_trace(recording, &options, destination->file);
}

static const struct cli_option options[] = {
	{ "format", 'f', "FORMAT",
	  "tree, chrome, perfetto, or Fuchsia's raw and calls; also --output-format", VALUE_CHOICE,
	  "tree instructions packets summary raw calls chrome perfetto" },
	{ "summary", 0, NULL, "count instructions, calls, errors and packets" },
	{ "json", 0, NULL, "write the summary as JSON" },
	{ "instructions", 0, NULL, "list every instruction" },
	{ "disassemble", 'd', NULL, "list every instruction with its disassembly" },
	{ "packets", 0, NULL, "list every packet; needs no binaries" },
	{ "pc", 0, NULL, "show addresses beside the names of calls" },
	{ "insn", 0, NULL, "show the bytes of instructions" },
	{ "report-lost", 0, NULL, "in calls, count timing packets that were of no use" },
	{ "view", 0, "BY", "a timeline's outer tracks: process (default) or cpu", VALUE_CHOICE,
	  "process cpu" },
	{ "time-origin", 0, "ORIGIN", "abs (default) or rel; also --time=abs|rel", VALUE_CHOICE,
	  "abs rel" },
	// As insntrace_print spells them.
	{ "output-format", 0, "FORMAT", .same_as = "format" },
	{ "output-file", 0, "PATH", .same_as = "output" },
	{ 0 },
};

// Fuchsia's --time=abs|rel shares its name with a filter.
static void rename_time_origins(const struct arguments *arguments)
{
	const struct cli_option *origin =
		find_option(arguments->command, "time-origin", strlen("time-origin"), 0);
	for (size_t i = 0; i < arguments->given_count; i++) {
		struct given_option *given = &arguments->given[i];
		if (given->option->name && strcmp(given->option->name, "time") == 0 &&
		    is_one_of(given->value, "abs rel"))
			given->option = origin;
	}
}

static int run(const struct arguments *arguments)
{
	rename_time_origins(arguments);
	const char *format = options_of(arguments).format, *path = argument(arguments, "output");
	if (is_one_of(format, "perfetto"))
		refuse_terminal(arguments, path, format);
	warn_of_unused_options(arguments, format);
	return write_from_recordings(arguments, 0, path, write_trace);
}

const struct command trace_command = {
	.name = "trace",
	.summary = "list the calls or instructions in an Intel PT trace",
	.usage = "[OPTION]... [FILE]...",
	.description =
		"Decodes an Intel Processor Trace: a perf.data file, bare packets (--pt), or a\n"
		"Fuchsia bundle. By default it lists each call, indented by its depth, or for a\n"
		"bundle in Fuchsia's own layout. report, export and the rest take traces too.\n",
	.examples = "unspool trace perf.data\n"
		    "unspool trace --summary --json\n"
		    "unspool trace -d --pt trace.pt --image a.out:0x1000:0x27@0x401000\n"
		    "unspool trace --pt-list x.ptlist --ktrace x.ktrace --map log --ids ids.txt\n",
	.options = options,
	.groups = TAKES_ALL,
	.ignores = "weight no-inline stitch",
	.run = run,
};
