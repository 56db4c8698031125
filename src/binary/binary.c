#include "binary/binary.h"

#include "base/decompress.h"
#include "base/limits.h"
#include "binary/dwarf/files.h"
#include "binary/elf/plt.h"
#include "binary/find/finder.h"
#include "binary/folding.h"
#include "binary/name_index.h"
#include "binary/schemes.h"

// Of the units that claim one function. Each that had a copy of a weak one does, so fewer are read.
#define MAX_UNITS_WITH_TWINS 8
#define MAX_UNITS_WITH_WEAK_TWINS 2

struct lazy_symbols {
	struct once once;
	struct symbols table;
};

struct binary {
	struct elf *elf;
	char *path;
	struct finder *finder;
	struct once debug_once, dwarf_once, debug_frame_once, go_once;
	struct elf *debug_elf;
	struct go_table *go;
	struct dwarf *dwarf;
	struct dwarf_budget budget;
	struct lazy_symbols symbols[SYMBOL_KIND_COUNT], stubs;
	uint64_t plt_start, plt_end; // around all PLT sections
	enum linker linker;	     // set with the symbols of code
	struct once names_once;
	struct name_index names;
	struct elf_symbol_table fullest; // set with the symbols of code
	struct schemes schemes;
	struct cfi eh_frame, debug_frame;
};

static struct cfi cfi_of(struct finder *finder, const struct elf *elf, const char *name)
{
	struct elf_section *section = elf_find_section(elf, name);
	return (struct cfi){
		.section = finder_section_data(finder, elf, section),
		.address = section ? section->address : 0,
		.lowest_code_address = elf_lowest_code_address(elf),
		.address_size = elf->word_size,
		.swap = elf->swap,
	};
}

static struct cfi eh_frame_of(const struct elf *elf)
{
	struct cfi cfi = cfi_of(NULL, elf, ".eh_frame");
	cfi.is_eh_frame = true;
	const struct elf_segment *header = elf_find_segment(elf, PT_GNU_EH_FRAME);
	if (header) {
		cfi.header = bytes_slice(elf->bytes, header->offset, header->file_size);
		cfi.header_address = header->address;
	}
	if (header && !elf->has_section_headers) {
		cfi.address = cfi_section_address_from_header(&cfi);
		cfi.section = elf_bytes_at(elf, cfi.address);
	}
	return cfi;
}

static void find_plt_bounds(struct binary *binary)
{
	binary->plt_start = UINT64_MAX;
	vec_for_each(section, &binary->elf->sections) {
		if (!plt_is_section(section))
			continue;
		binary->plt_start = MIN(binary->plt_start, section->address);
		binary->plt_end = MAX(binary->plt_end, section->address + section->size);
	}
}

struct binary *binary_new(struct elf *elf, const char *path, struct finder *finder)
{
	struct binary *binary = NEW(struct binary);
	if (!binary || !(binary->path = memory_copy_string(path))) {
		free(binary);
		elf_close(elf);
		return NULL;
	}
	binary->elf = elf;
	binary->finder = finder;
	binary->eh_frame = eh_frame_of(elf);
	find_plt_bounds(binary);
	return binary;
}

static void free_tables(struct binary *binary)
{
	for (size_t i = 0; i < ARRAY_SIZE(binary->symbols); i++)
		symbols_free(&binary->symbols[i].table);
	symbols_free(&binary->stubs.table);
	name_index_free(&binary->names);
	schemes_free(&binary->schemes);
	cfi_free(&binary->eh_frame);
	cfi_free(&binary->debug_frame);
	dwarf_free(binary->dwarf);
	free(binary->go);
}

// The debug file stays open, since the container that it was found in may be gone.
void binary_forget_tables(struct binary *binary)
{
	free_tables(binary);
	elf_forget_expanded(binary->elf);
	if (binary->debug_elf) {
		elf_forget_expanded(binary->debug_elf);
		file_drop_pages(binary->debug_elf->file.bytes);
	}
	*binary = (struct binary){
		binary->elf,
		binary->path,
		binary->finder,
		.debug_once.done = once_is_done(&binary->debug_once),
		.debug_elf = binary->debug_elf,
		.plt_start = binary->plt_start,
		.plt_end = binary->plt_end,
		.eh_frame = eh_frame_of(binary->elf),
	};
}

