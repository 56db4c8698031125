#include <sys/ioctl.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#include "cli/session.h"

#define ENTER_SCREEN "\033[?1049h\033[?25l\033[?7l" // its own page, no cursor, no wrapping
#define LEAVE_SCREEN "\033[?7h\033[?25h\033[?1049l"
#define MIN_PERCENT_IN_A_TREE 1
#define ROWS_IN_A_PIPE 20
#define HEADING_LINES 4 // the event, a blank, the titles, and how many more rows there are
#define MAX_WARNINGS 16
#define LIVE_SORT_KEYS "symbol dso comm pid tid cpu"
#define SHORTEST_WINDOW 0.001 // seconds
#define LONGEST_WINDOW 86400
#define TICK_SLACK 0.05 // seconds

static const char *const sort_keys[] = { "symbol", "dso", "comm", "pid", "tid", "cpu" };

struct top {
	struct destination out;
	const char *sort;
	size_t next_sort;
	double delay, drawn; // in seconds
	uint64_t limit;
	bool has_limit, is_tree, is_paused, wants_drawing;
	int status;

	bool has_screen, has_keyboard;
	struct termios keyboard; // as it was
	struct winsize size;
	char *warnings[MAX_WARNINGS]; // held back while the screen is ours
	size_t warning_count;
};

static void hold_warning(void *context, const char *message)
{
	struct top *top = context;
	if (top->warning_count < MAX_WARNINGS)
		top->warnings[top->warning_count++] = allocated(strdup(message));
}

static void enter_screen(struct top *top)
{
	top->has_screen = true;
	top->has_keyboard = tcgetattr(STDIN_FILENO, &top->keyboard) == 0;
	struct termios keys = top->keyboard;
	keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
	keys.c_cc[VMIN] = keys.c_cc[VTIME] = 0;
	keys.c_cc[VSUSP] = keys.c_cc[VQUIT] = _POSIX_VDISABLE; // either would leave the screen so
	if (top->has_keyboard)
		tcsetattr(STDIN_FILENO, TCSANOW, &keys);
	fputs(ENTER_SCREEN, stdout);
}

static void leave_screen(struct top *top)
{
	if (top->has_screen) {
		fputs(LEAVE_SCREEN, stdout);
		fflush(stdout);
	}
	if (top->has_keyboard)
		tcsetattr(STDIN_FILENO, TCSANOW, &top->keyboard);
	top->has_screen = top->has_keyboard = false;
	for (size_t i = 0; i < top->warning_count; i++) {
		print_warning(NULL, top->warnings[i]);
		free(top->warnings[i]);
	}
	top->warning_count = 0;
}

// False to quit.
static bool read_keys(struct top *top)
{
	for (char key; top->has_keyboard && read(STDIN_FILENO, &key, 1) == 1;) {
		if (key == 'q' || key == 'Q')
			return false;
		if (key == 's') {
			top->next_sort =
				(top->next_sort + 1) % (sizeof sort_keys / sizeof *sort_keys);
			top->sort = sort_keys[top->next_sort];
		}
		top->is_tree = key == 't' ? !top->is_tree : top->is_tree && key != 's';
		top->is_paused = key == ' ' && !top->is_paused;
		top->wants_drawing = true;
	}
	return true;
}

static void measure_screen(struct top *top)
{
	struct winsize size;
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || !size.ws_row || !size.ws_col)
		size = (struct winsize){ .ws_row = 24, .ws_col = 80 };
	top->wants_drawing |= size.ws_row != top->size.ws_row || size.ws_col != top->size.ws_col;
	top->size = size;
}

static struct unspool_error *write_report(const struct top *top, struct unspool_window *window,
					  uint64_t columns, uint64_t limit, FILE *out)
{
	struct unspool_report_opts options = {
		.size = sizeof options,
		.flags = top->out.color | (top->is_tree ? UNSPOOL_REPORT_TREE : 0),
		.columns = columns,
		.limit = top->has_limit ? top->limit : limit,
		.sort = top->sort,
		.min_percent = top->is_tree ? MIN_PERCENT_IN_A_TREE : 0,
	};
	return unspool_window_report(window, &options, out);
}

// Each line is written over the old one, which does not flicker as clearing the screen would.
static void paint(const struct top *top, const char *report, int room)
{
	fputs("\033[H", stdout);
	for (; *report && room > 0; room--) {
		int length = (int)strcspn(report, "\n");
		printf("\033[K%.*s\n", length, report);
		report += length + (report[length] == '\n');
	}
	printf("\033[m\033[J\033[%dH", top->size.ws_row - !!top->warning_count);
	if (top->warning_count)
		printf("%.*s\n", top->size.ws_col, top->warnings[0]);
	printf("q quit  s sort  t %s  space %s", top->is_tree ? "table" : "tree",
	       top->is_paused ? "resume" : "pause");
}

