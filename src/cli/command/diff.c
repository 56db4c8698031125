#include <inttypes.h>
#include <sys/stat.h>
#include <unspool/diff.h>

#include "cli/cli.h"

#define ROWS_ON_A_TERMINAL 30
#define ROWS_IN_MARKDOWN 30
#define MIN_PERCENT 1

// The recordings of one side.
struct runs {
	const char **paths;
	size_t count;
};

static bool is_option(const struct given_option *given, const char *name)
{
	return given->option->name && strcmp(given->option->name, name) == 0;
}

static void add_run(struct runs *side, const char *path)
{
	side->paths[side->count++] = path;
}

static void split_at_vs(const struct arguments *arguments, struct runs sides[2])
{
	size_t operands_before = 0;
	bool is_after = false;
	argument_once(arguments, "vs");
	for (size_t i = 0; i < arguments->given_count; i++) {
		const struct given_option *given = &arguments->given[i];
		if (is_option(given, "input"))
			add_run(&sides[is_after], given->value);
		if (is_option(given, "vs")) {
			is_after = true;
			operands_before = given->operands_before;
		}
	}
	for (size_t i = 0; i < arguments->operand_count; i++)
		add_run(&sides[i >= operands_before], arguments->operands[i]);
	if (!sides[0].count || !sides[1].count)
		exit_with_usage(arguments->command, "name recordings on both sides of --vs");
	warn_if_given(arguments, "drift", "--vs, which measures it");
}

// With no files, the two that `perf record` leaves.
static void find_pair(const struct arguments *arguments, struct runs sides[2])
{
	size_t count = 0;
	for (const char *const *path = argument_values(arguments, "input"); *path; path++)
		add_run(&sides[count++ % 2], *path);
	for (size_t i = 0; i < arguments->operand_count; i++)
		add_run(&sides[count++ % 2], arguments->operands[i]);
	if (count != 0 && count != 2)
		exit_with_usage(
			arguments->command,
			"name two recordings, before and after, or several with --vs between");
	if (!count) {
		add_run(&sides[0], "perf.data.old");
		add_run(&sides[1], "perf.data");
	}
}

static bool are_one_file(const char *first, const char *second)
{
	struct stat a, b;
	return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

// A run that counted twice would make the spread look smaller than it is.
static void check_paths(const struct arguments *arguments, const struct runs sides[2])
{
	size_t from_input = 0;
	for (const struct runs *side = sides; side < sides + 2; side++)
		for (size_t i = 0; i < side->count; i++) {
			const char *path = side->paths[i];
			from_input += strcmp(path, "-") == 0;
			refuse_to_replace(arguments, argument(arguments, "output"), path);
			for (size_t j = 0; j < i; j++)
				if (are_one_file(side->paths[j], path))
					exit_with_usage(arguments->command,
							"%s and %s are the same run",
							side->paths[j], path);
		}
	if (from_input > 1)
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
	if (is_one_of(wanted, "html htm")) {
		warn_if_given(arguments, "limit", "a page");
		return UNSPOOL_DIFF_HTML;
	}
	warn_if_given(arguments, "title", "a table or JSON");
	if (is_one_of(wanted, "markdown md"))
		return UNSPOOL_DIFF_MARKDOWN;
	return is_one_of(wanted, "json") ? UNSPOOL_OUTPUT_JSON : 0;
}

static struct unspool_diff_opts options_of(const struct arguments *arguments)
{
	uint64_t format = format_flag(arguments);
	return (struct unspool_diff_opts){
		.size = sizeof(struct unspool_diff_opts),
		.flags = format | (argument(arguments, "vs") ? UNSPOOL_DIFF_RUNS : 0) |
			 (argument(arguments, "shares") ? UNSPOOL_DIFF_SHARES : 0) |
			 (argument(arguments, "fail-above") ? UNSPOOL_DIFF_HAS_LIMIT : 0) |
			 (argument(arguments, "drift") ? UNSPOOL_DIFF_HAS_DRIFT : 0),
		.limit = argument_count(arguments, "limit",
					format == UNSPOOL_DIFF_MARKDOWN ? ROWS_IN_MARKDOWN : 0),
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

static int open_side(const struct arguments *arguments, const struct runs *side,
		     struct unspool_recording **out)
{
	struct unspool_error *error = open_recording(arguments, side->paths[0], out);
	for (size_t i = 1; i < side->count && !error; i++)
		error = unspool_add(*out, side->paths[i]);
	return status_of(error);
}

static int run(const struct arguments *arguments)
{
	struct unspool_diff_opts options = options_of(arguments);
	size_t most = arguments->given_count + arguments->operand_count + 1;
	const char **paths = allocated(calloc(2 * most, sizeof *paths));
	struct runs sides[2] = { { paths }, { paths + most } };
	struct unspool_recording *recordings[2] = { NULL, NULL };
	(options.flags & UNSPOOL_DIFF_RUNS ? split_at_vs : find_pair)(arguments, sides);
	check_paths(arguments, sides);
	int status = STATUS_DONE;
	for (size_t i = 0; i < 2 && status == STATUS_DONE; i++)
		status = open_side(arguments, &sides[i], &recordings[i]);
	if (status == STATUS_DONE)
		status = compare(arguments, options, recordings[0], recordings[1]);
	unspool_close(recordings[0]);
	unspool_close(recordings[1]);
	free(paths);
	return status;
}

static const struct cli_option options[] = {
	{ "vs", 0, NULL, "stands between the runs before and the runs after" },
	{ "fail-above", 0, "PERCENT", "exit with 3 if any cost really rose by more than that",
	  VALUE_PERCENT },
	{ "shares", 0, NULL, "compare shares, for runs that did unequal amounts of work" },
	{ "drift", 0, "PERCENT", "how far the machine's speed may differ (default: 10)",
	  VALUE_PERCENT },
	{ "min-percent", 0, "P", "ignore what is under P% of the whole (default: 1)",
	  VALUE_PERCENT },
	{ "limit", 'n', "N", "rows to show; 0 is all (default: 30 on a terminal)", VALUE_COUNT },
	{ "format", 'f', "FORMAT", "table, markdown, json, svg or html (default: by -o's name)",
	  VALUE_CHOICE, "table markdown json svg html" },
	{ "json", 0, NULL, "the same as --format json" },
	{ "title", 0, "TEXT", "the title of the flame graph or page", VALUE_ANY },
	{ 0 },
};

const struct command diff_command = {
	.name = "diff",
	.summary = "show what changed between recordings",
	.usage = "[OPTION]... [BEFORE AFTER | BEFORE... --vs AFTER...]",
	.description =
		"Compares the cost of each function, matched by name, as a table or a flame\n"
		"graph. The files default to perf.data.old and perf.data. Before, After and Self\n"
		"are about a function's own code, and Total includes what it calls.\n\n"
		"With --vs, each file is a run, and a change is real if it is beyond the spread\n"
		"between runs. One run a side shows only what is beyond sampling noise and\n"
		"--drift, which on a shared machine is far from all noise.\n"
		"\nWith --fail-above, the status is 1 if lost or damaged samples, unlike sampling\n"
		"or too few runs could hide or fake such a rise.\n",
	.examples = "unspool diff before.data after.data\n"
		    "unspool diff -o changes.html before.data after.data\n"
		    "unspool diff --fail-above 10 -f markdown main-*.data --vs branch-*.data\n",
	.options = options,
	.groups = TAKES_ALL & ~TAKES_TRACES,
	.run = run,
};
