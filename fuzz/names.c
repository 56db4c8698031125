// The files that name code without being ELF: jitdumps, perf maps and kallsyms. Any input is tried
// as all three, and as a linker's name.
#include "binary/demangle.h"
#include "binary/jit/dump.h"
#include "binary/jit/perf_map.h"
#include "binary/kallsyms/kallsyms.h"
#include "encode/short_names.h"
#include "fuzz.h"
#include "model/frame.h"

#define MAX_LOOKUPS 64

static void use_code(const struct jitdump *dump, uint64_t offset)
{
	struct jit_code *code = jitdump_code_at(dump, offset);
	fuzz_show(jitdump_name_of(dump, code));
	struct source_frame frame;
	if (jitdump_line_at(dump, code, offset, &frame))
		fuzz_show(frame.file);
	struct binary *binary = jitdump_binary_of(dump, code);
	struct fde fde;
	struct cfi_row row;
	const struct cfi *cfi = binary ? binary_find_fde(binary, offset, &fde) : NULL;
	if (cfi)
		cfi_row_at(cfi, &fde, offset, &row);
}

static void use_dump(const struct jitdump *dump)
{
	for (size_t i = 0; i < MIN(dump->placements.count, MAX_LOOKUPS); i++) {
		const struct jit_placement *placement = &dump->placements.at[i];
		struct jit_search search = { placement->address + placement->size - 1, 0,
					     placement->time };
		jitdump_search(dump, &search);
		if (search.found.size)
			use_code(dump, search.found.offset + search.address - search.found.address);
	}
}

// In two parts, as when the file is still growing.
static void try_jitdump(struct bytes bytes)
{
	struct jitdump first, second;
	jitdump_parse(&first, bytes_slice(bytes, 0, bytes.size / 2), NULL);
	jitdump_parse(&second, bytes, &first);
	use_dump(&first);
	use_dump(&second);
	jitdump_free(&first);
	jitdump_free(&second);
}

static void try_perf_map(struct bytes bytes)
{
	struct text text = { 0 };
	struct perf_map map;
	text_add(&text, bytes.at, bytes.size);
	perf_map_parse(&map, &text);
	struct symbol symbol;
	bool is_contested = false;
	for (size_t i = 0; i < MIN(map.ranges.count, MAX_LOOKUPS); i++)
		if (perf_map_find(&map, map.ranges.at[i].end - 1, &symbol, &is_contested))
			fuzz_show(symbol.name);
	perf_map_free(&map);
}

static void try_kallsyms(struct bytes bytes)
{
	struct kallsyms *kallsyms = kallsyms_parse(bytes);
	uint64_t address = kallsyms ? kallsyms_last_address(kallsyms) : 0;
	struct symbol symbol;
	const char *module;
	for (int i = 0; address && i < MAX_LOOKUPS; i++) {
		if (!kallsyms_find(kallsyms, SYMBOLS_OF_CODE, address, &symbol, &module))
			break;
		fuzz_show(symbol.name);
		fuzz_show(kallsyms_module_starts_at(kallsyms, symbol.start) ? module : NULL);
		address = symbol.start - 1;
	}
	kallsyms_free(kallsyms);
}

static void try_name(struct bytes bytes)
{
	AUTO_FREE char *name = strndup((const char *)bytes.at, bytes.size);
	CLEANUP(shown_names_free) struct shown_names shown = { 0 };
	CLEANUP(text_free) struct text line = { 0 };
	for (enum demangle_style style = 0; style <= DEMANGLE_NOT; style++) {
		CLEANUP(text_free) struct text plain = { 0 };
		demangle(name, style, &plain);
		add_distinct_name(&shown, &line, text_string(&plain), 1 + bytes.size % 60);
	}
	fuzz_show(text_string(&line));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!size)
		return 0;
	try_jitdump((struct bytes){ data, size });
	try_perf_map((struct bytes){ data, size });
	try_kallsyms((struct bytes){ data, size });
	try_name((struct bytes){ data, size });
	return 0;
}
