#include <signal.h>

#include "cli/cli.h"

const struct command *const commands[] = {
	&report_command, &export_command, &view_command,      &script_command,	   &info_command,
	&doctor_command, &diff_command,	  &annotate_command,  &trace_command,	   &record_command,
	&top_command,	 &pack_command,	  &symbolize_command, &stacktrace_command, NULL,
};

const struct command *command_named(const char *name)
{
	const struct command *const *command = commands;
	while (*command && strcmp((*command)->name, name) != 0)
		command++;
	return *command;
}

static const struct command *find_command(const char *name)
{
	if (!command_named(name))
		exit_with_usage(NULL, "there is no %s '%s'", name[0] == '-' ? "option" : "command",
				name);
	return command_named(name);
}

static int run_command(const struct command *command, int count, char **words)
{
	if (command->runs_long)
		prefer_small_heap();
	else
		prefer_huge_pages();
	struct arguments arguments = parse_arguments(command, count, words);
	if (command->ignores)
		warn_if_given(&arguments, command->ignores, command->name);
	int status = command->run(&arguments);
	free_arguments(&arguments);
	return status;
}

static bool is_any_of(const char *word, const char *name, const char *option, const char *letter)
{
	return strcmp(word, name) == 0 || strcmp(word, option) == 0 || strcmp(word, letter) == 0;
}

// `unspool help [COMMAND]` and `unspool version`, however they are spelt. False for anything else.
static bool describe_ourselves(int count, char **words)
{
	bool is_help = is_any_of(words[0], "help", "--help", "-h");
	if (!is_help && !is_any_of(words[0], "version", "--version", "-V"))
		return false;
	if (count > 1 + is_help)
		exit_with_usage(NULL, "'%s' is one word too many", words[1 + is_help]);
	if (!is_help)
		printf("unspool %s\n", unspool_version());
	else if (count > 1)
		print_command_help(find_command(words[1]));
	else
		print_main_help(stdout);
	return true;
}

int main(int argc, char **argv)
{
	reserve_standard_descriptors();
	// A closed pipe or a file size limit then comes back as an error, and we clean up.
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	survive_shrinking_files();
	const char *called_as = basename(argv[0]);
	if (strstr(called_as, "addr2line"))
		return run_command(&symbolize_command, argc - 1, argv + 1);
	if (strstr(called_as, "eu-stacktrace"))
		return run_command(&stacktrace_command, argc - 1, argv + 1);
	if (argc < 2) {
		print_main_help(stderr);
		return STATUS_USAGE;
	}
	if (strcmp(argv[1], "--complete") == 0)
		print_completions(argc - 2, argv + 2);
	else if (!describe_ourselves(argc - 1, argv + 1))
		return run_command(find_command(argv[1]), argc - 2, argv + 2);
	return finish_printing();
}
