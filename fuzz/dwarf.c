// DWARF and CFI with no ELF file round them, so that a section can change its length, and one input
// can hold a program and the files that it refers to. Each part starts with PART_MARK and a byte:
// the file in its high half, and the section in its low one. seeds.py writes such inputs.
#include "binary/dwarf/dwarf.h"

#include "base/limits.h"
#include "binary/dwarf/budget.h"
#include "binary/dwarf/cfi.h"
#include "binary/dwarf/expression.h"
#include "fuzz.h"

#define PART_MARK "\xffPART"
#define ADDRESSES 64

enum {
	PROGRAM,
	SUPPLEMENT,
	PACKAGE,
	SPLIT,
	FILE_COUNT
};
enum {
	EH_FRAME = DEBUG_SECTION_COUNT,
	EH_FRAME_HDR,
	DEBUG_FRAME,
	LAYOUT,
	PART_COUNT = 16
};

// What the part LAYOUT holds, as 64-bit words.
struct layout {
	uint64_t code, code_size, eh_frame, eh_frame_hdr, is_32_bit, swap;
};

static struct bytes parts[FILE_COUNT][PART_COUNT];
static struct layout layout;
static struct dwarf_budget budget;

// Each part is a block of its own, so that the sanitizer sees a read past its end.
static void keep_part(uint8_t kind, const uint8_t *data, size_t size)
{
	struct bytes *part = &parts[kind / PART_COUNT % FILE_COUNT][kind % PART_COUNT];
	if (size && !part->size)
		*part = (struct bytes){ memcpy(malloc(size), data, size), size };
}

static void split_into_parts(const uint8_t *at, const uint8_t *end)
{
	while (at < end) {
		const uint8_t *mark = memmem(at + 1, end - at - 1, PART_MARK, strlen(PART_MARK));
		keep_part(*at, at + 1, (mark ? mark : end) - at - 1);
		at = mark ? mark + strlen(PART_MARK) : end;
	}
	struct cursor c = cursor_over(parts[PROGRAM][LAYOUT], false);
	uint64_t *words[] = { &layout.code,	    &layout.code_size, &layout.eh_frame,
			      &layout.eh_frame_hdr, &layout.is_32_bit, &layout.swap };
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		*words[i] = take_u64(&c);
}

static void free_parts(void)
{
	for (size_t file = 0; file < FILE_COUNT; file++)
		for (size_t part = 0; part < PART_COUNT; part++)
			free((void *)parts[file][part].at);
	memset(parts, 0, sizeof parts);
}

static uint64_t nth_address(size_t index)
{
	return layout.code + index * MAX(layout.code_size / ADDRESSES, 1);
}

static struct bytes load_section(void *file, enum dwarf_section section)
{
	return ((struct bytes *)file)[section];
}

static struct dwarf *open_file(const struct dwarf_file_ops *ops, size_t file)
{
	struct dwarf_source source = { ops, parts[file], layout.swap, layout.code, &budget };
	return parts[file][DEBUG_INFO].size ? dwarf_new(&source) : NULL;
}

static const struct dwarf_file_ops related_ops = { load_section };

#pragma GCC diagnostic ignored "-Wunused-parameter"

static struct dwarf *open_supplement(void *file)
{
	return open_file(&related_ops, SUPPLEMENT);
}

static struct dwarf *open_package(void *file)
{
	return open_file(&related_ops, PACKAGE);
}

static struct dwarf *open_split(void *file, const char *folder, const char *name, uint64_t id)
{
	fuzz_show(folder);
	fuzz_show(name);
	return open_file(&related_ops, SPLIT);
}

static void try_dwarf(void)
{
	static const struct dwarf_file_ops ops = { load_section, NULL, open_supplement,
						   open_package, open_split };
	static struct source_frame frames[LIMIT_INLINE_DEPTH];
	budget = (struct dwarf_budget){ .left = LIMIT_DWARF_WORK_BASE };
	struct dwarf *dwarf = open_file(&ops, PROGRAM);
	struct dwarf_memo memo = { 0 };
	for (size_t i = 0; dwarf && i < ADDRESSES; i++) {
		size_t count = dwarf_frames_at(dwarf, nth_address(i),
					       DWARF_LINES | DWARF_DEFINITIONS, frames, &memo);
		for (count = MIN(count, LIMIT_INLINE_DEPTH); count--;) {
			fuzz_show(frames[count].name);
			fuzz_show(frames[count].linkage_name);
			fuzz_show(frames[count].file);
		}
	}
	dwarf_free(dwarf);
}

static bool read_memory(void *context, uint64_t address, unsigned size, uint64_t *value)
{
	*value = ~address;
	return address;
}

static void evaluate(const struct cfi *cfi, const struct cfi_rule *rule)
{
	static const uint64_t registers[64] = { 0, 1, INT64_MIN, UINT64_MAX, 4096, 4096, 4096 };
	struct expression_context context = { registers, UINT32_MAX, read_memory,
					      .address_size = cfi->address_size, cfi->swap };
	uint64_t result;
	if (rule->kind == CFI_AT_EXPRESSION || rule->kind == CFI_IS_EXPRESSION)
		expression_evaluate((struct bytes){ rule->expression, rule->value }, &context,
				    rule->kind == CFI_AT_EXPRESSION ? registers : NULL, &result);
}

static void try_cfi(size_t section)
{
	struct cfi cfi = {
		.section = parts[PROGRAM][section],
		.address = layout.eh_frame,
		.header = section == EH_FRAME ? parts[PROGRAM][EH_FRAME_HDR] : (struct bytes){ 0 },
		.header_address = layout.eh_frame_hdr,
		.address_size = layout.is_32_bit ? 4 : 8,
		.is_eh_frame = section == EH_FRAME,
		.swap = layout.swap,
	};
	cfi_section_address_from_header(&cfi);
	for (size_t i = 0; i < ADDRESSES; i++) {
		struct fde fde;
		struct cfi_row row;
		if (!cfi_find(&cfi, nth_address(i), &fde) ||
		    !cfi_row_at(&cfi, &fde, nth_address(i), &row))
			continue;
		evaluate(&cfi, &row.cfa);
		for (size_t column = 0; column < CFI_COLUMNS; column++)
			evaluate(&cfi, &row.registers[column]);
	}
	cfi_free(&cfi);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	split_into_parts(data, data + size);
	try_dwarf();
	try_cfi(EH_FRAME);
	try_cfi(DEBUG_FRAME);
	free_parts();
	return 0;
}
