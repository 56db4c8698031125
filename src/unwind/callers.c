// What x86 code tells of a caller that a frame-pointer chain has skipped. The next return address
// in the chain follows a call of the function whose record held it. That function is on the stack,
// and it is taken for the missing caller if it has a direct call of the callee, and no other way
// there that would leave the same chain.
#include "unwind/chain.h"

#include "unwind/cpu/path.h"

// These three are in bytes.
#define LONGEST_PROLOGUE 96
#define LONGEST_WRAPPER 128
#define LONGEST_FUNCTION (64 * KIB)
#define MAX_OTHERS_READ 64

// Stubs have no bounds of their own, and an unsized symbol's are only a guess.
bool site_function(const struct site *site, struct function *function)
{
	uint64_t address = site_instruction(site);
	struct fde fde;
	struct symbol symbol;
	if (binary_is_in_plt(site->binary, address))
		return false;
	if (!binary_find_fde(site->binary, address, &fde)) {
		if (!binary_symbol_at(site->binary, SYMBOLS_OF_CODE, address, &symbol) ||
		    symbol.flags & SYMBOL_UNSIZED)
			return false;
		fde.start = symbol.start;
		fde.end = symbol.end;
	}
	*function = (struct function){ { site->cpu, site->binary, fde.start }, fde.end };
	return true;
}

// Whether the bytes have the look of a mov or a lea from the stack pointer to the frame pointer.
static bool may_set_frame_pointer(struct bytes code)
{
	for (size_t i = 1; i < code.size; i++) {
		uint8_t opcode = code.at[i - 1], modrm = code.at[i];
		if ((opcode == 0x89 && modrm == 0xe5) ||
		    ((opcode == 0x8b || opcode == 0x8d) && (modrm & 0x3f) == 0x2c))
			return true;
	}
	return false;
}

bool has_linked_record(const struct site *site, const struct function *function)
{
	const struct cpu *cpu = site->cpu;
	uint64_t end = MIN(site->pc, function->entry.pc + LONGEST_PROLOGUE);
	struct bytes code = site_code_at(site, function->entry.pc);
	struct path path;
	if (!may_set_frame_pointer(
		    (struct bytes){ code.at, MIN(code.size, end - function->entry.pc) }))
		return false;
	path_start(&path, cpu, function->entry.pc, false);
	while (path.address < end &&
	       path_run(&path, site_code_at(site, path.address)).flow != FLOW_NOWHERE) {
		if (path.written != cpu->fp)
			continue;
		// The word that it points to has to be its own old value.
		path_load(&path, cpu->pc, cpu->fp, 0);
		const struct value *word = &path.registers[cpu->pc];
		if (word->kind == VALUE_IS && word->base == cpu->fp && !word->offset)
			return true;
	}
	return false;
}

// A search for the direct calls of a function, and its jumps to elsewhere. It does not decode the
// rest, but other bytes seldom seem to lead to the very start of a function.
struct exits {
	const struct function *function;
	struct bytes code;
	size_t next;
	// These are of the one that was found last.
	bool is_call;
	uint64_t end, target;
};

static struct exits exits_of(const struct function *function, size_t most)
{
	struct bytes code = site_code_at(&function->entry, function->entry.pc);
	code.size = MIN(code.size, MIN(function->end - function->entry.pc, most));
	return (struct exits){ function, code };
}

// Whether any of eight bytes is from 0xe8 to 0xeb.
static inline bool may_have_exit(const uint8_t *at)
{
	const uint64_t ones = UINT64_MAX / 0xff;
	uint64_t word = (*(const unaligned_u64 *)at & ones * 0xfc) ^ ones * 0xe8;
	return (word - ones) & ~word & ones * 0x80;
}

static bool next_exit(struct exits *exits)
{
	enum {
		CALL = 0xe8,
		JUMP = 0xe9,
		SHORT_JUMP = 0xeb
	};
	uint64_t start = exits->function->entry.pc;
	for (size_t i = exits->next; i < exits->code.size; i++) {
		while (exits->code.size - i > 8 && !may_have_exit(exits->code.at + i))
			i += 8;
		uint8_t opcode = exits->code.at[i];
		if (likely((opcode & ~3) != CALL) || opcode == SHORT_JUMP - 1)
			continue;
		struct cursor c = code_cursor(bytes_from(exits->code, i + 1));
		int64_t distance =
			opcode == SHORT_JUMP ? (int8_t)take_u8(&c) : (int32_t)take_u32(&c);
		exits->is_call = opcode == CALL;
		exits->end = start + exits->code.size - c.left;
		exits->target = exits->end + distance;
		exits->next = i + 1;
		if (!c.failed &&
		    (exits->is_call || exits->target - start >= exits->function->end - start))
			return true;
	}
	return false;
}

