// The decoder's states, and what comes between branches: interrupts, sync points and gaps.
#include "pt/decode/flow.h"

// Blocks that may run without a packet being used. More must be a loop with no way out.
#define MOST_BLIND_STEPS 8192
// The same for the rest of a chunk that has met such a loop, as a few bytes can lead into it again.
#define MOST_BLIND_STEPS_AGAIN 128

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

void flow_fail(struct flow *flow, enum gap_cause cause)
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

static void note_transaction(struct flow *flow, uint8_t tsx)
{
	if (tsx & MODE_TSX_ABORTED)
		flow_note(flow, NOTE_ABORTED, 0);
	else
		flow_note(flow, tsx & MODE_TSX_INSIDE ? NOTE_TRANSACTION : NOTE_COMMITTED, 0);
}

void flow_take_interrupt(struct flow *flow)
{
	struct cue cue = flow_take_cue(flow);
	if (cue.tsx)
		note_transaction(flow, cue.tsx);
	if (cue.disables) {
		flow_disable(flow, true);
	} else if (!cue.has_target) {
		flow_fail(flow, GAP_BAD_PACKET);
	} else {
		if (!cue.tsx)
			flow_note(flow, NOTE_INTERRUPTED, 0);
		flow_go_to(flow, arrival_from(cue.at, cue.target), cue.target);
	}
}

// The program has come to the address of the cue.
static void reach_cue(struct flow *flow)
{
	if (flow->cue.kind == CUE_INTERRUPT) {
		flow_take_interrupt(flow);
		return;
	}
	struct cue cue = flow_take_cue(flow);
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

// False if the cue does not take effect wherever the program is.
static bool take_sudden_cue(struct flow *flow)
{
	switch (flow->cue.kind) {
	case CUE_OVERFLOW:
		flow_note_gap(flow, GAP_OVERFLOW, 0, NULL);
		flow->state = flow_take_cue(flow).ends_chunk ? FLOW_ENDED : FLOW_LOST;
		return true;
	case CUE_BAD:
		flow_fail(flow, GAP_BAD_PACKET);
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
	return flow->blind_steps > flow->most_blind_steps;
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
		if (cue->target != flow->address && flow->address != flow->doubtful_address)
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
		flow_find_block(flow);
		return;
	}
	flow_run_quickly(flow);
	if (unlikely(is_stuck(flow))) {
		flow->blind_steps = 0;
		flow->most_blind_steps = MOST_BLIND_STEPS_AGAIN;
		flow_fail(flow, GAP_MISMATCH);
		return;
	}
	if (flow->outcomes == NO_OUTCOMES) {
		flow_read_ahead(flow);
		if (!flow->cue.kind || !flow->block || flow->outcomes != NO_OUTCOMES ||
		    heed_cue(flow))
			return;
	}
	flow_run_block(flow);
}

static void resume_at_sync(struct flow *flow, const struct cue *cue)
{
	flow->return_count = 0;
	flow->lacks_returns = false;
	if (cue->ends_chunk)
		flow->state = FLOW_ENDED;
	else if (cue->has_at && !flow->trace->setup.lacks_branches)
		flow_go_to(flow, ARRIVAL_SYNC, cue->at);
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
		flow_fail(flow, GAP_BAD_PACKET);
		return;
	}
	if (!flow->cue.kind || take_sudden_cue(flow))
		return;
	struct cue cue = flow_take_cue(flow);
	if (cue.kind == CUE_END) {
		flow->state = FLOW_ENDED;
	} else if (cue.kind == CUE_SYNC) {
		resume_at_sync(flow, &cue);
	} else if (cue.disables) {
		flow->state = FLOW_DISABLED;
	} else if (cue.kind == CUE_ENABLE && cue.has_target) {
		context_arrive(flow, ARRIVAL_ENTRY, cue.target);
		flow_note(flow, NOTE_ENABLED, 0);
		flow_go_to(flow, ARRIVAL_BRANCH, cue.target);
	} else if (is_lost && !flow->trace->setup.lacks_branches &&
		   (cue.kind == CUE_TARGET ? cue.has_target && !flow->defers_targets
					   : cue.has_target || cue.has_at)) {
		flow->doubtful_address = cue.kind == CUE_WAYPOINT ? cue.at : 0;
		flow_go_to(flow, ARRIVAL_ENTRY, cue.has_target ? cue.target : cue.at);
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
		.most_blind_steps = MOST_BLIND_STEPS,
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
