// The machine code of PLT stubs, as GNU ld, gold, lld and mold write it.
#pragma once

#include "base/arch.h"
#include "base/cursor.h"

// How a stub says which function it leads to.
enum stub_kind {
	STUB_NONE,
	STUB_BY_SLOT,	    // `value` is the address of the slot that it jumps through
	STUB_BY_GOT_OFFSET, // the same, counted from the table that i386 keeps in %ebx
	STUB_BY_INDEX,	    // `value` is the number of the slot's relocation
};

struct stub {
	enum stub_kind kind;
	uint64_t value;
	size_t size; // with its padding; if it is no stub, how far on the next could be
};

// Decodes what is at the start of `code`, which is at `address`.
struct stub plt_decode_stub(enum arch arch, struct bytes code, uint64_t address);
