#include "cli/session.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// As in a shell.
#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127
#define STATUS_OF_SIGNAL 128

#define DEFAULT_HEAP_SAMPLING (UINT64_C(512) << 10) // bytes
#define ALWAYS_ON_FREQUENCY 19
#define PATIENCE_SECONDS 1
#define LONGEST_DURATION 1e9 // seconds

// For the signal handler. A process has one session.
static struct unspool_recording *volatile running;
static volatile sig_atomic_t child_pid, was_interrupted;

// Finishing can be slow, as when debug files are downloaded, and an unfinished file is readable.
// But some programs, such as timeout(1), send each signal twice.
static void give_up_if_asked_again(int number)
{
	static time_t first;
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	first = was_interrupted ? first : now.tv_sec;
	if (running && now.tv_sec - first > PATIENCE_SECONDS) {
		signal(number, SIG_DFL);
		raise(number);
	}
}

// Ctrl-C reaches the command by itself. What was sent to us alone is passed on.
static void on_signal(int number, siginfo_t *details, void *context)
{
	(void)context;
	int saved = errno;
	bool is_from_keyboard = number == SIGINT && details->si_code == SI_KERNEL;
	if (number != SIGCHLD) {
		give_up_if_asked_again(number);
		was_interrupted = true;
		if (child_pid && !is_from_keyboard)
			kill(child_pid, number);
	}
	if (running && (number != SIGCHLD || details->si_pid == child_pid))
		unspool_stop(running);
	errno = saved;
}

static void catch_signals(void)
{
	struct sigaction action = { .sa_sigaction = on_signal,
				    .sa_flags = SA_SIGINFO | SA_RESTART | SA_NOCLDSTOP };
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	sigaction(SIGCHLD, &action, NULL);
	signal(SIGUSR2, SIG_IGN);		// Scripts that were written for perf send it.
	if (signal(SIGHUP, SIG_IGN) != SIG_IGN) // else we are under nohup
		sigaction(SIGHUP, &action, NULL);
}

static void redirect(enum command_streams streams)
{
	if (streams == STREAMS_BUT_OUTPUT)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	int nowhere = streams == STREAMS_BUT_TERMINAL ? open("/dev/null", O_RDWR | O_CLOEXEC) : -1;
	for (int fd = STDIN_FILENO; nowhere >= 0 && fd <= STDERR_FILENO; fd++)
		if (isatty(fd))
			dup2(nowhere, fd);
}

// The gate opens with variables for the command. Each ends with a NUL, and an empty one ends them.
static bool wait_at_gate(int gate)
{
	FILE *in = fdopen(gate, "r");
	size_t size;
	for (char *variable = NULL; in && getdelim(&variable, &size, '\0', in) > 0;
	     variable = NULL) {
		if (!*variable)
			return true;
		if (putenv(variable) != 0)
			return false;
	}
	return false;
}

static bool open_gate(const struct session *session)
{
	for (const char *const *each = unspool_live_environment(session->recording); *each; each++)
		if (send(session->gate, *each, strlen(*each) + 1, MSG_NOSIGNAL) < 0)
			return false;
	return send(session->gate, "", 1, MSG_NOSIGNAL) == 1;
}

// The gate closes by itself if exec works, and otherwise carries back why not.
static _Noreturn void be_the_command(char **command, int gate, enum command_streams streams)
{
	signal(SIGPIPE, SIG_DFL);
	signal(SIGXFSZ, SIG_DFL);
	signal(SIGINT, SIG_DFL); // or it could not be stopped when we run in a script's background
	redirect(streams);
	if (!wait_at_gate(gate))
		_exit(STATUS_FAILED);
	execvp(command[0], command);
	int number = errno;
	send(gate, &number, sizeof number, MSG_NOSIGNAL);
	_exit(STATUS_NOT_FOUND);
}

static bool prepare_command(struct session *session, enum command_streams streams)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return false;
	pid_t child = fork();
	if (child == 0) {
		close(ends[0]);
		be_the_command(session->command, ends[1], streams);
	}
	int number = errno;
	close(ends[1]);
	session->gate = ends[0];
	child_pid = session->child = child > 0 ? child : 0;
	errno = number;
	return child > 0;
}

// Each event takes a descriptor for each thread and CPU.
static void allow_all_descriptors(void)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static uint64_t positive_count(const struct arguments *arguments, const char *name)
{
	if (!argument_count(arguments, name, 1))
		exit_with_usage(arguments->command, "--%s cannot be 0", name);
	return argument_count(arguments, name, 0);
}

static void parse_call_graph(const struct arguments *arguments, struct unspool_live_opts *options)
{
	const char *how = argument(arguments, "call-graph");
	if (!how || strcmp(how, "dwarf") == 0)
		return;
	if (strcmp(how, "fp") == 0) {
		options->flags |= UNSPOOL_LIVE_FRAME_POINTERS;
		warn_if_given(arguments, "stitch", "--call-graph fp");
		return;
	}
	const char *size = strncmp(how, "dwarf,", 6) == 0 ? how + 6 : "";
	options->stack_size = size[strspn(size, "0123456789")] ? 0 : strtoull(size, NULL, 10);
	if (!options->stack_size)
		exit_with_usage(arguments->command,
				"--call-graph is dwarf, dwarf,BYTES or fp, not '%s'", how);
}

