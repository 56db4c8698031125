#include "engine/repeats.h"

// A miss costs about a quarter of what a hit saves.
#define MIN_HITS (REPEAT_WINDOW / 4)
#define WINDOWS_OF_REST 7

void repeats_end_window(struct repeats *repeats)
{
	if (repeats->is_active && repeats->hits < MIN_HITS)
		repeats->windows_to_rest = WINDOWS_OF_REST;
	else if (repeats->windows_to_rest)
		repeats->windows_to_rest--;
	if (!repeats->slots)
		repeats->slots = NEW_ARRAY(struct repeat, REPEAT_SLOTS);
	repeats->is_active = repeats->slots && !repeats->windows_to_rest;
	repeats->seen = repeats->hits = 0;
}

static void settle(struct profile *profile, const struct repeat *slot)
{
	if (slot->samples && slot->aggregate != NONE)
		profile_add_at_aggregate(profile, slot->aggregate, slot->samples, slot->weight);
}

static bool is_awaited(const struct repeat *slot)
{
	return slot->key && slot->aggregate == NONE;
}

// It is safe unless the sample could turn out to be filtered out, or to be in generated code.
void repeats_expect(struct repeats *repeats, struct repeat *slot, uint64_t key)
{
	struct engine *engine = repeats->engine;
	if (is_awaited(slot) || engine->modules.jits.count || engine->filter.dsos.count)
		return;
	struct profile *profile = engine->profile;
	settle(profile, slot);
	*slot = (struct repeat){ key, NONE };
}

void repeats_remember(struct repeats *repeats, uint64_t key, uint32_t aggregate,
		      const struct frame *frames, size_t frame_count)
{
	struct profile *profile = repeats->engine->profile;
	struct repeat *slot = &repeats->slots[key % REPEAT_SLOTS];
	if (slot->key == key)
		slot->aggregate = aggregate;
	if (slot->key == key || is_awaited(slot))
		return;
	// What is at an address of generated code depends on the time too.
	for (size_t i = 0; profile->modules->jits.count && i < frame_count; i++)
		if (profile_module(profile, frames[i].module)->kind == MODULE_ANONYMOUS)
			return;
	settle(profile, slot);
	*slot = (struct repeat){ key, aggregate };
}

void repeats_settle(struct repeats *repeats)
{
	for (size_t i = 0; repeats->slots && i < REPEAT_SLOTS; i++)
		settle(repeats->engine->profile, &repeats->slots[i]);
	free(repeats->slots);
	*repeats = (struct repeats){ repeats->engine, repeats->is_allowed };
}
