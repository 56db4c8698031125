// pprof's profile.proto as an input format.
//
// Its fields come in any order, and the strings that all others refer to are usually last. So a
// first pass notes where the tables are and adds up the values, the tables then become frames of
// the name table, and a second pass yields the samples.
#pragma once

#include "base/limits.h"
#include "model/input.h"
#include "source/pprof/layout.h"
#include "source/pprof/wire.h"

// A sample's stack is gone through once for each type.
#define MAX_SAMPLE_TYPES 64
// This holds for strings, functions and locations, each by themselves.
#define MAX_TABLE_ENTRIES ((size_t)1 << 26)
#define MAX_MAPPINGS ((size_t)1 << 20)
// A few bytes of each sample can refer to the same text, which then has to be hashed each time.
#define MAX_LABEL_LENGTH (4 * KIB)

struct messages {
	VEC(struct bytes);
};

// Finds the position of an entry by the id that the file gave it.
struct id_index {
	VEC(uint64_t);
	struct table table; // It has only the ids that are not their position plus one.
};

// What is known of one sample type's values.
struct column {
	uint64_t sum;
	const uint8_t *first_negative; // This is a sample in the file, or NULL.
};

// Where the samples of an event type get their figures.
struct event_columns {
	uint32_t weight;
	uint32_t count; // This is NONE if the profile has no counts.
	uint64_t scale; // A value times this is in the event type's unit.
};

// The sample that is being yielded, once for each event type.
struct pprof_sample {
	VEC(uint32_t) locations; // These are positions in `frames`, innermost first, or NONE.
	bool is_too_deep;
	uint64_t values[MAX_SAMPLE_TYPES];
	size_t value_count;
	struct label labels[LIMIT_LABELS];
	uint32_t label_count;
	struct task_names names;
	int32_t pid, tid;
};

struct pprof_reader {
	struct input *input;
	struct arena arena;
	VEC(const char *) strings;
	struct messages sample_types, mappings, functions, locations;
	VEC(uint64_t) comments;
	struct bytes period_type;
	uint64_t scalars[PROFILE_DOC_URL + 1]; // These are the profile's own varints, by number.
	struct column columns[MAX_SAMPLE_TYPES];
	struct event_columns events[MAX_SAMPLE_TYPES]; // These go by event type.

	const char *program; // This is NULL unless the first mapping is a file.
	struct id_index location_ids;
	VEC(struct resolved_frame) frames; // There is one for each location.

	struct cursor rest; // These are the fields that the second pass has yet to see.
	struct pprof_sample sample;
	size_t next_event_type;
};

static inline uint64_t pprof_offset(const struct pprof_reader *reader, const uint8_t *at)
{
	return at ? at - reader->input->stream.file.bytes.at : 0;
}

#define pprof_damaged(reader, at, ...) \
	input_damaged((reader)->input, (reader)->input->name, pprof_offset(reader, at), __VA_ARGS__)

// A string that the table lacks is damage in the message `at`, and reads as "".
const char *pprof_string(struct pprof_reader *reader, uint64_t index, const uint8_t *at);

static inline uint64_t pprof_scaled(uint64_t value, uint64_t scale)
{
	return __builtin_mul_overflow(value, scale, &value) ? UINT64_MAX : value;
}

// NONE if no entry has that id.
static inline uint32_t id_index_find(const struct id_index *index, uint64_t id)
{
	if (likely(id - 1 < index->count && index->at[id - 1] == id))
		return id - 1;
	table_for_each_match(position, &index->table, hash_u64(id))
		if (index->at[position] == id)
			return position;
	return NONE;
}

static inline void id_index_free(struct id_index *index)
{
	vec_free(index);
	table_free(&index->table);
}

// Makes the input's event types out of the sample types.
struct unspool_error *pprof_add_event_types(struct pprof_reader *reader) MUST_CHECK;
// Makes a frame of each location, and the modules that they are in.
struct unspool_error *pprof_add_frames(struct pprof_reader *reader) MUST_CHECK;

// Adds a sample's values to the sums of the columns.
void pprof_survey_sample(struct pprof_reader *reader, struct bytes message);
// Makes it the reader's `sample`. False if it is damaged, or if memory ran out.
bool pprof_read_sample(struct pprof_reader *reader, struct bytes message);
// Leaves `event` as it is if the reader's `sample` has nothing of that event type.
struct unspool_error *pprof_sample_event(struct pprof_reader *reader, uint32_t event_type,
					 struct arena *arena, struct event *event) MUST_CHECK;
