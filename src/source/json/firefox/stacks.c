#include "source/json/firefox/stacks.h"

#include "base/limits.h"
#include "base/lines.h"

// Reading a call of a row, and keeping it, use up as much of the limit as so many sampled frames.
#define COST_OF_READING 16
#define COST_OF_KEEPING 256
#define MAX_ADDRESS_LENGTH 18

// A frame that has been given to the name table, and the address that was said of it.
struct named_place {
	uint64_t offset;
	uint32_t entry;
	struct resolved_frame frame;
};

static void add_library(struct firefox_code *code, struct dom_node library)
{
	struct dom *dom = &code->import->dom;
	const char *path = dom_optional_string(dom_get(library, "path"));
	const char *id = dom_optional_string(dom_get(library, "codeId"));
	struct cursor hex = cursor_over_string(id ? id : "");
	struct table_module module = {
		MODULE_FILE,
		.path = path ? path : dom_string(dom, dom_get(library, "name")),
		.pid = -1,
		.build_id = build_id_from_hex(cursor_rest(&hex)),
		.is_relative = true,
	};
	struct table_module *added = name_table_add_module(&dom->input->names, module);
	dom_allocated(dom, added && vec_push(&code->libraries, added));
}

void firefox_code_read(struct firefox_code *code, struct import *import)
{
	struct dom *dom = &import->dom;
	struct dom_node libraries = dom_get(dom->root, "libs"),
			shared = dom_get(dom->root, "shared");
	struct dom_node categories = dom_get(dom_get(dom->root, "meta"), "categories");
	*code = (struct firefox_code){ import, shared, dom_get(shared, "stringArray"),
				       dom_get(dom_get(shared, "sources"), "filename") };
	dom_for_each(dom, i, libraries)
		add_library(code, dom_at(libraries, i));
	if (!dom_has(categories))
		return;
	dom_for_each(dom, i, categories) {
		const char *name = dom_string(dom, dom_get(dom_at(categories, i), "name"));
		dom_allocated(dom, vec_push(&code->is_kernel, same_string(name, "Kernel")));
	}
}

void firefox_code_free(struct firefox_code *code)
{
	vec_free(&code->libraries);
	vec_free(&code->is_kernel);
	vec_free(&code->places);
	table_free(&code->place_index);
}

void firefox_stacks_open(struct firefox_stacks *stacks, struct firefox_code *code,
			 struct dom_node owner)
{
	struct dom *dom = &code->import->dom;
	struct dom_node rows = dom_get(owner, "stackTable"), frames = dom_get(owner, "frameTable");
	struct dom_node functions = dom_get(owner, "funcTable");
	*stacks = (struct firefox_stacks){
		.code = code,
		.strings = dom_has(code->strings) ? code->strings : dom_get(owner, "stringArray"),
		.prefix = dom_get(rows, "prefix"),
		.frame = dom_get(rows, "frame"),
		.function = dom_get(frames, "func"),
		.address = dom_get(frames, "address"),
		.depth = dom_get(frames, "inlineDepth"),
		.category = dom_get(frames, "category"),
		.line = dom_get(frames, "line"),
		.column = dom_get(frames, "column"),
		.symbol = dom_get(frames, "nativeSymbol"),
		.name = dom_get(functions, "name"),
		.resource = dom_get(functions, "resource"),
		.file_name = dom_get(functions, "fileName"),
		.source = dom_get(functions, "source"),
		.first_line = dom_get(functions, "lineNumber"),
		.first_column = dom_get(functions, "columnNumber"),
		.library = dom_get(dom_get(owner, "resourceTable"), "lib"),
		.symbol_address = dom_get(dom_get(owner, "nativeSymbols"), "address"),
	};
	size_t count = dom_length(dom, stacks->prefix);
	if (dom_length(dom, stacks->frame) != count)
		dom_fail(dom, stacks->frame, "is not as long as \"prefix\"");
	stacks->made = arena_zeroed(&dom->arena, count + 1, sizeof(void *));
	dom_allocated(dom, stacks->made);
}

// The item of `column` in the row that `index` names, or null if it names none.
static struct dom_node follow(struct dom *dom, struct dom_node index, struct dom_node column)
{
	return dom_at(column, dom_has(index)
				      ? dom_optional_index(dom, index, dom_length(dom, column))
				      : NONE);
}

const char *firefox_string(struct firefox_stacks *stacks, struct dom_node index)
{
	return dom_optional_string(follow(&stacks->code->import->dom, index, stacks->strings));
}

