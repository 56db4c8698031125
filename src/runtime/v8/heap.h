// Objects on V8's heap. An object is given by its tagged pointer, and 0 stands for one that is
// unreadable or not what was expected, so reads can be chained and tested once.
#pragma once

#include "base/text.h"
#include "runtime/v8/layout.h"

#define V8_NO_TYPE UINT32_MAX

struct v8_heap {
	struct runtime_process *process;
	struct v8_layout layout;
	bool reads_afresh; // The epoch's cache is passed by, for what may have moved since.
};

static inline bool v8_is_object(uint64_t word)
{
	return word % V8_WORD == 1 && word >> 16 && !(word >> 47);
}

static inline bool v8_is_smi(uint64_t word)
{
	return !(uint32_t)word;
}

// Gives -1 for what is no small integer.
static inline int32_t v8_smi(uint64_t word)
{
	return v8_is_smi(word) ? (int32_t)(word >> 32) : -1;
}

static inline uint64_t v8_strong(uint64_t weak)
{
	return weak & ~UINT64_C(2);
}

bool v8_read(struct v8_heap *heap, uint64_t address, void *to, size_t size) MUST_CHECK;
// A field that cannot be read gives all ones, which is neither an object nor a small integer.
uint64_t v8_field(struct v8_heap *heap, uint64_t object, uint64_t offset);
uint32_t v8_type(struct v8_heap *heap, uint64_t object);
// Gives the object if it has that type.
uint64_t v8_as(struct v8_heap *heap, uint64_t object, uint32_t type);
uint64_t v8_field_as(struct v8_heap *heap, uint64_t object, uint64_t offset, uint32_t type);

uint32_t v8_length(struct v8_heap *heap, uint64_t array);
uint64_t v8_element(struct v8_heap *heap, uint64_t array, uint64_t index);
// Reads all of a byte array, or of a bytecode array, into `buffer`. It gives nothing on failure.
struct bytes v8_read_bytes(struct v8_heap *heap, uint64_t array, struct text *buffer);

bool v8_is_string(struct v8_heap *heap, uint64_t object);

// Takes a string's UTF-16 units, one at a time.
typedef void v8_unit_taker(void *context, uint16_t unit);
// False if it is no string, or is longer than `max_length`.
bool v8_scan_string(struct v8_heap *heap, uint64_t string, size_t max_length, v8_unit_taker *take,
		    void *context) MUST_CHECK;
// Adds a string that is short enough for a name, as UTF-8.
bool v8_add_string(struct v8_heap *heap, uint64_t string, struct text *text) MUST_CHECK;
