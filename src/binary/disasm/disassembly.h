// Machine code as text, through Capstone. The library is loaded on first use, since relocating it
// would triple the time that every other command takes to start.
#pragma once

#include "base/arch.h"
#include "base/cursor.h"
#include "base/error.h"

enum disassembly_flags {
	DISASSEMBLE_BIG_ENDIAN = 1 << 0,
	DISASSEMBLE_INTEL_SYNTAX = 1 << 1, // x86: instead of AT&T's
	DISASSEMBLE_16_BIT = 1 << 2,	   // i386: real mode; Arm: Thumb
	DISASSEMBLE_64_BIT = 1 << 3,	   // MIPS
};

struct instruction {
	uint64_t target; // where it jumps or calls to, if `has_target`
	bool has_target;
	uint8_t size;
	char text[200]; // "movq %rsp, %rbp"
};

// For one thread at a time.
struct disassembler;

// Fails with UNSPOOL_ERROR_UNSUPPORTED if Capstone is missing or does not know `arch`.
struct unspool_error *disassembler_new(enum arch arch, unsigned flags, struct disassembler **out)
	MUST_CHECK;
// Accepts NULL.
void disassembler_free(struct disassembler *disassembler);

// Decodes the instruction at the start of `code`, which is not empty and runs at `address`. If it
// is none that Capstone knows, this gives false, the text "(unknown)", and the size to step over.
bool disassemble(struct disassembler *disassembler, struct bytes code, uint64_t address,
		 struct instruction *instruction);