static uint32_t frame_of_row(struct firefox_stacks *stacks, uint32_t row)
{
	struct dom *dom = &stacks->code->import->dom;
	return dom_index(dom, dom_at(stacks->frame, row), dom_length(dom, stacks->function));
}

static uint32_t function_of(struct firefox_stacks *stacks, uint32_t frame)
{
	struct dom *dom = &stacks->code->import->dom;
	return dom_index(dom, dom_at(stacks->function, frame), dom_length(dom, stacks->name));
}

// The format has a caller come before its callees, which also rules out cycles.
static uint32_t prefix_of(struct firefox_stacks *stacks, uint32_t row)
{
	struct dom *dom = &stacks->code->import->dom;
	struct dom_node node = dom_at(stacks->prefix, row);
	uint32_t prefix = dom_optional_index(dom, node, stacks->prefix.value.size);
	if (prefix != NONE && prefix >= row)
		dom_fail(dom, node, "of stack %u is %u, which does not come before it", row,
			 prefix);
	return dom->error ? NONE : prefix;
}

// Until a profile is symbolicated, each function is called by its address.
static bool is_address(const char *name)
{
	return starts_with(name, "0x") &&
	       strnlen(name, MAX_ADDRESS_LENGTH + 1) <= MAX_ADDRESS_LENGTH &&
	       !name[2 + strspn(name + 2, "0123456789abcdef")];
}

static struct source_frame source_of(struct firefox_stacks *stacks, uint32_t frame)
{
	struct dom *dom = &stacks->code->import->dom;
	uint32_t function = function_of(stacks, frame);
	struct dom_node file =
		dom_has(stacks->source)
			? follow(dom, dom_at(stacks->source, function), stacks->code->source_names)
			: dom_at(stacks->file_name, function);
	struct source_frame source = {
		.name = firefox_string(stacks, dom_at(stacks->name, function)),
		.file = firefox_string(stacks, file),
		.line = dom_position(dom, dom_at(stacks->line, frame), 1),
		.column = dom_position(dom, dom_at(stacks->column, frame), 1),
	};
	import_define(&source, dom_position(dom, dom_at(stacks->first_line, function), 1),
		      dom_position(dom, dom_at(stacks->first_column, function), 1));
	return source;
}

// Only the categories of its frames say that a library is the kernel.
static struct table_module *module_of(struct firefox_stacks *stacks, uint32_t frame,
				      const char *file)
{
	struct firefox_code *code = stacks->code;
	struct dom *dom = &code->import->dom;
	struct dom_node resource = dom_at(stacks->resource, function_of(stacks, frame));
	uint32_t library = dom_optional_index(dom, follow(dom, resource, stacks->library),
					      code->libraries.count);
	if (library == NONE)
		return import_script(code->import, file);
	struct table_module *module = code->libraries.at[library];
	uint32_t category =
		dom_optional_index(dom, dom_at(stacks->category, frame), code->is_kernel.count);
	if (category != NONE && code->is_kernel.at[category])
		module->is_kernel = true;
	return module;
}

// This is negative if it is unknown.
static int64_t address_in(struct dom *dom, struct dom_node node)
{
	return dom_has(node) ? dom_integer(dom, node) : -1;
}

static uint64_t hash_of(const struct table_entry *entry)
{
	uint64_t hash = hash_mix(hash_u64(entry->offset), entry->module);
	for (size_t i = 0; i < entry->frame_count; i++) {
		struct source_frame source = entry->frames[i];
		hash = hash_mix(hash_mix(hash, (uintptr_t)source.name), (uintptr_t)source.file);
		hash = hash_mix(hash, (uint64_t)source.line << 32 | source.column);
		hash = hash_mix(hash,
				(uint64_t)source.definition.line << 32 | source.definition.column);
	}
	return hash;
}

static bool is_same_source(const struct source_frame *a, const struct source_frame *b)
{
	return a->name == b->name && a->file == b->file && a->line == b->line &&
	       a->column == b->column && a->definition.line == b->definition.line &&
	       a->definition.column == b->definition.column;
}

static bool is_same_place(const struct name_table *names, const struct named_place *place,
			  const struct table_entry *entry)
{
	const struct table_entry *known = &names->entries.at[place->entry];
	bool is_same = place->offset == entry->offset && known->module == entry->module &&
		       known->frame_count == entry->frame_count;
	for (size_t i = 0; is_same && i < entry->frame_count; i++)
		is_same = is_same_source(&known->frames[i], &entry->frames[i]);
	return is_same;
}

