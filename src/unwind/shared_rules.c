// The rules that are beyond doubt, for all threads, so that only one has to find and try each. A
// slot is written once, and readers take no lock. What finds no room stays in its thread's own
// table.
#include "unwind/walk.h"

#define SLOT_BITS 15
#define MAX_PROBES 4
#define KEY_BEING_WRITTEN 1

struct shared_rules {
	struct {
		_Atomic uint64_t key;
		struct step_rule rule;
	} slots[(1 << SLOT_BITS) + MAX_PROBES];
};

struct shared_rules *shared_rules_new(void)
{
	return NEW(struct shared_rules);
}

void shared_rules_forget(struct shared_rules *shared)
{
	if (shared)
		memset(shared, 0, sizeof *shared);
}

// The whole place in one word; 0 if it does not fit. No code is in the first module.
static inline uint64_t key_of(struct pc_key place)
{
	if (place.offset >> 36 || place.module >> 20 || !place.module)
		return 0;
	return place.offset << 28 | place.module << 8 | place.arch << 2 | place.is_thumb << 1 |
	       place.is_return;
}

static inline size_t first_slot(uint64_t key)
{
	return hash_u64(key) >> (64 - SLOT_BITS);
}

bool shared_rules_find(struct shared_rules *shared, struct pc_key place, struct step_rule *rule)
{
	uint64_t key = shared ? key_of(place) : 0, seen = key;
	for (size_t i = first_slot(key), end = i + MAX_PROBES; seen && i < end; i++) {
		seen = atomic_load_explicit(&shared->slots[i].key, memory_order_acquire);
		if (likely(seen == key)) {
			*rule = shared->slots[i].rule;
			return true;
		}
	}
	return false;
}

void shared_rules_add(struct shared_rules *shared, struct pc_key place, struct step_rule rule)
{
	uint64_t key = shared ? key_of(place) : 0;
	for (size_t i = first_slot(key), end = i + MAX_PROBES; key && i < end; i++) {
		uint64_t seen = atomic_load_explicit(&shared->slots[i].key, memory_order_relaxed);
		if (seen == key)
			return;
		if (seen || !atomic_compare_exchange_strong(&shared->slots[i].key, &seen,
							    KEY_BEING_WRITTEN))
			continue;
		shared->slots[i].rule = rule;
		atomic_store_explicit(&shared->slots[i].key, key, memory_order_release);
		return;
	}
}
