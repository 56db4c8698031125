// Where results go: a terminal, a pipe, or a file that is replaced only by a whole new one.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"

// For the signal handler. A command has one unfinished file at a time.
static const char *volatile unfinished;

static void remove_unfinished(void)
{
	if (unfinished)
		unlink(unfinished);
}

static void die_cleanly(int number)
{
	remove_unfinished();
	signal(number, SIG_DFL);
	raise(number);
}

static void remove_on_any_exit(const char *path)
{
	static const int signals[] = { SIGHUP, SIGINT, SIGTERM };
	unfinished = path;
	atexit(remove_unfinished);
	for (size_t i = 0; i < sizeof signals / sizeof signals[0]; i++)
		if (signal(signals[i], die_cleanly) == SIG_IGN)
			signal(signals[i], SIG_IGN);
}

static void look_at_terminal(struct destination *destination)
{
	struct winsize size;
	const char *no_color = getenv("NO_COLOR"), *kind = getenv("TERM"),
		   *columns = getenv("COLUMNS");
	if (!isatty(STDOUT_FILENO))
		return;
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col)
		destination->columns = size.ws_col;
	else
		destination->columns =
			columns && strtol(columns, NULL, 10) > 0 ? strtol(columns, NULL, 10) : 80;
	if (!(no_color && *no_color) && !(kind && strcmp(kind, "dumb") == 0))
		destination->color = UNSPOOL_OUTPUT_COLOR;
}

static mode_t mode_of_new_file(void)
{
	mode_t mask = umask(0);
	umask(mask);
	return 0666 & ~mask;
}

// `old` is NULL if there is no file yet. A link is followed, so that it stays a link.
static FILE *open_beside(struct destination *destination, const struct stat *old)
{
	destination->target = old ? realpath(destination->path, NULL) : strdup(destination->path);
	if (!destination->target || (old && access(destination->target, W_OK) != 0))
		return NULL;
	char *temporary;
	if (asprintf(&temporary, "%s.XXXXXX", destination->target) < 0)
		return NULL;
	int fd = mkostemp(temporary, O_CLOEXEC);
	if (fd < 0) {
		free(temporary);
		return NULL;
	}
	destination->temporary = temporary;
	remove_on_any_exit(temporary);
	fchmod(fd, old ? old->st_mode & 0777 : mode_of_new_file());
	return fdopen(fd, "w");
}

static void discard(struct destination *destination)
{
	remove_unfinished();
	unfinished = NULL;
	free(destination->temporary);
	free(destination->target);
}

bool open_destination(struct destination *destination, const char *path)
{
	*destination = (struct destination){ .file = stdout };
	if (!path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0) {
		look_at_terminal(destination);
		return true;
	}
	struct stat old;
	bool exists = stat(path, &old) == 0;
	destination->path = path;
	destination->file = exists && !S_ISREG(old.st_mode)
				    ? fopen(path, "we")
				    : open_beside(destination, exists ? &old : NULL);
	if (!destination->file) {
		print_message("cannot write %s: %s", path, strerror(errno));
		discard(destination);
	}
	return destination->file;
}

int close_destination(struct destination *destination, int status)
{
	bool is_wanted = status == STATUS_DONE || status == STATUS_LIMIT_PASSED;
	bool is_written = (destination->path ? fclose : fflush)(destination->file) == 0;
	if (is_wanted && is_written && destination->temporary)
		is_written = rename(destination->temporary, destination->target) == 0;
	if (is_wanted && !is_written && errno != EPIPE) {
		print_message("cannot write %s: %s",
			      destination->path ? destination->path : "the output",
			      strerror(errno));
		status = STATUS_FAILED;
	}
	discard(destination);
	return status;
}

static bool is_same_file(const char *a, const char *b)
{
	struct stat first, second;
	return a && b && stat(a, &first) == 0 && stat(b, &second) == 0 && S_ISREG(first.st_mode) &&
	       first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

void refuse_to_replace(const struct arguments *arguments, const char *path, const char *recording)
{
	if (is_same_file(path, recording))
		exit_with_usage(arguments->command, "%s is the recording, and would be overwritten",
				path);
}

static void refuse_to_replace_input(const struct arguments *arguments, size_t first,
				    const char *path)
{
	const char *input = argument(arguments, "input");
	refuse_to_replace(arguments, path,
			  input || arguments->operand_count > first ? input : "perf.data");
	for (size_t i = first; i < arguments->operand_count; i++)
		refuse_to_replace(arguments, path, arguments->operands[i]);
}

int write_from_recordings(const struct arguments *arguments, size_t first, const char *path,
			  recording_writer *write)
{
	struct unspool_recording *recording;
	struct destination destination;
	refuse_to_replace_input(arguments, first, path);
	int status = status_of(open_recordings(arguments, first, &recording));
	if (status == STATUS_DONE && !open_destination(&destination, path))
		status = STATUS_FAILED;
	else if (status == STATUS_DONE)
		status = close_destination(&destination,
					   status_of(write(arguments, recording, &destination)));
	unspool_close(recording);
	return status;
}
