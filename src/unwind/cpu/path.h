// Running instructions without their data. All that is followed is what they do to the stack
// pointer, and where they save and restore registers; each register is known in terms of the
// registers at the start of the path.
//
// Most decoders leave out whatever else an instruction writes. That is safe because of the calling
// convention: a function that changes a callee-saved register restores it from the stack last.
// Assembly for x86 may keep the old stack pointer in any register or on the stack, so there all
// writes are reported, and all that is stored in the frame is followed.
#pragma once

#include "unwind/cpu/cpu.h"

#define MAX_STORES 32

enum value_kind {
	VALUE_UNKNOWN,
	VALUE_IS,	 // register `base` as it first was, plus `offset`
	VALUE_AT,	 // the word that was at that address, plus `addend`
	VALUE_REALIGNED, // the unknown stack pointer with the number `base`, plus `offset`
};

struct value {
	int32_t offset, addend;
	uint8_t kind, base;
	bool adds_sp;	// the first stack pointer is added to that
	bool is_loaded; // all that is an address, and the value is the word that was there
};

struct store {
	struct value address, value;
};

struct path {
	const struct cpu *cpu;
	uint64_t address; // of the next instruction
	bool is_thumb;
	bool is_decided;      // a conditional instruction has been run as if its condition held
	uint8_t last_written; // by the instruction before, so that no unseen one has changed it
	uint8_t written;
	bool has_copied_sp, copies_sp; // by the instruction before, and by this one
	bool has_guessed_jump;	       // to be to the next instruction
	uint8_t realignments;
	uint8_t store_count;
	struct value registers[CFI_COLUMNS];
	struct store stores[MAX_STORES];
};

void path_start(struct path *path, const struct cpu *cpu, uint64_t address, bool is_thumb);
// Runs the instruction at the start of `code`, and moves on to the one after it.
struct transfer path_run(struct path *path, struct bytes code);

// What decoders do to a path. A column may be NO_REGISTER, for a register that we do not follow.
void path_add(struct path *path, unsigned to, unsigned from, int64_t amount);
void path_grow(struct path *path, unsigned to, unsigned by); // adds one register to another
void path_forget(struct path *path, unsigned column);
void path_load(struct path *path, unsigned to, unsigned base, int64_t offset);
void path_store(struct path *path, unsigned from, unsigned base, int64_t offset);
void path_push(struct path *path, unsigned from);
void path_pop(struct path *path, unsigned to);
// Leaves the function as a return instruction would.
void path_return(struct path *path);
// Leaves the function as the row says to. False if the row is too much for a path.
bool path_leave_by_row(struct path *path, const struct cfi_row *row);

// The row for the start of a path that has left its function. False if not enough is known.
bool path_row_at_start(const struct path *path, struct cfi_row *row);
// The row for the end of a path that started where its function does.
bool path_row_at_end(const struct path *path, struct cfi_row *row);

static inline struct transfer flow_of(enum flow flow)
{
	return (struct transfer){ flow };
}
