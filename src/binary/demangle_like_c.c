// The manglings whose names could be C's. Each adds nothing if the name is not of its form. They
// are used only if the unit's language, or other symbols of the name's package, vouch for them.
#include "base/lines.h"
#include "binary/demangle_more.h"

#define DIGITS "0123456789"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

struct piece {
	const char *at;
	size_t length;
};

static bool is_word(struct piece piece, const char *word)
{
	return piece.length == strlen(word) && starts_with(piece.at, word);
}

static const char *ada_operator(struct piece name)
{
	static const char *const operators[][2] = {
		{ "Oabs", "abs" },  { "Oand", "and" },	  { "Omod", "mod" },	{ "Onot", "not" },
		{ "Oor", "or" },    { "Orem", "rem" },	  { "Oxor", "xor" },	{ "Oeq", "=" },
		{ "One", "/=" },    { "Olt", "<" },	  { "Ole", "<=" },	{ "Ogt", ">" },
		{ "Oge", ">=" },    { "Oadd", "+" },	  { "Osubtract", "-" }, { "Oconcat", "&" },
		{ "Oexpon", "**" }, { "Omultiply", "*" }, { "Odivide", "/" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(operators); i++)
		if (is_word(name, operators[i][0]))
			return operators[i][1];
	return NULL;
}

// These mark a task's body, the two forms of a protected subprogram, and what is local to a body.
static size_t without_ada_mark(struct piece name)
{
	size_t own = 1;
	while (own < name.length && !strchr(CAPITALS, name.at[own]))
		own++;
	struct piece mark = { name.at + own, name.length - own };
	bool is_mark = is_word(mark, "TKB") || is_word(mark, "TK") || is_word(mark, "TB") ||
		       is_word(mark, "N") || is_word(mark, "P") ||
		       (mark.length && *mark.at == 'X' && strspn(mark.at, "Xbn") >= mark.length);
	return is_mark ? own : name.length;
}

// The numbers of overloads and of blocks are left out.
static void add_ada_piece(struct piece name, bool is_first, struct text *out)
{
	if (!name.length || strchr(DIGITS, *name.at) || starts_with(name.at, "B_"))
		return;
	text_add_string(out, is_first ? "" : ".");
	name.length = without_ada_mark(name);
	if (ada_operator(name))
		text_format(out, "\"%s\"", ada_operator(name));
	else
		text_add(out, name.at, name.length);
}

// libiberty knows these too, but overruns its buffer on some.
void demangle_ada(const char *name, struct text *out)
{
	name += starts_with(name, "_ada_") ? strlen("_ada_") : 0;
	const char *end = name + strcspn(name, ".");
	for (const char *at = name, *next; at < end; at = next + 2) {
		next = memmem(at, end - at, "__", 2);
		struct piece piece = { at, (next ? next : end) - at };
		if (is_word(piece, "_elabs") || is_word(piece, "_elabb"))
			text_add_string(out, at[5] == 's' ? "'Elab_Spec" : "'Elab_Body");
		else
			add_ada_piece(piece, at == name, out);
		if (!next)
			break;
	}
}

static void add_character(uint32_t code, struct text *out)
{
	unsigned more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
	code = code && code <= 0x10ffff ? code : '?';
	more = code < 0x80 ? 0 : more;
	text_add_char(out, (char)(more ? 0xff80 >> more | code >> 6 * more : code));
	while (more--)
		text_add_char(out, (char)(0x80 | (code >> 6 * more & 0x3f)));
}

// Reads at most so many hexadecimal digits, and says how many there were.
static size_t read_hex(const char *at, size_t most, uint32_t *value)
{
	size_t count = 0;
	for (*value = 0; count < most && hex_digit(at[count]) >= 0; count++)
		*value = *value << 4 | hex_digit(at[count]);
	return count;
}

// The character in the second string at the place of `code` in the first; 0 if there is none.
static char translated(char code, const char *codes, const char *meanings)
{
	const char *found = code ? strchr(codes, code) : NULL;
	return *(found ? meanings + (found - codes) : "");
}

// Adds what one of GHC's escapes stands for, and gives its length; 0 if there is none at `at`.
static size_t add_z_escape(const char *at, struct text *out)
{
	char plain = *(*at == 'z' || *at == 'Z' ? at + 1 : "");
	if (!plain)
		return 0;
	uint32_t code;
	size_t digits = *at == 'z' ? read_hex(at + 1, 7, &code) : strspn(at + 1, DIGITS);
	if (*at == 'z' && strchr(DIGITS, plain) && at[1 + digits] == 'U') {
		add_character(code, out);
		return digits + 2;
	}
	if (*at == 'Z' && digits && digits < 3 &&
	    (at[1 + digits] == 'T' || at[1 + digits] == 'H')) {
		bool is_unboxed = at[1 + digits] == 'H';
		text_add_string(out, is_unboxed ? "(#" : "(");
		text_add_repeated(out, ',', MAX(strtol(at + 1, NULL, 10), 1) - 1);
		text_add_string(out, is_unboxed ? "#)" : ")");
		return digits + 2;
	}
	if (*at == 'z')
		plain = translated(plain, "zabcdeghilmnpqrstuv", "z&|^$=>#.<-!+'\\/*_%");
	else
		plain = translated(plain, "ZLRMNC", "Z()[]:");
	text_add(out, &plain, plain != 0);
	return plain ? 2 : 0;
}

// The package comes first, unless it is the main program. Its name may start with a capital too,
// but then has a version.
static const char *haskell_module(const char *name)
{
	size_t first = strcspn(name, "_");
	const char *version = memmem(name, first, "zm", 2);
	bool is_package = !strchr(CAPITALS, *name) || version;
	const char *module = is_package && name[first] ? name + first + 1 : name;
	return *module && strchr(CAPITALS, *module) && strchr(module, '_') ? module : NULL;
}

size_t haskell_module_length(const char *name)
{
	const char *module = haskell_module(name);
	return module ? strchr(module, '_') - name : 0;
}

void demangle_haskell(const char *name, struct text *out)
{
	const char *at = haskell_module(name), *end = strrchr(name, '_');
	const char *dot = at ? strchr(at, '_') : end;
	if (ends_with(name, "_con_info") && end - strlen("_con") > dot)
		end -= strlen("_con");
	while (dot != end && at < end) {
		size_t length = add_z_escape(at, out);
		if (!length)
			text_add_char(out, *(at == dot ? "." : at));
		at += length ? length : 1;
	}
}

// This is the scheme of gcc 11 and later.
void demangle_gccgo(const char *name, struct text *out)
{
	for (const char *at = name; *at; at++) {
		char plain = translated(*(*at == '_' ? at + 1 : ""), "_0123456789abc",
					"_./*,{}[]()\" ;");
		size_t digits = *at != '_'     ? 0
				: at[1] == 'x' ? 2
				: at[1] == 'u' ? 4
				: at[1] == 'U' ? 8
					       : 0;
		uint32_t code;
		if (digits && read_hex(at + 2, digits, &code) == digits) {
			add_character(code, out);
			at += 1 + digits;
		} else {
			text_add_char(out, *(plain ? &plain : at));
			at += plain != 0;
		}
	}
}

// A selector that takes arguments ends in a colon, and then its underscores are taken for colons.
void demangle_objective_c(const char *name, size_t class_length, struct text *out)
{
	const char *class = name + strlen("_i_"), *category = class + class_length + 1;
	const char *selector = class_length ? strchr(category, '_') : NULL;
	if (!selector)
		return;
	text_format(out, "%c[%.*s", name[1] == 'i' ? '-' : '+', (int)class_length, class);
	if (selector > category)
		text_format(out, "(%.*s)", (int)(selector - category), category);
	text_add_char(out, ' ');
	const char *first_letter = selector + strspn(selector, "_");
	bool has_colons = ends_with(name, "_");
	for (const char *at = selector + 1; *at; at++)
		text_add_char(out, *(*at == '_' && has_colons && at > first_letter ? ":" : at));
	text_add_char(out, ']');
}
