#include "base/build_id.h"

#include "base/lines.h"

#define PERF_BUILD_ID_SIZE 20

struct build_id build_id_from_bytes(struct bytes bytes)
{
	struct build_id id = { .size = MIN(bytes.size, BUILD_ID_MAX_SIZE) };
	uint8_t any = 0;
	for (size_t i = 0; i < id.size; i++)
		any |= id.bytes[i] = bytes.at[i];
	return any ? id : (struct build_id){ 0 };
}

struct build_id build_id_from_hex(struct bytes hex)
{
	uint8_t bytes[BUILD_ID_MAX_SIZE];
	if (hex.size % 2 || hex.size > 2 * sizeof bytes)
		return (struct build_id){ 0 };
	for (size_t i = 0; i < hex.size / 2; i++) {
		int high = hex_digit(hex.at[2 * i]), low = hex_digit(hex.at[2 * i + 1]);
		if (high < 0 || low < 0)
			return (struct build_id){ 0 };
		bytes[i] = high << 4 | low;
	}
	return build_id_from_bytes((struct bytes){ bytes, hex.size / 2 });
}

struct build_id_text build_id_text(const struct build_id *id)
{
	struct build_id_text text = { 0 };
	for (size_t i = 0; i < id->size; i++) {
		text.hex[2 * i] = "0123456789abcdef"[id->bytes[i] >> 4];
		text.hex[2 * i + 1] = "0123456789abcdef"[id->bytes[i] & 0xf];
	}
	return text;
}

bool build_id_matches(const struct build_id *recorded, const struct build_id *actual)
{
	bool comparable = recorded->size == actual->size || recorded->size == PERF_BUILD_ID_SIZE;
	return recorded->size && actual->size && comparable &&
	       memcmp(recorded->bytes, actual->bytes, recorded->size) == 0;
}
