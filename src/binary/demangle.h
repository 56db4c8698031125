// From a linker's name for a function to a programmer's: C++, Rust (both schemes), D, OCaml,
// Fortran and Pascal.
#pragma once

#include "base/text.h"

// libiberty's C++ demangler takes stack in proportion to the name: up to about 80 bytes for each.
#define LONGEST_MANGLED_NAME (16 * KIB)

enum demangle_style {
	// As profiles show it: no parameters, return type, hash, or suffix of a compiler's clone
	// (".cold", ".isra.0"), so that the parts of one function count as one.
	DEMANGLE_SHORT,
	// The same with parameters, which tell overloads apart.
	DEMANGLE_SIGNATURE,
	// As c++filt and addr2line show it.
	DEMANGLE_FULL,
	// Only the symbol version is taken off.
	DEMANGLE_NOT,
};

// Adds the result to `out`, which has no sink. A name that is not mangled, or that would expand
// past LIMIT_NAME_LENGTH, is added as it is. False if it is cut or left mangled for its length.
bool demangle(const char *name, enum demangle_style style, struct text *out);

bool is_mangled(const char *name);
// Whether it ends in a mark such as ".cold", which a short name is without.
bool has_clone_suffix(const char *name);
// Whether it names a piece or a special copy that the compiler made of a function.
bool is_part_of_function(const char *name);
