// Which native code is the evaluator's.
#include "runtime/python/python.h"

#define MAX_EVALUATOR_SIZE MIB
#define MIN_JUMPS_TO_COLD_PART 32

#define BRANCH_SIZE 6 // On x86-64, a far conditional one is 0f 8x and a displacement.

static bool is_in(struct code_range range, uint64_t address)
{
	return address - range.start < range.end - range.start;
}

// Counts the branches out of `code` that lead into `wanted`, after its start. With `elect`, that
// becomes the function which most of them lead into, if there is one, by Boyer and Moore's vote.
static size_t count_branches(struct binary *binary, struct code_range code,
			     struct code_range *wanted, bool elect)
{
	struct bytes bytes = elf_bytes_at(binary_elf(binary), code.start);
	size_t size = MIN(bytes.size, MIN(code.end - code.start, MAX_EVALUATOR_SIZE)), votes = 0;
	for (size_t i = 0; i + BRANCH_SIZE <= size; i++) {
		if (bytes.at[i] != 0x0f || bytes.at[i + 1] >> 4 != 8)
			continue;
		struct cursor c = cursor_at(bytes, i + 2, false);
		uint64_t target = code.start + i + BRANCH_SIZE + (int32_t)take_u32(&c);
		struct fde fde;
		if (is_in(*wanted, target)) {
			votes += target != wanted->start;
		} else if (elect && !is_in(code, target) && binary_find_fde(binary, target, &fde)) {
			if (votes)
				votes--;
			else
				*wanted = (struct code_range){ fde.start, fde.end };
		}
	}
	return votes;
}

// GCC moves rare paths to a function of their own, which has no name in a stripped file. Bytes that
// only look like branches are few, and do not agree on a target.
static struct code_range find_cold_part(struct binary *binary, struct code_range evaluator)
{
	struct code_range cold = { 0 };
	if (binary_elf(binary)->arch != ARCH_X86_64)
		return cold;
	count_branches(binary, evaluator, &cold, true);
	return count_branches(binary, evaluator, &cold, false) >= MIN_JUMPS_TO_COLD_PART
		       ? cold
		       : (struct code_range){ 0 };
}

void python_find_evaluator(struct runtime_process *process, const struct cpython *cpython)
{
	struct python *python = process->state;
	struct code_range hot = { cpython->evaluator_start, cpython->evaluator_end };
	struct code_range cold = find_cold_part(module_binary(process->module), hot);
	uint64_t bias = process->bias;
	python->evaluator = (struct code_range){ hot.start + bias, hot.end + bias };
	python->cold_evaluator = (struct code_range){ cold.start + bias, cold.end + bias };
}

bool python_is_evaluator(const struct python *python, const struct frame *frame)
{
	uint64_t address = frame->address - !!(frame->flags & FRAME_RETURN);
	return is_in(python->evaluator, address) || is_in(python->cold_evaluator, address);
}
