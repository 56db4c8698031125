// One recording, in any format, as a description and a sequence of events.
#pragma once

#include "base/arch.h"
#include "base/notify.h"
#include "base/stream.h"
#include "base/strings.h"
#include "model/clock.h"
#include "model/event.h"
#include "model/evidence.h"
#include "model/name_table.h"

enum weight_unit {
	UNIT_COUNT,
	UNIT_NANOSECONDS,
	UNIT_BYTES,
};

// What a sample's `raw` bytes are.
enum raw_kind {
	RAW_OPAQUE,
	RAW_TRACEPOINT, // The tracing data has its layout, under the id `tracepoint`.
	RAW_IBS_FETCH,	// These two are AMD's registers: see source/ibs.h.
	RAW_IBS_OP,	//
};

enum heap_role {
	HEAP_NONE,
	HEAP_ALLOCATED,
	HEAP_LEAKED, // Its samples are those allocations that were not freed, once more.
};

// Something that was sampled. The command line and perf call it an event.
struct event_type {
	const char *name;
	enum weight_unit unit;
	enum raw_kind raw_kind;
	uint64_t tracepoint;
	uint32_t stack_dump_size; // The recorder asked for dumps of this size.
	bool has_stacks;	  // Its samples have stacks in some form.
	bool counts_switches;	  // A sample means that its thread is leaving the CPU.
	bool is_per_cpu;	  // Its recorder counts and reports it apart on each CPU.
	uint64_t samples, period; // These add up the sample records read so far.
	uint8_t modes;		  // These are `enum sampled_modes`.
	struct throttling throttling;
	const char *noun; // This is what it counts, such as "instruction". NULL means "sample".
	// It only weighs another type's samples in another way, so it is left out unless asked for.
	bool is_redundant;
	bool is_derived;	 // A transform makes it from the recorded ones.
	bool has_switch_records; // It also tells when each thread leaves and enters a CPU.
	uint8_t heap_role;	 // This is an `enum heap_role`.
	// Each sample's `data_address` is a block that an EVENT_FREE may end. The input then leaves
	// its type of leaks empty, for a transform to fill.
	bool has_frees;
	// Unless this is 0, allocations were sampled once in so many bytes, on average. Above 1,
	// their counts and weights are estimates.
	uint64_t sampling_bytes;
	// The recording has weights and does not say how many samples they stand for.
	bool has_no_counts;
	// A weight of 1 stands for ten to this power, so that fractions keep their exact shares.
	int16_t weight_exponent;
	uint64_t declared_weight; // This is the sum of all weights if the reader knows it ahead, or
				  // 0.
};

// A quantity that is read now and then, such as memory in use.
struct counter {
	const char *category, *name, *description;
};

// A fact about the recording that matters only to people. `key` is a JSON key: lower case, with
// underscores.
struct fact {
	const char *key, *value;
	const char *public_value; // This is `value` without what may be secret. It may be NULL.
};

// This fact says which runtimes were left with native frames, and why.
#define FACT_UNREAD_RUNTIMES "unread_runtimes"

struct embedded_symbol {
	uint64_t offset, size; // These count as the maps of its file do.
	const char *name;
};

// Names that the recording itself holds for a file, used where the file gives none.
struct embedded_symbols {
	const char *path;
	VEC(struct embedded_symbol) symbols;
	const struct host_paths *host_paths; // These are the same as in its maps.
	int32_t pid; // Unless this is 0, they hold only for this process's anonymous memory.
	// They were read from the very file that ran, so they overrule a file that disagrees.
	bool is_trusted;
};

// From a CPU's cycle counter to the recording's time, as Linux's perf_event_mmap_page has it.
struct cycle_scale {
	uint64_t shift, multiplier, zero; // The multiplier is 0 if it is unknown.
	uint64_t base, mask;		  // These are 0 unless it is narrower than 64 bits.
};

// What made a recording, as far as advice on making a better one depends on it.
enum recorder_kind {
	RECORDER_UNKNOWN,
	RECORDER_PERF,
	RECORDER_UNSPOOL,
	RECORDER_SYSPROF,
	RECORDER_HWPMC,
};

// Where a recording was made, as far as it tells. Settled before the first map or sample is read.
struct origin {
	enum recorder_kind recorder;
	enum arch arch;
	bool big_endian;
	bool is_freebsd;
	bool lists_data_as_code;   // Its maps do not say which of them are executable.
	bool is_of_some_processes; // Those were asked for, and a copy must not name any others.
	bool has_no_commands;	   // The names of its processes are not those of programs.
	const char *hostname, *kernel_release; // Each may be NULL.
	struct bytes kallsyms;		       // This is a copy that came with the recording.
	struct kallsyms *live_kallsyms;	       // A live recording has this instead, and owns it.
	// When its file was made and last written, in nanoseconds since 1970; 0 for a pipe.
	uint64_t began, finished;
	bool has_own_clock; // Its times are not CLOCK_MONOTONIC's.
	struct recording_clock clock;
	struct unix_span recorded; // Each end is 0 unless it is known before the samples are read.
	struct cycle_scale cycles;
	const char *kcore_folder; // `perf record --kcore` makes this. It may be NULL.
	VEC(struct embedded_symbols) embedded;
	bool has_resolved_stacks; // Its frames come with their modules, so no map places them.
	bool has_whole_chains;	  // Its recorder gives a chain only if that reaches an entry point.
	bool has_finished_chains; // They are our own work, and were not made by frame pointers.
};

