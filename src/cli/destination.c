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
	const char *no_color = getenv("NO_COLOR"), *columns = getenv("COLUMNS");
	if (!isatty(STDOUT_FILENO))
		return;
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col)
		destination->columns = size.ws_col;
	else
		destination->columns =
			columns && strtol(columns, NULL, 10) > 0 ? strtol(columns, NULL, 10) : 80;
	if (!(no_color && *no_color) && !is_terminal_dumb())
		destination->color = UNSPOOL_OUTPUT_COLOR;
}

static mode_t mode_of_new_file(void)
{
	mode_t mask = umask(0);
	umask(mask);
	return 0666 & ~mask;
}

int cannot_write(const char *path)
{
	int number = errno;
	print_message("cannot write %s: %s", is_standard_output(path) ? "the output" : path,
		      strerror(number));
	return STATUS_FAILED;
}

FILE *create_beside(const char *path, char **target, char **temporary)
{
	*target = access(path, F_OK) == 0 ? realpath(path, NULL) : strdup(path);
	if (!*target)
		return NULL;
	char *name = formatted("%s.XXXXXX", *target);
	int fd = mkostemp(name, O_CLOEXEC);
	if (fd < 0) {
		free(name);
		return NULL;
	}
	*temporary = name;
	return fdopen(fd, "w");
}

// `old` is NULL if there is no file yet.
static FILE *open_beside(struct destination *destination, const struct stat *old)
{
	if (old && access(destination->path, W_OK) != 0)
		return NULL;
	FILE *file =
		create_beside(destination->path, &destination->target, &destination->temporary);
	if (destination->temporary)
		remove_on_any_exit(destination->temporary);
	if (file)
		fchmod(fileno(file), old ? old->st_mode & 0777 : mode_of_new_file());
	return file;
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
	struct stat old;
	*destination = (struct destination){ .path = is_standard_output(path) ? NULL : path };
	if (!destination->path)
		look_at_terminal(destination);
	destination->file = is_stream(path)
				    ? open_stream(path)
				    : open_beside(destination, stat(path, &old) == 0 ? &old : NULL);
	if (!destination->file) {
		cannot_write(path);
		discard(destination);
	}
	return destination->file;
}

// A write that failed earlier may have left nothing to flush.
static bool flush(FILE *file)
{
	return fflush(file) == 0 && !ferror(file);
}

int close_destination(struct destination *destination, int status)
{
	bool is_wanted = status == STATUS_DONE || status == STATUS_LIMIT_PASSED;
	bool is_written = flush(destination->file);
	if (destination->path)
		is_written &= fclose(destination->file) == 0;
	if (is_wanted && is_written && destination->temporary)
		is_written = rename(destination->temporary, destination->target) == 0;
	if (is_wanted && !is_written && errno != EPIPE)
		status = cannot_write(destination->path);
	discard(destination);
	return status;
}

int finish_printing(void)
{
	return flush(stdout) || errno == EPIPE ? STATUS_DONE : cannot_write(NULL);
}

int write_from_recordings(const struct arguments *arguments, size_t first, const char *path,
			  recording_writer *write)
{
	struct unspool_recording *recording;
	struct destination destination;
	refuse_to_replace_inputs(arguments, first, path);
	int status = status_of(open_recordings(arguments, first, &recording));
	if (status == STATUS_DONE && !open_destination(&destination, path))
		status = STATUS_FAILED;
	else if (status == STATUS_DONE)
		status = close_destination(&destination,
					   status_of(write(arguments, recording, &destination)));
	unspool_close(recording);
	return status;
}
