// Going from block to block, as the branches and the packets for them say.
#include "pt/decode/flow.h"

static const struct block *find_block(struct flow *flow, uint64_t address, struct region *region)
{
	struct code *code = &flow->trace->code;
	*region =
		flow->is_guest ? (struct region){ 0 } : code_region_at(code, &flow->view, address);
	return code_block_at(code, &flow->view, region, address);
}

void flow_forget_blocks(struct flow *flow)
{
	flow->block = NULL;
	for (size_t i = 0; i < RETURN_STACK_SIZE; i++)
		if (flow->returns[i].block)
			flow->returns[i] = (struct step){ NULL, step_end(&flow->returns[i]) };
}

static void lose_code(struct flow *flow, const struct region *region)
{
	enum gap_cause cause = region->module ? GAP_NO_CODE : GAP_UNMAPPED;
	if (cause == GAP_UNMAPPED && flow->has_unknown_cr3 && !is_kernel_address(flow->address))
		cause = GAP_UNKNOWN_CR3;
	unsigned returns = flow->return_count;
	flow_note_gap(flow, cause, flow->address, region->module);
	// The kernel returns from all of its own calls before the thread goes on in user space.
	if (is_kernel_address(flow->address) && !is_kernel_address(top_call(flow)->value)) {
		flow->return_count = returns;
		flow_forget_blocks(flow);
	}
	flow->state = FLOW_LOST;
}

void flow_find_block(struct flow *flow)
{
	uint64_t address = flow->address;
	struct region region;
	if (likely(flow->block = cached_block_at(flow, address)))
		return;
	if ((flow->block = find_block(flow, address, &region)))
		*cached_target_for(flow, address) =
			(struct cached_target){ address, flow->view_key, flow->block };
	else
		lose_code(flow, &region);
}

void flow_go_to(struct flow *flow, enum arrival arrival, uint64_t address)
{
	context_arrive(flow, arrival, address);
	flow->state = FLOW_RUNNING;
	flow->address = address;
	flow_find_block(flow);
	if (unlikely(flow->block && flow->block->flags & BLOCK_SWITCHES_THREAD))
		context_arrive(flow, ARRIVAL_SWITCH, address);
}

static uint64_t successor_address(const struct step *from, bool is_taken)
{
	const struct block *block = from->block;
	uint64_t address = step_end(from) + (is_taken ? (int64_t)block->displacement : 0);
	return block->mode == X86_64_BIT ? address : (uint32_t)address;
}

// A link holds in every process, so it may not leave its mapping.
static void link_blocks(struct flow *flow, const struct step *from, bool is_taken)
{
	struct block *block = (struct block *)from->block;
	const struct block *next = flow->block;
	if (next->routine->module != block->routine->module || next->mode != block->mode ||
	    next->generation != block->generation || next->flags & BLOCK_SWITCHES_THREAD ||
	    next->offset - block->offset != flow->address - from->value)
		return;
	atomic_store_explicit(&block->next[is_taken], next, memory_order_release);
	if (block->kind == BRANCH_NONE || block->kind == BRANCH_JUMP)
		atomic_store_explicit(&block->next[!is_taken], next, memory_order_release);
}

// Goes on after the block of `from`, or at the target of its direct branch.
static void follow(struct flow *flow, const struct step *from, bool is_taken)
{
	flow->address = successor_address(from, is_taken);
	if ((flow->block = linked(from->block, is_taken)))
		return;
	flow_find_block(flow);
	if (!flow->block)
		return;
	link_blocks(flow, from, is_taken);
	if (flow->block->flags & BLOCK_SWITCHES_THREAD)
		context_arrive(flow, ARRIVAL_SWITCH, flow->address);
}

static bool take_outcome(struct flow *flow)
{
	bool is_taken = flow->outcomes >> 63;
	flow->outcomes <<= 1;
	return is_taken;
}

static void take_target(struct flow *flow)
{
	struct decoder_event decoder_event = flow_take_event(flow);
	flow->defers_targets |= flow->outcomes != NO_OUTCOMES;
	if (decoder_event.has_target)
		flow_go_to(flow, arrival_from(flow->address, decoder_event.target),
			   decoder_event.target);
	else
		flow_fail(flow, GAP_BAD_PACKET);
}

