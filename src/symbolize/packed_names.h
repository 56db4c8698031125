// The modules of a packed recording, which come with the names of all that was sampled in them.
#pragma once

#include "machine/module/module.h"
#include "source/packed/contents.h"

// The outcome for a part of a kernel that did not show its addresses.
#define PACKED_HIDDEN "hidden"

// The words that a packed file has for these.
const char *packed_kind_word(enum module_kind kind);
const char *packed_outcome_word(enum find_result found);

// The module's id, or NONE if memory ran out. `packed` has to outlive the modules.
uint32_t packed_add_module(struct modules *modules, struct kernel *kernel,
			   const struct packed_module *packed);

// How the search for the module's file went when it was packed; `otherwise` if there was none.
enum find_result packed_outcome(const struct packed_module *packed, enum find_result otherwise);
// Whether its file was missing then, and would be known for certain if it turned up.
bool packed_awaits_file(const struct packed_module *packed);
// Where an offset was linked, by the segments of the file that was at hand while packing.
bool packed_address_of(const struct packed_module *packed, uint64_t offset, uint64_t *address);

// As module_symbolize(). False if the file does not say, and the module's own file should be asked.
bool packed_symbolize(const struct packed_module *packed, enum symbol_kind kind, uint64_t offset,
		      unsigned detail, struct symbolized *symbolized);
