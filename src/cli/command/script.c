#include <unspool/script.h>

#include "cli/cli.h"

static struct unspool_error *write_script(const struct arguments *arguments,
					  struct unspool_recording *recording,
					  const struct destination *destination)
{
	struct unspool_script_opts options = {
		.size = sizeof options,
		.flags = (argument(arguments, "ns") ? UNSPOOL_SCRIPT_NANOSECONDS : 0) |
			 (argument(arguments, "hide-call-graph") ? UNSPOOL_SCRIPT_NO_STACKS : 0) |
			 (argument(arguments, "header") ? UNSPOOL_SCRIPT_HEADER : 0),
		.fields = argument_list(arguments, "fields"),
		.max_stack = argument_count(arguments, "max-stack", 0),
	};
	return unspool_script(recording, &options, destination->file);
}

static int run(const struct arguments *arguments)
{
	if (argument(arguments, "hide-call-graph"))
		warn_if_given(arguments, "max-stack stitch", "--hide-call-graph");
	if (!argument(arguments, "header"))
		warn_if_given(arguments, "keep-private", "a script without --header");
	return write_from_recordings(arguments, 0, argument(arguments, "output"), write_script);
}

static const struct cli_option options[] = {
	{ "fields", 'F', "LIST", "the fields to show; +FIELD adds one, -FIELD drops one",
	  .choices =
		  "comm pid tid cpu time period event trace addr ip sym symoff dso dsoff srcline" },
	{ "ns", 0, NULL, "show times in nanoseconds" },
	{ "hide-call-graph", 'G', NULL, "show only the sampled instruction" },
	{ "max-stack", 0, "N", "show at most N frames of each stack; 0 is all", VALUE_COUNT },
	{ "header", 0, NULL, "start with comments about the recording" },
	KEEP_PRIVATE_OPTION,
	{ "inline", 0, NULL, NULL }, // as in perf, where it is the default too
	{ 0 },
};

const struct command script_command = {
	.name = "script",
	.summary = "print each sample as text, as perf script does",
	.usage = "[OPTION]... [FILE]...",
	.description =
		"Prints each sample with its stack, in the layout of perf script, for the\n"
		"collapsers and viewers that read it. Several files come one after another.\n\n"
		"Fields:\n"
		"  comm pid tid cpu time period event trace addr ip sym symoff dso dsoff srcline\n",
	.examples = "unspool script perf.data\n"
		    "unspool script -F +pid,+srcline\n"
		    "unspool script -F comm,time,trace --event sched:sched_switch\n",
	.options = options,
	.groups = TAKES_ALL,
	.run = run,
};
