// The kernel that one machine of one recording ran, and where its names can be had.
#pragma once

#include "binary/kallsyms.h"
#include "machine/module.h"

struct kernel {
	struct modules *modules;
	const struct origin *origin;
	int32_t machine;
	const char *root; // of a guest, under --guestmount; else NULL

	// From the first map of its image, which comes before any sample.
	struct module *image;
	uint64_t reference_address, image_size;

	struct once symbols_once, running_once;
	struct kallsyms *symbols;
	bool owns_symbols;
	uint64_t listed_reference; // where `symbols` has the reference symbol
	bool is_running;
	bool is_hidden; // it is running, and does not show us its addresses
};

// The modules own it. NULL if memory ran out.
struct kernel *kernel_new(struct modules *modules, const struct origin *origin, int32_t machine);
void kernel_free(struct kernel *kernel);
void kernel_note_image(struct kernel *kernel, struct module *image, const struct map *map);

// Reads a file that the user named.
struct unspool_error *kernel_read_kallsyms(const char *path, struct kallsyms **out) MUST_CHECK;

// When this machine started, in nanoseconds since 1970.
uint64_t kernel_boot_time(void);
bool kernel_is_on_this_machine(const struct kernel *kernel);
// Whether it is the same build as the kernel that we run under.
bool kernel_is_running(struct kernel *kernel);
// NULL if no list can be trusted to be this kernel's.
const struct kallsyms *kernel_symbols(struct kernel *kernel);
// In the kernel's image or one of its modules. The symbol's addresses become offsets.
bool kernel_find_symbol(struct module *module, enum symbol_kind kind, uint64_t offset,
			struct symbol *symbol);
