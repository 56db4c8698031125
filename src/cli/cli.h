// The unspool command. It parses arguments, calls the public API and prints; nothing more.
#pragma once

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unspool/unspool.h>

enum exit_status {
	STATUS_DONE = 0,
	STATUS_FAILED = 1,
	STATUS_USAGE = 2,
	STATUS_LIMIT_PASSED = 3,
};

// What a value has to be. Anything else is wrong usage.
enum value_kind {
	VALUE_TEXT, // not an empty one, as from a shell variable that is not set
	VALUE_ANY,
	VALUE_COUNT,
	VALUE_HEX,
	VALUE_SECONDS,
	VALUE_PERCENT,
	VALUE_CHOICE,  // one of the option's choices, in any case
	VALUE_CHOICES, // a list of them
};

// Options come in arrays that end with a zeroed one. Each has a long name, a letter, or both.
struct cli_option {
	const char *name;
	char letter;
	const char *value; // what to call its value in the help; NULL if it takes none
	const char *help;  // NULL hides it
	enum value_kind kind;
	const char *choices;	// values for completion, with spaces between
	const char *same_as;	// the option that it stands for, when it has a value
	bool is_value_optional; // and then only given as --name=VALUE
};

// Options that some commands list by themselves, without the rest of their group.
// clang-format off
#define JSON_OPTION { "json", 0, NULL, "write JSON" }
#define TREE_OPTION { "tree", 0, NULL, "show all calls, from the entry points down" }
#define STITCH_OPTION { "stitch", 0, NULL, "complete cut stacks from whole ones that agree" }
#define KEEP_PRIVATE_OPTION \
	{ "keep-private", 0, NULL, "keep the command's arguments, and log messages" }
#define NO_COMPRESS_OPTION \
	{ "no-compress", 0, NULL, "for a perf or hotspot that was built without zstd" }
#define NAME_OPTIONS \
	{ "no-inline", 0, NULL, "leave out inlined calls" }, \
	{ "no-demangle", 0, NULL, "keep the linker's names" }
#define PATTERN_OPTIONS \
	{ "focus", 0, "RE", "only stacks with a frame whose name matches" }, \
	{ "ignore", 0, "RE", "no stacks with such a frame" }, \
	{ "hide", 0, "RE", "take such frames out; their callers get their cost" }
#define SYSROOT_OPTIONS \
	{ "sysroot", 0, "DIR", "the recorded machine's root (also --symfs, $SYSROOT)", VALUE_ANY }, \
	{ "symfs", 0, "DIR", .same_as = "sysroot" }
#define SEARCH_OPTIONS \
	{ "search", 0, "DIR", "look for binaries and debug files anywhere below DIR" }, \
	{ "no-debuginfod", 0, NULL, "ignore $DEBUGINFOD_URLS" }
// clang-format on

enum option_groups {
	TAKES_OUTPUT = 1 << 0,	// -o
	TAKES_INPUT = 1 << 1,	// -i, -j
	TAKES_FILTERS = 1 << 2, // which samples count
	TAKES_NAMING = 1 << 3,	// how frames are named and weighed
	TAKES_FILES = 1 << 4,	// where binaries are looked for
	TAKES_TRACES = 1 << 5,	// a trace outside perf.data, in place of a recording
	TAKES_ALL = (1 << 6) - 1,
};

struct arguments;

struct command {
	const char *name;
	const char *summary;	 // one line
	const char *usage;	 // what follows the name
	const char *description; // lines of at most 80 columns
	const char *examples;	 // a command on each line
	const struct cli_option *options;
	unsigned groups;
	const char *ignores; // the names of options in those groups that it warns of
	// Everything from the first operand on is an operand, as for a command to run.
	bool stops_at_operand;
	bool runs_long;	   // It runs beside other programs, so memory matters more than speed.
	unsigned replaces; // the kinds of enum unspool_file_kind that its output may take the place
			   // of
	int usage_status;  // if not STATUS_USAGE, as for a stand-in for another tool
	int (*run)(const struct arguments *arguments);
};

extern const struct command report_command, export_command, view_command, script_command,
	info_command, doctor_command, diff_command, annotate_command, trace_command, record_command,
	top_command, pack_command, symbolize_command, stacktrace_command;

// NULL-terminated, in the order that the help lists them.
extern const struct command *const commands[];

// NULL if there is none.
const struct command *command_named(const char *name);

// arguments.c

struct given_option {
	const struct cli_option *option;
	const char *value; // "" if it has none
	size_t operands_before;
	// Of all the times that the option was given. Made on first use, and only for the last.
	const char **values;
	char *list;
};

struct arguments {
	const struct command *command;
	struct given_option *given;
	size_t given_count;
	char **operands; // NULL-terminated
	size_t operand_count;
};

// By letter, if one is given; NULL if the command has no such option.
const struct cli_option *find_option(const struct command *command, const char *name, size_t length,
				     char letter);
// Exits on wrong usage, and after printing the help.
struct arguments parse_arguments(const struct command *command, int count, char **words);
void free_arguments(struct arguments *arguments);

// values.c. What these give lives as long as the arguments.

