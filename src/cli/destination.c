// Where results go: a terminal, a pipe, or a file that is replaced only by a whole new one.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/trace_files.h"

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

bool is_standard_output(const char *path)
{
	return !path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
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
	*destination = (struct destination){ .file = stdout };
	if (is_standard_output(path)) {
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

void refuse_terminal(const struct arguments *arguments, const char *path, const char *what)
{
	if (is_standard_output(path) && isatty(STDOUT_FILENO))
		exit_with_usage(arguments->command, "%s is not text; say where it goes, with -o",
				what);
}

static bool is_read_as(const struct stat *output, const char *input)
{
	struct stat file;
	return input &&
	       (strcmp(input, "-") == 0 ? fstat(STDIN_FILENO, &file) : stat(input, &file)) == 0 &&
	       file.st_dev == output->st_dev && file.st_ino == output->st_ino;
}

void refuse_to_replace(const struct arguments *arguments, const char *path, const char *input)
{
	struct stat output;
	if (is_standard_output(path) || stat(path, &output) != 0 || !S_ISREG(output.st_mode))
		return;
	bool is_read = is_read_as(&output, input);
	for (size_t i = 0; i < arguments->given_count; i++) {
		const char *kind = arguments->given[i].option->value;
		is_read |= kind && strcmp(kind, "FILE") == 0 &&
			   is_read_as(&output, arguments->given[i].value);
	}
	if (is_read)
		exit_with_usage(arguments->command, "%s is an input, and would be overwritten",
				path);
}

static void refuse_to_replace_input(const struct arguments *arguments, size_t first,
				    const char *path)
{
	bool is_named = argument(arguments, "input") || arguments->operand_count > first ||
			names_trace_files(arguments);
	refuse_to_replace(arguments, path, is_named ? NULL : "perf.data");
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
