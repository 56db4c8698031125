// What the decoders of 32-bit ARM's two instruction sets share.
#pragma once

#include "unwind/cpu/path.h"

enum {
	ARM_R4 = 4,
	ARM_R7 = 7,
	ARM_R11 = 11,
	ARM_SP = 13,
	ARM_LR = 14,
	ARM_PC = 15
};

// A load or store of one register, or of two that lie next to each other in memory.
struct arm_access {
	bool is_load, is_indexed_first, moves_base;
	uint8_t first, second; // NO_REGISTER if there is none, or it is not a whole register
	uint8_t base;
	int32_t offset;
};

struct transfer arm_access_memory(struct path *path, struct arm_access access);
// ldm and stm, which are encoded alike in both sets.
struct transfer arm_access_many(struct path *path, uint32_t instruction);
// vpush and vpop, likewise. Any other instruction is left alone.
void arm_access_vectors(struct path *path, uint32_t instruction);
// Arithmetic on any register, the program event type included. `from` may be NO_REGISTER.
struct transfer arm_add(struct path *path, unsigned to, unsigned from, int64_t amount);

static inline uint32_t rotate_right(uint32_t value, unsigned count)
{
	return value >> count | value << (-count & 31);
}

// thumb.c

struct transfer thumb_run(struct path *path, struct cursor *code);