// `words` have spaces between them. Case makes no difference.
bool is_one_of(const char *word, const char *words);
// Exits on wrong usage.
void check_value(const struct command *command, const struct cli_option *option, const char *value);
// The last value given for an option, "" if it takes none, or NULL if it was not given.
const char *argument(const struct arguments *arguments, const char *name);
// The same, for where a user might expect two values both to count. Exits if there are two.
const char *argument_once(const struct arguments *arguments, const char *name);
// All values given for an option, NULL-terminated.
const char *const *argument_values(const struct arguments *arguments, const char *name);
// The same, joined by commas; NULL if there are none.
const char *argument_list(const struct arguments *arguments, const char *name);
uint64_t argument_count(const struct arguments *arguments, const char *name, uint64_t otherwise);
double argument_real(const struct arguments *arguments, const char *name, double otherwise);
// Whether the option was given, and its value is one of `words`.
bool argument_is(const struct arguments *arguments, const char *name, const char *words);
// For options that have no effect. `names` have spaces between them.
void warn_if_given(const struct arguments *arguments, const char *names, const char *to_what);

// options.c

struct option_group {
	enum option_groups flag;
	const char *title;
	const struct cli_option *options;
};

// Ends with a zeroed one.
extern const struct option_group option_groups[];

// What the common options say.
struct unspool_open_opts open_options(const struct arguments *arguments);
// Opens one recording with the common options.
struct unspool_error *open_recording(const struct arguments *arguments, const char *path,
				     struct unspool_recording **out);
// Opens the operands from `first` on, and those of -i, as one; perf.data if there are none.
struct unspool_error *open_recordings(const struct arguments *arguments, size_t first,
				      struct unspool_recording **out);

// help.c

void print_main_help(FILE *to);
void print_command_help(const struct command *command);

// complete.c

// What the last of `words` could become: a word, a tab and its help on each line. Nothing where it
// may be a file.
void print_completions(int count, char **words);

// shrinking.c

void survive_shrinking_files(void);

// heap.c

void prefer_huge_pages(void);
void prefer_small_heap(void);

// messages.c

// Text from the command line is made printable on its way out.
void print_message(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void exit_with_usage(const struct command *command, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
// Exits if `block` is NULL.
void *allocated(void *block);
// The caller frees it. Exits if memory ran out.
char *formatted(const char *format, ...) __attribute__((format(printf, 1, 2)));
// Prints and frees the error, and gives the exit status for it. Accepts NULL.
int status_of(struct unspool_error *error);
// Whether $TERM says that the terminal takes no escape sequences.
bool is_terminal_dumb(void);
// By the monotonic clock.
double seconds_now(void);
// Callbacks for the library.
void print_warning(void *context, const char *message);
void show_progress(void *context, const char *stage, uint64_t done, uint64_t total);

// descriptors.c

// What named_descriptor() gives in place of a number.
#define NO_DESCRIPTOR (-1)
#define FOREIGN_DESCRIPTOR (-2) // of another process

// Keeps files that we open from taking the place of a closed standard descriptor.
void reserve_standard_descriptors(void);
// The descriptor that an output path stands for, as /dev/stderr does. NULL and "-" stand for 1.
int named_descriptor(const char *path);
bool is_standard_output(const char *path);
// Whether the path names no regular file to replace, but a descriptor, a FIFO or a device.
bool is_stream(const char *path);
// Opens such a path, and truncates nothing. It may give `stdout`. NULL with errno on failure.
FILE *open_stream(const char *path);

// refusals.c. These exit on wrong usage.

// Refuses to send `what`, which is not text, to a terminal.
void refuse_terminal(const struct arguments *arguments, const char *path, const char *what);
// Refuses a `path` that is that input, a file that an option names, an ELF file, or a recording of
// a kind that the command does not replace. Both may be NULL.
void refuse_to_replace(const struct arguments *arguments, const char *path, const char *input);
// The same for the recordings that open_recordings() would open.
void refuse_to_replace_inputs(const struct arguments *arguments, size_t first, const char *path);

// rotation.c

// Frees the name `path` for a new recording: what is there becomes PATH.old, unless it is empty and
// would displace something. What was PATH.old becomes `*displaced`, which is otherwise NULL. False
// with errno on failure.
bool rotate_recordings(const char *path, char **displaced);
// Deletes the displaced file if the new recording has samples, and frees the name. Accepts NULL.
void settle_displaced(char *displaced, bool has_new_samples);

// destination.c

// Where results go. A file appears under its name only once it is whole.
struct destination {
	FILE *file;
	const char *path; // NULL for standard output
	char *target, *temporary;
	uint64_t columns; // of the terminal; 0 if it is none
	uint64_t color;	  // UNSPOOL_OUTPUT_COLOR or 0
};

// Creates a file that only its owner can read, to be renamed to `*target` later. If `path` is a
// link, the target is what it leads to. The caller frees both names. NULL with errno on failure.
FILE *create_beside(const char *path, char **target, char **temporary);
// Prints why `path` cannot be written, by errno, and returns STATUS_FAILED.
int cannot_write(const char *path);
// Prints why not, if it fails.
bool open_destination(struct destination *destination, const char *path);
// Keeps the result unless `status` is a failure. Returns the final status.
int close_destination(struct destination *destination, int status);
// The exit status of a command that has only printed to `stdout`.
int finish_printing(void);

typedef struct unspool_error *recording_writer(const struct arguments *arguments,
					       struct unspool_recording *recording,
					       const struct destination *destination);

// The whole of most commands: opens the recordings from operand `first` on, and `path`, and writes.
int write_from_recordings(const struct arguments *arguments, size_t first, const char *path,
			  recording_writer *write);
