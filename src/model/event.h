// What every input format boils down to. A reader yields these in time order.
//
// The pointers in an event lead into the file's own bytes, into the arena given to input_next(), or
// into the input itself. They hold until the next event is read, or for as long as the arena lives
// and the event's lease is retained.
#pragma once

#include "base/build_id.h"
#include "base/cursor.h"
#include "model/frame.h"

struct lease;
struct space;

// Guests are numbered by their hypervisor's pid.
#define MACHINE_HOST (-1)
#define MACHINE_DEFAULT_GUEST 0

#define KERNEL_HALF (UINT64_C(1) << 63) // of a 64-bit address space

enum cpu_mode {
	MODE_USER,
	MODE_KERNEL,
	MODE_GUEST_USER,
	MODE_GUEST_KERNEL,
	MODE_HYPERVISOR,
};

// A call chain entry from CHAIN_FIRST_MARKER up is no address: it says what mode the entries after
// it ran in. The values are Linux's, which Sysprof uses too.
#define CHAIN_HYPERVISOR ((uint64_t)-32)
#define CHAIN_KERNEL ((uint64_t)-128)
#define CHAIN_USER ((uint64_t)-512)
#define CHAIN_USER_DEFERRED ((uint64_t)-640)
#define CHAIN_GUEST ((uint64_t)-2048)
#define CHAIN_GUEST_KERNEL ((uint64_t)-2176)
#define CHAIN_GUEST_USER ((uint64_t)-2560)
#define CHAIN_FIRST_MARKER ((uint64_t)-4095)

enum sample_flags {
	SAMPLE_HAS_IP = 1 << 0,
	SAMPLE_HAS_DATA_ADDRESS = 1 << 1,
	// The recorder stopped the chain at its depth limit.
	SAMPLE_CHAIN_CUT = 1 << 2,
	// The chain's user entries are call instructions, not return addresses.
	SAMPLE_CALL_SITES = 1 << 3,
	// The stack went on past the dump, as far as the recorder could tell. With only a chain,
	// the recorder unwound that from a dump, and does not say whether it got to the end.
	SAMPLE_STACK_FULL = 1 << 4,
	// The registers are those of a 32-bit program.
	SAMPLE_32_BIT = 1 << 5,
	// The recorder was asked for a user stack, even if there was none to take.
	SAMPLE_WANTS_UNWINDING = 1 << 6,
	// The user part of the chain was promised, and never came.
	SAMPLE_USER_PART_LOST = 1 << 7,
};

// What a sample adds to a profile. A hardware trace has far too many steps to give one by one, so
// it gives its exact totals, and apart from them some moments for timelines. The filters have been
// applied to those already.
enum sample_role {
	ROLE_SAMPLE, // It adds to the totals, and happened at its time.
	ROLE_TOTAL,  // It only adds to the totals.
	ROLE_MOMENT, // It only happened at its time.
	ROLE_CALLS,  // Its count is how often its innermost frame was called.
};

struct label {
	const char *key, *value;
	const char *unit; // Unless this is NULL, the value is a decimal number. It may be "".
	bool is_field;	  // It is a tracepoint's field, which only a sink with NEED_FIELDS gets.
};

struct task_names {
	const char *comm;
	const char *thread, *process; // Each is the same as `comm` if it is NULL.
};

// What most samples have no need to say. A zeroed one says nothing.
struct sample_detail {
	uint64_t count; // The sample stands for this many. Zero means one.
	const struct label *labels;
	uint32_t label_count;
	uint8_t role; // This is an `enum sample_role`.
	// The weight is a span of nanoseconds that ends at the event's time, so filters cut it.
	bool is_wait;
	// With a `comm`, these name the sample's thread in the place of any events. Equal pointers
	// have to mean equal names for as long as the input is read.
	struct task_names names;
	// With those names, a sample that comes after its time brings its address space of then.
	const struct space *space;
	// These three go with a resolved stack. They are the frame of the data address, and the
	// stack pointers of the sample and of its outermost frame.
	const struct resolved_frame *data;
	uint64_t stack_start, stack_reached;
	// Unless this is 0, the stack was copied from outside, and it is proc_rest_mark() of then.
	uint64_t rest_mark;
};

// A sample's stack is raw or resolved. A raw one is a call chain, or registers and a dump, or both.
struct sample {
	uint32_t event_type; // This is an index into the input's event types.
	uint8_t mode;	     // This is the `enum cpu_mode` at the instruction.
	uint8_t flags;	     // These are `enum sample_flags`.
	// Unless this is 0, a chain with just so many addresses was cut by the recorder.
	uint16_t depth_limit;
	uint64_t ip, weight, data_address;
	// The innermost comes first. The first entry of each mode is an instruction, and the rest
	// are return addresses. Beside a resolved stack, it only gives the run-time address of each
	// frame.
	const unaligned_u64 *chain;
	size_t chain_length;
	// These are user registers in Linux perf's numbering, one for each set bit of the mask.
	const unaligned_u64 *registers;
	uint64_t register_mask;
	struct bytes stack; // The dump starts at the user stack pointer.
	struct bytes raw; // These are a tracepoint's fields or the like. The event type says which.
	// These are a runtime's own frames, which the recorder listed along with the dump.
	struct bytes runtime_frames;
	// Both may be NULL. An input with context switches or frees keeps them as long as itself.
	const struct resolved_frame *resolved; // This is the innermost frame.
	const struct sample_detail *detail;
};

