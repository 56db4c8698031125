// The decoder's states, and what comes between branches: interrupts, sync points and gaps.
#include "pt/decode/flow.h"

// Blocks that may run without a packet being used. More must be a loop with no way out.
#define MAX_BLIND_STEPS 8192
// The same for the rest of a chunk that has met such a loop, as a few bytes can lead into it again.
#define MAX_BLIND_STEPS_AGAIN 128
// The most that one turn writes, so that the steps need no more memory than they use.
#define STEPS_PER_TURN MAX_BLIND_STEPS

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

static size_t position_in_chunk(const struct flow *flow)
{
	return MIN((size_t)(flow->reader.rest.at - flow->chunk.bytes.at), flow->chunk.size);
}

void flow_note_gap(struct flow *flow, enum gap_cause cause, uint64_t address,
		   const struct module *module)
{
	struct gap gap = { cause, flow->chunk.offset + position_in_chunk(flow), address, flow->cr3,
			   module };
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
	if (flow->decoder_event.kind == DECODED_SYNC) { // that is it
		flow->state = FLOW_LOST;
		return;
	}
	flow->state = FLOW_UNSYNCED;
	flow->decoder_event = flow->partial = (struct decoder_event){ 0 };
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
	struct decoder_event decoder_event = flow_take_event(flow);
	if (decoder_event.tsx)
		note_transaction(flow, decoder_event.tsx);
	if (decoder_event.disables) {
		flow_disable(flow, true);
	} else if (!decoder_event.has_target) {
		flow_fail(flow, GAP_BAD_PACKET);
	} else {
		if (!decoder_event.tsx)
			flow_note(flow, NOTE_INTERRUPTED, 0);
		flow_go_to(flow, arrival_from(decoder_event.at, decoder_event.target),
			   decoder_event.target);
	}
}

// The program has come to the address of the decoder event.
static void reach_event(struct flow *flow)
{
	if (flow->decoder_event.kind == DECODED_INTERRUPT) {
		flow_take_interrupt(flow);
		return;
	}
	struct decoder_event decoder_event = flow_take_event(flow);
	flow->address = decoder_event.at;
	flow->block = NULL;
	if (decoder_event.kind == DECODED_TRANSACTION)
		note_transaction(flow, decoder_event.tsx);
	if (decoder_event.kind != DECODED_SYNC)
		return;
	flow->lacks_returns = false;
	if (decoder_event.ends_chunk)
		flow->state = FLOW_ENDED;
	else
		context_arrive(flow, ARRIVAL_BRANCH, decoder_event.at);
}

// False if the decoder event is not for one of the block's instructions.
static bool run_up_to_event(struct flow *flow)
{
	const struct block *block = flow->block;
	uint64_t wanted = flow->decoder_event.at - flow->address, size = 0;
	unsigned count = 0;
	if (wanted >= block->size)
		return false;
	while (size < wanted)
		size += block->lengths[count++];
	if (size != wanted)
		return false;
	if (flow->decoder_event.disables && count + 1 == block->count &&
	    block->flags & BLOCK_ENTERS_GUEST && flow->trace->setup.errata.skd022) {
		flow->decoder_event = (struct decoder_event){ DECODED_DISABLE };
		return false;
	}
	// An empty block still shows where the last branch went.
	if (count || flow->decoder_event.kind == DECODED_INTERRUPT ||
	    flow->decoder_event.kind == DECODED_TRANSACTION) {
		const struct block *cut = code_cut_block(&flow->trace->code, block, count);
		if (cut)
			*flow->out++ = (struct step){ cut, flow->address };
	}
	reach_event(flow);
	return true;
}

