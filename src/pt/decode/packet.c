#include "pt/decode/packet.h"

#define LONGEST_PSB_RUN (16 * PSB_SIZE)

static const uint8_t psb[PSB_SIZE] = { 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82,
				       2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82 };
static const uint8_t ovf[] = { 2, 0xf3 };

static inline struct packet with_value(enum packet_kind kind, uint64_t value)
{
	return (struct packet){ kind, .value = value };
}

static inline struct packet take_cycles(struct packet_reader *reader, uint8_t opcode)
{
	struct cursor *c = &reader->rest;
	uint64_t cycles = opcode >> 3;
	bool has_more = opcode & 4;
	if (has_more && reader->has_skd007 && bytes_start_with(cursor_rest(c), ovf, sizeof ovf))
		has_more = false;
	for (unsigned shift = 5; has_more; shift += 7) {
		if (shift > 64 - 7)
			return with_value(PACKET_BAD, 0);
		uint8_t byte = take_u8(c);
		cycles |= (uint64_t)(byte >> 1) << shift;
		has_more = byte & 1;
	}
	return with_value(PACKET_CYC, cycles);
}

static struct packet take_psb(struct packet_reader *reader)
{
	struct bytes rest = take_bytes(&reader->rest, PSB_SIZE - 2);
	reader->last_address = reader->item_size = 0;
	return with_value(bytes_start_with(rest, psb, PSB_SIZE - 2) ? PACKET_PSB : PACKET_BAD, 0);
}

static struct packet take_extended(struct packet_reader *reader)
{
	struct cursor *c = &reader->rest;
	uint8_t opcode = take_u8(c);
	bool has_address = opcode & 0x80;
	uint64_t value;
	switch (opcode) {
	case 0x82:
		return take_psb(reader);
	case 0x23:
		return with_value(PACKET_PSBEND, 0);
	case 0xa3:
		value = take_u48(c);
		return with_value(value ? PACKET_TNT : PACKET_BAD, value);
	case 0x43:
		return with_value(PACKET_PIP, take_u48(c));
	case 0xf3:
		reader->last_address = reader->item_size = 0;
		return with_value(PACKET_OVF, 0);
	case 0x03:
		return with_value(PACKET_CBR, take_u16(c) & 0xff);
	case 0x73: // the crystal clock's low bits, and above them the fast counter
		value = take_u24(c) & 0xffff;
		return with_value(PACKET_TMA, value | (uint64_t)(take_u16(c) & 0x1ff) << 16);
	case 0x83:
		return with_value(PACKET_STOP, 0);
	case 0xc8:
		value = take_u32(c);
		return with_value(PACKET_VMCS, (value | (uint64_t)take_u8(c) << 32) << 12);
	case 0xc3:
		return take_u8(c) == 0x88 ? with_value(PACKET_MNT, take_u64(c))
					  : with_value(PACKET_BAD, 0);
	case 0x12:
	case 0x92:
		return (struct packet){ PACKET_PTW, has_address, take_u32(c) };
	case 0x32:
	case 0xb2:
		return (struct packet){ PACKET_PTW, has_address, take_u64(c) };
	case 0x62:
	case 0xe2:
		return (struct packet){ PACKET_EXSTOP, has_address };
	case 0xc2:
		return with_value(PACKET_MWAIT, take_u64(c));
	case 0x22:
		return with_value(PACKET_PWRE, take_u16(c));
	case 0xa2:
		value = take_u32(c);
		cursor_skip(c, 1);
		return with_value(PACKET_PWRX, value);
	case 0x63:
		value = take_u8(c);
		reader->item_size = value & 0x80 ? 4 : 8;
		return with_value(PACKET_BBP, value);
	case 0x33:
	case 0xb3:
		reader->item_size = 0;
		return (struct packet){ PACKET_BEP, has_address };
	case 0x13:
		value = take_u16(c);
		return (struct packet){ PACKET_CFE, value & 0x80, value & 0x1f };
	case 0x53:
		cursor_skip(c, 1);
		return with_value(PACKET_EVD, take_u64(c));
	default:
		return with_value(PACKET_BAD, 0);
	}
}