static void take_compressed_return(struct flow *flow)
{
	struct step call = top_call(flow)->block ? step_last_part(top_call(flow)) : *top_call(flow);
	bool is_taken = take_outcome(flow);
	bool has_call = flow->return_count &&
			is_kernel_address(call.value) == is_kernel_address(flow->address);
	pop_return(flow);
	if (is_taken && has_call && call.block) {
		follow(flow, &call, false);
	} else if (is_taken && has_call) {
		flow_go_to(flow, ARRIVAL_BRANCH, call.value);
	} else if (is_taken && flow->lacks_returns) {
		flow_note_gap(flow, GAP_AFTERMATH, flow->address, NULL);
		flow->state = FLOW_LOST;
	} else {
		flow_fail(flow, GAP_MISMATCH);
	}
}

// By erratum SKL014, the packet may lack the address when a direct branch leaves an address filter.
static bool ends_tracing(struct flow *flow, const struct step *step, bool is_taken)
{
	const struct trace_setup *setup = &flow->trace->setup;
	uint64_t target = successor_address(step, is_taken);
	if (flow->decoder_event.has_target)
		return flow->decoder_event.target == target;
	if (!is_taken || !setup->filter_count)
		return step->block->kind == BRANCH_PAGING;
	struct region region = code_region_at(&flow->trace->code, &flow->view, target);
	if (!region.module || is_kernel_address(target))
		return trace_setup_filters_out(setup, NULL, target);
	return trace_setup_filters_out(setup, region.module->path, target + region.to_offset);
}

static void run_direct_block(struct flow *flow, struct step step)
{
	enum branch_kind kind = step.block->kind;
	bool is_taken = kind == BRANCH_JUMP || kind == BRANCH_CALL;
	*flow->out++ = step;
	if (kind == BRANCH_CALL)
		push_return(flow, step);
	if (flow->decoder_event.kind == DECODED_DISABLE && flow->outcomes == NO_OUTCOMES &&
	    ends_tracing(flow, &step, is_taken))
		flow_disable(flow, false);
	else if (kind == BRANCH_PAGING && flow->outcomes == NO_OUTCOMES)
		flow_go_to(flow, ARRIVAL_BRANCH, step_end(&step));
	else
		follow(flow, &step, is_taken);
}

// The block ends in a branch that the packets have nothing for.
static void run_unexplained_block(struct flow *flow, struct step step)
{
	struct decoder_event *decoder_event = &flow->decoder_event;
	if (decoder_event->kind == DECODED_WAYPOINT) {
		decoder_event->kind = DECODED_NONE;
	} else if (decoder_event->kind == DECODED_END) {
		*flow->out++ = step;
		flow->state = FLOW_ENDED;
	} else if (decoder_event->kind == DECODED_INTERRUPT && decoder_event->tsx) {
		// Erratum BDM64: the branch before an abort may be given a wrong target.
		flow_take_interrupt(flow);
	} else {
		flow_fail(flow, GAP_MISMATCH);
	}
}

void flow_run_block(struct flow *flow)
{
	struct step step = { flow->block, flow->address };
	enum branch_kind kind = step.block->kind;
	bool has_outcome = flow->outcomes != NO_OUTCOMES;
	enum decoder_event_kind decoder_event = flow->decoder_event.kind;
	flow->blind_steps++;
	if (kind == BRANCH_NONE || kind == BRANCH_JUMP || kind == BRANCH_CALL ||
	    kind == BRANCH_PAGING) {
		run_direct_block(flow, step);
	} else if (has_outcome && kind == BRANCH_CONDITIONAL) {
		*flow->out++ = step;
		follow(flow, &step, take_outcome(flow));
	} else if (has_outcome && kind == BRANCH_RETURN) {
		*flow->out++ = step;
		take_compressed_return(flow);
	} else if (!decoder_event) {
		flow_read_ahead(flow); // the CPU may hold a target back until a TNT packet is full
	} else if ((decoder_event == DECODED_TARGET && kind != BRANCH_CONDITIONAL) ||
		   (decoder_event == DECODED_DISABLE && !has_outcome)) {
		*flow->out++ = step;
		if (kind == BRANCH_INDIRECT_CALL)
			push_return(flow, step);
		else if (kind == BRANCH_RETURN)
			pop_return(flow);
		if (decoder_event == DECODED_TARGET)
			take_target(flow);
		else
			flow_disable(flow, false);
	} else if (decoder_event == DECODED_OVERFLOW ||
		   decoder_event == DECODED_BAD) { // the target went with what was lost
		flow->outcomes = NO_OUTCOMES;
	} else {
		run_unexplained_block(flow, step);
	}
}
