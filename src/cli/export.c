#include <strings.h>
#include <unistd.h>

#include "cli/cli.h"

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

static int run(const struct arguments *arguments)
{
	const char *format = format_of(arguments), *path = argument(arguments, "output");
	bool is_binary = strcasecmp(format, "pprof") == 0 || strcasecmp(format, "perfetto") == 0;
	if (is_binary && (!path || strcmp(path, "-") == 0) && isatty(STDOUT_FILENO))
		exit_with_usage(arguments->command, "%s is not text; say where it goes, with -o",
				format);
	return write_from_recordings(arguments, 0, path, write_export);
}

static const struct cli_option options[] = {
	{ "format", 'f', "FORMAT", "what to write (default: as the name of -o tells)",
	  .choices = "folded svg html pprof firefox perfetto callgrind pmcstat" },
	{ "title", 0, "TEXT", "a title, for the formats that show one" },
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
		       "  pmcstat    .graph     a call graph, as FreeBSD's pmcstat -G writes it\n",
	.examples = "unspool export -f folded perf.data\n"
		    "unspool export --user -o app.folded\n",
	.options = options,
	.groups = TAKES_ALL,
	.run = run,
};
