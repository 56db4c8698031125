// What a packed recording holds beyond perf's records: its finished stacks, and their names. It is
// all read when the file is opened, and never changes. Numbers that refer to other items have been
// checked.
#pragma once

#include "base/table.h"
#include "base/vec.h"
#include "model/event.h"

// Kinds, outcomes and reasons are kept as the file spells them; docs/packed-format.md has the
// words.
struct packed_module {
	const struct packed_contents *contents;
	const char *kind, *path, *label;
	const char *outcome;   // of looking for its file; NULL if nobody did
	const char *reference; // may be NULL
	bool is_kernel;
	int32_t pid;
	uint64_t load_address;
	struct build_id build_id;
	uint64_t rank; // modules were first mapped in the order of these

	// How its file is linked, if that was found.
	uint32_t first_segment, segment_count;
	uint64_t base;
	bool is_fixed;
};

struct packed_segment {
	uint64_t offset, size, address;
};

// One function that is active at a frame. Any string may be NULL.
struct packed_source {
	const char *name, *linkage_name, *file;
	uint32_t line;
};

struct packed_frame {
	const char *marker; // if it is no code but a note, such as why a stack ends
	uint32_t module;
	uint64_t offset;
	bool is_return, is_data;

	// The rest is there unless the recorder was killed before it had looked the frame up.
	bool is_described, has_plain_names;
	const char *symbol; // may be NULL
	uint64_t symbol_start, symbol_end;
	uint32_t first_source, source_count; // innermost first
};

struct packed_stack {
	uint32_t caller; // an earlier stack; NONE for a root, whose frame is a marker
	uint32_t frame;
	uint32_t depth; // in frames, the root included
};

// What a sample's record has no field for. Its `packed_data` is the number of one, or NONE.
struct packed_detail {
	int32_t machine;
	uint32_t data; // a frame, or NONE
	// Stack pointers, of the sample and of its outermost frame; 0 if they are not kept.
	uint64_t stack_start, stack_reached;
	bool lacks_ip, was_unwound;
};

struct packed_contents {
	VEC(struct packed_module) modules;
	VEC(struct packed_segment) segments;
	VEC(struct packed_frame) frames;
	VEC(struct packed_source) sources;
	VEC(struct packed_stack) stacks;
	VEC(struct packed_detail) details;
	struct table described; // frames, by packed_place_hash()
};

static inline uint64_t packed_place_hash(uint32_t module, uint64_t offset)
{
	return hash_mix(hash_u64(offset), module);
}

// What the frame's names are those of: for a return address, the call just before it.
static inline uint64_t packed_place_of(const struct packed_frame *frame)
{
	return frame->offset - frame->is_return;
}

// NULL if the file has no names for that place.
static inline const struct packed_frame *
packed_find_described(const struct packed_contents *contents, uint32_t module, uint64_t place,
		      bool is_data)
{
	table_for_each_match(index, &contents->described, packed_place_hash(module, place)) {
		const struct packed_frame *frame = &contents->frames.at[index];
		if (frame->module == module && packed_place_of(frame) == place &&
		    frame->is_data == is_data)
			return frame;
	}
	return NULL;
}