// Generated code can have one function after another at an address. The first keeps the address.
static struct resolved_frame add_entry(struct firefox_code *code, struct dom_node place,
				       struct table_entry entry, bool has_address)
{
	struct dom *dom = &code->import->dom;
	struct name_table *names = &dom->input->names;
	const struct table_module *module = names->modules.at[entry.module];
	struct named_place named = { entry.offset, names->entries.count,
				     table_frame(module, entry.offset, 0) };
	uint64_t hash = hash_of(&entry);
	table_for_each_match(index, &code->place_index, hash)
		if (is_same_place(names, &code->places.at[index], &entry))
			return code->places.at[index].frame;
	import_spend(code->import, place, COST_OF_KEEPING * (uint64_t)entry.frame_count);
	struct table_entry taken;
	bool is_added = has_address && !name_table_find(module, entry.offset, 0, &taken)
				? name_table_add(names, entry)
				: name_table_add_symbolic(names, entry, &named.frame);
	dom_allocated(dom, is_added && table_push(&code->place_index, hash, &code->places, named) !=
					       NONE);
	return named.frame;
}

// `frame` is the outermost of `sources`. A caller's address is already that of its call.
static struct resolved_frame make_frame(struct firefox_stacks *stacks, uint32_t frame,
					const struct source_frame *sources, size_t count)
{
	struct dom *dom = &stacks->code->import->dom;
	const char *name = sources[count - 1].name;
	struct resolved_frame made = { 0 };
	const struct table_module *module = module_of(stacks, frame, sources[count - 1].file);
	int64_t address = address_in(dom, dom_at(stacks->address, frame));
	int64_t start =
		address_in(dom, follow(dom, dom_at(stacks->symbol, frame), stacks->symbol_address));
	if (!module || (name && resolved_marker_named(name, &made)))
		return made;
	bool has_address = address >= 0 && module->is_relative;
	bool is_named = name && !is_address(name);
	if (has_address && !is_named)
		return table_frame(module, address, 0);
	struct table_entry entry = {
		.offset = address,
		.module = module->number,
		.frame_count = is_named ? count : 0,
		.frames = sources,
		.symbol = is_named ? name : NULL,
		.symbol_start = start >= 0 && start <= address ? start : address,
		.symbol_end = address + 1,
	};
	// An address that no library covers has no name to be found.
	if (name && !is_named && !module->is_relative) {
		struct cursor hex = cursor_over_string(name);
		return table_frame(module, take_hex(&hex), 0);
	}
	return add_entry(stacks->code, dom_at(stacks->function, frame), entry, has_address);
}

// A row whose call was inlined is one frame with the rows above it. This makes that frame, and
// moves `row` on to its caller.
static struct resolved_frame take_frame(struct firefox_stacks *stacks, uint32_t *row)
{
	struct dom *dom = &stacks->code->import->dom;
	struct source_frame sources[LIMIT_INLINE_DEPTH];
	size_t count = 0;
	uint32_t frame;
	do {
		frame = frame_of_row(stacks, *row);
		sources[count++] = source_of(stacks, frame);
		*row = prefix_of(stacks, *row);
	} while (*row != NONE && count < LIMIT_INLINE_DEPTH &&
		 dom_position(dom, dom_at(stacks->depth, frame), 1));
	import_spend(stacks->code->import, stacks->frame, COST_OF_READING * count);
	return make_frame(stacks, frame, sources, count);
}

const struct resolved_frame *firefox_stack(struct firefox_stacks *stacks, struct dom_node index)
{
	struct import *import = stacks->code->import;
	struct dom *dom = &import->dom;
	AUTO_VEC VEC(struct step {
		uint32_t row;
		struct resolved_frame frame;
	}) path = { 0 };
	uint32_t row = dom_optional_index(dom, index, stacks->prefix.value.size);
	while (row != NONE && !stacks->made[row]) {
		struct step step = { row };
		step.frame = take_frame(stacks, &row);
		if (!dom_allocated(dom, vec_push(&path, step)))
			return NULL;
	}
	const struct resolved_frame *stack = row == NONE ? NULL : stacks->made[row];
	while (path.count) {
		struct step step = path.at[--path.count];
		stack = stacks->made[step.row] = import_call(import, index, stack, step.frame);
	}
	return stack;
}
