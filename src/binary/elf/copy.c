#include "binary/elf/copy.h"

#include <sys/mman.h>
#include <unistd.h>

// Smaller data is not worth leaving out, and it may have a word that an unwind rule reads.
#define LARGEST_COPIED_DATA (256 * KIB)

struct part {
	uint64_t offset, size;
};

struct parts {
	VEC(struct part);
};

static bool is_needed(const struct elf_section *section, bool keeps_data)
{
	static const char *const unread[] = { ".debug_loc", ".debug_mac", ".debug_pub",
					      ".debug_gnu_pub", ".gdb_index" };
	for (size_t i = 0; i < ARRAY_SIZE(unread); i++)
		if (starts_with(section->name, unread[i]))
			return false;
	if (section->type == SHT_NOBITS)
		return false;
	return keeps_data || section->type != SHT_PROGBITS || section->flags & SHF_EXECINSTR ||
	       section->size <= LARGEST_COPIED_DATA || strstr(section->name, "debug") ||
	       starts_with(section->name, ".eh_frame") || starts_with(section->name, ".got") ||
	       starts_with(section->name, ".ARM.");
}

static bool list_parts(const struct elf *elf, bool keeps_data, struct parts *parts)
{
	// Go keeps its tables among the data.
	bool is_go = elf_find_section(elf, ".go.buildinfo") ||
		     elf_find_section(elf, ".note.go.buildid") ||
		     elf_find_section(elf, ".gopclntab");
	if (!vec_reserve(parts, elf->sections.count + elf->segments.count))
		return false;
	vec_for_each(section, &elf->sections)
		if (is_needed(section, keeps_data || is_go))
			parts->at[parts->count++] = (struct part){ section->offset, section->size };
	vec_for_each(segment, &elf->segments)
		if (segment->type == PT_LOAD && !elf->has_section_headers)
			parts->at[parts->count++] =
				(struct part){ segment->offset, segment->file_size };
	vec_for_each(part, parts)
		part->size = bytes_slice(elf->bytes, part->offset, part->size).size;
	return true;
}

// The copy takes the place of the file's mapping, so all pointers into that hold. It is a shared
// mapping since a private one would lose the pages that file_drop_pages() gives back.
uint64_t elf_copy_to_memory(struct elf *elf, int fd, uint64_t limit, bool keeps_data)
{
	AUTO_VEC struct parts parts = { 0 };
	uint64_t total = SMALLEST_PAGE;
	size_t size = elf->file.bytes.size;
	if (!list_parts(elf, keeps_data, &parts))
		return 0;
	vec_for_each(part, &parts)
		total += part->size;
	uint8_t *copy = total > limit ? MAP_FAILED
				      : mmap(NULL, size, PROT_READ | PROT_WRITE,
					     MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (copy == MAP_FAILED)
		return 0;
	bool is_read = true;
	vec_for_each(part, &parts)
		is_read = is_read &&
			  (!part->size || pread(fd, copy + part->offset, part->size,
						(off_t)part->offset) == (ssize_t)part->size);
	if (is_read && mprotect(copy, size, PROT_READ) == 0 &&
	    mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, elf->file.bytes.at) !=
		    MAP_FAILED)
		return total;
	munmap(copy, size);
	return 0;
}
