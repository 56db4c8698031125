// CALLCHAIN records, with the AMD IBS registers that they may carry.
#include "input/ibs.h"
#include "input/pmclog/reader.h"

#define IN_USER_MODE 0x1
#define IS_MULTIPART 0x2
#define FLAG_USER_STACK 0x100
#define MOST_PARTS 4
#define KERNEL_HALF (UINT64_C(1) << 63)

enum {
	PART_CHAIN = 1,
	PART_IBS_FETCH = 2,
	PART_IBS_OP = 3,
};

struct sample_head {
	int32_t pid, tid;
	uint32_t pmc, cpu_flags;
};

static inline struct sample_head take_head(const struct pmclog_reader *reader, struct cursor *c)
{
	struct sample_head head = { .pid = (int32_t)take_u32(c) };
	head.tid = reader->abi == 3 ? head.pid : (int32_t)take_u32(c);
	head.pmc = take_u32(c);
	head.cpu_flags = take_u32(c);
	if (reader->abi != 10)
		head.cpu_flags &= ~IS_MULTIPART;
	return head;
}

// Leaves the cursor at the chain. A counter without chains logs the list but not the parts.
static enum raw_kind take_parts(const struct pmclog_reader *reader, struct cursor *c,
				struct bytes *ibs)
{
	struct cursor list = take_cursor(c, 2 * MOST_PARTS);
	enum raw_kind kind = RAW_OPAQUE;
	for (uint8_t type; list.left && (type = take_u8(&list)) > PART_CHAIN;) {
		size_t size = take_u8(&list) * (size_t)(reader->width ? reader->width : 8);
		struct bytes part = take_bytes(c, MIN(size, c->left));
		if (type == PART_IBS_FETCH || type == PART_IBS_OP) {
			kind = type == PART_IBS_FETCH ? RAW_IBS_FETCH : RAW_IBS_OP;
			*ibs = part.size == size ? part : (struct bytes){ 0 };
		}
	}
	return kind;
}

size_t pmclog_scan_sample(struct pmclog_reader *reader, struct cursor body)
{
	struct sample_head head = take_head(reader, &body);
	if (unlikely(head.cpu_flags & IS_MULTIPART)) {
		struct bytes ibs;
		enum raw_kind kind = take_parts(reader, &body, &ibs);
		const struct pmc *pmc = is_ibs(kind) ? pmclog_pmc(reader, head.pmc) : NULL;
		if (pmc)
			pmclog_note_ibs(reader, pmc->counter, kind);
	}
	return body.left;
}

// Where addresses have 64 bits, the kernel has the upper half; elsewhere it starts with its files.
static inline bool is_user_address(const struct pmclog_reader *reader, uint64_t address)
{
	return address < (reader->width == 8 && reader->kernel_start >= KERNEL_HALF
				  ? KERNEL_HALF
				  : reader->kernel_start);
}

// `pmcstat -U` puts the user's frames after the kernel's, with nothing between them.
static bool may_have_user_part(const struct pmclog_reader *reader, const struct pmc *pmc)
{
	return reader->width == 8 || pmc->flags & FLAG_USER_STACK;
}

static void copy_chain(const struct pmclog_reader *reader, struct cursor c, bool may_change_mode,
		       struct arena *arena, struct sample *sample)
{
	size_t count = c.left / reader->width, length = 0;
	uint64_t *chain = arena_alloc(arena, (count + 1) * sizeof *chain);
	for (size_t i = 0; chain && i < count; i++) {
		uint64_t address = take_address(reader, &c);
		if (may_change_mode && i && is_user_address(reader, address)) {
			chain[length++] = CHAIN_USER;
			may_change_mode = false;
		}
		chain[length++] = address;
	}
	sample->chain = chain;
	sample->chain_length = length;
}

static inline void take_chain(const struct pmclog_reader *reader, const struct pmc *pmc,
			      struct cursor c, struct arena *arena, struct sample *sample)
{
	bool may_change_mode = sample->mode == MODE_KERNEL && may_have_user_part(reader, pmc);
	size_t length = c.left / sizeof(uint64_t);
	sample->chain = (const unaligned_u64 *)c.at;
	sample->chain_length = length;
	if (unlikely(reader->width != 8 || reader->swap || HOST_IS_BIG_ENDIAN ||
		     (may_change_mode && length &&
		      is_user_address(reader, sample->chain[length - 1]))))
		copy_chain(reader, c, may_change_mode, arena, sample);
	if (likely(sample->chain_length)) {
		sample->ip = sample->chain[0];
		sample->flags |= SAMPLE_HAS_IP;
	}
}