void binary_unload(struct binary *binary)
{
	free_tables(binary);
	elf_close(binary->debug_elf);
	elf_unload(binary->elf);
	*binary = (struct binary){ binary->elf, binary->path, binary->finder,
				   .debug_once.done = true };
}

void binary_free(struct binary *binary)
{
	if (!binary)
		return;
	binary_unload(binary);
	elf_close(binary->elf);
	free(binary->path);
	free(binary);
}

const struct elf *binary_elf(const struct binary *binary)
{
	return binary->elf;
}

const struct elf *binary_debug_elf(struct binary *binary)
{
	if (once_begin(&binary->debug_once)) {
		if (!elf_find_section(binary->elf, ".debug_info"))
			binary->debug_elf =
				finder_open_debug_file(binary->finder, binary->elf, binary->path);
		once_end(&binary->debug_once);
	}
	return binary->debug_elf;
}

// The binary's own file if it has the section, else its debug file if that does.
static const struct elf *file_with(struct binary *binary, const char *section)
{
	if (elf_find_section(binary->elf, section))
		return binary->elf;
	const struct elf *debug = binary_debug_elf(binary);
	return debug && elf_find_section(debug, section) ? debug : NULL;
}

static void add_symbols(struct binary *binary, enum symbol_kind kind, struct symbols *symbols)
{
	const struct elf *file = file_with(binary, ".symtab");
	struct elf_symbol_table dynamic = elf_symbol_table(binary->elf, SHT_DYNSYM);
	struct elf_symbol_table full = elf_symbol_table(file ? file : binary->elf, SHT_SYMTAB);
	// MiniDebugInfo leaves out what the dynamic table has, and `strip -K` nearly everything.
	bool may_be_mini = file && file != binary->elf && !elf_find_section(file, ".debug_info");
	if (may_be_mini || full.count < dynamic.count)
		elf_add_symbols(&dynamic, kind, symbols);
	elf_add_symbols(&full, kind, symbols);
	if (kind != SYMBOLS_OF_CODE)
		return;
	binary->linker = linker_of(file ? file : binary->elf);
	binary->fullest = full.count < dynamic.count ? dynamic : full;
}

static const struct symbols *symbols_of(struct binary *binary, enum symbol_kind kind)
{
	struct lazy_symbols *symbols = &binary->symbols[kind];
	if (once_begin(&symbols->once)) {
		add_symbols(binary, kind, &symbols->table);
		symbols_finish(&symbols->table);
		once_end(&symbols->once);
	}
	return &symbols->table;
}

static const struct symbols *stubs_of(struct binary *binary)
{
	if (once_begin(&binary->stubs.once)) {
		if (!plt_add_symbols(binary->elf, symbols_of(binary, SYMBOLS_OF_CODE),
				     &binary->stubs.table))
			finder_note_expansion(binary->finder, binary->elf->path,
					      "the rest of its list of names",
					      binary->elf->stored_size);
		symbols_finish(&binary->stubs.table);
		once_end(&binary->stubs.once);
	}
	return &binary->stubs.table;
}

static struct dwarf *dwarf_of(struct binary *binary)
{
	if (once_begin(&binary->dwarf_once)) {
		const struct elf *elf = file_with(binary, ".debug_info");
		if (elf)
			binary->dwarf =
				dwarf_files_open(elf, binary->elf, binary->finder, &binary->budget);
		once_end(&binary->dwarf_once);
	}
	return binary->dwarf;
}

static struct go_table *go_of(struct binary *binary)
{
	if (once_begin(&binary->go_once)) {
		binary->go = go_table_open(binary->elf);
		once_end(&binary->go_once);
	}
	return binary->go;
}

bool binary_go_frame_at(struct binary *binary, uint64_t address, struct go_frame *frame)
{
	return go_of(binary) && go_frame_at(binary->go, address, frame);
}

