#include <sys/stat.h>
#include <unspool/pack.h>

#include "cli/cli.h"

// The earlier file may be the only copy of what `record` sampled.
static bool is_earlier_recording(const char *path)
{
	return !is_stream(path) && unspool_file_kind_of(path) == UNSPOOL_FILE_PACKED;
}

static int write_packed(const struct arguments *arguments, struct unspool_recording *recording,
			const char *path)
{
	struct unspool_pack_result result = { .size = sizeof result };
	struct unspool_pack_opts options = {
		.size = sizeof options,
		.flags = argument(arguments, "no-compress") ? UNSPOOL_PACK_UNCOMPRESSED : 0,
		.result = &result,
	};
	struct destination destination;
	if (!open_destination(&destination, path))
		return STATUS_FAILED;
	// A recording tells of the kernel and of other users' programs.
	if (destination.temporary)
		fchmod(fileno(destination.file), S_IRUSR | S_IWUSR);
	char *displaced = NULL;
	int status = status_of(unspool_pack(recording, &options, destination.file));
	if (status == STATUS_DONE && is_earlier_recording(path) &&
	    !rotate_recordings(destination.target, &displaced))
		status = cannot_write(path);
	status = close_destination(&destination, status);
	settle_displaced(displaced, status == STATUS_DONE && result.samples);
	return status;
}

static int run(const struct arguments *arguments)
{
	const char *path = argument(arguments, "output");
	refuse_terminal(arguments, path, "a packed recording");
	size_t count = arguments->operand_count;
	for (const char *const *input = argument_values(arguments, "input"); *input; input++)
		count++;
	if (count > 1)
		exit_with_usage(arguments->command, "recordings are packed one at a time");
	refuse_to_replace_inputs(arguments, 0, path);
	if (is_earlier_recording(path)) {
		char *target = realpath(path, NULL),
		     *old = formatted("%s.old", target ? target : path);
		refuse_to_replace_inputs(arguments, 0, old);
		free(old);
		free(target);
	}
	struct unspool_recording *recording;
	int status = status_of(open_recordings(arguments, 0, &recording));
	if (status == STATUS_DONE)
		status = write_packed(arguments, recording, path);
	unspool_close(recording);
	return status;
}

static const struct cli_option options[] = {
	STITCH_OPTION,
	NO_COMPRESS_OPTION,
	KEEP_PRIVATE_OPTION,
	{ 0 },
};

const struct command pack_command = {
	.name = "pack",
	.summary = "shrink a recording into one file that opens anywhere",
	.usage = "[OPTION]... [FILE] -o OUT",
	.description =
		"Writes a perf.data in which finished call chains replace the stack dumps, and\n"
		"which holds their names, inlined calls and lines. unspool gives the same answers\n"
		"from it without any of the binaries, and perf and hotspot still read it.\n"
		"Filters keep only some of the samples.\n",
	.examples = "unspool pack perf.data -o packed.data\n"
		    "unspool pack --comm server --time +10,+20 capture.syscap -o part.data\n",
	.options = options,
	.groups = TAKES_OUTPUT | TAKES_INPUT | TAKES_FILTERS | TAKES_FILES,
	.replaces = UNSPOOL_FILE_PACKED,
	.run = run,
};
