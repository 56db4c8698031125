// A stand-in for elfutils' eu-stacktrace. What scripts may read of it is the same: its options, its
// exit statuses, its banner and its summary.
#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>
#include <unspool/stacktrace.h>

#include "cli/cli.h"

#define STATUS_INTERRUPTED 1
#define STATUS_IO_ERROR 2
#define STATUS_BAD_USAGE 64
#define INTERRUPTS_TO_STOP 3

enum verbosity {
	QUIET,
	VERBOSE,
	DEBUG,
};

struct run {
	enum verbosity verbosity;
	const char *output; // NULL for standard output
	struct stat opened_output;
	bool has_heading;
	uint64_t samples, lost, processes;
};

static volatile sig_atomic_t interrupts;

// Ctrl-C reaches the recorder too, which then has to drain its pipe through us.
static void on_interrupt(int signal)
{
	static const char notice[] = "unspool: waiting for the input to end; interrupt twice more "
				     "to stop at once\n";
	(void)signal;
	if (++interrupts >= INTERRUPTS_TO_STOP)
		_exit(STATUS_INTERRUPTED);
	if (interrupts == 1)
		(void)!write(STDERR_FILENO, notice, sizeof notice - 1);
}

static void on_opened(void *context)
{
	struct run *run = context;
	if (run->output)
		stat(run->output, &run->opened_output);
	fputs("\n=== starting eu-stacktrace ===\n", stderr);
}

static void print_process_name(int32_t pid, const char *comm)
{
	fprintf(stderr, "%" PRId32 " ", pid);
	for (const char *at = comm ? comm : "<unknown>"; *at; at++)
		fputc((unsigned char)*at < ' ' || *at == '\x7f' ? '?' : *at, stderr);
}

static void print_sample(void *context, const struct unspool_stacktrace_sample *sample)
{
	const struct run *run = context;
	print_process_name(sample->pid, sample->comm);
	fprintf(stderr, " tid %" PRId32 ": unwound %zu frames\n", sample->tid,
		sample->address_count);
	for (size_t i = 0; run->verbosity == DEBUG && i < sample->address_count; i++)
		fprintf(stderr, "  frame %zu: pc 0x%" PRIx64 "\n", i, sample->addresses[i]);
	if (sample->truncated) {
		print_process_name(sample->pid, sample->comm);
		fprintf(stderr, " tid %" PRId32 ": stopped early: %s\n", sample->tid,
			sample->truncated);
	}
}

static void print_heading(struct run *run)
{
	if (!run->has_heading)
		fputs("\n=== final summary ===\n", stderr);
	run->has_heading = true;
}

static void print_process(void *context, const struct unspool_stacktrace_process *process)
{
	struct run *run = context;
	print_heading(run);
	print_process_name(process->pid, process->comm);
	fprintf(stderr,
		" -- max %" PRIu64 " frames, received %" PRIu64 " samples, lost %" PRIu64
		" samples (%.1f%%) (last %s, worst %s)\n",
		process->most_frames, process->samples, process->lost,
		100.0 * (double)process->lost / (double)process->samples, process->last_method,
		process->worst_method);
	run->samples += process->samples;
	run->lost += process->lost;
	run->processes++;
}

static void print_totals(struct run *run)
{
	print_heading(run);
	fprintf(stderr,
		"===\nTOTAL -- received %" PRIu64 " samples, lost %" PRIu64
		" samples, loaded %" PRIu64 " processes\n",
		run->samples, run->lost, run->processes);
}

static enum verbosity verbosity_of(const struct arguments *arguments)
{
	const char *setting = getenv("ELFUTILS_STACKTRACE_VERBOSE");
	setting = setting ? setting : "";
	bool is_debug = is_one_of(setting, "2 debug");
	bool is_verbose = is_one_of(setting, "1 true verbose");
	if (*setting && !is_debug && !is_verbose && !is_one_of(setting, "0 false"))
		print_message("warning: ELFUTILS_STACKTRACE_VERBOSE is 0, 1 or 2, not '%s'",
			      setting);
	if (is_debug || argument(arguments, "debug"))
		return DEBUG;
	return is_verbose || argument(arguments, "verbose") ? VERBOSE : QUIET;
}

static enum unspool_stacktrace_mode mode_of(const struct arguments *arguments)
{
	if (argument_is(arguments, "mode", "passthru"))
		return UNSPOOL_STACKTRACE_COPY;
	return argument_is(arguments, "mode", "none") ? UNSPOOL_STACKTRACE_DROP
						      : UNSPOOL_STACKTRACE_UNWIND;
}

