// A dump comes straight from main memory, and a walk cannot ask for one word before it has the
// last. But the inner frames are near the start, and the outer ones mostly where they were in the
// last sample of the same stack. So all of those places can be asked for at once.
#include "unwind/walk.h"

#define CACHE_LINE 64
#define INNER_BYTES 512

static struct recent_stack *recent_at(struct unwinder *unwinder, uint64_t sp)
{
	return &unwinder->recent[hash_u64(sp / MIB) % RECENT_STACKS];
}

void unwinder_prefetch(struct unwinder *unwinder, const struct sample *sample)
{
	struct bytes stack = sample->stack;
	for (size_t offset = 0; offset < MIN(stack.size, INNER_BYTES); offset += CACHE_LINE)
		__builtin_prefetch(stack.at + offset);
	uint64_t sp = sample_user_sp(sample, unwinder->origin->arch);
	const struct recent_stack *recent = recent_at(unwinder, sp);
	for (size_t i = 0; i < recent->count; i++) {
		uint32_t offset = recent->words[i] - (uint32_t)sp;
		if (offset >= INNER_BYTES && offset < stack.size)
			__builtin_prefetch(stack.at + offset);
	}
}

void walk_remember_places(const struct walk *walk, const struct frame *frames, size_t count)
{
	struct recent_stack *recent = recent_at(walk->unwinder, walk->stack_start);
	recent->count = MIN(count, RECENT_FRAMES);
	frames += count - recent->count;
	for (size_t i = 0; i < recent->count; i++)
		recent->words[i] =
			walk->stack_start + frames[i].stack_offset - walk->cpu->word_size;
}
