// The Firefox Profiler's tables of libraries, functions, frames and stacks, which all threads
// share. Its functions are ours, and its frames are our locations.
#include "sink/code.h"
#include "sink/export/firefox/firefox.h"

#define RESOURCE_IS_LIBRARY 1
#define BREAKPAD_ID_BYTES 16

// What inlined calls are shown to be inlined into.
struct native_symbol {
	uint64_t address;
	uint32_t library, function;
};

struct frame_row {
	int64_t address; // from the start of the library; -1 if it has none
	uint32_t inline_depth, symbol;
};

struct code_tables {
	VEC(struct module *) libraries;
	struct strings paths; // of those
	struct strings sources;
	uint32_t *source_of; // by function
	struct frame_row *frames;
	VEC(struct native_symbol) symbols;
	struct table symbol_table;
};

static void code_tables_free(struct code_tables *tables)
{
	vec_free(&tables->libraries);
	strings_free(&tables->paths);
	strings_free(&tables->sources);
	free(tables->source_of);
	free(tables->frames);
	vec_free(&tables->symbols);
	table_free(&tables->symbol_table);
}

// A function has one library, and we tell functions apart by their path.
static uint32_t library_of(struct code_tables *tables, struct module *module)
{
	uint32_t library = strings_add(&tables->paths, module->path);
	return library != tables->libraries.count || vec_push(&tables->libraries, module) ? library
											  : NONE;
}

static int64_t relative_address(struct module *module, uint64_t offset)
{
	struct linked_address place = module_linked_address(module, offset);
	uint64_t address = place.address - place.base;
	return address <= INT32_MAX ? (int64_t)address : -1;
}

static uint32_t add_symbol(struct code_tables *tables, struct native_symbol symbol)
{
	uint64_t hash = hash_mix(hash_u64(symbol.address), symbol.function);
	table_for_each_match(index, &tables->symbol_table, hash)
		if (memcmp(&tables->symbols.at[index], &symbol, sizeof symbol) == 0)
			return index;
	return table_push(&tables->symbol_table, hash, &tables->symbols, symbol);
}

static void add_frame(struct code_tables *tables, const struct profile *profile, uint32_t frame)
{
	struct frame_names names = profile->names.frames.at[frame];
	const struct location *locations = profile->names.locations.at;
	struct module *module = module_of_frame(profile, frame);
	struct frame_row row = { .address = -1, .symbol = NONE };
	if (frame_has_address(profile, frame)) {
		int64_t start = relative_address(module, names.symbol_offset);
		row.address = relative_address(module, frame_code_offset(profile, frame));
		row.symbol = add_symbol(
			tables, (struct native_symbol){
					MAX(start, 0), library_of(tables, module),
					locations[names.first + names.count - 1].function });
	}
	for (uint32_t i = names.first + names.count; i-- > names.first; row.inline_depth++) {
		tables->frames[i] = row;
		uint32_t *source = &tables->source_of[locations[i].function];
		if (*source == NONE && locations[i].file)
			*source = strings_add(&tables->sources, locations[i].file);
	}
}

// A build id as a GUID, whose first three fields are little-endian, and then an age of 0.
static void write_breakpad_id(struct json *json, const struct build_id *id)
{
	static const uint8_t order[BREAKPAD_ID_BYTES] = { 3, 2, 1,  0,	5,  4,	7,  6,
							  8, 9, 10, 11, 12, 13, 14, 15 };
	char text[2 * BREAKPAD_ID_BYTES + 2] = { [2 * BREAKPAD_ID_BYTES] = '0' };
	for (size_t i = 0; i < BREAKPAD_ID_BYTES; i++) {
		text[2 * i] = "0123456789ABCDEF"[id->bytes[order[i]] >> 4];
		text[2 * i + 1] = "0123456789ABCDEF"[id->bytes[order[i]] & 15];
	}
	json_string(json, "breakpadId", text);
}

