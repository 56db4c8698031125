// The state of a writer of packed recordings, and what its files offer each other.
//
//	pack.c		takes a profile's events as they come, and sends each where it goes
//	records.c	events as perf's records
//	calls.c		allocations and frees, which are too many for a record each
//	section.c	stacks, and all else that perf has no place for, as entries of our section;
//			so do modules.c and events.c
//	selection.c	what a filtered file says of processes; so does tracing.c
//	fields.c	the numbers and strings that entries are made of
//	naming.c	the names of the frames
//	file.c		the two compressed streams, and the header around them
//	features.c	the sections that perf itself defines
//	segments.c	one writer after another, for a recorder that never stops
//	folder.c	the files of those segments; sync.c puts them on the disk
//
// Encoders add to buffers whose failure sticks. It is noticed when the buffers are written.
#pragma once

#include <unspool/pack.h>

#include "model/sink.h"
#include "profile/privacy.h"
#include "sink/pack/selection.h"
#include "source/packed/reader.h"

// What perf's records and feature sections have room for.
#define LONGEST_PATH 4095
#define LONGEST_BUILD_ID 20

#define NEEDS_OF_PACKING (NEED_STACKS | NEED_FULL_SYMBOLS | NEED_DATA | NEED_LABELS)

struct packed_file {
	int fd;
	bool is_compressed; // its records, that is
	uint64_t size;
	uint64_t data_offset;
	size_t attr_room; // how many attrs fit before the data
	struct ZSTD_CCtx_s *record_stream, *entry_stream;
	struct text records, entries;	    // not yet compressed
	uint64_t record_bytes, entry_bytes; // that have been, as they were before
	uint64_t events, frames;	    // that a reader will have to pay for
	struct text section;		    // compressed, as far as it goes
	size_t journaled;		    // how much of that is among the records already
	// The start of a long section waits in this temporary file, and `section` has the rest.
	int spill_fd;
	uint64_t spilled;
	struct text out; // on its way to the file
};

struct written_module {
	uint32_t number; // in the file, plus one; 0 if it is not there yet
	bool has_outcome;
	struct build_id build_id;
};

// What a sample's record has no field for. It has no padding, so it is hashed as bytes.
struct written_detail {
	uint64_t stack_start, stack_reached, count;
	struct task_names names;
	int32_t machine;
	uint32_t flags, data, labels;
};

struct packed_section {
	struct strings strings;
	struct text entry;		    // the body of the one being made
	VEC(struct written_module) modules; // by id
	uint32_t module_count;
	size_t frames, stacks, counters, clock_steps; // written so far
	VEC(uint32_t)
	counter_numbers; // By the input's index, each is plus one, or 0 if not written.
	VEC(struct written_detail) details;
	struct table detail_table;
	uint32_t last_detail; // The next sample is likely to have this one too.
	// The file has this many ahead of those that are still remembered.
	size_t forgotten_stacks, forgotten_details;
	uint64_t last_event_position;
};

// A sample that stands for all allocations from one place in a run of calls.
// All that a site's sample says, but for its time, block and weight. It has no padding.
struct site_key {
	int32_t pid, tid, cpu;
	uint32_t type_and_mode;
	uint64_t stream_id, ip;
};

struct written_site {
	struct site_key key;
	uint64_t hash, weight;
	size_t weight_at; // The file's records have the weight at this offset.
};

// The run of an allocator's calls that has not ended yet.
struct packed_calls {
	struct text list;
	VEC(struct written_site) sites;
	struct table site_table;
	uint64_t frames; // The stacks of its calls have so many in all.
	// These are of the last call.
	int32_t pid, tid;
	uint64_t time, address;
};

struct packed_naming {
	struct pool *helper; // keeps slow debug files from holding up a live recording
	size_t frames_listed;
	VEC(uint32_t) postponed; // frames to try again at the end
	size_t next_retry;	 // This is an index into those.
	bool is_ending;
	VEC(struct naming_job *) jobs;
};

// A segment tells only of its own time, and its input counts from the recorder's start.
struct packed_earlier {
	uint64_t lost;
	VEC(struct throttling) throttling; // There is one for each event type, or none.
	uint64_t
		unwritten; // These samples did not reach the disk, and count as the segment's loss.
	uint64_t date;	   // The segment began so many seconds after 1970.
};

struct packed_writer {
	struct sink sink;
	FILE *out;
	int temporary; // This stands in for an `out` that cannot seek, and is otherwise -1.
	struct unspool_pack_result *result;
	const struct profile *profile;
	const struct input *input;
	const struct packed_earlier *earlier; // This is NULL unless the file is a segment.
	bool is_live, has_begun;
	bool keeps_frees;	// The file then has no leaks, which its reader makes from them.
	uint64_t common_fields; // of all samples
	uint64_t record_count, sample_count;
	uint64_t last_tick;		      // its time; 0 if there was none
	uint64_t trace_bytes, opaque_samples; // that could not be carried over
	struct packed_file file;
	struct packed_section section;
	struct packed_calls calls;
	struct packed_naming naming;
	struct packed_selection selection;
};