// The library would open /dev/fd/N anew, and so lose the place that the shell gave it.
static bool choose_output(struct run *run, const char *path)
{
	if (named_descriptor(path) == NO_DESCRIPTOR) {
		run->output = path;
		return true;
	}
	FILE *file = open_stream(path);
	bool is_ready = file && dup2(fileno(file), STDOUT_FILENO) >= 0;
	if (!is_ready)
		cannot_write(path);
	if (file && file != stdout)
		fclose(file);
	return is_ready;
}

static int confirm_output(const struct run *run)
{
	const struct stat *ours = &run->opened_output;
	struct stat named;
	if (!S_ISREG(ours->st_mode) ||
	    (stat(run->output, &named) == 0 && named.st_dev == ours->st_dev &&
	     named.st_ino == ours->st_ino))
		return STATUS_DONE;
	print_message("%s was moved, deleted or replaced while it was written", run->output);
	return STATUS_IO_ERROR;
}

static int run_filter(const struct arguments *arguments)
{
	if (argument(arguments, "usage")) {
		printf("Usage: unspool stacktrace %s\n", arguments->command->usage);
		return finish_printing();
	}
	if (arguments->operand_count)
		exit_with_usage(arguments->command, "name the input with -i, and not as '%s'",
				arguments->operands[0]);
	struct run run = { .verbosity = verbosity_of(arguments) };
	refuse_to_replace(arguments, argument(arguments, "output"), NULL);
	if (!choose_output(&run, argument(arguments, "output")))
		return STATUS_IO_ERROR;
	if (mode_of(arguments) != UNSPOOL_STACKTRACE_UNWIND)
		warn_if_given(arguments, "sysroot search no-debuginfod", "this mode");
	struct unspool_stacktrace_opts options = {
		.size = sizeof options,
		.mode = mode_of(arguments),
		.input = argument(arguments, "input"),
		.output = run.output,
		.opened = on_opened,
		.sample = run.verbosity ? print_sample : NULL,
		.process = print_process,
		.context = &run,
	};
	struct unspool_open_opts files = open_options(arguments);
	setvbuf(stderr, NULL, _IOLBF, 0);
	sigaction(SIGINT, &(struct sigaction){ .sa_handler = on_interrupt, .sa_flags = SA_RESTART },
		  NULL);
	struct unspool_error *error = unspool_stacktrace(&files, &options);
	if (!error) {
		if (options.mode == UNSPOOL_STACKTRACE_UNWIND)
			print_totals(&run);
		return confirm_output(&run);
	}
	bool is_usage = unspool_error_code(error) == UNSPOOL_ERROR_USAGE;
	print_message("%s", unspool_error_message(error));
	unspool_error_free(error);
	return is_usage ? STATUS_BAD_USAGE : STATUS_IO_ERROR;
}

static const struct cli_option options[] = {
	{ "input", 'i', "PATH", "the file or FIFO to read (default: standard input)" },
	{ "output", 'o', "PATH", "the file or FIFO to write (default: standard output)" },
	{ "mode", 'm', "MODE", "naive unwinds (default), passthru copies, none drops", VALUE_CHOICE,
	  "naive passthru none" },
	{ "format", 'f', "FORMAT", "of the input; only sysprof", VALUE_CHOICE, "sysprof" },
	{ "verbose", 'v', NULL, "print a line for each sample and each failure" },
	{ "debug", 0, NULL, "also print a line for each frame" },
	{ "usage", 0, NULL, "print a short usage message" },
	SYSROOT_OPTIONS,
	SEARCH_OPTIONS,
	{ 0 },
};

const struct command stacktrace_command = {
	.name = "stacktrace",
	.summary = "unwind a Sysprof stream, in place of eu-stacktrace",
	.usage = "[-i PATH] [-o PATH] [-m MODE] [-v] [OPTION]...",
	.description =
		"Copies a Sysprof capture as it arrives, with a sample in place of each stack\n"
		"dump. It outlives two interrupts, so that the recorder can finish. A link\n"
		"named eu-stacktrace runs this command. ELFUTILS_STACKTRACE_VERBOSE=1 acts as\n"
		"-v, and 2 as --debug.\n",
	.examples = "unspool stacktrace -i /tmp/stacks.fifo -o capture.syscap\n",
	.options = options,
	.replaces = UNSPOOL_FILE_SYSPROF,
	.usage_status = STATUS_BAD_USAGE,
	.run = run_filter,
};
