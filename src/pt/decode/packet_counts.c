#include "pt/decode/packet_counts.h"

struct counting {
	const struct trace *trace;
	bool (*see)(void *context, const struct seen_packet *seen);
	void *context;
	struct packet_counts packet_counts;
	struct trace_clock clock;
};

static bool count_chunk(struct counting *counting, const struct chunk *chunk)
{
	struct packet_counts *packet_counts = &counting->packet_counts;
	struct packet_reader reader = packets_over(bytes_slice(chunk->bytes, 0, chunk->size),
						   counting->trace->setup.errata.skd007);
	counting->clock.reference = chunk->reference;
	for (bool is_synced = packet_sync(&reader); is_synced && reader.rest.left;) {
		struct seen_packet seen = { .offset = chunk->offset + chunk->size -
						      reader.rest.left };
		seen.packet = packet_next(&reader);
		if (seen.packet.kind == PACKET_END && !chunk->is_continued)
			break;
		if (seen.packet.kind <= PACKET_BAD) {
			seen.packet.kind = PACKET_BAD;
			is_synced = packet_sync(&reader);
		}
		packet_counts->counts[seen.packet.kind]++;
		packet_counts->packets += seen.packet.kind != PACKET_BAD;
		if (seen.packet.kind == PACKET_TNT)
			packet_counts->outcomes += 63 - __builtin_clzll(seen.packet.value);
		if (!counting->see)
			continue;
		clock_apply(&counting->clock, &seen.packet);
		seen.ticks = counting->clock.now;
		if (!counting->see(counting->context, &seen))
			return false;
	}
	return true;
}

struct packet_counts take_packet_counts(const struct trace *trace,
					const struct trace_stream *stream,
					bool (*see)(void *context, const struct seen_packet *seen),
					void *context)
{
	struct counting counting = { trace, see, context, .clock = { &trace->setup } };
	struct chunk_cutter cutter = { stream };
	bool goes_on = true;
	for (struct chunk chunk; goes_on && chunk_cut(&cutter, &chunk); chunk_free(&chunk))
		goes_on = count_chunk(&counting, &chunk);
	return counting.packet_counts;
}
