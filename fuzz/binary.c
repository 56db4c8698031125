// An ELF file: its symbols, PLT stubs, DWARF and Go table, at addresses all over its code.
#include <unspool/unspool.h>

#include "binary/cpython.h"
#include "binary/elf/needed.h"
#include "binary/elf/zip.h"
#include "fuzz.h"

#define MAX_ADDRESSES 256
#define ADDRESSES_PER_PART 48

struct addresses {
	uint64_t at[MAX_ADDRESSES];
	size_t count;
};

static void spread(struct addresses *addresses, uint64_t start, uint64_t size)
{
	for (size_t i = 0; i < MIN(size, ADDRESSES_PER_PART) && addresses->count < MAX_ADDRESSES;
	     i++)
		addresses->at[addresses->count++] = start + i * MAX(size / ADDRESSES_PER_PART, 1);
}

static void choose_addresses(const char *path, struct addresses *addresses)
{
	int failure;
	struct elf *elf = elf_open(path, &failure);
	if (!elf)
		return;
	vec_for_each(section, &elf->sections)
		if (section->flags & SHF_EXECINSTR)
			spread(addresses, section->address, section->size);
	vec_for_each(segment, &elf->segments)
		if (segment->flags & PF_X)
			spread(addresses, segment->address, segment->file_size);
	elf_close(elf);
}

// The recorder and the search for files read these parts, which the symbolizer does not.
static void read_other_parts(const char *path, size_t size)
{
	int failure;
	struct elf *elf = elf_open(path, &failure) ?: elf_open_in_zip(path, size - 1);
	if (!elf)
		return;
	cpython_identify(elf);
	elf_needs(elf, elf);
	elf_is_never_unloaded(elf);
	elf_close(elf);
}

static int print_place(void *context, const struct unspool_place *place)
{
	(void)context;
	for (size_t i = 0; i < place->frame_count; i++) {
		fuzz_show(place->frames[i]->name);
		fuzz_show(place->frames[i]->file);
	}
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct unspool_symbolizer_opts options = {
		.size = sizeof options,
		.flags = UNSPOOL_SYMBOLIZER_NO_DEBUGINFOD,
		.threads = 1,
		.sysroot = FUZZ_SYSROOT,
	};
	const char *path = fuzz_file(data, size);
	read_other_parts(path, size);
	struct unspool_symbolizer *symbolizer;
	if (!fuzz_went_well(unspool_symbolizer_open(path, &options, &symbolizer)))
		return 0;
	struct addresses addresses = { 0 };
	uint64_t address, length;
	choose_addresses(path, &addresses);
	fuzz_went_well(
		unspool_symbolize(symbolizer, addresses.at, addresses.count, print_place, NULL));
	fuzz_went_well(unspool_symbolizer_find_symbol(symbolizer, "absent", &address, &length));
	unspool_symbolizer_close(symbolizer);
	return 0;
}
