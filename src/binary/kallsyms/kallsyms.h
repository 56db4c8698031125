// The kernel's list of its symbols, in the format of /proc/kallsyms or System.map. Once parsed, any
// number of threads may look up.
#pragma once

#include "base/text.h"
#include "binary/elf/symbols.h"

// Since Linux 6.2, the padding before a function has a symbol of its own.
#define KERNEL_PADDING_PREFIX "__pfx_"

struct kallsyms;

// NULL if no line has an address, as when kptr_restrict hides them.
struct kallsyms *kallsyms_parse(struct bytes text);

// The same, for text that comes in pieces of whole lines, perhaps after the symbols of `earlier`.
// The last two accept NULL.
struct kallsyms *kallsyms_start(const struct kallsyms *earlier);
void kallsyms_add_lines(struct kallsyms *kallsyms, struct bytes text);
struct kallsyms *kallsyms_finish(struct kallsyms *kallsyms);

void kallsyms_free(struct kallsyms *kallsyms);

// `*module` is the name of the module that the symbol is in, or NULL for the kernel itself.
bool kallsyms_find(const struct kallsyms *kallsyms, enum symbol_kind kind, uint64_t address,
		   struct symbol *symbol, const char **module);
// The address of a symbol of the kernel itself; 0 if there is none.
uint64_t kallsyms_address_of(const struct kallsyms *kallsyms, const char *name);
uint64_t kallsyms_last_address(const struct kallsyms *kallsyms);
// Whether the code of some module begins in the page at `address`.
bool kallsyms_module_starts_at(const struct kallsyms *kallsyms, uint64_t address);

// cache.c: the symbols of kernels' images by build id, in the user's cache folder.

// The image starts at a made-up address. NULL if they are not there, or are damaged.
struct kallsyms *kallsyms_cache_load(const struct build_id *id);
// Does nothing if it cannot be done.
void kallsyms_cache_store(const struct kallsyms *kallsyms, const struct build_id *id);
