// The decoder's inner loop. It looks up the current block together with a window on what the
// packets say next, and so strides over all the blocks that they lead through. It stops before
// whatever is not plain, and leaves that to flow_run_block().
#include "pt/decode/flow.h"

// A window has the next outcomes and a set bit after them. If they are too few to fill it, it has
// this bit too where a TIP packet follows them.
#define WINDOW_TARGET (2 << SUPERBLOCK_MAX_OUTCOMES)
#define WINDOW_SHIFT (63 - SUPERBLOCK_MAX_OUTCOMES)

static enum stride_end end_after(const struct block *block, uint64_t outcomes, bool has_target)
{
	bool has_outcome = outcomes != NO_OUTCOMES;
	if (!has_outcome && !has_target)
		return STRIDE_NONE;
	switch (block->kind) {
	case BRANCH_NONE:
	case BRANCH_JUMP:
		return STRIDE_LINK;
	case BRANCH_CONDITIONAL:
		return has_outcome ? STRIDE_LINK : STRIDE_NONE;
	case BRANCH_CALL:
		return STRIDE_CALL;
	case BRANCH_RETURN:
		return !has_outcome ? STRIDE_TARGET : outcomes >> 63 ? STRIDE_RETURN : STRIDE_NONE;
	case BRANCH_INDIRECT_JUMP:
	case BRANCH_INDIRECT_CALL:
		return has_outcome ? STRIDE_NONE : STRIDE_TARGET;
	default:
		return STRIDE_NONE;
	}
}

// Follows the links from `first` for up to `most` blocks, as far as the window tells the way.
static void find_stride(struct code *code, const struct block *first, unsigned window, size_t most,
			struct stride *stride)
{
	const struct block *parts[SUPERBLOCK_MAX_PARTS];
	uint64_t outcomes = (uint64_t)window << WINDOW_SHIFT;
	unsigned way = 1; // the outcomes up to the last part, below a set bit
	*stride = (struct stride){ first, .next = first, .window = window };
	do {
		const struct block *block = stride->next;
		enum stride_end end = end_after(block, outcomes, window & WINDOW_TARGET);
		const struct block *next = linked(block, outcomes >> 63 || end == STRIDE_CALL);
		if (end == STRIDE_NONE)
			break;
		if (stride->part_count == most || (!next && end <= STRIDE_CALL)) {
			stride->first = NULL; // another time it may get further
			break;
		}
		way = (window | WINDOW_TARGET) >> (SUPERBLOCK_MAX_OUTCOMES + 1 - stride->used);
		bool uses_outcome = end == STRIDE_RETURN || block->kind == BRANCH_CONDITIONAL;
		outcomes <<= uses_outcome;
		stride->used += uses_outcome;
		stride->end = end;
		stride->next = next;
		parts[stride->part_count++] = block;
	} while (stride->end == STRIDE_LINK && stride->next->routine == first->routine &&
		 stride->part_count < SUPERBLOCK_MAX_PARTS);
	if (stride->part_count &&
	    !(stride->ran = code_join_blocks(code, parts, stride->part_count, way)))
		find_stride(code, first, window, 1, stride);
}

static inline const struct stride *stride_from(struct flow *flow, struct stride *cache,
					       const struct block *first, unsigned window,
					       size_t most)
{
	unsigned place = (uint32_t)(uintptr_t)first * UINT32_C(0x9e3779b1) >> 16 ^ window;
	struct stride *stride = &cache[place % STRIDE_CACHE_SIZE];
	if (unlikely(stride->first != first || stride->window != window ||
		     stride->part_count > most))
		find_stride(&flow->trace->code, first, window, most, stride);
	return stride;
}

static inline bool fills_window(uint64_t outcomes)
{
	return outcomes << SUPERBLOCK_MAX_OUTCOMES;
}