void binary_prepare(struct binary *binary, unsigned detail)
{
	symbols_of(binary, SYMBOLS_OF_CODE);
	if (detail && dwarf_of(binary))
		dwarf_prepare(binary->dwarf, detail & DETAIL_LINES);
}

bool binary_is_slow_to_prepare(struct binary *binary, unsigned detail)
{
	return detail && dwarf_of(binary) && dwarf_is_compressed(binary->dwarf) &&
	       !dwarf_is_prepared(binary->dwarf);
}

const struct cfi *binary_find_fde(struct binary *binary, uint64_t address, struct fde *fde)
{
	if (cfi_find(&binary->eh_frame, address, fde))
		return &binary->eh_frame;
	if (once_begin(&binary->debug_frame_once)) {
		const struct elf *elf = file_with(binary, ".debug_frame");
		if (elf)
			binary->debug_frame = cfi_of(binary->finder, elf, ".debug_frame");
		once_end(&binary->debug_frame_once);
	}
	return cfi_find(&binary->debug_frame, address, fde) ? &binary->debug_frame : NULL;
}

bool binary_is_in_plt(struct binary *binary, uint64_t address)
{
	struct symbol stub;
	if (!binary->elf->has_section_headers)
		return symbols_find(stubs_of(binary), address, &stub);
	if (address < binary->plt_start || address >= binary->plt_end)
		return false;
	vec_for_each(section, &binary->elf->sections)
		if (address - section->address < section->size && plt_is_section(section))
			return true;
	return false;
}

// Where local symbols were stripped, an unsized one would seem to cover its nameless neighbours.
// Their unwind rules still show where they start.
static bool is_past_its_end(struct binary *binary, const struct symbol *symbol, uint64_t address)
{
	struct fde fde;
	return symbol->flags & SYMBOL_UNSIZED &&
	       cfi_find_nearest(&binary->eh_frame, address, &fde) && fde.start > symbol->start;
}

static bool symbol_near(struct binary *binary, enum symbol_kind kind, uint64_t address,
			uint32_t *hint, struct symbol *symbol)
{
	if (kind == SYMBOLS_OF_CODE && binary_is_in_plt(binary, address))
		return symbols_find(stubs_of(binary), address, symbol);
	if (symbols_find_near(symbols_of(binary, kind), address, hint, symbol) &&
	    !is_past_its_end(binary, symbol, address))
		return true;
	return kind == SYMBOLS_OF_CODE && go_of(binary) &&
	       go_symbol_at(binary->go, address, symbol);
}

bool binary_symbol_at(struct binary *binary, enum symbol_kind kind, uint64_t address,
		      struct symbol *symbol)
{
	return symbol_near(binary, kind, address, &(uint32_t){ NONE }, symbol);
}

bool binary_find_symbol(struct binary *binary, const char *name, struct symbol *symbol)
{
	if (once_begin(&binary->names_once)) {
		binary->names.room = decompress_allowance(binary->elf->stored_size);
		for (enum symbol_kind kind = 0; kind < SYMBOL_KIND_COUNT; kind++)
			name_index_add_all(&binary->names, symbols_of(binary, kind));
		name_index_add_all(&binary->names, stubs_of(binary));
		for (size_t i = 0; go_of(binary) && go_symbol_by_index(binary->go, i, symbol); i++)
			name_index_add(&binary->names, symbol);
		once_end(&binary->names_once);
	}
	bool is_found = name_index_find(&binary->names, name, symbol);
	if (binary->names.is_partial)
		finder_note_expansion(binary->finder, binary->elf->path,
				      "the rest of its list of names", binary->elf->stored_size);
	return is_found;
}

static void symbolize_go(struct go_table *go, uint64_t address, unsigned detail,
			 struct symbolized *symbolized)
{
	struct symbol function;
	if (!go_symbol_at(go, address, &function))
		return;
	symbolized->has_plain_names = true;
	// The symbol table marks assembly with its calling convention.
	if (symbolized->symbol.name && ends_with(symbolized->symbol.name, ".abi0"))
		symbolized->symbol.name = function.name;
	if (!symbolized->frame_count && detail)
		symbolized->frame_count =
			go_frames_at(go, address, detail & DETAIL_LINES, symbolized->frames);
}

