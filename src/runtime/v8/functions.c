#include "runtime/v8/functions.h"

#define MAX_SOURCE_LENGTH (64 * MIB)
#define MAX_SOURCE_READS 3
#define MAX_LINES (4 * MIB)
// A scope with so many locals has one table of their names.
#define MIN_HASHED_LOCALS 75

static void free_script(struct v8_script *script)
{
	free(script->name);
	vec_free(&script->line_starts);
}

void v8_scripts_free(struct v8_scripts *scripts)
{
	vec_for_each(script, scripts)
		free_script(script);
	vec_free(scripts);
	table_free(&scripts->table);
	*scripts = (struct v8_scripts){ 0 };
}

uint64_t v8_function_of_closure(struct v8_heap *heap, uint64_t closure)
{
	return v8_field_as(heap, closure, heap->layout.function_shared, heap->layout.types.shared);
}

uint64_t v8_script_of(struct v8_heap *heap, uint64_t function)
{
	return v8_field_as(heap, function, heap->layout.shared_script, heap->layout.types.script);
}

int32_t v8_script_number(struct v8_heap *heap, uint64_t script)
{
	return v8_smi(v8_field(heap, script, V8_SCRIPT_ID));
}

uint64_t v8_functions_of(struct v8_heap *heap, uint64_t script)
{
	return v8_field_as(heap, script, V8_SCRIPT_FUNCTIONS, heap->layout.types.weak_fixed_array);
}

struct line_counter {
	struct v8_script *script;
	uint32_t position;
	bool is_after_return, has_failed;
};

static void count_lines(void *context, uint16_t unit)
{
	struct line_counter *counter = context;
	typeof(counter->script->line_starts) *starts = &counter->script->line_starts;
	counter->position++;
	if (unit == '\n' && counter->is_after_return && !counter->has_failed)
		*vec_last(starts) = counter->position;
	else if (unit == '\n' || unit == '\r' || unit == 0x2028 || unit == 0x2029)
		counter->has_failed |=
			starts->count == MAX_LINES || !vec_push(starts, counter->position);
	counter->is_after_return = unit == '\r';
}

// V8 makes its own table of lines only for the scripts that an error's stack has been in. A new
// script's source is young, so it may move while it is read. False if it is still on its way.
static bool read_lines(struct v8_heap *heap, struct v8_script *script)
{
	for (int i = 0; i < MAX_SOURCE_READS; i++) {
		struct line_counter counter = { script };
		uint64_t source = v8_field(heap, script->object, V8_SCRIPT_SOURCE);
		bool is_read =
			vec_push(&script->line_starts, 0) &&
			v8_scan_string(heap, source, MAX_SOURCE_LENGTH, count_lines, &counter) &&
			!counter.has_failed;
		bool has_stayed = v8_type(heap, source) != V8_NO_TYPE &&
				  v8_field(heap, script->object, V8_SCRIPT_SOURCE) == source;
		if (!is_read || !has_stayed)
			vec_free(&script->line_starts);
		if (has_stayed)
			return true;
	}
	return false;
}

static int hex_digit(char c)
{
	const char *digits = "0123456789ABCDEF", *found = c ? strchr(digits, c) : NULL;
	return found ? found - digits : -1;
}

// An ES module is named by its URL, but people and `annotate` want its path.
static void turn_url_into_path(char *name)
{
	if (!starts_with(name, "file:///"))
		return;
	for (const char *from = name + strlen("file://"); *from; from++) {
		int high = *from == '%' ? hex_digit(from[1]) : -1;
		int low = high >= 0 ? hex_digit(from[2]) : -1;
		bool is_escape = low >= 0 && (high || low);
		*name++ = is_escape ? high << 4 | low : *from;
		from += is_escape ? 2 : 0;
	}
	*name = 0;
}

// The caller frees it. NULL if it cannot be read.
static char *read_script_name(struct v8_heap *heap, uint64_t script)
{
	CLEANUP(text_free) struct text text = { 0 };
	uint64_t name = v8_field(heap, script, V8_SCRIPT_NAME);
	if (v8_type(heap, name) == V8_NO_TYPE ||
	    (v8_is_string(heap, name) && !v8_add_string(heap, name, &text)))
		return NULL;
	if (!text.size)
		text_add_string(&text, "[eval]");
	if (!text_string(&text))
		return NULL;
	turn_url_into_path(text.at);
	return strdup(text.at);
}

