// Decides which sightings are of one function: those in one file with one name, one signature and
// one definition.
#include "profile/functions.h"

// So many functions are filed under one key at most. Any further ones are never found again.
#define MAX_UNDER_DEFINITION 1024
#define MAX_UNDER_NAME 32

bool function_add_signature(const struct function *function, struct text *out)
{
	if (function->flags & FUNCTION_PLAIN || !is_mangled(function->symbol))
		return false;
	demangle(function->symbol, DEMANGLE_SIGNATURE, out);
	return true;
}

static bool are_overloads(const struct function *a, const struct function *b)
{
	if (same_string(a->symbol, b->symbol))
		return false;
	CLEANUP(text_free) struct text first = { 0 };
	CLEANUP(text_free) struct text second = { 0 };
	return function_add_signature(a, &first) && function_add_signature(b, &second) &&
	       text_string(&first) && text_string(&second) && !same_string(first.at, second.at);
}

// A symbol may spell a name otherwise than debug information does. The instances of a template for
// several lambdas are all spelled alike there, so none of those is taken for another.
static bool have_one_name(const struct names *names, const struct function *a,
			  const struct function *b)
{
	return a->path == b->path &&
	       (a->bare_name == b->bare_name ||
		(a->source_name == b->source_name &&
		 (a->flags | b->flags) & FUNCTION_ONLY_INLINED &&
		 !strstr(strings_at(&names->strings, a->source_name), "<lambda")));
}

// Without lines, only their addresses tell the static namesakes of one file apart.
static bool have_one_definition(const struct function *a, const struct function *b)
{
	if (a->file != b->file || a->line != b->line ||
	    (a->column && b->column && a->column != b->column))
		return false;
	return a->line || !a->start || !b->start || a->start == b->start ||
	       a->module != b->module ||
	       (is_mangled(a->symbol) && !same_string(a->symbol, b->symbol));
}

static bool may_have_one_definition(const struct function *a, const struct function *b)
{
	return (a->start && a->start == b->start && a->module == b->module) ||
	       (b->flags & FUNCTION_VAGUE && (a->file == NONE || b->file == NONE)) ||
	       (a->flags & FUNCTION_VAGUE && !a->start && (a->file == NONE || b->file == NONE));
}

static uint64_t name_key(const struct function *function, uint32_t name)
{
	return hash_pair(name, function->path);
}

static uint64_t definition_key(const struct function *function, uint32_t name)
{
	return hash_mix(name_key(function, name), (uint64_t)function->file << 32 | function->line);
}

static uint32_t find_under(const struct names *names, uint64_t key, const struct function *wanted,
			   typeof(have_one_definition) *is_same)
{
	table_for_each_match(index, &names->function_table, key) {
		const struct function *known = &names->functions.at[index];
		if (have_one_name(names, known, wanted) && is_same(known, wanted) &&
		    !are_overloads(known, wanted))
			return index;
	}
	return NONE;
}

static uint32_t find(const struct names *names, const struct function *wanted)
{
	uint32_t both[] = { wanted->bare_name, wanted->source_name }, found = NONE;
	size_t count = both[0] == both[1] ? 1 : 2;
	for (size_t i = 0; i < count && found == NONE; i++)
		found = find_under(names, definition_key(wanted, both[i]), wanted,
				   have_one_definition);
	for (size_t i = 0; i < count && found == NONE; i++)
		found = find_under(names, name_key(wanted, both[i]), wanted,
				   may_have_one_definition);
	return found;
}

static bool file_under_key(struct names *names, uint64_t key, uint32_t number, size_t room)
{
	table_for_each_match(index, &names->function_table, key)
		if (index == number || !--room)
			return true;
	return table_add(&names->function_table, key, number);
}

static bool file_under_name(struct names *names, uint32_t number, uint32_t name)
{
	const struct function *function = &names->functions.at[number];
	return file_under_key(names, definition_key(function, name), number,
			      MAX_UNDER_DEFINITION) &&
	       file_under_key(names, name_key(function, name), number, MAX_UNDER_NAME);
}

