// Adds to the names of functions as much as it takes to tell them apart, and no more.
#include <inttypes.h>

#include "base/sorted.h"
#include "profile/functions.h"

enum qualifier {
	BY_SIGNATURE,
	BY_FILE,
	BY_FOLDER,
	BY_LINE,
	BY_COLUMN,
	BY_PATH,
	BY_NUMBER,
};

struct namesake {
	uint64_t key; // This has the bare name, and then the path.
	struct function *function;
	uint32_t signature; // This is a number in the profile's strings, or NONE.
	uint32_t label;
	bool is_sampled; // Samples fell in it, and not just in what it calls.
	bool is_done;
};

static const char *with_folder(const char *path)
{
	const char *slash = strrchr(path, '/');
	slash = slash ? memrchr(path, '/', slash - path) : NULL;
	return slash ? slash + 1 : path;
}

static void add_label(const struct names *names, const struct namesake *namesake,
		      enum qualifier qualifier, size_t number, struct text *out)
{
	const struct function *function = namesake->function;
	uint32_t name = namesake->signature == NONE ? function->bare_name : namesake->signature;
	text_add_string(out, strings_at(&names->strings, name));
	if (qualifier == BY_NUMBER && function->start)
		return text_format(out, " (0x%" PRIx64 ", #%zu)", function->start, number);
	if (qualifier == BY_NUMBER)
		return text_format(out, " (#%zu)", number);
	if (qualifier == BY_SIGNATURE || function->file == NONE)
		return;
	const char *path = strings_at(&names->strings, function->file);
	if (!*path && qualifier < BY_LINE)
		return;
	text_format(out, " (%s",
		    qualifier == BY_PATH     ? path
		    : qualifier == BY_FOLDER ? with_folder(path)
					     : base_name(path));
	if (qualifier >= BY_LINE && function->line)
		text_format(out, ":%" PRIu32, function->line);
	if (qualifier == BY_COLUMN && function->column)
		text_format(out, ":%" PRIu32, function->column);
	text_add_char(out, ')');
}

// Parameters are shown only if they differ.
static bool find_signatures(struct names *names, struct namesake *all, size_t count)
{
	CLEANUP(text_free) struct text text = { 0 };
	uint32_t first = NONE;
	bool do_differ = false;
	for (struct namesake *each = all; each < all + count; each++) {
		text.size = 0;
		each->signature = NONE;
		if (!function_add_signature(each->function, &text))
			continue;
		if (each->function->flags & FUNCTION_FOLDED)
			text_add_string(&text, FOLDED_MARK);
		if (!text_string(&text) ||
		    (each->signature = strings_add(&names->strings, text.at)) == NONE)
			return false;
		first = first == NONE ? each->signature : first;
		do_differ |= each->signature != first;
	}
	for (size_t i = 0; !do_differ && i < count; i++)
		all[i].signature = NONE;
	return true;
}

// Settles the names of those that this qualifier sets apart from all the others.
static bool try_qualifier(struct names *names, struct namesake *all, size_t count,
			  enum qualifier qualifier)
{
	CLEANUP(text_free) struct text text = { 0 };
	CLEANUP(strings_free) struct strings labels = { 0 };
	AUTO_FREE uint32_t *uses = NEW_ARRAY(uint32_t, count);
	for (size_t i = 0; i < count; i++) {
		text.size = 0;
		add_label(names, &all[i], qualifier, i + 1, &text);
		if (!uses || !text_string(&text) ||
		    (all[i].label = strings_add(&labels, text.at)) == NONE)
			return false;
		uses[all[i].label]++;
	}
	for (struct namesake *each = all; each < all + count; each++) {
		if (each->is_done || uses[each->label] > 1)
			continue;
		each->is_done = true;
		each->function->name =
			strings_add(&names->strings, strings_at(&labels, each->label));
		if (each->function->name == NONE)
			return false;
	}
	return true;
}

static int compare_starts(const void *left, const void *right)
{
	const struct namesake *a = left, *b = right;
	return a->function->start != b->function->start
		       ? COMPARE(a->function->start, b->function->start)
		       : COMPARE(a->function, b->function);
}

