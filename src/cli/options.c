// The options that several commands share.
#include "cli/trace_files.h"

static const struct cli_option output_options[] = {
	{ "output", 'o', "PATH", "write there instead of to standard output" },
	{ 0 },
};

static const struct cli_option input_options[] = {
	{ "input", 'i', "FILE", "another way to name the recording, as in perf" },
	{ "jobs", 'j', "N", "threads to use (default: one for each CPU)" },
	{ "event-name", 0, "OLD=NEW", "give an event another name" },
	{ 0 },
};

static const struct cli_option filter_options[] = {
	{ "pid", 0, "LIST", "only these processes" },
	{ "tid", 0, "LIST", "only these threads" },
	{ "comm", 0, "LIST", "only these command names" },
	{ "thread", 0, "LIST", "only threads with these names" },
	{ "cpu", 0, "LIST", "only these CPUs, as in 0,4-7" },
	{ "event", 0, "LIST", "only these events" },
	{ "dso", 0, "LIST", "only samples taken in these binaries" },
	{ "time", 0, "A,B", "only this span, in seconds; +A counts from the start" },
	{ "kernel", 0, "FILE", "only samples taken in the kernel; with FILE, as --vmlinux",
	  .is_value_optional = true },
	{ "user", 0, NULL, "only samples taken in user space" },
	{ "ldlat", 0, "CYCLES", "only IBS samples with such a fetch or miss latency" },
	{ "oplat", 0, "CYCLES", "only IBS samples that took so long to retire" },
	{ "mmio", 0, NULL, "only IBS samples of uncached or write-combining memory" },
	{ 0 },
};

static const struct cli_option naming_options[] = {
	{ "weight", 0, "WHAT", "what a sample weighs: period (default) or samples",
	  .choices = "period samples" },
	{ "no-inline", 0, NULL, "leave out inlined calls" },
	{ "no-demangle", 0, NULL, "keep the linker's names" },
	{ "stitch", 0, NULL, "complete cut stacks from whole ones that agree" },
	{ 0 },
};

static const struct cli_option file_options[] = {
	{ "sysroot", 0, "DIR", "the recorded machine's root (also --symfs, $SYSROOT)" },
	{ "symfs", 0, "DIR", NULL },
	{ "search", 0, "DIR", "look for binaries and debug files anywhere below DIR" },
	{ "no-debuginfod", 0, NULL, "ignore $DEBUGINFOD_URLS" },
	{ "kallsyms", 0, "FILE", "the kernel's symbol list" },
	{ "vmlinux", 0, "FILE", "the kernel's ELF file" },
	{ "guestmount", 0, "DIR", "DIR/PID is the root of each guest" },
	{ "guestkallsyms", 0, "FILE", "the default guest's symbol list" },
	{ "guestmodules", 0, "FILE", "the default guest's /proc/modules" },
	{ "guestvmlinux", 0, "FILE", "the default guest's kernel" },
	{ 0 },
};

const struct option_group option_groups[] = {
	{ TAKES_OUTPUT, NULL, output_options },
	{ TAKES_INPUT, NULL, input_options },
	{ TAKES_FILTERS, "Filters", filter_options },
	{ TAKES_NAMING, "Stacks", naming_options },
	{ TAKES_FILES, "Finding files", file_options },
	{ TAKES_TRACES, "Intel PT outside perf.data", trace_file_options },
	{ 0 },
};