struct input;

struct input_format {
	const char *name;
	// `head` is the first INPUT_HEAD_SIZE bytes, or all there are.
	bool (*recognises)(struct bytes head);
	struct unspool_error *(*open)(struct input *input);
	// Damage is no error: report it with input_damaged(), and yield what was before it.
	struct unspool_error *(*next)(struct input *input, struct arena *arena,
				      struct event *event);
	// Also called after a failed open.
	void (*close)(struct input *input);
	// A live input may hold events back to save wake-ups. This has it do so less for a while.
	void (*hurry)(struct input *input);
};

#define INPUT_HEAD_SIZE 4096

struct input {
	const struct input_format *format;
	void *reader;	    // This is the format's own state.
	const char *name;   // Messages call the input this.
	const char *folder; // If the recording is one, `stream` is its file "data".
	struct stream stream;
	const struct notifier *notifier;
	struct strings strings; // These live as long as the input.

	struct origin origin;
	struct name_table names;	    // Resolved stacks refer to this.
	VEC(struct event_type) event_types; // More can come while reading.
	VEC(struct counter) counters;
	VEC(struct fact) facts;
	VEC(const char *) environment; // Each is NAME=VALUE, and may hold a secret.
	// While recording, every sample is to get these, and then also its process's name.
	VEC(struct label) labels;
	// An input that is made of perf's records has this. A packed file repeats its description.
	const struct perf_reader *perf;
	struct bytes tracing_data; // These are Linux's descriptions of tracepoints.
	struct bytes trace_setup;  // This is perf's AUXTRACE_INFO for a hardware trace.
	uint64_t trace_config;	   // This is the `config` of that trace's event.
	uint64_t lost;		   // The recorder dropped so many records. It is final at the end.
	uint64_t bytes_done, bytes_total; // These show progress. An unknown total is 0.
	struct damage damage;
	// Each names a part of the run that the recorder could not see, and whose size is unknown.
	VEC(const char *) blind_spots;
	bool reads_runtimes;	   // Its processes still run, and their runtimes are to be read.
	bool has_launch_variables; // Its processes were started with those that runtimes ask for.
	bool lists_python_frames;  // Its samples have them: see python_frames.h.
	struct step_learner *step_learner; // A live one may have this: see steps.h.
	uint64_t promised_records;	   // It may have so many, even if its budget is less.
};

// Accepts NULL. All leases must have been released.
void input_close(struct input *input);

// Yields EVENT_END for ever once the input is used up.
static inline MUST_CHECK struct unspool_error *input_next(struct input *input, struct arena *arena,
							  struct event *event)
{
	return input->format->next(input, arena, event);
}

// The rest is for readers.

// An event of `kind` about which nothing else is known yet.
static inline void event_start(struct event *event, enum event_kind kind)
{
	event->kind = kind;
	event->machine = MACHINE_HOST;
	event->pid = event->tid = event->cpu = -1;
	event->time = 0;
	event->lease = NULL;
}

static inline void event_type_add(struct event_type *event_type, uint64_t samples, uint64_t weight)
{
	event_type->samples = saturating_add(event_type->samples, samples);
	event_type->period = saturating_add(event_type->period, weight);
}

// A file that cannot be read at all.
struct unspool_error *input_error(const struct input *input, uint64_t offset, const char *format,
				  ...) PRINTF_LIKE(3, 4) MUST_CHECK;
// Warns of damage in `file`, which is the input's name unless it has several. Only the first few
// reports are passed on. Any number of samples may be missing because of it.
void input_damaged(struct input *input, const char *file, uint64_t offset, const char *format, ...)
	PRINTF_LIKE(4, 5);
// The same, for damage that is known to cost only the samples in `size` bytes, which may be 0.
void input_skipped(struct input *input, const char *file, uint64_t offset, uint64_t size,
		   const char *format, ...) PRINTF_LIKE(5, 6);
// Warns of a blind spot and keeps a copy of the text, unless it has that one already.
void input_add_blind_spot(struct input *input, const char *text);
// Copies `value`. Empty ones are left out, and a key that is there already is replaced.
void input_add_fact(struct input *input, const char *key, const char *value);
// A copy that lives as long as the input; "" if memory ran out.
const char *input_keep_string(struct input *input, struct bytes text);
// The fact "date", unless `seconds` since 1970 is 0.
void input_add_date(struct input *input, uint64_t seconds);

// The text in a field of `size` bytes, up to its NUL if it has one.
static inline struct bytes take_text_field(struct cursor *c, uint64_t size)
{
	struct bytes field = take_bytes(c, size);
	field.size = field.size ? strnlen((const char *)field.at, field.size) : 0;
	return field;
}

const unaligned_u64 *swapped_words(struct bytes words, struct arena *arena);

// 64-bit words, copied only if they have to be swapped; NULL if memory ran out.
static inline const unaligned_u64 *native_words(struct bytes words, bool swap, struct arena *arena)
{
	return likely(!swap) ? (const unaligned_u64 *)words.at : swapped_words(words, arena);
}