// The chain is where the interrupt landed, which can be in the kernel by then, or out of it.
static void move_to_precise_address(const struct pmclog_reader *reader, uint64_t address,
				    struct arena *arena, struct sample *sample)
{
	enum cpu_mode mode = is_user_address(reader, address) ? MODE_USER : MODE_KERNEL;
	if (mode == MODE_USER && sample->mode == MODE_KERNEL) {
		for (; sample->chain_length && *sample->chain != CHAIN_USER; sample->chain++)
			sample->chain_length--;
	} else if (mode != sample->mode && sample->chain_length) {
		uint64_t *chain = arena_alloc(arena, (sample->chain_length + 1) * sizeof *chain);
		if (!chain)
			return;
		chain[0] = CHAIN_USER;
		memcpy(chain + 1, sample->chain, sample->chain_length++ * sizeof *chain);
		sample->chain = chain;
	}
	sample->mode = mode;
	sample->ip = address;
	sample->flags |= SAMPLE_HAS_IP;
}

// False if the filter leaves the sample out.
static bool apply_ibs(const struct pmclog_reader *reader, enum raw_kind kind, struct arena *arena,
		      struct sample *sample)
{
	struct ibs_sample ibs = ibs_decode(kind, sample->raw, reader->is_zen3);
	if (ibs.address)
		move_to_precise_address(reader, ibs.address, arena, sample);
	sample->data_address = ibs.data_address;
	sample->flags |= ibs.data_address ? SAMPLE_HAS_DATA_ADDRESS : 0;
	return ibs_filter_takes(&reader->input->ibs_filter, &ibs);
}

// A leftover of ABI 3 that has one address. Leaves the cursor over just that.
static struct sample_head take_old_head(const struct pmclog_reader *reader, struct cursor *c)
{
	struct sample_head head = { .pid = (int32_t)take_u32(c) };
	struct cursor address = take_cursor(c, reader->width);
	head.tid = head.pid;
	head.pmc = take_u32(c);
	head.cpu_flags = take_u32(c) ? IN_USER_MODE : 0;
	head.cpu_flags |= (head.pmc >> 24 == 0xff ? 0xffff : head.pmc >> 24) << 16;
	if (!c->failed)
		*c = address;
	return head;
}

bool pmclog_sample_event(struct pmclog_reader *reader, struct pmclog_record *record,
			 struct arena *arena, struct event *event)
{
	struct cursor *c = &record->body;
	struct sample_head head = likely(record->type == PMCLOG_CALLCHAIN)
					  ? take_head(reader, c)
					  : take_old_head(reader, c);
	struct bytes raw = { 0 };
	enum raw_kind kind =
		unlikely(head.cpu_flags & IS_MULTIPART) ? take_parts(reader, c, &raw) : RAW_OPAQUE;
	const struct pmc *pmc = likely(!c->failed) ? pmclog_pmc(reader, head.pmc) : NULL;
	if (unlikely(!pmc))
		return false;
	struct counter *counter = &reader->input->counters.at[pmc->counter];
	counter->samples++;
	counter->period += pmc->rate;
	event_start(event, EVENT_SAMPLE);
	event->pid = head.pid;
	event->tid = head.tid;
	event->cpu = (int16_t)(head.cpu_flags >> 16);
	event->time = pmclog_time(reader, record->stamp);
	event->sample = (struct sample){
		.counter = pmc->counter,
		.mode = head.cpu_flags & IN_USER_MODE ? MODE_USER : MODE_KERNEL,
		.depth_limit = reader->depth_limit,
		.weight = pmc->rate,
	};
	take_chain(reader, pmc, *c, arena, &event->sample);
	if (likely(!raw.size || kind != counter->raw_kind))
		return !ibs_filter_is_set(&reader->input->ibs_filter);
	event->sample.raw = raw;
	return apply_ibs(reader, kind, arena, &event->sample);
}
