// What every input format boils down to. A reader yields these in time order.
//
// The pointers in an event lead into the file's own bytes, into the arena given to input_next(), or
// into the input itself. They hold until the next event is read, or for as long as the arena lives
// and the event's lease is retained.
#pragma once

#include "base/build_id.h"
#include "base/cursor.h"

struct lease;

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
	// The stack went on past the dump, as far as the recorder could tell.
	SAMPLE_STACK_FULL = 1 << 4,
	// The registers are those of a 32-bit program.
	SAMPLE_32_BIT = 1 << 5,
	// The recorder was asked for a user stack, even if there was none to take.
	SAMPLE_WANTS_UNWINDING = 1 << 6,
	// The user part of the chain was promised, and never came.
	SAMPLE_USER_PART_LOST = 1 << 7,
};

struct sample {
	uint32_t event_type; // index into the input's event types
	uint8_t mode;	     // enum cpu_mode, at the instruction
	uint8_t flags;
	// If not 0, a chain with just this many addresses was cut by the recorder.
	uint16_t depth_limit;
	uint64_t ip, weight, data_address;
	// Innermost first. The first entry of each mode is an instruction, the rest return
	// addresses.
	const unaligned_u64 *chain;
	size_t chain_length;
	// User registers in Linux perf's numbering: one value for each set bit of the mask.
	const unaligned_u64 *registers;
	uint64_t register_mask;
	struct bytes stack; // starts at the user stack pointer
	struct bytes raw;   // a tracepoint's fields, or the like; its event type says which
	// Only where the origin has `packed`: the numbers of its stack and its detail, or NONE.
	uint32_t packed_stack, packed_data;
};

enum map_kind {
	MAP_USER,	   // a file, or a name such as "[vdso]" or "//anon"
	MAP_KERNEL_IMAGE,  // `offset` counts from the symbol `reference`, or is the address if NULL
	MAP_KERNEL_MODULE, //
	MAP_KERNEL_SYMBOL, // generated code, such as a BPF program; `path` is the function's name
};

// FreeBSD records where a file was loaded, but no size and no offset. This says which place in the
// file a map's `start` is.
enum map_anchor {
	ANCHOR_NONE,   // the map has a size and an offset
	ANCHOR_CODE,   // the page that its code starts in
	ANCHOR_LOWEST, // the page that it starts in
	ANCHOR_BIAS,   // its address 0
	ANCHOR_LINKER, // as ANCHOR_LOWEST, of the run-time linker that the program `path` asks for
	ANCHOR_ENTRY,  // the entry point of that linker, or of the program if it has none
};

// Where the recorded host had a file that a container saw under another name. Both lists end with
// NULL and have the likeliest first. Equal ones have the same address, for as long as the input.
struct host_paths {
	const char *const *files;
	const char *const *debug_folders; // the container's /usr/lib/debug and the like
};

// What tells one version of a file from another. Zero means unknown.
struct file_identity {
	struct build_id build_id;
	uint64_t device, inode, generation;
	const struct host_paths *host_paths;
};

struct map {
	enum map_kind kind;
	bool is_data;	    // known not to be executable
	bool is_fallback;   // a guess, which applies only where nothing is mapped
	uint8_t anchor;	    // enum map_anchor
	uint8_t page_shift; // with an anchor
	uint64_t start, size, offset;
	const char *path;
	const char *reference;
	const struct file_identity *identity; // may be NULL
	// While recording: opens the very file that is mapped, until the next event is read.
	const char *open_path; // may be NULL
	bool was_there;	       // With `open_path`: it was mapped before the recording began.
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
	uint32_t stream;    // pieces with the same number belong together
	uint64_t position;  // in that stream
	uint64_t reference; // the cycle counter when the recorder copied it
};

enum event_kind {
	EVENT_END,	   // of the input
	EVENT_SAMPLE,	   //
	EVENT_MAP,	   // replaces whatever it overlaps
	EVENT_UNMAP,	   // uses the start, size and kind of `map`
	EVENT_BUILD_ID,	   // comes late, for maps of `map.path` that had none
	EVENT_FORK,	   // starts a thread, and a process unless the pid is its parent's
	EVENT_EXEC,	   // empties the address space, and names the process
	EVENT_NAME,	   //
	EVENT_EXIT,	   //
	EVENT_SWITCH,	   //
	EVENT_LOSS,	   // the recorder dropped `lost` records
	EVENT_MARK,	   //
	EVENT_COUNTER,	   // a new reading of one of the input's counters
	EVENT_TRACE_START, // this thread runs as the hardware trace begins
	EVENT_TRACE_DATA,  //
	EVENT_TRACE_LOSS,  // the trace buffer was full at `trace.position`
	EVENT_CODE_PATCH,  // the kernel changed its own code
	EVENT_TICK, // comes regularly while recording: all that came before has to reach observers
};

enum name_scope {
	NAME_COMM,    // as on Linux: the thread's own command name
	NAME_PROCESS, // the command name of all threads that have none of their own
	NAME_THREAD,  // a thread's name, which is no command name
};

struct event {
	enum event_kind kind;
	int32_t machine;
	int32_t pid, tid; // -1 if unknown
	int32_t cpu;	  // -1 if unknown
	uint64_t time;	  // nanoseconds; 0 if unknown
	struct lease *lease;
	union {
		struct sample sample;
		struct map map;
		struct {
			int32_t parent_pid, parent_tid;
			bool was_running; // before the recording; its own maps follow
		} fork;
		struct {
			const char *name;
			enum name_scope scope;
		} name; // also of EVENT_EXEC
		struct {
			bool whole_process; // not just the thread
		} exit;
		struct {
			bool out, preempted;
			int32_t other_pid, other_tid; // who runs next, or ran before; -1 if unknown
		} context_switch;
		uint64_t lost;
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
