// Passes the steps that the unwinder teaches on to the programs.
#include "record/heap/sampler.h"

// A full set loses any one of its steps, which is taught again with the next dump that needs it.
void heap_learn_step(struct step_learner *learner, uint64_t pc, bool is_return,
		     struct plain_step step)
{
	struct heap_sampler *heap = container_of(learner, struct heap_sampler, learner);
	uint64_t key = heap_step_key(heap->code_version, pc, is_return), bits;
	struct shared_step *set = heap_step_set(heap->ring, key);
	if (heap_find_step(set, key, &(struct plain_step){ 0 }))
		return;
	size_t way = 0;
	while (way < HEAP_STEP_WAYS && set[way].check)
		way++;
	if (way == HEAP_STEP_WAYS)
		way = hash_u64(heap->evictions++) % HEAP_STEP_WAYS;
	memcpy(&bits, &step, sizeof bits);
	set[way].bits = bits;
	set[way].check = key ^ bits;
}
