// A provider names the places in one kind of module. Each has a file here.
#pragma once

#include "symbolize/symbolize.h"

struct provider {
	// Fills in `symbolized`, which is empty, if there is a name. Any thread may call it.
	void (*symbolize)(struct module *module, enum symbol_kind kind, uint64_t offset,
			  struct symbolized *symbolized);
	// Does ahead of time the slow work that naming would start with. It may be NULL.
	void (*prepare)(struct module *module);
	enum name_gap (*why_unnamed)(struct module *module);
	// As symbolize_callee(), for the offset of a return address. It may be NULL.
	void (*symbolize_callee)(struct module *module, uint64_t offset,
				 struct symbolized *symbolized);
};

extern const struct provider elf_provider, kernel_provider, unmapped_provider, jit_provider,
	table_provider;

// The one for the module's kind, which knows nothing of a name table.
const struct provider *native_provider(const struct module *module);

// Asks the module's own provider.
void module_symbolize_callee(struct module *module, uint64_t offset, struct symbolized *symbolized);

// Fills in the names that a module's table has for a key. False if it has none.
bool table_symbolize_key(const struct module *module, uint64_t offset, unsigned flags,
			 struct symbolized *symbolized);
// Puts a name that the recording embeds in the place of a missing or a doubtful one.
void apply_embedded(struct module *module, uint64_t offset, struct symbolized *symbolized);
