// Looking up in Go's table.
#include "base/limits.h"
#include "binary/go/table.h"

// Which of a function's extra programs and data describe its inlined calls.
#define INLINE_INDEX_PROGRAM 2
#define INLINE_TREE_DATA 3

// How many inlined calls have to make sense before we trust a guess at where the trees are.
#define TREES_TO_CHECK 32

struct go_function {
	uint64_t start, end;
	const char *name;
	uint32_t size_program, file_program, line_program, inline_program; // 0 if it has none
	uint32_t first_file;						   // of its unit
	uint8_t flags;
	bool has_tree;
	uint64_t tree;
};

struct inlined_call {
	const char *name;
	uint64_t call_site; // an instruction whose line is that of the call
};

static uint64_t index_field(const struct go_table *table, size_t field)
{
	struct cursor c = cursor_at(table->index, field * table->field_size, table->elf->swap);
	return take_uint(&c, table->field_size);
}

static uint64_t start_of(const struct go_table *table, size_t index)
{
	return table->text + index_field(table, 2 * index);
}

static void take_inline_tables(const struct go_table *table, struct cursor *c,
			       uint32_t program_count, struct go_function *function)
{
	uint8_t data_count = take_u8(c);
	struct cursor programs = take_cursor(c, 4 * (uint64_t)program_count);
	cursor_skip(&programs, 4UL * INLINE_INDEX_PROGRAM);
	function->inline_program = take_u32(&programs);
	cursor_skip(c, (size_t)(table->functions.at - c->at) % table->field_size); // padding
	cursor_skip(c, (size_t)INLINE_TREE_DATA * table->field_size);
	function->tree = take_uint(c, table->field_size);
	function->has_tree = !c->failed && function->inline_program &&
			     data_count > INLINE_TREE_DATA && function->tree != UINT32_MAX;
}

static bool read_function(const struct go_table *table, size_t index, struct go_function *function)
{
	struct cursor c =
		cursor_at(table->functions, index_field(table, 2 * index + 1), table->elf->swap);
	*function = (struct go_function){ start_of(table, index), start_of(table, index + 1) };
	cursor_skip(&c, table->field_size); // its start again
	function->name = string_at(table->names, take_u32(&c));
	cursor_skip(&c, 8); // size of arguments, where to go on after a panic
	function->size_program = take_u32(&c);
	function->file_program = take_u32(&c);
	function->line_program = take_u32(&c);
	uint32_t program_count = take_u32(&c);
	if (c.failed || !function->name)
		return false;
	if (table->version >= GO_1_16) {
		function->first_file = take_u32(&c);
		cursor_skip(&c, table->version >= GO_1_20 ? 5 : 1); // first line, kind
		function->flags = take_u8(&c);
		cursor_skip(&c, 1);
		take_inline_tables(table, &c, program_count, function);
	}
	return true;
}

// A program is pairs of a change of value and a length of code. -1 if it does not reach `address`.
static int32_t value_at(const struct go_table *table, const struct go_function *function,
			uint32_t program, uint64_t address)
{
	struct cursor c = cursor_at(table->programs, program, false);
	uint32_t value = UINT32_MAX;
	for (uint64_t end = function->start; program && c.left;) {
		uint32_t change = take_uleb(&c);
		if (!change && end != function->start)
			break;
		value += change & 1 ? ~(change >> 1) : change >> 1;
		end += take_uleb(&c) * table->instruction_size;
		if (address < end)
			return (int32_t)value;
	}
	return -1;
}

static bool function_at(const struct go_table *table, uint64_t address,
			struct go_function *function)
{
	size_t low = 0;
	for (size_t count = table->function_count; count > 1; count -= count / 2)
		low = start_of(table, low + count / 2) <= address ? low + count / 2 : low;
	return read_function(table, low, function) && address >= function->start &&
	       address < function->end;
}

// Go's own linker also lists the C functions that it links, but knows nothing about them.
static bool is_go_code(const struct go_function *function)
{
	return function->size_program;
}

bool go_symbol_at(const struct go_table *table, uint64_t address, struct symbol *symbol)
{
	struct go_function function;
	// The table has no sizes, but a function's programs stop where its code does.
	if (!function_at(table, address, &function) ||
	    value_at(table, &function, function.size_program, address) < 0)
		return false;
	*symbol = (struct symbol){ function.name, function.start, function.end, 0 };
	return true;
}

bool go_symbol_by_index(const struct go_table *table, size_t index, struct symbol *symbol)
{
	struct go_function function;
	if (index >= table->function_count)
		return false;
	bool is_whole = read_function(table, index, &function);
	*symbol = (struct symbol){ is_whole ? function.name : NULL, function.start, function.end };
	return true;
}

