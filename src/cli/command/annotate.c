#include <unspool/annotate.h>

#include "cli/cli.h"

static struct unspool_error *write_annotation(const struct arguments *arguments,
					      struct unspool_recording *recording,
					      const struct destination *destination)
{
	struct unspool_annotate_opts options = {
		.size = sizeof options,
		.flags = (argument(arguments, "json") ? UNSPOOL_OUTPUT_JSON : destination->color) |
			 (argument(arguments, "no-source") ? UNSPOOL_ANNOTATE_NO_SOURCE : 0) |
			 (argument(arguments, "no-asm") ? UNSPOOL_ANNOTATE_NO_INSTRUCTIONS : 0) |
			 (argument(arguments, "intel") ? UNSPOOL_ANNOTATE_INTEL_SYNTAX : 0) |
			 (argument(arguments, "context") ? UNSPOOL_ANNOTATE_ONLY_SAMPLED : 0),
		.columns = destination->columns,
		.context = argument_count(arguments, "context", 0),
		.source_maps = argument_values(arguments, "source-map"),
		.source_folders = argument_values(arguments, "source-dir"),
	};
	return unspool_annotate(recording, arguments->operands[0], &options, destination->file);
}

static int run(const struct arguments *arguments)
{
	if (!arguments->operand_count)
		exit_with_usage(arguments->command, "say which function");
	if (argument(arguments, "no-source"))
		warn_if_given(arguments, "source-map source-dir", "--no-source");
	if (argument(arguments, "no-asm"))
		warn_if_given(arguments, "intel", "--no-asm");
	return write_from_recordings(arguments, 1, argument(arguments, "output"), write_annotation);
}

static const struct cli_option options[] = {
	{ "source-map", 0, "OLD=NEW", "sources that were below OLD are now below NEW" },
	{ "source-dir", 0, "DIR", "look for sources below DIR, by the end of their path" },
	{ "context", 'C', "N", "show only what has samples, and N rows around it", VALUE_COUNT },
	{ "no-source", 0, NULL, "leave out the source lines" },
	{ "no-asm", 0, NULL, "leave out the instructions" },
	{ "intel", 0, NULL, "use Intel's syntax for x86, not AT&T's" },
	JSON_OPTION,
	{ 0 },
};

const struct command annotate_command = {
	.name = "annotate",
	.summary = "show the cost of a function's lines and instructions",
	.usage = "FUNCTION [OPTION]... [FILE]...",
	.description =
		"Shows the source lines of FUNCTION and then its instructions, wherever it was\n"
		"inlined too. Self is the share spent right there; Total includes what is called\n"
		"from there. Both are shares of the function's total. Several files are merged.\n",
	.examples = "unspool annotate parse_header\n"
		    "unspool annotate malloc -C 3 --source-dir ~/src/glibc\n"
		    "unspool annotate main --no-asm --source-map /build=$HOME/app\n",
	.options = options,
	.groups = TAKES_ALL,
	.run = run,
};
