#include <sys/stat.h>
#include <unspool/pack.h>

#include "cli/cli.h"

// perf makes its recordings private, since they tell of the kernel and of other users' programs.
static void keep_as_private(const struct arguments *arguments, int output)
{
	const char *path =
		arguments->operand_count ? arguments->operands[0] : argument(arguments, "input");
	struct stat from, to;
	if (stat(path ? path : "perf.data", &from) == 0 && fstat(output, &to) == 0)
		fchmod(output, to.st_mode & (from.st_mode | S_IRWXU) & ACCESSPERMS);
}

static struct unspool_error *write_packed(const struct arguments *arguments,
					  struct unspool_recording *recording,
					  const struct destination *destination)
{
	struct unspool_pack_opts options = {
		.size = sizeof options,
		.flags = argument(arguments, "no-compress") ? UNSPOOL_PACK_UNCOMPRESSED : 0,
	};
	if (destination->temporary)
		keep_as_private(arguments, fileno(destination->file));
	return unspool_pack(recording, &options, destination->file);
}

static int run(const struct arguments *arguments)
{
	const char *path = argument(arguments, "output");
	refuse_terminal(arguments, path, "a packed recording");
	if (arguments->operand_count + !!argument(arguments, "input") > 1)
		exit_with_usage(arguments->command, "recordings are packed one at a time");
	return write_from_recordings(arguments, 0, path, write_packed);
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
	.run = run,
};
