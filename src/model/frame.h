// Frames, and the reasons why a stack ends.
//
// A frame is a place in a module. It is the same in every process that maps the module, so it is
// named only once.
#pragma once

#include "base/vec.h"

enum module_kind {
	MODULE_MARKER,	      // It has no code. Its offsets are values of `enum stack_end`.
	MODULE_UNKNOWN,	      // It is whatever no map covers. Its offsets are addresses.
	MODULE_FILE,	      // Its offsets are those of the file.
	MODULE_VDSO,	      // This is the code that the kernel maps into every process.
	MODULE_ANONYMOUS,     // Its offsets are addresses, except in a jitdump, which has its own.
	MODULE_KERNEL_IMAGE,  // Its offsets count from `reference`, or are addresses without one.
	MODULE_KERNEL_MODULE, // Its offsets count from `load_address`.
	MODULE_KERNEL_SYMBOL, // It is one generated function, whose name is `path`.
};

// The language of the functions that a runtime has named.
enum language {
	LANGUAGE_NATIVE,
	LANGUAGE_PYTHON,
	LANGUAGE_JAVA,
	LANGUAGE_JAVASCRIPT,
};

// These modules are always there.
enum {
	MODULE_ID_MARKER,
	MODULE_ID_UNKNOWN,
	MODULE_ID_UNKNOWN_KERNEL,
};

enum frame_flags {
	// The address is a return address, so the frame stands for the call just before it.
	FRAME_RETURN = 1 << 0,
	// The address is not of code, but of what the sample accessed.
	FRAME_DATA = 1 << 1,
	// The frame stands for a function as it is called, without what is inlined at its start.
	FRAME_ENTRY = 1 << 2,
	// The frame has no address. Its offset is only the key of its names in a name table.
	FRAME_SYMBOLIC = 1 << 3,
	// No frame of a stack has this one. With FRAME_RETURN, it asks for the names of the
	// function that was called, which there are only if its code is folded and the call tells
	// which one it means.
	FRAME_CALLEE = 1 << 4,
};

#define FRAME_FLAG_BITS 4
#define MAX_STACK_OFFSET ((1 << 24) - 1) // It stands for any larger one too.

struct frame {
	uint64_t address; // This is the address at run time, or 0 if it is unknown.
	uint64_t offset;  // This is the same place within the module.
	uint32_t module;
	uint32_t flags : 8;
	// The frame's stack pointer is this far into the stack dump. It is 0 unless we unwound to
	// it.
	uint32_t stack_offset : 24;
};

struct frame_list {
	VEC(struct frame);
};

// What tells a function from its namesakes, wherever it is inlined. A zeroed one says nothing.
struct definition {
	const char *name; // This has its scopes. It is set only for want of a linkage name.
	const char *file; // This and the next two are set only if it is local. It may be "".
	uint32_t line;
	uint16_t column;
	bool is_external; // No other function of its module has its linkage name.
};

// The languages whose names need care.
enum source_language {
	SOURCE_UNKNOWN,
	SOURCE_OTHER,
	SOURCE_CXX,
	SOURCE_FORTRAN,
	SOURCE_ADA,
	SOURCE_D,
	SOURCE_GO,
};

// One function that is active at an address. There are several where calls were inlined.
struct source_frame {
	const char *name, *linkage_name;
	const char *file;
	uint32_t line, column, discriminator; // Each is 0 if it is unknown.
	enum source_language language;	      // Only DWARF tells this.
	struct definition definition;
};

// Why a stack goes no further. The outermost frame of every stack is a marker with one of these.
enum stack_end {
	END_ENTRY,    // We followed it to its thread's entry point.
	END_RECORDED, // The recorder's own chain ends here.
	END_KERNEL,   // The thread has no user side.
	END_NO_STACK, // The sample has only its instruction.
	// The rest leave it truncated.
	END_DEPTH_LIMIT,
	END_DUMP_TOO_SMALL,
	END_STACK_UNREADABLE, // The kernel could not copy it.
	END_ALTERNATE_STACK,
	END_SWITCHED_STACK, // The program switched stacks itself, as Go does for its runtime.
	END_NO_MAP,	    // The next address is in no known code.
	END_BINARY_MISSING,
	END_BINARY_CHANGED,
	END_NO_RULES,
	END_BAD_RULES,
	END_UNSUPPORTED_ARCH,
	// The recorder's chain stops at a function that had no frame record.
	END_NO_FRAME_POINTER,
	END_IN_EXEC,	 // The old program is gone and the new one has not started.
	END_UNEXPLAINED, // It came marked as truncated, and nothing says why.
	END_UNSAMPLED,	 // There is no stack: the kernel counted this much more than it sampled.
	END_GAP,	 // A hardware trace has lost the calls above.
	// These are no ends.
	MARKER_STITCHED, // The callers above it were taken from another sample.
	MARKER_HIDDEN,	 // It stands for a stack of which --hide has left nothing.
	MARKER_SKIPPED,	 // A frame-pointer chain has skipped callers here, or may have.
	MARKER_COUNT,
};

static inline bool stack_end_is_truncated(enum stack_end end)
{
	return end >= END_DEPTH_LIMIT && end <= END_GAP;
}

static inline struct frame marker_frame(enum stack_end marker)
{
	return (struct frame){ .offset = marker, .module = MODULE_ID_MARKER };
}

// One word, in lower case with underscores. Stored files have these, so they never change.
const char *stack_end_name(enum stack_end end);
// A word that we do not know must not let a stack pass for whole, so it gives a truncated end.
enum stack_end stack_end_named(const char *word);
// The name that a marker has in a stack, such as "[truncated]"; NULL if it is not shown.
const char *marker_label(enum stack_end marker);

// A frame of a stack that a source or a transform gives ready-made. Stacks may share their callers.
struct resolved_frame {
	const struct resolved_frame *caller; // This is NULL for the outermost frame.
	uint64_t offset;
	uint32_t module;
	uint32_t flags : FRAME_FLAG_BITS;
	uint32_t is_in_table : 1; // `module` is a number in the input's name table, and not an id.
	uint32_t depth : 31 - FRAME_FLAG_BITS; // This counts the frame and all of its callers.
};

static inline struct resolved_frame resolved_call(struct resolved_frame frame,
						  const struct resolved_frame *caller)
{
	frame.caller = caller;
	frame.depth = caller ? caller->depth + 1 : 1;
	return frame;
}

static inline struct resolved_frame resolved_marker(enum stack_end marker)
{
	return (struct resolved_frame){ .offset = marker, .module = MODULE_ID_MARKER, .depth = 1 };
}

// Whether a name from another tool's profile is how we show a marker, and if so which.
bool resolved_marker_named(const char *name, struct resolved_frame *marker);
