// The state of a reader of packed recordings, and what its files offer each other.
//
//	reader.c	finds the section, and joins it with perf's records
//	entries.c	the section's entries
//	events.c	those of them that are events
//	calls.c		allocations and frees
//	version_1.c	what the first version of the format leaves unsaid
#pragma once

#include "source/packed/layout.h"
#include "source/perf/reader.h"

// An event that no record of perf's can say exactly.
struct packed_event {
	uint64_t position;    // how many records come before it
	bool replaces_record; // the next one, which is there for other tools
	struct event event;
};

// What a sample's record has no field for.
struct packed_detail {
	struct sample_detail of_sample;
	int32_t machine;
	bool lacks_ip, was_unwound;
};

struct packed_total {
	uint64_t samples, period;
};

// A run of an allocator's calls.
struct packed_run {
	VEC(struct event) sites; // These are its samples.
	struct arena chains;
	size_t site_bytes;
	struct cursor list; // These calls are still to come.
	const char *file;
	uint64_t offset, frames_left;
	// These are of the last call.
	int32_t pid, tid;
	uint64_t time, address;
};

struct packed_reader {
	struct perf_reader perf; // first, so that it is the input's reader too
	bool is_plain;		 // the section is lost, and this is a perf.data like any other
	uint32_t version;
	bool is_from_folded;	       // Only version 1 says so.
	struct damage original_damage; // This is the part of the input's that came with the file.
	struct text expanded;	       // the entries, which the strings point into
	VEC(const char *) strings;
	// These have the file's numbers. What they point to is in `arena`.
	VEC(struct resolved_frame) frames;
	VEC(const struct resolved_frame *) stacks;
	VEC(const struct packed_detail *) details;
	struct arena arena;
	VEC(struct packed_event) events;
	VEC(struct packed_total) totals; // by event type, as the original counted them
	bool has_totals;
	uint64_t records_read;
	size_t events_read, facts_read;
	bool skips_next_record;
	struct packed_run run;
};

// entries.c

// Reads all whole entries of `expanded`. False at a damaged one; `*is_cut` if the last one is not
// all there.
bool packed_read_entries(struct packed_reader *reader, bool *is_cut);
void packed_free_entries(struct packed_reader *reader);

// These fail the cursor on damage. NULL stands for no string, and the second makes it "".
const char *packed_take_string(const struct packed_reader *reader, struct cursor *c);
const char *packed_take_text(const struct packed_reader *reader, struct cursor *c);
struct build_id packed_take_build_id(struct cursor *c);

// events.c

// False if the entry is damaged, or memory ran out.
bool packed_read_event(struct packed_reader *reader, struct cursor *c);

// calls.c

void packed_keep_site(struct packed_run *run, const struct perf_record *record, struct event site);
// No other record may be read while the run's list has calls left.
void packed_start_calls(struct packed_reader *reader, const struct perf_record *record);
// False if the list is damaged, which empties it.
bool packed_next_call(struct packed_reader *reader, struct arena *arena, struct event *event);
// The records have ended at `offset`.
void packed_end_run(struct packed_reader *reader, uint64_t offset);
void packed_run_free(struct packed_run *run);

// version_1.c

// Works out what later versions state, once all entries have been read.
void packed_upgrade_version_1(struct packed_reader *reader);
