#include "cli/trace_files.h"

static int64_t pid_of(const struct arguments *arguments)
{
	const char *pid = argument_once(arguments, "maps");
	if (!pid || is_one_of(pid, "kernel -1"))
		return pid ? -1 : 0;
	uint64_t number = argument_count(arguments, "maps", 0);
	if (pid[strspn(pid, "0123456789")] || number > INT32_MAX)
		exit_with_usage(arguments->command,
				"--maps needs a process id or 'kernel', not '%s'", pid);
	return (int64_t)number;
}

static struct unspool_error *write_info(const struct arguments *arguments,
					struct unspool_recording *recording,
					const struct destination *destination)
{
	struct unspool_info_opts options = {
		.size = sizeof options,
		.flags = (argument(arguments, "json") ? UNSPOOL_OUTPUT_JSON : 0) |
			 (argument(arguments, "maps") ? UNSPOOL_INFO_MAPS : 0) |
			 (argument(arguments, "environment") ? UNSPOOL_INFO_ENVIRONMENT : 0),
		.pid = pid_of(arguments),
	};
	return unspool_info(recording, &options, destination->file);
}

static int run(const struct arguments *arguments)
{
	pid_of(arguments); // wrong usage comes before a missing file
	if (!argument(arguments, "maps") && !names_trace_files(arguments))
		warn_if_given(arguments, "kallsyms vmlinux", "info without --maps");
	return write_from_recordings(arguments, 0, argument(arguments, "output"), write_info);
}

static const struct cli_option options[] = {
	{ "maps", 0, "PID", "show the last address space of PID, or of 'kernel'" },
	{ "environment", 0, NULL, "also show the recorded environment variables" },
	JSON_OPTION,
	{ 0 },
};

const struct command info_command = {
	.name = "info",
	.summary = "show what a recording holds",
	.usage = "[OPTION]... [FILE]...",
	.description =
		"Shows where a recording was made, its events, and how many samples it has.\n",
	.examples = "unspool info perf.data\n"
		    "unspool info --maps 4242\n",
	.options = options,
	.groups = TAKES_OUTPUT | TAKES_INPUT | TAKES_FILES | TAKES_TRACES,
	.ignores = "sysroot search no-debuginfod",
	.run = run,
};
