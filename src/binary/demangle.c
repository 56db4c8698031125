#include "binary/demangle.h"

#include <setjmp.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "base/limits.h"
#include "binary/demangle_more.h"

// Of bytes that D's demangler could come to make of one name.
#define MAX_D_EXPANSION (16 * MIB)

enum outcome {
	DEMANGLED,
	NOT_UNDERSTOOD,
	TOO_LONG,
};

struct collector {
	struct text *out;
	size_t start;
	jmp_buf too_long;
};

bool is_mangled(const char *name)
{
	return (name[0] == '_' && (name[1] == 'Z' || name[1] == 'R' || name[1] == 'D')) ||
	       is_ocaml_name(name) || is_fortran_name(name) || is_pascal_name(name);
}

// Back-references let a short name expand without bound, and the demanglers cannot be told to stop.
// Their callback forms keep their state on the stack, so we can leave them by a jump.
static void collect(const char *piece, size_t size, void *context)
{
	struct collector *collector = context;
	if (collector->out->size - collector->start + size > LIMIT_NAME_LENGTH)
		longjmp(collector->too_long, 1);
	text_add(collector->out, piece, size);
}

static enum outcome run(typeof(rust_demangle_callback) *demangler, const char *name, int options,
			struct text *out)
{
	struct collector collector = { .out = out, .start = out->size };
	if (setjmp(collector.too_long))
		return TOO_LONG;
	return demangler(name, options, collect, &collector) ? DEMANGLED : NOT_UNDERSTOOD;
}

// A back-reference is "Q" and a distance in base 26, whose last digit is in lower case. One to a
// type may double the result; one to an identifier, which starts with its length, only adds to it.
static unsigned count_d_type_references(const char *name)
{
	unsigned count = 0;
	for (const char *mark = name; (mark = strchr(mark, 'Q')); mark++) {
		size_t distance = 0, offset = mark - name;
		const char *digit = mark + 1;
		for (; *digit >= 'A' && *digit <= 'Z' && distance <= offset; digit++)
			distance = distance * 26 + (*digit - 'A');
		distance = distance * 26 + (*digit - 'a');
		count += *digit >= 'a' && *digit <= 'z' && distance <= offset &&
			 name[offset - distance] > '9';
	}
	return count;
}

// The arguments of a template follow a "!". Any other brackets hold the parameters of the function,
// or of one that it is nested in.
static void add_without_d_parameters(const char *name, struct text *out)
{
	size_t depth = 0;
	bool is_kept = true;
	for (const char *at = name; *at; at++) {
		if (*at == '(' && !depth++)
			is_kept = at > name && at[-1] == '!';
		text_add(out, at, is_kept);
		depth -= depth && *at == ')';
		is_kept |= !depth && at[1] == '.';
	}
}

// This demangler has no callback form, so a name has to be judged beforehand.
static enum outcome add_demangled_d(const char *name, enum demangle_style style, int options,
				    struct text *out)
{
	unsigned doublings = count_d_type_references(name);
	if (doublings >= 32 || strlen(name) > MAX_D_EXPANSION >> doublings)
		return TOO_LONG;
	AUTO_FREE char *demangled = dlang_demangle(name, options);
	if (!demangled)
		return NOT_UNDERSTOOD;
	size_t start = out->size;
	if (style == DEMANGLE_SHORT)
		add_without_d_parameters(demangled, out);
	else
		text_add_string(out, demangled);
	return out->size - start > LIMIT_NAME_LENGTH ? TOO_LONG : DEMANGLED;
}

// The body of an OpenMP construct is a function of its own. Other suffixes mark copies and parts.
static enum outcome add_demangled_cxx(char *name, enum demangle_style style, int options,
				      struct text *out)
{
	char *suffix = style == DEMANGLE_FULL ? NULL : strchr(name, '.');
	if (suffix)
		*suffix++ = '\0';
	size_t start = out->size;
	// Without this flag, names of over a thousand bytes are refused, and templates make those.
	enum outcome outcome =
		run(cplus_demangle_v3_callback, name, options | DMGL_NO_RECURSE_LIMIT, out);
	if (outcome == NOT_UNDERSTOOD) {
		out->size = start;
		outcome = demangle_with_llvm(name, style == DEMANGLE_SHORT, out) ? DEMANGLED
										 : outcome;
	}
	if (suffix && strstr(suffix, "omp_"))
		text_format(out, ".%s", suffix);
	return outcome;
}

static bool add_demangled_other(const char *name, bool is_short, struct text *out)
{
	if (is_ocaml_name(name))
		demangle_ocaml(name, is_short, out);
	else if (is_fortran_name(name))
		demangle_fortran(name, out);
	else if (is_pascal_name(name))
		demangle_pascal(name, is_short, out);
	else
		return false;
	return true;
}

