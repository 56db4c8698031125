#include "cli/push.h"

static const char *format_of(const struct arguments *arguments)
{
	const char *format = argument(arguments, "format"), *path = argument(arguments, "output");
	if (!format && path)
		format = unspool_export_format_of(path);
	if (!format)
		exit_with_usage(arguments->command,
				"say which format with -f, or give -o a name that tells");
	return format;
}

static struct unspool_error *write_export(const struct arguments *arguments,
					  struct unspool_recording *recording,
					  const struct destination *destination)
{
	struct unspool_export_opts options = {
		.size = sizeof options,
		.format = format_of(arguments),
		.title = argument(arguments, "title"),
	};
	return unspool_export(recording, &options, destination->file);
}

static int push_export(const struct arguments *arguments)
{
	if (argument(arguments, "output"))
		exit_with_usage(arguments->command, "choose one of -o and --push");
	warn_if_given(arguments, "title", "--push");
	struct unspool_push_opts options = push_options(arguments);
	struct unspool_recording *recording;
	int status = status_of(open_recordings(arguments, 0, &recording));
	if (status == STATUS_DONE)
		status = status_of(unspool_push(recording, &options));
	unspool_close(recording);
	free((char *)options.headers);
	return status;
}

static int run(const struct arguments *arguments)
{
	if (argument(arguments, "push"))
		return push_export(arguments);
	const char *format = format_of(arguments), *path = argument(arguments, "output");
	if (is_one_of(format, "pprof otlp perfetto"))
		refuse_terminal(arguments, path, format);
	if (is_one_of(format, "folded perfetto pmcstat jsonl"))
		warn_if_given(arguments, "title", format);
	return write_from_recordings(arguments, 0, path, write_export);
}

static const struct cli_option options[] = {
	{ "format", 'f', "FORMAT", "what to write (default: as the name of -o tells)", VALUE_CHOICE,
	  "folded svg html pprof firefox perfetto callgrind pmcstat jsonl otlp" },
	{ "title", 0, "TEXT", "a title, for the formats that show one", VALUE_ANY },
	{ "push", 0, "URL", "POST otlp, pprof or jsonl there, in place of -o" },
	KEEP_PRIVATE_OPTION,
	{ 0 },
};

const struct command export_command = {
	.name = "export",
	.summary = "write the profile in another tool's format",
	.usage = "-f FORMAT [OPTION]... [FILE]...",
	.description = "Writes the profile with its stacks unwound and named. Several files are "
		       "merged.\n\n"
		       "Formats:\n"
		       "  folded     .folded    a line for each stack: comm;root;...;leaf WEIGHT\n"
		       "  svg        .svg       a flame graph\n"
		       "  html       .html      the viewer, as one file\n"
		       "  pprof      .pb.gz     for go tool pprof, Pyroscope and Parca\n"
		       "  firefox    .json      for the Firefox Profiler\n"
		       "  perfetto   .pftrace   a timeline for Perfetto\n"
		       "  callgrind  .callgrind for KCachegrind and callgrind_annotate\n"
		       "  pmcstat    .graph     a call graph, as FreeBSD's pmcstat -G writes it\n"
		       "  jsonl      .jsonl     a line of JSON for each sample\n"
		       "  otlp       .otlp      a request of OpenTelemetry's profiles protocol\n",
	.examples = "unspool export -f folded perf.data\n"
		    "unspool export --user -o app.folded\n",
	.options = options,
	.groups = TAKES_ALL,
	.run = run,
};