// The name of the function that a PLT stub goes to. It is empty if that is no stub.
static struct bytes name_of_stub(struct binary *binary, uint64_t address)
{
	struct symbol stub;
	if (!binary_is_in_plt(binary, address) ||
	    !binary_symbol_at(binary, SYMBOLS_OF_CODE, address, &stub) || !stub.name ||
	    stub.start != address)
		return (struct bytes){ 0 };
	return (struct bytes){ (const uint8_t *)stub.name, strcspn(stub.name, "@") };
}

// glibc serves `strlen` by the like of `__strlen_avx2`, and `memcpy` by a version of `memmove`.
static bool is_served_by(struct bytes name, const char *function)
{
	static const struct bytes copy = CODE("memcpy"), move = CODE("memmove");
	if (!name.size || !function)
		return false;
	if (!strncmp(function, (const char *)name.at, name.size) && !function[name.size])
		return true;
	if (starts_with(function, "__memmove_") && name.size == copy.size &&
	    bytes_start_with(name, copy.at, copy.size))
		name = move;
	return starts_with(function, "__") &&
	       !strncmp(function + 2, (const char *)name.at, name.size) &&
	       function[2 + name.size] == '_';
}

static bool is_callee(const struct callee *callee, struct binary *binary, uint64_t target)
{
	return (binary == callee->binary && target == callee->start) ||
	       is_served_by(name_of_stub(binary, target), callee->name);
}

static bool function_at(const struct site *neighbour, uint64_t address, struct function *function)
{
	struct site site = { neighbour->cpu, neighbour->binary, address };
	return site_code_at(&site, address).size && site_function(&site, function) &&
	       function->entry.pc == address;
}

bool called_function(const struct site *call, const struct callee *callee,
		     struct function *function)
{
	uint64_t target;
	if (!direct_call_before(call, &target))
		return false;
	struct bytes name = name_of_stub(call->binary, target);
	if (!name.size)
		return function_at(call, target, function);
	AUTO_FREE char *wanted = memory_format("%.*s", (int)name.size, name.at);
	struct site library = { call->cpu, callee->binary };
	struct elf_symbol symbol;
	return wanted && elf_find_export(binary_elf(callee->binary), wanted, &symbol) &&
	       function_at(&library, symbol.value, function);
}

enum way {
	WAY_NONE,
	WAY_DIRECT,  // It leaves no frame between the two.
	WAY_THROUGH, // It leaves one, which the chain would lack too.
};

// How a call or a tail call of some other function may get to the callee.
static enum way way_through(const struct function *other, bool is_tail_call,
			    const struct callee *callee, size_t most)
{
	struct site site = { other->entry.cpu, other->entry.binary, .is_return = true };
	enum way way = WAY_NONE;
	for (struct exits exits = exits_of(other, most); next_exit(&exits);) {
		if (!is_callee(callee, site.binary, exits.target))
			continue;
		site.pc = exits.end;
		if (exits.is_call && (is_tail_call || !has_linked_record(&site, other)))
			return WAY_THROUGH;
		way = exits.is_call || is_tail_call ? way : WAY_DIRECT;
	}
	return way;
}

bool opens_with_record(const struct site *neighbour, uint64_t address)
{
	static const struct bytes landing_pad = CODE("\xf3\x0f\x1e\xfa"),
				  opening = CODE("\x55\x48\x89\xe5");
	struct bytes code = site_code_at(neighbour, address);
	if (bytes_start_with(code, landing_pad.at, landing_pad.size))
		code = bytes_from(code, landing_pad.size);
	return bytes_start_with(code, opening.at, opening.size);
}

static void add_way(struct calls *calls, enum way way, uint64_t end)
{
	calls->has_other_way |= way == WAY_THROUGH;
	calls->count += way == WAY_DIRECT;
	calls->last = way == WAY_DIRECT ? end : calls->last;
}

struct calls calls_of_callee(const struct function *caller, const struct callee *callee)
{
	const struct site *entry = &caller->entry;
	struct calls calls = { 0 };
	struct function other;
	for (struct exits exits = exits_of(caller, LONGEST_FUNCTION); next_exit(&exits);)
		if (exits.is_call && is_callee(callee, entry->binary, exits.target))
			add_way(&calls, WAY_DIRECT, exits.end);
	// With no direct call there is no claim to refute, and only a wrapper can make one.
	size_t most = calls.count ? LONGEST_FUNCTION : LONGEST_WRAPPER, others = 0;
	for (struct exits exits = exits_of(caller, LONGEST_FUNCTION);
	     others < MAX_OTHERS_READ && next_exit(&exits);) {
		if ((exits.is_call && opens_with_record(entry, exits.target)) ||
		    !function_at(entry, exits.target, &other) ||
		    is_callee(callee, entry->binary, exits.target))
			continue;
		others++;
		add_way(&calls, way_through(&other, !exits.is_call, callee, most), exits.end);
	}
	return calls;
}
