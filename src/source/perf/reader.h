// The state of a perf.data reader, and what its files offer each other.
//
//	header.c, features.c	what stands around the records
//	source.c		records out of files, pipes and zstd streams
//	order.c			records in time order
//	attr.c			events, and which one a record belongs to
//	sample.c, records.c	records as events, with maps.c, tool_records.c, deferred.c and
//				bpf_off_cpu.c
//	throttle.c		what the kernel's pauses cost
#pragma once

#include "model/input.h"
#include "source/merge/heap.h"
#include "source/perf/layout.h"

// The sums that an event's `struct throttling` is estimated from.
struct perf_pauses {
	uint64_t count;
	uint64_t timed, timed_ns;	// These are the pauses whose length is known.
	uint64_t overlong, overlong_ns; // These ended later than any tick.
	uint64_t rated;			// These are the pauses whose rate of samples is known.
	double rate_sum;
};

// What we need of a perf_event_attr. Attr N is counter N of the input.
struct perf_attr {
	uint32_t type;
	uint64_t config, sample_period, sample_type, read_format, flags;
	uint64_t branch_sample_type, user_register_mask;
	uint32_t stack_dump_size, clock;
	uint16_t max_stack;
	bool is_named;	       // by the file, rather than by us
	bool is_off_cpu;       // It is the event of `perf record --off-cpu`.
	bool has_short_period; // It is a clock that was asked for more than the kernel gives.
	// Where a record's time and id are: bytes from the start of a sample's body, and from the
	// end of any other record. -1 if it has none.
	int8_t sample_time_at, sample_id_at, trailer_time_at, trailer_id_at;
	uint8_t trailer_size;
	uint32_t group_size;	   // This includes the event itself, and is 0 unless it leads one.
	uint64_t nominal_interval; // Nanoseconds between samples, or 0 if the workload sets them.
	struct perf_pauses pauses;
};

static inline bool attr_flag(const struct perf_attr *attr, unsigned position)
{
	return attr->flags >> position & 1;
}

// One of the kernel's ids for an event: there is one for each CPU or thread.
struct perf_id {
	uint64_t id;
	uint32_t attr;
	int32_t machine; // the guest that it watches; 0 if none
};

struct perf_record {
	uint32_t type;
	uint16_t misc;
	struct cursor body; // what follows the header
	struct lease *lease;
	const char *file; // for messages
	uint64_t offset;  // in that file; of the compressed record, if it came out of one
};

// One file of records.
struct perf_source {
	struct stream *file;
	struct stream own_file;	  // unless it is the input's
	struct stream expanded;	  // what has come out of its compressed records
	struct ZSTD_DCtx_s *zstd; //
	struct bytes packed;	  // the rest of the current compressed record
	bool zstd_has_more;	  // even with nothing more going in
	uint64_t packed_offset;	  // of that record
	uint64_t promised_end;	  // where the header says that the records end; 0 if unknown
	bool ended;
};

// Neighbouring records whose times never fall.
struct perf_run {
	struct bytes records;
	struct lease *lease;
	const char *file;
	uint64_t offset;
	bool is_expanded;
};

struct perf_order {
	struct run_heap
		heap; // the state of each is a struct perf_run, and its offset a serial number
	struct perf_run open; // still growing, so not in the heap yet
	uint64_t open_first_time, open_last_time;
	uint64_t runs_made;
	uint64_t newest_time, newest_time_last_round;
	uint64_t release_up_to;
	const struct stream *crowded; // has too many records waiting, so the oldest go out of turn
	bool was_hurried;
	bool has_rounds, has_open_samples; // Open samples are those since the last round ended.
	bool closes_rounds;		   // The writer ends a round after all of its samples.
	struct lease *yielded;		   // of the record last given out
	struct lease *scanned;		   // the piece that the scan is in
	size_t source;			   // being scanned
};

struct perf_build_id {
	const char *path;
	int32_t machine;
	struct build_id id;
};

// The last value of a counter that samples carry along.
struct perf_reading {
	uint64_t id, value;
	int32_t tid;
};

// A sample that waits for the user half of its call chain.
struct perf_deferred {
	uint64_t time; // first, to be sorted by
	struct perf_record record;
	uint64_t cookie;
	bool has_rest;
	struct bytes rest; // of the chain, as it is in the file
	struct lease *rest_lease;
};

// The samples of one thread, or of one cookie where the records of user frames name no thread.
struct perf_deferred_list {
	uint64_t key;
	VEC(struct perf_deferred) samples;
};

