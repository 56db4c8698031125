#include "binary/demangle.h"

#include <setjmp.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "base/limits.h"

// libiberty's C++ demangler takes stack in proportion to the name: up to about 80 bytes for each.
#define LONGEST_MANGLED_NAME (16 * KIB)

struct collector {
	struct text *out;
	size_t start;
	jmp_buf too_long;
};

bool is_mangled(const char *name)
{
	return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R' || name[1] == 'D');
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

static bool run(typeof(rust_demangle_callback) *demangler, const char *name, int options,
		struct text *out)
{
	struct collector collector = { .out = out, .start = out->size };
	if (!setjmp(collector.too_long) && demangler(name, options, collect, &collector))
		return true;
	out->size = collector.start;
	return false;
}

static bool add_demangled(const char *name, enum demangle_style style, struct text *out)
{
	int options = style == DEMANGLE_FULL ? DMGL_PARAMS | DMGL_ANSI : DMGL_ANSI;
	if (name[1] == 'D') {
		AUTO_FREE char *demangled = dlang_demangle(name, options);
		if (demangled)
			text_add(out, demangled,
				 style == DEMANGLE_FULL ? strlen(demangled)
							: strcspn(demangled, "("));
		return demangled;
	}
	// Old Rust names are valid C++ ones too, but end in a hash.
	if ((name[1] == 'R' || strstr(name, "17h")) &&
	    run(rust_demangle_callback, name, options, out))
		return true;
	// Without this flag, names of over a thousand bytes are refused, and templates make those.
	return run(cplus_demangle_v3_callback, name, options | DMGL_NO_RECURSE_LIMIT, out);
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

void demangle(const char *name, enum demangle_style style, struct text *out)
{
	bool is_stub = ends_with(name, "@plt");
	size_t length = is_stub ? strlen(name) - strlen("@plt") : length_without_version(name);
	if (style == DEMANGLE_SHORT)
		length = length_without_clone_suffix(name, length);
	char bare[LONGEST_MANGLED_NAME];
	bool wants_demangling = style != DEMANGLE_NOT && is_mangled(name) && length < sizeof bare;
	if (wants_demangling)
		*(char *)mempcpy(bare, name, length) = '\0';
	if (!wants_demangling || !add_demangled(bare, style, out))
		text_add(out, name, MIN(length, LIMIT_NAME_LENGTH));
	if (is_stub)
		text_add_string(out, "@plt");
}