static void write_library(struct firefox *firefox, struct module *module)
{
	struct json *json = &firefox->json;
	const struct build_id *id = module_build_id(module);
	json_open_object(json, NULL);
	json_string(json, "arch", arch_name(firefox->profile->sources.at->arch));
	json_printable(json, "name", base_name(module->path));
	json_printable(json, "path", module->path);
	json_printable(json, "debugName", base_name(module->path));
	json_printable(json, "debugPath", module->path);
	write_breakpad_id(json, id);
	json_build_id(json, "codeId", id);
	json_close_object(json);
}

static void write_string_number(struct firefox *firefox, const char *string)
{
	json_unsigned(&firefox->json, NULL, strings_add(&firefox->strings, string));
}

static void open_table(struct json *json, const char *key, size_t length)
{
	json_break_line(json);
	json_open_object(json, key);
	json_unsigned(json, "length", length);
}

static void write_nulls(struct json *json, const char *key, size_t count)
{
	FIREFOX_COLUMN(json, key, count, json_null(json, NULL));
}

static void write_same(struct json *json, const char *key, size_t count, uint64_t value)
{
	FIREFOX_COLUMN(json, key, count, json_unsigned(json, NULL, value));
}

static void write_resources(struct firefox *firefox, const struct code_tables *tables)
{
	struct json *json = &firefox->json;
	size_t count = tables->libraries.count;
	open_table(json, "resourceTable", count);
	FIREFOX_COLUMN(json, "lib", count, json_unsigned(json, NULL, i));
	FIREFOX_COLUMN(json, "name", count,
		       write_string_number(firefox, base_name(strings_at(&tables->paths, i))));
	write_nulls(json, "host", count);
	write_same(json, "type", count, RESOURCE_IS_LIBRARY);
	json_close_object(json);
}

static void write_sources(struct firefox *firefox, const struct strings *sources)
{
	struct json *json = &firefox->json;
	size_t count = sources->all.count;
	open_table(json, "sources", count);
	FIREFOX_COLUMN(json, "filename", count,
		       write_string_number(firefox, strings_at(sources, i)));
	write_nulls(json, "id", count);
	write_same(json, "startLine", count, 1);
	write_same(json, "startColumn", count, 1);
	write_nulls(json, "sourceMapURL", count);
	json_close_object(json);
}

static void write_symbols(struct firefox *firefox, const struct code_tables *tables)
{
	struct json *json = &firefox->json;
	const struct names *names = &firefox->profile->names;
	const struct native_symbol *symbols = tables->symbols.at;
	size_t count = tables->symbols.count;
	open_table(json, "nativeSymbols", count);
	FIREFOX_COLUMN(json, "libIndex", count, json_unsigned(json, NULL, symbols[i].library));
	FIREFOX_COLUMN(json, "address", count, json_unsigned(json, NULL, symbols[i].address));
	FIREFOX_COLUMN(json, "name", count,
		       write_string_number(firefox, function_name(names, symbols[i].function)));
	write_nulls(json, "functionSize", count);
	json_close_object(json);
}

static void write_functions(struct firefox *firefox, const struct code_tables *tables)
{
	struct json *json = &firefox->json;
	const struct names *names = &firefox->profile->names;
	size_t count = names->functions.count;
	open_table(json, "funcTable", count);
	FIREFOX_COLUMN(json, "name", count, write_string_number(firefox, function_name(names, i)));
	FIREFOX_COLUMN(json, "isJS", count, json_bool(json, NULL, false));
	FIREFOX_COLUMN(json, "relevantForJS", count, json_bool(json, NULL, false));
	// NONE becomes the -1 that stands for no resource.
	FIREFOX_COLUMN(json, "resource", count,
		       json_signed(json, NULL,
				   (int32_t)strings_find(&tables->paths, function_path(names, i))));
	FIREFOX_COLUMN(json, "source", count, firefox_index(json, tables->source_of[i]));
	write_nulls(json, "lineNumber", count);
	write_nulls(json, "columnNumber", count);
	json_close_object(json);
}

static enum firefox_category category_of(const struct names *names, const struct location *location)
{
	uint32_t flags = names->functions.at[location->function].flags;
	if (flags & FUNCTION_MARKER)
		return CATEGORY_OTHER;
	return flags & FUNCTION_KERNEL ? CATEGORY_KERNEL
	       : flags & FUNCTION_JIT  ? CATEGORY_JIT
				       : CATEGORY_USER;
}