static inline unsigned next_window(struct tnt_reader *tnt)
{
	while (!fills_window(tnt->outcomes)) {
		if (tnt->at >= tnt->end || !is_short_tnt(*tnt->at))
			return tnt->outcomes >> WINDOW_SHIFT |
			       (tnt->at < tnt->end && is_tip(*tnt->at) ? WINDOW_TARGET : 0);
		tnt_take(tnt);
	}
	return tnt->outcomes >> WINDOW_SHIFT | 1;
}

// These two give where the program goes on after `step`, or no block if they have done nothing.

static inline struct step take_return(struct flow *flow)
{
	struct step call = *top_call(flow);
	const struct block *next =
		flow->return_count && call.block ? linked(call.block->last, false) : NULL;
	if (unlikely(!next))
		return (struct step){ 0 };
	pop_return(flow);
	return step_of_part(&call, next);
}

static inline struct step take_target(struct flow *flow, struct tnt_reader *tnt, struct step step)
{
	struct packet_reader reader =
		packets_over((struct bytes){ tnt->at + 1, tnt->end - tnt->at - 1 }, false);
	reader.last_address = flow->reader.last_address;
	struct packet packet = take_address(&reader, PACKET_TIP, *tnt->at);
	const struct block *next = cached_block_at(flow, packet.value);
	if (unlikely(!packet.has_address || reader.rest.failed || !next ||
		     next->flags & BLOCK_SWITCHES_THREAD ||
		     !context_stays(flow, arrival_from(step_last_part(&step).value, packet.value))))
		return (struct step){ 0 };
	tnt->start = tnt->at = reader.rest.at;
	tnt_skip_padding(tnt);
	flow->reader.last_address = packet.value;
	if (step.block->kind == BRANCH_INDIRECT_CALL)
		push_return(flow, step);
	else if (step.block->kind == BRANCH_RETURN)
		pop_return(flow);
	return (struct step){ next, packet.value };
}

static bool has_plain_packets_next(const struct flow *flow)
{
	return !flow->decoder_event.kind && !flow->partial.kind && !flow->is_in_sync &&
	       !flow->reader.item_size && !flow->expects_status_address && !flow->is_after_overflow;
}

void flow_run_quickly(struct flow *flow)
{
	struct tnt_reader tnt = { flow->outcomes, flow->reader.rest.at, flow->reader.rest.at,
				  has_plain_packets_next(flow)
					  ? flow->chunk.bytes.at + flow->chunk.size
					  : flow->reader.rest.at };
	const struct block *block = flow->block;
	uint64_t bias = flow->address - block->offset;
	struct stride *cache = flow->cache->strides;
	struct step *out = flow->out;
	// The caller has to look now and then whether this is a loop with no way out.
	const size_t most = MIN((size_t)(flow->out_limit - out), flow->most_blind_steps / 2);
	size_t left = most;
	tnt_skip_padding(&tnt);
	while (left) {
		unsigned window = next_window(&tnt);
		if (window == NO_OUTCOMES >> WINDOW_SHIFT)
			break;
		const struct stride *stride = stride_from(flow, cache, block, window, left);
		struct step step = { stride->ran, block->offset + bias };
		if (likely(stride->end == STRIDE_LINK)) {
			block = stride->next;
		} else if (stride->end == STRIDE_CALL) {
			push_return(flow, step);
			block = stride->next;
		} else {
			struct step next = stride->end == STRIDE_RETURN ? take_return(flow)
					   : stride->end == STRIDE_TARGET
						   ? take_target(flow, &tnt, step)
						   : (struct step){ 0 };
			if (!next.block)
				break;
			block = next.block;
			bias = next.value - block->offset;
		}
		tnt.outcomes <<= stride->used;
		left -= stride->part_count;
		*out++ = step;
	}
	// A gap's offset says how far the trace has been used.
	tnt_give_back(&tnt, left > 0);
	cursor_skip(&flow->reader.rest, tnt.at - flow->reader.rest.at);
	flow->blind_steps += most - left;
	flow->out_limit -= most - left - (out - flow->out);
	flow->out = out;
	flow->outcomes = tnt.outcomes;
	flow->block = block;
	flow->address = block->offset + bias;
}
