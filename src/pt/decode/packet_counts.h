// Going through a stream's packets without following any code.
#pragma once

#include "pt/decode/clock.h"
#include "pt/trace.h"

struct packet_counts {
	uint64_t counts[PACKET_KIND_COUNT]; // PACKET_BAD: of the places that had to be skipped
	uint64_t packets, outcomes;	    // the latter in TNT packets
};

struct seen_packet {
	struct packet packet;
	uint64_t offset; // in the stream
	uint64_t ticks;	 // after it; 0 if unknown
};

// Counts from the first PSB on, and after damage from the next. `see` may be NULL, and gives false
// to stop.
struct packet_counts take_packet_counts(const struct trace *trace,
					const struct trace_stream *stream,
					bool (*see)(void *context, const struct seen_packet *seen),
					void *context);
