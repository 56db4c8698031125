// Finding and parsing the entries of call frame information.
#include "binary/dwarf/cfi.h"

#include "base/sorted.h"
#include "binary/dwarf/form.h"

// Pointer encodings: a format in the low half, and what it is relative to in the high half.
enum {
	PE_ABSOLUTE = 0x00,
	PE_ULEB = 0x01,
	PE_U16 = 0x02,
	PE_U32 = 0x03,
	PE_U64 = 0x04,
	PE_SLEB = 0x09,
	PE_S16 = 0x0a,
	PE_S32 = 0x0b,
	PE_S64 = 0x0c,
	PE_FORMAT_MASK = 0x0f,
	PE_FROM_HERE = 0x10,
	PE_FROM_DATA = 0x30,
	PE_BASE_MASK = 0x70,
};

#define SEARCH_ENTRY_SIZE 8
// Up to its instructions. It is read anew for each description.
#define LONGEST_CIE_HEADER 128

static uint64_t take_encoded(const struct cfi *cfi, struct cursor *c, uint8_t encoding)
{
	switch (encoding & PE_FORMAT_MASK) {
	case PE_ABSOLUTE:
		return take_uint(c, cfi->address_size);
	case PE_ULEB:
		return take_uleb(c);
	case PE_U16:
		return take_u16(c);
	case PE_U32:
		return take_u32(c);
	case PE_U64:
	case PE_S64:
		return take_u64(c);
	case PE_SLEB:
		return take_sleb(c);
	case PE_S16:
		return (int16_t)take_u16(c);
	case PE_S32:
		return (int32_t)take_u32(c);
	default:
		cursor_fail(c);
		return 0;
	}
}

// `here` is the address of the pointer itself.
static uint64_t take_pointer(const struct cfi *cfi, struct cursor *c, uint8_t encoding,
			     uint64_t here)
{
	uint64_t pointer = take_encoded(cfi, c, encoding);
	if ((encoding & PE_BASE_MASK) == PE_FROM_HERE)
		pointer += here;
	else if ((encoding & PE_BASE_MASK) == PE_FROM_DATA)
		pointer += cfi->header_address;
	else if (encoding & PE_BASE_MASK)
		cursor_fail(c);
	return cfi->address_size == 4 ? (uint32_t)pointer : pointer;
}

uint64_t cfi_take_pointer(const struct cfi *cfi, struct cursor *c, uint8_t encoding)
{
	return take_pointer(cfi, c, encoding, cfi->address + (c->at - cfi->section.at));
}

// An entry's body after its id, and the offset of its CIE; UINT64_MAX if it is a CIE itself.
static struct cursor take_entry(const struct cfi *cfi, struct cursor *section, uint64_t *cie)
{
	uint8_t offset_size;
	struct cursor body = take_dwarf_block(section, &offset_size);
	uint64_t id_offset = cfi->section.size - section->left - body.left;
	uint64_t id = take_uint(&body, cfi->is_eh_frame ? 4 : offset_size);
	if (cfi->is_eh_frame)
		*cie = id ? id_offset - id : UINT64_MAX;
	else
		*cie = id == UINT32_MAX && offset_size == 4 ? UINT64_MAX : id;
	return body;
}

static void read_augmentation(const struct cfi *cfi, const char *letters, struct cursor data,
			      struct fde *fde)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			fde->pointer_encoding = take_u8(&data);
		else if (*letters == 'L')
			cursor_skip(&data, 1);
		else if (*letters == 'P')
			take_encoded(cfi, &data, take_u8(&data));
		else if (*letters == 'S')
			fde->is_signal_frame = true;
		else if (*letters != 'B' && *letters != 'G') // AArch64's, which have no data
			return;
	}
}

static bool read_cie(const struct cfi *cfi, uint64_t offset, struct fde *fde, bool *has_data)
{
	uint64_t id;
	struct cursor section = cursor_at(cfi->section, offset, cfi->swap);
	struct cursor body = take_entry(cfi, &section, &id), c = body;
	c.left = MIN(c.left, LONGEST_CIE_HEADER);
	uint8_t version = take_u8(&c);
	const char *augmentation = take_string(&c);
	cursor_skip(&c, version >= 4 ? 2 : 0); // address and segment sizes
	fde->code_alignment = take_uleb(&c);
	fde->data_alignment = take_sleb(&c);
	fde->return_column = version == 1 ? take_u8(&c) : take_uleb(&c);
	fde->pointer_encoding = PE_ABSOLUTE;
	fde->is_signal_frame = same_string(augmentation, "S");
	*has_data = augmentation[0] == 'z';
	if (*has_data)
		read_augmentation(cfi, augmentation + 1, take_cursor(&c, take_uleb(&c)), fde);
	cursor_skip(&body, c.at - body.at);
	fde->initial_instructions = body;
	return !c.failed && id == UINT64_MAX &&
	       (*has_data || !*augmentation || fde->is_signal_frame);
}

