#include "engine/pipeline.h"

#define SLOTS (1 << 17)
#define RING_WORDS (1 << 19)
#define LONGEST_CHAIN 255
// A miss costs about a third of what a hit saves.
#define MIN_HITS (REPEAT_WINDOW / 3)
#define WINDOWS_OF_REST 7

// All that decides a sample's aggregate, but for its chain.
struct traits {
	uint64_t ip, user_version, kernel_version;
	uint64_t source; // This has the event type and the task.
	uint64_t manner; // This has the CPU, and how the chain is to be read.
	uint64_t chain_length;
};

#define TRAIT_WORDS (sizeof(struct traits) / sizeof(uint64_t))

struct repeat {
	uint32_t hash;		       // This is 0 if the slot is free.
	uint32_t aggregate;	       // This is NONE while the first such sample is on its way.
	uint64_t position : 48;	       // Its traits and then its chain were put into the ring here.
	uint64_t samples : 16, weight; // The aggregate does not have these yet.
};

struct repeat_cache {
	uint64_t words_written;
	struct repeat slots[SLOTS];
	// A sample that starts near the end goes on past it, and does not wrap.
	uint64_t ring[RING_WORDS + TRAIT_WORDS + LONGEST_CHAIN];
};

void repeats_end_window(struct repeats *repeats)
{
	if (repeats->is_active && repeats->hits < MIN_HITS)
		repeats->windows_to_rest = WINDOWS_OF_REST;
	else if (repeats->windows_to_rest)
		repeats->windows_to_rest--;
	if (!repeats->cache && (repeats->cache = memory_alloc(sizeof *repeats->cache)))
		memset(repeats->cache, 0, offsetof(struct repeat_cache, ring));
	repeats->is_active = repeats->cache && !repeats->windows_to_rest;
	repeats->seen = repeats->hits = 0;
}

static inline struct traits traits_of(const struct repeats *repeats,
				      const struct batch_entry *entry)
{
	const struct sample *sample = &entry->event.sample;
	uint32_t cpu = repeats->engine->read.needs & NEED_CPUS ? entry->event.cpu : 0;
	return (struct traits){
		sample->ip,
		entry->request.user.version,
		entry->request.kernel.version,
		(uint64_t)entry->event_type << 32 | entry->task,
		(uint64_t)cpu << 32 | (uint32_t)sample->depth_limit << 16 |
			entry->request.is_in_exec << 15 | sample->mode << 8 | sample->flags,
		sample->chain_length,
	};
}

static inline struct repeat *slot_of(const struct repeats *repeats, uint32_t hash)
{
	return &repeats->cache->slots[hash % SLOTS];
}

// A collision costs no more than a miss, so the hash need not be strong.
uint32_t repeats_hash(const struct repeats *repeats, const struct batch_entry *entry)
{
	struct traits traits = traits_of(repeats, entry);
	const unaligned_u64 *chain = entry->event.sample.chain;
	if (traits.chain_length > LONGEST_CHAIN)
		return 0;
	uint64_t sum = hash_mix(hash_u64(traits.source + (traits.manner >> 32)),
				traits.ip + (traits.user_version << 32));
	for (size_t i = 0; i < traits.chain_length; i++)
		sum = (sum << 11 | sum >> 53) + chain[i];
	uint32_t hash = hash_u64(sum) | UINT32_C(1) << 31;
	__builtin_prefetch(slot_of(repeats, hash));
	return hash;
}

// NULL unless the slot has the sample's hash, and its chain has not been written over.
static inline const uint64_t *words_for(const struct repeats *repeats,
					const struct batch_entry *entry)
{
	const struct repeat_cache *cache = repeats->cache;
	const struct repeat *slot = slot_of(repeats, entry->repeat_hash);
	return slot->hash == entry->repeat_hash &&
			       cache->words_written - slot->position <= RING_WORDS
		       ? &cache->ring[slot->position % RING_WORDS]
		       : NULL;
}

void repeats_prefetch(const struct repeats *repeats, const struct batch_entry *entry)
{
	const uint64_t *words = words_for(repeats, entry);
	if (words)
		prefetch_range(words,
			       (TRAIT_WORDS + entry->event.sample.chain_length) * sizeof *words);
}

static inline bool is_repeat(const struct repeats *repeats, const struct batch_entry *entry)
{
	const uint64_t *words = words_for(repeats, entry);
	struct traits traits = traits_of(repeats, entry);
	return words && memcmp(words, &traits, sizeof traits) == 0 &&
	       (!traits.chain_length || memcmp(words + TRAIT_WORDS, entry->event.sample.chain,
					       traits.chain_length * sizeof *words) == 0);
}

static void settle(struct profile *profile, struct repeat *slot)
{
	if (!slot->samples || slot->aggregate == NONE)
		return;
	profile_add_at_aggregate(profile, slot->aggregate, slot->samples, slot->weight);
	slot->weight = slot->samples = 0;
}

// False if the slot awaits another sample.
static bool take_slot(struct repeats *repeats, const struct batch_entry *entry, uint32_t aggregate)
{
	struct repeat_cache *cache = repeats->cache;
	struct repeat *slot = slot_of(repeats, entry->repeat_hash);
	if (slot->hash && slot->aggregate == NONE)
		return false;
	settle(repeats->engine->profile, slot);
	*slot = (struct repeat){ entry->repeat_hash, aggregate, cache->words_written };
	struct traits traits = traits_of(repeats, entry);
	uint64_t *words = &cache->ring[cache->words_written % RING_WORDS];
	memcpy(words, &traits, sizeof traits);
	if (traits.chain_length)
		memcpy(words + TRAIT_WORDS, entry->event.sample.chain,
		       traits.chain_length * sizeof *words);
	cache->words_written += TRAIT_WORDS + traits.chain_length;
	return true;
}

// A new chain takes its slot at once, so that the next ones need not go the long way too. That is
// safe unless the sample could turn out to be filtered out, or to be in generated code.
bool repeats_add(struct repeats *repeats, struct batch_entry *entry, uint64_t weight)
{
	const struct engine *engine = repeats->engine;
	if (!is_repeat(repeats, entry)) {
		entry->is_awaited = !engine->modules.jits.count && !engine->filter.dsos.count &&
				    take_slot(repeats, entry, NONE);
		return false;
	}
	struct repeat *slot = slot_of(repeats, entry->repeat_hash);
	if (unlikely(slot->samples == UINT16_MAX)) {
		if (slot->aggregate == NONE)
			return false;
		settle(engine->profile, slot);
	}
	repeats->hits++;
	slot->samples++;
	slot->weight = saturating_add(slot->weight, weight);
	return true;
}

void repeats_remember(struct repeats *repeats, const struct batch_entry *entry, uint32_t aggregate,
		      const struct frame *frames)
{
	const struct profile *profile = repeats->engine->profile;
	if (entry->is_awaited) {
		slot_of(repeats, entry->repeat_hash)->aggregate = aggregate;
		return;
	}
	// What is at an address of generated code depends on the time too.
	for (size_t i = 0; profile->modules->jits.count && i < entry->frame_count; i++)
		if (profile_module(profile, frames[i].module)->kind == MODULE_ANONYMOUS)
			return;
	if (!is_repeat(repeats, entry))
		take_slot(repeats, entry, aggregate);
}

void repeats_settle(struct repeats *repeats)
{
	for (size_t i = 0; repeats->cache && i < SLOTS; i++)
		settle(repeats->engine->profile, &repeats->cache->slots[i]);
	free(repeats->cache);
	*repeats = (struct repeats){ repeats->engine, repeats->is_allowed };
}
