// Where the linker put a place in a module: from its file, or from what a packed recording kept.
#pragma once

#include "machine/module/module.h"

struct linked_address {
	uint64_t address; // what objdump would call it; the offset itself if nothing tells
	uint64_t base;	  // the address of the file's first segment
	bool is_fixed;	  // the file runs at its linked addresses
};

struct linked_address module_linked_address(struct module *module, uint64_t offset);