struct perf_deferrals {
	VEC(struct perf_deferred_list) lists;
	struct table table;
	size_t waiting; // samples in all of the lists
	VEC(struct perf_deferred) ready;
	size_t yielded; // of those that are ready
};

#define PACE_SAMPLES 8

// The times of an event's last samples on one CPU, or in one thread, as a ring.
struct perf_pace {
	uint64_t key, count;
	uint64_t times[PACE_SAMPLES];
};

struct perf_open_pause {
	uint64_t stream, since;
};

struct perf_reader {
	struct input *input;
	bool swap, is_pipe;
	bool has_started; // a map or sample has been yielded, so the origin is settled
	bool has_finished;
	bool has_finished_init; // Only `perf record` itself says so, from version 5.19 on.

	VEC(struct perf_attr) attrs;
	size_t attrs_past_types; // those that no further EVENT_TYPE record can name
	VEC(struct perf_id) ids;
	struct table id_table;
	VEC(struct perf_build_id) build_ids;
	struct table build_id_table;
	struct bytes features[FEATURE_BITS]; // of a seekable file
	uint32_t branch_stack_depth;	     // that the CPU keeps; 0 if unknown
	const char *kernel_reference;	     // the symbol that the host's kernel map counts from
	uint64_t kernel_reference_address;

	struct perf_source *sources;
	size_t source_count;
	uint64_t expanded_bytes, records_taken; // of all sources
	struct perf_order order;

	// A sample that carries several counters is yielded once for each.
	struct perf_record group_record;
	struct cursor group_values;
	VEC(struct perf_reading) readings;
	struct table reading_table;

	struct perf_deferrals deferred;

	// Only with an event of `perf record --off-cpu`: the threads that are not a process's
	// first.
	bool has_off_cpu;
	VEC(uint64_t) threads;
	struct table thread_table;

	// Both are caches. An entry that is pushed out makes an estimate a little coarser.
	struct perf_pace paces[256];
	struct perf_open_pause pauses[1024];

	uint64_t lost_records, lost_samples, lost_sample_totals;
	uint64_t unknown_ids, unknown_id_bytes, first_unknown_id_offset;
};

// header.c

bool perf_recognises(struct bytes head);
// Reads all that is not a record, and leaves the input's stream at the first record.
struct unspool_error *perf_read_header(struct perf_reader *reader, uint64_t *promised_end);

// attr.c

// `attr` holds a perf_event_attr and nothing more; `ids` its ids. NULL if all is well, else why
// not.
const char *perf_add_attr(struct perf_reader *reader, struct cursor attr, struct cursor ids);
void perf_name_attr(struct perf_reader *reader, uint32_t attr, struct bytes name);
struct perf_id *perf_find_id(const struct perf_reader *reader, uint64_t id);
bool perf_add_id(struct perf_reader *reader, uint64_t id, uint32_t attr);
const struct perf_attr *perf_attr_by_id(const struct perf_reader *reader, uint32_t type,
					const struct cursor *body);
// Tells of the samples that had no attr, since the last call.
void perf_warn_of_unknown_ids(struct perf_reader *reader);

// The word at `at`, counted as struct perf_attr counts; 0 if there is none.
static inline uint64_t perf_word_at(const struct cursor *body, bool is_sample, int at)
{
	struct cursor c = cursor_at((struct bytes){ body->at, body->left },
				    is_sample ? (size_t)at : body->left - at, body->swap);
	return at < 0 ? 0 : take_u64(&c);
}

// The attr that lays out a kernel record; NULL if there is none.
static inline const struct perf_attr *perf_attr_of(const struct perf_reader *reader, uint32_t type,
						   const struct cursor *body)
{
	return reader->attrs.count == 1 ? reader->attrs.at : perf_attr_by_id(reader, type, body);
}

// 0 if the record has no time.
static inline uint64_t perf_time_of(const struct perf_reader *reader, uint32_t type,
				    const struct cursor *body)
{
	const struct perf_attr *attr = perf_attr_of(reader, type, body);
	bool is_sample = type == PERF_RECORD_SAMPLE;
	if (!attr)
		return 0;
	uint64_t time = perf_word_at(body, is_sample,
				     is_sample ? attr->sample_time_at : attr->trailer_time_at);
	return time == UINT64_MAX ? 0 : time;
}

