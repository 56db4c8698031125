// AMD's Instruction-Based Sampling: what the registers of one sample say.
//
// The raw bytes of a sample are the registers as little-endian 64-bit words, in FreeBSD's order.
#pragma once

#include "model/input.h"

enum ibs_flag {
	// Of a fetch.
	IBS_FETCH_COMPLETED,
	IBS_ICACHE_MISS,
	IBS_OP_CACHE_MISS,
	IBS_L2_TLB_MISS,
	IBS_L3_MISS,
	// Of either.
	IBS_L1_TLB_MISS,
	IBS_L2_MISS,
	// Of an op.
	IBS_LOAD,
	IBS_STORE,
	IBS_MEMORY, // either of the two
	IBS_DCACHE_MISS,
	IBS_LOAD_MISS, // a load that missed the data cache, which is what has a `load_latency`
	IBS_MMIO,
	IBS_BRANCH,
	IBS_TAKEN,
	IBS_MISPREDICTED,
	IBS_FLAG_COUNT,
};

struct ibs_sample {
	uint64_t address, data_address; // 0 if the sample has none
	uint32_t flags;			// a bit for each enum ibs_flag
	// In cycles.
	uint16_t load_latency; // of a fetch, or of a load that missed
	uint16_t op_latency;   // from completion to retirement
	uint16_t tag_to_retire;
};

static inline bool is_ibs(enum raw_kind kind)
{
	return kind == RAW_IBS_FETCH || kind == RAW_IBS_OP;
}

static inline bool input_has_ibs(const struct input *input)
{
	vec_for_each(event_type, &input->event_types)
		if (is_ibs(event_type->raw_kind))
			return true;
	return false;
}

// Registers that `raw` is too short for count as zero. `is_zen3` leaves out what that CPU is known
// to get wrong.
struct ibs_sample ibs_decode(enum raw_kind kind, struct bytes raw, bool is_zen3);
// By the recorded CPU id, such as "AuthenticAMD-25-01-1".
bool ibs_is_zen3(const struct input *input);