// The function takes the name of its symbol, and the first definition that is certain.
static bool learn(struct function *known, const struct function *seen)
{
	uint32_t gained = known->flags & ~seen->flags & (FUNCTION_ONLY_INLINED | FUNCTION_VAGUE);
	if (gained & FUNCTION_ONLY_INLINED) {
		known->name = known->graph_name = known->bare_name = seen->bare_name;
		known->symbol = seen->symbol;
	}
	if (gained & FUNCTION_VAGUE) {
		known->file = seen->file;
		known->line = seen->line;
		known->column = seen->column;
	}
	if (!known->start && known->module == seen->module)
		known->start = seen->start;
	known->flags &= ~gained;
	return gained;
}

static uint32_t intern(struct names *names, struct function *function)
{
	function->name = function->graph_name = function->bare_name;
	if (function->bare_name == NONE || function->source_name == NONE ||
	    function->path == NONE || !function->symbol)
		return NONE;
	names->has_folded |= function->flags & FUNCTION_FOLDED;
	uint32_t number = find(names, function);
	if (number != NONE && !learn(&names->functions.at[number], function))
		return number;
	if (number == NONE && vec_push(&names->functions, *function))
		number = names->functions.count - 1;
	return number != NONE && file_under_name(names, number, function->bare_name) &&
			       (function->source_name == function->bare_name ||
				file_under_name(names, number, function->source_name))
		       ? number
		       : NONE;
}

// Units reach one header by different paths, so "." and ".." are taken out.
static uint32_t add_file(struct strings *strings, const char *path)
{
	if (!strstr(path, "./"))
		return strings_add(strings, path);
	CLEANUP(text_free) struct text clean = { 0 };
	size_t folders = 0;
	for (size_t length; *path; path += length) {
		length = strcspn(path, "/");
		length += path[length] == '/';
		if (starts_with(path, "../") && folders) {
			const char *slash = memrchr(clean.at, '/', clean.size - 1);
			clean.size = slash ? slash + 1 - clean.at : 0;
			folders--;
		} else if (!starts_with(path, "./") && (*path != '/' || !clean.size)) {
			text_add(&clean, path, length);
			folders += *path != '/' && !starts_with(path, "../") && !clean.failure;
		}
	}
	return text_string(&clean) ? strings_add(strings, clean.at) : NONE;
}

uint32_t functions_add(struct names *names, const struct module *module,
		       const struct sighting *sighting)
{
	struct strings *strings = &names->strings;
	struct function function = {
		.bare_name = strings_add(strings, sighting->name),
		.path = strings_add(strings, module->path),
		.module = module->id,
		.flags = sighting->flags | (module->is_kernel ? FUNCTION_KERNEL : 0) |
			 (module->kind == MODULE_ANONYMOUS ? FUNCTION_JIT : 0) |
			 (module->kind == MODULE_MARKER ? FUNCTION_MARKER : 0),
		.symbol = sighting->symbol,
		.file = sighting->file ? add_file(strings, sighting->file) : NONE,
		.line = sighting->line,
		.column = sighting->column,
		.start = sighting->start,
	};
	function.source_name = sighting->source_name ? strings_add(strings, sighting->source_name)
						     : function.bare_name;
	if (!function.symbol && function.bare_name != NONE)
		function.symbol = strings_at(strings, function.bare_name);
	return intern(names, &function);
}

uint32_t functions_copy(struct names *names, const struct names *from, uint32_t number)
{
	struct function function = from->functions.at[number];
	uint32_t *strings[] = { &function.bare_name, &function.source_name, &function.path,
				&function.file };
	for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
		if (*strings[i] != NONE)
			*strings[i] = strings_add(&names->strings,
						  strings_at(&from->strings, *strings[i]));
	function.symbol = strings_intern(&names->strings, function.symbol);
	return intern(names, &function);
}
