// CALLCHAIN records, with the AMD IBS registers that they may carry.
#include "source/ibs.h"
#include "source/pmclog/reader.h"

#define IN_USER_MODE 0x1
#define IS_MULTIPART 0x2
#define FLAG_USER_STACK 0x100
#define MAX_PARTS 4

enum {
	PART_CHAIN = 1,
	PART_IBS_FETCH = 2,
	PART_IBS_OP = 3,
};

struct sample_head {
	int32_t pid, tid;
	uint32_t pmc, cpu_flags;
	struct bytes rest;
	bool is_short;
};

struct parts {
	enum raw_kind kind;
	struct bytes ibs, chain;
};

static inline __attribute__((always_inline)) struct sample_head
read_head(const struct pmclog_reader *reader, struct bytes body)
{
	struct cursor c = cursor_over(body, reader->swap);
	int32_t pid = (int32_t)take_u32(&c), tid = reader->abi == 3 ? pid : (int32_t)take_u32(&c);
	uint32_t pmc = take_u32(&c), cpu_flags = take_u32(&c);
	cpu_flags &= reader->abi == 10 ? UINT32_MAX : ~(uint32_t)IS_MULTIPART;
	return (struct sample_head){ pid, tid, pmc, cpu_flags, cursor_rest(&c), c.failed };
}

// A leftover of ABI 3 that has one address, which comes before the rest.
static inline struct sample_head read_old_head(const struct pmclog_reader *reader,
					       struct bytes body)
{
	struct cursor c = cursor_over(body, reader->swap);
	int32_t pid = (int32_t)take_u32(&c);
	struct bytes address = take_bytes(&c, reader->width);
	uint32_t pmc = take_u32(&c), mode = take_u32(&c) ? IN_USER_MODE : 0;
	uint32_t cpu = pmc >> 24 == 0xff ? 0xffff : pmc >> 24;
	return (struct sample_head){ pid, pid, pmc, cpu << 16 | mode, address, c.failed };
}

// A counter without chains logs the list of parts, but none of them.
static struct parts split_parts(const struct pmclog_reader *reader, struct bytes rest)
{
	struct cursor c = cursor_over(rest, reader->swap), list = take_cursor(&c, 2 * MAX_PARTS);
	struct parts parts = { RAW_OPAQUE };
	for (uint8_t type; list.left && (type = take_u8(&list)) > PART_CHAIN;) {
		size_t size = take_u8(&list) * (size_t)(reader->width ? reader->width : 8);
		struct bytes part = take_bytes(&c, size);
		if (type == PART_IBS_FETCH || type == PART_IBS_OP) {
			parts.kind = type == PART_IBS_FETCH ? RAW_IBS_FETCH : RAW_IBS_OP;
			parts.ibs = part;
		}
	}
	parts.chain = cursor_rest(&c);
	return parts;
}

static size_t scan_parts(struct pmclog_reader *reader, uint32_t id, struct bytes rest)
{
	struct parts parts = split_parts(reader, rest);
	const struct pmc *pmc = is_ibs(parts.kind) ? pmclog_pmc(reader, id) : NULL;
	if (pmc && pmc->event_type != NONE)
		pmclog_note_ibs(reader, pmc->event_type, parts.kind);
	return parts.chain.size;
}

size_t pmclog_scan_sample(struct pmclog_reader *reader, struct bytes body)
{
	struct sample_head head = read_head(reader, body);
	return unlikely(head.cpu_flags & IS_MULTIPART) ? scan_parts(reader, head.pmc, head.rest)
						       : head.rest.size;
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

static void copy_chain(const struct pmclog_reader *reader, struct bytes words, bool may_change_mode,
		       struct arena *arena, struct sample *sample)
{
	struct cursor c = cursor_over(words, reader->swap);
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

static inline void set_chain(const struct pmclog_reader *reader, const struct pmc *pmc,
			     struct bytes words, struct arena *arena, struct sample *sample)
{
	bool may_change_mode = sample->mode == MODE_KERNEL && may_have_user_part(reader, pmc);
	size_t length = words.size / sizeof(uint64_t);
	sample->chain = (const unaligned_u64 *)words.at;
	sample->chain_length = length;
	if (unlikely(reader->width != 8 || reader->swap || HOST_IS_BIG_ENDIAN ||
		     (may_change_mode && length &&
		      is_user_address(reader, sample->chain[length - 1]))))
		copy_chain(reader, words, may_change_mode, arena, sample);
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

static void set_parts(const struct pmclog_reader *reader, const struct pmc *pmc, struct bytes rest,
		      struct arena *arena, struct sample *sample)
{
	const struct input *input = reader->input;
	struct parts parts = split_parts(reader, rest);
	set_chain(reader, pmc, parts.chain, arena, sample);
	if (!parts.ibs.size || parts.kind != input->event_types.at[pmc->event_type].raw_kind)
		return;
	struct ibs_sample ibs = ibs_decode(parts.kind, parts.ibs, reader->is_zen3);
	if (ibs.address)
		move_to_precise_address(reader, ibs.address, arena, sample);
	sample->raw = parts.ibs;
	sample->data_address = ibs.data_address;
	sample->flags |= ibs.data_address ? SAMPLE_HAS_DATA_ADDRESS : 0;
}

bool pmclog_sample_event(struct pmclog_reader *reader, const struct pmclog_record *record,
			 struct arena *arena, struct event *event)
{
	struct sample_head head = likely(record->type == PMCLOG_CALLCHAIN)
					  ? read_head(reader, record->body)
					  : read_old_head(reader, record->body);
	if (unlikely(head.is_short)) {
		pmclog_report_short(reader, record);
		return false;
	}
	const struct pmc *pmc = pmclog_pmc(reader, head.pmc);
	if (unlikely(!pmc || pmc->event_type == NONE))
		return false;
	event_type_add(&reader->input->event_types.at[pmc->event_type], 1, pmc->rate);
	event_start(event, EVENT_SAMPLE);
	event->pid = head.pid;
	event->tid = head.tid;
	event->cpu = (int16_t)(head.cpu_flags >> 16);
	event->time = pmclog_time(reader, record->stamp);
	struct sample *sample = &event->sample;
	*sample = reader->blank_sample;
	sample->event_type = pmc->event_type;
	sample->mode = head.cpu_flags & IN_USER_MODE ? MODE_USER : MODE_KERNEL;
	sample->weight = pmc->rate;
	if (unlikely(head.cpu_flags & IS_MULTIPART))
		set_parts(reader, pmc, head.rest, arena, sample);
	else
		set_chain(reader, pmc, head.rest, arena, sample);
	return true;
}
