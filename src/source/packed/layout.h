// The numbers of the packed format, which docs/packed-format.md describes. Stored files have them,
// so none ever changes or is used again for something else.
#pragma once

#include "base/limits.h"
#include "model/input.h"

#define PACKED_VERSION 2
#define PACKED_FEATURE 250
// Starts the section, and the body of each journal record. The NUL is part of it.
#define PACKED_MAGIC "UNSPOOL"
#define PACKED_MAGIC_SIZE 8
#define PACKED_PREFACE_SIZE 12 // the magic and the version
#define PACKED_MAX_SEGMENTS 64
#define PACKED_MAX_FUNCTIONS 256 // of one frame
#define PACKED_MAX_FACTS 1024
// The entries take at most this, and so many times the size of the file besides.
#define PACKED_FREE_ENTRY_BYTES (8 * MIB)
#define PACKED_MAX_EXPANSION 32
#define PACKED_MAX_ENTRY_BYTES (4 * GIB)
// The samples of a run of calls take at most this, and the stacks of its calls have at most so many
// frames for each byte of the record that lists them.
#define PACKED_MAX_SITE_BYTES MIB
#define PACKED_FRAMES_PER_CALL_BYTE 16

_Static_assert(PACKED_MAX_FUNCTIONS == LIMIT_INLINE_DEPTH,
	       "the writer must find no more than a file holds, and the reader have room for all");

enum packed_call {
	CALL_FREE = 0, // It is by the thread of the call before.
	CALL_FREE_BY_OTHER = 1,
	CALL_FIRST_SITE = 2, // From here on they are allocations, like each sample of the run.
};

enum packed_entry {
	ENTRY_STRING = 1,
	ENTRY_ORIGIN = 2,
	ENTRY_FACT = 3,
	ENTRY_EVENT_TYPE = 4,
	ENTRY_COUNTER = 5,
	ENTRY_MODULE = 6,
	ENTRY_OUTCOME = 7,
	ENTRY_FRAME = 8,
	ENTRY_MARKER = 9,
	ENTRY_NAMES = 10,
	ENTRY_STACK = 11,
	ENTRY_DETAIL = 12,
	ENTRY_EVENT = 13,
	ENTRY_TOTALS = 14,
	ENTRY_DAMAGE = 15,
	ENTRY_BLIND_SPOT = 16,
	ENTRY_VARIABLE = 17,
	ENTRY_CLOCK = 18,
	ENTRY_CLOCK_STEP = 19,
};

// The bits of each entry's flags.
enum {
	PACKED_ORIGIN_BIG_ENDIAN = 1,
	PACKED_ORIGIN_FREEBSD = 2,
	PACKED_ORIGIN_NO_COMMANDS = 4,

	PACKED_EVENT_TYPE_HAS_STACKS = 1,
	PACKED_EVENT_TYPE_COUNTS_SWITCHES = 2,
	PACKED_EVENT_TYPE_PER_CPU = 4,
	PACKED_EVENT_TYPE_NO_COUNTS = 8,
	PACKED_EVENT_TYPE_USER = 16,
	PACKED_EVENT_TYPE_KERNEL = 32,
	PACKED_EVENT_TYPE_REDUNDANT = 64,
	PACKED_EVENT_TYPE_ALLOCATED = 256,
	PACKED_EVENT_TYPE_LEAKED = 512,
	PACKED_EVENT_TYPE_HAS_FREES = 1024,

	PACKED_CLOCK_HAS_OFFSET = 1,

	PACKED_MODULE_KERNEL = 1,
	PACKED_MODULE_RELATIVE = 2,

	PACKED_OUTCOME_FIXED = 1,

	PACKED_FRAME_RETURN = 1,
	PACKED_FRAME_DATA = 2,
	PACKED_FRAME_SYMBOLIC = 4,
	PACKED_FRAME_ENTRY = 8,

	PACKED_NAMES_PLAIN = 1,
	PACKED_NAMES_LOCAL = 2,
	PACKED_NAMES_FOLDED = 4,
	PACKED_NAMES_NAMELESS = 8,
	PACKED_NAMES_CALLEE = 16,

	PACKED_DEFINITION_EXTERNAL = 1,

	PACKED_DETAIL_NO_IP = 1,
	PACKED_DETAIL_UNWOUND = 2,
	PACKED_DETAIL_WAIT = 4,

	PACKED_EVENT_REPLACES_RECORD = 1,
	PACKED_EVENT_DATA_MAP = 2,
	PACKED_EVENT_WAS_RUNNING = 4,
	PACKED_EVENT_WHOLE_PROCESS = 8,
	PACKED_EVENT_SWITCH_OUT = 16,
	PACKED_EVENT_PREEMPTED = 32,
	PACKED_EVENT_FALLBACK_MAP = 64,
	PACKED_EVENT_PRIVATE_MESSAGE = 128,

	PACKED_DAMAGE_UNMEASURED = 1,
};

// Our enums are free to change, so a file has a word for each of their values.
enum vocabulary {
	WORDS_OF_EVENTS,
	WORDS_OF_MODULES,
	WORDS_OF_OUTCOMES,
	WORDS_OF_MAPS,
	WORDS_OF_ANCHORS,
	WORDS_OF_SCOPES,
	WORDS_OF_UNITS,
	WORDS_OF_RAW_DATA,
	WORDS_OF_LANGUAGES,
};

// NULL if the format has no word for the value.
const char *packed_word(enum vocabulary vocabulary, unsigned value);
unsigned packed_value(enum vocabulary vocabulary, const char *word, unsigned otherwise);
