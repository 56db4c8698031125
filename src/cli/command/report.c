#include "cli/cli.h"

#define ROWS_ON_A_TERMINAL 40
#define MIN_PERCENT_IN_A_TREE 0.5

static struct unspool_error *write_report(const struct arguments *arguments,
					  struct unspool_recording *recording,
					  const struct destination *destination)
{
	bool is_json = argument(arguments, "json"), is_tree = argument(arguments, "tree");
	struct unspool_report_opts options = {
		.size = sizeof options,
		.flags = (is_json ? UNSPOOL_OUTPUT_JSON : destination->color) |
			 (is_tree ? UNSPOOL_REPORT_TREE : 0) |
			 (argument(arguments, "ibs") ? UNSPOOL_REPORT_IBS : 0),
		.columns = destination->columns,
		.limit = argument_count(arguments, "limit",
					destination->columns && !is_json ? ROWS_ON_A_TERMINAL : 0),
		.sort = argument_list(arguments, "sort"),
		.callers = argument(arguments, "callers"),
		.callees = argument(arguments, "callees"),
	};
	options.min_percent = argument_real(arguments, "min-percent",
					    is_tree && !is_json ? MIN_PERCENT_IN_A_TREE : 0);
	return unspool_report(recording, &options, destination->file);
}

static int run(const struct arguments *arguments)
{
	const char *callers = argument_once(arguments, "callers");
	if (argument_once(arguments, "callees") || callers || argument(arguments, "tree"))
		warn_if_given(arguments, "limit", "a tree; see --min-percent");
	return write_from_recordings(arguments, 0, argument(arguments, "output"), write_report);
}

static const struct cli_option options[] = {
	{ "sort", 's', "KEYS",
	  "group by symbol (default), dso, comm, pid, tid, cpu, srcline, symbol_daddr, syscall, "
	  "waker, label:KEY or a tracepoint's field",
	  .choices = "symbol dso comm pid tid cpu srcline symbol_daddr syscall waker" },
	TREE_OPTION,
	{ "callers", 0, "FUNCTION", "show the calls that lead to FUNCTION" },
	{ "callees", 0, "FUNCTION", "show the calls that FUNCTION makes" },
	{ "ibs", 0, NULL, "show AMD IBS latencies and misses, by symbol or address" },
	{ "limit", 'n', "N", "rows to show; 0 is all (default: 40 on a terminal)", VALUE_COUNT },
	{ "min-percent", 0, "P", "hide what is under P% (default: 0.5 with --tree)",
	  VALUE_PERCENT },
	JSON_OPTION,
	{ 0 },
};

const struct command report_command = {
	.name = "report",
	.summary = "show the hot spots, as a table or a tree",
	.usage = "[OPTION]... [FILE]...",
	.description =
		"Shows where the samples fell, for each event. Self is the share spent in a\n"
		"function itself; Total includes what it calls. Several files are merged.\n",
	.examples = "unspool report perf.data\n"
		    "unspool report --sort comm,dso\n"
		    "unspool report --callers malloc --time +2,+5\n"
		    "unspool report --event blocked --sort waker\n",
	.options = options,
	.groups = TAKES_ALL,
	.run = run,
};
