// What `record` and `top` share: their options, the command that they may run, and the signals that
// end a recording.
#pragma once

#include <sys/types.h>
#include <unspool/live.h>

#include "cli/cli.h"

// To start an array of options with.
// clang-format off
#define SAMPLING_OPTIONS \
	{ "pid", 'p', "LIST", "these running processes, with all their threads" }, \
	{ "children", 0, NULL, "with -p, also their descendants that already run" }, \
	{ "cgroup", 0, "PATH", "the processes of a cgroup, or of a container by its id" }, \
	{ "all-cpus", 'a', NULL, "everything that runs" }, \
	{ "event", 'e', "LIST", "what to sample (default: cycles, or else cpu-clock)", \
	  .choices = "cycles instructions cache-references cache-misses branches branch-misses " \
		     "bus-cycles stalled-cycles-frontend stalled-cycles-backend ref-cycles " \
		     "cpu-clock task-clock page-faults minor-faults major-faults " \
		     "context-switches cpu-migrations alignment-faults emulation-faults" }, \
	{ "freq", 'F', "HZ", "samples a second (default: 999; in record, 499 with --off-cpu, " \
	  "and 19 with --every and no COMMAND)", VALUE_COUNT }, \
	{ "count", 'c', "N", "sample every Nth event instead", VALUE_COUNT }, \
	{ "call-graph", 0, "HOW", "dwarf[,BYTES] (default) or fp", .choices = "dwarf fp" }, \
	{ "no-bpf", 0, NULL, "use only plain perf events" }, \
	{ "no-runtimes", 0, NULL, "show only native frames of Python, Java and Node" }, \
	{ NULL, 'g' }, /* as in perf; stacks are always taken */ \
	{ "duration", 'd', "SECONDS", "stop after this long, and end the command", VALUE_SECONDS }, \
	STITCH_OPTION
// clang-format on

// Which of our standard streams the command gets.
enum command_streams {
	STREAMS_ALL,
	STREAMS_BUT_OUTPUT, // its output goes to standard error
	STREAMS_BUT_TERMINAL,
};

struct session {
	struct unspool_recording *recording;
	char **command; // NULL if there is none
	pid_t child;
	int gate; // the child waits at the other end of this socket; -1 once it has been let go
};

// Starts sampling, with the command ready but held back. `common` has the callbacks. Returns an
// exit status; end the session whatever it is.
int open_session(struct session *session, const struct arguments *arguments,
		 struct unspool_open_opts common, enum command_streams streams);
// Lets the command run. If it cannot, prints why and returns the status that a shell would.
int start_command(struct session *session);
// Closes the recording and waits for the command. Returns `status` if that is a failure, else the
// command's.
int end_session(struct session *session, int status);
