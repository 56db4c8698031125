#include "transform/waits/held.h"

static size_t register_bytes(const struct sample *sample)
{
	return __builtin_popcountll(sample->register_mask) * sizeof(uint64_t);
}

static size_t label_bytes(const struct sample *sample)
{
	return sample->detail ? sample->detail->label_count * sizeof(struct label) : 0;
}

static size_t size_of_copy(const struct sample *sample)
{
	return sizeof *sample->detail + label_bytes(sample) +
	       sample->chain_length * sizeof(uint64_t) + register_bytes(sample) +
	       sample->runtime_frames.size + sample->stack.size;
}

static void *move_bytes(uint8_t **to, const void *from, size_t size)
{
	if (!size)
		return NULL;
	*to += size;
	return memcpy(*to - size, from, size);
}

// `to` has room for size_of_copy().
static struct sample copy_of(struct sample sample, uint8_t *to)
{
	if (sample.detail) {
		struct sample_detail *detail = move_bytes(&to, sample.detail, sizeof *detail);
		detail->labels = move_bytes(&to, detail->labels, label_bytes(&sample));
		sample.detail = detail;
	}
	sample.chain = move_bytes(&to, sample.chain, sample.chain_length * sizeof(uint64_t));
	sample.registers = move_bytes(&to, sample.registers, register_bytes(&sample));
	sample.runtime_frames.at =
		move_bytes(&to, sample.runtime_frames.at, sample.runtime_frames.size);
	sample.stack.at = move_bytes(&to, sample.stack.at, sample.stack.size);
	sample.raw = (struct bytes){ 0 };
	return sample;
}

bool held_sample_set(struct held_sample *held, const struct sample *sample)
{
	if (!vec_reserve(&held->bytes, size_of_copy(sample)))
		return false;
	held->sample = copy_of(*sample, held->bytes.at);
	return true;
}

bool sample_move(struct sample *sample, struct arena *arena)
{
	uint8_t *room = arena_alloc(arena, size_of_copy(sample));
	if (room)
		*sample = copy_of(*sample, room);
	return room;
}
