// Finds the files that a recording names, and makes sure that they are the ones that ran. It owns
// the binaries that it returns, one for each file. Any number of threads may share a finder.
#pragma once

#include "base/error.h"
#include "base/notify.h"
#include "binary/binary.h"
#include "binary/demangle.h"

// The strings have to outlive the finder.
struct finder_options {
	const char *sysroot;	   // NULL for this machine's own root
	const char *const *search; // folders; NULL-terminated, or NULL
	bool no_debuginfod;
};

// What is known of a file that ran. Zero means unknown, but for `path`, which may be "".
struct wanted_file {
	const char *path;
	const char *root; // of its machine, in place of the sysroot
	struct build_id build_id;
	uint64_t device, inode, generation;
	int32_t pid;				  // of a process that mapped it
	uint64_t map_start, map_size, map_offset; // where that process had its code
	bool map_may_be_data;
	uint64_t began, finished; // the recording, in nanoseconds since 1970
	uint64_t mapped_by;	  // by then it had been mapped, if that was on this machine
	bool is_from_this_machine, is_from_elsewhere;
	bool needs_build_id; // the path alone says too little, as of a kernel
	bool is_local_only;  // not worth a download
};

enum find_result {
	FIND_OK,
	FIND_MISSING,
	FIND_CHANGED, // there is a file, but it is not the one that ran
};

struct finder *finder_new(const struct finder_options *options);
void finder_free(struct finder *finder);

// Frees each binary that is not among those `count`, which are in the order of their addresses. No
// other thread may use the finder meanwhile. False if memory ran out.
bool finder_keep_only(struct finder *finder, const uint64_t *addresses, size_t count) MUST_CHECK;

// Where only the debug file is to be had, that stands in: see finder_is_debug_only().
enum find_result finder_find(struct finder *finder, const struct wanted_file *wanted,
			     struct binary **binary);
// NULL if there is none.
struct binary *finder_find_by_build_id(struct finder *finder, const struct build_id *build_id);
// A file that the user named, so neither checked nor under the sysroot.
struct unspool_error *finder_open_path(struct finder *finder, const char *path,
				       struct binary **binary) MUST_CHECK;
// A file that a recorder holds open as `fd`. NULL if it is no binary, or lacks the build id, if one
// is wanted. Unlike the others, the caller frees it.
struct binary *finder_open_held(struct finder *finder, int fd, const struct wanted_file *wanted);
// `is_running_kernel` lets our own vDSO stand in if the recording has no build id to check it by.
enum find_result finder_find_vdso(struct finder *finder, const struct build_id *build_id,
				  bool is_running_kernel, struct binary **binary);

// Whether the very file that ran was written to after `time`, but before the recording was over.
bool finder_was_written_since(const struct wanted_file *wanted, const struct elf *elf,
			      uint64_t time);

// Whether nothing proves `elf` to be the file that ran, although nothing spoke against it.
bool finder_is_unproven(const struct wanted_file *wanted, const struct elf *elf);

// Whether a file has the symbols of some code but not its bytes. Its file offsets mean nothing.
bool finder_is_debug_only(const struct elf *elf);

// Finds a file that is not ELF: by its name in the search folders, and then by its path under
// `root` or else the sysroot. The caller frees the result. NULL if there is none.
char *finder_locate(struct finder *finder, const char *root, const char *path);

// The path of `file` ("elf", "kallsyms" and so on) in perf's cache, whether it is there or not. The
// caller frees it. NULL if there is no cache or no id.
char *finder_cache_path(const struct build_id *build_id, const char *file);

bool finder_can_download(const struct finder *finder);
// Reports on any download in progress.
void finder_show_progress(struct finder *finder, const struct notifier *notifier);

// notes.c

// Keeps a warning for later, since any thread may be the one to learn of it.
void finder_note(struct finder *finder, const char *format, ...) PRINTF_LIKE(2, 3);
// Passes on each distinct warning once, in alphabetical order.
void finder_warn(struct finder *finder, const struct notifier *notifier);
// Forgets the warnings if many have been passed on, so those may come again. No other thread may
// use the finder meanwhile.
void finder_limit_notes(struct finder *finder);
// Says that `part` of a file of `stored_size` bytes is too large to expand.
void finder_note_expansion(struct finder *finder, const char *path, const char *part,
			   uint64_t stored_size);
// As elf_section_data(), with a warning if it cannot be had. `finder` may be NULL.
struct bytes finder_section_data(struct finder *finder, const struct elf *elf,
				 struct elf_section *section);
// Says that a text file is too large, so that `unused_part` ("it", "the rest of it") is not used.
void finder_note_long_text(struct finder *finder, const char *file, const char *unused_part);
// As file_read(), with a warning if it is too large. False on any failure.
bool finder_read_text(struct finder *finder, const char *path, struct text *contents) MUST_CHECK;
// As demangle(), with a warning if the name, which is from the file `path`, is too long.
void finder_demangle(struct finder *finder, const char *path, const char *name,
		     enum demangle_style style, struct text *out);

// debug.c and related.c. The caller closes what these return, which is NULL if
// nothing is found.

// `path` is where `elf` was on the recorded machine. The last resort is MiniDebugInfo, whose symbol
// table leaves out what the binary's dynamic one has.
struct elf *finder_open_debug_file(struct finder *finder, const struct elf *elf, const char *path);

// Adds a place like /usr/lib/debug, such as a container's.
void finder_add_debug_folder(struct finder *finder, const char *folder);

// A file that debug information refers to: a dwz supplement, a .dwo or a .dwp.
struct related_file {
	const char *name;	  // as it is referred to
	const char *folder;	  // that a relative name counts from; may be NULL
	const struct elf *beside; // the file that refers to it, whose folder is tried too
	struct build_id build_id; // checked, and searched by, if there is one
	bool (*accepts)(void *context, const struct elf *elf); // may be NULL
	void *context;
};

struct elf *finder_open_related(struct finder *finder, const struct related_file *related);
