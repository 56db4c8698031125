#include "cli/trace_files.h"

const struct cli_option trace_file_options[] = {
	{ "pt", 0, "FILE", "bare Intel PT packets, in place of a recording" },
	{ "pt-list", 0, "FILE", "a Fuchsia list of such files" },
	{ "image", 0, "SPEC", "their code, as PATH[:OFFSET[:SIZE]]@ADDRESS" },
	{ "elf", 0, "FILE", "their code, at the addresses that it was linked for" },
	{ "ktrace", 0, "FILE", "Fuchsia's kernel events" },
	{ "map", 0, "FILE", "Fuchsia's log, with the linker's load lines" },
	{ "ids", 0, "FILE", "Fuchsia's list of build ids and their files" },
	{ "kernel-cr3", 0, "HEX", "Fuchsia's kernel address space", VALUE_HEX },
	{ "id", 0, "HEX", "the CPU that --pt is of", VALUE_HEX },
	{ "pt-setup", 0, "LIST", "cpu= tsc-khz= mtc-period= tsc-ctc= nominal-ratio=" },
	{ 0 },
};

bool names_trace_files(const struct arguments *arguments)
{
	if (argument(arguments, "pt") || argument(arguments, "pt-list"))
		return true;
	for (size_t i = 0; i < arguments->given_count; i++)
		for (const struct cli_option *option = trace_file_options; option->name; option++)
			if (arguments->given[i].option == option)
				exit_with_usage(arguments->command, "--%s needs --pt or --pt-list",
						option->name);
	return false;
}

// --kernel is also a filter, so it cannot take the next word by itself. Here no other operand is
// due.
static const char *kernel_image(const struct arguments *arguments, size_t first,
				struct unspool_open_opts *options)
{
	size_t extra = arguments->operand_count - first;
	if (argument(arguments, "kernel") && !options->vmlinux && extra == 1) {
		options->flags &= ~(uint64_t)UNSPOOL_ONLY_KERNEL;
		return arguments->operands[first];
	}
	if (extra || argument(arguments, "input"))
		exit_with_usage(arguments->command, "give a recording or --pt, not both");
	return options->vmlinux;
}

struct unspool_error *open_trace_files(const struct arguments *arguments, size_t first,
				       struct unspool_recording **out)
{
	struct unspool_trace_files files = {
		.size = sizeof files,
		.pt = argument_once(arguments, "pt"),
		.pt_list = argument_once(arguments, "pt-list"),
		.id = argument_count(arguments, "id", 0),
		.kernel_cr3 = argument_count(arguments, "kernel-cr3", 0),
		.ktrace = argument_once(arguments, "ktrace"),
		.setup = argument_list(arguments, "pt-setup"),
		.images = argument_values(arguments, "image"),
		.elfs = argument_values(arguments, "elf"),
		.maps = argument_values(arguments, "map"),
		.ids = argument_values(arguments, "ids"),
	};
	warn_if_given(arguments, "kallsyms guestmount guestkallsyms guestmodules guestvmlinux",
		      "a trace outside perf.data");
	if (!arguments->command->ignores || !is_one_of("stitch", arguments->command->ignores))
		warn_if_given(arguments, "stitch", "a trace");
	if (!*files.maps)
		warn_if_given(arguments, "ids", "a trace without --map");
	if (files.pt_list)
		warn_if_given(arguments, "id", "--pt-list");
	struct unspool_open_opts options = open_options(arguments);
	files.kernel = kernel_image(arguments, first, &options);
	options.vmlinux = NULL;
	return unspool_open_trace(&files, &options, out);
}
