// Parsing a command's arguments, GNU style. Long names must be given whole, so that a new option
// can never change what an old script means.
#include "cli/cli.h"

struct parser {
	struct arguments arguments;
	char **next, **end;
};

static const struct cli_option *find_in(const struct cli_option *options, const char *name,
					size_t length, char letter)
{
	for (const struct cli_option *option = options; option && (option->name || option->letter);
	     option++)
		if (letter ? option->letter == letter
			   : option->name && strncmp(option->name, name, length) == 0 &&
				     !option->name[length])
			return option;
	return NULL;
}

// A command's own options come before the common ones.
const struct cli_option *find_option(const struct command *command, const char *name, size_t length,
				     char letter)
{
	const struct cli_option *option = find_in(command->options, name, length, letter);
	for (const struct option_group *group = option_groups; !option && group->flag; group++)
		if (command->groups & group->flag)
			option = find_in(group->options, name, length, letter);
	return option;
}

// `value` is what was attached to the option's own word, if anything.
static void add_option(struct parser *parser, const struct cli_option *option, const char *value,
		       const char *word)
{
	struct arguments *arguments = &parser->arguments;
	if (value && !option->value)
		exit_with_usage(arguments->command, "--%s takes no value", option->name);
	if (!value && option->value && !option->is_value_optional) {
		if (parser->next == parser->end)
			exit_with_usage(arguments->command, "%s needs a value: %s", word,
					option->value);
		value = *parser->next++;
	}
	if (value && option->same_as)
		option = find_option(arguments->command, option->same_as, strlen(option->same_as),
				     0);
	if (value)
		check_value(arguments->command, option, value);
	arguments->given[arguments->given_count++] =
		(struct given_option){ option, value ? value : "", arguments->operand_count };
}

static _Noreturn void exit_with_help(const struct command *command)
{
	print_command_help(command);
	exit(finish_printing());
}

static void parse_long(struct parser *parser, const char *word)
{
	const struct command *command = parser->arguments.command;
	const char *name = word + 2, *equals = strchrnul(name, '=');
	const struct cli_option *option = find_option(command, name, equals - name, 0);
	if (!option && strcmp(name, "help") == 0)
		exit_with_help(command);
	if (!option)
		exit_with_usage(command, "there is no option '%.*s'", (int)(equals - word), word);
	add_option(parser, option, *equals ? equals + 1 : NULL, word);
}

static void parse_letters(struct parser *parser, const char *word)
{
	const struct command *command = parser->arguments.command;
	for (const char *letter = word + 1; *letter; letter++) {
		const struct cli_option *option = find_option(command, NULL, 0, *letter);
		if (!option && (*letter == 'h' || *letter == '?'))
			exit_with_help(command);
		if (!option)
			exit_with_usage(command, "there is no option '-%c'", *letter);
		bool takes_value = option->value && !option->is_value_optional;
		add_option(parser, option, takes_value && letter[1] ? letter + 1 : NULL, word);
		if (takes_value)
			return;
	}
}

struct arguments parse_arguments(const struct command *command, int count, char **words)
{
	size_t most = 1; // each letter can be an option
	for (int i = 0; i < count; i++)
		most += strlen(words[i]) + 1;
	struct parser parser = { .next = words, .end = words + count };
	struct arguments *arguments = &parser.arguments;
	arguments->command = command;
	arguments->given = allocated(calloc(most, sizeof *arguments->given));
	arguments->operands = allocated(calloc(count + 1, sizeof *arguments->operands));
	for (bool takes_options = true; parser.next < parser.end;) {
		char *word = *parser.next++;
		if (!takes_options || word[0] != '-' || !word[1]) {
			arguments->operands[arguments->operand_count++] = word;
			takes_options &= !command->stops_at_operand;
		} else if (strcmp(word, "--") == 0) {
			takes_options = false;
		} else {
			(word[1] == '-' ? parse_long : parse_letters)(&parser, word);
		}
	}
	return *arguments;
}

void free_arguments(struct arguments *arguments)
{
	for (size_t i = 0; i < arguments->given_count; i++) {
		free(arguments->given[i].values);
		free(arguments->given[i].list);
	}
	free(arguments->given);
	free(arguments->operands);
}
