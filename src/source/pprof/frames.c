// Mappings, functions and locations as the modules and entries of the name table.
#include <inttypes.h>
#include <limits.h>

#include "source/pprof/reader.h"

struct mapping {
	uint64_t start, limit, offset;
	struct table_module *module;
};

struct pprof_function {
	const char *name, *file; // Each may be NULL.
	bool is_mangled;
	// Our export calls code that has no name "[LABEL]+0xOFFSET". These are its two parts.
	size_t label_length;
	uint64_t shown_offset;
};

struct tables {
	struct pprof_reader *reader;
	struct name_table *names;
	VEC(struct mapping) mappings;
	VEC(struct pprof_function) functions;
	struct id_index mapping_ids, function_ids;
	struct mapping nowhere; // Locations that have no mapping are in this one.
};

struct pprof_location {
	const struct mapping *mapping;
	uint64_t address;
	const struct pprof_function *outermost; // This is NULL if no line has a name.
	bool has_mangled_name;
	uint16_t line_count;
	struct source_frame *lines;
};

static void tables_free(struct tables *tables)
{
	vec_free(&tables->mappings);
	vec_free(&tables->functions);
	id_index_free(&tables->mapping_ids);
	id_index_free(&tables->function_ids);
}

// Two entries with one id would leave names to chance, so that is an error.
static struct unspool_error *read_entry(struct pprof_reader *reader, struct bytes message,
					const char *what, struct id_index *index,
					struct scalars *fields)
{
	uint64_t offset = pprof_offset(reader, message.at);
	if (!read_scalars(message, fields)) {
		pprof_damaged(reader, message.at, "a %s is damaged", what);
		*fields = (struct scalars){ 0 };
	}
	uint64_t id = fields->of[1]; // All three kinds of entry have it first.
	if (id_index_find(index, id) != NONE)
		return input_error(reader->input, offset, "a second %s has the id %" PRIu64, what,
				   id);
	bool is_hashed = id && id != index->count + 1;
	TRY_ALLOC((!is_hashed || table_add(&index->table, hash_u64(id), index->count)) &&
		  vec_push(index, id));
	return NULL;
}

static enum module_kind kind_of(const char *path)
{
	const char *name = base_name(path);
	if (starts_with(path, "[kernel") || starts_with(path, "[guest.kernel"))
		return MODULE_KERNEL_IMAGE;
	if (ends_with(name, ".ko") || strstr(name, ".ko."))
		return MODULE_KERNEL_MODULE;
	if (starts_with(path, "[vdso"))
		return MODULE_VDSO;
	if (starts_with(path, "//anon") || starts_with(path, "[anon"))
		return MODULE_ANONYMOUS;
	return *path == '[' ? MODULE_UNKNOWN : MODULE_FILE;
}

static struct unspool_error *add_mapping(struct tables *tables, struct bytes message)
{
	struct pprof_reader *reader = tables->reader;
	struct scalars fields;
	TRY(read_entry(reader, message, "mapping", &tables->mapping_ids, &fields));
	const char *path = pprof_string(reader, fields.of[MAPPING_FILE], message.at);
	const char *id = pprof_string(reader, fields.of[MAPPING_BUILD_ID], message.at);
	struct table_module module = {
		.pid = -1,
		.build_id = build_id_from_hex((struct bytes){
			(const uint8_t *)id, strnlen(id, 2 * BUILD_ID_MAX_SIZE + 1) }),
		.rank = tables->mappings.count,
	};
	bool has_path = *path && strnlen(path, PATH_MAX) < PATH_MAX;
	module.path = has_path ? path : module.build_id.size ? id : "[unknown]";
	module.kind = kind_of(module.path);
	module.is_kernel =
		module.kind == MODULE_KERNEL_IMAGE || module.kind == MODULE_KERNEL_MODULE;
	if (module.kind == MODULE_FILE || module.kind == MODULE_VDSO)
		module.outcome = OUTCOME_FOUND; // It stays so unless a location lacks a name.
	if (!tables->mappings.count && has_path && module.kind == MODULE_FILE)
		reader->program = base_name(path);
	struct mapping mapping = { fields.of[MAPPING_START], fields.of[MAPPING_LIMIT],
				   fields.of[MAPPING_OFFSET],
				   name_table_add_module(tables->names, module) };
	TRY_ALLOC(mapping.module && vec_push(&tables->mappings, mapping));
	return NULL;
}

