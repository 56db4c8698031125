// A dump comes straight from main memory, and a walk cannot ask for one word before it has the
// last. So several walks start side by side, a frame each in turn, and their waits overlap. They
// take only quick steps. Each real walk then goes on from where that ended.
#include "unwind/walk.h"

struct track {
	const uint8_t *stack;
	uint64_t start, last_word, pointer_mask;
	uint64_t pc, fp;
	struct quick_step to; // its words have been asked for
	struct frame *next, *end;
	uint32_t return_tag;
	const struct cpu *cpu;
	struct stack_request *request;
	struct prefetched_walk *head;
};

// Adds the frame that the track is at. False if it cannot be left by a quick step.
__attribute__((always_inline)) static inline bool leave_frame(struct unwinder *unwinder,
							      struct track *track, uint32_t tag)
{
	const struct cached_step *known = step_slot(unwinder, track->pc);
	bool is_return = tag == track->return_tag;
	if (unlikely(known->pc != track->pc || known->tag != tag) &&
	    !unwinder_learn_step(unwinder, track->cpu,
				 (struct witness){ track->request, track->to.sp }, track->pc,
				 is_return))
		return false;
	struct quick_step to;
	if (!plan_quick_step(known->rule, track->to.sp, track->fp - track->start, track->last_word,
			     &to))
		return false;
	__builtin_prefetch(track->stack + to.saved_pc);
	__builtin_prefetch(track->stack + to.saved_fp);
	put_quick_frame(track->next++, known, is_return, track->to.sp);
	track->to = to;
	return true;
}

static inline bool go_on(struct unwinder *unwinder, struct track *track)
{
	uint64_t word = *(const unaligned_u64 *)(track->stack + track->to.saved_fp);
	track->pc =
		*(const unaligned_u64 *)(track->stack + track->to.saved_pc) & track->pointer_mask;
	track->fp = track->to.restores_fp ? word : track->fp;
	return track->next < track->end && leave_frame(unwinder, track, track->return_tag);
}

static bool set_out(struct unwinder *unwinder, struct track *track, struct stack_request *request,
		    struct prefetched_walk *head)
{
	const struct sample *sample = request->sample;
	const struct cpu *cpu = cpu_of_sample(sample, unwinder->origin->arch);
	if (!cpu || !suits_quick_steps(unwinder, cpu, request) ||
	    !sampled_register(sample, cpu->perf_pc, &track->pc) ||
	    !sampled_register(sample, cpu->perf_sp, &track->start) ||
	    !sampled_register(sample, cpu->perf_fp, &track->fp))
		return false;
	track->stack = sample->stack.at;
	track->last_word = sample->stack.size - 8;
	track->pointer_mask =
		cpu->signs_pointers ? pointer_mask_of(cpu, request->user) : UINT64_MAX;
	track->to.sp = 0;
	track->next = head->frames;
	track->end = head->frames + ARRAY_SIZE(head->frames);
	track->return_tag = step_tag(cpu, request->user, true);
	track->cpu = cpu;
	track->request = request;
	track->head = head;
	return leave_frame(unwinder, track, step_tag(cpu, request->user, false));
}

static void hand_over(const struct track *track)
{
	struct prefetched_walk *head = track->head;
	head->frame_count = track->next - head->frames;
	head->pc = track->pc;
	head->sp = track->start + track->to.sp;
	head->fp = track->fp;
	track->request->prefetched_walk = head;
}

static void prefetch_sample(const struct sample *sample)
{
	prefetch_range(sample->registers, 2 * (size_t)CACHE_LINE);
	__builtin_prefetch(sample->stack.at);
}

void unwinder_prefetch_walks(struct unwinder *unwinder, struct stack_request *const *requests,
			     size_t count)
{
	struct track tracks[WALKS_AT_ONCE];
	size_t active = 0;
	for (size_t i = 0; i < count; i++)
		prefetch_sample(requests[i]->sample);
	for (size_t i = 0; i < count; i++)
		active += set_out(unwinder, &tracks[active], requests[i],
				  &unwinder->prefetched_walks[i]);
	while (active) {
		for (size_t i = active; i--;) {
			if (unlikely(!go_on(unwinder, &tracks[i]))) {
				hand_over(&tracks[i]);
				tracks[i] = tracks[--active];
			}
		}
	}
}
