// A jitdump file: the code that a runtime generated, each piece with its name, its address and the
// time from which it was there, and perhaps its source lines and unwind rules. Once parsed, any
// number of threads may look up.
//
// Addresses get reused, so each piece of code also has an offset that is its alone: where it would
// be if all were laid end to end.
#pragma once

#include <stdatomic.h>

#include "base/table.h"
#include "base/vec.h"
#include "binary/binary.h"

struct jit_code {
	uint64_t offset;
	// Positions in the file; 0 for what it does not have.
	uint64_t name_at, bytes_at, lines_at, rules_at;
	uint32_t size;
	_Atomic(struct binary *) binary; // made on first use
	_Atomic(struct jit_lines *) lines;
	// These are for whoever compares the code with the living process's.
	_Atomic uint64_t seen_at; // The process still had it then.
	atomic_bool is_out_of_sight;
};

// From `time` on, the code that has `offset` is at `address`.
struct jit_placement {
	uint64_t time, address, offset, size;
};

// The placements that touch one block of addresses.
struct jit_block {
	uint64_t number;
	uint32_t first, count;
};

struct jitdump {
	struct bytes file;
	bool swap;
	bool counts_cycles; // its times are the CPU's cycle counter, and not CLOCK_MONOTONIC
	bool is_from_v8;
	uint32_t machine;	 // an ELF e_machine
	enum arch recorded_arch; // for the caller to set, since CPython 3.13 gives no machine
	uint64_t opened;	 // about when the file was; 0 if unknown
	const char *damage;	 // what ended the reading early, at `end`; NULL if nothing did

	uint64_t unix_time; // It was opened then. Only V8 tells, so this may be 0.
	// A runtime buffers its records, so the file tells of nothing later than this.
	uint64_t last_time;

	// Where the records that are not in this one start, in the file and among the offsets.
	uint64_t end, end_offset;
	uint64_t last_offset;	    // The newest code has this, and may be in an earlier part.
	VEC(struct jit_code) codes; // by offset
	VEC(struct jit_placement) placements; // block after block, and in each by time
	VEC(struct jit_block) blocks;
	struct table block_table;
};

// `file` has to outlive the dump. If `earlier` is not NULL, it was read from the same file when
// that was shorter, and this one has only what was added since.
void jitdump_parse(struct jitdump *dump, struct bytes file, const struct jitdump *earlier);
void jitdump_free(struct jitdump *dump);

// Whether the file stops short of what its runtime had to say.
static inline bool jitdump_is_cut(const struct jitdump *dump)
{
	return dump->end < dump->file.size;
}

// A search for what was at an address at some moment from `earliest` to `latest`.
struct jit_search {
	uint64_t address, earliest, latest;
	// What is found so far. Go on in earlier parts of the file until it is settled.
	struct jit_placement found; // its size is 0 if nothing is
	const struct jitdump *found_in;
	bool is_settled, is_contested;
	bool may_be_behind; // The caller sets this if records that are yet to come could matter.
};

void jitdump_search(const struct jitdump *dump, struct jit_search *search);
// NULL if the offset is in none.
struct jit_code *jitdump_code_at(const struct jitdump *dump, uint64_t offset);

static inline const char *jitdump_name_of(const struct jitdump *dump, const struct jit_code *code)
{
	return (const char *)dump->file.at + code->name_at;
}

// code.c

// Whether its runtime never frees it.
bool jitdump_is_permanent(const struct jitdump *dump, const struct jit_code *code);
// The source line of the instruction at `offset`; false if it has none.
bool jitdump_line_at(const struct jitdump *dump, struct jit_code *code, uint64_t offset,
		     struct source_frame *frame);
// The code and its unwind rules as a binary, whose addresses are the dump's offsets. The dump owns
// it. NULL if the bytes are not in the file.
struct binary *jitdump_binary_of(const struct jitdump *dump, struct jit_code *code);
