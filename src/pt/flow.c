#include "pt/flow.h"

// Blocks that may run without a packet being used. More must be a loop with no way out.
#define MOST_BLIND_STEPS 8192
#define MOST_QUICK_STEPS 4096

const struct block *note_block(enum note_kind kind)
{
#define NOTE(note) [(note)-NOTE_TIME] = { { .kind = (note) } }
	static const union {
		struct block block;
	} notes[] = {
		NOTE(NOTE_TIME),    NOTE(NOTE_THREAD),	    NOTE(NOTE_LIKELY_THREAD),
		NOTE(NOTE_CR3),	    NOTE(NOTE_BUS_RATIO),   NOTE(NOTE_LOST_TIMING),
		NOTE(NOTE_ENABLED), NOTE(NOTE_DISABLED),    NOTE(NOTE_INTERRUPTED),
		NOTE(NOTE_STOPPED), NOTE(NOTE_TRANSACTION), NOTE(NOTE_COMMITTED),
		NOTE(NOTE_ABORTED), NOTE(NOTE_PTWRITE),	    NOTE(NOTE_GAP),
		NOTE(NOTE_END),
	};
#undef NOTE
	return &notes[kind - NOTE_TIME].block;
}

void flow_note_gap(struct flow *flow, enum gap_cause cause, uint64_t address,
		   const struct module *module)
{
	size_t position =
		MIN((size_t)(flow->reader.rest.at - flow->chunk.bytes.at), flow->chunk.size);
	struct gap gap = { cause, flow->chunk.offset + position, address, flow->cr3, module };
	if (vec_push(&flow->gaps, gap))
		flow_note(flow, NOTE_GAP, flow->gaps.count - 1);
	flow->return_count = 0;
	flow->lacks_returns = true;
}

// Gives up until the next sync point.
static void fail(struct flow *flow, enum gap_cause cause)
{
	bool is_running = flow->state == FLOW_RUNNING;
	flow_note_gap(flow, cause, is_running ? flow->address : 0,
		      is_running && flow->block ? flow->block->routine->module : NULL);
	flow->outcomes = NO_OUTCOMES;
	if (flow->cue.kind == CUE_SYNC) { // that is it
		flow->state = FLOW_LOST;
		return;
	}
	flow->state = FLOW_UNSYNCED;
	flow->cue = flow->partial = (struct cue){ 0 };
}

static const struct block *find_block(struct flow *flow, uint64_t address, struct region *region)
{
	struct code *code = &flow->trace->code;
	*region =
		flow->is_guest ? (struct region){ 0 } : code_region_at(code, &flow->view, address);
	return code_block_at(code, &flow->view, region, address);
}