static struct packet take_plain(struct cursor *c, uint8_t opcode)
{
	uint64_t value;
	switch (opcode) {
	case 0x19:
		value = take_u48(c);
		return with_value(PACKET_TSC, value | (uint64_t)take_u8(c) << 48);
	case 0x59:
		return with_value(PACKET_MTC, take_u8(c));
	case 0x99:
		value = take_u8(c);
		return with_value((value & MODE_LEAF_MASK) <= MODE_LEAF_TSX ? PACKET_MODE
									    : PACKET_BAD,
				  value);
	case 0xd9:
		value = take_u16(c);
		cursor_skip(c, value & 0x40 ? 2 : 0); // a count of instructions
		return (struct packet){ PACKET_TRIG, value & 0x80, value };
	default:
		return with_value(PACKET_BAD, 0);
	}
}

static inline struct packet take_packet(struct packet_reader *reader)
{
	uint8_t opcode = take_u8(&reader->rest);
	if (unlikely(reader->item_size) && (opcode & 7) == 4)
		return with_value(PACKET_BIP, take_uint(&reader->rest, reader->item_size));
	if (is_short_tnt(opcode))
		return with_value(PACKET_TNT, opcode >> 1);
	if ((opcode & 3) == 3)
		return take_cycles(reader, opcode);
	switch (opcode & 0x1f) {
	case 0x00:
		return with_value(PACKET_PAD, 0);
	case 0x02:
		return take_extended(reader);
	case 0x0d:
		return take_address(reader, PACKET_TIP, opcode);
	case 0x11:
		return take_address(reader, PACKET_PGE, opcode);
	case 0x01:
		return take_address(reader, PACKET_PGD, opcode);
	case 0x1d:
		return take_address(reader, PACKET_FUP, opcode);
	default:
		return take_plain(&reader->rest, opcode);
	}
}

struct packet packet_next(struct packet_reader *reader)
{
	const uint8_t *start = reader->rest.at;
	size_t left = reader->rest.left;
	struct packet packet = take_packet(reader);
	if (unlikely(reader->rest.failed))
		return with_value(PACKET_END, 0);
	if (unlikely(packet.kind == PACKET_BAD)) {
		reader->rest.at = start;
		reader->rest.left = left;
	}
	return packet;
}

size_t find_psb(struct bytes bytes)
{
	const uint8_t *found = bytes.size ? memmem(bytes.at, bytes.size, psb, PSB_SIZE) : NULL;
	if (!found)
		return SIZE_MAX;
	// The packet before may end in the same pattern, but none starts with a part of it. So
	// whole PSBs are counted back from where the pattern ends.
	size_t start = found - bytes.at, end = start + PSB_SIZE;
	while (end - start < LONGEST_PSB_RUN && bytes_start_with(bytes_from(bytes, end), psb, 2))
		end += 2;
	return start + (end - start) % PSB_SIZE;
}

bool packet_sync(struct packet_reader *reader)
{
	size_t offset = find_psb(cursor_rest(&reader->rest));
	cursor_skip(&reader->rest, MIN(offset, reader->rest.left));
	return offset != SIZE_MAX;
}

const char *packet_name(enum packet_kind kind)
{
	static const char *const names[PACKET_KIND_COUNT] = {
		"end",	"bad",	"pad",	"psb",	"psbend", "tnt", "tip",	   "pge",
		"pgd",	"fup",	"mode", "pip",	"cbr",	  "tsc", "tma",	   "mtc",
		"cyc",	"ovf",	"stop", "vmcs", "mnt",	  "ptw", "exstop", "mwait",
		"pwre", "pwrx", "bbp",	"bip",	"bep",	  "cfe", "evd",	   "trig",
	};
	return names[kind];
}