static bool tell_apart_in_file(struct names *names, struct namesake *all, size_t count)
{
	if (count == 1)
		return true;
	qsort(all, count, sizeof *all, compare_starts);
	bool is_done = find_signatures(names, all, count);
	for (enum qualifier qualifier = 0; is_done && qualifier <= BY_NUMBER; qualifier++)
		is_done = try_qualifier(names, all, count, qualifier);
	return is_done;
}

static const char *module_name(const struct names *names, const struct function *function)
{
	return base_name(strings_at(&names->strings, function->path));
}

// Stubs and entry points are the same thing in every file that has them.
static bool is_in_every_file(const char *name)
{
	return ends_with(name, "@plt") || same_string(name, "_start");
}

static bool is_library(const char *name)
{
	return strstr(name, ".so") || strstr(name, ".ko");
}

// Mere callers keep their names in a graph, where what they call tells them apart.
// A graph has no column for the module. A program's functions need none, as they are under its
// name.
static bool tell_files_apart(struct names *names, struct namesake *all, size_t count)
{
	bool has_several = false, has_several_files = false;
	const char *first_file = NULL;
	for (struct namesake *each = all; each < all + count; each++) {
		const char *module = module_name(names, each->function);
		has_several |= !same_string(module, module_name(names, all->function));
		if (!each->is_sampled || *module == '[' || each->function->flags & FUNCTION_JIT)
			continue;
		first_file = first_file ? first_file : module;
		has_several_files |= !same_string(module, first_file);
	}
	has_several &= !is_in_every_file(strings_at(&names->strings, all->function->bare_name));
	CLEANUP(text_free) struct text text = { 0 };
	for (struct namesake *each = all; each < all + count; each++) {
		struct function *function = each->function;
		function->graph_name = function->flags & FUNCTION_OF_RUNTIME ? function->bare_name
									     : function->name;
		if (!has_several || function->flags & (FUNCTION_UNNAMED | FUNCTION_JIT))
			continue;
		function->flags |= FUNCTION_IN_OTHER_FILES;
		if (!has_several_files || function->flags & FUNCTION_OF_RUNTIME ||
		    !is_library(module_name(names, function)))
			continue;
		text.size = 0;
		text_format(&text, "%s (%s)", strings_at(&names->strings, function->name),
			    module_name(names, function));
		if (!text_string(&text) ||
		    (function->graph_name = strings_add(&names->strings, text.at)) == NONE)
			return false;
	}
	return true;
}

// How many from the first on have the same key, but for its lowest bits.
static size_t run_length(const struct namesake *all, size_t count, unsigned ignored_bits)
{
	size_t length = 1;
	while (length < count && all[length].key >> ignored_bits == all->key >> ignored_bits)
		length++;
	return length;
}

bool functions_tell_apart(struct profile *profile)
{
	struct names *names = &profile->names;
	AUTO_VEC VEC(struct namesake) all = { 0 };
	vec_for_each(function, &names->functions) {
		uint64_t key = (uint64_t)function->bare_name << 32 | function->path;
		if (!vec_push(&all, (struct namesake){ key, function }))
			return false;
	}
	vec_for_each(aggregate, &profile->aggregates) {
		struct frame_names leaf = profile_names_of(profile, aggregate->key.stack);
		for (uint32_t i = leaf.first; i < leaf.first + leaf.count; i++)
			all.at[names->locations.at[i].function].is_sampled = true;
	}
	if (!vec_sort_by_key(&all))
		return false;
	for (size_t i = 0, length; i < all.count; i += length) {
		length = run_length(all.at + i, all.count - i, 0);
		if (!tell_apart_in_file(names, all.at + i, length))
			return false;
	}
	for (size_t i = 0, length; i < all.count; i += length) {
		length = run_length(all.at + i, all.count - i, 32);
		if (length > 1 && !tell_files_apart(names, all.at + i, length))
			return false;
	}
	return true;
}
