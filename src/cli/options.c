// The options that several commands share.
#include "cli/trace_files.h"

static const struct cli_option output_options[] = {
	{ "output", 'o', "PATH", "write the result there" },
	{ 0 },
};

static const struct cli_option input_options[] = {
	{ "input", 'i', "FILE", "another way to name the recording, as in perf" },
	{ "jobs", 'j', "N", "threads to use (default: one for each CPU)", VALUE_COUNT },
	{ "event-name", 0, "OLD=NEW", "give an event another name" },
	{ 0 },
};

static const struct cli_option filter_options[] = {
	{ "pid", 0, "LIST", "only these processes" },
	{ "tid", 0, "LIST", "only these threads" },
	{ "comm", 0, "LIST", "only these command names" },
	{ "thread", 0, "LIST", "only threads with these names" },
	{ "cpu", 0, "LIST", "only these CPUs, as in 0,4-7" },
	{ "event", 0, "LIST",
	  "only these events; waits are off-cpu, blocked, runnable and wall, and the heap has "
	  "allocated and leaked",
	  .choices = "off-cpu blocked runnable wall wakers allocated leaked" },
	{ "dso", 0, "LIST", "only samples taken in these binaries" },
	PATTERN_OPTIONS,
	{ "label", 0, "KEY=VALUE", "only samples with this label" },
	{ "time", 0, "A,B", "only this span: seconds, +SECONDS, HH:MM or a date" },
	{ "kernel", 0, "FILE", "only samples taken in the kernel; with FILE, as --vmlinux",
	  .same_as = "vmlinux", .is_value_optional = true },
	{ "user", 0, NULL, "only samples taken in user space" },
	{ "ldlat", 0, "CYCLES", "only IBS samples with such a fetch or miss latency", VALUE_COUNT },
	{ "oplat", 0, "CYCLES", "only IBS samples that took so long to retire", VALUE_COUNT },
	{ "mmio", 0, NULL, "only IBS samples of uncached or write-combining memory" },
	{ 0 },
};

static const struct cli_option naming_options[] = {
	{ "weight", 0, "WHAT", "what a sample weighs: period (default) or samples", VALUE_CHOICE,
	  "period samples" },
	NAME_OPTIONS,
	STITCH_OPTION,
	{ 0 },
};

static const struct cli_option file_options[] = {
	SYSROOT_OPTIONS,
	SEARCH_OPTIONS,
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
		{ "mmio", UNSPOOL_ONLY_MMIO },	    { "keep-private", UNSPOOL_KEEP_PRIVATE },
	};
	uint64_t flags = argument_is(arguments, "weight", "samples") ? UNSPOOL_WEIGHT_SAMPLES : 0;
	for (size_t i = 0; i < sizeof switches / sizeof switches[0]; i++)
		flags |= argument(arguments, switches[i].name) ? switches[i].flag : 0;
	return flags;
}

static const char *sysroot_of(const struct arguments *arguments)
{
	const char *root = argument(arguments, "sysroot");
	root = root ? root : getenv("SYSROOT");
	return root && *root ? root : NULL;
}

struct unspool_open_opts open_options(const struct arguments *arguments)
{
	return (struct unspool_open_opts){
		.size = sizeof(struct unspool_open_opts),
		.flags = flags_of(arguments),
		.threads = argument_count(arguments, "jobs", 0),
		.pids = argument_list(arguments, "pid"),
		.tids = argument_list(arguments, "tid"),
		.cpus = argument_list(arguments, "cpu"),
		.comms = argument_list(arguments, "comm"),
		.thread_names = argument_list(arguments, "thread"),
		.events = argument_list(arguments, "event"),
		.dsos = argument_list(arguments, "dso"),
		.time = argument_once(arguments, "time"),
		.sysroot = sysroot_of(arguments),
		.search = argument_values(arguments, "search"),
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
		.labels = argument_values(arguments, "label"),
		.focus = argument_values(arguments, "focus"),
		.ignore = argument_values(arguments, "ignore"),
		.hide = argument_values(arguments, "hide"),
	};
}

struct unspool_error *open_recording(const struct arguments *arguments, const char *path,
				     struct unspool_recording **out)
{
	struct unspool_open_opts options = open_options(arguments);
	return unspool_open(path, &options, out);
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
	struct unspool_error *error =
		open_each(arguments, argument_values(arguments, "input"), out);
	if (!error)
		error = open_each(arguments, (const char *const *)arguments->operands + first, out);
	return error || *out ? error : open_recording(arguments, "perf.data", out);
}
