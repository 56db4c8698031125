// A stand-in for addr2line.
#include "cli/command/symbolize/symbolize.h"

#include <ctype.h>
#include <errno.h>
#include <poll.h>
#include <unistd.h>

#define BATCH_SIZE (1 << 17)
#define INPUT_SIZE (1 << 20) // also the longest line

struct session {
	struct unspool_symbolizer *symbolizer;
	uint64_t section_address, section_size; // that addresses count from, and have to be in
	struct unspool_error *error;
	size_t count; // of questions that wait for their answers
	struct question questions[BATCH_SIZE];
	uint64_t addresses[BATCH_SIZE];
	struct printer printer;
	char input[INPUT_SIZE + 1];
};

static bool has_failed(const struct session *session)
{
	return session->error || session->printer.failure;
}

static void answer_questions(struct session *session)
{
	session->printer.batch++;
	if (!has_failed(session))
		session->error = unspool_symbolize(session->symbolizer, session->addresses,
						   session->count, print_place, &session->printer);
	flush_printer(&session->printer);
	session->count = 0;
}

// "NAME", or "NAME+OFFSET" with the "/SIZE" that the kernel's traces add.
static bool find_symbol(struct session *session, char *text, uint64_t *address)
{
	char *plus = strrchr(text, '+');
	uint64_t offset = 0, size;
	if (plus && isdigit((unsigned char)plus[1 + strspn(plus + 1, " ")])) {
		offset = strtoull(plus + 1, NULL, 0);
		for (*plus = '\0'; plus > text && plus[-1] == ' ';)
			*--plus = '\0';
	}
	struct unspool_error *error =
		unspool_symbolizer_find_symbol(session->symbolizer, text, address, &size);
	*address += error ? 0 : offset;
	bool is_found = !error;
	if (error && unspool_error_code(error) != UNSPOOL_ERROR_NOT_FOUND && !session->error)
		session->error = error;
	else
		unspool_error_free(error);
	return is_found;
}

// As in addr2line, a word such as "add" is a number, and "add+0" is a name.
static bool take_address(const char *text, uint64_t *address)
{
	char *end;
	*address = strtoull(text, &end, 16);
	return isdigit((unsigned char)*text) || (isxdigit((unsigned char)*text) && !*end);
}

static void add_question(struct session *session, struct question question, uint64_t address)
{
	session->questions[session->count] = question;
	session->addresses[session->count] = address;
	if (++session->count == BATCH_SIZE)
		answer_questions(session);
}

static void ask_address(struct session *session, uint64_t address)
{
	add_question(session, (struct question){ address, address < session->section_size },
		     address + session->section_address);
}

static void ask(struct session *session, char *text)
{
	if (strncmp(text, "\xef\xbb\xbf", 3) == 0) // a byte order mark
		text += 3;
	while (isspace((unsigned char)*text))
		text++;
	for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);)
		*--end = '\0';
	uint64_t address = 0;
	if (take_address(text, &address))
		return ask_address(session, address);
	// perf sends a comma to mark the end of each answer.
	bool is_found = *text && *text != ',' && find_symbol(session, text, &address);
	add_question(session, (struct question){ address, is_found }, address);
}

// Whether a line is nothing but an address, as all are that come in bulk. strtoull() would take a
// tenth of the run.
static bool is_plain_address(const char *line, size_t size, uint64_t *address)
{
	static const uint8_t digit_plus_one[256] = {
		['0'] = 1, 2,  3,  4,  5,  6,	       7,  8,  9,  10, ['A'] = 11,
		12,	   13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16,
	};
	size_t first = size > 2 && line[0] == '0' && line[1] == 'x' ? 2 : 0;
	uint64_t value = 0;
	for (size_t i = first; i < size; i++) {
		uint8_t digit = digit_plus_one[(uint8_t)line[i]];
		if (!digit)
			return false;
		value = value << 4 | (digit - 1);
	}
	*address = value;
	return size && size - first <= 16;
}

// Asks the whole lines among `size` bytes of input, and returns how many bytes are left.
static size_t ask_lines(struct session *session, size_t size)
{
	char *line = session->input, *end = line + size;
	for (char *newline; (newline = memchr(line, '\n', end - line)); line = newline + 1) {
		uint64_t address;
		*newline = '\0';
		if (is_plain_address(line, newline - line, &address))
			ask_address(session, address);
		else
			ask(session, line);
	}
	// Of a line that is too long, only the start counts.
	size_t left = end - line == INPUT_SIZE ? INPUT_SIZE / 2 : end - line;
	memmove(session->input, line, left);
	return left;
}

static bool has_input(int milliseconds)
{
	return poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, milliseconds) > 0;
}

// Whoever writes may be waiting for an answer, so all are given before we wait for more. Returns 0
// or an errno value.
static int ask_standard_input(struct session *session)
{
	size_t left = 0;
	while (!has_failed(session)) {
		if (session->count && !has_input(0))
			answer_questions(session);
		ssize_t size = read(STDIN_FILENO, session->input + left, INPUT_SIZE - left);
		if (size == 0)
			break;
		if (size > 0)
			left = ask_lines(session, left + size);
		else if (errno == EAGAIN)
			has_input(-1);
		else if (errno != EINTR)
			return errno;
	}
	session->input[left] = '\0';
	if (left)
		ask(session, session->input);
	return 0;
}

