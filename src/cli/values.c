// The values of options: checked as they are parsed, and asked for by the option's name.
#include <errno.h>
#include <math.h>
#include <strings.h>

#include "cli/cli.h"

#define DIGITS "0123456789"

static bool is_among(const char *word, size_t length, const char *words)
{
	for (const char *at = words; *at; at += strspn(at, " ")) {
		size_t size = strcspn(at, " ");
		if (size == length && strncasecmp(at, word, length) == 0)
			return true;
		at += size;
	}
	return false;
}

bool is_one_of(const char *word, const char *words)
{
	return is_among(word, strlen(word), words);
}

static bool is_whole_number(const char *value, int base)
{
	char *end;
	errno = 0;
	(void)strtoull(value, &end, base);
	return !errno && end != value && !*end && !strpbrk(value, "+- \t\n");
}

static bool is_real_number(const char *value, const char *unit)
{
	char *end;
	return strspn(value, DIGITS ".") && !strpbrk(value, "xX") &&
	       isfinite(strtod(value, &end)) && end != value && (!*end || strcmp(end, unit) == 0);
}

static bool are_choices(const char *list, const char *choices)
{
	for (size_t length; is_among(list, length = strcspn(list, ","), choices);
	     list += length + 1)
		if (!list[length])
			return true;
	return false;
}

// NULL if the value is that already.
static const char *needed_instead(const struct cli_option *option, const char *value)
{
	switch (option->kind) {
	case VALUE_TEXT:
		return value[strspn(value, ", ")] ? NULL : "a value";
	case VALUE_COUNT:
		return is_whole_number(value, 10) ? NULL : "a whole number";
	case VALUE_HEX:
		return is_whole_number(value, 16) ? NULL : "a hexadecimal number";
	case VALUE_SECONDS:
		return is_real_number(value, "") ? NULL : "a number of seconds";
	case VALUE_PERCENT:
		return is_real_number(value, "%") ? NULL : "a number of 0 or more";
	case VALUE_CHOICE:
		return is_one_of(value, option->choices) ? NULL : "one of ";
	case VALUE_CHOICES:
		return are_choices(value, option->choices) ? NULL : "any of ";
	default:
		return NULL;
	}
}

void check_value(const struct command *command, const struct cli_option *option, const char *value)
{
	const char *needed = needed_instead(option, value);
	bool has_choices = option->kind == VALUE_CHOICE || option->kind == VALUE_CHOICES;
	if (needed)
		exit_with_usage(command, "--%s needs %s%s, not '%s'", option->name, needed,
				has_choices ? option->choices : "", value);
}

static bool is_named(const struct given_option *given, const char *name)
{
	return given->option->name && strcmp(given->option->name, name) == 0;
}

// The last time that the option was given; NULL if it was not.
static struct given_option *last_given(const struct arguments *arguments, const char *name)
{
	for (size_t i = arguments->given_count; i--;)
		if (is_named(&arguments->given[i], name))
			return &arguments->given[i];
	return NULL;
}

const char *argument(const struct arguments *arguments, const char *name)
{
	const struct given_option *given = last_given(arguments, name);
	return given ? given->value : NULL;
}

const char *const *argument_values(const struct arguments *arguments, const char *name)
{
	static const char *const none[] = { NULL };
	struct given_option *last = last_given(arguments, name);
	if (!last || last->values)
		return last ? last->values : none;
	last->values = allocated(calloc(arguments->given_count + 1, sizeof *last->values));
	for (size_t i = 0, count = 0; i < arguments->given_count; i++)
		if (is_named(&arguments->given[i], name))
			last->values[count++] = arguments->given[i].value;
	return last->values;
}

const char *argument_list(const struct arguments *arguments, const char *name)
{
	struct given_option *last = last_given(arguments, name);
	if (!last || last->list)
		return last ? last->list : NULL;
	size_t size;
	const char *const *values = argument_values(arguments, name);
	FILE *list = allocated(open_memstream(&last->list, &size));
	for (size_t i = 0; values[i]; i++)
		fprintf(list, "%s%s", i ? "," : "", values[i]);
	return allocated(fclose(list) == 0 ? last->list : NULL);
}

const char *argument_once(const struct arguments *arguments, const char *name)
{
	const char *const *values = argument_values(arguments, name);
	if (values[0] && values[1])
		exit_with_usage(arguments->command, "--%s can be given only once", name);
	return values[0];
}

uint64_t argument_count(const struct arguments *arguments, const char *name, uint64_t otherwise)
{
	const struct given_option *given = last_given(arguments, name);
	return given ? strtoull(given->value, NULL, given->option->kind == VALUE_HEX ? 16 : 10)
		     : otherwise;
}

double argument_real(const struct arguments *arguments, const char *name, double otherwise)
{
	const char *value = argument(arguments, name);
	return value ? strtod(value, NULL) : otherwise;
}

bool argument_is(const struct arguments *arguments, const char *name, const char *words)
{
	const char *value = argument(arguments, name);
	return value && is_one_of(value, words);
}

void warn_if_given(const struct arguments *arguments, const char *names, const char *to_what)
{
	for (size_t i = 0; i < arguments->given_count; i++) {
		const struct given_option *given = &arguments->given[i];
		const char *name = given->option->name;
		if (name && is_one_of(name, names) && given == last_given(arguments, name))
			print_message("warning: --%s makes no difference to %s", name, to_what);
	}
}
