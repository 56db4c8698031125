// A short cut for samples whose recorded chain has been seen before.
//
// In a long recording most are. The same addresses in the same address spaces make the same stack,
// so such a sample is added to its aggregate as soon as it is read, and none of its frames is
// looked up.
#pragma once

#include "engine/engine.h"
#include "unwind/unwind.h"

// Samples over which the short cut is judged. A short recording never gets to it.
#define REPEAT_WINDOW 32768
// Samples to gather before any is looked up, so that what they need is fetched side by side.
#define REPEATS_IN_FLIGHT 16

struct batch_entry;

// Set the first two, and zero the rest.
struct repeats {
	struct engine *engine;
	bool is_allowed, is_active;
	uint32_t seen, hits; // These count in the present window.
	uint32_t windows_to_rest;
	struct repeat_cache *cache;
};

void repeats_end_window(struct repeats *repeats);

// Whether the sample is one to look for.
static inline bool repeats_may_have(struct repeats *repeats, const struct sample *sample)
{
	if (!repeats->is_allowed || sample->register_mask || sample->resolved ||
	    (sample->detail && (sample->detail->count || sample->detail->label_count)))
		return false;
	if (unlikely(++repeats->seen == REPEAT_WINDOW))
		repeats_end_window(repeats);
	return repeats->is_active;
}

// Gives an entry's `repeat_hash`, and starts to fetch its slot.
uint32_t repeats_hash(const struct repeats *repeats, const struct batch_entry *entry);
// The rest is for entries that have such a hash.

// Starts to fetch the chain that is in its slot.
void repeats_prefetch(const struct repeats *repeats, const struct batch_entry *entry);
// True if that was all that the sample needs.
bool repeats_add(struct repeats *repeats, struct batch_entry *entry, uint64_t weight);
// Tells which aggregate a sample that went the long way fell in.
void repeats_remember(struct repeats *repeats, const struct batch_entry *entry, uint32_t aggregate,
		      const struct frame *frames);
// Brings the aggregates up to date, and forgets all chains. No sample may be on its way.
void repeats_settle(struct repeats *repeats);
