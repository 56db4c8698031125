// A running process of this machine: what is at its addresses now, as /proc tells.
#pragma once

#include "base/strings.h"
#include "binary/find/finder.h"
#include "binary/jit/perf_map.h"

struct live_map {
	uint64_t start, end, offset, device, inode;
	const char *path; // interned; "" if it has none
	bool is_code, is_looked_up;
	struct binary *binary; // of code, once it is looked up
	uint64_t bias;	       // from the binary's addresses to the process's
};

struct live_process {
	int32_t pid;
	struct finder *finder;
	VEC(struct live_map) maps; // by address
	struct strings strings;
	bool has_read_perf_map;
	struct perf_map perf_map;
};

// Where an address leads. What is unknown is NULL.
struct live_place {
	const char *path;
	struct binary *binary;
	uint64_t address;	 // in the binary
	struct symbol generated; // JIT code, which is in no binary
};

// Reads the maps. `pid` and `finder` are set, and the rest is zero at first. Returns 0, or an errno
// value and then the maps stay as they were.
int live_process_update(struct live_process *process);
void live_process_free(struct live_process *process);

struct live_place live_process_locate(struct live_process *process, uint64_t address);
// As binary_find_symbol(), with the process's addresses.
bool live_process_find_symbol(struct live_process *process, const char *name,
			      struct symbol *symbol);
