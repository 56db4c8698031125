// Outputs that are surely a slip: they would destroy a file, or garble a terminal.
#include <sys/stat.h>
#include <unistd.h>

#include "cli/trace_files.h"

void refuse_terminal(const struct arguments *arguments, const char *path, const char *what)
{
	if (isatty(named_descriptor(path)))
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

// In PATH[:OFFSET[:SIZE]]@ADDRESS, the path may hold either separator too.
static bool is_read_as_image(const struct stat *output, const char *image)
{
	char *path = allocated(strdup(image));
	bool is_read = false;
	for (char *end = strrchr(path, '@'); end && !is_read; end = strrchr(path, ':')) {
		*end = '\0';
		is_read = is_read_as(output, path);
	}
	free(path);
	return is_read;
}

static bool is_read_by_option(const struct stat *output, const struct given_option *given)
{
	const char *kind = given->option->value ? given->option->value : "";
	return (strcmp(kind, "FILE") == 0 && is_read_as(output, given->value)) ||
	       (strcmp(kind, "SPEC") == 0 && is_read_as_image(output, given->value));
}

void refuse_to_replace(const struct arguments *arguments, const char *path, const char *input)
{
	struct stat output;
	if (is_standard_output(path) || stat(path, &output) != 0 || !S_ISREG(output.st_mode))
		return;
	bool is_read = is_read_as(&output, input);
	for (size_t i = 0; i < arguments->given_count; i++)
		is_read |= is_read_by_option(&output, &arguments->given[i]);
	if (is_read)
		exit_with_usage(arguments->command, "%s is an input, and would be overwritten",
				path);
	unsigned kind = unspool_file_kind_of(path);
	if (kind & ~arguments->command->replaces)
		exit_with_usage(
			arguments->command,
			"%s is %s, and would be overwritten; if that is meant, remove it first",
			path, kind == UNSPOOL_FILE_ELF ? "an ELF file" : "a recording");
}

void refuse_to_replace_inputs(const struct arguments *arguments, size_t first, const char *path)
{
	bool is_named = argument(arguments, "input") || arguments->operand_count > first ||
			names_trace_files(arguments);
	for (size_t i = first; i < arguments->operand_count; i++)
		refuse_to_replace(arguments, path, arguments->operands[i]);
	refuse_to_replace(arguments, path, is_named ? NULL : "perf.data");
}
