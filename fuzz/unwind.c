// An ELF file's call frame information, ARM tables, Go table and code, unwound from all over it.
#include <unspool/unspool.h>
#include <unspool/unwind.h>

#include "binary/elf/elf.h"
#include "fuzz.h"
#include "unwind/cpu/cpu.h"

#define PLACES 24
// A walk may search much code, so an input takes only some, which its code's size chooses.
#define PLACES_PER_WALK 6
#define STACK_WORDS 64
#define STACK_START 0x70000000
#define LOAD_ADDRESS 0x10000000

static uint64_t place_in(const struct elf_segment *code, size_t index)
{
	return LOAD_ADDRESS + code->file_size / PLACES * (index % PLACES) + index / PLACES;
}

// Each word of the stack is an address of code or of the stack, so that walks go on.
static void unwind_all_over(struct unspool_maps *maps, const struct cpu *cpu,
			    const struct elf_segment *code)
{
	uint64_t registers[MAX_PERF_REGISTERS];
	uint8_t stack[STACK_WORDS * sizeof(uint64_t)];
	for (size_t i = 0; i < STACK_WORDS; i++) {
		uint64_t word = i % 3 ? place_in(code, i) : STACK_START + (i + 4) * cpu->word_size;
		memcpy(&stack[i * cpu->word_size], &word, sizeof word);
	}
	struct unspool_snapshot snapshot = {
		.size = sizeof snapshot,
		.register_mask = REGISTER_BITS(0, cpu->perf_count - 1),
		.registers = registers,
		.stack = stack,
		.stack_size = STACK_WORDS * cpu->word_size,
	};
	for (size_t place = code->file_size % PLACES_PER_WALK; place < PLACES;
	     place += PLACES_PER_WALK) {
		const struct unspool_stack *found;
		for (size_t i = 0; i < ARRAY_SIZE(registers); i++)
			registers[i] = STACK_START + 32;
		registers[cpu->perf_link] = place_in(code, place + 1);
		registers[cpu->perf_sp] = STACK_START;
		registers[cpu->perf_pc] = place_in(code, place);
		fuzz_went_well(unspool_unwind(maps, &snapshot, &found));
	}
}

static void unwind_in(const char *path, const struct cpu *cpu, const struct elf_segment *code)
{
	struct unspool_unwinder_opts options = { .size = sizeof options,
						 .flags = UNSPOOL_UNWINDER_NO_DEBUGINFOD,
						 .arch = arch_name(cpu->arch) };
	struct unspool_map map = { sizeof map, LOAD_ADDRESS, LOAD_ADDRESS + code->file_size,
				   code->offset, path };
	struct unspool_unwinder *unwinder;
	struct unspool_maps *maps = NULL;
	if (fuzz_went_well(unspool_unwinder_open(&options, &unwinder)) &&
	    fuzz_went_well(unspool_maps_open(unwinder, 0, &maps)) &&
	    fuzz_went_well(unspool_maps_add(maps, &map)))
		unwind_all_over(maps, cpu, code);
	unspool_maps_close(maps);
	unspool_unwinder_close(unwinder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *path = fuzz_file(data, size);
	int failure;
	struct elf *elf = elf_open(path, &failure);
	if (!elf)
		return 0;
	vec_for_each(segment, &elf->segments) {
		if (cpu_of(elf->arch) && segment->type == PT_LOAD && segment->flags & PF_X) {
			unwind_in(path, cpu_of(elf->arch), segment);
			break;
		}
	}
	elf_close(elf);
	return 0;
}
