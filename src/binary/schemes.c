#include "binary/schemes.h"

#include "binary/demangle.h"
#include "binary/demangle_more.h"

#define DIGITS "0123456789"
#define OBJC_CLASS_PREFIX "__objc_class_name_"
// Longer names of packages are not looked for.
#define MAX_PACKAGE_LENGTH 512

// Without a version, or "@plt".
static size_t own_length(const char *name)
{
	return strcspn(name, "@");
}

static bool has_ending(const char *name, size_t length, const char *ending)
{
	return length > strlen(ending) && starts_with(name + length - strlen(ending), ending);
}

static bool is_lower(char c)
{
	return c >= 'a' && c <= 'z';
}

enum scheme scheme_of(const char *name)
{
	if (name[0] == '_' && name[1] != 'a' && name[1] != 'i' && name[1] != 'c')
		return SCHEME_NONE;
	if (strnlen(name, LONGEST_MANGLED_NAME) == LONGEST_MANGLED_NAME || is_mangled(name))
		return SCHEME_NONE;
	if (name[0] == '_')
		return starts_with(name, "_ada_")			      ? SCHEME_ADA
		       : starts_with(name, "_i_") || starts_with(name, "_c_") ? SCHEME_OBJECTIVE_C
									      : SCHEME_NONE;
	size_t length = own_length(name), stem = strcspn(name, ".@");
	if (stem == length && haskell_module_length(name) &&
	    (has_ending(name, length, "_info") || has_ending(name, length, "_slow")))
		return SCHEME_HASKELL;
	bool is_numbered = stem < length && strspn(name + stem + 1, DIGITS);
	if (stem < length && !is_numbered && !has_clone_suffix(name) && strchr(name, '_'))
		return SCHEME_GCCGO;
	if (is_lower(name[0]) && memmem(name, stem, "__", 2))
		return SCHEME_ADA;
	return is_numbered ? SCHEME_NESTED : SCHEME_NONE;
}

// How much of a function's name, or of a symbol that comes with it, tells the package.
static size_t package_length(enum scheme scheme, const char *name)
{
	const char *separator = scheme == SCHEME_ADA ? strstr(name, "__") : NULL;
	return separator		  ? (size_t)(separator - name)
	       : scheme == SCHEME_HASKELL ? haskell_module_length(name)
					  : strcspn(name, ".@");
}

// GNAT gives a unit a flag for its elaboration and versions of its body and its specification. GHC
// gives each function a closure, gccgo each package a list of types, and a class has its name.
static void note_package(enum scheme scheme, const char *name, struct strings *packages)
{
	size_t length = strnlen(name, LONGEST_MANGLED_NAME), package = 0;
	if (length == LONGEST_MANGLED_NAME)
		return;
	if (scheme == SCHEME_ADA && is_lower(name[0]) && has_ending(name, length, "_E"))
		package = MIN(package_length(scheme, name), length - 2);
	else if (scheme == SCHEME_ADA && is_lower(name[0]) && strchr("BS", name[length - 1]))
		package = MIN(package_length(scheme, name), length - 1);
	else if ((scheme == SCHEME_HASKELL && has_ending(name, length, "_closure")) ||
		 (scheme == SCHEME_GCCGO && has_ending(name, length, "..types")))
		package = package_length(scheme, name);
	else if (scheme == SCHEME_OBJECTIVE_C && starts_with(name, OBJC_CLASS_PREFIX))
		package = strlen(name += strlen(OBJC_CLASS_PREFIX));
	if (package && package < MAX_PACKAGE_LENGTH)
		strings_add_sized(packages, name, package);
}

static void list_packages(const struct elf_symbol_table *table, enum scheme scheme,
			  struct strings *packages)
{
	static const char *const signs[SCHEME_COUNT] = {
		[SCHEME_ADA] = "gnat",
		[SCHEME_HASKELL] = "stg_",
		[SCHEME_GCCGO] = "..types",
		[SCHEME_OBJECTIVE_C] = OBJC_CLASS_PREFIX,
	};
	if (!table->names.size ||
	    !memmem(table->names.at, table->names.size, signs[scheme], strlen(signs[scheme])))
		return;
	struct elf_symbol symbol;
	for (size_t i = 0; elf_symbol_at(table, i, &symbol); i++)
		if (symbol.name && *symbol.name && symbol.type != STT_FUNC &&
		    symbol.type != STT_FILE)
			note_package(scheme, symbol.name, packages);
}

