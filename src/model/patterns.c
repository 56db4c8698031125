#include "model/patterns.h"

#include <errno.h>

#include "base/memory.h"

static struct unspool_error *compile(struct patterns *patterns, enum pattern_kind kind,
				     const char *option, const char *text)
{
	if (!*text)
		return error_new(UNSPOOL_ERROR_USAGE, "the expression of --%s is empty", option);
	AUTO_FREE regex_t *expression = NEW(regex_t);
	TRY_ALLOC(expression && vec_reserve(patterns, 1));
	int failure = regcomp(expression, text, REG_EXTENDED | REG_NOSUB);
	TRY_ALLOC(failure != REG_ESPACE);
	if (failure) {
		char cause[128];
		regerror(failure, expression, cause, sizeof cause);
		return error_new(UNSPOOL_ERROR_USAGE,
				 "--%s '%s' is not a regular expression: %s; a backslash makes "
				 "any of .[]()*+?{}|^$ stand for itself",
				 option, text, cause);
	}
	patterns->at[patterns->count++] = (struct pattern){ expression, kind };
	patterns->kinds |= kind;
	expression = NULL;
	return NULL;
}

struct unspool_error *patterns_compile(struct patterns *patterns,
				       const struct unspool_open_opts *options)
{
	for (const char *const *text = options->focus; text && *text; text++)
		TRY(compile(patterns, PATTERN_FOCUS, "focus", *text));
	for (const char *const *text = options->ignore; text && *text; text++)
		TRY(compile(patterns, PATTERN_IGNORE, "ignore", *text));
	for (const char *const *text = options->hide; text && *text; text++)
		TRY(compile(patterns, PATTERN_HIDE, "hide", *text));
	return NULL;
}

void patterns_free(struct patterns *patterns)
{
	vec_for_each(pattern, patterns) {
		regfree(pattern->expression);
		free(pattern->expression);
	}
	vec_free(patterns);
}

unsigned patterns_match(const struct patterns *patterns, const char *name)
{
	unsigned matched = 0;
	vec_for_each(pattern, patterns) {
		if (matched & pattern->kind)
			continue;
		// glibc gives REG_NOMATCH when it runs out of memory, so only errno tells.
		errno = 0;
		if (regexec(pattern->expression, name, 0, NULL, 0) == 0)
			matched |= pattern->kind;
		else if (errno == ENOMEM)
			memory_note_failure();
	}
	return matched;
}
