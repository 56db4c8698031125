// The time within a trace, from its timing packets. TSC packets set it, MTC packets count a slower
// clock since then, and CYC packets count the core's cycles since either.
#pragma once

#include "pt/decode/packet.h"
#include "pt/setup.h"

struct trace_clock {
	const struct trace_setup *setup;
	uint64_t reference; // a TSC value near the trace's own, for their top byte; 0 if none
	uint64_t now;	    // in TSC ticks; 0 until the first TSC packet
	uint64_t last_tsc;
	uint64_t anchor, cycles;  // the last exact time, and the cycles since
	uint64_t ticks_per_cycle; // times 2^16
	uint64_t crystal_anchor, crystal_ticks;
	uint8_t last_mtc, last_mtc_mask; // 0 if there was no TMA since the TSC
	uint8_t bus_ratio;
	uint32_t lost_mtc, lost_cyc; // packets since the last TSC that gave no time
};

// Takes any packet. True if it changed `now`, which goes back only if the TSC itself does.
bool clock_apply(struct trace_clock *clock, const struct packet *packet);
