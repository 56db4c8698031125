// DWARF tells folded C functions from aliases. Without it, names at one address count as folded if
// they are static in one file, or were linked by gold, lld or mold, unless one is weak or starts
// with "_". A local function that gold folded shows only in DWARF, which --no-inline does not read.
#include "binary/folding.h"

#include "binary/demangle.h"

#define MAX_ALIASES 16
#define MAX_FOLDED 4096

enum linker linker_of(const struct elf *elf)
{
	if (elf_find_section(elf, ".note.gnu.gold-version"))
		return LINKER_GOLD;
	struct bytes comment = elf_section_data(elf, elf_find_section(elf, ".comment"));
	return comment.at && (memmem(comment.at, comment.size, "LLD", 3) ||
			      memmem(comment.at, comment.size, "mold", 4))
		       ? LINKER_THAT_FOLDS
		       : LINKER_THAT_KEEPS_APART;
}

// The variants of a constructor or a destructor differ in one digit.
static bool are_variants(const char *a, const char *b)
{
	size_t same = 0;
	while (a[same] && a[same] == b[same])
		same++;
	return a[same] == b[same] || (a[same] && b[same] && strchr("CD", a[same - 1]) &&
				      same_string(a + same + 1, b + same + 1));
}

static bool have_one_signature(const char *a, const char *b)
{
	CLEANUP(text_free) struct text first = { 0 };
	CLEANUP(text_free) struct text second = { 0 };
	demangle(a, DEMANGLE_SIGNATURE, &first);
	demangle(b, DEMANGLE_SIGNATURE, &second);
	return !text_string(&first) || !text_string(&second) || same_string(first.at, second.at);
}

// A compiler or a version script adds to a name after a dot or an at sign.
static size_t stem_length(const char *name)
{
	return strcspn(name, ".@");
}

static bool have_one_stem(const char *a, const char *b)
{
	return stem_length(a) == stem_length(b) && strncmp(a, b, stem_length(a)) == 0;
}

// An alias tends to be weak, to have a reserved name, or to be a large-file twin.
static bool may_be_alias(const struct symbol *alias, const struct symbol *of)
{
	size_t length = stem_length(of->name);
	return alias->flags & SYMBOL_WEAK || (alias->name[0] == '_' && !is_mangled(alias->name)) ||
	       (strncmp(alias->name, of->name, length) == 0 &&
		same_string(alias->name + length, "64"));
}

static bool is_too_long(const char *name)
{
	return strnlen(name, LONGEST_MANGLED_NAME) == LONGEST_MANGLED_NAME;
}

// An alias is in the file of its function. gcc folds local functions by itself, and link-time
// optimisation makes most functions local.
static enum folding folding_of_pair(const struct symbol *a, const struct symbol *b,
				    bool by_linker_that_folds)
{
	if ((a->flags | b->flags) & (SYMBOL_UNSIZED | SYMBOL_OLD_VERSION | SYMBOL_INDIRECT) ||
	    a->end != b->end || is_too_long(a->name) || is_too_long(b->name))
		return FOLDING_NONE;
	if (is_mangled(a->name) && is_mangled(b->name) &&
	    (a->name[0] != b->name[0] ||
	     (!are_variants(a->name, b->name) && !have_one_signature(a->name, b->name))))
		return FOLDING_SURE;
	if (have_one_stem(a->name, b->name))
		return by_linker_that_folds && a->file && b->file && a->file != b->file &&
				       same_string(a->name, b->name)
			       ? FOLDING_SURE
			       : FOLDING_NONE;
	if (is_mangled(a->name) && is_mangled(b->name))
		return FOLDING_NONE;
	if (may_be_alias(a, b) || may_be_alias(b, a))
		return by_linker_that_folds ? FOLDING_UNLIKELY : FOLDING_NONE;
	if (by_linker_that_folds || (a->file && a->file == b->file))
		return FOLDING_LIKELY;
	return a->flags & b->flags & SYMBOL_LOCAL ? FOLDING_UNLIKELY : FOLDING_NONE;
}

// `range` goes over those of the symbols that start at an address, up to so many.
#define for_each_at(range, symbols, address, most)                                 \
	for (const struct range *range = ranges_find(&(symbols)->ranges, address); \
	     range && range->start == (address) && (most)--;                       \
	     range = ranges_find_next(&(symbols)->ranges, range, address))

enum folding symbol_folding(const struct symbols *symbols, const struct symbol *symbol,
			    bool by_linker_that_folds)
{
	enum folding most = FOLDING_NONE;
	int room = MAX_ALIASES;
	for_each_at(range, symbols, symbol->start, room) {
		struct symbol other = symbols_at(symbols, range);
		enum folding folding =
			other.name == symbol->name && other.file == symbol->file
				? FOLDING_NONE
				: folding_of_pair(symbol, &other, by_linker_that_folds);
		if (folding == FOLDING_SURE)
			return folding;
		most = MAX(most, folding);
	}
	return most;
}

// gcc's DWARF has no linkage name for a local C++ function, which is then taken to have a body.
static bool has_body(const struct symbol *symbol, struct dwarf *dwarf)
{
	char stem[LONGEST_MANGLED_NAME];
	if (is_too_long(symbol->name))
		return false;
	*(char *)mempcpy(stem, symbol->name, stem_length(symbol->name)) = '\0';
	return (symbol->flags & SYMBOL_LOCAL && is_mangled(stem)) || dwarf_defines(dwarf, stem);
}

bool symbol_has_two_bodies(const struct symbols *symbols, const struct symbol *symbol,
			   struct dwarf *dwarf)
{
	const char *first = NULL;
	int room = MAX_ALIASES;
	for_each_at(range, symbols, symbol->start, room) {
		struct symbol each = symbols_at(symbols, range);
		if (!has_body(&each, dwarf))
			continue;
		if (first && !have_one_stem(first, each.name) &&
		    !(is_mangled(first) && is_mangled(each.name)))
			return true;
		first = each.name;
	}
	return false;
}

static bool is_symbol_of(const char *symbol, const struct source_frame *function)
{
	const char *name = function->linkage_name ? function->linkage_name : function->name;
	if (is_too_long(symbol))
		return false;
	if (starts_with(symbol, name) && strchr(".@", symbol[strlen(name)]))
		return true;
	if (function->linkage_name || !is_mangled(symbol))
		return false;
	CLEANUP(text_free) struct text demangled = { 0 };
	demangle(symbol, DEMANGLE_SHORT, &demangled);
	return same_string(text_string(&demangled),
			   function->definition.name ? function->definition.name : name);
}

static bool is_of_file(const struct symbol *symbol, const char *path)
{
	return symbol->file && path && same_string(base_name(symbol->file), base_name(path));
}

// The variants of a constructor are as good as one. Static namesakes differ only in their files.
bool symbols_find_function(const struct symbols *symbols, uint64_t start,
			   const struct source_frame *function, struct symbol *found)
{
	*found = (struct symbol){ 0 };
	const char *file = function->definition.file;
	int room = MAX_FOLDED;
	for_each_at(range, symbols, start, room) {
		struct symbol each = symbols_at(symbols, range);
		if (!is_symbol_of(each.name, function))
			continue;
		if (found->name && !have_one_stem(found->name, each.name) &&
		    !have_one_signature(found->name, each.name))
			return false;
		bool is_better =
			!found->name || is_of_file(&each, file) ||
			(!is_of_file(found, file) && symbol_compare_aliases(&each, found) < 0);
		*found = is_better ? each : *found;
	}
	return found->name;
}
