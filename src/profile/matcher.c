#include "profile/matcher.h"

#include "base/memory.h"
#include "profile/folded.h"
#include "symbolize/symbolize.h"

#define IS_MATCHED 0x80 // This is set beside the kinds of a string that has been tried.

uint32_t matcher_add(struct frame_matcher *matcher, const struct frame *frame)
{
	size_t known = matcher->seen.frames.count;
	uint32_t number = stacks_add_frame(&matcher->seen, frame);
	return number == known && stacks_add_frame(&matcher->named, frame) == NONE ? NONE : number;
}

static unsigned match_string(struct frame_matcher *matcher, uint32_t string)
{
	uint8_t *kinds = &matcher->kinds_by_string.at[string];
	if (!*kinds)
		*kinds = IS_MATCHED | patterns_match(matcher->patterns,
						     strings_at(&matcher->names.strings, string));
	return *kinds & ~IS_MATCHED;
}

// A function may go by another name where it is inlined, and either is the one that is shown.
static unsigned match_location(struct frame_matcher *matcher, uint32_t location)
{
	const struct names *names = &matcher->names;
	const struct function *function =
		&names->functions.at[names->locations.at[location].function];
	unsigned kinds = match_string(matcher, function->bare_name) |
			 match_string(matcher, function->source_name);
	// A stack without its marker would pass for whole.
	return function->flags & FUNCTION_MARKER ? kinds & ~PATTERN_HIDE : kinds;
}

static bool is_doubtful(const struct frame_matcher *matcher, uint32_t number)
{
	const struct stack_frame *frame = &matcher->named.frames.at[number];
	if (frame->module == MODULE_ID_MARKER)
		return stack_end_is_truncated(frame->offset) || frame->offset == END_NO_STACK;
	const struct names *names = &matcher->names;
	struct frame_names named = names->frames.at[number];
	struct module *module = matcher->modules->all.at[frame->module];
	module->is_matched = true;
	if (module->kind != MODULE_FILE || !named.count ||
	    !(names->functions.at[names->locations.at[named.first].function].flags &
	      FUNCTION_UNNAMED))
		return false;
	enum name_gap gap = module_why_unnamed(module);
	return gap == GAP_BINARY_MISSING || gap == GAP_BINARY_CHANGED;
}

static bool match_frame(struct frame_matcher *matcher, uint32_t number)
{
	struct frame_names named = matcher->names.frames.at[number];
	struct frame_match match = { .is_doubtful = is_doubtful(matcher, number),
				     .is_folded = frame_is_folded(&matcher->names, number),
				     .symbol_offset = named.symbol_offset };
	size_t hidden = 0;
	for (uint32_t i = 0; i < named.count; i++) {
		unsigned kinds = match_location(matcher, named.first + i);
		match.kinds |= kinds;
		hidden += !!(kinds & PATTERN_HIDE);
	}
	match.is_hidden = hidden && hidden == named.count;
	if (hidden && !match.is_hidden) {
		bool *which = arena_alloc(&matcher->arena, named.count);
		if (!which)
			return false;
		for (uint32_t i = 0; i < named.count; i++)
			which[i] = match_location(matcher, named.first + i) & PATTERN_HIDE;
		match.hidden_names = which;
		match.name_count = named.count;
	}
	return vec_push(&matcher->matches, match);
}

bool matcher_update(struct frame_matcher *matcher, struct pool *pool)
{
	struct names *names = &matcher->names;
	size_t first = names->frames.count;
	if (!names_update(names, &matcher->named, matcher->modules, pool))
		return false;
	while (matcher->kinds_by_string.count < names->strings.all.count)
		if (!vec_push(&matcher->kinds_by_string, 0))
			return false;
	for (size_t i = first; i < names->frames.count; i++)
		if (!match_frame(matcher, i))
			return false;
	return !memory_failure();
}

struct frame_match matcher_find(const struct frame_matcher *matcher,
				const struct stack_frame *frame)
{
	uint32_t number = matcher ? stacks_find_frame(&matcher->seen, frame) : NONE;
	return number == NONE ? (struct frame_match){ 0 } : matcher->matches.at[number];
}

// As among a frame's locations, an inlined call without a name does not count.
void frame_match_hide(const struct frame_match *match, struct symbolized *symbolized)
{
	if (!match->hidden_names)
		return;
	size_t kept = 0, name = 0, count = symbolized->frame_count;
	for (size_t i = 0; i < count; i++) {
		bool is_outermost = i + 1 == count;
		if (!is_outermost && !symbolized_name(symbolized, i))
			continue;
		if (name >= match->name_count || !match->hidden_names[name++])
			symbolized->frames[kept++] = symbolized->frames[i];
		else if (is_outermost && symbolized->symbol.name)
			symbolized->symbol =
				(struct symbol){ NULL, symbolized->symbol.start,
						 symbolized->symbol.end, SYMBOL_NAMELESS };
	}
	symbolized->frame_count = kept;
}

void matcher_forget_names(struct frame_matcher *matcher)
{
	struct names fresh = { matcher->names.style, matcher->names.detail };
	stacks_free(&matcher->named);
	names_free(&matcher->names);
	vec_free(&matcher->kinds_by_string);
	matcher->named = (struct stacks){ 0 };
	matcher->names = fresh;
}

void matcher_clear(struct frame_matcher *matcher)
{
	matcher_forget_names(matcher);
	stacks_free(&matcher->seen);
	vec_free(&matcher->matches);
	arena_free(&matcher->arena);
	*matcher = (struct frame_matcher){ matcher->patterns, matcher->modules,
					   .names = matcher->names };
}
