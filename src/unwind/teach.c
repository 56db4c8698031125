// Only quick steps are taught, so a stack that is walked by them alone comes out as it would here.
#include "model/steps.h"
#include "unwind/walk.h"

// Returns NULL for generated code too, which may change while its map stays.
static const struct cached_mapping *lasting_code_at(struct unwinder *unwinder, struct space space,
						    uint64_t address)
{
	const struct cached_mapping *mapping = unwinder_mapping(unwinder, space, address);
	return mapping && !mapping->is_data && mapping->module->kind == MODULE_FILE ? mapping
										    : NULL;
}

static bool is_outermost(struct unwinder *unwinder, const struct cpu *cpu, struct space space,
			 uint64_t pc)
{
	const struct cached_mapping *mapping = lasting_code_at(unwinder, space, pc - 1);
	if (!mapping)
		return false;
	struct step_rule rule =
		unwinder_rule_at(unwinder, mapping->module, pc_key_of(cpu, mapping, pc, true));
	return rule.kind == STEP_OUTERMOST && !rule.is_synthetic_return;
}

static struct plain_step as_plain_step(struct step_rule rule, uint64_t pointer_mask)
{
	return (struct plain_step){ rule.kind == STEP_FROM_FP ? PLAIN_FROM_FP : PLAIN_FROM_SP,
				    __builtin_clzll(pointer_mask), rule.cfa_offset,
				    rule.return_offset, rule.fp_offset };
}

void unwinder_teach(struct unwinder *unwinder, const struct stack_request *request,
		    struct step_learner *learner)
{
	const struct sample *sample = request->sample;
	const struct cpu *cpu = cpu_of_sample(sample, unwinder->origin->arch);
	uint64_t pc, start, fp;
	if (!cpu || !suits_quick_steps(unwinder, cpu, request) ||
	    !sampled_register(sample, cpu->perf_pc, &pc) ||
	    !sampled_register(sample, cpu->perf_sp, &start) ||
	    !sampled_register(sample, cpu->perf_fp, &fp))
		return;
	unwinder->time = request->time;
	uint64_t mask = pointer_mask_of(cpu, request->user);
	struct quick_step to = { 0 };
	bool is_return = false;
	for (;
	     lasting_code_at(unwinder, request->user, pc - is_return) &&
	     unwinder_learn_step(unwinder, cpu, (struct witness){ request, to.sp }, pc, is_return);
	     is_return = true) {
		struct step_rule rule = step_slot(unwinder, pc)->rule;
		if (!plan_quick_step(rule, to.sp, fp - start, sample->stack.size - 8, &to))
			return;
		learner->learn(learner, pc, is_return, as_plain_step(rule, mask));
		pc = *(const unaligned_u64 *)(sample->stack.at + to.saved_pc) & mask;
		if (to.restores_fp)
			fp = *(const unaligned_u64 *)(sample->stack.at + to.saved_fp);
	}
	if (is_return && is_outermost(unwinder, cpu, request->user, pc))
		learner->learn(learner, pc, true, (struct plain_step){ PLAIN_OUTERMOST });
}
