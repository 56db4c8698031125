// Completion for shells. Their scripts only pass the words on, so they never fall behind the
// tables.
#include "cli/cli.h"

static void offer(const char *typed, const char *prefix, const char *word, const char *help)
{
	char whole[256];
	snprintf(whole, sizeof whole, "%s%.*s", prefix, (int)strcspn(word, " "), word);
	if (strncmp(whole, typed, strlen(typed)) == 0)
		printf("%s\t%s\n", whole, help);
}

static void offer_commands(const char *typed)
{
	for (const struct command *const *command = commands; *command; command++)
		offer(typed, "", (*command)->name, (*command)->summary);
}

static void offer_options(const char *typed, const struct cli_option *option)
{
	for (; option && (option->name || option->letter); option++)
		if (option->name && option->help)
			offer(typed, "--", option->name, option->help);
}

static void offer_all_options(const char *typed, const struct command *command)
{
	offer_options(typed, command->options);
	for (const struct option_group *group = option_groups; group->flag; group++)
		if (command->groups & group->flag)
			offer_options(typed, group->options);
	offer(typed, "--", "help", "show the help");
}

// It is what follows the last comma or equals sign that is being typed.
static void offer_choices(const char *typed, const char *choices)
{
	char before[128];
	const char *last = strrchr(typed, ',') ?: strchr(typed, '=');
	snprintf(before, sizeof before, "%.*s", last ? (int)(last + 1 - typed) : 0, typed);
	for (; choices && *choices; choices += strspn(choices, " ")) {
		offer(typed, before, choices, "");
		choices += strcspn(choices, " ");
	}
}

// The option that `word` names, if its value follows, in the next word or after an equals sign.
static const struct cli_option *awaiting_value(const struct command *command, const char *word)
{
	size_t length = strcspn(word, "=");
	const struct cli_option *option = NULL;
	if (length > 2 && strncmp(word, "--", 2) == 0)
		option = find_option(command, word + 2, length - 2, 0);
	else if (length == 2 && word[0] == '-')
		option = find_option(command, NULL, 0, word[1]);
	return option && option->value && !option->is_value_optional ? option : NULL;
}

// Bash splits "--sort=dso" into three words, of which the last may be missing.
static const char *word_of_option(int count, char **words, const char **typed)
{
	const char *previous = words[count - 2];
	if (strcmp(*typed, "=") == 0)
		*typed = "";
	if (strchr(*typed, '='))
		return *typed;
	if (count > 2 && strcmp(previous, "=") == 0)
		return words[count - 3];
	return strchr(previous, '=') ? "" : previous;
}

void print_completions(int count, char **words)
{
	const char *typed = count ? words[count - 1] : "";
	if (count <= 1 || strcmp(words[0], "help") == 0)
		return offer_commands(typed);
	const struct command *command = command_named(words[0]);
	for (int i = 1; i < count - 1; i++)
		command = strcmp(words[i], "--") == 0 ? NULL : command;
	const struct cli_option *option =
		command ? awaiting_value(command, word_of_option(count, words, &typed)) : NULL;
	if (option)
		offer_choices(typed, option->choices);
	else if (command && typed[0] == '-')
		offer_all_options(typed, command);
}