static inline const struct step *top_call(const struct flow *flow)
{
	return &flow->returns[flow->return_top % RETURN_STACK_SIZE];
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

static inline void find_current_block(struct flow *flow)
{
	uint64_t address = flow->address;
	struct cached_target *cached = &flow->targets->at[hash_u64(address) % TARGET_CACHE_SIZE];
	struct region region;
	if (likely(cached->address == address && cached->view == flow->view_key))
		flow->block = cached->block;
	else if ((flow->block = find_block(flow, address, &region)))
		*cached = (struct cached_target){ address, flow->view_key, flow->block };
	else
		lose_code(flow, &region);
}

static inline void go_to(struct flow *flow, enum arrival arrival, uint64_t address)
{
	context_arrive(flow, arrival, address);
	flow->state = FLOW_RUNNING;
	flow->address = address;
	find_current_block(flow);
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

static inline const struct block *linked(const struct block *block, bool is_taken)
{
	return atomic_load_explicit(&block->next[is_taken], memory_order_acquire);
}

// Goes on after the block of `from`, or at the target of its direct branch.
static void follow(struct flow *flow, const struct step *from, bool is_taken)
{
	flow->address = successor_address(from, is_taken);
	if ((flow->block = linked(from->block, is_taken)))
		return;
	find_current_block(flow);
	if (!flow->block)
		return;
	link_blocks(flow, from, is_taken);
	if (flow->block->flags & BLOCK_SWITCHES_THREAD)
		context_arrive(flow, ARRIVAL_SWITCH, flow->address);
}

static inline void push_return(struct flow *flow, struct step call)
{
	flow->returns[++flow->return_top % RETURN_STACK_SIZE] = call;
	flow->return_count += flow->return_count < RETURN_STACK_SIZE;
}

static inline void pop_return(struct flow *flow)
{
	flow->return_top--;
	flow->return_count -= flow->return_count > 0;
}

// Where nearly all of the time goes: branches that need no more than short TNT packets and links.
// The outcome picks the link without a branch of our own, which could not be predicted.
static void run_quickly(struct flow *flow)
{
	const struct block *block = flow->block;
	uint64_t bias = flow->address - block->offset, outcomes = flow->outcomes;
	struct step *out = flow->out, *limit = MIN(flow->out_limit, out + MOST_QUICK_STEPS);
	const uint8_t *at = flow->reader.rest.at, *end = flow->chunk.bytes.at + flow->chunk.size;
	if (flow->cue.kind || flow->partial.kind || flow->is_in_sync || flow->reader.item_size ||
	    flow->expects_status_address || flow->is_after_overflow)
		end = at;
	for (const struct block *next; out < limit; block = next) {
		if (outcomes == NO_OUTCOMES) {
			if (at >= end || !is_short_tnt(*at))
				break;
			outcomes = (uint64_t)(*at | 1) << __builtin_clzll(*at) << 1;
			at++;
		}
		struct step step = { block, block->offset + bias };
		if (likely(block->kind <= BRANCH_CONDITIONAL)) {
			if (!(next = linked(block, outcomes >> 63)))
				break;
			outcomes <<= block->kind == BRANCH_CONDITIONAL;
		} else if (block->kind == BRANCH_CALL) {
			if (!(next = linked(block, true)))
				break;
			push_return(flow, step);
		} else {
			const struct step *call = top_call(flow);
			if (block->kind != BRANCH_RETURN || !(outcomes >> 63) ||
			    !flow->return_count || !call->block ||
			    !(next = linked(call->block, false)))
				break;
			bias = call->value - call->block->offset;
			pop_return(flow);
			outcomes <<= 1;
		}
		*out++ = step;
	}
	cursor_skip(&flow->reader.rest, at - flow->reader.rest.at);
	flow->blind_steps += out - flow->out;
	flow->out = out;
	flow->outcomes = outcomes;
	flow->block = block;
	flow->address = block->offset + bias;
}

static inline struct cue take_cue(struct flow *flow)
{
	struct cue cue = flow->cue;
	flow->cue.kind = CUE_NONE;
	return cue;
}

static bool take_outcome(struct flow *flow)
{
	bool is_taken = flow->outcomes >> 63;
	flow->outcomes <<= 1;
	return is_taken;
}

static void disable(struct flow *flow, bool is_interrupt)
{
	flow->cue.kind = CUE_NONE;
	flow_note(flow, NOTE_DISABLED, is_interrupt);
	flow->state = FLOW_DISABLED;
}

static void note_transaction(struct flow *flow, uint8_t tsx)
{
	if (tsx & MODE_TSX_ABORTED)
		flow_note(flow, NOTE_ABORTED, 0);
	else
		flow_note(flow, tsx & MODE_TSX_INSIDE ? NOTE_TRANSACTION : NOTE_COMMITTED, 0);
}

static enum arrival arrival_from(uint64_t from, uint64_t to)
{
	return is_kernel_address(from) && !is_kernel_address(to) ? ARRIVAL_ENTRY : ARRIVAL_BRANCH;
}

static void take_interrupt(struct flow *flow)
{
	struct cue cue = take_cue(flow);
	if (cue.tsx)
		note_transaction(flow, cue.tsx);
	if (cue.disables) {
		disable(flow, true);
	} else if (!cue.has_target) {
		fail(flow, GAP_BAD_PACKET);
	} else {
		if (!cue.tsx)
			flow_note(flow, NOTE_INTERRUPTED, 0);
		go_to(flow, arrival_from(cue.at, cue.target), cue.target);
	}
}

// The program has come to the address of the cue.
static void reach_cue(struct flow *flow)
{
	if (flow->cue.kind == CUE_INTERRUPT) {
		take_interrupt(flow);
		return;
	}
	struct cue cue = take_cue(flow);
	flow->address = cue.at;
	flow->block = NULL;
	if (cue.kind == CUE_TRANSACTION)
		note_transaction(flow, cue.tsx);
	if (cue.kind != CUE_SYNC)
		return;
	flow->lacks_returns = false;
	if (cue.ends_chunk)
		flow->state = FLOW_ENDED;
	else
		context_arrive(flow, ARRIVAL_BRANCH, cue.at);
}

// False if the cue is not for one of the block's instructions.
static bool run_up_to_cue(struct flow *flow)
{
	const struct block *block = flow->block;
	uint64_t wanted = flow->cue.at - flow->address, size = 0;
	unsigned count = 0;
	if (wanted >= block->size)
		return false;
	while (size < wanted)
		size += block->lengths[count++];
	if (size != wanted)
		return false;
	if (flow->cue.disables && count + 1 == block->count && block->flags & BLOCK_ENTERS_GUEST &&
	    flow->trace->setup.errata.skd022) {
		flow->cue = (struct cue){ CUE_DISABLE };
		return false;
	}
	// An empty block still shows where the last branch went.
	if (count || flow->cue.kind == CUE_INTERRUPT || flow->cue.kind == CUE_TRANSACTION) {
		const struct block *cut = code_cut_block(&flow->trace->code, block, count);
		if (cut)
			*flow->out++ = (struct step){ cut, flow->address };
	}
	reach_cue(flow);
	return true;
}

static void take_target(struct flow *flow)
{
	struct cue cue = take_cue(flow);
	flow->defers_targets |= flow->outcomes != NO_OUTCOMES;
	if (cue.has_target)
		go_to(flow, arrival_from(flow->address, cue.target), cue.target);
	else
		fail(flow, GAP_BAD_PACKET);
}

static void take_compressed_return(struct flow *flow)
{
	struct step call = *top_call(flow);
	bool is_taken = take_outcome(flow);
	bool has_call = flow->return_count &&
			is_kernel_address(call.value) == is_kernel_address(flow->address);
	pop_return(flow);
	if (is_taken && has_call && call.block) {
		follow(flow, &call, false);
	} else if (is_taken && has_call) {
		go_to(flow, ARRIVAL_BRANCH, call.value);
	} else if (is_taken && flow->lacks_returns) {
		flow_note_gap(flow, GAP_AFTERMATH, flow->address, NULL);
		flow->state = FLOW_LOST;
	} else {
		fail(flow, GAP_MISMATCH);
	}
}

// By erratum SKL014, the packet may lack the address when a direct branch leaves an address filter.
static bool ends_tracing(struct flow *flow, const struct step *step, bool is_taken)
{
	const struct trace_setup *setup = &flow->trace->setup;
	uint64_t target = successor_address(step, is_taken);
	if (flow->cue.has_target)
		return flow->cue.target == target;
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
	if (flow->cue.kind == CUE_DISABLE && flow->outcomes == NO_OUTCOMES &&
	    ends_tracing(flow, &step, is_taken))
		disable(flow, false);
	else if (kind == BRANCH_PAGING && flow->outcomes == NO_OUTCOMES)
		go_to(flow, ARRIVAL_BRANCH, step_end(&step));
	else
		follow(flow, &step, is_taken);
}

// The block ends in a branch that the packets have nothing for.
static void run_unexplained_block(struct flow *flow, struct step step)
{
	struct cue *cue = &flow->cue;
	if (cue->kind == CUE_WAYPOINT) {
		cue->kind = CUE_NONE;
	} else if (cue->kind == CUE_END) {
		*flow->out++ = step;
		flow->state = FLOW_ENDED;
	} else if (cue->kind == CUE_INTERRUPT && cue->tsx) {
		// Erratum BDM64: the branch before an abort may be given a wrong target.
		take_interrupt(flow);
	} else {
		fail(flow, GAP_MISMATCH);
	}
}

static void run_block(struct flow *flow)
{
	struct step step = { flow->block, flow->address };
	enum branch_kind kind = step.block->kind;
	bool has_outcome = flow->outcomes != NO_OUTCOMES;
	enum cue_kind cue = flow->cue.kind;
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
	} else if (!cue) {
		flow_read_ahead(flow); // the CPU may hold a target back until a TNT packet is full
	} else if ((cue == CUE_TARGET && kind != BRANCH_CONDITIONAL) ||
		   (cue == CUE_DISABLE && !has_outcome)) {
		*flow->out++ = step;
		if (kind == BRANCH_INDIRECT_CALL)
			push_return(flow, step);
		else if (kind == BRANCH_RETURN)
			pop_return(flow);
		if (cue == CUE_TARGET)
			take_target(flow);
		else
			disable(flow, false);
	} else if (cue == CUE_OVERFLOW || cue == CUE_BAD) { // the target went with what was lost
		flow->outcomes = NO_OUTCOMES;
	} else {
		run_unexplained_block(flow, step);
	}
}

// False if the cue does not take effect wherever the program is.
static bool take_sudden_cue(struct flow *flow)
{
	switch (flow->cue.kind) {
	case CUE_OVERFLOW:
		flow_note_gap(flow, GAP_OVERFLOW, 0, NULL);
		flow->state = take_cue(flow).ends_chunk ? FLOW_ENDED : FLOW_LOST;
		return true;
	case CUE_BAD:
		fail(flow, GAP_BAD_PACKET);
		return true;
	default:
		return false;
	}
}

static bool is_stuck(struct flow *flow)
{
	if (flow->reader.rest.at != flow->blind_at || flow->outcomes != flow->blind_outcomes) {
		flow->blind_at = flow->reader.rest.at;
		flow->blind_outcomes = flow->outcomes;
		flow->blind_steps = 0;
	}
	return flow->blind_steps > MOST_BLIND_STEPS;
}

// False if the block is free to run.
static bool heed_cue(struct flow *flow)
{
	const struct cue *cue = &flow->cue;
	if (likely(cue->kind == CUE_TARGET || cue->kind == CUE_DISABLE))
		return false;
	if (take_sudden_cue(flow))
		return true;
	if (cue->kind == CUE_ENABLE) {
		// Erratum BDM70: a sync point just before may claim that tracing is on already.
		if (cue->target != flow->address)
			flow_note_gap(flow, GAP_MISMATCH, flow->address, NULL);
		flow->state = FLOW_DISABLED;
		return true;
	}
	if (cue->kind == CUE_SYNC &&
	    !cue->has_at) { // tracing stopped, and its last packets are lost
		flow_note_gap(flow, GAP_LOST, flow->address, NULL);
		flow->state = FLOW_DISABLED;
		return true;
	}
	return cue->has_at && cue->kind != CUE_END && run_up_to_cue(flow);
}

static void advance_running(struct flow *flow)
{
	if (unlikely(!flow->block)) {
		find_current_block(flow);
		return;
	}
	run_quickly(flow);
	if (unlikely(is_stuck(flow))) {
		flow->blind_steps = 0;
		fail(flow, GAP_MISMATCH);
		return;
	}
	if (flow->outcomes == NO_OUTCOMES) {
		flow_read_ahead(flow);
		if (!flow->cue.kind || !flow->block || flow->outcomes != NO_OUTCOMES ||
		    heed_cue(flow))
			return;
	}
	run_block(flow);
}

static void resume_at_sync(struct flow *flow, const struct cue *cue)
{
	flow->return_count = 0;
	flow->lacks_returns = false;
	if (cue->ends_chunk)
		flow->state = FLOW_ENDED;
	else if (cue->has_at && !flow->trace->setup.lacks_branches)
		go_to(flow, ARRIVAL_SYNC, cue->at);
	else
		flow->state = FLOW_DISABLED;
}

// Waits for a packet that says where the program is. This also works around the errata by which an
// overflow is followed by too few packets or too many: SKD010, APL11 and APL12.
static void advance_waiting(struct flow *flow)
{
	bool is_lost = flow->state == FLOW_LOST;
	flow->outcomes = NO_OUTCOMES;
	flow_read_ahead(flow);
	if (!is_lost && (flow->outcomes != NO_OUTCOMES || flow->cue.kind == CUE_TARGET)) {
		fail(flow, GAP_BAD_PACKET);
		return;
	}
	if (!flow->cue.kind || take_sudden_cue(flow))
		return;
	struct cue cue = take_cue(flow);
	if (cue.kind == CUE_END) {
		flow->state = FLOW_ENDED;
	} else if (cue.kind == CUE_SYNC) {
		resume_at_sync(flow, &cue);
	} else if (cue.disables) {
		flow->state = FLOW_DISABLED;
	} else if (cue.kind == CUE_ENABLE && cue.has_target) {
		context_arrive(flow, ARRIVAL_ENTRY, cue.target);
		flow_note(flow, NOTE_ENABLED, 0);
		go_to(flow, ARRIVAL_BRANCH, cue.target);
	} else if (is_lost && !flow->trace->setup.lacks_branches &&
		   (cue.kind == CUE_TARGET ? cue.has_target && !flow->defers_targets
					   : cue.has_target || cue.has_at)) {
		go_to(flow, ARRIVAL_ENTRY, cue.has_target ? cue.target : cue.at);
	}
}

static void find_sync(struct flow *flow)
{
	bool is_found = packet_sync(&flow->reader) &&
			flow->reader.rest.at < flow->chunk.bytes.at + flow->chunk.size;
	flow->state = is_found ? FLOW_DISABLED : FLOW_ENDED;
}

void flow_start(struct flow *flow, struct trace *trace, const struct trace_stream *stream,
		struct chunk chunk)
{
	*flow = (struct flow){
		.trace = trace,
		.stream = stream,
		.chunk = chunk,
		.reader = packets_over(chunk.bytes, trace->setup.errata.skd007),
		.clock = { &trace->setup, chunk.reference },
		.outcomes = NO_OUTCOMES,
	};
	context_start(flow);
}

void flow_run(struct flow *flow, struct target_cache *targets, struct step *steps, size_t room)
{
	flow->targets = targets;
	flow->out = steps;
	flow->out_limit = steps + room - FLOW_MARGIN;
	flow->gaps.count = 0;
	flow_note(flow, NOTE_CR3, flow->cr3); // so that there is always a step to look back at
	if (flow->chunk.break_before)
		flow_note_gap(flow,
			      flow->chunk.break_before == BREAK_LOST ? GAP_LOST : GAP_NOT_RECORDED,
			      0, NULL);
	flow->chunk.break_before = BREAK_NONE;
	while (flow->out < flow->out_limit && flow->state != FLOW_ENDED) {
		if (likely(flow->state == FLOW_RUNNING))
			advance_running(flow);
		else if (flow->state == FLOW_UNSYNCED)
			find_sync(flow);
		else
			advance_waiting(flow);
	}
	flow_note(flow, NOTE_END, 0);
}

void flow_free(struct flow *flow)
{
	chunk_free(&flow->chunk);
	vec_free(&flow->gaps);
}
