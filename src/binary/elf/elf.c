#include "binary/elf/elf.h"

#include <errno.h>
#include <gelf.h>

#include "base/decompress.h"
#include "base/limits.h"
#include "binary/elf/dynamic.h"
#include "binary/elf/object.h"

#define COMPRESS_ZSTD 2 // ELFCOMPRESS_ZSTD, which older headers lack
#define MAX_OVERLAP 8	// how many times over the sections, or the segments, may cover the file
#define MAX_SEGMENTS 1024

struct build_id elf_build_id_in_notes(struct cursor c)
{
	while (c.left) {
		uint32_t name_size = take_u32(&c), size = take_u32(&c), type = take_u32(&c);
		struct bytes name = take_bytes(&c, align_up(name_size, 4));
		struct bytes content = take_bytes(&c, size);
		if (type == NT_GNU_BUILD_ID && bytes_start_with(name, "GNU", 4))
			return build_id_from_bytes(content);
		cursor_skip(&c, align_up(size, 4) - size);
	}
	return (struct build_id){ 0 };
}

static void look_for_build_id(struct elf *elf, uint64_t offset, uint64_t size)
{
	if (!elf->build_id.size)
		elf->build_id = elf_build_id_in_notes(
			cursor_over(bytes_slice(elf->bytes, offset, size), elf->swap));
}

// Thousands of headers for the same bytes would make each pass over them endless.
static bool claim_bytes(const struct elf *elf, uint64_t offset, uint64_t size, uint64_t *claimed)
{
	*claimed += bytes_slice(elf->bytes, offset, size).size;
	return *claimed / MAX_OVERLAP <= elf->bytes.size;
}

static void read_segments(struct elf *elf, Elf *handle)
{
	size_t count;
	GElf_Phdr header;
	if (elf_getphdrnum(handle, &count) != 0)
		return;
	uint64_t claimed = 0;
	for (size_t i = 0; i < MIN(count, MAX_SEGMENTS) && gelf_getphdr(handle, (int)i, &header);
	     i++) {
		struct elf_segment segment = {
			.type = header.p_type,
			.flags = header.p_flags,
			.offset = header.p_offset,
			.address = header.p_vaddr,
			.file_size = header.p_filesz,
			.memory_size = header.p_memsz,
			.physical_address = header.p_paddr,
		};
		if (!claim_bytes(elf, segment.offset, segment.file_size, &claimed) ||
		    !vec_push(&elf->segments, segment))
			return;
		if (segment.type == PT_NOTE)
			look_for_build_id(elf, segment.offset, segment.file_size);
	}
}

static void read_sections(struct elf *elf, Elf *handle)
{
	size_t count, names_index;
	GElf_Shdr header;
	if (elf_getshdrnum(handle, &count) != 0 || elf_getshdrstrndx(handle, &names_index) != 0 ||
	    !gelf_getshdr(elf_getscn(handle, names_index), &header))
		return;
	struct bytes names =
		whole_strings(bytes_slice(elf->bytes, header.sh_offset, header.sh_size));
	uint64_t claimed = 0;
	for (size_t i = 0; i < count && gelf_getshdr(elf_getscn(handle, i), &header); i++) {
		const char *name = string_at(names, header.sh_name);
		struct elf_section section = {
			.name = name ? name : "",
			.type = header.sh_type,
			.link = header.sh_link,
			.info = header.sh_info,
			.flags = header.sh_flags,
			.address = header.sh_addr,
			.offset = header.sh_offset,
			.size = header.sh_size,
			.alignment = header.sh_addralign,
			.entry_size = header.sh_entsize,
		};
		uint64_t stored = section.type == SHT_NOBITS ? 0 : section.size;
		if (!claim_bytes(elf, section.offset, stored, &claimed) ||
		    !vec_push(&elf->sections, section))
			return;
		if (section.type == SHT_NOTE)
			look_for_build_id(elf, section.offset, section.size);
	}
}

static void start_libelf(void)
{
	elf_version(EV_CURRENT);
}

// libelf is not thread-safe, so we copy what we need from the headers and let it go.
static bool read_headers(struct elf *elf)
{
	static pthread_once_t libelf_started = PTHREAD_ONCE_INIT;
	if (!elf->path || !bytes_start_with(elf->bytes, ELFMAG, SELFMAG))
		return false;
	pthread_once(&libelf_started, start_libelf);
	errno = 0;
	Elf *handle = elf_memory((char *)elf->bytes.at, elf->bytes.size);
	GElf_Ehdr header;
	bool is_elf = handle && gelf_getehdr(handle, &header);
	if (is_elf) {
		elf->word_size = header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
		elf->swap = (header.e_ident[EI_DATA] == ELFDATA2MSB) != HOST_IS_BIG_ENDIAN;
		elf->arch = arch_from_elf(header.e_machine, elf->word_size == 8);
		elf->type = header.e_type;
		elf->entry = header.e_entry;
		// Sections first: in a debug file, the segments describe the stripped original.
		read_sections(elf, handle);
		read_segments(elf, handle);
		elf->has_section_headers = elf->sections.count > 1;
		if (elf->type == ET_REL)
			elf_object_place_sections(elf);
		else if (!elf->sections.count)
			elf_add_dynamic_sections(elf);
	}
	// libelf has no public code that tells a failed allocation from a damaged file.
	if (elf_errno() && errno == ENOMEM)
		memory_note_failure();
	elf_end(handle);
	return is_elf;
}