static inline uint64_t sample_count(const struct sample *sample)
{
	return unlikely(sample->detail) && sample->detail->count ? sample->detail->count : 1;
}

static inline enum sample_role sample_role(const struct sample *sample)
{
	return unlikely(sample->detail) ? sample->detail->role : ROLE_SAMPLE;
}

enum map_kind {
	MAP_USER,	   // It is a file, or has a name such as "[vdso]" or "//anon".
	MAP_KERNEL_IMAGE,  // `offset` counts from the symbol `reference`, or is the address.
	MAP_KERNEL_MODULE, //
	MAP_KERNEL_SYMBOL, // It is generated code, such as BPF. `path` is the function's name.
};

// FreeBSD records where a file was loaded, but no size and no offset. This says which place in the
// file a map's `start` is.
enum map_anchor {
	ANCHOR_NONE,   // The map has a size and an offset.
	ANCHOR_CODE,   // It is the page that the file's code starts in.
	ANCHOR_LOWEST, // It is the page that the file starts in.
	ANCHOR_BIAS,   // It is the file's address 0.
	ANCHOR_LINKER, // It is the first page of the run-time linker that `path` asks for.
	ANCHOR_ENTRY,  // It is the entry point of that linker, or else of the program.
};

// Where the recorded host had a file that a container saw under another name. Both lists end with
// NULL and have the likeliest first. Equal ones have the same address, for as long as the input.
struct host_paths {
	const char *const *files;
	const char *const *debug_folders; // These are its /usr/lib/debug and the like.
};

// What tells one version of a file from another. Zero means unknown.
struct file_identity {
	struct build_id build_id;
	uint64_t device, inode, generation;
	const struct host_paths *host_paths;
};

struct map {
	enum map_kind kind;
	bool is_data;	    // It is known not to be executable.
	bool is_fallback;   // It is a guess, which applies only where nothing is mapped.
	uint8_t anchor;	    // This is an `enum map_anchor`.
	uint8_t page_shift; // This goes with an anchor.
	uint64_t start, size, offset;
	const char *path;
	const char *reference;
	const struct file_identity *identity; // It may be NULL.
	// While recording, this may be a descriptor of the very file that is mapped. It stays open
	// until the next event is read.
	bool has_file;
	bool was_there; // With a file, this says that it was mapped before the recording began.
	int file;
};

// A named moment or span on the timeline.
struct mark {
	const char *group, *name, *message;
	uint64_t duration;
	bool has_private_message; // A program wrote the message, so it may hold a secret.
};

// A piece of a hardware trace.
struct trace_data {
	struct bytes bytes;
	uint32_t stream;    // Pieces with the same number belong together.
	uint64_t position;  // This is where the piece is in that stream.
	uint64_t reference; // The cycle counter read this when the recorder copied it.
};

enum event_kind {
	EVENT_END,	   // The input has ended.
	EVENT_SAMPLE,	   //
	EVENT_MAP,	   // It replaces whatever it overlaps.
	EVENT_UNMAP,	   // It uses the start, size and kind of `map`.
	EVENT_BUILD_ID,	   // It comes late, for the maps of `map.path` that had none.
	EVENT_FORK,	   // It starts a thread, and also a process unless the pid is its parent's.
	EVENT_EXEC,	   // It empties the address space, and names the process.
	EVENT_NAME,	   //
	EVENT_EXIT,	   //
	EVENT_SWITCH,	   // A thread left a CPU, or came back to one.
	EVENT_LOSS,	   // The recorder dropped `lost` records.
	EVENT_MARK,	   //
	EVENT_FREE,	   // The process freed a block of its heap.
	EVENT_COUNTER,	   // One of the input's counters has a new reading.
	EVENT_TRACE_START, // This thread runs as the hardware trace begins.
	EVENT_TRACE_DATA,  //
	EVENT_TRACE_LOSS,  // The trace buffer was full at `trace.position`.
	EVENT_CODE_PATCH,  // The kernel changed its own code.
	EVENT_TICK, // It comes regularly while recording. All before it has to reach the sinks.
	EVENT_NEW_TYPES, // A transform has added event types to the input.
};

// A process that starts another program gives up all of its blocks.
#define WHOLE_HEAP 0

enum name_scope {
	NAME_COMM,    // It is the thread's own command name, as on Linux.
	NAME_PROCESS, // It is the command name of all threads that have none of their own.
	NAME_THREAD,  // It is a thread's name, which is no command name.
};

struct event {
	enum event_kind kind;
	int32_t machine;
	int32_t pid, tid, cpu; // Each is -1 if it is unknown.
	uint64_t time;	       // This is in nanoseconds, or 0 if it is unknown.
	struct lease *lease;
	union {
		struct sample sample;
		struct map map;
		struct {
			int32_t parent_pid, parent_tid;
			bool was_running; // It ran before the recording, and its own maps follow.
		} fork;
		struct {
			const char *name;
			enum name_scope scope;
		} name; // EVENT_EXEC has this too.
		struct {
			bool whole_process;
		} exit;
		struct {
			bool out, preempted;
			int32_t other_pid, other_tid; // It runs next or ran before. Unknown is -1.
		} context_switch;
		uint64_t lost;
		uint64_t freed; // This is the block's address, or WHOLE_HEAP.
		struct mark mark;
		struct {
			uint32_t index;
			double value;
		} counter;
		struct trace_data trace;
		struct {
			uint64_t address;
			struct bytes before, after;
		} patch;
	};
};
