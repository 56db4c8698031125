// FreeBSD's hwpmc logs: what the files of this folder share.
//
// Opening reads the headers (header.c) and scans all records (reader.c) for the counters
// (counters.c) and for where the runs of ordered records are. Reading merges those runs, and turns
// each record into events (sample.c, records.c).
#pragma once

#include "model/input.h"
#include "source/merge/runs.h"

#define RECORD_MAGIC 0xee
#define OLD_HEADER_SIZE 12 // of ABI 3
#define HEADER_SIZE 16

// As ABI 9 and later number them.
enum pmclog_type {
	PMCLOG_DROPNOTIFY = 2,
	PMCLOG_INITIALIZE = 3,
	PMCLOG_PCSAMPLE = 4,
	PMCLOG_PMCALLOCATE = 5,
	PMCLOG_PMCATTACH = 6,
	PMCLOG_PROCEXEC = 9,
	PMCLOG_PROCEXIT = 10,
	PMCLOG_PROCFORK = 11,
	PMCLOG_SYSEXIT = 12,
	PMCLOG_USERDATA = 13,
	PMCLOG_MAP_IN = 14,
	PMCLOG_MAP_OUT = 15,
	PMCLOG_CALLCHAIN = 16,
	PMCLOG_PMCALLOCATEDYN = 17,
	PMCLOG_THR_CREATE = 18,
	PMCLOG_THR_EXIT = 19,
	PMCLOG_PROC_CREATE = 20,
};

struct pmclog_record {
	enum pmclog_type type;
	uint32_t size; // 0 if there is no whole record
	uint64_t offset;
	uint64_t stamp;	   // the cycle counter, or seconds in ABI 3
	struct bytes body; // after the header
};

// One hardware counter on one CPU, or in one process.
struct pmc {
	uint32_t id, flags;
	uint32_t event_type; // of the input; NONE if there was no room for its event
	uint64_t rate;
};

// What the counters of one event have in common. There is one for each counter of the input.
struct pmclog_event {
	uint32_t class, code;
	uint32_t cpu; // of its first counter
	uint64_t rate;
	bool is_named;
};

// An event as the user asked `pmc record` for it.
struct pmclog_request {
	const char *name;
	uint64_t rate;
};

struct pmclog_process {
	int32_t pid;
	int32_t last_tid; // that it started; -1 if none is known
	bool is_named;
};

// An exec, the program, the run-time linker, and the thread's new name.
#define MAX_EVENTS_OF_A_RECORD 4

struct pmclog_reader {
	struct input *input;
	struct bytes file;
	bool swap;
	unsigned abi;
	unsigned width; // of an address; 0 until known
	uint32_t cpu_type;
	bool is_zen3, has_too_many_events;
	struct file_identity kernel_identity;

	// The cycle counter's reading at a known time, and nanoseconds per cycle times 2^48.
	uint64_t start_stamp, start_time, time_scale;

	struct sample blank_sample; // what all have in common; copying is quicker than clearing
	uint64_t kernel_start;	    // the lowest address of its files

	struct runs runs;
	VEC(struct pmc) pmcs;
	VEC(struct pmclog_event) events;
	VEC(struct pmclog_request) requests;
	VEC(struct pmclog_process) processes;
	struct pmclog_process spare_process;
	struct table pmc_table, event_table, process_table;

	struct event pending[MAX_EVENTS_OF_A_RECORD];
	unsigned pending_count, pending_taken;
};

// A 64-bit field is two words, the low one first, in either byte order.
static inline uint64_t take_word_pair(struct cursor *c)
{
	uint64_t low = take_u32(c);
	return low | (uint64_t)take_u32(c) << 32;
}

static inline uint64_t take_address(const struct pmclog_reader *reader, struct cursor *c)
{
	return reader->width == 4 ? take_u32(c) : take_word_pair(c);
}

// Inlined so that the record stays in registers: copying it through memory costs more than reading
// it.
static inline __attribute__((always_inline)) struct pmclog_record
pmclog_record_at(const struct pmclog_reader *reader, uint64_t offset)
{
	struct cursor c = cursor_at(reader->file, offset, reader->swap);
	bool is_old = unlikely(reader->abi == 3);
	uint32_t word = take_u32(&c), seconds = take_u32(&c);
	uint32_t type = word >> 16 & 0xff, size = word & 0xffff;
	// ABI 3's nanoseconds are cut too short to be of use.
	uint64_t stamp = is_old ? (take_u32(&c), seconds) : take_u64(&c);
	uint64_t body_size = (uint64_t)size - (is_old ? OLD_HEADER_SIZE : HEADER_SIZE);
	bool is_whole =
		!c.failed && body_size <= c.left && word >> 24 == RECORD_MAGIC && size % 4 == 0;
	return (struct pmclog_record){
		.type = type + (is_old && type < PMCLOG_INITIALIZE),
		.size = is_whole ? size : 0,
		.offset = offset,
		.stamp = stamp,
		.body = { c.at, is_whole ? body_size : 0 },
	};
}

static inline uint64_t pmclog_time(const struct pmclog_reader *reader, uint64_t stamp)
{
	if (unlikely(reader->abi == 3))
		return stamp * NS_PER_SECOND;
	__int128 cycles = (int64_t)(stamp - reader->start_stamp);
	return reader->start_time + (uint64_t)(cycles * reader->time_scale >> 48);
}

// reader.c

void pmclog_report_short(struct pmclog_reader *reader, const struct pmclog_record *record);

// header.c

bool pmclog_recognises(struct bytes head);
// `*offset` becomes that of the first record.
struct unspool_error *pmclog_read_header(struct pmclog_reader *reader, uint64_t *offset) MUST_CHECK;
// Takes the width of an address from a record that has one before a path, if it is not yet known.
void pmclog_guess_width(struct pmclog_reader *reader, const struct pmclog_record *record);
// Settles the width and the architecture.
void pmclog_settle_origin(struct pmclog_reader *reader);

// counters.c

// Applies a PMCALLOCATE or a PMCALLOCATEDYN. Leaves the cursor failed if it is too short.
void pmclog_allocate(struct pmclog_reader *reader, enum pmclog_type type, struct cursor *c);
// For a counter that the log never described. NULL if memory ran out.
const struct pmc *pmclog_add_unknown_pmc(struct pmclog_reader *reader, uint32_t id);
void pmclog_note_ibs(struct pmclog_reader *reader, uint32_t event_type, enum raw_kind kind);
// Gives the events the names that the file's header has for them.
void pmclog_match_requests(struct pmclog_reader *reader);

static inline const struct pmc *pmclog_pmc(struct pmclog_reader *reader, uint32_t id)
{
	table_for_each_match(index, &reader->pmc_table, hash_u64(id))
		if (likely(reader->pmcs.at[index].id == id))
			return &reader->pmcs.at[index];
	return pmclog_add_unknown_pmc(reader, id);
}

// sample.c

// For the scan: notes what kind of IBS data a CALLCHAIN has, and gives the bytes of its chain.
size_t pmclog_scan_sample(struct pmclog_reader *reader, struct bytes body);
// Takes a CALLCHAIN or a PCSAMPLE. False if there is no event to yield.
bool pmclog_sample_event(struct pmclog_reader *reader, const struct pmclog_record *record,
			 struct arena *arena, struct event *event);

// records.c

// Adds to `pending` what any other record says.
void pmclog_queue_events(struct pmclog_reader *reader, const struct pmclog_record *record);
void pmclog_queue_opening_events(struct pmclog_reader *reader);