static bool looks_mangled(const char *name)
{
	return starts_with(name, "_Z") || starts_with(name, "_R");
}

static void note_if_placeholder(struct pprof_function *function)
{
	const char *name = function->name;
	if (!name || *name != '[' || strnlen(name, PATH_MAX) == PATH_MAX)
		return;
	const char *bracket = strrchr(name, ']');
	if (!bracket || !starts_with(bracket, "]+0x"))
		return;
	char *end;
	function->shown_offset = strtoull(bracket + 2, &end, 16);
	function->label_length = *end ? 0 : bracket + 1 - name;
}

static struct unspool_error *add_function(struct tables *tables, struct bytes message)
{
	struct pprof_reader *reader = tables->reader;
	struct scalars fields;
	TRY(read_entry(reader, message, "function", &tables->function_ids, &fields));
	const char *name = pprof_string(reader, fields.of[FUNCTION_NAME], message.at);
	const char *symbol = pprof_string(reader, fields.of[FUNCTION_SYMBOL], message.at);
	const char *file = pprof_string(reader, fields.of[FUNCTION_FILE], message.at);
	// From the linker's name, a function is shown as it is in any other recording.
	name = !*name || looks_mangled(symbol) ? symbol : name;
	struct pprof_function function = { *name ? name : NULL, *file ? file : NULL,
					   looks_mangled(name) };
	note_if_placeholder(&function);
	TRY_ALLOC(vec_push(&tables->functions, function));
	return NULL;
}

static uint32_t line_number(uint64_t value)
{
	return value <= INT32_MAX ? value : 0;
}

// Past the limit, the last line is still that of the function which holds the others.
static void add_line(struct tables *tables, struct bytes message, struct pprof_location *location)
{
	struct scalars fields;
	if (!read_scalars(message, &fields)) {
		pprof_damaged(tables->reader, message.at, "a line is damaged");
		return;
	}
	uint64_t id = fields.of[LINE_FUNCTION];
	uint32_t position = id_index_find(&tables->function_ids, id);
	if (position == NONE && id)
		pprof_damaged(tables->reader, message.at, "no function has the id %" PRIu64, id);
	if (position == NONE || !tables->functions.at[position].name)
		return;
	const struct pprof_function *function = &tables->functions.at[position];
	location->outermost = function;
	location->has_mangled_name |= function->is_mangled;
	location->line_count += location->line_count < LIMIT_INLINE_DEPTH;
	location->lines[location->line_count - 1] =
		(struct source_frame){ function->name, .file = function->file,
				       .line = line_number(fields.of[LINE_NUMBER]),
				       .column = line_number(fields.of[LINE_COLUMN]) };
}

// False if the mapping does not say where in its file the address is. One that starts at 0 is what
// tools write when they do not know.
static bool find_offset(const struct pprof_location *location, uint64_t *offset)
{
	const struct mapping *mapping = location->mapping;
	enum module_kind kind = mapping->module->kind;
	*offset = location->address;
	if (kind == MODULE_UNKNOWN || kind == MODULE_ANONYMOUS)
		return location->address;
	*offset = location->address - mapping->start + mapping->offset;
	return mapping->start && location->address >= mapping->start &&
	       location->address < mapping->limit;
}

// The entry is empty, so that the module's file is asked only if its build id proves it the same.
// As pprof does, we take each address to be within its instruction, and not after a call.
static bool add_unnamed(struct tables *tables, struct table_module *module, uint64_t offset,
			struct resolved_frame *frame)
{
	if (module->outcome == OUTCOME_FOUND)
		module->outcome = OUTCOME_MISSING;
	*frame = table_frame(module, offset, 0);
	return name_table_add(tables->names, (struct table_entry){ offset, module->number });
}