static uint64_t flags_of(const struct arguments *arguments)
{
	bool demangles = argument(arguments, "demangle") && argument(arguments, "functions") &&
			 strcmp(argument(arguments, "demangle"), "none") != 0;
	// Without -i, addr2line still names the innermost inlined function.
	return (demangles ? UNSPOOL_SYMBOLIZER_PARAMETERS : UNSPOOL_SYMBOLIZER_NO_DEMANGLE) |
	       (argument(arguments, "no-debuginfod") ? UNSPOOL_SYMBOLIZER_NO_DEBUGINFOD : 0);
}

static struct unspool_error *open_session(const struct arguments *arguments,
					  struct session *session)
{
	struct unspool_open_opts common = open_options(arguments);
	struct unspool_symbolizer_opts options = {
		.size = sizeof options,
		.flags = flags_of(arguments),
		.threads = common.threads,
		.sysroot = common.sysroot,
		.search = common.search,
		.warning = print_warning,
	};
	const char *path = argument(arguments, "exe"), *section = argument(arguments, "section");
	uint64_t pid = argument_count(arguments, "process", 0);
	if (argument(arguments, "process") && (path || section || !pid || pid > INT32_MAX))
		exit_with_usage(arguments->command,
				"--process needs a process id, and goes with neither -e nor -j");
	struct unspool_error *error =
		pid ? unspool_symbolizer_open_process((int32_t)pid, &options, &session->symbolizer)
		    : unspool_symbolizer_open(path ? path : "a.out", &options,
					      &session->symbolizer);
	if (!error && section)
		error = unspool_symbolizer_find_section(session->symbolizer, section,
							&session->section_address,
							&session->section_size);
	return error;
}

static void set_layout(const struct arguments *arguments, struct session *session)
{
	struct printer *printer = &session->printer;
	printer->shows_addresses = argument(arguments, "addresses");
	printer->shows_functions = argument(arguments, "functions");
	printer->shows_inlines = argument(arguments, "inlines");
	printer->is_pretty = argument(arguments, "pretty-print");
	printer->strips_folders = argument(arguments, "basenames");
	printer->address_digits = 2 * (int)unspool_symbolizer_address_size(session->symbolizer);
	printer->questions = session->questions;
}

static int run_session(const struct arguments *arguments, struct session *session)
{
	set_layout(arguments, session);
	for (size_t i = 0; i < arguments->operand_count; i++)
		ask(session, arguments->operands[i]);
	int unread = arguments->operand_count ? 0 : ask_standard_input(session);
	answer_questions(session);
	int status = status_of(session->error), unwritten = session->printer.failure;
	if (unread)
		print_message("cannot read standard input: %s", strerror(unread));
	else if (unwritten && unwritten != EPIPE)
		print_message("cannot write the output: %s", strerror(unwritten));
	else
		return status;
	return STATUS_FAILED;
}

static int run(const struct arguments *arguments)
{
	if (argument(arguments, "version")) {
		printf("unspool %s\n", unspool_version());
		return finish_printing();
	}
	// It lasts as long as the process, since freeing its tables would take a tenth of the run.
	static struct session *volatile session;
	session = allocated(calloc(1, sizeof *session));
	session->section_size = UINT64_MAX;
	struct unspool_error *error = open_session(arguments, session);
	return error ? status_of(error) : run_session(arguments, session);
}

static const struct cli_option options[] = {
	{ "exe", 'e', "FILE", "the program, library or object file (default a.out)" },
	{ "process", 0, "PID", "a running process instead, with its run-time addresses",
	  VALUE_COUNT },
	{ "addresses", 'a', NULL, "show each address before its answer" },
	{ "functions", 'f', NULL, "show the names of functions" },
	{ "inlines", 'i', NULL, "show the functions that the code was inlined into" },
	{ "demangle", 'C', "STYLE", "demangle names; any STYLE but none means all",
	  .is_value_optional = true },
	{ "pretty-print", 'p', NULL, "put each function on one line with its place" },
	{ "basenames", 's', NULL, "leave out folders" },
	{ "section", 'j', "NAME", "addresses count from the start of this section" },
	{ "jobs", 0, "N", "threads to use (default: one for each CPU)", VALUE_COUNT },
	SYSROOT_OPTIONS,
	SEARCH_OPTIONS,
	// addr2line takes these, and here they make no difference.
	{ "target", 'b', "NAME", NULL },
	{ "recurse-limit", 'R', NULL, NULL },
	{ "no-recurse-limit", 'r', NULL, NULL },
	{ "version", 'v', NULL, NULL },
	{ "version", 'V', NULL, NULL },
	{ 0 },
};

const struct command symbolize_command = {
	.name = "symbolize",
	.summary = "turn addresses into functions and lines, as addr2line does",
	.usage = "[OPTION]... [ADDRESS | NAME[+OFFSET]]...",
	.description =
		"Shows the source line of each hexadecimal address or symbol. With none given, it\n"
		"reads them from standard input, one on a line, and answers as they come.\n"
		"A link to unspool that is called addr2line runs this command.\n",
	.examples = "unspool symbolize -e ./program -fiC 0x1a2b\n"
		    "unspool symbolize -e ./program -afp main+0x10\n"
		    "unspool symbolize --process 4242 -fip 0x7f3a1c0a52e0\n",
	.options = options,
	.run = run,
};
