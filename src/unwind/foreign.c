// The step out of a frame that only a runtime knows.
#include "unwind/walk.h"

void unwinder_set_stepper(struct unwinder *unwinder, struct foreign_stepper *stepper)
{
	unwinder->stepper = stepper;
}

enum foreign_outcome walk_step_foreign(struct walk *walk, struct frame_list *frames)
{
	const struct cpu *cpu = walk->cpu;
	struct position *at = &walk->at;
	uint64_t sp = at->registers[cpu->sp];
	struct foreign_step step = {
		.stack = walk->stack,
		.stack_start = walk->stack_start,
		.pc = at->pc,
		.sp = sp,
		.fp = walk_knows(walk, cpu->fp) ? at->registers[cpu->fp] : 0,
		.is_return = at->is_return,
		.end = END_NO_RULES,
	};
	enum foreign_outcome outcome =
		walk->unwinder->stepper->step(walk->unwinder->stepper, &step);
	if (outcome == FOREIGN_UNKNOWN)
		return outcome;
	step.frame.address = at->pc;
	step.frame.stack_offset = stack_offset_of(sp, walk->stack_start);
	frames->at[frames->count++] = step.frame;
	if (outcome == FOREIGN_STOPPED && step.unreadable)
		walk_stop_unreadable(walk, step.unreadable);
	else if (outcome == FOREIGN_STOPPED)
		walk_stop(walk, step.end);
	if (outcome == FOREIGN_STOPPED)
		return outcome;
	*at = (struct position){ .pc = step.pc,
				 .is_return = true,
				 .is_on_other_stack = at->is_on_other_stack,
				 .known = REGISTER_BIT(cpu->sp) | REGISTER_BIT(cpu->fp) };
	at->registers[cpu->sp] = step.sp;
	at->registers[cpu->fp] = step.fp;
	return outcome;
}
