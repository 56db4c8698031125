#include "source/ibs.h"

#include "base/lines.h"

enum {
	FETCH_CONTROL = 0,
	FETCH_ADDRESS = 2,
	OP_ADDRESS = 1,
	OP_DATA = 2,
	OP_DATA3 = 4,
	OP_DATA_ADDRESS = 5,
};

#define ZEN3_FAMILY 0x19
#define ZEN3_LAST_MODEL 0x0f // that the errata are documented for

static uint64_t register_at(struct bytes raw, unsigned index)
{
	struct cursor c = cursor_at(raw, index * sizeof(uint64_t), HOST_IS_BIG_ENDIAN);
	return take_u64(&c);
}

static bool bit(uint64_t value, unsigned number)
{
	return value >> number & 1;
}

static struct ibs_sample decode_fetch(struct bytes raw, bool is_zen3)
{
	uint64_t control = register_at(raw, FETCH_CONTROL);
	bool icache_miss = bit(control, 51) && !is_zen3; // erratum 1238
	return (struct ibs_sample){
		.address = register_at(raw, FETCH_ADDRESS),
		.load_latency = control >> 32,
		.flags = bit(control, 50) << IBS_FETCH_COMPLETED | icache_miss << IBS_ICACHE_MISS |
			 bit(control, 55) << IBS_L1_TLB_MISS | bit(control, 56) << IBS_L2_TLB_MISS |
			 bit(control, 58) << IBS_L2_MISS | bit(control, 60) << IBS_OP_CACHE_MISS |
			 bit(control, 61) << IBS_L3_MISS,
	};
}

static uint32_t branch_flags(uint64_t data)
{
	if (!bit(data, 37))
		return 0;
	return 1 << IBS_BRANCH | bit(data, 35) << IBS_TAKEN | bit(data, 36) << IBS_MISPREDICTED;
}

static uint32_t memory_flags(uint64_t data3, bool is_zen3)
{
	bool is_load = bit(data3, 0), is_store = bit(data3, 1), misses = bit(data3, 7);
	bool l2_is_wrong = is_zen3 && (bit(data3, 16) || bit(data3, 21)); // erratum 1293
	uint32_t mmio = (bit(data3, 13) || bit(data3, 14)) << IBS_MMIO;
	if (!is_load && !is_store)
		return mmio;
	return mmio | 1 << IBS_MEMORY | is_load << IBS_LOAD | is_store << IBS_STORE |
	       misses << IBS_DCACHE_MISS | (is_load && misses) << IBS_LOAD_MISS |
	       bit(data3, 2) << IBS_L1_TLB_MISS | (bit(data3, 20) && !l2_is_wrong) << IBS_L2_MISS;
}

static struct ibs_sample decode_op(struct bytes raw, bool is_zen3)
{
	uint64_t data = register_at(raw, OP_DATA), data3 = register_at(raw, OP_DATA3);
	return (struct ibs_sample){
		.address = bit(data, 38) ? 0 : register_at(raw, OP_ADDRESS),
		.data_address = bit(data3, 17) ? register_at(raw, OP_DATA_ADDRESS) : 0,
		.flags = branch_flags(data) | memory_flags(data3, is_zen3),
		.load_latency = data3 >> 32,
		.op_latency = data,
		.tag_to_retire = data >> 16,
	};
}

struct ibs_sample ibs_decode(enum raw_kind kind, struct bytes raw, bool is_zen3)
{
	return kind == RAW_IBS_FETCH ? decode_fetch(raw, is_zen3) : decode_op(raw, is_zen3);
}

bool ibs_is_zen3(const struct input *input)
{
	static const char vendor[] = "AuthenticAMD-";
	vec_for_each(fact, &input->facts) {
		if (!same_string(fact->key, "cpuid") || !starts_with(fact->value, vendor))
			continue;
		struct bytes id = { (const uint8_t *)fact->value, strlen(fact->value) };
		struct cursor c = cursor_at(id, strlen(vendor), false);
		return take_decimal(&c) == ZEN3_FAMILY && take_u8(&c) == '-' &&
		       take_hex(&c) <= ZEN3_LAST_MODEL && !c.failed;
	}
	return false;
}
