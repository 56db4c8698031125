// The kernel takes some 50 ms to print its symbols, and they are the same after every boot but for
// where the image starts. So we keep them, without that address, in a form that is used as mapped.
#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/sorted.h"
#include "binary/kallsyms/table.h"

#define MAGIC UINT64_C(0x32736d79736b7375) // "usksyms2" when little-endian
#define STORED_IMAGE_START MIB

// Then come the entries, the names, and a CRC-32 of the build id and all that precedes it.
struct header {
	uint64_t magic, count, names_size;
};

// The folder of all programs' caches. The caller frees it.
static char *cache_root(void)
{
	const char *root = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
	if (root && root[0] == '/')
		return memory_copy_string(root);
	return home && home[0] == '/' ? memory_format("%s/.cache", home) : NULL;
}

static char *cache_path(const char *root, const struct build_id *id)
{
	return root && id->size
		       ? memory_format("%s/unspool/kernel-%s.symbols", root, build_id_text(id).hex)
		       : NULL;
}

static uint32_t first_checksum(const struct build_id *id)
{
	return libdeflate_crc32(0, id->bytes, id->size);
}

static bool use_file(struct kallsyms *kallsyms, const struct build_id *id)
{
	struct cursor c = cursor_over(kallsyms->file.bytes, false);
	uint64_t magic = take_u64(&c), count = take_u64(&c), names_size = take_u64(&c);
	struct bytes entries = take_array(&c, count, sizeof(struct kallsyms_entry));
	struct bytes names = take_bytes(&c, names_size);
	size_t covered = kallsyms->file.bytes.size - c.left;
	uint32_t checksum = take_u32(&c);
	if (c.failed || c.left || magic != MAGIC || !count || !names.size ||
	    names.at[names.size - 1] ||
	    checksum != libdeflate_crc32(first_checksum(id), kallsyms->file.bytes.at, covered))
		return false;
	kallsyms->names = (struct text){ (char *)names.at, names.size };
	kallsyms->entries.at = (struct kallsyms_entry *)entries.at;
	kallsyms->entries.count = count;
	uint64_t last = STORED_IMAGE_START;
	vec_for_each(entry, &kallsyms->entries) {
		if (entry->name >= names.size || entry->module_from || entry->address < last)
			return false;
		last = entry->address;
	}
	return true;
}

// Under sudo the home may be another user's, who must not choose the names that root sees.
static bool is_private(const char *path)
{
	struct stat status;
	return stat(path, &status) == 0 && status.st_uid == geteuid() &&
	       !(status.st_mode & (S_IRWXG | S_IRWXO));
}

struct kallsyms *kallsyms_cache_load(const struct build_id *id)
{
	AUTO_FREE char *root = cache_root(), *path = cache_path(root, id);
	struct kallsyms *kallsyms = path && is_private(path) ? NEW(struct kallsyms) : NULL;
	if (kallsyms && file_map(path, &kallsyms->file) == 0 && use_file(kallsyms, id))
		return kallsyms;
	kallsyms_free(kallsyms);
	return NULL;
}

static int write_summed(int fd, const void *bytes, size_t size, uint32_t *checksum)
{
	*checksum = libdeflate_crc32(*checksum, bytes, size);
	return file_write_all(fd, bytes, size);
}

// The entries that are before the image, which are offsets of per-CPU data, are left out.
static bool write_file(const struct kallsyms *kallsyms, const struct build_id *id, uint64_t start,
		       int fd)
{
	size_t first = vec_count_up_to(&kallsyms->entries, start - 1),
	       count = kallsyms->entries.count;
	struct header header = { MAGIC, count - first, kallsyms->names.size };
	uint32_t checksum = first_checksum(id);
	int failure = write_summed(fd, &header, sizeof header, &checksum);
	struct kallsyms_entry piece[4096];
	for (size_t size; first < count && !failure; first += size) {
		size = MIN(count - first, ARRAY_SIZE(piece));
		memcpy(piece, &kallsyms->entries.at[first], size * sizeof *piece);
		for (size_t i = 0; i < size; i++)
			piece[i].address += STORED_IMAGE_START - start;
		failure = write_summed(fd, piece, size * sizeof *piece, &checksum);
	}
	return !failure &&
	       write_summed(fd, kallsyms->names.at, kallsyms->names.size, &checksum) == 0 &&
	       file_write_all(fd, &checksum, sizeof checksum) == 0;
}

// Under sudo the home may be another user's, who could not remove what we left there.
static bool make_own_folder(const char *path)
{
	struct stat status;
	if (stat(path, &status) == 0)
		return status.st_uid == geteuid();
	AUTO_FREE char *parent = memory_format("%.*s", (int)(base_name(path) - path), path);
	return parent && stat(parent, &status) == 0 && status.st_uid == geteuid() &&
	       (mkdir(path, 0700) == 0 || errno == EEXIST);
}

void kallsyms_cache_store(const struct kallsyms *kallsyms, const struct build_id *id)
{
	uint64_t start = kallsyms_address_of(kallsyms, "_stext");
	uint64_t text = start ? kallsyms_address_of(kallsyms, "_text") : 0;
	AUTO_FREE char *root = cache_root(), *path = cache_path(root, id);
	AUTO_FREE char *folder = path ? memory_format("%s/unspool", root) : NULL;
	AUTO_FREE char *draft = path ? memory_format("%s.XXXXXX", path) : NULL;
	if (!start || !folder || !draft || !make_own_folder(root) || !make_own_folder(folder))
		return;
	CLEANUP(file_close) int fd = mkostemp(draft, O_CLOEXEC);
	start = text ? MIN(text, start) : start;
	if (fd >= 0 && (!write_file(kallsyms, id, start, fd) || rename(draft, path) != 0))
		unlink(draft);
}
