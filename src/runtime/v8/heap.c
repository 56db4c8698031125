#include "runtime/v8/heap.h"

#include "os/process_memory.h"

#define MAX_BYTE_ARRAY_SIZE (4 * MIB)
#define MAX_NAME_LENGTH 4096
#define MAX_STRING_PARTS 256

// These are the bits of a string's type.
enum {
	REPRESENTATION = 7,
	SEQUENTIAL = 0,
	CONCATENATED = 1,
	EXTERNAL = 2,
	SLICED = 3,
	THIN = 5,
	ONE_BYTE = 8,
	UNCACHED = 16, // Only a virtual call would tell where its characters are.
	FIRST_OTHER_TYPE = 128,
};

enum {
	STRING_HASH_AND_LENGTH = 8,
	STRING_FIRST = 16,  // These are the characters, or the string that has the first of them.
	STRING_SECOND = 24, // This is the rest, a slice's offset, or where external characters are.
};

bool v8_read(struct v8_heap *heap, uint64_t address, void *to, size_t size)
{
	return heap->reads_afresh ? process_memory_read(heap->process->memory, address, to, size)
				  : runtime_read(heap->process, address, to, size);
}

uint64_t v8_field(struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	uint64_t word;
	return v8_is_object(object) && v8_read(heap, object - 1 + offset, &word, sizeof word)
		       ? word
		       : UINT64_MAX;
}

// An object that has moved has an untagged address in the place of its map.
uint32_t v8_type(struct v8_heap *heap, uint64_t object)
{
	uint64_t map = v8_field(heap, object, 0), meta_map = v8_field(heap, map, 0);
	uint64_t root = v8_field(heap, meta_map, 0);
	if (!v8_is_object(root) || v8_field(heap, root, 0) != root)
		return V8_NO_TYPE;
	return (uint16_t)v8_field(heap, map, V8_MAP_TYPE);
}

uint64_t v8_as(struct v8_heap *heap, uint64_t object, uint32_t type)
{
	return type && v8_type(heap, object) == type ? object : 0;
}

uint64_t v8_field_as(struct v8_heap *heap, uint64_t object, uint64_t offset, uint32_t type)
{
	return v8_as(heap, v8_field(heap, object, offset), type);
}

uint32_t v8_length(struct v8_heap *heap, uint64_t array)
{
	int32_t length = v8_smi(v8_field(heap, array, V8_ARRAY_LENGTH));
	return MAX(length, 0);
}

uint64_t v8_element(struct v8_heap *heap, uint64_t array, uint64_t index)
{
	return index < v8_length(heap, array)
		       ? v8_field(heap, array, V8_ARRAY_DATA + index * V8_WORD)
		       : UINT64_MAX;
}

struct bytes v8_read_bytes(struct v8_heap *heap, uint64_t array, struct text *buffer)
{
	const struct v8_types *types = &heap->layout.types;
	bool is_bytecode = v8_as(heap, array, types->bytecode);
	uint32_t size = v8_length(heap, array);
	if (!size || size > MAX_BYTE_ARRAY_SIZE ||
	    !(is_bytecode || v8_as(heap, array, types->byte_array) ||
	      v8_as(heap, array, types->trusted_byte_array)))
		return (struct bytes){ 0 };
	uint64_t data = array - 1 + (is_bytecode ? heap->layout.bytecode_data : V8_ARRAY_DATA);
	buffer->size = 0;
	text_add_repeated(buffer, 0, size);
	if (buffer->failure || !runtime_read(heap->process, data, buffer->at, size))
		return (struct bytes){ 0 };
	return (struct bytes){ (const uint8_t *)buffer->at, size };
}

bool v8_is_string(struct v8_heap *heap, uint64_t object)
{
	return v8_type(heap, object) < FIRST_OTHER_TYPE;
}

struct scan {
	struct v8_heap *heap;
	v8_unit_taker *take;
	void *context;
	unsigned parts;
};

static uint64_t string_length(struct v8_heap *heap, uint64_t string)
{
	return v8_field(heap, string, STRING_HASH_AND_LENGTH) >> 32;
}

// Were it inlined, its chunk would be in each frame of the recursion.
__attribute__((noinline)) static bool scan_characters(struct scan *scan, uint64_t address,
						      uint32_t type, uint64_t from, uint64_t to)
{
	unsigned width = type & ONE_BYTE ? 1 : 2;
	uint8_t chunk[16 * KIB];
	while (from < to) {
		size_t count = MIN(to - from, sizeof chunk / width);
		if (!v8_read(scan->heap, address + from * width, chunk, count * width))
			return false;
		for (size_t i = 0; i < count; i++)
			scan->take(scan->context,
				   width == 1 ? chunk[i] : chunk[2 * i] | chunk[2 * i + 1] << 8);
		from += count;
	}
	return true;
}

static bool scan_part(struct scan *scan, uint64_t string, uint64_t from, uint64_t to)
{
	struct v8_heap *heap = scan->heap;
	uint32_t type = v8_type(heap, string);
	if (from >= to)
		return true;
	if (type >= FIRST_OTHER_TYPE || to > string_length(heap, string) ||
	    ++scan->parts > MAX_STRING_PARTS)
		return false;
	uint64_t first = v8_field(heap, string, STRING_FIRST);
	uint64_t second = v8_field(heap, string, STRING_SECOND), middle;
	switch (type & REPRESENTATION) {
	case SEQUENTIAL:
		return scan_characters(scan, string - 1 + STRING_FIRST, type, from, to);
	case EXTERNAL:
		return !(type & UNCACHED) && scan_characters(scan, second, type, from, to);
	case THIN:
		return scan_part(scan, first, from, to);
	case SLICED:
		return v8_smi(second) >= 0 &&
		       scan_part(scan, first, from + v8_smi(second), to + v8_smi(second));
	case CONCATENATED:
		middle = string_length(heap, first);
		return scan_part(scan, first, from, MIN(to, middle)) &&
		       scan_part(scan, second, MAX(from, middle) - middle,
				 MAX(to, middle) - middle);
	default:
		return false;
	}
}

bool v8_scan_string(struct v8_heap *heap, uint64_t string, size_t max_length, v8_unit_taker *take,
		    void *context)
{
	uint64_t length = string_length(heap, string);
	return v8_is_string(heap, string) && length <= max_length &&
	       scan_part(&(struct scan){ heap, take, context }, string, 0, length);
}

struct encoder {
	struct text *text;
	uint16_t high_surrogate;
};

static void encode_unit(void *context, uint16_t unit)
{
	struct encoder *encoder = context;
	uint32_t c = unit, high = encoder->high_surrogate;
	encoder->high_surrogate = (unit & 0xfc00) == 0xd800 ? unit : 0;
	if (encoder->high_surrogate)
		return;
	if ((unit & 0xfc00) == 0xdc00 || !unit)
		c = high && unit ? 0x10000 + ((high & 0x3ff) << 10 | (unit & 0x3ff)) : 0xfffd;
	unsigned more = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);
	text_add_char(encoder->text, (more ? 0xff80 >> more : 0) | c >> 6 * more);
	while (more--)
		text_add_char(encoder->text, 0x80 | (c >> 6 * more & 0x3f));
}

bool v8_add_string(struct v8_heap *heap, uint64_t string, struct text *text)
{
	return v8_scan_string(heap, string, MAX_NAME_LENGTH, encode_unit,
			      &(struct encoder){ text });
}
