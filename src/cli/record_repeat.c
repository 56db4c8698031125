#include "cli/record_repeat.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define STATUS_OF_SIGNAL 128 // as in a shell
#define INCOMPLETE_ENDING ".incomplete"

struct series {
	const struct arguments *arguments;
	run_recorder *record;
	char *pattern;	 // The number goes into this name.
	uint64_t number; // This is the last that was tried.
	sigset_t signals, usual_mask;
	int interruption; // This is a signal, or 0.
};

// "a/main.data" gives "a/main-1.data". The caller frees it.
static char *numbered(const char *pattern, uint64_t number, const char *more)
{
	const char *name = basename(pattern), *dot = strrchr(name, '.');
	dot = dot && dot > name ? dot : strchr(name, '\0');
	return formatted("%.*s-%" PRIu64 "%s%s", (int)(dot - pattern), pattern, number, dot, more);
}

static bool is_taken(const char *pattern, uint64_t number, const char *more)
{
	struct stat file;
	char *path = numbered(pattern, number, more);
	bool is_there = lstat(path, &file) == 0;
	free(path);
	return is_there;
}

static char *next_path(struct series *series)
{
	do
		series->number++;
	while (is_taken(series->pattern, series->number, "") ||
	       is_taken(series->pattern, series->number, INCOMPLETE_ENDING));
	return numbered(series->pattern, series->number, "");
}

static void hold_signals(struct series *series)
{
	struct sigaction hangup;
	sigaction(SIGHUP, NULL, &hangup);
	sigemptyset(&series->signals);
	const int numbers[] = { SIGINT, SIGTERM, SIGCHLD, SIGUSR2 };
	for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
		sigaddset(&series->signals, numbers[i]);
	if (hangup.sa_handler != SIG_IGN) // else we are under nohup
		sigaddset(&series->signals, SIGHUP);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &series->signals, &series->usual_mask);
}

// Ctrl-C reaches the recorder by itself. What was sent to us alone is passed on.
static int wait_for_run(struct series *series, pid_t recorder)
{
	int end;
	while (waitpid(recorder, &end, WNOHANG) == 0) {
		siginfo_t details;
		int number = sigwaitinfo(&series->signals, &details);
		if (number < 0 || number == SIGCHLD || number == SIGUSR2)
			continue;
		series->interruption = number;
		if (number != SIGINT || details.si_code != SI_KERNEL)
			kill(recorder, number);
	}
	// A signal may have come to both of us, and have ended the run before we took ours.
	for (int number;
	     (number = sigtimedwait(&series->signals, NULL, &(struct timespec){ 0 })) > 0;)
		if (number != SIGCHLD && number != SIGUSR2)
			series->interruption = number;
	int status = WIFEXITED(end) ? WEXITSTATUS(end) : STATUS_OF_SIGNAL + WTERMSIG(end);
	return status || !series->interruption ? status : STATUS_OF_SIGNAL + series->interruption;
}

// Each run has a recorder of its own, so that no command inherits the limits and signal handling
// that recording an earlier one has set up.
static int run_once(struct series *series, const char *path)
{
	pid_t recorder = fork();
	if (recorder < 0) {
		print_message("cannot start a run: %s", strerror(errno));
		return STATUS_FAILED;
	}
	if (recorder)
		return wait_for_run(series, recorder);
	sigprocmask(SIG_SETMASK, &series->usual_mask, NULL);
	exit(series->record(series->arguments, path));
}

// It did less work than the others, so a pattern such as main-*.data must not find it.
static void set_aside(const struct series *series, const char *path)
{
	char *aside = numbered(series->pattern, series->number, INCOMPLETE_ENDING);
	if (rename(path, aside) == 0)
		print_message("the unfinished run is kept as %s", aside);
	free(aside);
}

static void check_usage(const struct arguments *arguments, const char *path, bool is_folder)
{
	if (!argument_count(arguments, "repeat", 0))
		exit_with_usage(arguments->command, "--repeat cannot be 0");
	if (!arguments->operand_count)
		exit_with_usage(arguments->command, "--repeat needs a command to run");
	if (!is_folder && is_stream(path))
		exit_with_usage(arguments->command, "--repeat writes files, so -o cannot be %s",
				path);
}

int record_repeatedly(const struct arguments *arguments, const char *path, run_recorder *record)
{
	struct stat file;
	bool is_folder =
		path[strlen(path) - 1] == '/' || (stat(path, &file) == 0 && S_ISDIR(file.st_mode));
	check_usage(arguments, path, is_folder);
	const char *name = !is_folder ? "" : *basename(path) ? "/perf.data" : "perf.data";
	struct series series = { arguments, record, formatted("%s%s", path, name) };
	uint64_t count = argument_count(arguments, "repeat", 0);
	if (count > 1 && is_taken(series.pattern, 1, ""))
		print_message("warning: earlier runs of that name stay; the new ones take the next "
			      "free numbers");
	hold_signals(&series);
	off_t input_start = lseek(STDIN_FILENO, 0, SEEK_CUR);
	int status = STATUS_DONE;
	for (uint64_t run = 0; run < count && status == STATUS_DONE; run++) {
		if (run && input_start >= 0) // Each run gets the same input, if that is a file.
			lseek(STDIN_FILENO, input_start, SEEK_SET);
		char *own = next_path(&series);
		status = run_once(&series, own);
		if (status != STATUS_DONE) {
			print_message("stopped in run %" PRIu64 " of %" PRIu64, run + 1, count);
			set_aside(&series, own);
		}
		free(own);
	}
	free(series.pattern);
	return status;
}