// A line is taken to be of its function's file, so one of another file has to go.
static uint32_t line_of(const struct code_tables *tables, const struct location *location)
{
	bool is_at_home =
		location->file && location->line &&
		same_string(location->file,
			    strings_at(&tables->sources, tables->source_of[location->function]));
	return is_at_home ? location->line : NONE;
}

static void write_frames(struct firefox *firefox, const struct code_tables *tables)
{
	struct json *json = &firefox->json;
	const struct names *names = &firefox->profile->names;
	const struct location *locations = names->locations.at;
	const struct frame_row *rows = tables->frames;
	size_t count = names->locations.count;
	open_table(json, "frameTable", count);
	FIREFOX_COLUMN(json, "address", count, json_signed(json, NULL, rows[i].address));
	FIREFOX_COLUMN(json, "inlineDepth", count, json_unsigned(json, NULL, rows[i].inline_depth));
	FIREFOX_COLUMN(json, "category", count,
		       json_unsigned(json, NULL, category_of(names, &locations[i])));
	write_same(json, "subcategory", count, 0);
	FIREFOX_COLUMN(json, "func", count, json_unsigned(json, NULL, locations[i].function));
	FIREFOX_COLUMN(json, "nativeSymbol", count, firefox_index(json, rows[i].symbol));
	write_same(json, "innerWindowID", count, 0);
	FIREFOX_COLUMN(json, "line", count, firefox_index(json, line_of(tables, &locations[i])));
	write_nulls(json, "column", count);
	json_close_object(json);
}

// Each of our nodes is a row for each of its locations, outermost first.
static void write_stacks(struct firefox *firefox)
{
	const struct profile *profile = firefox->profile;
	struct json *json = &firefox->json;
	uint32_t rows = 0;
	json_break_line(json);
	json_open_object(json, "stackTable");
	json_open_array(json, "prefix");
	for (uint32_t node = 0; node < profile->stacks.nodes.count; node++) {
		uint32_t parent = profile->stacks.nodes.at[node].parent;
		uint32_t above = parent == NONE ? NONE : firefox->stack_rows[parent];
		for (uint32_t left = profile_names_of(profile, node).count; left; left--) {
			firefox_index(json, above);
			above = rows++;
		}
		firefox->stack_rows[node] = above;
	}
	json_close_array(json);
	json_open_array(json, "frame");
	for (uint32_t node = 0; node < profile->stacks.nodes.count; node++) {
		struct frame_names names = profile_names_of(profile, node);
		for (uint32_t i = names.first + names.count; i-- > names.first;)
			json_unsigned(json, NULL, i);
	}
	json_close_array(json);
	json_unsigned(json, "length", rows);
	json_close_object(json);
}

struct unspool_error *firefox_write_code(struct firefox *firefox)
{
	const struct profile *profile = firefox->profile;
	struct json *json = &firefox->json;
	CLEANUP(code_tables_free)
	struct code_tables tables = {
		.source_of = NEW_ARRAY(uint32_t, profile->names.functions.count),
		.frames = NEW_ARRAY(struct frame_row, profile->names.locations.count),
	};
	TRY_ALLOC(tables.source_of && tables.frames);
	for (size_t i = 0; i < profile->names.functions.count; i++)
		tables.source_of[i] = NONE;
	for (uint32_t frame = 0; frame < profile->stacks.frames.count; frame++)
		add_frame(&tables, profile, frame);
	TRY_ALLOC(!memory_failure());
	FIREFOX_COLUMN(json, "libs", tables.libraries.count,
		       write_library(firefox, tables.libraries.at[i]));
	json_open_object(json, "shared");
	write_resources(firefox, &tables);
	write_sources(firefox, &tables.sources);
	write_symbols(firefox, &tables);
	write_functions(firefox, &tables);
	write_frames(firefox, &tables);
	write_stacks(firefox);
	return NULL;
}
