#include <inttypes.h>
#include <unspool/diff.h>

#include "cli/cli.h"

#define ROWS_ON_A_TERMINAL 30
#define MIN_PERCENT 1

// With no files, the two that `perf record` leaves.
static void find_paths(const struct arguments *arguments, const char *paths[2])
{
	size_t count = 0;
	paths[0] = "perf.data.old";
	paths[1] = "perf.data";
	for (const char *const *path = argument_values(arguments, "input"); *path; path++)
		paths[count++ % 2] = *path;
	for (size_t i = 0; i < arguments->operand_count; i++)
		paths[count++ % 2] = arguments->operands[i];
	if (count != 0 && count != 2)
		exit_with_usage(arguments->command, "name two recordings: before and after");
	if (strcmp(paths[0], "-") == 0 && strcmp(paths[1], "-") == 0)
		exit_with_usage(arguments->command, "only one recording can be standard input");
}

static uint64_t format_flag(const struct arguments *arguments)
{
	const char *format = argument(arguments, "format"), *path = argument(arguments, "output");
	const char *ending = path ? strrchr(path, '.') : NULL;
	if (format && argument(arguments, "json") && !is_one_of(format, "json"))
		exit_with_usage(arguments->command, "choose one of --json and --format");
	const char *wanted = argument(arguments, "json") ? "json"
			     : format			 ? format
			     : ending			 ? ending + 1
							 : "";
	if (is_one_of(wanted, "svg")) {
		warn_if_given(arguments, "limit", "a flame graph");
		return UNSPOOL_DIFF_SVG;
	}
	warn_if_given(arguments, "title", "a table or JSON");
	return is_one_of(wanted, "json") ? UNSPOOL_OUTPUT_JSON : 0;
}

static struct unspool_diff_opts options_of(const struct arguments *arguments)
{
	return (struct unspool_diff_opts){
		.size = sizeof(struct unspool_diff_opts),
		.flags = format_flag(arguments) |
			 (argument(arguments, "shares") ? UNSPOOL_DIFF_SHARES : 0) |
			 (argument(arguments, "fail-above") ? UNSPOOL_DIFF_HAS_LIMIT : 0) |
			 (argument(arguments, "drift") ? UNSPOOL_DIFF_HAS_DRIFT : 0),
		.limit = argument_count(arguments, "limit", 0),
		.title = argument(arguments, "title"),
		.min_percent = argument_real(arguments, "min-percent", MIN_PERCENT),
		.fail_above = argument_real(arguments, "fail-above", 0),
		.drift = argument_real(arguments, "drift", 0),
	};
}

static int compare(const struct arguments *arguments, struct unspool_diff_opts options,
		   struct unspool_recording *before, struct unspool_recording *after)
{
	struct destination destination;
	if (!open_destination(&destination, argument(arguments, "output")))
		return STATUS_FAILED;
	if (destination.columns && !(options.flags & UNSPOOL_OUTPUT_JSON)) {
		options.flags |= destination.color;
		options.columns = destination.columns;
		options.limit = argument_count(arguments, "limit", ROWS_ON_A_TERMINAL);
	}
	uint64_t regressions;
	struct unspool_error *error =
		unspool_diff(before, after, &options, destination.file, &regressions);
	if (error && unspool_error_code(error) == UNSPOOL_ERROR_INCONCLUSIVE) {
		close_destination(&destination,
				  ferror(destination.file) ? STATUS_FAILED : STATUS_DONE);
		return status_of(error);
	}
	int status = status_of(error);
	if (status == STATUS_DONE && regressions) {
		print_message("%" PRIu64 " regression%s of more than %g%%", regressions,
			      regressions == 1 ? "" : "s", options.fail_above);
		status = STATUS_LIMIT_PASSED;
	}
	return close_destination(&destination, status);
}

static int run(const struct arguments *arguments)
{
	const char *paths[2];
	struct unspool_recording *recordings[2] = { NULL, NULL };
	struct unspool_diff_opts options = options_of(arguments);
	find_paths(arguments, paths);
	int status = STATUS_DONE;
	for (size_t i = 0; i < 2; i++)
		refuse_to_replace(arguments, argument(arguments, "output"), paths[i]);
	for (size_t i = 0; i < 2 && status == STATUS_DONE; i++)
		status = status_of(open_recording(arguments, paths[i], &recordings[i]));
	if (status == STATUS_DONE)
		status = compare(arguments, options, recordings[0], recordings[1]);
	unspool_close(recordings[0]);
	unspool_close(recordings[1]);
	return status;
}

static const struct cli_option options[] = {
	{ "fail-above", 0, "PERCENT", "exit with 3 if any cost really rose by more than that",
	  VALUE_PERCENT },
	{ "shares", 0, NULL, "compare shares, for runs that did unequal amounts of work" },
	{ "drift", 0, "PERCENT", "how far the machine's speed may differ (default: 10)",
	  VALUE_PERCENT },
	{ "min-percent", 0, "P", "ignore what is under P% of the whole (default: 1)",
	  VALUE_PERCENT },
	{ "limit", 'n', "N", "rows to show; 0 is all (default: 30 on a terminal)", VALUE_COUNT },
	{ "format", 'f', "FORMAT", "table, json or svg (default: as the name of -o tells)",
	  VALUE_CHOICE, "table json svg" },
	{ "json", 0, NULL, "the same as --format json" },
	{ "title", 0, "TEXT", "the title of the flame graph", VALUE_ANY },
	{ 0 },
};

const struct command diff_command = {
	.name = "diff",
	.summary = "show what changed between two recordings",
	.usage = "[OPTION]... [BEFORE AFTER]",
	.description =
		"Compares the cost of each function, matched by name, as a table or a flame\n"
		"graph. The files default to perf.data.old and perf.data.\n\n"
		"Before, After and Self are about a function's own code, and Total includes what\n"
		"it calls. Noise is the change in Self that sampling alone can make. A change is\n"
		"real if it is beyond that noise, and a faster or slower machine does not explain\n"
		"it: it has to differ from the rest of the program, or be larger than --drift.\n"
		"\nWith --fail-above, the status is 1 if lost or damaged samples, or unlike\n"
		"sampling, could hide or fake such a rise.\n",
	.examples = "unspool diff before.data after.data\n"
		    "unspool diff --fail-above 10 -o changes.svg main.data branch.data\n",
	.options = options,
	.groups = TAKES_ALL & ~TAKES_TRACES,
	.run = run,
};
