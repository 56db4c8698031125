#include "runtime/v8/places.h"

#include "os/proc.h"
#include "os/process_memory.h"

#define MAX_KEPT_ITEMS (512 * KIB)
#define MAX_SCRIPTS_SIZE (64 * MIB)
#define PC_BUCKET_SIZE 512
#define MIN_CALM_BEFORE_END (2 * NS_PER_SECOND)

void v8_places_clear(struct v8_places *places)
{
	v8_scripts_free(&places->scripts);
	vec_free(&places->codes);
	table_free(&places->by_object);
	table_free(&places->by_pc);
	vec_free(&places->places);
	table_free(&places->place_table);
	vec_free(&places->frames);
	v8_isolates_free(&places->isolates);
	*places = (struct v8_places){ places->heap };
}

void v8_places_clear_if_full(struct v8_places *places)
{
	if (places->codes.count + places->by_pc.count + places->frames.count > MAX_KEPT_ITEMS ||
	    places->scripts.size > MAX_SCRIPTS_SIZE)
		v8_places_clear(places);
}

bool v8_places_start(struct v8_places *places, const struct event *sample, uint64_t root,
		     struct bytes stack)
{
	places->round += places->epoch != places->heap.process->epoch;
	places->epoch = places->heap.process->epoch;
	places->sample = sample;
	places->isolate = v8_isolate_of(&places->isolates, &places->heap, sample->tid, root, stack);
	if (places->isolate)
		places->era = v8_era_of(places->isolate, sample->time, !stack.size);
	return places->isolate;
}

static bool is_alive(struct v8_places *places, uint64_t function)
{
	return v8_is_alive(places->isolate, &places->heap, function);
}

static bool has_ended(const struct v8_heap *heap)
{
	uint8_t byte;
	return !process_memory_read(heap->process->memory, heap->layout.builtins, &byte, 1);
}

// The last samples are read once the process has ended. For those, what was there in the last
// round or two stands. But if the process has collected lately, it has to have outlived that.
static bool outlasts_process(const struct v8_places *places, const struct v8_known_code *known)
{
	uint64_t last_calm = places->isolate->last_calm;
	return known->checked_round + 2 >= places->round &&
	       (known->since < last_calm || last_calm + MIN_CALM_BEFORE_END < places->sample->time);
}

static bool is_current(struct v8_places *places, struct v8_known_code *known)
{
	const struct v8_code *code = &known->code;
	if (known->era && known->era == places->era)
		known->checked_round = places->round;
	if (!known->is_current || known->checked_round == places->round)
		return known->is_current;
	bool is_bytecode = code->tier == V8_TIER_BYTECODE;
	struct v8_code now = is_bytecode ? v8_read_bytecode(&places->heap, code->function)
					 : v8_read_code(&places->heap, code->object);
	bool is_there = now.tier && (!is_bytecode || is_alive(places, code->function));
	if (!is_there && has_ended(&places->heap))
		return outlasts_process(places, known);
	known->checked_round = places->round;
	known->era = places->era;
	return known->is_current = is_there && memcmp(&now, code, sizeof now) == 0;
}

// Neighbours share an entry, since to find their code is to read back to its header.
static uint64_t hash_of_pc(uint64_t pc)
{
	return hash_u64(pc / PC_BUCKET_SIZE);
}

// Entries for code that has gone are taken out as they are met.
static uint32_t find_current(struct v8_places *places, struct table *table, uint64_t key)
{
	uint64_t hash = table == &places->by_pc ? hash_of_pc(key) : hash_u64(key);
	table_for_each_match(index, table, hash) {
		struct v8_known_code *known = &places->codes.at[index];
		if (table == &places->by_pc ? key - known->code.start >= known->code.size
					    : key != known->code.object)
			continue;
		if (is_current(places, known))
			return index;
		table_remove(table, hash, index);
		break;
	}
	return NONE;
}

static uint32_t remember(struct v8_places *places, struct v8_code code)
{
	uint32_t index = find_current(places, &places->by_object, code.object);
	if (index != NONE)
		return index;
	struct v8_known_code known = { code, kernel_time_by(CLOCK_MONOTONIC), places->round, true };
	return table_push(&places->by_object, hash_u64(code.object), &places->codes, known);
}

