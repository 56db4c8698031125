#include "cli/cli.h"

#define FORMATS "tree instructions packets summary raw calls chrome perfetto"

static bool is_one_of(const char *word, const char *words)
{
	size_t length = strlen(word);
	for (const char *at = words; length && (at = strcasestr(at, word)); at++)
		if ((at == words || at[-1] == ' ') && (!at[length] || at[length] == ' '))
			return true;
	return false;
}

static const char *output_of(const struct arguments *arguments)
{
	const char *path = argument(arguments, "output-file");
	return path ? path : argument(arguments, "output");
}

static const char *format_of(const struct arguments *arguments)
{
	static const char *const switches[] = { "summary", "instructions", "packets" };
	const char *format = argument(arguments, "output-format");
	if (format && !is_one_of(format, FORMATS))
		exit_with_usage(arguments->command, "there is no format '%s'; choose from: %s",
				format, FORMATS);
	for (size_t i = 0; i < sizeof switches / sizeof *switches; i++) {
		if (!argument(arguments, switches[i]))
			continue;
		if (format && strcasecmp(format, switches[i]) != 0)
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

// Whether the option has its second value; it may have only one of the two.
static bool is_second(const struct arguments *arguments, const char *name, const char *first,
		      const char *second)
{
	const char *value = argument(arguments, name);
	if (value && strcmp(value, first) != 0 && strcmp(value, second) != 0)
		exit_with_usage(arguments->command, "--%s is %s or %s, not '%s'", name, first,
				second, value);
	return value && strcmp(value, second) == 0;
}

static struct unspool_trace_opts options_of(const struct arguments *arguments)
{
	static const struct {
		const char *name;
		uint64_t flag;
	} switches[] = {
		{ "json", UNSPOOL_TRACE_JSON },
		{ "disassemble", UNSPOOL_TRACE_DISASSEMBLE },
		{ "pc", UNSPOOL_TRACE_ADDRESSES },
		{ "insn", UNSPOOL_TRACE_BYTES },
		{ "report-lost", UNSPOOL_TRACE_LOST_TIMING },
	};
	struct unspool_trace_opts options = { sizeof options, .format = format_of(arguments) };
	for (size_t i = 0; i < sizeof switches / sizeof *switches; i++)
		options.flags |= argument(arguments, switches[i].name) ? switches[i].flag : 0;
	options.flags |= is_second(arguments, "view", "process", "cpu") ? UNSPOOL_TRACE_BY_CPU : 0;
	options.flags |=
		is_second(arguments, "time-origin", "abs", "rel") ? UNSPOOL_TRACE_RELATIVE_TIME : 0;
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
	{ "output-format", 'f', "FORMAT", "tree, chrome, perfetto, or Fuchsia's raw and calls",
	  .choices = FORMATS },
	{ "summary", 0, NULL, "count instructions, calls, errors and packets" },
	{ "json", 0, NULL, "write the summary as JSON" },
	{ "instructions", 0, NULL, "list every instruction" },
	{ "disassemble", 'd', NULL, "list every instruction with its disassembly" },
	{ "packets", 0, NULL, "list every packet; needs no binaries" },
	{ "pc", 0, NULL, "show addresses beside the names of calls" },
	{ "insn", 0, NULL, "show the bytes of instructions" },
	{ "report-lost", 0, NULL, "in calls, count timing packets that were of no use" },
	{ "view", 0, "BY", "a timeline's outer tracks: process (default) or cpu",
	  .choices = "process cpu" },
	{ "time-origin", 0, "ORIGIN", "abs (default) or rel; also --time=abs|rel",
	  .choices = "abs rel" },
	{ "output-file", 0, "PATH", NULL },
	{ 0 },
};

// Fuchsia's --time=abs|rel shares its name with a filter.
static void rename_time_origins(const struct arguments *arguments)
{
	const struct cli_option *origin = options;
	while (strcmp(origin->name, "time-origin") != 0)
		origin++;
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
	options_of(arguments); // wrong usage comes before a missing file
	refuse_to_replace(arguments, output_of(arguments), argument(arguments, "pt"));
	return write_from_recordings(arguments, 0, output_of(arguments), write_trace);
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
	.run = run,
};
