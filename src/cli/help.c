#include "cli/cli.h"

#define HELP_COLUMN 26
#define HELP_WIDTH 80

void print_main_help(FILE *to)
{
	fputs("unspool shows where programs run, wait and allocate, in named call stacks. It\n"
	      "records by itself, and reads the files of perf and other profilers.\n\n"
	      "Usage: unspool COMMAND [OPTION]... [FILE]...\n"
	      "       unspool --help | --version\n\n"
	      "Commands:\n",
	      to);
	for (const struct command *const *command = commands; *command; command++)
		fprintf(to, "  %-12s%s\n", (*command)->name, (*command)->summary);
	fputs("\nFILE is a recording of any supported format, or a folder of segments. It\n"
	      "defaults to perf.data, and - is standard input. Run 'unspool COMMAND --help' for\n"
	      "a command's options.\n\n"
	      "Exit status: 0 done, 1 failed, 2 wrong usage, 3 a diff limit was passed.\n",
	      to);
}

static int first_line_length(const char *text, size_t room)
{
	const char *blank = strlen(text) > room ? memrchr(text + 1, ' ', room) : NULL;
	return blank ? blank - text : (int)strlen(text);
}

static void print_option(const struct cli_option *option)
{
	int width = option->letter ? printf("  -%c%s", option->letter, option->name ? ", " : "")
				   : printf("      ");
	if (option->name)
		width += printf("--%s", option->name);
	if (option->value)
		width += printf(option->is_value_optional ? "[=%s]" : " %s", option->value);
	if (width + 2 > HELP_COLUMN) {
		putchar('\n');
		width = 0;
	}
	for (const char *rest = option->help; *rest; width = 0) {
		int length = first_line_length(rest, HELP_WIDTH - HELP_COLUMN);
		printf("%*s%.*s\n", HELP_COLUMN - width, "", length, rest);
		rest += length + (rest[length] == ' ');
	}
}

static void print_options(const struct cli_option *options)
{
	for (const struct cli_option *option = options; option && (option->name || option->letter);
	     option++)
		if (option->help)
			print_option(option);
}

void print_command_help(const struct command *command)
{
	printf("Usage: unspool %s %s\n\n%s\nOptions:\n", command->name, command->usage,
	       command->description);
	print_options(command->options);
	for (const struct option_group *group = option_groups; group->flag; group++) {
		if (!(command->groups & group->flag))
			continue;
		if (group->title)
			printf("\n%s:\n", group->title);
		print_options(group->options);
	}
	if (command->examples)
		fputs("\nExamples:\n", stdout);
	for (const char *line = command->examples; line && *line;) {
		int length = (int)strcspn(line, "\n");
		printf("  %.*s\n", length, line);
		line += length + (line[length] == '\n');
	}
}
