// Sysprof's captures: what the files of this folder share.
//
// Nothing in a capture has to come before its use, so opening scans all of it (scan.c) and then
// works out what the frames depend on: embedded files (files.c), the machine (metadata.c), who is
// who (tasks.c), containers' paths (mounts.c) and names (symbols.c). Reading merges the frames
// into time order, and turns each into events (samples.c, tasks.c, timeline.c).
#pragma once

#include "source/merge/runs.h"
#include "source/sysprof/frames.h"

#define SYSPROF_KERNEL_PATH "[kernel.kallsyms]"
#define SYSPROF_JIT_PATH "[jit]"
// Where the ids of JIT maps are moved to, two addresses apart: a caller is looked up one byte
// early.
#define SYSPROF_JIT_BASE UINT64_C(0xe000000100000000)

enum sysprof_event_type {
	EVENT_TYPE_SAMPLES,
	EVENT_TYPE_ALLOCATED,
	EVENT_TYPE_LEAKED,
	EVENT_TYPE_ENTERED,
	EVENT_TYPE_LEFT,
	SYSPROF_EVENT_TYPES,
};

struct sysprof_map {
	uint64_t time;
	uint64_t offset; // of its frame
	struct map map;	 // without the identity
	struct file_identity identity;
};

struct sysprof_overlay {
	uint64_t layer;
	const char *folder, *point;
};

// A process or a thread, over all that had its number.
struct sysprof_task {
	int32_t id;
	int32_t pid;	 // of a thread's process; -1 if unknown
	bool is_process; // some frame has its number for a pid
	bool is_sampled; // since it last started
	bool is_named;
	// These are its longest stacks that did not come from perf, once they are near a limit.
	uint16_t deepest[SYSPROF_EVENT_TYPES];
	uint64_t user_end;	      // of its highest map
	struct bytes first_command;   // of its earliest PROCESS frame
	uint64_t first_command_time;  //
	VEC(struct sysprof_map) maps; // by time
	size_t maps_passed;	      // by the merge
	size_t maps_guessed;	      // as far as fallbacks have gone
	VEC(uint64_t) births;	      // the times of the forks that made it
	VEC(struct sysprof_overlay) overlays;
	VEC(struct map) stray_code; // where the bundle has names but no frame has a map
};

struct sysprof_file {
	const char *path;
	bool is_whole;
	uint64_t offset; // of its first chunk
	VEC(struct bytes) chunks;
	struct bytes contents; // on the heap, once it has been asked for
};

struct sysprof_jit_name {
	uint64_t id;
	const char *name;
};

struct sysprof_counter {
	uint32_t id;
	bool is_real;
};

struct sysprof_reader {
	struct input *input;
	struct bytes file;
	bool swap;
	struct runs runs;
	uint32_t event_types[SYSPROF_EVENT_TYPES]; // of the input; NONE if the capture has no such
						   // frame
	bool has_version; // as Sysprof 45 and later record it
	bool has_old_metadata;
	enum arch arch_of_registers;
	uint32_t stack_dump_size; // the largest
	uint64_t may_expand;	  // bytes, of the embedded files that are still to be read

	VEC(struct sysprof_task) tasks;
	VEC(struct sysprof_file) files;
	VEC(struct sysprof_jit_name) jit_names;
	VEC(struct sysprof_counter) counters; // as the input numbers them
	struct table task_table, file_table, jit_table, counter_table;

	// One frame can make several events. Samples are never queued, since they point into the
	// arena of the call that yields them: their frame is read once more instead.
	struct sysprof_frame frame;
	uint64_t frame_offset;
	bool repeats_frame;
	VEC(struct event) pending;
	size_t pending_taken;
};

// The next frame in time order; false at the end.
static inline bool sysprof_next_frame(struct sysprof_reader *reader, struct sysprof_frame *frame,
				      uint64_t *offset)
{
	const struct run *run = runs_first(&reader->runs);
	if (unlikely(!run))
		return false;
	*offset = run->offset;
	*frame = sysprof_frame_at(cursor_at(reader->file, *offset, reader->swap));
	struct cursor next = cursor_at(reader->file, *offset + frame->size + 8, reader->swap);
	runs_step(&reader->runs, frame->size, sysprof_take_time(&next));
	return frame->size; // 0 only if the file has changed under us
}

static inline void sysprof_start_event(struct event *event, enum event_kind kind,
				       const struct sysprof_frame *frame)
{
	event_start(event, kind);
	event->pid = event->tid = frame->pid;
	event->cpu = frame->cpu;
	event->time = frame->time;
}

