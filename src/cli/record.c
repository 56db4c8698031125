#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>
#include <unspool/pack.h>

#include "cli/session.h"

// Unlike other results, a recording is under its name from the start: it may never be finished.
struct output {
	const char *path;
	FILE *file;
	char *target, *temporary; // NULL unless it is a regular file
};

static int cannot_write(const struct output *output)
{
	print_message("cannot write %s: %s", output->path, strerror(errno));
	return STATUS_FAILED;
}

// Only its owner may read it, as it shows where the kernel and programs lie in memory.
static int create_output(struct output *output)
{
	struct stat old;
	if (is_standard_output(output->path))
		output->file = stdout;
	else if (stat(output->path, &old) == 0 && !S_ISREG(old.st_mode))
		output->file = fopen(output->path, "we");
	else
		output->file = create_beside(output->path, &output->target, &output->temporary);
	return output->file ? STATUS_DONE : cannot_write(output);
}

// Not before the command runs, so that a mistake in it costs no recording.
static int put_in_place(struct output *output)
{
	if (!output->temporary)
		return STATUS_DONE;
	char *old = formatted("%s.old", output->target);
	bool is_done = (rename(output->target, old) == 0 || errno == ENOENT) &&
		       rename(output->temporary, output->target) == 0;
	int status = is_done ? STATUS_DONE : cannot_write(output);
	free(old);
	if (is_done) {
		free(output->temporary);
		output->temporary = NULL;
	}
	return status;
}

static int close_output(struct output *output, int status)
{
	if (output->file && output->file != stdout && fclose(output->file) != 0 &&
	    status == STATUS_DONE)
		status = cannot_write(output);
	if (output->temporary)
		unlink(output->temporary);
	free(output->temporary);
	free(output->target);
	return status;
}

static int write_recording(const struct arguments *arguments, struct unspool_recording *recording,
			   const struct output *output)
{
	struct unspool_pack_result result = { .size = sizeof result };
	struct unspool_pack_opts options = {
		.size = sizeof options,
		.flags = argument(arguments, "no-compress") ? UNSPOOL_PACK_UNCOMPRESSED : 0,
		.result = &result,
	};
	int status = status_of(unspool_pack(recording, &options, output->file));
	if (status != STATUS_DONE && output->target)
		print_message("the recording has stopped; %s has what was written until now",
			      output->path);
	else if (status == STATUS_DONE && result.bytes && !argument(arguments, "quiet"))
		print_message("wrote %s: %" PRIu64 " samples, %" PRIu64 " lost, %.1f %s",
			      output->file == stdout ? "standard output" : output->path,
			      result.samples, result.lost,
			      (double)result.bytes / (result.bytes < 1000000 ? 1e3 : 1e6),
			      result.bytes < 1000000 ? "kB" : "MB");
	return status;
}

static int run(const struct arguments *arguments)
{
	struct output output = { .path = argument(arguments, "output") };
	output.path = output.path ? output.path : "perf.data";
	if (!arguments->operand_count && !argument(arguments, "pid") &&
	    !argument(arguments, "all-cpus"))
		exit_with_usage(arguments->command, "say what to record: a command, -p PID or -a");
	refuse_terminal(arguments, output.path, "a recording");
	struct session session;
	int status =
		open_session(&session, arguments, open_options(arguments),
			     is_standard_output(output.path) ? STREAMS_BUT_OUTPUT : STREAMS_ALL);
	if (status == STATUS_DONE)
		status = create_output(&output);
	if (status == STATUS_DONE)
		status = start_command(&session);
	if (status == STATUS_DONE)
		status = put_in_place(&output);
	if (status == STATUS_DONE)
		status = write_recording(arguments, session.recording, &output);
	return end_session(&session, close_output(&output, status));
}

static const struct cli_option options[] = {
	SAMPLING_OPTIONS,
	{ "off-cpu", 0, NULL, "also where threads wait, for --event off-cpu or wall" },
	{ "output", 'o', "PATH", "default: perf.data; an old one is kept as PATH.old" },
	NO_COMPRESS_OPTION,
	KEEP_PRIVATE_OPTION,
	{ "quiet", 'q', NULL, "do not say what was written" },
	SEARCH_OPTIONS,
	{ 0 },
};

const struct command record_command = {
	.name = "record",
	.summary = "sample a program, and write a packed recording",
	.usage = "[OPTION]... [-p PID | -a] [--] [COMMAND [ARGUMENT]...]",
	.description =
		"Samples COMMAND and its children, running processes, or the whole machine.\n"
		"Stacks are unwound and named as they come, so the file is small and opens\n"
		"anywhere, and no stack memory reaches the disk. Ctrl-C finishes the file.\n"
		"With -p or -a, a COMMAND only says for how long. Its exit status is passed on.\n",
	.examples = "unspool record -- make -j8\n"
		    "unspool record -p 1234 --duration 10 -o server.data\n"
		    "unspool record -F 4000 --off-cpu ./app\n",
	.options = options,
	.stops_at_operand = true,
	.run = run,
};
