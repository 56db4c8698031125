#include "binary/disasm/disassembly.h"

#include "base/memory.h"

#if HAVE_CAPSTONE

#include <capstone.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>

#define QUOTED(word) #word
#define LIBRARY_NAME(major) "libcapstone.so." QUOTED(major)
#define CAPSTONE_LIBRARY LIBRARY_NAME(CS_API_MAJOR)

// More than loading the library takes, and than its tables for one CPU.
#define ROOM_TO_LOAD (16 * MIB)
#define ROOM_FOR_TABLES (64 * KIB)

struct disassembler {
	void *library;
	typeof(cs_open) *open;
	typeof(cs_close) *close;
	typeof(cs_option) *option;
	typeof(cs_malloc) *malloc;
	typeof(cs_free) *free;
	typeof(cs_disasm_iter) *disasm_iter;

	enum arch arch;
	unsigned flags;
	csh handle;
	cs_insn *decoded;
	bool has_tables;
};

// Capstone 4 does not check the allocation of its tables, when it opens and at its first
// instruction, and its allocator can be replaced only for the whole process. So we see that the
// room is there just before. Another thread could still take it.
static bool has_room(size_t size)
{
	AUTO_FREE void *room = memory_alloc(size);
	return room;
}

static bool load_library(struct disassembler *d)
{
#define LOAD(name) (d->name = dlsym(d->library, "cs_" #name))
	d->library = dlopen(CAPSTONE_LIBRARY, RTLD_NOW | RTLD_LOCAL);
	return d->library && LOAD(open) && LOAD(close) && LOAD(option) && LOAD(malloc) &&
	       LOAD(free) && LOAD(disasm_iter);
#undef LOAD
}

static cs_err open_handle(struct disassembler *d)
{
	cs_mode order = d->flags & DISASSEMBLE_BIG_ENDIAN ? CS_MODE_BIG_ENDIAN : 0;
	bool is_16_bit = d->flags & DISASSEMBLE_16_BIT, is_64_bit = d->flags & DISASSEMBLE_64_BIT;
	switch (d->arch) {
	case ARCH_X86_64:
		return d->open(CS_ARCH_X86, CS_MODE_64, &d->handle);
	case ARCH_I386:
		return d->open(CS_ARCH_X86, is_16_bit ? CS_MODE_16 : CS_MODE_32, &d->handle);
	// Arm's instructions are little-endian even where its data is not.
	case ARCH_AARCH64:
		return d->open(CS_ARCH_ARM64, CS_MODE_ARM, &d->handle);
	case ARCH_ARM:
		return d->open(CS_ARCH_ARM, is_16_bit ? CS_MODE_THUMB : CS_MODE_ARM, &d->handle);
	// Capstone 4 has no 32-bit mode for PowerPC, whose encodings are a subset.
	case ARCH_PPC64:
	case ARCH_PPC:
		return d->open(CS_ARCH_PPC, CS_MODE_64 | order, &d->handle);
	case ARCH_S390X:
		return d->open(CS_ARCH_SYSZ, CS_MODE_BIG_ENDIAN, &d->handle);
	case ARCH_MIPS:
		return d->open(CS_ARCH_MIPS, (is_64_bit ? CS_MODE_MIPS64 : CS_MODE_MIPS32) | order,
			       &d->handle);
#if CS_API_MAJOR >= 5
	case ARCH_RISCV64:
		return d->open(CS_ARCH_RISCV, CS_MODE_RISCV64 | CS_MODE_RISCVC, &d->handle);
#endif
	default:
		return CS_ERR_ARCH;
	}
}

static bool is_x86(enum arch arch)
{
	return arch == ARCH_X86_64 || arch == ARCH_I386;
}

// The note keeps it from passing for a CPU that Capstone does not know.
static struct unspool_error *exhaustion(void)
{
	memory_note_failure();
	return error_no_memory();
}

