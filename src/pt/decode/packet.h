// Intel PT packets, as volume 3 of Intel's manual defines them.
#pragma once

#include "base/cursor.h"

#define PSB_SIZE 16

enum packet_kind {
	PACKET_END, // of the bytes, or of all but the start of a packet
	PACKET_BAD,
	PACKET_PAD,
	PACKET_PSB,
	PACKET_PSBEND,
	PACKET_TNT,
	PACKET_TIP,
	PACKET_PGE,
	PACKET_PGD,
	PACKET_FUP,
	PACKET_MODE,
	PACKET_PIP,
	PACKET_CBR,
	PACKET_TSC,
	PACKET_TMA,
	PACKET_MTC,
	PACKET_CYC,
	PACKET_OVF,
	PACKET_STOP,
	PACKET_VMCS,
	PACKET_MNT,
	PACKET_PTW,
	PACKET_EXSTOP,
	PACKET_MWAIT,
	PACKET_PWRE,
	PACKET_PWRX,
	PACKET_BBP,
	PACKET_BIP,
	PACKET_BEP,
	PACKET_CFE,
	PACKET_EVD,
	PACKET_TRIG,
	PACKET_KIND_COUNT,
};

// The payload of a MODE packet.
enum {
	MODE_LEAF_MASK = 0xe0,
	MODE_LEAF_EXEC = 0x00,
	MODE_EXEC_64_BIT = 1 << 0,
	MODE_EXEC_32_BIT = 1 << 1,
	MODE_LEAF_TSX = 0x20,
	MODE_TSX_INSIDE = 1 << 0,
	MODE_TSX_ABORTED = 1 << 1,
};

struct packet {
	enum packet_kind kind;
	// Of TIP, PGE, PGD and FUP: `value` is an address. Of the rest: a FUP with one follows.
	bool has_address;
	// Of TNT: the outcomes, oldest highest, below a bit that is always set.
	uint64_t value;
};

struct packet_reader {
	struct cursor rest;
	uint64_t last_address; // that the next one is compressed against
	uint8_t item_size;     // of BIP packets; 0 outside a block of them
	bool has_skd007;       // the erratum by which OVF cuts a CYC packet short
};

static inline struct packet_reader packets_over(struct bytes bytes, bool has_skd007)
{
	return (struct packet_reader){ cursor_over(bytes, HOST_IS_BIG_ENDIAN),
				       .has_skd007 = has_skd007 };
}

static inline bool is_short_tnt(uint8_t byte)
{
	return !(byte & 1) && byte > 2;
}

static inline bool is_tip(uint8_t opcode)
{
	return (opcode & 0x1f) == 0x0d;
}

static inline uint64_t take_u48(struct cursor *c)
{
	uint64_t low = take_u32(c);
	return low | (uint64_t)take_u16(c) << 32;
}

// The rest of a TIP, PGE, PGD or FUP packet.
static inline struct packet take_address(struct packet_reader *reader, enum packet_kind kind,
					 uint8_t opcode)
{
	struct cursor *c = &reader->rest;
	uint64_t *last = &reader->last_address;
	switch (opcode >> 5) {
	case 0:
		return (struct packet){ kind };
	case 1:
		*last = *last >> 16 << 16 | take_u16(c);
		break;
	case 2:
		*last = *last >> 32 << 32 | take_u32(c);
		break;
	case 3:
		*last = (uint64_t)((int64_t)(take_u48(c) << 16) >> 16);
		break;
	case 4:
		*last = *last >> 48 << 48 | take_u48(c);
		break;
	case 6:
		*last = take_u64(c);
		break;
	default:
		return (struct packet){ PACKET_BAD };
	}
	return (struct packet){ kind, true, *last };
}

// A bad packet is not stepped over.
struct packet packet_next(struct packet_reader *reader);
// Goes to the next PSB; false if there is none.
bool packet_sync(struct packet_reader *reader);
// The offset of the first PSB; SIZE_MAX if there is none.
size_t find_psb(struct bytes bytes);
// In lower case.
const char *packet_name(enum packet_kind kind);
