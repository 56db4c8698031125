// The search for a binary that a recording names.
#include <inttypes.h>

#include "binary/find/internal.h"

#define DELETED_SUFFIX " (deleted)"

// One look for one binary.
struct hunt {
	struct finder *finder;
	const struct wanted_file *wanted;
	const char *root;
	const char *path; // without the kernel's note that it was deleted
	struct elf *found;
	bool saw_another;
	struct mapped_file refused; // the file at the recorded path, if it is not the one
};

// Takes over `elf`, which may be NULL. True if the hunt is over.
static bool take_by_id(struct hunt *hunt, struct elf *elf)
{
	elf = with_build_id(elf, &hunt->wanted->build_id);
	if (elf && finder_is_debug_only(elf))
		elf_close(elf);
	else
		hunt->found = elf;
	return hunt->found;
}

static enum likeness judge_at_recorded_path(const struct hunt *hunt, const struct elf *elf)
{
	const struct wanted_file *wanted = hunt->wanted;
	if (wanted->build_id.size)
		return finder_judge_copy(wanted, elf);
	if (*hunt->root)
		return finder_judge_under_root(wanted, elf);
	if (hunt->path != wanted->path) // it was deleted, so this is its successor
		return FILE_DIFFERS;
	return wanted->inode ? finder_judge_in_place(wanted, elf) : FILE_UNCHECKED;
}

static bool try_recorded_path(struct hunt *hunt)
{
	const struct wanted_file *wanted = hunt->wanted;
	const char *slash = *hunt->root && hunt->path[0] != '/' ? "/" : "";
	AUTO_FREE char *path = memory_format("%s%s%s", hunt->root, slash, hunt->path);
	struct elf *elf = path ? finder_open_mapped(hunt->finder, path, wanted->map_offset) : NULL;
	int failure;
	// A root may be made of links to this machine's files, which only an id makes safe.
	if (!elf && path && *hunt->root && wanted->build_id.size)
		elf = with_build_id(elf_open(path, &failure), &wanted->build_id);
	if (!elf)
		return false;
	enum likeness likeness = judge_at_recorded_path(hunt, elf);
	if (likeness == FILE_UNCHECKED && !*hunt->root && wanted->is_from_elsewhere &&
	    wanted->inode)
		finder_note(hunt->finder,
			    "%s was recorded on another machine with no build id; this machine's "
			    "file is used, and may not be the same",
			    wanted->path);
	if (likeness != FILE_DIFFERS)
		return (hunt->found = elf);
	hunt->saw_another = true;
	hunt->refused = elf->file;
	elf_close(elf);
	return false;
}

// The number may be another process's by now, so only proof will do.
static bool take_from_process(struct hunt *hunt, struct elf *elf)
{
	if (elf && finder_judge_in_place(hunt->wanted, elf) == FILE_SAME)
		return (hunt->found = elf);
	elf_close(elf);
	return false;
}

// A process that still lives has its own root, and holds on to files that have been deleted.
static bool try_process(struct hunt *hunt)
{
	const struct wanted_file *wanted = hunt->wanted;
	int32_t pid = wanted->pid;
	if (pid <= 0 || (wanted->is_from_elsewhere && !wanted->build_id.size))
		return false;
	AUTO_FREE char *inside = memory_format("/proc/%" PRId32 "/root%s", pid, hunt->path);
	return (inside && take_from_process(hunt, finder_open_mapped(hunt->finder, inside,
								     wanted->map_offset))) ||
	       take_from_process(hunt, finder_open(hunt->finder, "/proc/%" PRId32 "/exe", pid)) ||
	       take_from_process(
		       hunt,
		       finder_open(hunt->finder, "/proc/%" PRId32 "/map_files/%" PRIx64 "-%" PRIx64,
				   pid, wanted->map_start, wanted->map_start + wanted->map_size));
}