// What a queued event points to has to live as long as the input.
static inline void sysprof_queue(struct sysprof_reader *reader, const struct event *event)
{
	(void)vec_push(&reader->pending, *event);
}

// Functions that take a frame leave its body failed if it is too short for what it claims to hold.

// scan.c

struct unspool_error *sysprof_scan(struct sysprof_reader *reader) MUST_CHECK;
void sysprof_report_short_frame(struct sysprof_reader *reader, const struct sysprof_frame *frame,
				uint64_t offset);

// files.c

void sysprof_note_chunk(struct sysprof_reader *reader, struct sysprof_frame *frame,
			uint64_t offset);
// The earliest copy of an embedded file, or of that path with ".gz"; NULL if there is none.
struct sysprof_file *sysprof_find_file(struct sysprof_reader *reader, const char *path);
// Expanded, and valid until the input is closed. Nothing if `file` is NULL or damaged.
struct bytes sysprof_contents(struct sysprof_reader *reader, struct sysprof_file *file);
// For a file that is not needed again. Accepts NULL.
void sysprof_drop_contents(struct sysprof_file *file);
void sysprof_free_files(struct sysprof_reader *reader);

// metadata.c

void sysprof_note_metadata(struct sysprof_reader *reader, struct sysprof_frame *frame);
void sysprof_describe_machine(struct sysprof_reader *reader);

// tasks.c

// Made if it is new; NULL if memory ran out. Holds until the next is made.
struct sysprof_task *sysprof_add_task(struct sysprof_reader *reader, int32_t id);

static inline struct sysprof_task *sysprof_find_task(const struct sysprof_reader *reader,
						     int32_t id)
{
	table_for_each_match(index, &reader->task_table, hash_u64(id))
		if (likely(reader->tasks.at[index].id == id))
			return &reader->tasks.at[index];
	return NULL;
}

void sysprof_note_thread(struct sysprof_reader *reader, int32_t pid, int32_t tid);
// Takes a MAP, PROCESS, FORK or EXIT.
void sysprof_note_task_frame(struct sysprof_reader *reader, struct sysprof_frame *frame,
			     uint64_t offset);
bool sysprof_sort_tasks(struct sysprof_reader *reader) MUST_CHECK;
void sysprof_queue_task_frame(struct sysprof_reader *reader, struct sysprof_frame *frame,
			      uint64_t offset);
// Queues what a process's first sample may need, but the capture tells only later.
void sysprof_queue_fallbacks(struct sysprof_reader *reader, struct sysprof_task *process,
			     const struct sysprof_frame *sample);
void sysprof_free_tasks(struct sysprof_reader *reader);

// mounts.c

void sysprof_note_overlay(struct sysprof_reader *reader, struct sysprof_frame *frame);
// Gives each map of a container the paths of its file on the host. False if memory ran out.
bool sysprof_translate_paths(struct sysprof_reader *reader) MUST_CHECK;

// symbols.c

void sysprof_note_jit_map(struct sysprof_reader *reader, struct sysprof_frame *frame);
// Where a chain's entry is moved to, if it is the id of a JIT name; else the entry itself.
uint64_t sysprof_jit_address(const struct sysprof_reader *reader, uint64_t entry);
// Hands the bundled and the JIT names to the input's origin. False if memory ran out.
bool sysprof_carry_symbols(struct sysprof_reader *reader) MUST_CHECK;

// samples.c

// Takes a SAMPLE, TRACE, ALLOCATION or STACK_USER.
void sysprof_note_sample(struct sysprof_reader *reader, struct sysprof_frame *frame);
// False if it makes neither a sample nor a free.
bool sysprof_sample_event(struct sysprof_reader *reader, struct sysprof_frame *frame,
			  struct arena *arena, struct event *event);
// Makes the input's event types, of the kinds of samples that were noted. False if memory ran out.
bool sysprof_make_event_types(struct sysprof_reader *reader) MUST_CHECK;

// timeline.c

void sysprof_note_counters(struct sysprof_reader *reader, struct sysprof_frame *frame);
// Takes a CTRDEF or a CTRSET.
void sysprof_queue_readings(struct sysprof_reader *reader, struct sysprof_frame *frame);
// Takes a MARK, LOG or DBUS_MESSAGE. False if it makes no mark.
bool sysprof_mark_event(struct sysprof_reader *reader, struct sysprof_frame *frame,
			struct arena *arena, struct event *event);