static struct unspool_error *set_up(struct disassembler *d)
{
	errno = 0;
	if (!load_library(d)) {
		const char *reason = dlerror();
		memory_note_if_exhausted(errno);
		TRY_ALLOC(has_room(ROOM_TO_LOAD));
		return error_new(UNSPOOL_ERROR_UNSUPPORTED, "instructions need Capstone: %s",
				 reason);
	}
	cs_err result = has_room(ROOM_FOR_TABLES) ? open_handle(d) : CS_ERR_MEM;
	if (result == CS_ERR_MEM)
		return exhaustion();
	if (result != CS_ERR_OK)
		return error_new(UNSPOOL_ERROR_UNSUPPORTED,
				 "Capstone %d cannot decode instructions for %s", CS_API_MAJOR,
				 arch_name(d->arch));
	d->option(d->handle, CS_OPT_DETAIL, CS_OPT_ON);
	if (is_x86(d->arch) && !(d->flags & DISASSEMBLE_INTEL_SYNTAX))
		d->option(d->handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
	d->decoded = d->malloc(d->handle);
	return d->decoded ? NULL : exhaustion();
}

struct unspool_error *disassembler_new(enum arch arch, unsigned flags, struct disassembler **out)
{
	struct disassembler *d = NEW(struct disassembler);
	*out = NULL;
	TRY_ALLOC(d);
	d->arch = arch;
	d->flags = flags;
	struct unspool_error *error = set_up(d);
	if (error)
		disassembler_free(d);
	else
		*out = d;
	return error;
}

void disassembler_free(struct disassembler *d)
{
	if (!d)
		return;
	if (d->decoded)
		d->free(d->decoded, 1);
	if (d->handle)
		d->close(&d->handle);
	if (d->library)
		dlclose(d->library);
	free(d);
}

// Capstone lacks many of x86's vector instructions, which the C library is full of. Their encoding
// is regular enough to tell their size. 0 if `code` is no such instruction.
static size_t x86_vector_size(struct bytes code)
{
	enum {
		VEX_2 = 0xc5,
		VEX_3 = 0xc4,
		EVEX = 0x62
	};
	struct cursor c = cursor_over(code, false);
	uint8_t escape = take_u8(&c), first = take_u8(&c);
	if (escape != VEX_2 && escape != VEX_3 && escape != EVEX)
		return 0;
	unsigned map = escape == VEX_2 ? 1 : first & 7;
	cursor_skip(&c, escape == EVEX ? 2 : escape == VEX_3);
	uint8_t opcode = take_u8(&c), modrm = take_u8(&c);
	unsigned mod = modrm >> 6, base = modrm & 7;
	if (mod != 3 && base == 4)
		base = take_u8(&c) & 7;
	cursor_skip(&c, mod == 1 ? 1 : mod == 2 || (mod == 0 && base == 5) ? 4 : 0);
	bool has_immediate = map == 3 || (map == 1 && ((opcode & 0xfc) == 0x70 || opcode == 0xc2 ||
						       (opcode >= 0xc4 && opcode <= 0xc6)));
	cursor_skip(&c, has_immediate);
	return c.failed ? 0 : code.size - c.left;
}

static size_t size_of_unknown(const struct disassembler *d, struct bytes code)
{
	if (is_x86(d->arch))
		return MAX(x86_vector_size(code), 1);
	if (d->arch == ARCH_S390X)
		return code.at[0] < 0x40 ? 2 : code.at[0] < 0xc0 ? 4 : 6;
	if (d->arch == ARCH_RISCV64)
		return (code.at[0] & 3) == 3 ? 4 : 2;
	if (d->arch == ARCH_ARM && d->flags & DISASSEMBLE_16_BIT)
		return code.size > 1 && code.at[1] >= 0xe8 ? 4 : 2;
	return 4;
}

static bool is_branch(const cs_insn *decoded)
{
	const cs_detail *detail = decoded->detail;
	for (unsigned i = 0; i < detail->groups_count; i++)
		if (detail->groups[i] == CS_GRP_JUMP || detail->groups[i] == CS_GRP_CALL ||
		    detail->groups[i] == CS_GRP_BRANCH_RELATIVE)
			return true;
	return false;
}

// Of a branch: its last operand, if that is a constant.
static bool find_target(const struct disassembler *d, uint64_t *target)
{
#define LAST_CONSTANT(cpu, constant)                                                \
	((cpu).op_count && (cpu).operands[(cpu).op_count - 1].type == (constant) && \
	 (*target = (uint64_t)(cpu).operands[(cpu).op_count - 1].imm, true))
	const cs_detail *detail = d->decoded->detail;
	// Capstone leaves the calls of PowerPC, s390x and MIPS out of its groups.
	bool may_branch = is_branch(d->decoded);
	switch (d->arch) {
	case ARCH_X86_64:
	case ARCH_I386:
		return may_branch && detail->x86.op_count == 1 &&
		       LAST_CONSTANT(detail->x86, X86_OP_IMM);
	case ARCH_AARCH64:
		return may_branch && LAST_CONSTANT(detail->arm64, ARM64_OP_IMM);
	case ARCH_ARM:
		return may_branch && LAST_CONSTANT(detail->arm, ARM_OP_IMM) &&
		       (*target = (uint32_t)*target, true);
	case ARCH_PPC64:
	case ARCH_PPC:
		return (may_branch || d->decoded->id == PPC_INS_BL) &&
		       LAST_CONSTANT(detail->ppc, PPC_OP_IMM);
	case ARCH_S390X:
		return (may_branch || d->decoded->id == SYSZ_INS_BRASL) &&
		       LAST_CONSTANT(detail->sysz, SYSZ_OP_IMM);
	case ARCH_MIPS:
		return (may_branch || d->decoded->id == MIPS_INS_JAL) &&
		       LAST_CONSTANT(detail->mips, MIPS_OP_IMM);
	default:
		return false;
	}
#undef LAST_CONSTANT
}

bool disassemble(struct disassembler *d, struct bytes code, uint64_t address,
		 struct instruction *instruction)
{
	struct bytes rest = code;
	instruction->has_target = false;
	if (!(d->has_tables || has_room(ROOM_FOR_TABLES)) ||
	    !d->disasm_iter(d->handle, &rest.at, &rest.size, &address, d->decoded)) {
		size_t size = size_of_unknown(d, code);
		instruction->size = (uint8_t)MIN(size, code.size);
		strcpy(instruction->text, "(unknown)");
		return false;
	}
	const cs_insn *decoded = d->decoded;
	d->has_tables = true;
	instruction->size = (uint8_t)decoded->size;
	instruction->has_target = find_target(d, &instruction->target);
	snprintf(instruction->text, sizeof instruction->text, "%s%s%s", decoded->mnemonic,
		 decoded->op_str[0] ? " " : "", decoded->op_str);
	return true;
}

#else

struct unspool_error *disassembler_new(enum arch arch, unsigned flags, struct disassembler **out)
{
	(void)arch, (void)flags;
	*out = NULL;
	return error_new(
		UNSPOOL_ERROR_UNSUPPORTED,
		"instructions need Capstone, which this build of unspool was made without");
}

void disassembler_free(struct disassembler *disassembler)
{
	(void)disassembler;
}

bool disassemble(struct disassembler *disassembler, struct bytes code, uint64_t address,
		 struct instruction *instruction)
{
	(void)disassembler, (void)code, (void)address, (void)instruction;
	return false;
}

#endif
