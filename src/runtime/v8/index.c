#include "runtime/v8/index.h"

#include "runtime/v8/code.h"

#define MAX_ROOTS 2048
#define MAX_INDEXED (256 * KIB)
// An index is kept one round longer for each so many objects that were read to make it.
#define INDEXED_PER_ROUND (16 * KIB)

enum {
	LIST_LENGTH = 16,
	LIST_DATA = 24
};

void v8_index_free(struct v8_index *index)
{
	vec_free(&index->functions);
	table_free(&index->table);
	index->table = (struct table){ 0 };
}

static uint64_t listed_script(struct v8_heap *heap, uint64_t list, uint64_t i)
{
	return v8_as(heap, v8_strong(v8_field(heap, list, LIST_DATA + i * V8_WORD)),
		     heap->layout.types.script);
}

static int32_t list_length(struct v8_heap *heap, uint64_t list)
{
	return v8_smi(v8_field(heap, list, LIST_LENGTH));
}

// No symbol says which of the roots it is, but no other is a list of scripts.
static uint64_t find_script_list(struct v8_index *index, struct v8_heap *heap)
{
	uint32_t type = heap->layout.types.weak_list;
	for (uint64_t i = 1; i < MAX_ROOTS && index->root && !index->list_offset; i++) {
		uint64_t list = v8_field_as(heap, index->root + 1, i * V8_WORD, type);
		int32_t length = list_length(heap, list);
		if (length > 0 &&
		    (listed_script(heap, list, 0) || listed_script(heap, list, length - 1)))
			index->list_offset = i * V8_WORD;
	}
	return index->list_offset ? v8_field_as(heap, index->root + 1, index->list_offset, type)
				  : 0;
}

static void add_script(struct v8_index *index, struct v8_heap *heap, uint64_t script, size_t *count)
{
	const struct v8_types *types = &heap->layout.types;
	uint64_t list = v8_field_as(heap, script, V8_SCRIPT_FUNCTIONS, types->weak_fixed_array);
	for (size_t i = v8_length(heap, list); ++*count < MAX_INDEXED && i--;) {
		uint64_t function =
			v8_as(heap, v8_strong(v8_element(heap, list, i)), types->shared);
		uint64_t bytecode = v8_bytecode_of(heap, function);
		if (bytecode && table_push(&index->table, hash_u64(bytecode), &index->functions,
					   function) == NONE)
			return;
	}
}

// Gives the number of objects that it looked at. The newest scripts come first.
static size_t rebuild(struct v8_index *index, struct v8_heap *heap,
		      const struct v8_scripts *scripts)
{
	size_t count = 0;
	uint64_t list = find_script_list(index, heap);
	v8_index_free(index);
	for (int32_t i = list_length(heap, list); i > 0 && count < MAX_INDEXED; i--)
		add_script(index, heap, listed_script(heap, list, i - 1), &count);
	for (size_t i = scripts->count; !list && i-- && count < MAX_INDEXED;)
		add_script(index, heap,
			   v8_as(heap, scripts->at[i].object, heap->layout.types.script), &count);
	return count;
}

static uint64_t look_up(const struct v8_index *index, struct v8_heap *heap, uint64_t bytecode)
{
	table_for_each_match(i, &index->table, hash_u64(bytecode))
		if (v8_read_bytecode(heap, index->functions.at[i]).object == bytecode)
			return index->functions.at[i];
	return 0;
}

uint64_t v8_index_find(struct v8_index *index, struct v8_heap *heap,
		       const struct v8_scripts *scripts, uint64_t round, uint64_t bytecode)
{
	uint64_t function = look_up(index, heap, bytecode);
	if (function || round <= index->last_round ||
	    !v8_as(heap, bytecode, heap->layout.types.bytecode))
		return function;
	size_t count = rebuild(index, heap, scripts);
	index->last_round = round + count / INDEXED_PER_ROUND;
	return look_up(index, heap, bytecode);
}
