// x86-64: its registers, and how to leave code that has no unwind rules.
#include "unwind/walk.h"

enum {
	RAX,
	RDX,
	RCX,
	RBX,
	RSI,
	RDI,
	RBP,
	RSP,
	R8,
	R9,
	R10,
	R11,
	R12,
	R13,
	R14,
	R15,
	RIP
};

#define WORD 8
#define CALL_SIZE 5
#define LONGEST_CALL 7

static bool code_is(struct bytes code, const char *instruction)
{
	return bytes_start_with(code, instruction, strlen(instruction));
}

static bool is_endbr(struct bytes code)
{
	return code_is(code, "\xf3\x0f\x1e\xfa");
}

static bool is_frame_set_up(struct bytes code) // mov %rsp, %rbp
{
	return code_is(code, "\x48\x89\xe5") || code_is(code, "\x48\x8b\xec");
}

// Whether an indirect call (ff /2) of just this length ends where `code` does.
static bool is_indirect_call(struct bytes code)
{
	if (code.size < 2 || code.at[0] != 0xff || (code.at[1] >> 3 & 7) != 2)
		return false;
	unsigned mode = code.at[1] >> 6, base = code.at[1] & 7;
	bool has_index = mode != 3 && base == 4;
	if (has_index && code.size > 2)
		base = code.at[2] & 7;
	size_t displacement = mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
	return code.size == 2 + has_index + displacement;
}

// A direct call to a function that has rules did not make the frame that we are leaving, which has
// none: the frame pointer was some outer function's, and following it would skip frames.
static bool could_have_called_us(const struct walk *walk, uint64_t target)
{
	const struct mapping *mapping = space_find(walk->request->user, target);
	uint64_t address;
	struct fde fde;
	if (!mapping)
		return false;
	struct binary *binary = module_address_of(
		mapping->module, target - mapping->start + mapping->offset, &address);
	return !binary || binary_is_in_plt(binary, address) ||
	       !binary_find_fde(binary, address, &fde);
}

static bool is_plausible_return(const struct walk *walk, uint64_t address)
{
	const struct mapping *mapping = space_find(walk->request->user, address - 1);
	if (!mapping || mapping->is_data)
		return false;
	struct bytes before =
		bytes_slice(walk_code_at(walk, address - LONGEST_CALL), 0, LONGEST_CALL);
	if (!before.size)
		return true;
	for (size_t skip = 0; skip < before.size; skip++)
		if (is_indirect_call(bytes_from(before, skip)))
			return true;
	struct cursor call = cursor_at(before, LONGEST_CALL - CALL_SIZE, walk->swap);
	return take_u8(&call) == 0xe8 &&
	       could_have_called_us(walk, address + (int32_t)take_u32(&call));
}

// Returns to the address in the stack word at `slot`, if that is a return address.
static bool return_through(struct walk *walk, uint64_t slot)
{
	uint64_t pc;
	if (!walk_read(walk, slot, WORD, &pc) || !is_plausible_return(walk, pc))
		return false;
	walk->pc = pc;
	walk->is_return = true;
	walk->registers[RSP] = slot + WORD;
	walk->known &= 1 << RSP | 1 << RBP;
	return true;
}

// In a stub, or before a frame is set up or after it is taken down, the frame pointer is still the
// caller's. Gives how many words lie above the return address there, and -1 elsewhere.
static int words_above_return(const struct walk *walk)
{
	struct bytes code = walk_code_at(walk, walk->pc);
	uint64_t address;
	struct symbol symbol;
	struct binary *binary =
		code.size ? module_address_of(walk->module, walk->offset, &address) : NULL;
	if (!binary)
		return -1;
	if (binary_is_in_plt(binary, address))
		return code_is(code, "\xe9"); // the lazy half has pushed its index by then
	if (code_is(code, "\xc3") || code_is(code, "\xf3\xc3") || is_endbr(code) ||
	    (code_is(code, "\x55") && is_frame_set_up(bytes_from(code, 1))))
		return 0;
	if (is_frame_set_up(code))
		return 1;
	return binary_symbol_at(binary, SYMBOLS_OF_CODE, address, &symbol) &&
			       symbol.start == address
		       ? 0
		       : -1;
}

static bool step_by_frame_pointer(struct walk *walk)
{
	uint64_t fp = walk->registers[RBP], saved;
	if (!walk_knows(walk, RBP))
		return false;
	if (!fp && walk->came_by_frame_pointer)
		return walk_stop(walk, END_ENTRY);
	if (fp < walk->registers[RSP] || fp % WORD)
		return false;
	if (!walk_read(walk, fp + WORD, WORD, &saved)) {
		// Only a chain that has held so far says anything about the size of the dump.
		bool is_near = fp - walk->registers[RSP] < MIB;
		return walk->came_by_frame_pointer && is_near && walk_stop_unreadable(walk, fp);
	}
	if (!walk_read(walk, fp, WORD, &saved) || !return_through(walk, fp + WORD))
		return false;
	walk->registers[RBP] = saved;
	walk->came_by_frame_pointer = true;
	return true;
}

static bool step_without_rules(struct walk *walk)
{
	int words = walk->is_return ? -1 : words_above_return(walk);
	if (words >= 0)
		return return_through(walk, walk->registers[RSP] + (uint64_t)words * WORD);
	return step_by_frame_pointer(walk);
}

const struct unwind_arch unwind_x86_64 = {
	.arch = ARCH_X86_64,
	.word_size = WORD,
	.sp = RSP,
	.fp = RBP,
	.perf_pc = 8,
	.perf_sp = 7,
	.from_perf = { RAX + 1, RBX + 1, RCX + 1, RDX + 1, RSI + 1, RDI + 1, RBP + 1, RSP + 1,
		       RIP + 1, [16] = R8 + 1, R9 + 1, R10 + 1, R11 + 1, R12 + 1, R13 + 1, R14 + 1,
		       R15 + 1 },
	.callee_saved = 1 << RBX | 1 << RBP | 1 << R12 | 1 << R13 | 1 << R14 | 1 << R15,
	.step_without_rules = step_without_rules,
};