uint32_t v8_code_at(struct v8_places *places, uint64_t pc)
{
	uint32_t index = find_current(places, &places->by_pc, pc);
	if (index != NONE)
		return index;
	uint64_t page = pc - pc % V8_PAGE_SIZE;
	typeof(*places->barren) *barren = &places->barren[pc / V8_PAGE_SIZE % V8_BARREN_PAGES];
	uint64_t lowest = page;
	if (barren->round == places->round && barren->up_to - page < V8_PAGE_SIZE)
		lowest = barren->up_to;
	struct v8_code code = v8_find_code(&places->heap, lowest, pc);
	if (!code.tier && pc > lowest)
		*barren = (typeof(*barren)){ pc - pc % V8_WORD, places->round };
	if (!code.tier || pc - code.start >= code.size)
		return NONE;
	index = remember(places, code);
	return index != NONE && table_add(&places->by_pc, hash_of_pc(pc), index) ? index : NONE;
}

static uint32_t learn_bytecode(struct v8_places *places, uint64_t bytecode, uint64_t function)
{
	struct v8_code code = v8_read_bytecode(&places->heap, function);
	return code.object == bytecode && is_alive(places, function) ? remember(places, code)
								     : NONE;
}

uint32_t v8_bytecode_at(struct v8_places *places, uint64_t bytecode, uint64_t closure)
{
	if (!v8_is_object(bytecode))
		return NONE;
	struct v8_isolate *isolate = places->isolate;
	uint32_t index = find_current(places, &places->by_object, bytecode);
	if (index == NONE)
		index = learn_bytecode(places, bytecode,
				       v8_function_of_closure(&places->heap, closure));
	if (index == NONE)
		index = learn_bytecode(places, bytecode,
				       v8_index_find(&isolate->index, &places->heap,
						     &isolate->scripts, places->round, bytecode));
	return index != NONE && places->codes.at[index].code.tier == V8_TIER_BYTECODE &&
			       v8_was_there(places, index, closure)
		       ? index
		       : NONE;
}

static bool agrees_with(struct v8_heap *heap, const struct v8_code *code, uint64_t closure)
{
	uint64_t function = v8_function_of_closure(heap, closure);
	return code->tier == V8_TIER_BASELINE ? v8_bytecode_of(heap, function) == code->data
					      : function == code->function;
}

// What was there at one sample is there for later ones. Where collections follow one another, the
// sooner that samples are read, the fewer are in doubt.
bool v8_was_there(struct v8_places *places, uint32_t code, uint64_t closure)
{
	struct v8_known_code *known = &places->codes.at[code];
	const struct event *sample = places->sample;
	if (known->since <= sample->time || runtime_is_at_rest(sample))
		return true;
	enum v8_calm calm = v8_calm_since(places->isolate, &places->heap, sample->time);
	if (calm == V8_CALM ||
	    (calm == V8_LIKELY_CALM && agrees_with(&places->heap, &known->code, closure)))
		known->since = sample->time;
	else
		runtime_hurry(places->heap.process);
	return known->since == sample->time;
}

// Code that has died still looks whole, but its functions' places may have gone to others.
static bool add_frames(struct v8_places *places, const struct v8_code *code, int64_t offset)
{
	struct v8_call calls[V8_MAX_INLINE_DEPTH];
	size_t count = v8_calls_at(&places->heap, code, offset, calls);
	if (!count || !vec_reserve(&places->frames, count))
		return false;
	for (size_t i = 0; i < count; i++)
		if (!is_alive(places, calls[i].function) ||
		    !v8_function_frame(&places->heap, &places->scripts, calls[i].function,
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
	table_for_each_match(index, &places->place_table, hash) {
		const struct v8_place *known = &places->places.at[index];
		if (known->code == code && known->bytecode == bytecode && known->offset == offset)
			return known;
	}
	struct v8_place place = { code, bytecode, offset, places->frames.count };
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