// Before 1.17 there were no flags, and the runtime knew these by name.
static bool is_old_top_frame(const char *name)
{
	return same_string(name, "runtime.goexit") || same_string(name, "runtime.mstart") ||
	       same_string(name, "runtime.rt0_go");
}

bool go_frame_at(const struct go_table *table, uint64_t address, struct go_frame *frame)
{
	struct go_function function;
	if (!function_at(table, address, &function) || !is_go_code(&function))
		return false;
	int32_t size = value_at(table, &function, function.size_program, address);
	*frame = (struct go_frame){ function.name, function.start, size,
				    function.flags & (GO_TOP_FRAME | GO_WRITES_SP) };
	if (table->version < GO_1_18 && is_old_top_frame(function.name))
		frame->flags |= GO_TOP_FRAME;
	return size >= 0;
}

// False if what is there is no inlined call of this function.
static bool read_call(const struct go_table *table, const struct go_function *function,
		      uint64_t data, int32_t index, struct inlined_call *call)
{
	bool is_short = table->version >= GO_1_20;
	struct cursor c = cursor_at(elf_bytes_at(table->elf, data + function->tree),
				    (uint64_t)index * (is_short ? 16 : 20), table->elf->swap);
	cursor_skip(&c, is_short ? 4 : 12);
	uint32_t name = take_u32(&c);
	call->name = string_at(table->names, name);
	call->call_site = function->start + take_u32(&c);
	return !c.failed && call->name && (!name || !call->name[-1]) &&
	       call->call_site < function->end;
}

// Whether the first inlined call of each of some functions makes sense, and is not all zeros.
static bool has_trees_at(const struct go_table *table, uint64_t data)
{
	size_t checked = 0, named = 0;
	for (size_t i = 0; i < table->function_count && checked < TREES_TO_CHECK; i++) {
		struct go_function function;
		struct inlined_call call;
		if (!read_function(table, i, &function) || !function.has_tree)
			continue;
		if (!read_call(table, &function, data, 0, &call))
			return false;
		checked++;
		named += call.name != (const char *)table->names.at;
	}
	return named > checked / 2;
}

// Releases move the field about without changing the table's version, so we try each place.
static uint64_t find_data(const struct go_table *table)
{
	uint64_t module = go_find_module(table);
	for (unsigned word = GO_FIRST_DATA_WORD; module && word <= GO_LAST_DATA_WORD; word++) {
		uint64_t data = go_module_word(table, module, word);
		if (data && has_trees_at(table, data))
			return data;
	}
	return 0;
}

// Before 1.18, functions hold the addresses of their trees.
static bool can_read_trees(struct go_table *table)
{
	if (table->version >= GO_1_18 && once_begin(&table->data_once)) {
		table->data = find_data(table);
		once_end(&table->data_once);
	}
	return table->version < GO_1_18 || table->data;
}

static void find_line(const struct go_table *table, const struct go_function *function,
		      uint64_t address, struct source_frame *frame)
{
	int32_t file = value_at(table, function, function->file_program, address);
	int32_t line = value_at(table, function, function->line_program, address);
	if (file < 0 || line < 0)
		return;
	struct cursor c = cursor_at(table->unit_files, 4 * ((uint64_t)function->first_file + file),
				    table->elf->swap);
	uint32_t name = take_u32(&c);
	frame->file = c.failed ? NULL : string_at(table->file_names, name);
	frame->line = line;
}

size_t go_frames_at(struct go_table *table, uint64_t address, bool with_lines,
		    struct source_frame *frames)
{
	struct go_function function;
	if (!function_at(table, address, &function) ||
	    value_at(table, &function, function.size_program, address) < 0)
		return 0;
	bool has_tree = function.has_tree && can_read_trees(table);
	for (size_t count = 1;; count++) {
		struct source_frame *frame = &frames[count - 1];
		*frame = (struct source_frame){ .name = function.name };
		if (with_lines)
			find_line(table, &function, address, frame);
		int32_t index =
			has_tree ? value_at(table, &function, function.inline_program, address)
				 : -1;
		struct inlined_call call;
		if (index < 0 || !read_call(table, &function, table->data, index, &call))
			return count;
		if (count == LIMIT_INLINE_DEPTH) { // the line is still one of an inlined call
			*frame = (struct source_frame){ .name = function.name };
			return count + 1;
		}
		frame->name = call.name;
		address = call.call_site;
	}
}