static struct unspool_error *draw(const struct top *top, struct unspool_window *window)
{
	char *report = NULL;
	size_t size;
	int room = top->size.ws_row - 1 - !!top->warning_count;
	FILE *memory = allocated(open_memstream(&report, &size));
	struct unspool_error *error =
		write_report(top, window, top->size.ws_col,
			     room > HEADING_LINES ? room - HEADING_LINES : 1, memory);
	fclose(memory);
	if (!error)
		paint(top, allocated(report), room);
	free(report);
	return error;
}

static int update(void *context, struct unspool_window *window, int is_last)
{
	struct top *top = context;
	if (!read_keys(top))
		return 1;
	if (top->has_screen)
		measure_screen(top);
	bool is_due = !top->is_paused && seconds_now() - top->drawn >= top->delay - TICK_SLACK;
	if (!is_due && !top->wants_drawing && !is_last)
		return 0;
	top->drawn = seconds_now();
	top->wants_drawing = false;
	if (is_last) // so that the last report stays in sight
		leave_screen(top);
	struct unspool_error *error = top->has_screen ? draw(top, window)
						      : write_report(top, window, top->out.columns,
								     ROWS_IN_A_PIPE, stdout);
	if (!top->has_screen && !is_last)
		putchar('\n');
	if (!error)
		return fflush(stdout);
	leave_screen(top);
	top->status = status_of(error);
	return 1;
}

static int watch(struct top *top, struct unspool_recording *recording, double span, bool has_screen)
{
	struct unspool_watch_opts options = { sizeof options, (uint64_t)(span * 1e9), update, top };
	if (has_screen)
		enter_screen(top);
	else
		leave_screen(top); // for the warnings so far
	top->drawn = seconds_now();
	struct unspool_error *error = unspool_watch(recording, &options);
	leave_screen(top);
	int status = status_of(error);
	return status == STATUS_DONE ? top->status : status;
}

static int run(const struct arguments *arguments)
{
	struct top top = {
		.sort = argument_list(arguments, "sort"),
		.delay = argument_real(arguments, "delay", 1),
		.limit = argument_count(arguments, "limit", 0),
		.has_limit = argument(arguments, "limit"),
		.is_tree = argument(arguments, "tree"),
	};
	double span = argument_real(arguments, "window", 0);
	if (argument(arguments, "window") && (span < SHORTEST_WINDOW || span > LONGEST_WINDOW))
		exit_with_usage(arguments->command, "--window is from %g to %d seconds",
				SHORTEST_WINDOW, LONGEST_WINDOW);
	if (top.is_tree)
		warn_if_given(arguments, "limit", "a tree");
	if (!open_destination(&top.out, NULL))
		return STATUS_FAILED;
	bool has_screen = top.out.columns && !is_terminal_dumb();
	struct unspool_open_opts common = open_options(arguments);
	common.warning = hold_warning;
	common.context = &top;
	struct session session;
	int status = open_session(&session, arguments, common,
				  has_screen ? STREAMS_BUT_TERMINAL : STREAMS_ALL);
	if (status == STATUS_DONE)
		status = start_command(&session);
	if (status == STATUS_DONE)
		status = watch(&top, session.recording, span, has_screen);
	leave_screen(&top);
	return end_session(&session, status);
}

static const struct cli_option options[] = {
	SAMPLING_OPTIONS,
	{ "sort", 's', "KEYS", "group by any of " LIVE_SORT_KEYS, VALUE_CHOICES, LIVE_SORT_KEYS },
	TREE_OPTION,
	{ "limit", 'n', "N", "rows to show; 0 is all (default: as many as fit)", VALUE_COUNT },
	{ "delay", 0, "SECONDS", "between updates (default: 1)", VALUE_SECONDS },
	{ "window", 0, "SECONDS", "how far back to look (default: 5)", VALUE_SECONDS },
	PATTERN_OPTIONS,
	NAME_OPTIONS,
	SEARCH_OPTIONS,
	{ 0 },
};

const struct command top_command = {
	.name = "top",
	.summary = "show the hot spots live",
	.usage = "[OPTION]... [-p PID | --cgroup PATH | -a] [--] [COMMAND]",
	.description =
		"Samples as `record` does, by default the whole machine, and shows the report of\n"
		"the last seconds. Keys: q quits, s sorts by the next key, t shows the tree, and\n"
		"space pauses. Without a terminal, it prints one report after another.\n",
	.examples = "unspool top\n"
		    "unspool top -p 1234 --sort tid,symbol\n",
	.options = options,
	.stops_at_operand = true,
	.runs_long = true,
	.run = run,
};