// Maps tell of offsets in the larger file, so ours count from there too.
static void count_from_outer_file(struct elf *elf)
{
	elf->bytes = elf->file.bytes;
	vec_for_each(segment, &elf->segments)
		segment->offset += elf->start;
	vec_for_each(section, &elf->sections)
		section->offset += elf->start;
}

struct elf *elf_open(const char *path, int *failure)
{
	return elf_open_at(path, 0, failure);
}

struct elf *elf_open_at(const char *path, uint64_t start, int *failure)
{
	struct mapped_file file;
	if ((*failure = memory_note_if_exhausted(file_map(path, &file))))
		return NULL;
	struct elf *elf = NEW(struct elf);
	if (!elf) {
		file_unmap(&file);
		*failure = ENOMEM;
		return NULL;
	}
	*elf = (struct elf){ .path = memory_copy_string(path),
			     .file = file,
			     .bytes = bytes_from(file.bytes, start),
			     .start = start,
			     .stored_size = file.bytes.size };
	if (read_headers(elf)) {
		if (start)
			count_from_outer_file(elf);
		return elf;
	}
	elf_close(elf);
	*failure = ENOEXEC;
	return NULL;
}

static struct elf *open_bytes(const char *name, uint8_t *bytes, size_t size, uint64_t stored_size)
{
	struct elf *elf = bytes ? NEW(struct elf) : NULL;
	if (!elf) {
		free(bytes);
		return NULL;
	}
	*elf = (struct elf){
		.path = memory_copy_string(name),
		.bytes = { bytes, size },
		.owned_bytes = bytes,
		.stored_size = stored_size,
	};
	if (read_headers(elf))
		return elf;
	elf_close(elf);
	return NULL;
}

struct elf *elf_open_memory(const char *name, uint8_t *bytes, size_t size)
{
	return open_bytes(name, bytes, size, size);
}

struct elf *elf_open_packed(const char *name, struct bytes packed, uint64_t stored_size,
			    int *failure)
{
	size_t size = 0;
	bool is_too_large;
	uint8_t *bytes = decompress_file_within(packed, decompress_allowance(stored_size), &size,
						&is_too_large);
	*failure = is_too_large ? EFBIG : ENOEXEC;
	return open_bytes(name, bytes, size, stored_size);
}

void elf_forget_expanded(struct elf *elf)
{
	vec_for_each(section, &elf->sections) {
		if (!section->owns_data)
			continue;
		free((void *)section->data.at);
		section->data = (struct bytes){ 0 };
		section->owns_data = false;
		section->once.done = false;
	}
	elf->expanded_size = 0;
}

void elf_unload(struct elf *elf)
{
	elf_forget_expanded(elf);
	vec_free(&elf->sections);
	file_unmap(&elf->file);
	free(elf->owned_bytes);
	elf->owned_bytes = NULL;
	elf->bytes = (struct bytes){ 0 };
}

void elf_close(struct elf *elf)
{
	if (!elf)
		return;
	elf_unload(elf);
	vec_free(&elf->segments);
	free(elf->path);
	free(elf);
}

static bool has_bytes(const struct elf_section *section)
{
	return section->type != SHT_NOBITS && section->size;
}

// Before SHF_COMPRESSED, a "z" in the name marked compression.
static bool has_old_compression(const struct elf_section *section)
{
	return starts_with(section->name, ".zdebug_");
}

// Type units may have sections of the same name, each in a group of its own, ahead of the main one.
struct elf_section *elf_find_section(const struct elf *elf, const char *name)
{
	struct elf_section *grouped = NULL;
	vec_for_each(section, &elf->sections) {
		bool matches = has_old_compression(section)
				       ? same_string(section->name + 2, name + 1)
				       : same_string(section->name, name);
		if (!matches || !has_bytes(section))
			continue;
		if (!(section->flags & SHF_GROUP))
			return section;
		grouped = grouped ? grouped : section;
	}
	return grouped;
}

struct elf_section *elf_find_section_of_type(const struct elf *elf, uint32_t type)
{
	vec_for_each(section, &elf->sections)
		if (section->type == type && has_bytes(section))
			return section;
	return NULL;
}

struct elf_section *elf_section_at(const struct elf *elf, uint64_t index)
{
	return index < elf->sections.count ? &elf->sections.at[index] : NULL;
}

