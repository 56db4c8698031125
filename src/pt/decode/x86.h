// The length of an x86 instruction, and how it moves control. That is all that following a trace
// needs, and unlike a disassembler it goes on working as vector instructions are added.
#pragma once

#include "base/cursor.h"

#define X86_LONGEST 15

enum x86_mode {
	X86_64_BIT,
	X86_32_BIT,
	X86_16_BIT,
};

enum branch_kind {
	// These stay within one call.
	BRANCH_NONE,
	BRANCH_JUMP,
	BRANCH_CONDITIONAL,
	BRANCH_INDIRECT_JUMP,
	BRANCH_PAGING, // no branch, but a write to cr3
	BRANCH_FAR_JUMP,
	// These do not.
	BRANCH_CALL,
	BRANCH_INDIRECT_CALL,
	BRANCH_RETURN,
	BRANCH_FAR_CALL, // also a system call or a software interrupt
	BRANCH_FAR_RETURN,
	BRANCH_KIND_COUNT,
};

struct x86_instruction {
	uint8_t length; // 0 if the bytes are no instruction
	uint8_t branch; // enum branch_kind
	bool enters_guest;
	int32_t displacement; // of a direct branch's target, from the instruction's end
};

struct x86_instruction x86_decode(struct bytes code, enum x86_mode mode);
