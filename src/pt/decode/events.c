// From packets to what the decoder acts on: the outcomes of conditional branches, and decoder
// events. The packets that only give time or state are dealt with on the way.
#include "pt/decode/flow.h"

// The kinds of CFE packet whose FUP is not followed by a branch: IRET, RSM, VM entry and UIRET.
#define STANDALONE_EVENTS (1 << 2 | 1 << 4 | 1 << 7 | 1 << 13)

static void note_timing(struct flow *flow, const struct packet *packet)
{
	struct trace_clock *clock = &flow->clock;
	uint64_t before = clock->now;
	if (packet->kind == PACKET_CBR && packet->value != clock->bus_ratio)
		flow_note(flow, NOTE_BUS_RATIO, packet->value);
	if (clock_apply(clock, packet)) {
		// Times with nothing between them are one, so idle stretches take no room.
		flow->out -=
			flow->out[-1].block->kind == NOTE_TIME && before && clock->now > before;
		flow_note(flow, NOTE_TIME, clock->now);
		context_follow_time(flow);
	}
	uint64_t lost = (uint64_t)clock->lost_mtc << 32 | clock->lost_cyc;
	if (unlikely(lost != flow->noted_lost_timing)) {
		flow->out -= flow->out[-1].block->kind == NOTE_LOST_TIMING;
		flow_note(flow, NOTE_LOST_TIMING, flow->noted_lost_timing = lost);
	}
}

static void give(struct flow *flow, enum decoder_event_kind kind)
{
	flow->decoder_event = flow->partial;
	flow->decoder_event.kind = kind;
	flow->partial = (struct decoder_event){ 0 };
	flow->is_in_sync = flow->expects_status_address = flow->is_after_overflow = false;
}

static void read_mode(struct flow *flow, uint8_t payload)
{
	if ((payload & MODE_LEAF_MASK) == MODE_LEAF_TSX) {
		flow->partial.tsx = flow->is_in_sync ? 0 : payload;
		return;
	}
	flow->next_mode = payload & MODE_EXEC_64_BIT   ? X86_64_BIT
			  : payload & MODE_EXEC_32_BIT ? X86_32_BIT
						       : X86_16_BIT;
	// With event tracing, a change of the interrupt flag is a MODE and then a FUP.
	flow->expects_status_address = !flow->is_in_sync && flow->partial.kind != DECODED_INTERRUPT;
}

static void read_fup(struct flow *flow, const struct packet *packet)
{
	struct decoder_event *partial = &flow->partial;
	bool is_half_read = partial->kind == DECODED_INTERRUPT;
	partial->has_at = packet->has_address;
	partial->at = packet->value;
	if (flow->is_in_sync)
		return;
	if (is_half_read)
		give(flow, DECODED_BAD);
	else if (flow->is_after_overflow || flow->state == FLOW_DISABLED)
		give(flow, DECODED_WAYPOINT);
	else if (partial->tsx && !(partial->tsx & MODE_TSX_ABORTED))
		give(flow, DECODED_TRANSACTION);
	else if (flow->expects_status_address && !partial->tsx)
		give(flow, DECODED_WAYPOINT);
	else
		partial->kind = DECODED_INTERRUPT;
}

static void read_target(struct flow *flow, const struct packet *packet)
{
	struct decoder_event *partial = &flow->partial;
	partial->has_target = packet->has_address;
	partial->target = packet->value;
	partial->disables = packet->kind == PACKET_PGD;
	if (flow->is_in_sync)
		give(flow, DECODED_BAD);
	else if (packet->kind == PACKET_PGE)
		give(flow, DECODED_ENABLE);
	else if (partial->kind == DECODED_INTERRUPT)
		give(flow, DECODED_INTERRUPT);
	else
		give(flow, partial->disables ? DECODED_DISABLE : DECODED_TARGET);
}

// Outcomes that are there already belong to branches after one whose target is yet to come.
static void read_outcomes(struct flow *flow, uint64_t fresh)
{
	unsigned count = 63 - __builtin_clzll(fresh);
	unsigned room = __builtin_ctzll(flow->outcomes);
	if (flow->is_in_sync || flow->partial.kind == DECODED_INTERRUPT || count > room) {
		give(flow, DECODED_BAD);
		return;
	}
	flow->expects_status_address = flow->is_after_overflow = false;
	flow->outcomes &= flow->outcomes - 1;
	flow->outcomes |= ((fresh ^ UINT64_C(1) << count) << 1 | 1) << (room - count);
}

static size_t position(const struct flow *flow)
{
	return flow->reader.rest.at - flow->chunk.bytes.at;
}

// True if the packet brought outcomes.
static bool read_packet(struct flow *flow)
{
	bool is_past_end = position(flow) >= flow->chunk.size;
	struct packet packet = packet_next(&flow->reader);
	// Only damage can make a packet reach across the next chunk's PSB.
	if (unlikely(is_past_end) && flow->chunk.is_continued && !flow->partial.ends_chunk &&
	    (packet.kind != PACKET_PSB || position(flow) != flow->chunk.size + PSB_SIZE))
		packet.kind = PACKET_BAD;
	switch (packet.kind) {
	case PACKET_TNT:
		read_outcomes(flow, packet.value);
		return true;
	case PACKET_TIP:
	case PACKET_PGE:
	case PACKET_PGD:
		read_target(flow, &packet);
		break;
	case PACKET_FUP:
		read_fup(flow, &packet);
		break;
	case PACKET_TSC:
	case PACKET_TMA:
	case PACKET_MTC:
	case PACKET_CYC:
	case PACKET_CBR:
		note_timing(flow, &packet);
		break;
	case PACKET_PSB:
		flow->partial = (struct decoder_event){ .ends_chunk = is_past_end };
		flow->is_in_sync = true;
		break;
	case PACKET_PSBEND:
		give(flow, flow->is_in_sync ? DECODED_SYNC : DECODED_BAD);
		break;
	case PACKET_MODE:
		read_mode(flow, packet.value);
		break;
	case PACKET_PIP:
		flow->next_cr3 = packet.value >> 1 << 5 & CR3_PAGE_MASK;
		flow->next_is_guest = packet.value & 1 && !flow->trace->is_bare;
		break;
	case PACKET_OVF:
		give(flow, DECODED_OVERFLOW);
		flow->is_after_overflow = true;
		break;
	case PACKET_STOP:
		flow_note(flow, NOTE_STOPPED, 0);
		break;
	case PACKET_PTW:
		flow_note(flow, NOTE_PTWRITE, packet.value);
		flow->expects_status_address = packet.has_address;
		break;
	case PACKET_EXSTOP:
	case PACKET_BEP:
	case PACKET_TRIG:
		flow->expects_status_address = packet.has_address;
		break;
	case PACKET_CFE:
		flow->expects_status_address =
			packet.has_address && STANDALONE_EVENTS >> packet.value & 1;
		break;
	case PACKET_BAD:
		give(flow, DECODED_BAD);
		break;
	case PACKET_END:
		give(flow, DECODED_END);
		break;
	default:
		break;
	}
	return false;
}

void flow_read_ahead(struct flow *flow)
{
	while (!flow->decoder_event.kind && flow->out < flow->out_limit && !read_packet(flow))
		;
}
