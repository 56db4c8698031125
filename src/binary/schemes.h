// GNAT, GHC, gccgo and Objective-C mangle functions' names into ones that C could have too. A name
// is decoded only if its unit's language, or a symbol that comes with its package, shows which it
// is.
#pragma once

#include "base/once.h"
#include "base/strings.h"
#include "binary/elf/symbols.h"
#include "model/frame.h"

enum scheme {
	SCHEME_NONE,
	SCHEME_ADA,
	SCHEME_HASKELL,
	SCHEME_GCCGO,
	SCHEME_OBJECTIVE_C,
	SCHEME_NESTED, // gcc numbers the functions that are inside others: "inner.0".
	SCHEME_COUNT,
};

// One for each binary. Any thread may use it, and a zeroed one is ready.
struct schemes {
	struct {
		struct once once;
		struct strings names;
	} packages[SCHEME_COUNT];
	pthread_mutex_t lock; // It guards `decoded`.
	struct strings decoded;
};

// The scheme that a symbol's name has the form of.
enum scheme scheme_of(const char *name);
// Whether the symbols in `table`, which has to be the same in each call, bear that out.
bool schemes_vouch(struct schemes *schemes, const struct elf_symbol_table *table,
		   enum scheme scheme, const char *name);
// NULL if it is not to be decoded after all. `function` is what DWARF says of it, or zeroed.
const char *schemes_decode(struct schemes *schemes, enum scheme scheme, bool is_vouched_for,
			   const char *name, const struct source_frame *function);
void schemes_free(struct schemes *schemes);