// A caller's placeholder shows its return address, which is one past the location's.
static bool add_placeholder(struct tables *tables, const struct pprof_location *location,
			    uint64_t offset, struct resolved_frame *frame)
{
	const struct pprof_function *function = location->outermost;
	struct table_module *module = location->mapping->module;
	if (!module->label)
		module->label =
			arena_copy(&tables->reader->arena, function->name, function->label_length);
	if (!module->label || !add_unnamed(tables, module, offset, frame))
		return false;
	if (function->shown_offset != offset)
		*frame = table_frame(module, function->shown_offset, FRAME_RETURN);
	return true;
}

// An address is kept only with a build id, so that nothing reads code at it from some other file.
// Locations may share one and differ in their lines, and then only the first keeps it.
static bool add_named(struct tables *tables, const struct pprof_location *location,
		      struct resolved_frame *frame)
{
	const struct table_module *module = location->mapping->module;
	struct table_entry known, entry = {
		.module = module->number,
		.has_plain_names = !location->has_mangled_name,
		.frame_count = location->line_count,
		.frames = location->lines,
		.symbol = location->outermost->name,
	};
	if (!module->build_id.size || !find_offset(location, &entry.offset) ||
	    name_table_find(module, entry.offset, 0, &known))
		return name_table_add_symbolic(tables->names, entry, frame);
	entry.symbol_start = entry.offset;
	entry.symbol_end = entry.offset + 1;
	*frame = table_frame(module, entry.offset, 0);
	return name_table_add(tables->names, entry);
}

static bool make_frame(struct tables *tables, const struct pprof_location *location,
		       struct resolved_frame *frame)
{
	const struct pprof_function *function = location->outermost;
	uint64_t offset;
	bool is_placed = find_offset(location, &offset);
	if (!function)
		return is_placed ? add_unnamed(tables, location->mapping->module, offset, frame)
				 : add_unnamed(tables, tables->nowhere.module, location->address,
					       frame);
	if (location->line_count == 1 && resolved_marker_named(function->name, frame))
		return true;
	if (location->line_count == 1 && function->label_length && is_placed &&
	    function->shown_offset - offset <= 1 && location->mapping != &tables->nowhere)
		return add_placeholder(tables, location, offset, frame);
	return add_named(tables, location, frame);
}

static struct unspool_error *add_location(struct tables *tables, struct bytes message)
{
	struct pprof_reader *reader = tables->reader;
	struct scalars fields;
	TRY(read_entry(reader, message, "location", &reader->location_ids, &fields));
	uint64_t id = fields.of[LOCATION_MAPPING];
	uint32_t mapping = id_index_find(&tables->mapping_ids, id);
	if (mapping == NONE && id)
		pprof_damaged(reader, message.at, "no mapping has the id %" PRIu64, id);
	struct source_frame lines[LIMIT_INLINE_DEPTH];
	struct pprof_location location = {
		mapping == NONE ? &tables->nowhere : &tables->mappings.at[mapping],
		fields.of[LOCATION_ADDRESS],
		.lines = lines,
	};
	struct cursor c = cursor_over(message, false);
	for (struct field field; take_field(&c, &field);)
		if (field.number == LOCATION_LINE && field.is_sized)
			add_line(tables, field.bytes, &location);
	struct resolved_frame frame;
	TRY_ALLOC(make_frame(tables, &location, &frame) && vec_push(&reader->frames, frame));
	return NULL;
}

struct unspool_error *pprof_add_frames(struct pprof_reader *reader)
{
	CLEANUP(tables_free) struct tables tables = { reader, &reader->input->names };
	tables.nowhere.module = name_table_add_module(
		tables.names, (struct table_module){ MODULE_UNKNOWN, .path = "[unknown]", .pid = -1,
						     .rank = MAX_MAPPINGS });
	TRY_ALLOC(tables.nowhere.module);
	vec_for_each(message, &reader->mappings)
		TRY(add_mapping(&tables, *message));
	vec_for_each(message, &reader->functions)
		TRY(add_function(&tables, *message));
	vec_for_each(message, &reader->locations)
		TRY(add_location(&tables, *message));
	vec_free(&reader->functions);
	vec_free(&reader->locations);
	return NULL;
}
