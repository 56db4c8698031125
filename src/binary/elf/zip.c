#include "binary/elf/zip.h"

#define MAX_BYTES_BEFORE_CODE (256 * MIB)
// A library's data may hold further ELF files, such as a GPU's code.
#define MAX_HEADERS_TRIED 16

bool is_zip_path(const char *path)
{
	static const char *const suffixes[] = { ".apk", ".zip", ".jar", ".aar", ".apex" };
	const char *suffix = strrchr(path, '.');
	// This runs for every map, and nearly all of those end in ".so" or a version.
	if (!suffix || strnlen(suffix, sizeof ".so") < sizeof ".so")
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
		if (strcasecmp(suffix, suffixes[i]) == 0)
			return true;
	return false;
}

static bool has_code_from(const struct elf *elf, uint64_t offset)
{
	vec_for_each(segment, &elf->segments)
		if (segment->type == PT_LOAD && segment->flags & PF_X &&
		    offset < segment->offset + segment->file_size)
			return true;
	return false;
}

// Only what starts at a page can be mapped, so the zip's directory is not needed.
struct elf *elf_open_in_zip(const char *path, uint64_t offset)
{
	CLEANUP(file_unmap) struct mapped_file zip = { 0 };
	if (file_map(path, &zip) != 0 || !bytes_start_with(zip.bytes, "PK\3\4", 4) ||
	    offset >= zip.bytes.size)
		return NULL;
	int tried = 0, failure;
	for (uint64_t start = offset & ~(SMALLEST_PAGE - 1);
	     start && offset - start <= MAX_BYTES_BEFORE_CODE && tried < MAX_HEADERS_TRIED;
	     start -= SMALLEST_PAGE) {
		if (!bytes_start_with(bytes_from(zip.bytes, start), ELFMAG, SELFMAG))
			continue;
		tried++;
		struct elf *elf = elf_open_at(path, start, &failure);
		if (elf && has_code_from(elf, offset))
			return elf;
		elf_close(elf);
	}
	return NULL;
}
