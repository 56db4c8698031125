#include "binary/elf/needed.h"

#define MAX_DYNAMIC_BYTES (16 * KIB)

static struct cursor dynamic_entries(const struct elf *elf)
{
	const struct elf_segment *segment = elf_find_segment(elf, PT_DYNAMIC);
	return cursor_over(segment ? bytes_slice(elf->bytes, segment->offset,
						 MIN(segment->file_size, MAX_DYNAMIC_BYTES))
				   : (struct bytes){ 0 },
			   elf->swap);
}

static bool take_entry(const struct elf *elf, struct cursor *c, uint64_t wanted, uint64_t *value)
{
	for (;;) {
		uint64_t tag = take_uint(c, elf->word_size);
		*value = take_uint(c, elf->word_size);
		if (c->failed || tag == DT_NULL || tag == wanted)
			return !c->failed && tag == wanted;
	}
}

// 0 if there is no such entry.
static uint64_t value_of(const struct elf *elf, uint64_t tag)
{
	struct cursor c = dynamic_entries(elf);
	uint64_t value;
	return take_entry(elf, &c, tag, &value) ? value : 0;
}

static struct bytes strings_of(const struct elf *elf)
{
	return elf_bytes_at(elf, value_of(elf, DT_STRTAB));
}

bool elf_needs(const struct elf *elf, const struct elf *library)
{
	uint64_t offset = value_of(library, DT_SONAME);
	const char *name =
		offset ? string_at(strings_of(library), offset) : base_name(library->path);
	struct bytes strings = strings_of(elf);
	for (struct cursor c = dynamic_entries(elf);
	     name && take_entry(elf, &c, DT_NEEDED, &offset);) {
		const char *needed = string_at(strings, offset);
		if (needed && same_string(base_name(needed), name))
			return true;
	}
	return false;
}

bool elf_is_never_unloaded(const struct elf *elf)
{
	return elf->type == ET_EXEC || elf_find_segment(elf, PT_INTERP) ||
	       value_of(elf, DT_FLAGS_1) & (DF_1_NODELETE | DF_1_PIE);
}
