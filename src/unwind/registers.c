// The registers that a sample carries.
#include "unwind/walk.h"

const struct cpu *cpu_of(enum arch arch)
{
	switch (arch) {
	case ARCH_X86_64:
		return &cpu_x86_64;
	case ARCH_I386:
		return &cpu_i386;
	case ARCH_AARCH64:
		return &cpu_aarch64;
	case ARCH_ARM:
		return &cpu_arm;
	case ARCH_RISCV64:
		return &cpu_riscv64;
	default:
		return NULL;
	}
}

const struct cpu *cpu_of_sample(const struct sample *sample, enum arch arch)
{
	return cpu_of(sample->flags & SAMPLE_32_BIT ? arch_32_bit(arch) : arch);
}

static inline bool sampled_word(const struct sample *sample, const struct cpu *cpu, unsigned number,
				uint64_t *value)
{
	if (!sampled_register(sample, number, value))
		return false;
	*value = cpu->word_size == 4 ? (uint32_t)*value : *value;
	return true;
}

// Older AArch64 kernels give an ARM program's only under their own number.
static inline bool sampled_pc(const struct sample *sample, const struct cpu *cpu, uint64_t *pc)
{
	return (cpu->arch == ARCH_ARM && sampled_word(sample, cpu, cpu_aarch64.perf_pc, pc)) ||
	       sampled_word(sample, cpu, cpu->perf_pc, pc);
}

uint64_t sample_user_ip(const struct sample *sample, enum arch arch)
{
	const struct cpu *cpu = cpu_of_sample(sample, arch);
	uint64_t pc;
	if (cpu && sampled_pc(sample, cpu, &pc))
		return pc;
	for (size_t i = 0; i + 1 < sample->chain_length; i++)
		if (sample->chain[i] == CHAIN_USER)
			return sample->chain[i + 1];
	return sample->mode == MODE_USER ? sample->ip : 0;
}

uint64_t sample_user_sp(const struct sample *sample, enum arch arch)
{
	const struct cpu *cpu = cpu_of_sample(sample, arch);
	uint64_t sp;
	return cpu && sampled_word(sample, cpu, cpu->perf_sp, &sp) ? sp : 0;
}

static inline void load_register(struct walk *walk, unsigned number, unsigned column)
{
	if (column != NO_REGISTER &&
	    sampled_word(walk->request->sample, walk->cpu, number, &walk->at.registers[column]))
		walk->at.known |= REGISTER_BIT(column);
}

bool walk_load_registers(struct walk *walk)
{
	const struct cpu *cpu = walk->cpu;
	struct position *at = &walk->at;
	at->known = at->registers[cpu->sp] = at->registers[cpu->fp] = 0;
	at->is_return = at->came_by_frame_pointer = at->is_on_other_stack = false;
	walk->is_below_throw = false;
	load_register(walk, cpu->perf_sp, cpu->sp);
	load_register(walk, cpu->perf_fp, cpu->fp);
	load_register(walk, cpu->perf_link, cpu->link);
	for (unsigned number = 0; walk->is_thorough && number < cpu->perf_count; number++)
		load_register(walk, number, cpu->perf_order[number]);
	walk->stack_start = at->registers[cpu->sp];
	return sampled_pc(walk->request->sample, cpu, &at->pc) && walk_knows(walk, cpu->sp);
}