// Unless it succeeds, it may leave part of a result in `out`.
static enum outcome add_demangled(const char *mangled, size_t length, enum demangle_style style,
				  struct text *out)
{
	char name[LONGEST_MANGLED_NAME];
	if (length >= sizeof name)
		return TOO_LONG;
	*(char *)mempcpy(name, mangled, length) = '\0';
	if (name[0] != '_' || name[1] == '_')
		return add_demangled_other(name, style == DEMANGLE_SHORT, out) ? DEMANGLED
									       : NOT_UNDERSTOOD;
	int options = DMGL_ANSI | (style == DEMANGLE_SHORT ? 0 : DMGL_PARAMS) |
		      (style == DEMANGLE_SIGNATURE ? DMGL_RET_DROP : 0);
	if (name[1] == 'D')
		return add_demangled_d(name, style, options, out);
	// Old Rust names are valid C++ ones too, but end in a hash.
	if (name[1] == 'R' || strstr(name, "17h")) {
		size_t start = out->size;
		enum outcome outcome = run(rust_demangle_callback, name, options, out);
		if (outcome != NOT_UNDERSTOOD)
			return outcome;
		out->size = start;
	}
	return add_demangled_cxx(name, style, options, out);
}

static size_t length_without_version(const char *name)
{
	const char *at = strchr(name, '@');
	// Go's names hold module versions ("pkg@v1.2/x.F"), and JIT names anything.
	bool is_version = at && at > name && (at[1] == '@' || (at[1] >= 'A' && at[1] <= 'Z')) &&
			  !strpbrk(name, " /:(");
	return is_version ? (size_t)(at - name) : strlen(name);
}

// Whether `suffix` is all made of the marks that gcc and clang give to parts and copies.
static bool is_clone_suffix(const char *suffix, const char *end)
{
	static const char *const marks[] = {
		".cold",       ".part", ".isra",   ".constprop",   ".lto_priv",
		".localalias", ".llvm", ".__uniq", ".specialized", ".__part",
	};
	for (size_t i = 0; i < ARRAY_SIZE(marks) && suffix < end;) {
		if (!starts_with(suffix, marks[i])) {
			i++;
			continue;
		}
		suffix += strlen(marks[i]);
		while (suffix[0] == '.' && suffix[1] >= '0' && suffix[1] <= '9')
			suffix += 1 + strspn(suffix + 1, "0123456789");
		i = 0;
	}
	return suffix == end;
}

// The suffix starts at the first dot, or after the number of a nested function ("inner.0.cold").
// That keeps a script's "pkg.Type.part" whole, and asking for a number or for ".cold" keeps its
// "main.part".
static size_t length_without_clone_suffix(const char *name, size_t length)
{
	const char *first = memchr(name, '.', length), *end = name + length;
	bool follows_number = false;
	for (const char *dot = first, *next; dot && dot > name; dot = next) {
		next = memchr(dot + 1, '.', end - dot - 1);
		bool may_start = dot == first || follows_number;
		bool needs_no_number = starts_with(dot, ".cold") || starts_with(dot, ".localalias");
		follows_number =
			next && dot[1] != '.' && dot + 1 + strspn(dot + 1, "0123456789") == next;
		if (may_start && (next || needs_no_number) && is_clone_suffix(dot, end))
			return dot - name;
	}
	return length;
}

bool has_clone_suffix(const char *name)
{
	return length_without_clone_suffix(name, strlen(name)) < strlen(name);
}

// The other marks only make the names of static functions unique.
bool is_part_of_function(const char *name)
{
	static const char *const marks[] = { ".cold",	    ".part.",	     ".isra.",
					     ".constprop.", ".specialized.", ".__part.",
					     ".localalias" };
	const char *suffix = strchr(name, '.');
	for (size_t i = 0; suffix && i < ARRAY_SIZE(marks); i++)
		if (strstr(suffix, marks[i]))
			return true;
	// These are the parts of a C++ coroutine, or the versions of a function for several CPUs.
	return suffix && starts_with(name, "_Z") && !strstr(suffix, "omp_") &&
	       !strstr(name, "17h") &&
	       length_without_clone_suffix(name, strlen(name)) == strlen(name);
}

bool demangle(const char *name, enum demangle_style style, struct text *out)
{
	bool is_stub = ends_with(name, "@plt");
	size_t length = is_stub ? strlen(name) - strlen("@plt") : length_without_version(name);
	if (style == DEMANGLE_SHORT || style == DEMANGLE_SIGNATURE)
		length = length_without_clone_suffix(name, length);
	size_t start = out->size;
	enum outcome outcome = style != DEMANGLE_NOT && is_mangled(name)
				       ? add_demangled(name, length, style, out)
				       : NOT_UNDERSTOOD;
	if (outcome != DEMANGLED) {
		out->size = start;
		text_add(out, name, MIN(length, LIMIT_NAME_LENGTH));
	}
	if (is_stub)
		text_add_string(out, "@plt");
	return outcome != TOO_LONG && length <= LIMIT_NAME_LENGTH;
}
