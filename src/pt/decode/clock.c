#include "pt/decode/clock.h"

#define TSC_PACKET_BITS 56
#define TMA_CRYSTAL_BITS 16
#define CYCLE_SHIFT 16

static uint64_t nearest_to(uint64_t reference, uint64_t low_bits)
{
	int64_t ahead = (int64_t)((low_bits - reference) << (64 - TSC_PACKET_BITS)) >>
			(64 - TSC_PACKET_BITS);
	return reference >> (TSC_PACKET_BITS - 1) ? reference + ahead : low_bits;
}

static uint64_t crystal_to_tsc(const struct trace_setup *setup, uint64_t ticks)
{
	return ticks * setup->tsc_ticks / setup->crystal_ticks;
}

static void set_anchor(struct trace_clock *clock, uint64_t ticks)
{
	clock->anchor = ticks;
	clock->cycles = 0;
	clock->now = MAX(clock->now, ticks);
}

static void apply_tsc(struct trace_clock *clock, uint64_t ticks)
{
	if (ticks < clock->last_tsc)
		clock->now = ticks;
	clock->last_tsc = ticks;
	clock->last_mtc_mask = 0;
	clock->lost_mtc = clock->lost_cyc = 0;
	set_anchor(clock, ticks);
}

// Finds the TSC value at which the current MTC period began.
static void apply_tma(struct trace_clock *clock, uint64_t crystal, uint64_t fast_counter)
{
	const struct trace_setup *setup = clock->setup;
	if (!clock->last_tsc || !setup->tsc_ticks || !setup->crystal_ticks)
		return;
	uint64_t into_period = crystal & ((1U << setup->mtc_period) - 1);
	clock->crystal_anchor = clock->last_tsc - fast_counter - crystal_to_tsc(setup, into_period);
	clock->crystal_ticks = 0;
	clock->last_mtc = crystal >> setup->mtc_period;
	// With a long period, TMA does not reach the top bits of an MTC packet.
	clock->last_mtc_mask = (1U << MIN(TMA_CRYSTAL_BITS - setup->mtc_period, 8)) - 1;
}

static void apply_mtc(struct trace_clock *clock, uint8_t mtc)
{
	if (!clock->last_mtc_mask) {
		clock->lost_mtc++;
		return;
	}
	uint64_t periods = ((mtc - clock->last_mtc - 1) & clock->last_mtc_mask) + 1;
	clock->crystal_ticks += periods << clock->setup->mtc_period;
	clock->last_mtc = mtc;
	clock->last_mtc_mask = UINT8_MAX;
	set_anchor(clock,
		   clock->crystal_anchor + crystal_to_tsc(clock->setup, clock->crystal_ticks));
}

static void apply_cyc(struct trace_clock *clock, uint64_t cycles)
{
	if (!clock->ticks_per_cycle || !clock->now) {
		clock->lost_cyc++;
		return;
	}
	clock->cycles += cycles;
	uint64_t estimate = clock->anchor + (clock->cycles * clock->ticks_per_cycle >> CYCLE_SHIFT);
	clock->now = MAX(clock->now, estimate);
}

static void apply_cbr(struct trace_clock *clock, uint8_t ratio)
{
	set_anchor(clock, clock->anchor + (clock->cycles * clock->ticks_per_cycle >> CYCLE_SHIFT));
	clock->bus_ratio = ratio;
	clock->ticks_per_cycle =
		ratio ? ((uint64_t)clock->setup->nominal_ratio << CYCLE_SHIFT) / ratio : 0;
}

bool clock_apply(struct trace_clock *clock, const struct packet *packet)
{
	uint64_t before = clock->now;
	switch (packet->kind) {
	case PACKET_TSC:
		apply_tsc(clock, nearest_to(clock->reference, packet->value));
		break;
	case PACKET_TMA:
		apply_tma(clock, packet->value & UINT16_MAX, packet->value >> TMA_CRYSTAL_BITS);
		break;
	case PACKET_MTC:
		apply_mtc(clock, packet->value);
		break;
	case PACKET_CYC:
		apply_cyc(clock, packet->value);
		break;
	case PACKET_CBR:
		apply_cbr(clock, packet->value);
		break;
	default:
		break;
	}
	return clock->now != before;
}
