// Code that is sampled before its record has left the runtime's buffer.
//
// That can take until the process exits, so samples cannot wait. Their frames get a pending place,
// which stands for a run of samples at one address, and is named later. If the address changes
// hands within a run, that run gets no name. So runs are short beside all that the address has had,
// and yet grow with that, so that places are few.
#include "machine/jit/internal.h"
#include "os/process_memory.h"

#define MIN_RUN 2
#define RUNS_IN_TOTAL 16
#define MIN_LIFETIME NS_PER_SECOND
// A place is in the middle of its offsets, since an unwinder looks at its neighbours too.
#define OFFSETS_OF_PLACE 256
#define NOWHERE UINT64_MAX
#define MAX_TWIN_SIZE 64
#define COMPARED_BYTES 16

// Whether the process has other instructions at the address by now than the dump has.
static bool is_overwritten(const struct jit_dump_file *file, int memory,
			   const struct jit_search *search)
{
	const struct jitdump *dump;
	const struct jit_code *code = dump_file_code_at(file, search->found.offset, &dump);
	uint64_t into = search->address - search->found.address;
	uint8_t bytes[COMPARED_BYTES];
	size_t size = MIN(sizeof bytes, search->found.size - into);
	return code && code->bytes_at &&
	       process_memory_read(memory, search->address, bytes, size) &&
	       memcmp(bytes, dump->file.at + code->bytes_at + into, size) != 0;
}

// CPython generates the same few instructions for every function, so the last one's rules serve for
// those that are still to come.
static uint64_t find_in_last_code(const struct jit_dump_file *file, int memory, uint64_t address)
{
	const struct jitdump *dump = dump_file_latest(file);
	const struct jit_code *code = dump_file_code_at(file, dump->last_offset, &dump);
	if (!code || !code->rules_at || !code->bytes_at || code->size > MAX_TWIN_SIZE)
		return NOWHERE;
	uint8_t bytes[MAX_TWIN_SIZE];
	for (uint64_t into = 0; into < code->size; into++)
		if (process_memory_read(memory, address - into, bytes, code->size) &&
		    memcmp(bytes, dump->file.at + code->bytes_at, code->size) == 0)
			return code->offset + into;
	return NOWHERE;
}

static uint64_t find_twin(const struct jit_dump_file *file, const struct jit_search *search)
{
	CLEANUP(file_close) int memory = -1;
	bool can_look = process_memory_open(file->module->jit->pid, &memory) == 0;
	if (!search->found.size || (can_look && is_overwritten(file, memory, search)))
		return can_look ? find_in_last_code(file, memory, search->address) : NOWHERE;
	return search->found.offset + (search->address - search->found.address);
}

static uint32_t find_newest(const struct jit_dump_file *file, uint64_t hash,
			    const struct pending_place *wanted)
{
	table_for_each_match(index, &file->pending_table, hash) {
		const struct pending_place *place = &file->pending.at[index];
		if (place->address == wanted->address && place->guess == wanted->guess &&
		    place->memory == wanted->memory)
			return index;
	}
	return NONE;
}

static uint32_t add_sample(struct jit_dump_file *file, struct module *memory,
			   const struct jit_search *search)
{
	struct pending_place next = { search->address,
				      search->earliest,
				      search->latest,
				      .since = search->earliest,
				      .guess = search->found.size ? search->found.offset : NOWHERE,
				      .memory = memory };
	uint64_t hash = hash_mix(hash_u64(next.address), next.guess);
	uint32_t index = find_newest(file, hash, &next);
	if (index != NONE && !file->pending.at[index].room) {
		next.since = file->pending.at[index].since;
		next.total = file->pending.at[index].total;
		table_remove(&file->pending_table, hash, index);
		index = NONE;
	}
	if (index == NONE) {
		next.room = MAX(next.total / RUNS_IN_TOTAL, MIN_RUN);
		next.twin = find_twin(file, search);
		if ((index = table_push(&file->pending_table, hash, &file->pending, next)) == NONE)
			return NONE;
	}
	struct pending_place *place = &file->pending.at[index];
	place->earliest = MIN(place->earliest, search->earliest);
	place->latest = MAX(place->latest, search->latest);
	place->room--;
	place->total++;
	return index;
}

bool pending_mapping(struct jit_dump_file *file, struct module *memory,
		     const struct jit_search *search, struct mapping *found)
{
	// The dump may never catch up, and the process may be gone when the place is named.
	if (search->found.size)
		dump_file_still_has(file, search);
	pthread_mutex_lock(&file->pending_lock);
	uint64_t index = add_sample(file, memory, search);
	pthread_mutex_unlock(&file->pending_lock);
	uint64_t offset = FIRST_PENDING_OFFSET + (file->dropped_places + index) * OFFSETS_OF_PLACE +
			  OFFSETS_OF_PLACE / 2;
	*found = (struct mapping){ search->address, search->address + 1, offset, file->module };
	return index != NONE;
}

void pending_drop_places(struct jit_dump_file *file)
{
	file->dropped_places += file->pending.count;
	vec_free(&file->pending);
	table_free(&file->pending_table);
}

static struct pending_place *place_at(const struct jit_dump_file *file, uint64_t offset)
{
	uint64_t index = (offset - FIRST_PENDING_OFFSET) / OFFSETS_OF_PLACE - file->dropped_places;
	return index < file->pending.count ? &file->pending.at[index] : NULL;
}

bool pending_place_at(struct jit_dump_file *file, uint64_t offset, struct pending_place *copy)
{
	pthread_mutex_lock(&file->pending_lock);
	const struct pending_place *place = place_at(file, offset);
	if (place)
		*copy = *place;
	pthread_mutex_unlock(&file->pending_lock);
	return place;
}

bool pending_twin_of(struct jit_dump_file *file, uint64_t offset, uint64_t *twin)
{
	struct pending_place place;
	if (!pending_place_at(file, offset, &place) || place.twin == NOWHERE)
		return false;
	*twin = place.twin + offset % OFFSETS_OF_PLACE - OFFSETS_OF_PLACE / 2;
	return true;
}

// A run that is slow to fill is ended, so that it need not wait for its name for ever.
bool pending_settle(struct jit_dump_file *file, uint64_t offset)
{
	uint64_t known = dump_file_latest(file)->last_time;
	pthread_mutex_lock(&file->pending_lock);
	struct pending_place *place = place_at(file, offset);
	bool is_caught_up = place && known >= place->latest;
	if (is_caught_up &&
	    known - place->earliest >
		    MAX(place->latest - MIN(place->since, place->latest), MIN_LIFETIME))
		place->room = 0;
	bool is_settled = is_caught_up && !place->room;
	pthread_mutex_unlock(&file->pending_lock);
	return is_settled;
}