static inline void add_u16(struct text *out, uint16_t value)
{
	text_add(out, &value, sizeof value);
}

static inline void add_u32(struct text *out, uint32_t value)
{
	text_add(out, &value, sizeof value);
}

static inline void add_u64(struct text *out, uint64_t value)
{
	text_add(out, &value, sizeof value);
}

// pack.c

// It takes one input, and fills in `result` at the end.
struct unspool_error *pack_sink_new(uint64_t flags, bool is_live, FILE *out,
				    struct unspool_pack_result *result, struct sink **sink)
	MUST_CHECK;

// Writes an event other than a sample as a record, as an entry, or as both.
void packed_write_event(struct packed_writer *writer, const struct event *event);

// records.c

void packed_settle_fields(struct packed_writer *writer);
// There is one for each event type, and never none. The id of each is its index plus one.
size_t packed_attr_count(const struct packed_writer *writer);
void packed_add_attr(const struct packed_writer *writer, uint32_t index, struct text *out);
// Starts a record. Its offset in `out` goes to packed_end_record(), which fills in its size.
size_t packed_start_record(struct text *out, uint32_t type, uint16_t misc);
void packed_end_record(struct text *out, size_t start);
// Returns the offset of its weight in the file's records.
size_t packed_add_sample(struct packed_writer *writer, const struct observed_sample *sample,
			 uint64_t stream_id);
// The list is padded to at least `room` bytes.
void packed_add_call_list(struct packed_writer *writer, size_t room);

enum record_fit {
	FITS_NO_RECORD,
	FITS_ROUGHLY, // well enough for other tools
	FITS_EXACTLY,
};

// Adds the record that comes closest to an event other than a sample.
enum record_fit packed_add_record(struct packed_writer *writer, const struct event *event);

// calls.c

void packed_add_allocation(struct packed_writer *writer, const struct observed_sample *sample,
			   uint64_t stream_id);
void packed_add_free(struct packed_writer *writer, const struct event *event);
// This has to come before any other record or event, and before the records are written out.
void packed_end_calls(struct packed_writer *writer);
void packed_calls_free(struct packed_calls *calls);

// section.c

// NULL if there is none.
const struct fact *packed_find_fact(const struct input *input, const char *key);
// What the file may hold of a fact; NULL if nothing. Accepts NULL.
const char *packed_fact_value(const struct packed_writer *writer, const struct fact *fact);
// Whether the file holds the recorded command's arguments and environment.
bool packed_keeps_arguments(const struct packed_writer *writer);
void packed_add_environment(struct packed_writer *writer);
// The origin, the facts and the event types. Later ones replace earlier ones.
void packed_add_description(struct packed_writer *writer);
// Those that are new in the input.
void packed_add_clock_steps(struct packed_writer *writer);
// The frames and stacks that are new in the profile, under the same numbers.
void packed_add_stacks(struct packed_writer *writer);
// The profile is about to number its stacks from 0 again.
void packed_forget_stacks(struct packed_section *section);
uint64_t packed_stream_id(struct packed_writer *writer, const struct observed_sample *sample);
void packed_add_names(struct packed_writer *writer, uint32_t frame, bool is_of_callee,
		      const struct symbolized *symbolized);
void packed_add_totals(struct packed_writer *writer);
// The input's damage and blind spots, once it has been read to its end.
void packed_add_evidence(struct packed_writer *writer);
void packed_section_free(struct packed_section *section);

// modules.c

// Gives the module an entry if it has none. NULL if memory ran out.
struct written_module *packed_add_module_entry(struct packed_writer *writer, uint32_t id);
// What became of the search for its file, which naming the frame at `offset` has settled.
void packed_add_outcome(struct packed_writer *writer, uint32_t id, uint64_t offset);

// events.c

// Those that are new in the input. A filtered file gets a counter only with its first reading.
void packed_add_counters(struct packed_writer *writer);
// `position` is how many records come before the event.
void packed_add_event(struct packed_writer *writer, const struct event *event, uint64_t position,
		      bool replaces_record);

// naming.c

// Adds the names that have been found by now, and starts on the frames that are new.
bool packed_name_in_background(struct packed_writer *writer) MUST_CHECK;
bool packed_name_the_rest(struct packed_writer *writer) MUST_CHECK;
void packed_naming_free(struct packed_writer *writer);

// file.c

// Writes the header of an unfinished file.
struct unspool_error *packed_begin_file(struct packed_writer *writer) MUST_CHECK;
// Writes the records so far; if live, also the entries, so that the file can be read as it stands.
struct unspool_error *packed_flush_file(struct packed_writer *writer) MUST_CHECK;
struct unspool_error *packed_finish_file(struct packed_writer *writer) MUST_CHECK;
void packed_file_free(struct packed_file *file);

// The most bytes of records that are compressed at a time. Readers get a buffer several times that.
#define PACKED_CHUNK_SIZE (128 * KIB)
#define PACKED_LEVEL 3

// features.c

// Adds the section for one of perf's features; nothing if we have none.
void packed_add_feature(const struct packed_writer *writer, unsigned number, struct text *out);