static bool has_package(const struct strings *packages, const char *name, size_t length)
{
	char package[MAX_PACKAGE_LENGTH];
	if (!packages->all.count || length >= sizeof package)
		return false;
	*(char *)mempcpy(package, name, length) = '\0';
	return strings_find(packages, package) != NONE;
}

// A method is "_i_CLASS_CATEGORY_SELECTOR", and each of those may have underscores.
static size_t class_length(const struct strings *classes, const char *method)
{
	const char *name = method + strlen("_i_");
	size_t length = strnlen(name, MAX_PACKAGE_LENGTH);
	while (length && (name[length] != '_' || !has_package(classes, name, length)))
		length--;
	return length;
}

bool schemes_vouch(struct schemes *schemes, const struct elf_symbol_table *table,
		   enum scheme scheme, const char *name)
{
	if (scheme == SCHEME_NESTED)
		return true;
	struct strings *packages = &schemes->packages[scheme].names;
	if (once_begin(&schemes->packages[scheme].once)) {
		list_packages(table, scheme, packages);
		once_end(&schemes->packages[scheme].once);
	}
	if (scheme == SCHEME_OBJECTIVE_C)
		return class_length(packages, name);
	name += starts_with(name, "_ada_") ? strlen("_ada_") : 0;
	return has_package(packages, name, package_length(scheme, name));
}

// Clang says which underscores were colons. gcc guesses, even at those in a class's name.
static void decode_method(const struct schemes *schemes, const char *name, const char *in_source,
			  struct text *out)
{
	size_t length = class_length(&schemes->packages[SCHEME_OBJECTIVE_C].names, name);
	if (in_source && strspn(in_source, "+-[") == 2 &&
	    strncmp(in_source + 2, name + strlen("_i_"), length) == 0)
		text_add_string(out, in_source);
	else
		demangle_objective_c(name, length, out);
}

static void decode(const struct schemes *schemes, enum scheme scheme, const char *name,
		   const struct source_frame *function, struct text *out)
{
	if (scheme == SCHEME_ADA)
		demangle_ada(name, out);
	else if (scheme == SCHEME_HASKELL)
		demangle_haskell(name, out);
	else if (scheme == SCHEME_GCCGO)
		demangle_gccgo(name, out);
	else if (scheme == SCHEME_OBJECTIVE_C)
		decode_method(schemes, name, function->name, out);
	else if (function->name && starts_with(name, function->name) &&
		 name[strlen(function->name)] == '.')
		text_add_string(out, function->definition.name ? function->definition.name
							       : function->name);
}

const char *schemes_decode(struct schemes *schemes, enum scheme scheme, bool is_vouched_for,
			   const char *name, const struct source_frame *function)
{
	if (function->language && scheme == SCHEME_ADA)
		is_vouched_for = function->language == SOURCE_ADA;
	// Go's own compiler does not mangle, so that language proves nothing.
	if (function->language && scheme == SCHEME_GCCGO)
		is_vouched_for &= function->language == SOURCE_GO;
	if (!is_vouched_for)
		return NULL;
	CLEANUP(text_free) struct text bare = { 0 };
	CLEANUP(text_free) struct text decoded = { 0 };
	demangle(name, DEMANGLE_SHORT, &bare);
	bool is_stub = ends_with(name, "@plt");
	bare.size -= is_stub && !bare.failure ? strlen("@plt") : 0;
	if (text_string(&bare))
		decode(schemes, scheme, bare.at, function, &decoded);
	if (!decoded.size)
		return NULL;
	text_add_string(&decoded, is_stub ? "@plt" : "");
	pthread_mutex_lock(&schemes->lock);
	name = text_string(&decoded) ? strings_intern(&schemes->decoded, decoded.at) : NULL;
	pthread_mutex_unlock(&schemes->lock);
	return name;
}

void schemes_free(struct schemes *schemes)
{
	for (enum scheme scheme = 0; scheme < SCHEME_COUNT; scheme++)
		strings_free(&schemes->packages[scheme].names);
	strings_free(&schemes->decoded);
}