static const struct v8_script *find_script(struct v8_heap *heap, struct v8_scripts *scripts,
					   uint64_t object)
{
	struct v8_script script = { object, v8_script_number(heap, object),
				    v8_smi(v8_field(heap, object, V8_SCRIPT_LINE_OFFSET)) };
	table_for_each_match(index, &scripts->table, hash_u64(object))
		if (scripts->at[index].object == object && scripts->at[index].id == script.id)
			return &scripts->at[index];
	heap->reads_afresh = true;
	bool is_read = script.id >= 0 && (script.name = read_script_name(heap, object)) &&
		       read_lines(heap, &script);
	heap->reads_afresh = false;
	if (!is_read || table_push(&scripts->table, hash_u64(object), scripts, script) == NONE) {
		free_script(&script);
		return NULL;
	}
	scripts->size += sizeof script + strlen(script.name) +
			 script.line_starts.capacity * sizeof(uint32_t);
	return vec_last(scripts);
}

static void locate(const struct v8_script *script, uint32_t position, struct source_frame *place)
{
	size_t low = 0, high = script->line_starts.count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (script->line_starts.at[middle] <= position)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return;
	place->line = MAX((int64_t)low + script->line_offset, 0);
	place->column = position - script->line_starts.at[low - 1] + 1;
}

struct declaration {
	uint64_t name, inferred_name;
	int32_t start, end; // These are positions in the script.
};

// A script lists its top level first.
static bool is_top_level(struct v8_heap *heap, const struct v8_script *script, uint64_t function)
{
	return v8_strong(v8_element(heap, v8_functions_of(heap, script->object), 0)) == function;
}

// No symbol describes a ScopeInfo. A function's has its locals, then its name, a slot's number, and
// the name that was inferred from an assignment. The positions come last in older versions, and
// before the locals in newer ones.
static bool read_declaration(struct v8_heap *heap, uint64_t function, struct declaration *found)
{
	const struct v8_layout *layout = &heap->layout;
	uint64_t scope = v8_field_as(heap, function, layout->shared_name, layout->types.scope_info);
	int64_t locals = v8_smi(v8_field(heap, scope, V8_SCOPE_LOCAL_COUNT));
	if (locals < 0)
		return false;
	uint64_t first = (1 + (uint64_t)layout->scope_first_local) * V8_WORD;
	uint64_t at = first + (locals + (locals < MIN_HASHED_LOCALS ? locals : 1)) * V8_WORD;
	found->name = v8_field(heap, scope, at);
	found->inferred_name = v8_field(heap, scope, at + 2 * (uint64_t)V8_WORD);
	at = first > V8_SCOPE_REST ? V8_SCOPE_REST : at + 3 * (uint64_t)V8_WORD;
	found->start = v8_smi(v8_field(heap, scope, at));
	found->end = v8_smi(v8_field(heap, scope, at + V8_WORD));
	return found->start >= 0 && found->end >= found->start;
}

static bool add_name(struct v8_heap *heap, const struct v8_script *script,
		     const struct declaration *declaration, struct text *name)
{
	if (!v8_is_smi(declaration->name) && !v8_add_string(heap, declaration->name, name))
		return false;
	if (!name->size && v8_is_string(heap, declaration->inferred_name) &&
	    !v8_add_string(heap, declaration->inferred_name, name))
		return false;
	struct source_frame start = { 0 };
	locate(script, declaration->start, &start);
	if (!name->size && start.line)
		text_format(name, "<anonymous:%u:%u>", start.line, start.column);
	else if (!name->size)
		text_format(name, "<anonymous@%d>", declaration->start);
	return text_string(name);
}

bool v8_function_frame(struct v8_heap *heap, struct v8_scripts *scripts, uint64_t function,
		       int64_t position, struct frame *frame)
{
	CLEANUP(text_free) struct text name = { 0 };
	struct declaration declaration = { .end = INT32_MAX };
	const struct v8_script *script = find_script(heap, scripts, v8_script_of(heap, function));
	if (!script ||
	    !(is_top_level(heap, script, function) ||
	      read_declaration(heap, function, &declaration)) ||
	    !add_name(heap, script, &declaration, &name))
		return false;
	struct source_frame place = { .name = name.at, .file = script->name };
	struct source_frame head = { 0 };
	locate(script, MAX(declaration.start, 0), &head);
	place.definition.line = head.line;
	if (position >= 0 && position <= declaration.end)
		locate(script, position, &place);
	place.column = 0; // It would only multiply the frames.
	return runtime_frame(heap->process, script->name, &place, 1, frame);
}
