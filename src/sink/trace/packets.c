// A trace's packets, one on each line: its offset, the time, its kind and what it carries.
#include <inttypes.h>

#include "pt/decode/packet_counts.h"
#include "sink/trace/trace.h"

static void add_payload(struct text *out, const struct packet *packet)
{
	switch (packet->kind) {
	case PACKET_BAD:
	case PACKET_PAD:
	case PACKET_PSB:
	case PACKET_PSBEND:
	case PACKET_OVF:
	case PACKET_STOP:
	case PACKET_EXSTOP:
	case PACKET_BEP:
		return;
	case PACKET_TNT:
		text_add_char(out, ' ');
		for (int bit = 62 - __builtin_clzll(packet->value); bit >= 0; bit--)
			text_add_char(out, packet->value >> bit & 1 ? 'T' : 'N');
		return;
	case PACKET_TIP:
	case PACKET_PGE:
	case PACKET_PGD:
	case PACKET_FUP:
		if (!packet->has_address)
			return;
		break;
	default:
		break;
	}
	text_add_char(out, ' ');
	text_add_hex(out, packet->kind == PACKET_PIP ? packet->value >> 1 << 5 : packet->value);
}

static bool write_packet(void *context, const struct seen_packet *seen)
{
	struct trace_writer *writer = context;
	const struct trace_setup *setup = &writer->replay.trace->setup;
	struct text *out = writer->out;
	trace_budget_earn(&writer->replay.budget, 1); // No packet is shorter.
	text_add_decimal(out, seen->offset);
	text_add_char(out, ' ');
	if (seen->ticks)
		trace_add_time(out, setup, trace_time(setup, seen->ticks));
	else
		text_add_char(out, '-');
	text_add_char(out, ' ');
	text_add_string(out, packet_name(seen->packet.kind));
	add_payload(out, &seen->packet);
	text_add_char(out, '\n');
	return !out->failure && trace_writer_may_write(writer);
}

struct unspool_error *trace_write_packets(struct trace_writer writer)
{
	const struct trace *trace = writer.replay.trace;
	writer.replay.budget = trace_budget_of(trace, writer.out);
	vec_for_each(stream, &trace->streams) {
		if (stream->cpu != -1)
			text_format(writer.out, "# CPU %" PRId32 "\n", stream->cpu);
		else
			text_format(writer.out, "# thread %" PRId32 "\n", stream->tid);
		take_packet_counts(trace, stream, write_packet, &writer);
	}
	return trace_budget_check(&writer.replay.budget);
}
