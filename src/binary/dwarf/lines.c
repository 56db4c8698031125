// Line tables: their headers and their files.
#include "base/arena.h"
#include "binary/dwarf/line_program.h"

struct line_table {
	VEC(const char *) files; // by the number that the unit uses
	struct line_rows lines;
	struct arena paths;
};

struct line_parser {
	const struct unit *unit;
	struct line_table *table;
	struct encoding encoding;
	VEC(const char *) folders;
	struct line_opcodes opcodes;
	struct meter *meter;
};

void line_table_free(struct line_table *table)
{
	if (!table)
		return;
	vec_free(&table->files);
	line_rows_free(&table->lines);
	arena_free(&table->paths);
	free(table);
}

static const char *join_path(struct line_parser *parser, const char *folder, const char *name)
{
	if (!name || name[0] == '/' || !folder || !*folder)
		return name;
	if (!meter_add(parser->meter, 0))
		return NULL;
	size_t folder_length = strlen(folder) - ends_with(folder, "/"),
	       name_size = strlen(name) + 1;
	meter_add(parser->meter, folder_length + name_size);
	char *path = arena_alloc(&parser->table->paths, folder_length + 1 + name_size);
	if (path) {
		char *slash = mempcpy(path, folder, folder_length);
		*slash = '/';
		memcpy(slash + 1, name, name_size);
	}
	return path;
}

// Folder 0 is where the unit was compiled, and the others may be relative to it.
static void add_folder(struct line_parser *parser, const char *name)
{
	const char *base = parser->folders.count
				   ? parser->folders.at[0]
				   : unit_string(parser->unit, parser->unit->root.folder);
	if (!parser->folders.count && (same_string(name, base) || !name || !*name))
		(void)vec_push(&parser->folders, base);
	else
		(void)vec_push(&parser->folders, join_path(parser, base, name));
}

static void add_file(struct line_parser *parser, const char *name, uint64_t folder)
{
	const char *base = folder < parser->folders.count ? parser->folders.at[folder] : NULL;
	(void)vec_push(&parser->table->files, join_path(parser, base, name));
}

// Before DWARF 5, folder 0 is implied and files count from 1.
static void take_old_paths(struct line_parser *parser, struct cursor *c)
{
	add_folder(parser, NULL);
	for (const char *name; *(name = take_string(c));)
		add_folder(parser, name);
	add_file(parser, NULL, 0);
	for (const char *name; *(name = take_string(c));) {
		add_file(parser, name, take_uleb(c));
		take_uleb(c); // time
		take_uleb(c); // size
	}
}

static void take_path_list(struct line_parser *parser, struct cursor *c, bool are_files)
{
	uint8_t field_count = take_u8(c);
	const struct cursor layout = *c;
	for (unsigned i = 0; i < 2U * field_count; i++)
		take_uleb(c);
	size_t layout_size = layout.left - c->left;
	uint64_t count = take_uleb(c);
	for (count = MIN(count, c->left);
	     count && !c->failed && meter_add(parser->meter, layout_size); count--) {
		const char *name = NULL;
		uint64_t folder = 0;
		struct cursor fields = layout;
		for (unsigned i = 0; i < field_count; i++) {
			uint64_t content = take_uleb(&fields);
			struct attribute value =
				take_attribute(c, take_uleb(&fields), parser->encoding);
			if (content == DW_LNCT_path)
				name = unit_string(parser->unit, value);
			else if (content == DW_LNCT_directory_index)
				folder = value.number;
		}
		if (are_files)
			add_file(parser, name, folder);
		else
			add_folder(parser, name);
	}
}

// Leaves `c` at the program.
static bool take_header(struct line_parser *parser, struct cursor *c)
{
	uint16_t version = take_u16(c);
	parser->encoding.version = version;
	if (version >= 5) {
		parser->encoding.address_size = take_u8(c);
		cursor_skip(c, 1); // segment size
	}
	struct cursor header = take_cursor(c, take_uint(c, parser->encoding.offset_size));
	struct line_opcodes *opcodes = &parser->opcodes;
	opcodes->instruction_size = take_u8(&header);
	cursor_skip(&header, version >= 4 ? 2 : 1); // operations per instruction, default is_stmt
	opcodes->line_base = (int8_t)take_u8(&header);
	opcodes->line_range = take_u8(&header);
	opcodes->opcode_base = take_u8(&header);
	opcodes->operand_counts = take_bytes(&header, (uint64_t)opcodes->opcode_base - 1);
	if (header.failed || version < 2 || version > 5 || !opcodes->line_range)
		return false;
	if (version < 5) {
		take_old_paths(parser, &header);
	} else {
		take_path_list(parser, &header, false);
		take_path_list(parser, &header, true);
	}
	return true;
}

static struct line_table *parse_table(const struct unit *unit, bool with_rows)
{
	METER(meter, unit_budget(unit));
	struct line_parser parser = { .unit = unit, .encoding = unit->encoding, .meter = &meter };
	if (unit->root.line_offset == UINT64_MAX || !(parser.table = NEW(struct line_table)))
		return NULL;
	struct cursor section = dwarf_cursor(unit->dwarf, DEBUG_LINE, unit->root.line_offset);
	struct cursor c = take_dwarf_block(&section, &parser.encoding.offset_size);
	// Any byte may make a row.
	if (meter_add(&meter, c.left * (with_rows ? sizeof(struct line_row) : 1)) &&
	    take_header(&parser, &c) && with_rows)
		line_program_run(&(struct line_program){ unit->dwarf, parser.encoding.address_size,
							 parser.opcodes },
				 c, &parser.table->lines);
	vec_free(&parser.folders);
	return parser.table;
}

static const struct line_table *unit_lines(struct unit *unit)
{
	if (once_begin(&unit->lines_once)) {
		unit->lines = parse_table(unit, true);
		once_end(&unit->lines_once);
	}
	return unit->lines;
}

const char *unit_file(struct unit *unit, uint64_t number)
{
	const struct line_table *table = unit_lines(unit);
	return table && number < table->files.count ? table->files.at[number] : NULL;
}

const char *unit_declared_file(struct unit *unit, uint64_t number)
{
	if (once_begin(&unit->files_once)) {
		unit->files = parse_table(unit, false);
		once_end(&unit->files_once);
	}
	return unit->files && number < unit->files->files.count ? unit->files->files.at[number]
								: NULL;
}

bool unit_place_at(struct unit *unit, uint64_t address, uint32_t *hint, struct source_frame *frame)
{
	const struct line_table *table = unit_lines(unit);
	const struct line_row *row = table ? line_rows_find(&table->lines, address, hint) : NULL;
	if (!row)
		return false;
	frame->file = unit_file(unit, row->file);
	frame->line = row->line;
	frame->column = row->column;
	frame->discriminator = row->discriminator;
	return true;
}