// False for a CIE too.
static bool take_fde(const struct cfi *cfi, struct cursor *section, struct fde *fde)
{
	uint64_t cie;
	bool has_data;
	struct cursor c = take_entry(cfi, section, &cie);
	if (c.failed || cie == UINT64_MAX || !read_cie(cfi, cie, fde, &has_data))
		return false;
	fde->start = cfi_take_pointer(cfi, &c, fde->pointer_encoding);
	fde->end = fde->start + take_encoded(cfi, &c, fde->pointer_encoding);
	if (has_data)
		cursor_skip(&c, take_uleb(&c));
	fde->instructions = c;
	return !c.failed;
}

// Reads .eh_frame_hdr up to its count of entries.
static uint64_t take_header(const struct cfi *cfi, struct cursor *c, uint8_t *count_encoding,
			    uint8_t *table_encoding)
{
	*c = cursor_over(cfi->header, cfi->swap);
	uint8_t version = take_u8(c), pointer_encoding = take_u8(c);
	*count_encoding = take_u8(c);
	*table_encoding = take_u8(c);
	uint64_t section_address = take_pointer(cfi, c, pointer_encoding, cfi->header_address + 4);
	return version == 1 && !c->failed ? section_address : 0;
}

uint64_t cfi_section_address_from_header(const struct cfi *cfi)
{
	struct cursor c;
	uint8_t count_encoding, table_encoding;
	return take_header(cfi, &c, &count_encoding, &table_encoding);
}

static struct bytes find_search_table(const struct cfi *cfi)
{
	struct cursor c;
	uint8_t count_encoding, table_encoding;
	if (!take_header(cfi, &c, &count_encoding, &table_encoding) ||
	    table_encoding != (PE_FROM_DATA | PE_S32))
		return (struct bytes){ 0 };
	return take_array(&c, take_encoded(cfi, &c, count_encoding), SEARCH_ENTRY_SIZE);
}

static void build_index(struct cfi *cfi)
{
	for (struct cursor c = cursor_over(cfi->section, cfi->swap); c.left;) {
		struct fde fde;
		uint64_t offset = cfi->section.size - c.left;
		if (take_fde(cfi, &c, &fde) && fde.start >= cfi->lowest_code_address &&
		    fde.start < fde.end &&
		    !vec_push(&cfi->index, (struct cfi_index_entry){ fde.start, offset }))
			break;
	}
	if (!vec_sort_by_key(&cfi->index))
		cfi->index.count = 0;
}

// `entry` is in the table.
static inline uint64_t search_table_word(const struct cfi *cfi, size_t entry, size_t word)
{
	struct cursor c = { cfi->search_table.at + entry * SEARCH_ENTRY_SIZE + word * 4, 4,
			    cfi->swap };
	uint64_t address = cfi->header_address + (int32_t)take_u32(&c);
	return cfi->address_size == 4 ? (uint32_t)address : address;
}

// The offset of the nearest description; UINT64_MAX if there is none.
static uint64_t search(const struct cfi *cfi, uint64_t address)
{
	if (!cfi->search_table.size) {
		size_t count = vec_count_up_to(&cfi->index, address);
		return count ? cfi->index.at[count - 1].offset : UINT64_MAX;
	}
	size_t low = 0;
	for (size_t count = cfi->search_table.size / SEARCH_ENTRY_SIZE; count > 1;
	     count -= count / 2) {
		// Either of these is the next to be looked at.
		const uint8_t *next = cfi->search_table.at + (low + count / 4) * SEARCH_ENTRY_SIZE;
		__builtin_prefetch(next);
		__builtin_prefetch(next + count / 2 * SEARCH_ENTRY_SIZE);
		low += search_table_word(cfi, low + count / 2, 0) <= address ? count / 2 : 0;
	}
	return search_table_word(cfi, low, 1) - cfi->address;
}

bool cfi_find_nearest(struct cfi *cfi, uint64_t address, struct fde *fde)
{
	if (once_begin(&cfi->once)) {
		cfi->search_table = find_search_table(cfi);
		if (!cfi->search_table.size)
			build_index(cfi);
		once_end(&cfi->once);
	}
	struct cursor c = cursor_at(cfi->section, search(cfi, address), cfi->swap);
	return c.left && take_fde(cfi, &c, fde) && fde->start <= address;
}

void cfi_free(struct cfi *cfi)
{
	vec_free(&cfi->index);
}
