// All that goes to standard error: errors, warnings and the progress bar.
#include <stdarg.h>
#include <time.h>
#include <unistd.h>

#include "cli/cli.h"

#define BAR_WIDTH 24
#define QUIET_SECONDS 1.0
#define REDRAW_SECONDS 0.1

// There is one standard error, so there is one of these.
static struct {
	double started, drawn;
	bool is_checked, is_terminal, is_showing;
} bar;

static void clear_progress(void)
{
	if (bar.is_showing)
		fputs("\r\033[K", stderr);
	bar.is_showing = false;
}

bool is_terminal_dumb(void)
{
	const char *kind = getenv("TERM");
	return kind && strcmp(kind, "dumb") == 0;
}

double seconds_now(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void draw_progress(const char *stage, uint64_t done, uint64_t total)
{
	if (total) {
		double share = done < total ? (double)done / (double)total : 1;
		fprintf(stderr, "\r%s [%-*.*s] %3.0f%%\033[K", stage, BAR_WIDTH,
			(int)(share * BAR_WIDTH), "########################", 100 * share);
	} else if (done) {
		fprintf(stderr, "\r%s: %.0f MB\033[K", stage, (double)done / 1e6);
	} else {
		fprintf(stderr, "\r%s...\033[K", stage);
	}
	bar.is_showing = true;
}

void show_progress(void *context, const char *stage, uint64_t done, uint64_t total)
{
	(void)context;
	if (!bar.is_checked) {
		bar.is_terminal = isatty(STDERR_FILENO) && !is_terminal_dumb();
		bar.started = seconds_now();
		bar.is_checked = true;
	}
	if (!stage || !bar.is_terminal)
		return clear_progress();
	double now = seconds_now();
	if (now - bar.started >= QUIET_SECONDS && (now - bar.drawn >= REDRAW_SECONDS || !done)) {
		draw_progress(stage, done, total);
		bar.drawn = now;
	}
}

static void print_line(const char *format, va_list arguments)
{
	char line[4096];
	vsnprintf(line, sizeof line, format, arguments);
	for (char *at = line; *at; at++)
		if ((unsigned char)*at < ' ' || *at == '\x7f')
			*at = '?';
	clear_progress();
	fprintf(stderr, "unspool: %s\n", line);
}

void print_message(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	print_line(format, arguments);
	va_end(arguments);
}

void print_warning(void *context, const char *message)
{
	(void)context;
	print_message("warning: %s", message);
}

void exit_with_usage(const struct command *command, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	print_line(format, arguments);
	va_end(arguments);
	fprintf(stderr, "Run 'unspool %s%s--help' for help.\n", command ? command->name : "",
		command ? " " : "");
	exit(command && command->usage_status ? command->usage_status : STATUS_USAGE);
}

void *allocated(void *block)
{
	if (block)
		return block;
	print_message("out of memory");
	exit(STATUS_FAILED);
}

char *formatted(const char *format, ...)
{
	char *string;
	va_list arguments;
	va_start(arguments, format);
	int length = vasprintf(&string, format, arguments);
	va_end(arguments);
	return allocated(length < 0 ? NULL : string);
}

int status_of(struct unspool_error *error)
{
	if (!error)
		return STATUS_DONE;
	enum unspool_error_code code = unspool_error_code(error);
	// The reader of our output has seen enough, as `head` does.
	if (code != UNSPOOL_ERROR_STOPPED)
		print_message("%s", unspool_error_message(error));
	unspool_error_free(error);
	return code == UNSPOOL_ERROR_STOPPED ? STATUS_DONE
	       : code == UNSPOOL_ERROR_USAGE ? STATUS_USAGE
					     : STATUS_FAILED;
}