// Files of the right name are the likeliest, and spare us a look into all the others.
static bool try_search_by_name(struct hunt *hunt)
{
	AUTO_VEC struct found_paths paths = search_by_name(hunt->finder->search, hunt->path);
	vec_for_each(path, &paths) {
		struct elf *elf = finder_open_mapped(hunt->finder, *path, hunt->wanted->map_offset);
		if (elf && !elf_is_file(elf, &hunt->refused) && !finder_is_debug_only(elf) &&
		    finder_judge_copy(hunt->wanted, elf) != FILE_DIFFERS)
			return (hunt->found = elf);
		hunt->saw_another |= elf && !finder_is_debug_only(elf);
		elf_close(elf);
	}
	return false;
}

static bool try_build_id(struct hunt *hunt)
{
	const struct build_id *id = &hunt->wanted->build_id;
	if (take_by_id(hunt, finder_open_cached(hunt->finder, id, "elf")) ||
	    take_by_id(hunt, finder_open_system_link(hunt->finder, hunt->root, id, "")))
		return true;
	AUTO_VEC struct found_paths paths = search_by_build_id(hunt->finder->search, id);
	vec_for_each(path, &paths)
		if (take_by_id(hunt, finder_open(hunt->finder, "%s", *path)))
			return true;
	return !hunt->wanted->is_local_only &&
	       take_by_id(hunt, finder_download(hunt->finder, id, DOWNLOAD_BINARY, hunt->path));
}

// The file at the recorded path has the recorded id, which proves nothing if perf read it there.
static bool is_id_trusted(const struct hunt *hunt, const struct wanted_file *without_id)
{
	enum id_source source = finder_source_of_id(hunt->wanted, hunt->found);
	if (source != ID_IN_DOUBT)
		return source == ID_OF_MAPPED_FILE;
	struct hunt in_process = { hunt->finder, without_id, .path = hunt->path };
	if (try_process(&in_process)) {
		bool agrees =
			build_id_matches(&hunt->wanted->build_id, &in_process.found->build_id);
		elf_close(in_process.found);
		return agrees;
	}
	finder_note(hunt->finder,
		    "%s is used, but another file ran under that path, perhaps in a container; "
		    "perf record --buildid-mmap would tell if they are the same",
		    hunt->path);
	return true;
}

enum find_result finder_find(struct finder *finder, const struct wanted_file *wanted,
			     struct binary **binary)
{
	struct hunt hunt = { finder, wanted, wanted->root ? wanted->root : finder->sysroot,
			     wanted->path };
	AUTO_FREE char *undeleted = NULL;
	if (ends_with(wanted->path, DELETED_SUFFIX)) {
		int length = (int)(strlen(wanted->path) - strlen(DELETED_SUFFIX));
		hunt.path = undeleted = memory_format("%.*s", length, wanted->path);
	}
	if (!hunt.path || (wanted->needs_build_id && !wanted->build_id.size))
		return FIND_MISSING;
	finder_add_root(finder, hunt.root);
	struct wanted_file without_id = *wanted;
	without_id.build_id = (struct build_id){ 0 };
	if (try_recorded_path(&hunt) && !*hunt.root && !is_id_trusted(&hunt, &without_id)) {
		elf_close(hunt.found);
		return finder_find(finder, &without_id, binary);
	}
	if (!hunt.found && !try_process(&hunt) && !try_search_by_name(&hunt) &&
	    wanted->build_id.size && !try_build_id(&hunt))
		hunt.found = finder_open_debug_by_id(finder, hunt.root, wanted);
	if (hunt.found)
		return finder_adopt(finder, hunt.found, hunt.path, binary);
	return hunt.saw_another ? FIND_CHANGED : FIND_MISSING;
}

struct binary *finder_find_by_build_id(struct finder *finder, const struct build_id *build_id)
{
	struct binary *binary = NULL;
	finder_find(
		finder,
		&(struct wanted_file){ .path = "", .build_id = *build_id, .needs_build_id = true },
		&binary);
	return binary;
}
