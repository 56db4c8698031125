// Without BPF: from 3.12, CPython can call the evaluator through a copy of a trampoline for each
// code object, and name the copies in a perf map. That puts the functions on the native stack,
// though not their lines.
#include <unistd.h>

#include "machine/jit/jit.h"
#include "os/proc.h"
#include "runtime/python/python.h"

#define NAME_PREFIX "py::" // The qualified name follows, then a colon and the file.

// A trampoline's frame has a saved frame pointer or padding, and then the return address.
#define FRAME_SIZE 16

// One in a container has it under its own root, which can be reached only while it lives.
void python_remove_map(const struct runtime_process *process)
{
	int32_t pid = process->pid;
	AUTO_FREE char *inner =
		memory_format("/proc/%d/root/tmp/perf-%d.map", pid, proc_own_pid(pid));
	AUTO_FREE char *outer = memory_format("/tmp/perf-%d.map", pid);
	if (inner && outer && unlink(inner) != 0)
		unlink(outer);
}

// Returns NULL unless the address is in a trampoline.
static const char *name_at(const struct runtime_sample *sample, uint64_t address)
{
	const struct mapping *mapping = space_find(sample->space, address);
	struct symbolized found = { 0 };
	if (mapping && mapping->module->jit && !mapping->module->dump)
		jit_symbolize(mapping->module, address, &found);
	const char *name = found.symbol.name;
	return name && starts_with(name, NAME_PREFIX) ? name + strlen(NAME_PREFIX) : NULL;
}

static bool make_frame(struct runtime_process *process, const char *name, struct frame *frame)
{
	AUTO_FREE char *function = memory_copy_string(name);
	char *colon = function ? strchr(function, ':') : NULL;
	if (!colon)
		return runtime_frame(process, PYTHON_UNNAMED_MODULE, NULL, 0, frame);
	*colon = '\0';
	return runtime_frame(process, colon + 1,
			     &(struct source_frame){ function, .file = colon + 1 }, 1, frame);
}

// Returns how many bytes an interrupted trampoline has put on the stack, or -1 if that is unknown.
static int pushed_before(struct runtime_process *process, uint64_t pc)
{
	bool failed = process->input->origin.arch != ARCH_X86_64;
	uint32_t code = runtime_read_uint(process, pc, 4, &failed);
	uint8_t first = code;
	// These are `ret`, `push %rbp`, `sub $8, %rsp` and `endbr64`.
	return failed									    ? -1
	       : first == 0xc3 || first == 0x55 || code == 0x08ec8348 || code == 0xfa1e0ff3 ? 0
											    : 8;
}

enum foreign_outcome python_step_trampoline(struct runtime_process *process,
					    const struct runtime_sample *sample,
					    struct foreign_step *step)
{
	const char *name = name_at(sample, step->pc - step->is_return);
	if (!name || !make_frame(process, name, &step->frame))
		return FOREIGN_UNKNOWN;
	int pushed = step->is_return ? FRAME_SIZE - 8 : pushed_before(process, step->pc);
	uint64_t sp = step->sp;
	if (pushed < 0 || !foreign_step_read(step, sp + pushed, &step->pc) ||
	    (pushed && step->fp == sp && !foreign_step_read(step, sp, &step->fp)))
		return FOREIGN_STOPPED;
	step->sp = sp + pushed + 8;
	return FOREIGN_STEPPED;
}

void python_drop_evaluators(struct python *python, struct frame_list *frames)
{
	size_t kept = 0;
	bool has_evaluator = false;
	vec_for_each(frame, frames) {
		bool is_python = frame->flags & FRAME_SYMBOLIC;
		if (is_python && kept && python_is_evaluator(python, &frames->at[kept - 1]))
			kept--;
		python->has_trampolines |= is_python;
		has_evaluator |= python_is_evaluator(python, frame);
		frames->at[kept++] = *frame;
	}
	frames->count = kept;
	python->samples_without_trampolines += has_evaluator && !python->has_trampolines;
}
