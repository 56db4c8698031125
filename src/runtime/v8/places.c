#include "runtime/v8/places.h"

#include "os/process_memory.h"

#define MAX_KEPT_ITEMS (512 * KIB)
#define MAX_SCRIPTS_SIZE (64 * MIB)

void v8_places_clear(struct v8_places *places)
{
	v8_scripts_free(&places->scripts);
	vec_free(&places->codes);
	table_free(&places->by_object);
	table_free(&places->by_pc);
	vec_free(&places->places);
	table_free(&places->place_table);
	vec_free(&places->frames);
	v8_index_free(&places->index);
	*places = (struct v8_places){ places->heap };
}

void v8_places_clear_if_full(struct v8_places *places)
{
	if (places->codes.count + places->by_pc.count + places->frames.count > MAX_KEPT_ITEMS ||
	    places->scripts.size > MAX_SCRIPTS_SIZE)
		v8_places_clear(places);
}

static uint64_t this_round(struct v8_places *places)
{
	places->round += places->epoch != places->heap.process->epoch;
	places->epoch = places->heap.process->epoch;
	return places->round;
}

static bool has_ended(const struct v8_heap *heap)
{
	uint8_t byte;
	return !process_memory_read(heap->process->memory, heap->layout.builtins, &byte, 1);
}

// The last samples are read once the process has ended. For those, what was there in the last
// round or two stands.
static bool is_current(struct v8_places *places, struct v8_known_code *known)
{
	if (!known->is_current || known->checked_round == this_round(places))
		return known->is_current;
	struct v8_code now = known->code.tier == V8_TIER_BYTECODE
				     ? v8_read_bytecode(&places->heap, known->code.function)
				     : v8_read_code(&places->heap, known->code.object);
	if (!now.tier && has_ended(&places->heap))
		return known->checked_round + 2 >= places->round;
	known->checked_round = places->round;
	return known->is_current = memcmp(&now, &known->code, sizeof now) == 0;
}

// Entries for code that has gone are taken out as they are met.
static uint32_t find_current(struct v8_places *places, struct table *table, uint64_t key)
{
	table_for_each_match(index, table, hash_u64(key)) {
		struct v8_known_code *known = &places->codes.at[index];
		if (table == &places->by_pc ? key - known->code.start >= known->code.size
					    : key != known->code.object)
			continue;
		if (is_current(places, known))
			return index;
		table_remove(table, hash_u64(key), index);
		break;
	}
	return NONE;
}

static uint32_t remember(struct v8_places *places, struct v8_code code)
{
	uint32_t index = find_current(places, &places->by_object, code.object);
	uint64_t round = this_round(places);
	return index != NONE ? index
			     : table_push(&places->by_object, hash_u64(code.object), &places->codes,
					  (struct v8_known_code){ code, round, round, true });
}

uint32_t v8_code_at(struct v8_places *places, uint64_t pc)
{
	uint32_t index = find_current(places, &places->by_pc, pc);
	if (index != NONE)
		return index;
	uint64_t page = pc - pc % V8_PAGE_SIZE;
	typeof(*places->barren) *barren = &places->barren[pc / V8_PAGE_SIZE % V8_BARREN_PAGES];
	uint64_t lowest = page;
	if (barren->round == this_round(places) && barren->up_to - page < V8_PAGE_SIZE)
		lowest = barren->up_to;
	struct v8_code code = v8_find_code(&places->heap, lowest, pc);
	if (!code.tier && pc > lowest)
		*barren = (typeof(*barren)){ pc - pc % V8_WORD, places->round };
	if (!code.tier || pc - code.start >= code.size)
		return NONE;
	index = remember(places, code);
	return index != NONE && table_add(&places->by_pc, hash_u64(pc), index) ? index : NONE;
}

uint32_t v8_bytecode_at(struct v8_places *places, uint64_t bytecode, uint64_t closure,
			bool is_certain)
{
	struct v8_heap *heap = &places->heap;
	if (!v8_is_object(bytecode))
		return NONE;
	uint32_t index = is_certain ? find_current(places, &places->by_object, bytecode) : NONE;
	if (index != NONE)
		return places->codes.at[index].code.tier == V8_TIER_BYTECODE ? index : NONE;
	struct v8_code code = v8_read_bytecode(heap, v8_function_of_closure(heap, closure));
	if (code.object != bytecode && is_certain)
		code = v8_read_bytecode(heap, v8_index_find(&places->index, heap, &places->scripts,
							    this_round(places), bytecode));
	return code.object == bytecode ? remember(places, code) : NONE;
}

// What was read two rounds ago was read before any sample of this one was taken.
bool v8_was_there(struct v8_places *places, uint32_t code, uint64_t closure)
{
	struct v8_known_code *known = &places->codes.at[code];
	if (known->is_confirmed || known->first_round + 2 <= this_round(places))
		return true;
	uint64_t function = v8_function_of_closure(&places->heap, closure);
	return known->is_confirmed =
		       known->code.tier == V8_TIER_BASELINE
			       ? v8_bytecode_of(&places->heap, function) == known->code.data
			       : function == known->code.function;
}

static bool add_frames(struct v8_places *places, const struct v8_code *code, int64_t offset)
{
	struct v8_call calls[V8_MAX_INLINE_DEPTH];
	size_t count = v8_calls_at(&places->heap, code, offset, calls);
	if (!count || !vec_reserve(&places->frames, count))
		return false;
	for (size_t i = 0; i < count; i++)
		if (!v8_function_frame(&places->heap, &places->scripts, calls[i].function,
				       calls[i].position,
				       &places->frames.at[places->frames.count + i]))
			return false;
	places->frames.count += count;
	return true;
}

const struct v8_place *v8_place_at(struct v8_places *places, uint32_t code, int64_t offset,
				   uint32_t bytecode)
{
	uint64_t hash = hash_pair(code, offset);
	table_for_each_match(index, &places->place_table, hash)
		if (places->places.at[index].code == code &&
		    places->places.at[index].offset == offset)
			return &places->places.at[index];
	struct v8_place place = { code, offset, places->frames.count };
	const struct v8_code *read = &places->codes.at[code].code;
	if (read->tier == V8_TIER_BASELINE) {
		offset = v8_baseline_offset(&places->heap, read, offset);
		read = &places->codes.at[bytecode].code;
	}
	if (!add_frames(places, read, offset))
		return NULL;
	place.frame_count = places->frames.count - place.first_frame;
	return table_push(&places->place_table, hash, &places->places, place) == NONE
		       ? NULL
		       : vec_last(&places->places);
}
