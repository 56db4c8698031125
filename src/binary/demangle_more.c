#include "binary/demangle_more.h"

#include <ctype.h>
#include <dlfcn.h>
#include <math.h>

#include "base/limits.h"
#include "base/once.h"

// LLVM's demangler recurses, and cannot be stopped, so a name has to be judged beforehand.
#define MAX_LLVM_NAME (2 * KIB)
#define MAX_LLVM_EXPANSION (256 * MIB)
#define OLDEST_LLVM 19
#define NEWEST_LLVM 30

// The runtime's own C functions start with "caml_".
bool is_ocaml_name(const char *name)
{
	return starts_with(name, "caml") && name[4] >= 'A' && name[4] <= 'Z' &&
	       (strstr(name, "__") || strpbrk(name, ".$")) && !strchr(name, ' ');
}

// gfortran puts the rest in lower case.
bool is_fortran_name(const char *name)
{
	return starts_with(name, "__") && name[2] >= 'a' && name[2] <= 'z' && strstr(name, "_MOD_");
}

bool is_pascal_name(const char *name)
{
	return name[0] >= 'A' && name[0] <= 'Z' && strstr(name, "_$$_");
}

static bool is_escape(const char *at)
{
	return at[0] == '$' && at[1] >= '2' && at[1] <= '7' && isxdigit((unsigned char)at[2]);
}

// The number at the end changes with every edit of the file.
void demangle_ocaml(const char *name, bool is_short, struct text *out)
{
	const char *number = strrchr(name, '_'), *end = name + strlen(name);
	if (is_short && number && number[1] && !number[1 + strspn(number + 1, "0123456789")])
		end = number;
	for (const char *at = name + strlen("caml"); at < end; at++) {
		if (is_escape(at)) {
			text_add_char(out, (char)strtol((char[]){ at[1], at[2], 0 }, NULL, 16));
			at += 2;
		} else if (*at == '$' || (at + 1 < end && starts_with(at, "__"))) {
			text_add_char(out, '.');
			at += *at == '_';
		} else {
			text_add_char(out, *at);
		}
	}
}

void demangle_fortran(const char *name, struct text *out)
{
	const char *mark = strstr(name, "_MOD_");
	text_add(out, name + 2, mark - name - 2);
	text_add_string(out, "::");
	text_add_string(out, mark + strlen("_MOD_"));
}

// Free Pascal writes UNIT$_$CLASS_$__$$_NAME$PARAMETER$$RESULT, and "P$" before a program's name.
void demangle_pascal(const char *name, bool is_short, struct text *out)
{
	const char *own = strstr(name, "_$$_") + strlen("_$$_");
	const char *at = name + (starts_with(name, "P$") ? 2 : 0);
	for (bool is_in_parameters = false; at < own - strlen("_$$_");) {
		size_t mark = starts_with(at, "$_$") || starts_with(at, "_$_") ? 3 : 0;
		is_in_parameters = !mark && (is_in_parameters || (is_short && *at == '$'));
		if (!mark)
			text_add(out, at, !is_in_parameters);
		else if (at + mark < own - strlen("_$$_"))
			text_add_char(out, '.');
		at += mark ? mark : 1;
	}
	text_add_char(out, '.');
	text_add(out, own, is_short && *own ? 1 + strcspn(own + 1, "$") : strlen(own));
}

// This is how libstdc++ lays out a std::string_view.
struct string_view {
	size_t size;
	const char *at;
};

typedef char *llvm_demangler(struct string_view name, bool with_parameters);

// It comes with every Clang that writes such names. Loading it is slow, so it is never closed.
static llvm_demangler *load_llvm(void)
{
	static struct once once;
	static llvm_demangler *demangler;
	if (!once_begin(&once))
		return demangler;
	for (int version = NEWEST_LLVM; !demangler && version >= OLDEST_LLVM; version--) {
		char file[32];
		snprintf(file, sizeof file, "libLLVM.so.%d.1", version);
		void *library = dlopen(file, RTLD_LAZY | RTLD_LOCAL);
		demangler = library ? dlsym(library, "_ZN4llvm15itaniumDemangleESt17basic_string_"
						     "viewIcSt11char_traitsIcEEb")
				    : NULL;
	}
	once_end(&once);
	return demangler;
}

// At worst, each three references to earlier parts of a name make it three times as long.
static bool may_expand_too_far(const char *name)
{
	unsigned references = 0;
	for (const char *at = name; (at = strpbrk(at, "ST")); at++)
		references += at[1 + strspn(at + 1, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")] == '_';
	size_t length = strlen(name);
	return length > MAX_LLVM_NAME ||
	       (double)length * pow(3, references / 3.0) > MAX_LLVM_EXPANSION;
}

// These introduce the declaration of a template's parameter, or a constraint.
static bool has_new_mangling(const char *name)
{
	for (const char *at = name; (at = strchr(at, 'T')); at++)
		if (at[1] && strchr("nktpy", at[1]))
			return true;
	return strchr(name, 'Q');
}

bool demangle_with_llvm(const char *name, bool is_short, struct text *out)
{
	if (!has_new_mangling(name) || may_expand_too_far(name) || !load_llvm())
		return false;
	AUTO_FREE char *result = load_llvm()((struct string_view){ strlen(name), name }, !is_short);
	if (!result || strlen(result) > LIMIT_NAME_LENGTH)
		return false;
	text_add_string(out, result);
	return true;
}
