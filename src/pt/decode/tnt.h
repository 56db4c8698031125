// Reading short TNT packets well ahead of their use, many at a time.
#pragma once

#include "pt/decode/packet.h"

// Branch outcomes are taken from the top of a word, and a set bit follows the last.
#define NO_OUTCOMES (UINT64_C(1) << 63)
// The outcomes in a short TNT packet that is full.
#define FULL_TNT 6
// What is given back is read again, so it must be little.
#define MAX_PADDING_AHEAD 16

struct tnt_reader {
	uint64_t outcomes;
	const uint8_t *start, *at; // the packets between these have been taken
	const uint8_t *end;
};

static inline unsigned outcomes_in_packet(uint8_t packet)
{
	return 30 - __builtin_clz(packet);
}

// `fresh` has `count` outcomes at its top, and nothing below them.
static inline void tnt_add(struct tnt_reader *tnt, uint64_t fresh, unsigned count)
{
	unsigned room = __builtin_ctzll(tnt->outcomes);
	tnt->outcomes &= tnt->outcomes - 1;
	tnt->outcomes |= (fresh | NO_OUTCOMES >> count) >> (63 - room);
}

// Of the next eight bytes, takes those that are full packets, without a branch for each.
static inline void tnt_take_full(struct tnt_reader *tnt)
{
	uint64_t word;
	memcpy(&word, tnt->at, sizeof word);
	word = HOST_IS_BIG_ENDIAN ? word : __builtin_bswap64(word);
	uint64_t others = (word ^ 0x8080808080808080) & 0x8181818181818181;
	unsigned packets = others ? __builtin_clzll(others) / 8 : 8;
	word = (word & 0x7e007e007e007e00) >> 3 | (word & 0x007e007e007e007e) >> 1;
	word = (word & 0xffff0000ffff0000) >> 4 | (word & 0x0000ffff0000ffff);
	word = (word & 0xffffffff00000000) >> 8 | (word & 0x00000000ffffffff);
	tnt_add(tnt, word << 16 & ~(UINT64_MAX >> packets * FULL_TNT), packets * FULL_TNT);
	tnt->at += packets;
}

static inline void tnt_skip_padding(struct tnt_reader *tnt)
{
	for (int i = 0; i < MAX_PADDING_AHEAD && tnt->at < tnt->end && !*tnt->at; i++)
		tnt->at++;
}

// Takes up to nine packets, for which there has to be room, and the padding after them.
static inline void tnt_take(struct tnt_reader *tnt)
{
	if (tnt->end - tnt->at >= 8)
		tnt_take_full(tnt);
	if (tnt->at < tnt->end && is_short_tnt(*tnt->at)) {
		unsigned count = outcomes_in_packet(*tnt->at);
		tnt_add(tnt, (uint64_t)(*tnt->at++ >> 1) << (64 - count), count);
	}
	tnt_skip_padding(tnt);
}

// Gives back the packets that the next `needed` outcomes can do without.
static inline void tnt_give_back(struct tnt_reader *tnt, unsigned needed)
{
	for (; tnt->at > tnt->start; tnt->at--) {
		if (!tnt->at[-1])
			continue;
		unsigned room = __builtin_ctzll(tnt->outcomes) + outcomes_in_packet(tnt->at[-1]);
		if (room + needed > 63)
			break;
		tnt->outcomes = (tnt->outcomes >> room | 1) << room;
	}
}