static uint64_t flags_of(const struct arguments *arguments)
{
	static const struct {
		const char *name;
		uint64_t flag;
	} switches[] = {
		{ "no-inline", UNSPOOL_NO_INLINE }, { "no-demangle", UNSPOOL_NO_DEMANGLE },
		{ "kernel", UNSPOOL_ONLY_KERNEL },  { "user", UNSPOOL_ONLY_USER },
		{ "stitch", UNSPOOL_STITCH },	    { "no-debuginfod", UNSPOOL_NO_DEBUGINFOD },
		{ "mmio", UNSPOOL_ONLY_MMIO },
	};
	uint64_t flags = 0;
	for (size_t i = 0; i < sizeof switches / sizeof switches[0]; i++) {
		const char *value = argument(arguments, switches[i].name);
		flags |= value && !*value ? switches[i].flag : 0;
	}
	const char *weight = argument(arguments, "weight");
	if (!weight || strcmp(weight, "period") == 0)
		return flags;
	if (strcmp(weight, "samples") != 0)
		exit_with_usage(arguments->command, "--weight is period or samples, not '%s'",
				weight);
	return flags | UNSPOOL_WEIGHT_SAMPLES;
}

const char **argument_values(const struct arguments *arguments, const char *name)
{
	const char **values = allocated(calloc(arguments->given_count + 1, sizeof *values)),
		   **next = values;
	for (size_t i = 0; i < arguments->given_count; i++) {
		const char *given = arguments->given[i].option->name;
		if (given && strcmp(given, name) == 0)
			*next++ = arguments->given[i].value;
	}
	return values;
}

static const char *sysroot_of(const struct arguments *arguments)
{
	const char *root = argument(arguments, "sysroot");
	root = root ? root : argument(arguments, "symfs");
	root = root ? root : getenv("SYSROOT");
	return root && *root ? root : NULL;
}

struct unspool_open_opts open_options(const struct arguments *arguments)
{
	struct unspool_open_opts options = {
		.size = sizeof options,
		.flags = flags_of(arguments),
		.threads = argument_count(arguments, "jobs", 0),
		.pids = argument_list(arguments, "pid"),
		.tids = argument_list(arguments, "tid"),
		.cpus = argument_list(arguments, "cpu"),
		.comms = argument_list(arguments, "comm"),
		.thread_names = argument_list(arguments, "thread"),
		.events = argument_list(arguments, "event"),
		.dsos = argument_list(arguments, "dso"),
		.time = argument(arguments, "time"),
		.sysroot = sysroot_of(arguments),
		.kallsyms = argument(arguments, "kallsyms"),
		.vmlinux = argument(arguments, "vmlinux"),
		.guestmount = argument(arguments, "guestmount"),
		.guestkallsyms = argument(arguments, "guestkallsyms"),
		.guestmodules = argument(arguments, "guestmodules"),
		.guestvmlinux = argument(arguments, "guestvmlinux"),
		.warning = print_warning,
		.progress = show_progress,
		.event_names = argument_list(arguments, "event-name"),
		.load_latency = argument_count(arguments, "ldlat", 0),
		.op_latency = argument_count(arguments, "oplat", 0),
	};
	const char *kernel = argument(arguments, "kernel");
	options.vmlinux = kernel && *kernel ? kernel : options.vmlinux;
	options.search = argument_values(arguments, "search");
	return options;
}

struct unspool_error *open_recording(const struct arguments *arguments, const char *path,
				     struct unspool_recording **out)
{
	struct unspool_open_opts options = open_options(arguments);
	struct unspool_error *error = unspool_open(path, &options, out);
	free((void *)options.search);
	return error;
}

static struct unspool_error *open_each(const struct arguments *arguments, const char *const *paths,
				       struct unspool_recording **out)
{
	struct unspool_error *error = NULL;
	for (; *paths && !error; paths++)
		error = *out ? unspool_add(*out, *paths) : open_recording(arguments, *paths, out);
	return error;
}

struct unspool_error *open_recordings(const struct arguments *arguments, size_t first,
				      struct unspool_recording **out)
{
	*out = NULL;
	if (names_trace_files(arguments))
		return open_trace_files(arguments, first, out);
	const char **inputs = argument_values(arguments, "input");
	struct unspool_error *error = open_each(arguments, inputs, out);
	free(inputs);
	if (!error)
		error = open_each(arguments, (const char *const *)arguments->operands + first, out);
	return error || *out ? error : open_recording(arguments, "perf.data", out);
}
