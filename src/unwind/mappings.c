// Each thread's cache of the mappings that it has lately looked up.
#include "machine/jit/jit.h"
#include "unwind/walk.h"

const struct cached_mapping *unwinder_load_mapping(struct unwinder *unwinder,
						   struct cached_mapping *slot, struct space space,
						   uint64_t address)
{
	const struct mapping *mapping = space_find(space, address);
	if (!mapping)
		return NULL;
	struct mapping generated;
	if (unlikely(jit_is_timed(mapping->module))) {
		if (jit_mapping_at(mapping->module, address, unwinder->time, &generated))
			mapping = &generated;
		slot = &unwinder->timed_mapping;
	} else {
		slot[1] = slot[0];
	}
	slot[0] = (struct cached_mapping){
		.start = mapping->start,
		.size = mapping->end - mapping->start,
		.version = space.version,
		.to_offset = mapping->offset - mapping->start,
		.module = mapping->module,
		.module_id = mapping->module->id,
		.is_data = mapping->is_data,
	};
	return slot;
}

// A signature lies above the highest address that the kernel hands out. A recording does not say
// where that is, but it is above the last mapping.
uint64_t pointer_mask_of(const struct cpu *cpu, struct space space)
{
	const struct mapping *last =
		cpu && cpu->signs_pointers ? space_find_up_to(space, UINT64_C(1) << 52) : NULL;
	return last ? UINT64_MAX >> __builtin_clzll((last->end - 1) | UINT32_MAX) : UINT64_MAX;
}
