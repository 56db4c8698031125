#include "cli/record_segments.h"

#include <signal.h>

#define SHORTEST_PERIOD 0.2 // A segment ends only at one of the recorder's ticks.
#define LONGEST_PERIOD 1e9

static struct unspool_segments *volatile writing; // This is for the signal handler.

static void cut_segment(int number)
{
	(void)number;
	if (writing)
		unspool_segments_cut(writing);
}

static uint64_t size_to_keep(const struct arguments *arguments)
{
	const char *value = argument(arguments, "keep");
	if (!value)
		return 0;
	char *unit;
	double size = strtod(value, &unit), scale = *unit && !is_one_of(unit, "B") ? 0 : 1;
	static const char *const units[] = { "K KB KiB", "M MB MiB", "G GB GiB", "T TB TiB" };
	for (size_t i = 0; i < sizeof units / sizeof *units; i++)
		scale = is_one_of(unit, units[i]) ? (double)(UINT64_C(1024) << 10 * i) : scale;
	if (!(size * scale >= 1 && size * scale < 0x1p63))
		exit_with_usage(arguments->command,
				"--keep needs a size such as 500M or 1G, not '%s'", value);
	return (uint64_t)(size * scale);
}

struct unspool_segments_opts segments_options(const struct arguments *arguments)
{
	const char *path = argument(arguments, "output");
	double seconds = argument_real(arguments, "every", 0);
	if (!path || is_standard_output(path))
		exit_with_usage(arguments->command, "--every needs a folder, with -o");
	if (!argument(arguments, "push") != !argument(arguments, "format"))
		exit_with_usage(arguments->command, "--push and -f go together");
	if (seconds < SHORTEST_PERIOD || seconds > LONGEST_PERIOD)
		exit_with_usage(arguments->command, "--every is from %g to %.0f seconds",
				SHORTEST_PERIOD, LONGEST_PERIOD);
	return (struct unspool_segments_opts){
		.size = sizeof(struct unspool_segments_opts),
		.flags = argument(arguments, "no-compress") ? UNSPOOL_PACK_UNCOMPRESSED : 0,
		.period = (uint64_t)(seconds * 1e9),
		.keep = size_to_keep(arguments),
	};
}

int record_segments(struct session *session, const char *path,
		    const struct unspool_segments_opts *options,
		    const struct unspool_push_opts *push, struct unspool_pack_result *result)
{
	struct unspool_segments *segments;
	int status = status_of(unspool_segments_open(path, options, &segments));
	writing = segments;
	sigaction(SIGUSR2, &(struct sigaction){ .sa_handler = cut_segment, .sa_flags = SA_RESTART },
		  NULL);
	if (status == STATUS_DONE && push->url)
		status = status_of(unspool_segments_push(segments, push));
	if (status == STATUS_DONE)
		status = start_command(session);
	if (status == STATUS_DONE)
		status = status_of(unspool_segments_write(segments, session->recording, result));
	writing = NULL;
	unspool_segments_close(segments);
	return status;
}