static void note_limits(struct binary *binary, bool has_lost_calls)
{
	const char *path = binary->elf->path;
	if (has_lost_calls)
		finder_note(binary->finder,
			    "%s: inlined calls at an address pass the limit of %d, so the outer "
			    "ones are left out",
			    path, LIMIT_INLINE_DEPTH);
	if (binary->budget.is_too_deep && atomic_exchange(&binary->budget.is_too_deep, false))
		finder_note(binary->finder,
			    "%s: DWARF entries are nested past the limit of %d, so some inlined "
			    "calls are left out",
			    path, LIMIT_NESTING);
	if (binary->budget.is_spent)
		finder_note(binary->finder,
			    "%s: its DWARF takes more to read than the limit of %zu MiB and %d "
			    "times its size, so inlined calls and lines are missing",
			    path, LIMIT_DWARF_WORK_BASE / MIB, LIMIT_DWARF_WORK_RATIO);
}

static enum scheme recall_scheme(const char *name, struct binary_memo *memo)
{
	enum scheme scheme = memo && memo->plain_name == name ? SCHEME_NONE : scheme_of(name);
	if (memo && !scheme)
		memo->plain_name = name;
	return scheme;
}

// The unit's language has the last word, so DWARF is read for such names even if it is not wanted.
static void decode_name(struct binary *binary, uint64_t address, struct symbolized *symbolized)
{
	const char *name = symbolized->symbol.name;
	enum scheme scheme = name && !symbolized->has_plain_names
				     ? recall_scheme(name, symbolized->memo)
				     : SCHEME_NONE;
	symbolized->decoded_name = NULL;
	if (likely(!scheme))
		return;
	struct source_frame frames[LIMIT_INLINE_DEPTH], function = { 0 };
	if (symbolized->frame_count)
		function = symbolized->frames[symbolized->frame_count - 1];
	bool is_vouched_for = schemes_vouch(&binary->schemes, &binary->fullest, scheme, name);
	if (is_vouched_for && !function.definition.name && dwarf_of(binary)) {
		size_t count =
			dwarf_frames_at(binary->dwarf, address, DWARF_DEFINITIONS, frames, NULL);
		function = count ? frames[MIN(count, LIMIT_INLINE_DEPTH) - 1] : function;
	}
	symbolized->decoded_name =
		schemes_decode(&binary->schemes, scheme, is_vouched_for, name, &function);
}

static size_t find_frames(struct binary *binary, uint64_t address, unsigned detail,
			  struct symbolized *symbolized)
{
	const char *name = symbolized->symbol.name;
	// Debug information can also name a function that has no symbol.
	bool needs_name = !name && !binary_is_in_plt(binary, address);
	struct dwarf *dwarf = detail || needs_name ? dwarf_of(binary) : NULL;
	if (!dwarf)
		return 0;
	unsigned wanted = (detail & DETAIL_LINES ? DWARF_LINES : 0) |
			  (detail & DETAIL_DEFINITIONS ? DWARF_DEFINITIONS : 0);
	// Definitions in C++ need the names of files, which are with the lines.
	if (detail && !dwarf_is_prepared(dwarf))
		dwarf_prepare(dwarf, wanted & DWARF_LINES || (wanted && name && is_mangled(name)));
	return dwarf_frames_at(dwarf, address, wanted, symbolized->frames,
			       symbolized->memo ? &symbolized->memo->dwarf : NULL);
}

void binary_symbolize(struct binary *binary, uint64_t address, unsigned detail,
		      struct symbolized *symbolized)
{
	uint32_t *hint = MEMO_HINT(symbolized->memo, symbol);
	if (!symbol_near(binary, SYMBOLS_OF_CODE, address, hint, &symbolized->symbol))
		symbolized->symbol = (struct symbol){ 0 };
	symbolized->frame_count = find_frames(binary, address, detail, symbolized);
	symbolized->has_plain_names = false;
	if (go_of(binary))
		symbolize_go(binary->go, address, detail, symbolized);
	note_limits(binary,
		    symbolized->frame_count > LIMIT_INLINE_DEPTH && detail & DETAIL_INLINES);
	symbolized->frame_count = MIN(symbolized->frame_count, LIMIT_INLINE_DEPTH);
	decode_name(binary, address, symbolized);
	if (symbolized->frame_count > 1 && !(detail & DETAIL_INLINES)) {
		symbolized->frames[0].name = symbolized->frames[symbolized->frame_count - 1].name;
		symbolized->frames[0].linkage_name =
			symbolized->frames[symbolized->frame_count - 1].linkage_name;
		symbolized->frame_count = 1;
	}
}

