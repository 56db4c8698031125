// The manglings that libiberty does not know.
#pragma once

#include "base/text.h"

bool is_ocaml_name(const char *name);
bool is_fortran_name(const char *name);
bool is_pascal_name(const char *name);

// Each of these adds to `out`. A short name leaves out what tells namesakes apart.
void demangle_ocaml(const char *name, bool is_short, struct text *out);
void demangle_fortran(const char *name, struct text *out);
void demangle_pascal(const char *name, bool is_short, struct text *out);
// For C++ as Clang 18 and later mangle it. False if it is not understood, or LLVM is not installed.
bool demangle_with_llvm(const char *name, bool is_short, struct text *out);

// The rest could be names of C functions, so schemes.h decides when to use them.

void demangle_ada(const char *name, struct text *out);
// This includes the package before it. It is 0 if the name has no module.
size_t haskell_module_length(const char *name);
void demangle_haskell(const char *name, struct text *out);
void demangle_gccgo(const char *name, struct text *out);
void demangle_objective_c(const char *name, size_t class_length, struct text *out);
