// A dump comes straight from main memory, and a walk cannot ask for one word before it has the
// last. So several walks start side by side, a frame each in turn, and their waits overlap. They
// take only quick steps. Each real walk then goes on from where that ended.
#include "unwind/walk.h"

struct lane {
	const uint8_t *stack;
	uint64_t start, last_word, pointer_mask;
	uint64_t pc, fp;
	struct quick_step to; // its words have been asked for
	struct frame *next, *end;
	uint32_t return_tag;
	const struct cpu *cpu;
	struct stack_request *request;
	struct head_start *head;
};

// Adds the frame that the lane is at. False if it cannot be left by a quick step.
static inline bool leave_frame(struct unwinder *unwinder, struct lane *lane, uint32_t tag)
{
	const struct cached_step *known = step_slot(unwinder, lane->pc);
	bool is_return = tag == lane->return_tag;
	if (unlikely(known->pc != lane->pc || known->tag != tag) &&
	    !unwinder_learn_step(unwinder, lane->cpu, lane->request->user, lane->pc, is_return))
		return false;
	struct quick_step to;
	if (!plan_quick_step(known->rule, lane->to.sp, lane->fp - lane->start, lane->last_word,
			     &to))
		return false;
	__builtin_prefetch(lane->stack + to.saved_pc);
	__builtin_prefetch(lane->stack + to.saved_fp);
	put_quick_frame(lane->next++, known, is_return, lane->to.sp);
	lane->to = to;
	return true;
}

static inline bool go_on(struct unwinder *unwinder, struct lane *lane)
{
	uint64_t word = *(const unaligned_u64 *)(lane->stack + lane->to.saved_fp);
	lane->pc = *(const unaligned_u64 *)(lane->stack + lane->to.saved_pc) & lane->pointer_mask;
	lane->fp = lane->to.restores_fp ? word : lane->fp;
	return lane->next < lane->end && leave_frame(unwinder, lane, lane->return_tag);
}

static bool set_out(struct unwinder *unwinder, struct lane *lane, struct stack_request *request,
		    struct head_start *head)
{
	const struct sample *sample = request->sample;
	const struct cpu *cpu = cpu_of_sample(sample, unwinder->origin->arch);
	if (!cpu || !suits_quick_steps(unwinder, cpu, request) ||
	    !sampled_register(sample, cpu->perf_pc, &lane->pc) ||
	    !sampled_register(sample, cpu->perf_sp, &lane->start) ||
	    !sampled_register(sample, cpu->perf_fp, &lane->fp))
		return false;
	lane->stack = sample->stack.at;
	lane->last_word = sample->stack.size - 8;
	lane->pointer_mask = cpu->signs_pointers ? pointer_mask_of(cpu, request->user) : UINT64_MAX;
	lane->to.sp = 0;
	lane->next = head->frames;
	lane->end = head->frames + ARRAY_SIZE(head->frames);
	lane->return_tag = step_tag(cpu, request->user, true);
	lane->cpu = cpu;
	lane->request = request;
	lane->head = head;
	return leave_frame(unwinder, lane, step_tag(cpu, request->user, false));
}

static void hand_over(const struct lane *lane)
{
	struct head_start *head = lane->head;
	head->frame_count = lane->next - head->frames;
	head->pc = lane->pc;
	head->sp = lane->start + lane->to.sp;
	head->fp = lane->fp;
	lane->request->head_start = head;
}

static void prefetch_sample(const struct sample *sample)
{
	prefetch_range(sample->registers, 2 * (size_t)CACHE_LINE);
	__builtin_prefetch(sample->stack.at);
}

void unwinder_start_walks(struct unwinder *unwinder, struct stack_request *const *requests,
			  size_t count)
{
	struct lane lanes[WALKS_AT_ONCE];
	size_t active = 0;
	for (size_t i = 0; i < count; i++)
		prefetch_sample(requests[i]->sample);
	for (size_t i = 0; i < count; i++)
		active += set_out(unwinder, &lanes[active], requests[i], &unwinder->head_starts[i]);
	while (active) {
		for (size_t i = active; i--;) {
			if (unlikely(!go_on(unwinder, &lanes[i]))) {
				hand_over(&lanes[i]);
				lanes[i] = lanes[--active];
			}
		}
	}
}