// Only DWARF can tell an alias in C from a folded function, and only for code that it covers.
static bool has_folded_symbols(struct binary *binary, const struct symbol *symbol)
{
	const struct symbols *symbols = symbols_of(binary, SYMBOLS_OF_CODE);
	enum folding folding =
		symbol_folding(symbols, symbol, binary->linker != LINKER_THAT_KEEPS_APART);
	if (folding == FOLDING_NONE || folding == FOLDING_SURE)
		return folding == FOLDING_SURE;
	struct source_frame frames[LIMIT_INLINE_DEPTH];
	struct dwarf *dwarf = dwarf_of(binary);
	if (dwarf && dwarf_frames_at(dwarf, symbol->start, 0, frames, NULL) &&
	    dwarf_knows_definitions(dwarf))
		return symbol_has_two_bodies(symbols, symbol, dwarf);
	return folding == FOLDING_LIKELY;
}

bool binary_is_folded(struct binary *binary, const struct symbol *symbol, unsigned detail)
{
	if (symbol->flags & SYMBOL_SHARED && has_folded_symbols(binary, symbol))
		return true;
	return binary->linker == LINKER_GOLD && detail && dwarf_of(binary) &&
	       dwarf_has_twins_at(binary->dwarf, symbol->start,
				  symbol->flags & SYMBOL_WEAK ? MAX_UNITS_WITH_WEAK_TWINS
							      : MAX_UNITS_WITH_TWINS);
}

// gold may have dropped the function's own symbol.
static struct symbol symbol_of_callee(struct binary *binary, const struct symbol *code,
				      const struct source_frame *function)
{
	struct symbol own;
	if (symbols_find_function(symbols_of(binary, SYMBOLS_OF_CODE), code->start, function, &own))
		return own;
	const struct definition *definition = &function->definition;
	const char *name = function->linkage_name ? function->linkage_name
			   : definition->name	  ? definition->name
						  : function->name;
	return (struct symbol){ name, code->start, code->end,
				definition->is_external ? 0 : SYMBOL_LOCAL, definition->file };
}

static bool is_folded_at(struct binary *binary, uint64_t address, struct symbol *symbol)
{
	return symbols_find(symbols_of(binary, SYMBOLS_OF_CODE), address, symbol) &&
	       binary_is_folded(binary, symbol, DETAIL_INLINES);
}

// The calls that DWARF lists in a folded caller are those of just one of its functions.
void binary_symbolize_callee(struct binary *binary, uint64_t return_address, uint64_t target,
			     struct symbolized *symbolized)
{
	struct symbol code, caller;
	struct source_frame *function = symbolized->frames;
	if (!is_folded_at(binary, target, &code) ||
	    is_folded_at(binary, return_address - 1, &caller) || !dwarf_of(binary) ||
	    !dwarf_callee_at(binary->dwarf, return_address, DWARF_DEFINITIONS, function))
		return;
	symbolized->symbol = symbol_of_callee(binary, &code, function);
	symbolized->frame_count = 1;
	decode_name(binary, target, symbolized);
}

const char *symbolized_name(const struct symbolized *symbolized, size_t frame)
{
	// The symbol names the function itself, so that inlines never change that name.
	if (frame + 1 >= symbolized->frame_count && symbolized->symbol.name &&
	    *symbolized->symbol.name)
		return symbolized->symbol.name;
	// A C function's linkage name is an assembler alias, such as glibc's "__GI_malloc".
	const char *name = symbolized->frames[frame].name,
		   *linkage = symbolized->frames[frame].linkage_name;
	name = linkage && (is_mangled(linkage) || !name) ? linkage : name;
	return name && *name ? name : NULL;
}
