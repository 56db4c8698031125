#include "binary/folding.h"

#include "binary/demangle.h"

#define MAX_ALIASES 16

bool linker_may_fold(const struct elf *elf)
{
	struct bytes comment = elf_section_data(elf, elf_find_section(elf, ".comment"));
	return elf_find_section(elf, ".note.gnu.gold-version") ||
	       (comment.size && (memmem(comment.at, comment.size, "LLD", 3) ||
				 memmem(comment.at, comment.size, "mold", 4)));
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

// An alias tends to be weak, to have a reserved name, or to be the name with something added to it.
static bool may_be_alias(const struct symbol *alias, const struct symbol *of)
{
	size_t length = strcspn(of->name, ".@");
	return alias->flags & SYMBOL_WEAK || (alias->name[0] == '_' && !is_mangled(alias->name)) ||
	       (strncmp(alias->name, of->name, length) == 0 &&
		(strchr(".@", alias->name[length]) || same_string(alias->name + length, "64")));
}

static bool are_two_functions(const struct symbol *a, const struct symbol *b,
			      bool by_linker_that_folds)
{
	if ((a->flags | b->flags) & (SYMBOL_UNSIZED | SYMBOL_OLD_VERSION | SYMBOL_INDIRECT) ||
	    a->end != b->end || strnlen(a->name, LONGEST_MANGLED_NAME) == LONGEST_MANGLED_NAME ||
	    strnlen(b->name, LONGEST_MANGLED_NAME) == LONGEST_MANGLED_NAME)
		return false;
	if (is_mangled(a->name) && is_mangled(b->name))
		return a->name[0] != b->name[0] ||
		       (!are_variants(a->name, b->name) && !have_one_signature(a->name, b->name));
	// gcc folds the static functions of one file by itself.
	bool are_static = a->file && a->file == b->file;
	return (by_linker_that_folds || are_static) && !may_be_alias(a, b) && !may_be_alias(b, a);
}

bool symbol_is_folded(const struct symbols *symbols, const struct symbol *symbol,
		      bool by_linker_that_folds)
{
	const struct range *range = ranges_find(&symbols->ranges, symbol->start);
	for (int i = 0; i < MAX_ALIASES && range && range->start == symbol->start; i++) {
		struct symbol other = symbols_at(symbols, range);
		if (other.name != symbol->name &&
		    are_two_functions(symbol, &other, by_linker_that_folds))
			return true;
		range = ranges_find_next(&symbols->ranges, range, symbol->start);
	}
	return false;
}