// False if the decoder event does not take effect wherever the program is.
static bool take_async_event(struct flow *flow)
{
	switch (flow->decoder_event.kind) {
	case DECODED_OVERFLOW:
		flow_note_gap(flow, GAP_OVERFLOW, 0, NULL);
		flow->state = flow_take_event(flow).ends_chunk ? FLOW_ENDED : FLOW_LOST;
		return true;
	case DECODED_BAD:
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
static bool handle_event(struct flow *flow)
{
	const struct decoder_event *decoder_event = &flow->decoder_event;
	if (likely(decoder_event->kind == DECODED_TARGET || decoder_event->kind == DECODED_DISABLE))
		return false;
	if (take_async_event(flow))
		return true;
	if (decoder_event->kind == DECODED_ENABLE) {
		// Erratum BDM70: a sync point just before may claim that tracing is on already.
		if (decoder_event->target != flow->address &&
		    flow->address != flow->doubtful_address)
			flow_note_gap(flow, GAP_MISMATCH, flow->address, NULL);
		flow->state = FLOW_DISABLED;
		return true;
	}
	if (decoder_event->kind == DECODED_SYNC &&
	    !decoder_event->has_at) { // tracing stopped, and its last packets are lost
		flow_note_gap(flow, GAP_LOST, flow->address, NULL);
		flow->state = FLOW_DISABLED;
		return true;
	}
	return decoder_event->has_at && decoder_event->kind != DECODED_END && run_up_to_event(flow);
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
		flow->most_blind_steps = MAX_BLIND_STEPS_AGAIN;
		flow_fail(flow, GAP_MISMATCH);
		return;
	}
	if (flow->outcomes == NO_OUTCOMES) {
		flow_read_ahead(flow);
		if (!flow->decoder_event.kind || !flow->block || flow->outcomes != NO_OUTCOMES ||
		    handle_event(flow))
			return;
	}
	flow_run_block(flow);
}

static void resume_at_sync(struct flow *flow, const struct decoder_event *decoder_event)
{
	flow->return_count = 0;
	flow->lacks_returns = false;
	if (decoder_event->ends_chunk)
		flow->state = FLOW_ENDED;
	else if (decoder_event->has_at && !flow->trace->setup.lacks_branches)
		flow_go_to(flow, ARRIVAL_SYNC, decoder_event->at);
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
	if (!is_lost &&
	    (flow->outcomes != NO_OUTCOMES || flow->decoder_event.kind == DECODED_TARGET)) {
		flow_fail(flow, GAP_BAD_PACKET);
		return;
	}
	if (!flow->decoder_event.kind || take_async_event(flow))
		return;
	struct decoder_event decoder_event = flow_take_event(flow);
	if (decoder_event.kind == DECODED_END) {
		flow->state = FLOW_ENDED;
	} else if (decoder_event.kind == DECODED_SYNC) {
		resume_at_sync(flow, &decoder_event);
	} else if (decoder_event.disables) {
		flow->state = FLOW_DISABLED;
	} else if (decoder_event.kind == DECODED_ENABLE && decoder_event.has_target) {
		context_arrive(flow, ARRIVAL_ENTRY, decoder_event.target);
		flow_note(flow, NOTE_ENABLED, 0);
		flow_go_to(flow, ARRIVAL_BRANCH, decoder_event.target);
	} else if (is_lost && !flow->trace->setup.lacks_branches &&
		   (decoder_event.kind == DECODED_TARGET
			    ? decoder_event.has_target && !flow->defers_targets
			    : decoder_event.has_target || decoder_event.has_at)) {
		flow->doubtful_address =
			decoder_event.kind == DECODED_WAYPOINT ? decoder_event.at : 0;
		flow_go_to(flow, ARRIVAL_ENTRY,
			   decoder_event.has_target ? decoder_event.target : decoder_event.at);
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
		.most_blind_steps = MAX_BLIND_STEPS,
	};
	context_start(flow);
}

static void begin_steps(struct flow *flow)
{
	flow->gaps.count = 0;
	flow_note(flow, NOTE_CR3, flow->cr3); // so that there is always a step to look back at
	if (flow->chunk.break_before)
		flow_note_gap(flow,
			      flow->chunk.break_before == BREAK_LOST ? GAP_LOST : GAP_NOT_RECORDED,
			      0, NULL);
	flow->chunk.break_before = BREAK_NONE;
}

static void advance(struct flow *flow)
{
	if (likely(flow->state == FLOW_RUNNING))
		advance_running(flow);
	else if (flow->state == FLOW_UNSYNCED)
		find_sync(flow);
	else
		advance_waiting(flow);
}

bool flow_run(struct flow *flow, struct flow_cache *cache, struct steps *steps, size_t room)
{
	steps->count = 0;
	if (!vec_reserve(steps, FLOW_MARGIN))
		return false;
	flow->cache = cache;
	flow->out = steps->at;
	begin_steps(flow);
	steps->count = flow->out - steps->at;
	size_t start = position_in_chunk(flow);
	ptrdiff_t left = room - FLOW_MARGIN - steps->count;
	while (left > 0 && flow->state != FLOW_ENDED) {
		size_t turn = MIN(left, STEPS_PER_TURN);
		if (!vec_reserve(steps, turn + FLOW_MARGIN))
			return false;
		flow->out = steps->at + steps->count;
		flow->out_limit = flow->out + turn;
		advance(flow);
		left -= turn - (flow->out_limit - flow->out);
		steps->count = flow->out - steps->at;
	}
	flow_note(flow, NOTE_END, 0);
	steps->count++;
	steps->parts = room - FLOW_MARGIN - left;
	steps->bytes = position_in_chunk(flow) - start;
	return true;
}

void flow_free(struct flow *flow)
{
	chunk_free(&flow->chunk);
	vec_free(&flow->gaps);
}
