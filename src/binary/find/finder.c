// The finder itself, and its ways to open a file.
#include <errno.h>
#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/sorted.h"
#include "binary/elf/zip.h"
#include "binary/find/internal.h"

// A mistyped one would otherwise show only as missing names.
static void check_folder(struct finder *finder, const char *folder)
{
	struct stat status;
	if (stat(folder, &status) != 0)
		finder_note(finder, "%s: %s", folder, strerror(errno));
}

static bool is_same_place(const char *a, const char *b)
{
	struct stat x, y;
	return stat(a, &x) == 0 && stat(b, &y) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

// However it is spelled, this machine's root vouches for nothing.
static bool is_own_root(const char *root)
{
	AUTO_FREE char *real = realpath(root, NULL);
	return same_string(real, "/") && is_same_place(root, "/");
}

void finder_add_root(struct finder *finder, const char *root)
{
	pthread_mutex_lock(&finder->lock);
	if (*root)
		strings_add(&finder->roots, root);
	pthread_mutex_unlock(&finder->lock);
}

// 0 if `path` is below no root but this machine's.
static size_t root_length(struct finder *finder, const char *path)
{
	size_t longest = process_root_length(path);
	pthread_mutex_lock(&finder->lock);
	for (size_t i = 0; i < finder->roots.all.count; i++) {
		const char *root = strings_at(&finder->roots, i);
		size_t length = strlen(root);
		if (length && starts_with(path, root) &&
		    (path[length] == '/' || root[length - 1] == '/'))
			longest = MAX(longest, length);
	}
	pthread_mutex_unlock(&finder->lock);
	return longest;
}

char *finder_resolve(struct finder *finder, const char *path)
{
	size_t length = root_length(finder, path);
	return length ? resolve_in_root(path, length) : realpath(path, NULL);
}

struct finder *finder_new(const struct finder_options *options)
{
	struct finder *finder = NEW(struct finder);
	if (!finder)
		return NULL;
	finder->sysroot =
		options->sysroot && !is_own_root(options->sysroot) ? options->sysroot : "";
	finder_add_root(finder, finder->sysroot);
	if (options->sysroot)
		check_folder(finder, options->sysroot);
	for (const char *const *folder = options->search; folder && *folder; folder++)
		check_folder(finder, *folder);
	finder->debuginfod = options->no_debuginfod ? NULL : debuginfod_new();
	finder->search = search_index_new(options->search, finder);
	if (finder->search)
		return finder;
	finder_free(finder);
	return NULL;
}

void finder_free(struct finder *finder)
{
	if (!finder)
		return;
	vec_for_each(binary, &finder->binaries)
		binary_free(*binary);
	vec_free(&finder->binaries);
	table_free(&finder->by_inode);
	strings_free(&finder->debug_folders);
	strings_free(&finder->roots);
	strings_free(&finder->notes);
	search_index_free(finder->search);
	debuginfod_free(finder->debuginfod);
	free(finder);
}

bool finder_can_download(const struct finder *finder)
{
	return finder->debuginfod;
}

void finder_show_progress(struct finder *finder, const struct notifier *notifier)
{
	if (finder->debuginfod)
		debuginfod_show_progress(finder->debuginfod, notifier);
}

static uint64_t hash_of(const struct mapped_file *file)
{
	return hash_mix(hash_u64(file->device), file->inode);
}

bool finder_keep_only(struct finder *finder, const uint64_t *addresses, size_t count)
{
	size_t kept = 0;
	vec_for_each(binary, &finder->binaries) {
		size_t up_to = count_up_to(addresses, count, sizeof *addresses, (uintptr_t)*binary);
		if (up_to && addresses[up_to - 1] == (uintptr_t)*binary)
			finder->binaries.at[kept++] = *binary;
		else
			binary_free(*binary);
	}
	finder->binaries.count = kept;
	table_free(&finder->by_inode);
	for (size_t i = 0; i < kept; i++)
		if (!table_add(&finder->by_inode,
			       hash_of(&binary_elf(finder->binaries.at[i])->file), i))
			return false;
	return true;
}

static struct binary *find_or_add(struct finder *finder, struct elf *elf, const char *path)
{
	const struct mapped_file *file = &elf->file;
	uint64_t hash = hash_of(file);
	table_for_each_match(index, &finder->by_inode, hash) {
		const struct elf *known = binary_elf(finder->binaries.at[index]);
		if (elf_is_file(known, file) && known->start == elf->start) {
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

bool finder_is_debug_only(const struct elf *elf)
{
	bool lacks_code = false;
	vec_for_each(section, &elf->sections) {
		if (section->flags & SHF_EXECINSTR && section->type != SHT_NOBITS && section->size)
			return false;
		lacks_code |= section->flags & SHF_EXECINSTR && section->type == SHT_NOBITS;
	}
	return lacks_code;
}

enum find_result finder_adopt(struct finder *finder, struct elf *elf, const char *path,
			      struct binary **binary)
{
	// eu-strip leaves the original's segments, which now cover quite other bytes.
	if (finder_is_debug_only(elf))
		vec_for_each(segment, &elf->segments)
			segment->file_size = 0;
	pthread_mutex_lock(&finder->lock);
	*binary = find_or_add(finder, elf, path);
	pthread_mutex_unlock(&finder->lock);
	return *binary ? FIND_OK : FIND_MISSING;
}

// Kernel modules come compressed.
static struct elf *open_maybe_compressed(struct finder *finder, const char *path, int *failure)
{
	struct elf *elf = elf_open(path, failure);
	CLEANUP(file_unmap) struct mapped_file file = { 0 };
	bool has_suffix =
		ends_with(path, ".xz") || ends_with(path, ".zst") || ends_with(path, ".gz");
	if (elf || *failure != ENOEXEC || !has_suffix || file_map(path, &file) != 0)
		return elf;
	elf = elf_open_packed(path, file.bytes, file.bytes.size, failure);
	if (*failure == EFBIG)
		finder_note_expansion(finder, path, "it", file.bytes.size);
	return elf;
}

// Passes `elf` on, which may be NULL, as if it had been opened by `path`.
static struct elf *with_path(struct elf *elf, const char *path)
{
	char *copy = elf ? memory_copy_string(path) : NULL;
	if (!copy) {
		elf_close(elf);
		return NULL;
	}
	free(elf->path);
	elf->path = copy;
	return elf;
}

static struct elf *open_resolved(struct finder *finder, const char *path, uint64_t offset)
{
	int failure;
	struct elf *elf = open_maybe_compressed(finder, path, &failure);
	return !elf && failure == ENOEXEC && offset ? elf_open_in_zip(path, offset) : elf;
}

struct elf *finder_open_mapped(struct finder *finder, const char *path, uint64_t offset)
{
	size_t length = root_length(finder, path);
	if (!length)
		return open_resolved(finder, path, offset);
	AUTO_FREE char *real = resolve_in_root(path, length);
	return real ? with_path(open_resolved(finder, real, offset), path) : NULL;
}

struct elf *finder_open(struct finder *finder, const char *format, ...)
{
	CLEANUP(text_free) struct text path = { 0 };
	va_list arguments;
	va_start(arguments, format);
	text_format_list(&path, format, arguments);
	va_end(arguments);
	return text_string(&path) ? finder_open_mapped(finder, path.at, 0) : NULL;
}

struct elf *finder_open_system_link(struct finder *finder, const char *root,
				    const struct build_id *id, const char *suffix)
{
	struct build_id_text text = build_id_text(id);
	return id->size ? finder_open(finder, "%s" SYSTEM_DEBUG_FOLDER "/.build-id/%.2s/%s%s", root,
				      text.hex, text.hex + 2, suffix)
			: NULL;
}

// The link that perf keeps for an id.
static char *cache_entry(const struct build_id *id)
{
	const char *folder = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
	struct build_id_text text = build_id_text(id);
	if (folder && *folder && id->size)
		return memory_format("%s/.build-id/%.2s/%s", folder, text.hex, text.hex + 2);
	return home && id->size
		       ? memory_format("%s/.debug/.build-id/%.2s/%s", home, text.hex, text.hex + 2)
		       : NULL;
}

char *finder_cache_path(const struct build_id *build_id, const char *file)
{
	AUTO_FREE char *entry = cache_entry(build_id);
	struct stat status;
	if (!entry)
		return NULL;
	// Before 2016 the link led straight to the one file.
	bool is_old = stat(entry, &status) == 0 && S_ISREG(status.st_mode);
	return is_old ? memory_copy_string(entry) : memory_format("%s/%s", entry, file);
}

struct elf *finder_open_cached(struct finder *finder, const struct build_id *id, const char *file)
{
	AUTO_FREE char *path = finder_cache_path(id, file);
	return path ? finder_open(finder, "%s", path) : NULL;
}

struct elf *finder_download(struct finder *finder, const struct build_id *id,
			    enum download_kind kind, const char *for_path)
{
	if (!finder->debuginfod || !id->size)
		return NULL;
	CLEANUP(text_free) struct text trouble = { 0 };
	struct elf *elf =
		debuginfod_fetch(finder->debuginfod, id, kind, base_name(for_path), &trouble);
	if (trouble.size && text_string(&trouble))
		finder_note(finder, "%s", trouble.at);
	return elf;
}

char *finder_locate(struct finder *finder, const char *root, const char *path)
{
	AUTO_VEC struct found_paths found = search_by_name(finder->search, path);
	if (found.count)
		return memory_copy_string(found.at[0]);
	struct stat status;
	finder_add_root(finder, root ? root : "");
	char *rooted = memory_format("%s%s", root ? root : finder->sysroot, path);
	size_t length = rooted ? root_length(finder, rooted) : 0;
	if (length) {
		AUTO_FREE char *unresolved = rooted;
		rooted = resolve_in_root(unresolved, length);
	}
	if (!rooted || (stat(rooted, &status) == 0 && S_ISREG(status.st_mode)))
		return rooted;
	free(rooted);
	return NULL;
}

struct unspool_error *finder_open_path(struct finder *finder, const char *path,
				       struct binary **binary)
{
	int failure;
	struct elf *elf = open_maybe_compressed(finder, path, &failure);
	if (!elf && (failure == ENOEXEC || failure == EINVAL))
		return error_new(UNSPOOL_ERROR_INPUT, "%s: is not an ELF file", path);
	if (!elf && failure == EFBIG)
		return error_new(
			UNSPOOL_ERROR_INPUT,
			"%s: would expand past the limit for a compressed file of its size", path);
	if (!elf)
		return error_system(failure, "%s", path);
	// Debug files are filed under the whole path.
	AUTO_FREE char *whole = realpath(path, NULL);
	TRY_ALLOC(finder_adopt(finder, elf, whole ? whole : path, binary) == FIND_OK);
	return NULL;
}

// The path by which we reach a process's file: through its root, if it is in a container.
static char *path_from_here(const struct wanted_file *wanted)
{
	char root[32], mounts[32];
	snprintf(root, sizeof root, "/proc/%" PRId32 "/root", wanted->pid);
	snprintf(mounts, sizeof mounts, "/proc/%" PRId32 "/ns/mnt", wanted->pid);
	AUTO_FREE char *inside = memory_format("%s%s", root, wanted->path);
	bool is_contained =
		inside && access(inside, F_OK) == 0 &&
		!(is_same_place(root, "/") && is_same_place(mounts, "/proc/self/ns/mnt"));
	return memory_copy_string(is_contained ? inside : wanted->path);
}

struct binary *finder_open_held(struct finder *finder, int fd, const struct wanted_file *wanted)
{
	char link[32];
	snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
	struct elf *elf = finder_open_mapped(finder, link, wanted->map_offset);
	elf = wanted->build_id.size ? with_build_id(elf, &wanted->build_id) : elf;
	// Debug files are looked for beside this path, and under its root.
	AUTO_FREE char *path = path_from_here(wanted);
	elf = with_path(elf, path ? path : wanted->path);
	return elf ? binary_new(elf, wanted->path, finder) : NULL;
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
		elf = with_build_id(finder_open_cached(finder, build_id, "vdso"), build_id);
	if (elf)
		return finder_adopt(finder, elf, "[vdso]", binary);
	*binary = finder_find_by_build_id(finder, build_id);
	return *binary ? FIND_OK : FIND_MISSING;
}
