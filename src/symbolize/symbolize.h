// What only the code itself can tell about the name of a place.
#pragma once

#include "unwind/unwind.h"

// In a stripped file with no unwind tables, as musl is, a symbol with no size seems to cover the
// nameless functions after it. This zeroes such a symbol if its code never gets to `address`.
void drop_unreached_symbol(struct binary *binary, uint64_t address, struct symbol *symbol);
// module_symbolize(), with that check. Whatever shows a name for a place in a program uses this.
void symbolize_offset(struct module *module, enum symbol_kind kind, uint64_t offset,
		      struct symbolized *symbolized);
// The same, for a frame with these of enum frame_flags.
void symbolize_frame(struct module *module, uint64_t offset, unsigned flags,
		     struct symbolized *symbolized);
