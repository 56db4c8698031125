#include <inttypes.h>
#include <unspool/pack.h>

#include "cli/push.h"
#include "cli/record_file.h"
#include "cli/record_repeat.h"
#include "cli/record_segments.h"

static int write_recording(const struct arguments *arguments, struct unspool_recording *recording,
			   struct record_file *output, struct unspool_pack_result *result)
{
	struct unspool_pack_opts options = {
		.size = sizeof options,
		.flags = argument(arguments, "no-compress") ? UNSPOOL_PACK_UNCOMPRESSED : 0,
		.result = result,
	};
	struct unspool_error *error = unspool_pack(recording, &options, output->file);
	if (!error)
		return confirm_record_file(output);
	// A report can be asked for again if its reader goes away. A recording cannot.
	if (status_of(error) == STATUS_DONE)
		print_message("the reader of the output went away, so the recording is lost");
	else if (is_record_file_in_place(output))
		print_message("the recording has stopped; %s has what was written until now",
			      output->path);
	return STATUS_FAILED;
}

static void print_result(const char *path, const struct unspool_pack_result *result)
{
	print_message("wrote %s: %" PRIu64 " sample%s, %" PRIu64 " lost, %.1f %s",
		      is_standard_output(path) ? "standard output" : path, result->samples,
		      result->samples == 1 ? "" : "s", result->lost,
		      (double)result->bytes / (result->bytes < 1000000 ? 1e3 : 1e6),
		      result->bytes < 1000000 ? "kB" : "MB");
}

static int run_in_segments(const struct arguments *arguments, const char *path)
{
	struct unspool_segments_opts options = segments_options(arguments);
	struct unspool_push_opts push = { 0 };
	if (argument(arguments, "push"))
		push = push_options(arguments);
	struct unspool_pack_result result = { .size = sizeof result };
	struct session session;
	int status = open_session(&session, arguments, open_options(arguments), STREAMS_ALL);
	if (status == STATUS_DONE)
		status = record_segments(&session, path, &options, &push, &result);
	free((char *)push.headers);
	if (status == STATUS_DONE && !argument(arguments, "quiet"))
		print_result(path, &result);
	return end_session(&session, status);
}

static int record_to_file(const struct arguments *arguments, const char *path)
{
	struct record_file output = { path, .spares_others = argument(arguments, "repeat") };
	refuse_terminal(arguments, output.path, "a recording");
	// A command with no slash is looked for in $PATH, and may well give its name to the output.
	const char *program = arguments->operands[0];
	refuse_to_replace(arguments, output.path, program && strchr(program, '/') ? program : NULL);
	struct session session;
	struct unspool_pack_result result = { .size = sizeof result };
	int status =
		open_session(&session, arguments, open_options(arguments),
			     is_standard_output(output.path) ? STREAMS_BUT_OUTPUT : STREAMS_ALL);
	if (status == STATUS_DONE)
		status = create_record_file(&output);
	if (status == STATUS_DONE)
		status = start_command(&session);
	if (status == STATUS_DONE)
		status = place_record_file(&output);
	if (status == STATUS_DONE)
		status = write_recording(arguments, session.recording, &output, &result);
	status = close_record_file(&output, status, result.samples);
	if (status == STATUS_DONE && !argument(arguments, "quiet"))
		print_result(output.path, &result);
	return end_session(&session, status);
}

static int run(const struct arguments *arguments)
{
	const char *path = argument(arguments, "output") ?: "perf.data";
	if (!arguments->operand_count && !argument(arguments, "pid") &&
	    !argument(arguments, "all-cpus") && !argument(arguments, "cgroup"))
		exit_with_usage(arguments->command,
				"say what to record: a command, -p PID, --cgroup PATH or -a");
	// Each segment would take the blocks that a later one frees for leaks.
	if (argument(arguments, "heap") && argument(arguments, "every"))
		exit_with_usage(arguments->command, "--heap writes one file, so leave out --every");
	if (argument(arguments, "repeat") && argument(arguments, "every"))
		exit_with_usage(arguments->command, "choose one of --repeat and --every");
	if (argument(arguments, "every"))
		return run_in_segments(arguments, path);
	if (argument(arguments, "keep") || argument(arguments, "push") ||
	    argument(arguments, "format"))
		exit_with_usage(arguments->command, "--keep, --push and -f go with --every");
	return argument(arguments, "repeat") ? record_repeatedly(arguments, path, record_to_file)
					     : record_to_file(arguments, path);
}

static const struct cli_option options[] = {
	SAMPLING_OPTIONS,
	{ "off-cpu", 0, NULL, "also record waits, for report --event off-cpu or wall" },
	{ "heap", 0, "BYTES",
	  "record allocations and leaks instead, with a sample for each BYTES (default: 524288); 1 "
	  "takes every call",
	  VALUE_COUNT, .is_value_optional = true },
	{ "output", 'o', "PATH", "default: perf.data; an old one is kept as PATH.old" },
	{ "repeat", 0, "N", "run COMMAND N times, into perf-1.data and so on", VALUE_COUNT },
	{ "every", 0, "SECONDS", "write a file for each period, into the folder -o",
	  VALUE_SECONDS },
	{ "keep", 0, "SIZE", "with --every, delete the oldest past SIZE, as in 1G" },
	{ "push", 0, "URL", "with --every, POST each segment there" },
	{ "format", 'f', "FORMAT", "what to push: otlp, pprof or jsonl", VALUE_CHOICE,
	  "otlp pprof jsonl" },
	{ "label", 0, "KEY=VALUE", "label every sample; also adds host and process" },
	NO_COMPRESS_OPTION,
	KEEP_PRIVATE_OPTION,
	{ "quiet", 'q', NULL, "do not say what was written" },
	SEARCH_OPTIONS,
	{ 0 },
};

const struct command record_command = {
	.name = "record",
	.summary = "sample a program, and write a packed recording",
	.usage = "[OPTION]... [-p PID | --cgroup PATH | -a] [--] [COMMAND]",
	.description =
		"Samples COMMAND and its children, running processes, or the whole machine.\n"
		"Stacks are unwound and named as they come, so the file is small and opens\n"
		"anywhere, and no stack memory reaches the disk. Ctrl-C finishes the file.\n"
		"With another target, a COMMAND only says for how long. Its status is passed on.\n",
	.examples = "unspool record -- make -j8\n"
		    "unspool record -p 1234 --duration 10 -o server.data\n"
		    "unspool record -F 4000 --off-cpu ./app\n"
		    "unspool record --heap ./app && unspool report --event leaked\n"
		    "unspool record -a --every 60 --keep 1G -o /var/lib/unspool\n",
	.options = options,
	.stops_at_operand = true,
	.runs_long = true,
	.replaces = ~(unsigned)UNSPOOL_FILE_ELF,
	.run = run,
};
