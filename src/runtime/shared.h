// What the runtimes of one recording share. This is for the layer's own files, and for fuzzers.
#pragma once

#include "runtime/runtime.h"

#define MEMORY_BLOCK_SIZE 1024 // It divides any page, so a block is readable whole or not at all.
#define MEMORY_BLOCKS 1024

struct memory_block {
	uint64_t address, epoch;
	bool is_readable;
	uint8_t bytes[MEMORY_BLOCK_SIZE];
};

// A zeroed one is empty.
struct runtime_shared {
	struct memory_block *blocks;
	struct table modules, entries; // These lead into the input's name table.
	size_t frames_made;   // This counts the calls of runtime_frame() since the table was empty.
	const char *declined; // runtime_decline() leaves its text here.
};

// Empties the name table, so that no frame that was made so far means anything.
void runtime_shared_forget(struct runtime_shared *shared, struct name_table *names);
void runtime_shared_free(struct runtime_shared *shared);
