#include <unspool/doctor.h>

#include "cli/cli.h"

static struct unspool_error *write_diagnosis(const struct arguments *arguments,
					     struct unspool_recording *recording,
					     const struct destination *destination)
{
	struct unspool_doctor_opts options = {
		.size = sizeof options,
		.flags = argument(arguments, "json") ? UNSPOOL_OUTPUT_JSON : destination->color,
		.columns = destination->columns,
	};
	return unspool_doctor(recording, &options, destination->file);
}

static int run(const struct arguments *arguments)
{
	return write_from_recordings(arguments, 0, argument(arguments, "output"), write_diagnosis);
}

static const struct cli_option options[] = {
	JSON_OPTION,
	{ 0 },
};

const struct command doctor_command = {
	.name = "doctor",
	.summary = "explain truncated stacks and missing names",
	.usage = "[OPTION]... [FILE]...",
	.description =
		"Shows what share of the samples have a whole stack and have names. For the rest\n"
		"it gives each cause, its share, the binaries concerned, and the fix.\n",
	.examples = "unspool doctor perf.data\n"
		    "unspool doctor --comm nginx --search build/\n",
	.options = options,
	.groups = TAKES_ALL,
	.ignores = "weight no-inline no-demangle",
	.run = run,
};