static struct unspool_live_opts live_options(const struct arguments *arguments)
{
	double seconds = argument_real(arguments, "duration", 0);
	struct unspool_live_opts options = {
		.size = sizeof options,
		.flags = (argument(arguments, "all-cpus") ? UNSPOOL_LIVE_ALL_CPUS : 0) |
			 (argument(arguments, "children") ? UNSPOOL_LIVE_CHILDREN : 0) |
			 (argument(arguments, "no-bpf") ? UNSPOOL_LIVE_NO_BPF : 0) |
			 (argument(arguments, "no-runtimes") ? UNSPOOL_LIVE_NO_RUNTIMES : 0) |
			 (argument(arguments, "off-cpu") ? UNSPOOL_LIVE_OFF_CPU : 0),
		.pids = argument_list(arguments, "pid"),
		.cgroup = argument(arguments, "cgroup"),
		.events = argument_list(arguments, "event"),
		.frequency = positive_count(arguments, "freq"),
		.period = positive_count(arguments, "count"),
		.duration = seconds < LONGEST_DURATION ? (uint64_t)(seconds * 1e9) : 0,
	};
	if (argument(arguments, "duration") && seconds < 1e-3)
		exit_with_usage(arguments->command, "--duration is a millisecond or more");
	int targets = !!options.pids + !!options.cgroup + !!(options.flags & UNSPOOL_LIVE_ALL_CPUS);
	if (targets > 1)
		exit_with_usage(arguments->command, "choose one of -p, -a and --cgroup");
	if (options.flags & UNSPOOL_LIVE_CHILDREN && !options.pids)
		exit_with_usage(arguments->command, "--children goes with -p");
	parse_call_graph(arguments, &options);
	const char *heap = argument(arguments, "heap");
	if (heap)
		options.heap = *heap ? positive_count(arguments, "heap") : DEFAULT_HEAP_SAMPLING;
	if (argument(arguments, "every") || argument(arguments, "label"))
		options.labels = argument_values(arguments, "label");
	if (argument(arguments, "every") && !arguments->operand_count && !options.frequency &&
	    !options.period)
		options.frequency = ALWAYS_ON_FREQUENCY;
	if (!targets)
		options.flags |=
			arguments->operand_count ? UNSPOOL_LIVE_FROM_EXEC : UNSPOOL_LIVE_ALL_CPUS;
	return options;
}

// As it was typed, but for quotes. The caller frees it.
static char *command_line(const struct arguments *arguments)
{
	char *line = NULL;
	size_t size;
	FILE *out = allocated(open_memstream(&line, &size));
	fprintf(out, "unspool %s", arguments->command->name);
	for (size_t i = 0; i < arguments->given_count; i++) {
		const struct given_option *given = &arguments->given[i];
		if (given->option->name)
			fprintf(out, " --%s%s%s", given->option->name, *given->value ? " " : "",
				given->value);
	}
	for (size_t i = 0; i < arguments->operand_count; i++)
		fprintf(out, "%s %s", i ? "" : " --", arguments->operands[i]);
	fclose(out);
	return allocated(line);
}

static int open_live(struct session *session, const struct arguments *arguments,
		     struct unspool_live_opts options, struct unspool_open_opts common)
{
	char child[16], *line = command_line(arguments);
	snprintf(child, sizeof child, "%d", session->child);
	options.pids = options.flags & UNSPOOL_LIVE_FROM_EXEC ? child : options.pids;
	options.command = line;
	options.program = session->command ? session->command[0] : NULL;
	common.pids = common.events = NULL; // here these say what to record, and filter nothing
	common.labels = NULL;
	common.sysroot = NULL; // $SYSROOT is of some other machine
	common.progress = NULL;
	allow_all_descriptors();
	int status = status_of(unspool_open_live(&options, &common, &session->recording));
	free(line);
	return status;
}

int open_session(struct session *session, const struct arguments *arguments,
		 struct unspool_open_opts common, enum command_streams streams)
{
	struct unspool_live_opts options = live_options(arguments);
	*session =
		(struct session){ .command = arguments->operand_count ? arguments->operands : NULL,
				  .gate = -1 };
	if (session->command && !prepare_command(session, streams)) {
		print_message("cannot run %s: %s", session->command[0], strerror(errno));
		return STATUS_FAILED;
	}
	catch_signals();
	int status = open_live(session, arguments, options, common);
	running = session->recording;
	if (running && was_interrupted)
		unspool_stop(running);
	return status;
}

static void close_gate(struct session *session)
{
	if (session->gate >= 0)
		close(session->gate);
	session->gate = -1;
}

int start_command(struct session *session)
{
	int number = 0;
	if (!session->command)
		return STATUS_DONE;
	bool has_failed = open_gate(session) &&
			  recv(session->gate, &number, sizeof number, MSG_WAITALL) == sizeof number;
	close_gate(session);
	if (!has_failed)
		return STATUS_DONE;
	print_message("cannot run %s: %s", session->command[0], strerror(number));
	return number == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}

// It is left unreaped, so that its number stays its own for the signal handler.
static siginfo_t wait_for_command(const struct session *session, int flags)
{
	siginfo_t end = { 0 };
	waitid(P_PID, session->child, &end, WEXITED | WNOWAIT | flags);
	return end;
}

int end_session(struct session *session, int status)
{
	running = NULL;
	unspool_close(session->recording);
	close_gate(session);
	if (!session->child)
		return status;
	// A failure of ours is no reason to cut the command's work short.
	bool is_ended_by_us = status == STATUS_DONE && !was_interrupted &&
			      !wait_for_command(session, WNOHANG).si_pid;
	if (is_ended_by_us)
		kill(session->child, SIGTERM);
	siginfo_t end = wait_for_command(session, 0);
	child_pid = 0;
	waitpid(session->child, NULL, 0);
	if (status != STATUS_DONE ||
	    (is_ended_by_us && end.si_code == CLD_KILLED && end.si_status == SIGTERM))
		return status;
	return end.si_code == CLD_EXITED ? end.si_status : STATUS_OF_SIGNAL + end.si_status;
}
