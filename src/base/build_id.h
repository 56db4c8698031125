// The identity that a linker gives a binary.
#pragma once

#include "base/cursor.h"

#define BUILD_ID_MAX_SIZE 32

// Bytes past `size` are zero. A size of 0 means that there is none.
struct build_id {
	uint8_t size;
	uint8_t bytes[BUILD_ID_MAX_SIZE];
};

struct build_id_text {
	char hex[2 * BUILD_ID_MAX_SIZE + 1];
};

struct build_id build_id_from_bytes(struct bytes bytes);
// None unless all of `hex` is pairs of digits, in either case.
struct build_id build_id_from_hex(struct bytes hex);
struct build_id_text build_id_text(const struct build_id *id);

// Whether a binary's id is the recorded one. perf pads short ids with zeros to 20 bytes, and cuts
// longer ones there.
bool build_id_matches(const struct build_id *recorded, const struct build_id *actual);
