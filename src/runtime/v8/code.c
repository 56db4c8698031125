#include "runtime/v8/code.h"

#include "runtime/v8/functions.h"

#define MAX_CODE_HEADER_SIZE 128
#define CODE_KIND_MASK 15
// An inlining is a source position, and the index of a function among the literals.
#define INLINING_SIZE 16
// The first bytecodes are prefixes that widen operands: to 2 bytes if even, and to 4 if odd.
#define PREFIX_COUNT 4

// Baseline code and the interpreter's private data stand between a function and its bytecode.
static uint64_t bytecode_behind(struct v8_heap *heap, uint64_t data)
{
	const struct v8_types *types = &heap->layout.types;
	if (v8_as(heap, data, types->code))
		data = v8_field(heap, data, heap->layout.release.code_data);
	if (v8_as(heap, data, types->interpreter_data))
		data = v8_field(heap, data, V8_WRAPPED);
	return v8_as(heap, data, types->bytecode);
}

uint64_t v8_bytecode_of(struct v8_heap *heap, uint64_t function)
{
	return bytecode_behind(heap, v8_field(heap, function, V8_SHARED_DATA));
}

struct v8_code v8_read_bytecode(struct v8_heap *heap, uint64_t function)
{
	uint64_t bytecode = v8_bytecode_of(heap, v8_as(heap, function, heap->layout.types.shared));
	return (struct v8_code){
		.tier = bytecode ? V8_TIER_BYTECODE : V8_TIER_NONE,
		.object = bytecode,
		.size = v8_length(heap, bytecode),
		.function = function,
		.positions = v8_field(heap, bytecode, heap->layout.release.bytecode_positions),
		.script = v8_script_number(heap, v8_script_of(heap, function)),
	};
}

// The number of the optimization and its function come just before the inlinings.
static void read_optimized(struct v8_heap *heap, uint64_t data, struct v8_code *code)
{
	const struct v8_types *types = &heap->layout.types;
	uint32_t inlinings = heap->layout.release.deopt_inlinings;
	if (!v8_as(heap, data, types->fixed_array) &&
	    !v8_as(heap, data, types->trusted_fixed_array) &&
	    !v8_as(heap, data, types->protected_fixed_array))
		return;
	uint64_t function = v8_element(heap, data, inlinings - 1);
	if (v8_as(heap, function, types->shared_wrapper))
		function = v8_field(heap, function, V8_WRAPPED);
	if (!(code->function = v8_as(heap, function, types->shared)))
		return;
	code->tier = V8_TIER_OPTIMIZED;
	code->data = data;
	code->serial = v8_element(heap, data, inlinings - 2);
	code->script = v8_script_number(heap, v8_script_of(heap, code->function));
}

struct v8_code v8_read_code(struct v8_heap *heap, uint64_t object)
{
	const struct v8_layout *layout = &heap->layout;
	const struct v8_release *release = &layout->release;
	uint64_t described = object, start = object - 1 + layout->code_header_size;
	if (release->code_start) {
		described = v8_field(heap, v8_as(heap, object, layout->types.instruction_stream),
				     V8_WRAPPED);
		start = v8_field(heap, described, release->code_start);
	}
	if (!v8_as(heap, described, layout->types.code) || start - object >= MAX_CODE_HEADER_SIZE)
		return (struct v8_code){ V8_TIER_NONE };
	struct v8_code code = {
		V8_TIER_STUB,
		object,
		start,
		(uint32_t)v8_field(heap, described, release->code_size),
		.positions = v8_field(heap, described, release->code_positions),
	};
	uint64_t kind = v8_field(heap, described, release->code_flags) & CODE_KIND_MASK;
	if (kind == release->regexp_kind)
		code.tier = V8_TIER_REGEXP;
	else if ((code.data = bytecode_behind(heap, described)))
		code.tier = V8_TIER_BASELINE;
	else
		read_optimized(heap, v8_field(heap, described, release->code_data), &code);
	return code;
}

// A closure does not tell which code a frame runs, since it may have been given other code since.
struct v8_code v8_find_code(struct v8_heap *heap, uint64_t lowest, uint64_t pc)
{
	struct v8_code code = { V8_TIER_NONE };
	for (uint64_t at = pc - pc % V8_WORD; at > lowest && !code.tier;) {
		at -= V8_WORD;
		uint64_t word = v8_field(heap, at + 1, 0);
		if (word == UINT64_MAX && !runtime_read(heap->process, at, &word, sizeof word))
			break;
		if (v8_is_object(word))
			code = v8_read_code(heap, at + 1);
	}
	return code;
}

