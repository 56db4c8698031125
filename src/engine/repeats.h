// A short cut for samples whose recorded chain has been seen before.
//
// In a long recording most are. The same addresses in the same address spaces make the same stack,
// so such a sample is added to its aggregate as soon as it is read, and none of its frames is
// looked up. As with stacks, two chains are mistaken for each other only if their 64-bit hashes
// collide.
#pragma once

#include "engine/engine.h"
#include "unwind/unwind.h"

#define REPEAT_SLOTS (1 << 17)
// Samples over which the short cut is judged. A short recording never gets to it.
#define REPEAT_WINDOW 32768
// Keys to work out before any is looked up, so that their slots are fetched side by side.
#define REPEATS_IN_FLIGHT 16

struct repeat {
	uint64_t key;	    // This is 0 if the slot is free.
	uint32_t aggregate; // This is NONE while the first such sample is on its way.
	uint32_t samples;   // The aggregate does not have these yet.
	uint64_t weight;
};

// Set the first two, and zero the rest.
struct repeats {
	struct engine *engine;
	bool is_allowed, is_active;
	uint32_t seen, hits; // These count in the present window.
	uint32_t windows_to_rest;
	struct repeat *slots;
};

void repeats_end_window(struct repeats *repeats);

// What to know a sample by; 0 if it has to go the long way. `tag` stands for the rest of its
// aggregate's key.
static inline uint64_t repeats_key(struct repeats *repeats, const struct stack_request *request,
				   uint64_t tag)
{
	const struct sample *sample = request->sample;
	if (!repeats->is_allowed || sample->register_mask || sample->resolved ||
	    (sample->detail && (sample->detail->count || sample->detail->label_count)))
		return 0;
	if (unlikely(++repeats->seen == REPEAT_WINDOW))
		repeats_end_window(repeats);
	if (!repeats->is_active)
		return 0;
	uint64_t traits = (uint64_t)sample->chain_length << 33 |
			  (uint64_t)request->is_in_exec << 32 |
			  (uint32_t)sample->depth_limit << 16 | sample->mode << 8 | sample->flags;
	// Two hashes at once, since each step has to wait for the one before.
	uint64_t even = hash_mix(hash_mix(hash_u64(tag), request->user.version), sample->ip);
	uint64_t odd = hash_mix(hash_u64(traits), request->kernel.version);
	const unaligned_u64 *chain = sample->chain;
	size_t length = sample->chain_length;
	for (size_t i = 0; i < length; i += 2) {
		even = hash_mix(even, chain[i]);
		odd = hash_mix(odd, chain[MIN(i + 1, length - 1)]);
	}
	uint64_t key = hash_mix(hash_u64(even), odd) | UINT64_C(1) << 63;
	__builtin_prefetch(&repeats->slots[key % REPEAT_SLOTS]);
	return key;
}

// Reserves the slot for a chain whose first sample is still on its way, so that the next ones need
// not go the long way too. It does nothing where that would not be safe.
void repeats_expect(struct repeats *repeats, struct repeat *slot, uint64_t key);

// True if that was all that the sample needs.
static inline bool repeats_add(struct repeats *repeats, uint64_t key, uint64_t weight)
{
	struct repeat *slot = &repeats->slots[key % REPEAT_SLOTS];
	if (unlikely(!key || slot->samples == UINT32_MAX))
		return false;
	if (slot->key != key) {
		repeats_expect(repeats, slot, key);
		return false;
	}
	repeats->hits++;
	slot->samples++;
	slot->weight = saturating_add(slot->weight, weight);
	return true;
}

// Tells which aggregate a sample that went the long way fell in.
void repeats_remember(struct repeats *repeats, uint64_t key, uint32_t aggregate,
		      const struct frame *frames, size_t frame_count);
// Brings the aggregates up to date, and forgets all chains. No sample may be on its way.
void repeats_settle(struct repeats *repeats);
