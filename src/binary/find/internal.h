// What the files of the finder share.
#pragma once

#include "base/strings.h"
#include "binary/find/debuginfod.h"
#include "binary/find/finder.h"
#include "binary/find/roots.h"
#include "binary/find/search_index.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

struct finder {
	const char *sysroot; // "" for this machine's own root
	struct search_index *search;
	struct debuginfod *debuginfod; // NULL if there is no server to ask

	pthread_mutex_t lock; // over the rest
	VEC(struct binary *) binaries;
	struct table by_inode;
	struct strings debug_folders;
	struct strings roots; // the sysroot and those of guests
	struct strings notes;
	size_t notes_told;
};

// Takes over `elf`, and gives the one binary for its file. `path` is the recorded one.
enum find_result finder_adopt(struct finder *finder, struct elf *elf, const char *path,
			      struct binary **binary);
// Has the links below `root` resolve inside it from now on.
void finder_add_root(struct finder *finder, const char *root);
// As realpath(), but a path below a root stays inside it.
char *finder_resolve(struct finder *finder, const char *path);
// Opens the ELF file whose path the arguments make; it may be compressed as a whole.
struct elf *finder_open(struct finder *finder, const char *format, ...) PRINTF_LIKE(2, 3);
// Opens the file at `path` that has the code which is mapped from `offset`: itself, or a library
// that it stores, if it is a zip.
struct elf *finder_open_mapped(struct finder *finder, const char *path, uint64_t offset);
// Opens what a system's .build-id folder, under `root`, has for an id. `suffix` is "" or ".debug".
struct elf *finder_open_system_link(struct finder *finder, const char *root,
				    const struct build_id *id, const char *suffix);
// Opens `file` in perf's cache, unchecked.
struct elf *finder_open_cached(struct finder *finder, const struct build_id *id, const char *file);
struct elf *finder_download(struct finder *finder, const struct build_id *id,
			    enum download_kind kind, const char *for_path);
// The debug file with that id, with no binary to go by.
struct elf *finder_open_debug_by_id(struct finder *finder, const char *root,
				    const struct wanted_file *wanted);

// Passes `elf` on if it has that id, and closes it if not. Accepts NULL.
static inline struct elf *with_build_id(struct elf *elf, const struct build_id *id)
{
	if (elf && build_id_matches(id, &elf->build_id))
		return elf;
	elf_close(elf);
	return NULL;
}

// The length of a path's folder, with its last slash.
static inline int folder_length(const char *path)
{
	return (int)(base_name(path) - path);
}

// identity.c

enum likeness {
	FILE_DIFFERS,
	FILE_UNCHECKED, // nothing tells either way
	FILE_SAME,
};

// Judges the file that is at the recorded path of this machine, or of a process's root.
enum likeness finder_judge_in_place(const struct wanted_file *wanted, const struct elf *elf);
// Judges a copy, which has lost its inode and its times.
enum likeness finder_judge_copy(const struct wanted_file *wanted, const struct elf *elf);

// Judges the file below a sysroot, which is a copy unless it has the inode.
enum likeness finder_judge_under_root(const struct wanted_file *wanted, const struct elf *elf);

enum id_source {
	ID_OF_MAPPED_FILE,
	ID_OF_OTHER_FILE,
	ID_IN_DOUBT, // another file ran, though perhaps one of the same build
};

// Which file the recorded build id was read from, given the one that has it at the recorded path.
enum id_source finder_source_of_id(const struct wanted_file *wanted, const struct elf *elf);