static bool may_expand(const struct elf *elf, uint64_t size)
{
	_Atomic uint64_t *total = &((struct elf *)elf)->expanded_size;
	uint64_t before = *total;
	do {
		if (size > LIMIT_DECOMPRESSED_SIZE ||
		    before + size > decompress_allowance(elf->stored_size))
			return false;
	} while (!atomic_compare_exchange_weak(total, &before, before + size));
	return true;
}

static void expand_section(const struct elf *elf, struct elf_section *section, struct bytes stored)
{
	struct cursor c = cursor_over(stored, elf->swap);
	uint32_t method = ELFCOMPRESS_ZLIB;
	uint64_t size;
	if (section->flags & SHF_COMPRESSED) {
		method = take_u32(&c);
		cursor_skip(&c, elf->word_size - 4); // padding
		size = take_uint(&c, elf->word_size);
		cursor_skip(&c, elf->word_size); // alignment
	} else {
		c.swap = !HOST_IS_BIG_ENDIAN;
		cursor_skip(&c, 4); // "ZLIB"
		size = take_u64(&c);
	}
	// What is loaded cannot be compressed.
	if (c.failed || section->flags & (SHF_ALLOC | SHF_EXECINSTR) ||
	    (method != ELFCOMPRESS_ZLIB && method != COMPRESS_ZSTD))
		return;
	if ((section->is_too_large = !may_expand(elf, size)))
		return;
	section->data.at =
		decompress_exactly(method == COMPRESS_ZSTD ? COMPRESSION_ZSTD : COMPRESSION_ZLIB,
				   cursor_rest(&c), size);
	section->data.size = section->data.at ? size : 0;
	section->owns_data = true;
	if (elf->file.bytes.size)
		file_drop_pages(stored);
}

struct bytes elf_section_data(const struct elf *elf, struct elf_section *section)
{
	if (!section || !has_bytes(section))
		return (struct bytes){ 0 };
	if (once_begin(&section->once)) {
		struct bytes stored = bytes_slice(elf->bytes, section->offset, section->size);
		if (section->flags & SHF_COMPRESSED || has_old_compression(section))
			expand_section(elf, section, stored);
		else
			section->data = stored;
		if (elf->type == ET_REL && section->type == SHT_PROGBITS &&
		    !(section->flags & SHF_ALLOC))
			elf_object_relocate(elf, section);
		once_end(&section->once);
	}
	return section->data;
}

const struct elf_segment *elf_find_segment(const struct elf *elf, uint32_t type)
{
	vec_for_each(segment, &elf->segments)
		if (segment->type == type)
			return segment;
	return NULL;
}

static bool address_in_object(const struct elf *elf, uint64_t offset, uint64_t *address)
{
	vec_for_each(section, &elf->sections) {
		if (section->flags & SHF_ALLOC && section->type != SHT_NOBITS &&
		    offset - section->offset < section->size) {
			*address = offset - section->offset + section->address;
			return true;
		}
	}
	return false;
}

bool elf_address_of_offset(const struct elf *elf, uint64_t offset, uint64_t *address)
{
	if (elf->type == ET_REL) // it has no segments
		return address_in_object(elf, offset, address);
	vec_for_each(segment, &elf->segments) {
		if (segment->type == PT_LOAD && offset - segment->offset < segment->file_size) {
			*address = offset - segment->offset + segment->address;
			return true;
		}
	}
	return false;
}

static struct bytes object_bytes_at(const struct elf *elf, uint64_t address)
{
	vec_for_each(section, &elf->sections)
		if (section->flags & SHF_ALLOC && address - section->address < section->size)
			return bytes_from(elf_section_data(elf, section),
					  address - section->address);
	return (struct bytes){ 0 };
}

struct bytes elf_bytes_at(const struct elf *elf, uint64_t address)
{
	if (elf->type == ET_REL)
		return object_bytes_at(elf, address);
	vec_for_each(segment, &elf->segments)
		if (segment->type == PT_LOAD && address - segment->address < segment->file_size)
			return bytes_from(
				bytes_slice(elf->bytes, segment->offset, segment->file_size),
				address - segment->address);
	return (struct bytes){ 0 };
}

uint64_t elf_lowest_code_address(const struct elf *elf)
{
	uint64_t lowest = UINT64_MAX;
	vec_for_each(section, &elf->sections)
		if (section->flags & SHF_EXECINSTR && section->size)
			lowest = MIN(lowest, section->address);
	return lowest == UINT64_MAX ? 0 : lowest;
}

// Segments may share a page of the file, so the offset alone does not tell which one is mapped.
bool elf_find_bias(const struct elf *elf, uint64_t start, uint64_t end, uint64_t offset,
		   uint64_t *bias)
{
	vec_for_each(segment, &elf->segments) {
		if (segment->type == PT_LOAD && segment->flags & PF_X &&
		    offset < segment->offset + segment->file_size &&
		    segment->offset < offset + (end - start)) {
			*bias = start - offset + segment->offset - segment->address;
			return true;
		}
	}
	return false;
}
