#include "binary/find/search_index.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/sorted.h"
#include "base/table.h"
#include "binary/find/finder.h"

#define DEEPEST_FOLDER 128

struct keyed_path {
	uint64_t key;
	const char *path;
};

// Sorted by key.
struct keyed_paths {
	VEC(struct keyed_path);
};

struct search_index {
	const char *const *folders;
	struct finder *finder;
	struct once names_once, ids_once;
	struct arena arena;
	struct keyed_paths by_name, by_id;
};

struct search_index *search_index_new(const char *const *folders, struct finder *finder)
{
	struct search_index *index = NEW(struct search_index);
	if (index)
		*index = (struct search_index){ folders, finder };
	return index;
}

void search_index_free(struct search_index *index)
{
	if (!index)
		return;
	arena_free(&index->arena);
	vec_free(&index->by_name);
	vec_free(&index->by_id);
	free(index);
}

// The file's name in the form that is compared.
static const char *plain_name(const char *path, char buffer[NAME_MAX + 1])
{
	static const char *const endings[] = { ".ko", ".ko.xz", ".ko.zst", ".ko.gz" };
	const char *name = base_name(path);
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		if (!ends_with(name, endings[i]) || strlen(name) > NAME_MAX)
			continue;
		size_t length = strlen(name) - strlen(endings[i]) + strlen(".ko");
		for (size_t at = 0; at < length; at++)
			buffer[at] = name[at] == '-' ? '_' : name[at];
		buffer[length] = '\0';
		return buffer;
	}
	return name;
}

// Short enough to survive the way that perf pads and cuts ids.
static uint64_t key_of_id(const struct build_id *id)
{
	return hash_bytes(id->bytes, 16);
}

static void add_file(struct search_index *index, const char *path)
{
	char buffer[NAME_MAX + 1];
	(void)vec_push(&index->by_name,
		       (struct keyed_path){ hash_string(plain_name(path, buffer)), path });
}

static bool is_made_up_by_kernel(const char *folder)
{
	struct statfs status;
	return statfs(folder, &status) == 0 &&
	       (status.f_type == PROC_SUPER_MAGIC || status.f_type == SYSFS_MAGIC);
}

static int is_not_a_dot(const struct dirent *entry)
{
	return !same_string(entry->d_name, ".") && !same_string(entry->d_name, "..");
}

static int compare_names(const struct dirent **a, const struct dirent **b)
{
	return strcmp((*a)->d_name, (*b)->d_name);
}

// Links to files count. Links to folders are not followed, since they may lead anywhere.
static unsigned char type_of(const struct dirent *entry, const char *path)
{
	struct stat status;
	if (entry->d_type != DT_UNKNOWN && entry->d_type != DT_LNK)
		return entry->d_type;
	if (entry->d_type == DT_UNKNOWN && lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
		return DT_DIR;
	return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? DT_REG : DT_UNKNOWN;
}

// In the order of the names, so that the choice among equals is the same everywhere.
static void add_folder(struct search_index *index, const char *top, const char *folder,
		       unsigned depth)
{
	AUTO_FREE struct dirent **entries = NULL;
	if (depth > DEEPEST_FOLDER)
		return finder_note(
			index->finder,
			"%s has folders past the limit of %d deep, which are not searched", top,
			DEEPEST_FOLDER);
	if (is_made_up_by_kernel(folder))
		return;
	int count = scandir(folder, &entries, is_not_a_dot, compare_names);
	if (count < 0)
		memory_note_if_exhausted(errno);
	for (int i = 0; i < count; i++) {
		const char *path = arena_format(&index->arena, "%s/%s", folder, entries[i]->d_name);
		unsigned char type = path ? type_of(entries[i], path) : DT_UNKNOWN;
		free(entries[i]);
		if (type == DT_DIR)
			add_folder(index, top, path, depth + 1);
		else if (type == DT_REG)
			add_file(index, path);
	}
}

static void sort_paths(struct keyed_paths *paths)
{
	if (!vec_sort_by_key(paths))
		paths->count = 0;
}

static const struct keyed_paths *paths_by_name(struct search_index *index)
{
	if (once_begin(&index->names_once)) {
		struct stat status;
		for (const char *const *folder = index->folders; folder && *folder; folder++) {
			if (stat(*folder, &status) == 0 && S_ISREG(status.st_mode))
				add_file(index, *folder);
			else
				add_folder(index, *folder, *folder, 0);
		}
		sort_paths(&index->by_name);
		once_end(&index->names_once);
	}
	return &index->by_name;
}

// Most files are not, and reading four bytes is cheaper than mapping them.
static bool is_elf(const char *path)
{
	CLEANUP(file_close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	char magic[SELFMAG];
	if (fd < 0)
		memory_note_if_exhausted(errno);
	return fd >= 0 && read(fd, magic, SELFMAG) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
}

static const struct keyed_paths *paths_by_id(struct search_index *index)
{
	if (once_begin(&index->ids_once)) {
		const struct keyed_paths *files = paths_by_name(index);
		vec_for_each(file, files) {
			int failure;
			struct elf *elf =
				is_elf(file->path) ? elf_open(file->path, &failure) : NULL;
			if (elf && elf->build_id.size)
				(void)vec_push(&index->by_id,
					       (struct keyed_path){ key_of_id(&elf->build_id),
								    file->path });
			elf_close(elf);
		}
		sort_paths(&index->by_id);
		once_end(&index->ids_once);
	}
	return &index->by_id;
}

static struct found_paths paths_with_key(const struct keyed_paths *paths, uint64_t key)
{
	struct found_paths found = { 0 };
	size_t i = key ? vec_count_up_to(paths, key - 1) : 0;
	for (; i < paths->count && paths->at[i].key == key; i++)
		(void)vec_push(&found, paths->at[i].path);
	return found;
}

// How many folders, counted from the file upwards, two paths have in common.
static size_t shared_folders(const char *a, const char *b)
{
	size_t count = 0;
	const char *x = base_name(a), *y = base_name(b);
	for (; x > a && y > b && x[-1] == y[-1]; x--, y--)
		count += x[-1] == '/';
	return count;
}

struct found_paths search_by_name(struct search_index *index, const char *path)
{
	char buffers[2][NAME_MAX + 1];
	const char *name = plain_name(path, buffers[0]);
	struct found_paths found = paths_with_key(paths_by_name(index), hash_string(name));
	AUTO_VEC struct keyed_paths ranked = { 0 };
	vec_for_each(each, &found)
		if (same_string(plain_name(*each, buffers[1]), name))
			(void)vec_push(&ranked,
				       (struct keyed_path){ ~shared_folders(*each, path), *each });
	sort_paths(&ranked);
	for (found.count = 0; found.count < ranked.count; found.count++)
		found.at[found.count] = ranked.at[found.count].path;
	return found;
}

struct found_paths search_by_build_id(struct search_index *index, const struct build_id *id)
{
	return id->size ? paths_with_key(paths_by_id(index), key_of_id(id))
			: (struct found_paths){ 0 };
}
