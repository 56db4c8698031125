// Takes one sample of itself, as a profiler would of another process, and unwinds it.
// It prints each frame's file and address, which is what addr2line takes.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <asm/perf_regs.h>
#include <inttypes.h>
#include <stdio.h>
#include <ucontext.h>
#include <unspool/unwind.h>

// Registers go in the order of their numbers, and the stack starts at the stack pointer.
static uint64_t take_registers(const mcontext_t *state, uint64_t *values, uint64_t *mask)
{
#if defined(__x86_64__)
	*mask = 1ULL << PERF_REG_X86_BP | 1ULL << PERF_REG_X86_SP | 1ULL << PERF_REG_X86_IP;
	values[0] = state->gregs[REG_RBP];
	values[1] = state->gregs[REG_RSP];
	values[2] = state->gregs[REG_RIP];
#elif defined(__aarch64__)
	*mask = 1ULL << PERF_REG_ARM64_X29 | 1ULL << PERF_REG_ARM64_SP | 1ULL << PERF_REG_ARM64_PC;
	values[0] = state->regs[29];
	values[1] = state->sp;
	values[2] = state->pc;
#else
#error "this example knows the registers of x86-64 and AArch64"
#endif
	return values[1];
}

static __attribute__((noinline)) struct unspool_error *print_stack(const struct unspool_maps *maps,
								   const char *top)
{
	ucontext_t now;
	uint64_t registers[3];
	struct unspool_snapshot snapshot = { .size = sizeof snapshot, .registers = registers };
	getcontext(&now);
	uintptr_t sp = take_registers(&now.uc_mcontext, registers, &snapshot.register_mask);
	snapshot.stack_size = (uintptr_t)top - sp;
	snapshot.stack = top - snapshot.stack_size;

	const struct unspool_stack *stack;
	struct unspool_error *error = unspool_unwind(maps, &snapshot, &stack);
	for (size_t i = 0; !error && i < stack->frame_count; i++) {
		const struct unspool_caller *frame = stack->frames[i];
		printf("%s %#" PRIx64 "\n", frame->module ? frame->module : "?",
		       frame->module_address - (frame->flags & UNSPOOL_CALLER_RETURN ? 1 : 0));
	}
	if (!error && stack->truncated)
		printf("truncated: %s\n", stack->truncated);
	return error;
}

int main(int argc, char **argv)
{
	struct unspool_unwinder *unwinder;
	struct unspool_maps *maps = NULL;
	struct unspool_error *error = unspool_unwinder_open(NULL, &unwinder);
	if (!error)
		error = unspool_maps_open(unwinder, 0, &maps);
	if (!error)
		error = unspool_maps_read_process(maps);
	if (!error) // the arguments lie above every frame
		error = print_stack(maps, (const char *)&argv[argc]);
	if (error)
		fprintf(stderr, "%s\n", unspool_error_message(error));
	int status = error ? 1 : 0;
	unspool_error_free(error);
	unspool_maps_close(maps);
	unspool_unwinder_close(unwinder);
	return status;
}
