// Finds which function of one profile is which of the other, and gives each pair one name. What a
// profile adds to a name depends on which namesakes it has samples of, so that cannot decide.
#include "analysis/diff/diff.h"
#include "base/sorted.h"
#include "profile/functions.h"

// What two functions have to share, besides their name.
enum likeness {
	SAME_SIGNATURE = 1 << 0,
	SAME_MODULE_NAME = 1 << 1,
	SAME_FILE_NAME = 1 << 2,
	SAME_PLACE = 1 << 3,
	BY_SOURCE_NAME = 1 << 4, // The name is the one that it has where it is inlined.
	ONLY_ONE = 1 << 5,	 // Neither has a namesake.
};

// Each round takes what the ones before it have left.
static const unsigned rounds[] = {
	ONLY_ONE,
	SAME_SIGNATURE | SAME_MODULE_NAME | SAME_PLACE,
	SAME_SIGNATURE | SAME_MODULE_NAME | SAME_FILE_NAME,
	SAME_SIGNATURE | SAME_FILE_NAME,
	BY_SOURCE_NAME | SAME_MODULE_NAME | SAME_PLACE,
	BY_SOURCE_NAME | SAME_FILE_NAME,
	SAME_SIGNATURE | SAME_MODULE_NAME,
};

struct candidate {
	uint64_t key;
	const struct names *names;
	uint32_t function;
	enum side side;
};

struct matcher {
	struct diff *diff;
	VEC(struct candidate) candidates;
	struct strings keys;
	struct text text;
};

static void matcher_free(struct matcher *matcher)
{
	vec_free(&matcher->candidates);
	strings_free(&matcher->keys);
	text_free(&matcher->text);
}

static const struct function *function_of(const struct candidate *candidate)
{
	return &candidate->names->functions.at[candidate->function];
}

static const char *file_of(const struct candidate *candidate)
{
	uint32_t file = function_of(candidate)->file;
	return file == NONE ? "" : strings_at(&candidate->names->strings, file);
}

// With its length, so that no part can pass for two.
static void add_part(struct text *key, const char *part)
{
	text_add_decimal(key, strlen(part));
	text_add_char(key, ':');
	text_add_string(key, part);
}

// NONE if memory ran out.
static uint32_t key_for(struct matcher *matcher, const struct candidate *candidate,
			unsigned likeness)
{
	const struct function *function = function_of(candidate);
	const struct names *names = candidate->names;
	uint32_t name = likeness & BY_SOURCE_NAME ? function->source_name : function->bare_name;
	struct text *key = &matcher->text;
	key->size = 0;
	add_part(key, strings_at(&names->strings, name));
	if (likeness & SAME_MODULE_NAME)
		add_part(key, base_name(function_path(names, candidate->function)));
	if (likeness & SAME_FILE_NAME)
		add_part(key, base_name(file_of(candidate)));
	if (likeness & SAME_PLACE) {
		add_part(key, file_of(candidate));
		text_add_decimal(key, function->line);
	}
	text_add_char(key, ' ');
	if (likeness & SAME_SIGNATURE)
		function_add_signature(function, key);
	return text_string(key) ? strings_add(&matcher->keys, key->at) : NONE;
}

// An edit moves functions, but seldom changes their order.
static int compare_places(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;
	const struct function *first = function_of(a), *second = function_of(b);
	int order = COMPARE(a->side, b->side);
	order = order ? order
		      : strcmp(function_path(a->names, a->function),
			       function_path(b->names, b->function));
	order = order ? order : strcmp(file_of(a), file_of(b));
	order = order ? order : COMPARE(first->line, second->line);
	order = order ? order : COMPARE(first->column, second->column);
	order = order ? order : COMPARE(first->start, second->start);
	return order ? order : COMPARE(a->function, b->function);
}

// Offsets do not survive a rebuild, so "[module]+0xOFFSET" is just "[module]". This goes by the
// spelling, as folded stacks have nothing else.
static size_t length_without_offset(const char *name)
{
	const char *plus = name[0] == '[' ? strrchr(name, '+') : NULL;
	bool has_offset = plus && starts_with(plus - 1, "]+0x") &&
			  !plus[3 + strspn(plus + 3, "0123456789abcdef")];
	return has_offset ? (size_t)(plus - name) : strlen(name);
}

