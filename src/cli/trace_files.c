#include "cli/trace_files.h"

#include <errno.h>

const struct cli_option trace_file_options[] = {
	{ "pt", 0, "FILE", "bare Intel PT packets, in place of a recording" },
	{ "pt-list", 0, "FILE", "a Fuchsia list of such files" },
	{ "image", 0, "SPEC", "their code, as PATH[:OFFSET[:SIZE]]@ADDRESS" },
	{ "elf", 0, "FILE", "their code, at the addresses that it was linked for" },
	{ "ktrace", 0, "FILE", "Fuchsia's kernel events" },
	{ "map", 0, "FILE", "Fuchsia's log, with the linker's load lines" },
	{ "ids", 0, "FILE", "Fuchsia's list of build ids and their files" },
	{ "kernel-cr3", 0, "HEX", "Fuchsia's kernel address space" },
	{ "id", 0, "HEX", "the CPU that --pt is of" },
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

static uint64_t argument_hex(const struct arguments *arguments, const char *name)
{
	const char *value = argument(arguments, name);
	char *end;
	errno = 0;
	uint64_t number = value ? strtoull(value, &end, 16) : 0;
	if (value && (errno || end == value || *end || *value == '-'))
		exit_with_usage(arguments->command, "--%s needs a hexadecimal number, not '%s'",
				name, value);
	return number;
}

// --kernel is also a filter, so it cannot take the next word by itself. Here no other operand is
// due.
static const char *kernel_image(const struct arguments *arguments, size_t first,
				struct unspool_open_opts *options)
{
	const char *kernel = argument(arguments, "kernel");
	size_t extra = arguments->operand_count - first;
	if (kernel && !*kernel && extra == 1) {
		options->flags &= ~(uint64_t)UNSPOOL_ONLY_KERNEL;
		return arguments->operands[first];
	}
	if (extra || argument(arguments, "input"))
		exit_with_usage(arguments->command, "give a recording or --pt, not both");
	return kernel && *kernel ? kernel : argument(arguments, "vmlinux");
}

struct unspool_error *open_trace_files(const struct arguments *arguments, size_t first,
				       struct unspool_recording **out)
{
	struct unspool_trace_files files = {
		.size = sizeof files,
		.pt = argument(arguments, "pt"),
		.pt_list = argument(arguments, "pt-list"),
		.id = argument_hex(arguments, "id"),
		.kernel_cr3 = argument_hex(arguments, "kernel-cr3"),
		.ktrace = argument(arguments, "ktrace"),
		.setup = argument_list(arguments, "pt-setup"),
	};
	refuse_to_replace(arguments, argument(arguments, "output"),
			  files.pt ? files.pt : files.pt_list);
	struct unspool_open_opts options = open_options(arguments);
	files.kernel = kernel_image(arguments, first, &options);
	options.vmlinux = NULL;
	files.images = argument_values(arguments, "image");
	files.elfs = argument_values(arguments, "elf");
	files.maps = argument_values(arguments, "map");
	files.ids = argument_values(arguments, "ids");
	struct unspool_error *error = unspool_open_trace(&files, &options, out);
	free((void *)options.search);
	free((void *)files.images);
	free((void *)files.elfs);
	free((void *)files.maps);
	free((void *)files.ids);
	return error;
}