// Each header says where the next is, so without a guess we would wait for each in turn. `size` is
// that of the last record. Small ones are read nearly whole, and of large ones only the start.
static inline void perf_prefetch_records(struct bytes rest, size_t size)
{
	if (size < KIB)
		prefetch_range(rest.at + MIN(rest.size, 2 * KIB), size);
	else
		prefetch_range(rest.at + MIN(rest.size, 3 * size), 1);
}

// event_names.c

// What perf would call the event; a copy that lives as long as the input.
const char *perf_default_name(struct input *input, const struct perf_attr *attr);

// features.c

// False if the section is damaged. Its bytes need not outlive the call.
bool perf_read_feature(struct perf_reader *reader, uint64_t number, struct cursor section);
// `entry` is the body of a build id record. NULL if it is damaged or names no id.
const struct perf_build_id *perf_add_build_id(struct perf_reader *reader, uint16_t misc,
					      struct cursor entry);
const struct build_id *perf_find_build_id(const struct perf_reader *reader, int32_t machine,
					  const char *path);

// simpleperf.c

void perf_read_simpleperf_meta(struct perf_reader *reader, struct cursor *section);
void perf_read_simpleperf_files(struct perf_reader *reader, struct cursor *section);

// source.c

struct unspool_error *perf_open_sources(struct perf_reader *reader, uint64_t promised_end);
void perf_close_sources(struct perf_reader *reader);
// The next record in file order, never a compressed one; false at the end. Its body includes any
// bytes that follow outside the size in its header.
bool perf_source_next(struct perf_reader *reader, struct perf_source *source,
		      struct perf_record *record);

// bpf_off_cpu.c

// Takes the attr for that of `perf record --off-cpu`, if it is of the right type.
void perf_note_off_cpu_attr(struct perf_reader *reader, uint32_t attr);
void perf_note_off_cpu_thread(struct perf_reader *reader, int32_t pid, int32_t tid);
// Takes a sample of that attr, or one that has the time of a total. False if it is too short.
bool perf_mend_off_cpu_sample(struct perf_reader *reader, struct arena *arena, struct event *event);

// throttle.c

// Reads the feature section that lists the groups of events. False if it is damaged.
bool perf_read_groups(struct perf_reader *reader, struct cursor section);
// Takes each sample of an event that has no nominal interval.
void perf_note_pace(struct perf_reader *reader, const struct event *event);
// Takes the body of a THROTTLE or UNTHROTTLE. `event` has what its trailer says.
void perf_note_throttle(struct perf_reader *reader, uint32_t type, struct cursor *body,
			const struct event *event);

// order.c

// The next record in time order; false at the end.
bool perf_next_record(struct perf_reader *reader, struct perf_record *record);
void perf_order_free(struct perf_order *order);

// These return false if the record makes no event.

// sample.c
bool perf_sample_event(struct perf_reader *reader, const struct perf_record *record,
		       struct arena *arena, struct event *event);
bool perf_next_group_event(struct perf_reader *reader, struct arena *arena, struct event *event);
// Parses a sample record, no more. `*values` gets the counters that it carries.
bool perf_parse_sample(struct perf_reader *reader, const struct perf_record *record,
		       struct arena *arena, struct event *event, struct cursor *values);

// deferred.c
// Holds the sample back if its chain is incomplete.
bool perf_defer_sample(struct perf_reader *reader, const struct perf_record *record,
		       const struct event *event);
// Readies the held samples of the thread that `record` has the user frames of.
void perf_complete_deferred(struct perf_reader *reader, const struct perf_record *record,
			    int32_t tid);
// Readies all held samples, as they are.
void perf_abandon_deferred(struct perf_deferrals *deferred);
// Takes the next sample that is ready, of which there is one.
bool perf_next_deferred_event(struct perf_reader *reader, struct arena *arena, struct event *event);
void perf_deferred_free(struct perf_deferrals *deferred);

// records.c
bool perf_kernel_record_event(struct perf_reader *reader, const struct perf_record *record,
			      struct arena *arena, struct event *event);
enum cpu_mode perf_cpu_mode(uint16_t misc);

// maps.c; `body` is without the trailer
bool perf_map_event(struct perf_reader *reader, const struct perf_record *record,
		    struct cursor *body, struct arena *arena, struct event *event);
bool perf_ksymbol_event(struct cursor *body, struct event *event);

// tool_records.c
bool perf_tool_record_event(struct perf_reader *reader, const struct perf_record *record,
			    struct arena *arena, struct event *event);
