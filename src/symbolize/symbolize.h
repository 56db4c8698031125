// From a place in a module to its symbol, its inlined calls and their lines. Any thread may ask.
// Each call fills in a `struct symbolized` whose `frames` the caller has set, and gives the
// symbol's bounds as offsets in the module.
#pragma once

#include "machine/module/module.h"

// Names a frame with these `enum frame_flags`. Whatever shows the name of a frame uses this.
void symbolize_frame(struct module *module, uint64_t offset, unsigned flags,
		     struct symbolized *symbolized);
// Names the function that a frame calls, but only if that is one of several with the same code.
void symbolize_callee(struct module *module, uint64_t offset, unsigned flags,
		      struct symbolized *symbolized);
// Names an offset just as the module's provider does, with no look at the code around it.
void module_symbolize(struct module *module, enum symbol_kind kind, uint64_t offset,
		      struct symbolized *symbolized);
// Leaves out what is beyond the `enum detail` that is given.
void symbolized_reduce(struct symbolized *symbolized, unsigned detail);

// In a stripped file with no unwind tables, as musl is, a symbol with no size seems to cover the
// nameless functions after it. This zeroes such a symbol if its code never gets to `address`.
void drop_unreached_symbol(struct binary *binary, uint64_t address, struct symbol *symbol);

// Does ahead of time the slow work that naming would start with. It is fit for pool_hint().
void module_prepare(void *module);
// As demangle(), for a name that the module gave. One that is too long gets a warning.
void module_demangle(const struct module *module, const char *name, enum demangle_style style,
		     struct text *out);

enum name_gap {
	GAP_NO_MAP,
	GAP_BINARY_MISSING,
	GAP_BINARY_CHANGED,
	GAP_NO_SYMBOLS, // The file is at hand, but has no name for the place.
	GAP_JIT_WITHOUT_MAP,
	GAP_KERNEL_HIDDEN, // Its addresses were hidden from the recorder, or are from us.
	GAP_NO_KERNEL_SYMBOLS,
};

// Says why a place in the module got no name.
enum name_gap module_why_unnamed(struct module *module);
