// The regular expressions of --focus, --ignore and --hide, which are matched with names of frames.
#pragma once

#include <regex.h>
#include <unspool/recording.h>

#include "base/error.h"
#include "base/vec.h"

enum pattern_kind {
	PATTERN_FOCUS = 1 << 0,
	PATTERN_IGNORE = 1 << 1,
	PATTERN_HIDE = 1 << 2,
};

// A zeroed one has none.
struct patterns {
	VEC(struct pattern {
		regex_t *expression;
		enum pattern_kind kind;
	});
	unsigned kinds; // It has some of each of these.
};

// Free them even after a failure.
struct unspool_error *patterns_compile(struct patterns *patterns,
				       const struct unspool_open_opts *options) MUST_CHECK;
void patterns_free(struct patterns *patterns);
// The kinds of the patterns that match some part of the name.
unsigned patterns_match(const struct patterns *patterns, const char *name);

// Whether a stack stays, if its frames have matched these kinds between them.
static inline bool patterns_take(const struct patterns *patterns, unsigned matched)
{
	return !(matched & PATTERN_IGNORE) && !(patterns->kinds & PATTERN_FOCUS & ~matched);
}
