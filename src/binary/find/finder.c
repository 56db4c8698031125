// The finder itself, and its ways to open a file.
#include <errno.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "binary/find/internal.h"

// A mistyped one would otherwise show only as missing names.
static void check_folder(struct finder *finder, const char *folder)
{
	struct stat status;
	if (stat(folder, &status) != 0)
		finder_note(finder, "%s: %s", folder, strerror(errno));
}

struct finder *finder_new(const struct finder_options *options)
{
	struct finder *finder = NEW(struct finder);
	if (!finder)
		return NULL;
	finder->sysroot = options->sysroot ? options->sysroot : "";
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
	strings_free(&finder->notes);
	search_index_free(finder->search);
	debuginfod_free(finder->debuginfod);
	free(finder);
}

void finder_show_progress(struct finder *finder, const struct notifier *notifier)
{
	if (finder->debuginfod)
		debuginfod_show_progress(finder->debuginfod, notifier);
}

static struct binary *find_or_add(struct finder *finder, struct elf *elf, const char *path)
{
	const struct mapped_file *file = &elf->file;
	uint64_t hash = hash_mix(hash_u64(file->device), file->inode);
	table_for_each_match(index, &finder->by_inode, hash) {
		if (elf_is_file(binary_elf(finder->binaries.at[index]), file)) {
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

struct elf *finder_open(struct finder *finder, const char *format, ...)
{
	CLEANUP(text_free) struct text path = { 0 };
	va_list arguments;
	va_start(arguments, format);
	text_format_list(&path, format, arguments);
	va_end(arguments);
	int failure;
	return text_string(&path) ? open_maybe_compressed(finder, path.at, &failure) : NULL;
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
	char *rooted = memory_format("%s%s", root ? root : finder->sysroot, path);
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

struct binary *finder_open_held(struct finder *finder, int fd, const char *path,
				const struct build_id *build_id)
{
	struct elf *elf = finder_open(finder, "/proc/self/fd/%d", fd);
	elf = build_id->size ? with_build_id(elf, build_id) : elf;
	char *lasting_path = elf ? memory_copy_string(path) : NULL;
	if (!lasting_path) {
		elf_close(elf);
		return NULL;
	}
	free(elf->path);
	elf->path = lasting_path; // related files are looked for beside it
	return binary_new(elf, path, finder);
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
