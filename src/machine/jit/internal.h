// What the files of this folder share.
#pragma once

#include <sys/stat.h>

#include "binary/jit/dump.h"
#include "machine/jit/jit.h"
#include "machine/kernel/kernel.h"

// An address that was sampled while its dump was behind. See pending.c.
struct pending_place {
	uint64_t address, earliest,
		latest; // The times are those of its samples, by the dump's clock.
	// The address had its first place at `since`, and has had `total` samples in all of them.
	uint64_t since, total;
	uint64_t room;	// It takes so many more.
	uint64_t guess; // The dump had the code with this offset there, or UINT64_MAX for none.
	uint64_t twin; // Code that unwinds in the same way has this offset, or UINT64_MAX for none.
	struct module *memory;
};

struct jit_dump_file {
	struct jit_dump_file *earlier; // of the same process
	struct module *module;
	uint64_t announced; // 0 if that was before the recording

	struct once once;
	char *path; // NULL if it was not found
	int fd; // It is held while the process lives, since the path may go with that. Else it is
		// -1.
	bool knows_clock_offset;
	int64_t clock_offset; // The process's clock is this far ahead of the kernel's.
	pthread_mutex_t lock;
	_Atomic(struct jit_dump_part *) part; // the one read last
	_Atomic uint64_t read_at;	      // by CLOCK_MONOTONIC
	atomic_bool is_open;		      // Its runtime may yet add to it.
	atomic_bool has_noted_clocks, has_noted_cut;

	pthread_mutex_t pending_lock;
	uint64_t dropped_places; // They came before those of `pending`, and keep their offsets.
	VEC(struct pending_place) pending;
	struct table pending_table; // It has the newest place of each address and guess.
};

// Whether the recording is still being made, as far as we can tell.
static inline bool jit_is_live(const struct jit *jit)
{
	return !jit->kernel->origin->finished;
}

// Only our own recorder has the ticks at which the files of dead processes are closed.
static inline bool jit_may_hold_files(const struct jit *jit)
{
	return jit_is_live(jit) && jit->kernel->origin->recorder == RECORDER_UNSPOOL;
}

// files.c. The caller frees the paths, which are NULL if there is no such file.

bool jit_process_lives(const struct jit *jit);
// `*is_given` says that the user pointed to it, by a search folder or a root.
char *jit_locate_map(const struct jit *jit, bool *is_given);
char *jit_locate_dump(const struct jit *jit, const char *recorded_path);
// What shows that a map is not the process's own, as the rest of a sentence; NULL if nothing does.
const char *jit_fault_of_map(const struct jit *jit, const struct stat *status, bool is_given);

// map.c

void jit_read_map(struct jit *jit);
// Reads what has been written since.
void jit_read_map_on(struct jit *jit);
// Lets go of the file, once its process is gone.
void jit_close_map(struct jit *jit);
// False if no line covers the address. If the lines disagree, the symbol gets no name.
bool jit_name_in_map(struct jit *jit, uint64_t address, struct symbol *symbol);
void jit_free_map(struct jit *jit);

// dump_file.c

void dump_file_free(struct jit_dump_file *file);
// Reads what has been written since.
void dump_file_read_on(struct jit_dump_file *file);
// The same for the last time, once its process is gone.
void dump_file_finish(struct jit_dump_file *file);
// The part that was read last; NULL if there is none.
const struct jitdump *dump_file_latest(const struct jit_dump_file *file);
void dump_file_search(const struct jit_dump_file *file, struct jit_search *search);
// Searches at a time of the recording, which is 0 if it is unknown.
struct jit_search dump_file_search_at(struct jit_dump_file *file, uint64_t address, uint64_t time);
// Whether the process is seen to have the code that was found, at the search's time or later.
bool dump_file_still_has(const struct jit_dump_file *file, const struct jit_search *search);
// Drops a result that is in doubt. `time` is the one that was searched at.
void dump_file_judge(struct jit_dump_file *file, uint64_t time, struct jit_search *search);
struct jit_code *dump_file_code_at(const struct jit_dump_file *file, uint64_t offset,
				   const struct jitdump **dump);

// pending.c

// Pending places have offsets from here on, which no dump's code reaches.
#define FIRST_PENDING_OFFSET (UINT64_C(1) << 56)

static inline bool is_pending_offset(uint64_t offset)
{
	return offset >= FIRST_PENDING_OFFSET;
}

// Maps the one address of `search`, which is in `memory`. False if memory ran out.
bool pending_mapping(struct jit_dump_file *file, struct module *memory,
		     const struct jit_search *search, struct mapping *found);
// This is for when all of their frames have been named.
void pending_drop_places(struct jit_dump_file *file);
bool pending_place_at(struct jit_dump_file *file, uint64_t offset, struct pending_place *copy);
// The offset whose bytes and unwind rules stand in for those of a pending one.
bool pending_twin_of(struct jit_dump_file *file, uint64_t offset, uint64_t *twin);
// Whether the dump has caught up with the place, which then takes no more samples.
bool pending_settle(struct jit_dump_file *file, uint64_t offset);