// Folded stacks have names as a graph shows them. Otherwise every namesake says its module.
static uint32_t add_name(struct matcher *matcher, const struct candidate *candidate)
{
	const struct diff *diff = matcher->diff;
	const struct function *function = function_of(candidate);
	bool is_exact = profile_has_commands(diff->sides[!candidate->side].profile);
	const char *name = strings_at(&candidate->names->strings,
				      is_exact ? function->name : function->graph_name);
	struct text *text = &matcher->text;
	text->size = 0;
	text_add(text, name, length_without_offset(name));
	if (is_exact && function->flags & FUNCTION_IN_OTHER_FILES)
		text_format(text, " (%s)",
			    base_name(function_path(candidate->names, candidate->function)));
	return text_string(text) ? strings_add(&matcher->diff->names, text->at) : NONE;
}

static uint32_t *name_of(struct matcher *matcher, const struct candidate *candidate)
{
	return &matcher->diff->sides[candidate->side].names[candidate->function];
}

static size_t precision_of(const struct candidate *candidate)
{
	const struct function *function = function_of(candidate);
	return strlen(strings_at(&candidate->names->strings, function->name)) +
	       !!(function->flags & FUNCTION_IN_OTHER_FILES);
}

// Pairs off candidates with one key, if each side has as many. They get the names of the side
// that needed more to tell them from others.
static bool pair_off(struct matcher *matcher, struct candidate *all, size_t count)
{
	size_t before = 0;
	for (size_t i = 0; i < count; i++)
		before += all[i].side == BEFORE;
	if (2 * before != count)
		return true;
	qsort(all, count, sizeof *all, compare_places);
	size_t lengths[SIDES] = { 0 };
	for (size_t i = 0; i < count; i++)
		lengths[all[i].side] += precision_of(&all[i]);
	for (struct candidate *old = all; old < all + before; old++) {
		struct candidate *new = old + before;
		uint32_t name = add_name(matcher, lengths[BEFORE] > lengths[AFTER] ? old : new);
		if (name == NONE)
			return false;
		*name_of(matcher, old) = *name_of(matcher, new) = name;
	}
	return true;
}

static bool run_round(struct matcher *matcher, unsigned likeness)
{
	strings_free(&matcher->keys);
	vec_for_each(candidate, &matcher->candidates)
		if ((candidate->key = key_for(matcher, candidate, likeness)) == NONE)
			return false;
	if (!vec_sort_by_key(&matcher->candidates))
		return false;
	struct candidate *all = matcher->candidates.at;
	size_t count = matcher->candidates.count, left = 0;
	for (size_t first = 0, end; first < count; first = end) {
		for (end = first; end < count && all[end].key == all[first].key;)
			end++;
		if ((end - first == 2 || !(likeness & ONLY_ONE)) &&
		    !pair_off(matcher, all + first, end - first))
			return false;
	}
	for (size_t i = 0; i < count; i++)
		if (*name_of(matcher, &all[i]) == NONE)
			all[left++] = all[i];
	matcher->candidates.count = left;
	return true;
}

bool diff_match_functions(struct diff *diff)
{
	CLEANUP(matcher_free) struct matcher matcher = { diff };
	for (enum side side = 0; side < SIDES; side++) {
		const struct names *names = &diff->sides[side].profile->names;
		for (uint32_t i = 0; i < names->functions.count; i++)
			if (!vec_push(&matcher.candidates, (struct candidate){ 0, names, i, side }))
				return false;
	}
	for (size_t i = 0; i < ARRAY_SIZE(rounds); i++)
		if (!run_round(&matcher, rounds[i]))
			return false;
	vec_for_each(candidate, &matcher.candidates)
		if ((*name_of(&matcher, candidate) = add_name(&matcher, candidate)) == NONE)
			return false;
	return true;
}