// Gives 0 for what is no instruction.
static size_t bytecode_size(const struct v8_layout *layout, struct cursor c)
{
	uint8_t first = take_u8(&c);
	bool is_prefix = first < PREFIX_COUNT;
	uint8_t bytecode = is_prefix ? take_u8(&c) : first;
	size_t scale = is_prefix ? 1 + first % 2 : 0;
	if (c.failed || bytecode >= layout->bytecode_count)
		return 0;
	return is_prefix + layout->bytecode_sizes[scale * layout->bytecode_count + bytecode];
}

// The table has the size of the prologue, and then that of the code for each bytecode.
int64_t v8_baseline_offset(struct v8_heap *heap, const struct v8_code *code, uint64_t offset)
{
	CLEANUP(text_free) struct text table = { 0 };
	CLEANUP(text_free) struct text buffer = { 0 };
	struct cursor sizes = cursor_over(v8_read_bytes(heap, code->positions, &table), false);
	struct bytes bytecode = v8_read_bytes(heap, code->data, &buffer);
	uint64_t end = take_uleb(&sizes);
	for (size_t at = 0, size = 1; size; at += size) {
		end += take_uleb(&sizes);
		if (sizes.failed)
			break;
		if (offset < end)
			return at;
		size = bytecode_size(&heap->layout, cursor_at(bytecode, at, false));
	}
	return -1;
}

static uint64_t take_zigzag(struct cursor *c)
{
	uint64_t encoded = take_uleb(c);
	return encoded >> 1 ^ -(encoded & 1);
}

// The low bits tell a statement from an expression, and the like.
static uint64_t take_code_distance(const struct v8_release *release, struct cursor *c)
{
	return take_uleb(c) >> (release->has_flags_in_positions ? 2 : 1);
}

// Gives the last entry at or before the offset, or 0. Distances count from the function's entry,
// which is at -1.
static uint64_t position_at(struct v8_heap *heap, const struct v8_code *code, int64_t offset)
{
	CLEANUP(text_free) struct text table = { 0 };
	struct cursor c = cursor_over(v8_read_bytes(heap, code->positions, &table), false);
	uint64_t at = 0, position = 0;
	while (offset >= 0 && c.left && !c.failed) {
		at += take_code_distance(&heap->layout.release, &c);
		if (at > (uint64_t)offset + 1)
			break;
		position += take_zigzag(&c);
	}
	return c.failed ? 0 : position;
}

// A source position has a flag for places in V8's own source, and two fields that are 0 for none.
static int64_t script_offset_of(uint64_t position)
{
	return position & 1 ? V8_NO_POSITION : (int64_t)(position >> 1 & 0x3fffffff) - 1;
}

static int64_t inlining_of(uint64_t position)
{
	return (int64_t)(position >> 31 & 0xffff) - 1;
}

size_t v8_calls_at(struct v8_heap *heap, const struct v8_code *code, int64_t offset,
		   struct v8_call calls[V8_MAX_INLINE_DEPTH])
{
	const struct v8_release *release = &heap->layout.release;
	CLEANUP(text_free) struct text buffer = { 0 };
	uint64_t position = position_at(heap, code, offset);
	uint64_t literals = v8_element(heap, code->data, release->deopt_literals);
	struct bytes inlinings = v8_read_bytes(
		heap, v8_element(heap, code->data, release->deopt_inlinings), &buffer);
	for (size_t count = 0; count < V8_MAX_INLINE_DEPTH; count++) {
		calls[count] = (struct v8_call){ code->function, script_offset_of(position) };
		if (inlining_of(position) < 0)
			return count + 1;
		struct cursor c =
			cursor_at(inlinings, inlining_of(position) * INLINING_SIZE, false);
		position = take_u64(&c);
		int32_t literal = take_u32(&c);
		// A function that is inlined in itself has no literal.
		if (literal != -1)
			calls[count].function =
				v8_as(heap, v8_strong(v8_element(heap, literals, literal)),
				      heap->layout.types.shared);
		if (c.failed || !calls[count].function)
			break;
	}
	return 0;
}
