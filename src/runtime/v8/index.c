#include "runtime/v8/index.h"

#include "runtime/v8/code.h"

#define MAX_INDEXED (256 * KIB)
// An index is kept one round longer for each so many objects that were read to make it.
#define INDEXED_PER_ROUND (16 * KIB)

void v8_index_free(struct v8_index *index)
{
	vec_free(&index->functions);
	table_free(&index->table);
	index->table = (struct table){ 0 };
}

static void add_script(struct v8_index *index, struct v8_heap *heap, uint64_t script, size_t *count)
{
	const struct v8_types *types = &heap->layout.types;
	uint64_t list = v8_functions_of(heap, v8_as(heap, script, types->script));
	for (size_t i = v8_length(heap, list); ++*count < MAX_INDEXED && i--;) {
		uint64_t function =
			v8_as(heap, v8_strong(v8_element(heap, list, i)), types->shared);
		uint64_t bytecode = v8_bytecode_of(heap, function);
		if (bytecode && table_push(&index->table, hash_u64(bytecode), &index->functions,
					   function) == NONE)
			return;
	}
}

// Gives the number of objects that it looked at.
static size_t rebuild(struct v8_index *index, struct v8_heap *heap,
		      const struct v8_objects *scripts)
{
	size_t count = 0;
	v8_index_free(index);
	for (size_t i = scripts->count; i-- && count < MAX_INDEXED;)
		add_script(index, heap, scripts->at[i], &count);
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
		       const struct v8_objects *scripts, uint64_t round, uint64_t bytecode)
{
	uint64_t function = look_up(index, heap, bytecode);
	if (function || round <= index->last_round ||
	    !v8_as(heap, bytecode, heap->layout.types.bytecode))
		return function;
	size_t count = rebuild(index, heap, scripts);
	index->last_round = round + count / INDEXED_PER_ROUND;
	return look_up(index, heap, bytecode);
}
