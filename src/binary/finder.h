// Finds the files that a recording names, and makes sure that they are the ones that ran. It owns
// the binaries that it returns, one for each file. Any number of threads may share a finder.
#pragma once

#include "binary/binary.h"

// The strings have to outlive the finder.
struct finder_options {
	const char *sysroot;	   // NULL for this machine's own root
	const char *const *search; // folders; NULL-terminated, or NULL
};

struct wanted_file {
	const char *path;
	struct build_id build_id;
	uint64_t device, inode, generation; // 0 if unknown
	int32_t pid;			    // of a process that mapped it
	bool is_from_this_machine;
};

enum find_result {
	FIND_OK,
	FIND_MISSING,
	FIND_CHANGED, // there is a file, but it is not the one that ran
};

struct finder *finder_new(const struct finder_options *options);
void finder_free(struct finder *finder);

enum find_result finder_find(struct finder *finder, const struct wanted_file *wanted,
			     struct binary **binary);
// `is_running_kernel` lets our own vDSO stand in if the recording has no build id to check it by.
enum find_result finder_find_vdso(struct finder *finder, const struct build_id *build_id,
				  bool is_running_kernel, struct binary **binary);

// The caller closes it. NULL if there is none.
struct elf *finder_open_debug_file(struct finder *finder, const struct elf *elf, const char *path);

// The path of `file` ("elf", "kallsyms" and so on) in perf's cache, whether it is there or not. The
// caller frees it. NULL if there is no cache or no id.
char *finder_cache_path(const struct build_id *build_id, const char *file);
