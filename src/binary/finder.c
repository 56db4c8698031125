#include "binary/finder.h"

#include <sys/auxv.h>

#include "base/table.h"

struct finder {
	struct finder_options options;
	pthread_mutex_t lock;
	VEC(struct binary *) binaries;
	struct table by_inode;
};

struct finder *finder_new(const struct finder_options *options)
{
	struct finder *finder = NEW(struct finder);
	if (!finder)
		return NULL;
	finder->options = *options;
	if (!options->sysroot)
		finder->options.sysroot = "";
	return finder;
}

void finder_free(struct finder *finder)
{
	if (!finder)
		return;
	vec_for_each(binary, &finder->binaries)
		binary_free(*binary);
	vec_free(&finder->binaries);
	table_free(&finder->by_inode);
	free(finder);
}

static struct binary *find_or_add(struct finder *finder, struct elf *elf, const char *path)
{
	const struct mapped_file *file = &elf->file;
	uint64_t hash = hash_mix(hash_u64(file->device), file->inode);
	table_for_each_match(index, &finder->by_inode, hash) {
		const struct mapped_file *known = &binary_elf(finder->binaries.at[index])->file;
		if (file->inode && known->inode == file->inode && known->device == file->device) {
			elf_close(elf);
			return finder->binaries.at[index];
		}
	}
	struct binary *binary = binary_new(elf, path, finder);
	if (binary && table_push(&finder->by_inode, hash, &finder->binaries, binary) != NONE)
		return binary;
	binary_free(binary);
	return NULL;
}

// Takes over `elf`.
static enum find_result adopt(struct finder *finder, struct elf *elf, const char *path,
			      struct binary **binary)
{
	pthread_mutex_lock(&finder->lock);
	*binary = find_or_add(finder, elf, path);
	pthread_mutex_unlock(&finder->lock);
	return *binary ? FIND_OK : FIND_MISSING;
}

// Takes over `path`, which may be NULL.
static struct elf *open_path(char *path)
{
	int failure;
	struct elf *elf = path ? elf_open(path, &failure) : NULL;
	free(path);
	return elf;
}

// Passes `elf` on if it has that id, and closes it if not.
static struct elf *with_build_id(struct elf *elf, const struct build_id *id)
{
	if (elf && build_id_matches(id, &elf->build_id))
		return elf;
	elf_close(elf);
	return NULL;
}

char *finder_cache_path(const struct build_id *build_id, const char *file)
{
	const char *home = getenv("HOME");
	if (!home || !build_id->size)
		return NULL;
	struct build_id_text id = build_id_text(build_id);
	return memory_format("%s/.debug/.build-id/%.2s/%s/%s", home, id.hex, id.hex + 2, file);
}

static struct elf *open_cached(const struct build_id *id, const char *file)
{
	return with_build_id(open_path(finder_cache_path(id, file)), id);
}

enum find_result finder_find(struct finder *finder, const struct wanted_file *wanted,
			     struct binary **binary)
{
	struct elf *elf = open_path(memory_format("%s%s", finder->options.sysroot, wanted->path));
	enum find_result otherwise = elf ? FIND_CHANGED : FIND_MISSING;
	if (wanted->build_id.size)
		elf = with_build_id(elf, &wanted->build_id);
	if (!elf)
		elf = open_cached(&wanted->build_id, "elf");
	return elf ? adopt(finder, elf, wanted->path, binary) : otherwise;
}

static struct elf *open_own_vdso(void)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	if (!header || header->e_ident[EI_CLASS] != ELFCLASS64)
		return NULL;
	size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	uint8_t *copy = memory_alloc(size);
	return copy ? elf_open_memory("[vdso]", memcpy(copy, header, size), size) : NULL;
}

enum find_result finder_find_vdso(struct finder *finder, const struct build_id *build_id,
				  bool is_running_kernel, struct binary **binary)
{
	struct elf *elf = build_id->size || is_running_kernel ? open_own_vdso() : NULL;
	if (build_id->size)
		elf = with_build_id(elf, build_id);
	if (!elf)
		elf = open_cached(build_id, "vdso");
	return elf ? adopt(finder, elf, "[vdso]", binary) : FIND_MISSING;
}

struct elf *finder_open_debug_file(struct finder *finder, const struct elf *elf, const char *path)
{
	(void)path;
	if (!elf->build_id.size)
		return NULL;
	struct build_id_text id = build_id_text(&elf->build_id);
	struct elf *debug = open_path(memory_format("%s/usr/lib/debug/.build-id/%.2s/%s.debug",
						    finder->options.sysroot, id.hex, id.hex + 2));
	debug = with_build_id(debug, &elf->build_id);
	return debug ? debug : open_cached(&elf->build_id, "debug");
}
