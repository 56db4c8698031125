// Where the linker put a place in a module: from its file, or from its name table.
#pragma once

#include "machine/module/module.h"

struct linked_address {
	uint64_t address; // what objdump would call it; the offset itself if nothing tells
	uint64_t base;	  // the address of the file's first segment
	bool is_fixed;	  // the file runs at its linked addresses
};

struct linked_address module_linked_address(struct module *module, uint64_t offset);
// Where a place is in the module's file. False if that takes the file, and it is not at hand.
bool module_file_offset(struct module *module, uint64_t offset, uint64_t *file_offset);
// This is its file's, or else the recorded one.
const struct build_id *module_build_id(struct module *module);
