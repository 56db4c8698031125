#include "analysis/find.h"

#define MAX_SUGGESTIONS 5

// `name` with everything between angle brackets left out.
static const char *without_templates(const char *name, struct text *scratch)
{
	scratch->size = 0;
	for (size_t depth = 0; *name; name++) {
		depth += *name == '<';
		if (!depth)
			text_add_char(scratch, *name);
		depth -= depth && *name == '>';
	}
	return text_string(scratch) ? scratch->at : "";
}

enum closeness {
	UNRELATED,
	CONTAINS,
	LAST_PART,
	WITHOUT_TEMPLATES,
	LINKER_NAME,
	SAME,
};

static enum closeness closeness_of(const struct names *names, uint32_t function, const char *wanted,
				   struct text *scratch)
{
	const char *name = function_bare_name(names, function);
	uint32_t graph_name = names->functions.at[function].graph_name;
	if (same_string(name, wanted) || same_string(function_name(names, function), wanted) ||
	    same_string(strings_at(&names->strings, graph_name), wanted))
		return SAME;
	if (same_string(names->functions.at[function].symbol, wanted))
		return LINKER_NAME;
	const char *plain = without_templates(name, scratch);
	if (names->functions.at[function].flags & FUNCTION_FOLDED && ends_with(plain, FOLDED_MARK))
		scratch->at[strlen(plain) - strlen(FOLDED_MARK)] = '\0';
	if (same_string(plain, wanted))
		return WITHOUT_TEMPLATES;
	if (*wanted && ends_with(plain, wanted) &&
	    strchr(":.", plain[strlen(plain) - strlen(wanted) - 1]))
		return LAST_PART;
	return strcasestr(name, wanted) ? CONTAINS : UNRELATED;
}

// The distinct names of the chosen functions, without template arguments.
static void list_candidates(const struct names *names, const bool *chosen,
			    struct strings *candidates)
{
	CLEANUP(text_free) struct text scratch = { 0 };
	for (uint32_t i = 0; i < names->functions.count; i++)
		if (chosen[i])
			strings_add(candidates,
				    without_templates(function_bare_name(names, i), &scratch));
}

static struct unspool_error *refuse(const char *wanted, enum closeness best,
				    const struct strings *candidates)
{
	CLEANUP(text_free) struct text list = { 0 };
	for (size_t i = 0; best != UNRELATED && i < MIN(candidates->all.count, MAX_SUGGESTIONS);
	     i++)
		text_format(&list, "%s%s", i ? ", " : "; did you mean ", strings_at(candidates, i));
	text_add_repeated(&list, '?', list.size > 0);
	return error_new(UNSPOOL_ERROR_NOT_FOUND,
			 best == LAST_PART ? "several functions are called '%s'%s"
					   : "no sample has a function '%s'%s",
			 wanted, text_string(&list) ? list.at : "");
}

struct unspool_error *profile_find_functions(const struct profile *profile, const char *wanted,
					     bool **chosen)
{
	const struct names *names = &profile->names;
	AUTO_FREE uint8_t *closeness = NEW_ARRAY(uint8_t, names->functions.count);
	CLEANUP(text_free) struct text scratch = { 0 };
	TRY_ALLOC((*chosen = NEW_ARRAY(bool, names->functions.count)) && closeness);
	enum closeness best = UNRELATED;
	for (uint32_t i = 0; i < names->functions.count; i++) {
		closeness[i] = closeness_of(names, i, wanted, &scratch);
		best = MAX(best, (enum closeness)closeness[i]);
	}
	for (uint32_t i = 0; i < names->functions.count; i++)
		(*chosen)[i] = closeness[i] == best;
	CLEANUP(strings_free) struct strings candidates = { 0 };
	list_candidates(names, *chosen, &candidates);
	bool is_clear = best > LAST_PART || (best == LAST_PART && candidates.all.count == 1);
	return is_clear ? NULL : refuse(wanted, best, &candidates);
}
