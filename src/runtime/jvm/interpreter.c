// Interpreted frames. The interpreter is made of codelets, one for each bytecode and each way in.
#include "runtime/jvm/jvm.h"

#define MAX_CODELETS 1024
#define MAX_ENTRY_SIZE (16 * KIB)
#define MAX_FRAME_SIZE MIB
#define MAX_PROLOGUE_SIZE 128

// These are in bytes from the frame pointer, and pushed in this order.
enum {
	RETURN_ADDRESS = 8,
	CALLER_SP = -8,
	CALLEE_ARGUMENTS = -16, // This is 0 unless the method is calling another Java method.
	METHOD = -24,
	BYTECODE_POINTER = -64,
};

static enum codelet_kind kind_described(const char *description)
{
	if (starts_with(description, "method entry point"))
		return CODELET_ENTERS;
	if (ends_with(description, "return entry points") ||
	    starts_with(description, "deoptimization entry"))
		return CODELET_RESUMES;
	return strstr(description, "invoke") ? CODELET_INVOKES : CODELET_RUNS;
}

// The code is: push rbp; mov rbp, rsp; push r13. The answer is the address of the last.
static uint64_t where_frame_is_made(struct jvm *jvm, const struct codelet *codelet)
{
	static const uint8_t prologue[] = { 0x55, 0x48, 0x8b, 0xec, 0x41, 0x55 };
	uint8_t code[MAX_ENTRY_SIZE];
	size_t size = MIN(codelet->end - codelet->start, sizeof code);
	const uint8_t *found = runtime_read(jvm->process, codelet->start, code, size)
				       ? memmem(code, size, prologue, sizeof prologue)
				       : NULL;
	return found ? codelet->start + (found - code) + 4 : 0;
}

// The last codelets are those for deoptimization, so until they are there it is too early.
void jvm_list_codelets(struct jvm *jvm)
{
	if (jvm->codelets.count)
		return;
	const struct vm_layout *layout = &jvm->layout;
	struct vm_reader reader = { jvm->process };
	uint64_t queue = vm_field(&reader, 0, layout->interpreter);
	uint64_t at = vm_field(&reader, queue, layout->queue_buffer);
	uint64_t end = at + vm_field(&reader, queue, layout->queue_end);
	char description[64] = "";
	while (at < end && !reader.failed) {
		struct codelet codelet = { at, at + vm_field(&reader, at, layout->codelet_size) };
		vm_string(&reader, vm_field(&reader, at, layout->codelet_description), description,
			  sizeof description);
		codelet.kind = kind_described(description);
		if (codelet.kind == CODELET_ENTERS)
			codelet.frame_made = where_frame_is_made(jvm, &codelet);
		reader.failed |= codelet.end <= at || codelet.end > end ||
				 jvm->codelets.count == MAX_CODELETS ||
				 !vec_push(&jvm->codelets, codelet);
		at = codelet.end;
	}
	if (reader.failed || !starts_with(description, "deoptimization entry"))
		jvm->codelets.count = 0;
}

const struct codelet *jvm_codelet_at(const struct jvm *jvm, uint64_t pc)
{
	const struct codelet *codelets = jvm->codelets.at;
	size_t low = 0, high = jvm->codelets.count;
	if (!high || pc < codelets[0].start || pc >= codelets[high - 1].end)
		return NULL;
	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;
		*(codelets[middle].start <= pc ? &low : &high) = middle;
	}
	return &codelets[low];
}

static int64_t index_in(const struct method *method, uint64_t bytecode)
{
	return bytecode - method->code < method->code_size ? (int64_t)(bytecode - method->code)
							   : -1;
}

// A running method has its bytecode pointer in r13, and saves it before a call.
static bool name_method(struct jvm *jvm, uint64_t address, uint64_t running, uint64_t saved,
			struct frame *frame)
{
	const struct method *method = jvm_method_at(jvm, address);
	if (!method)
		return false;
	int64_t index = index_in(method, running);
	struct source_frame function =
		jvm_source_frame(jvm, method, index < 0 ? index_in(method, saved) : index);
	return runtime_frame(jvm->process, JAVA_MODULE, &function, function.name != NULL, frame);
}

// With no frame, the return address is on top of the stack or has been popped into a register.
static bool step_without_frame(struct jvm *jvm, const struct runtime_sample *sample,
			       struct foreign_step *step, unsigned pc_register,
			       unsigned sp_register)
{
	uint64_t pc, sp;
	return jvm_register(sample, step, sp_register, &sp) &&
	       ((foreign_step_read(step, step->sp, &pc) &&
		 jvm_return_to(jvm, step, pc, sp, step->fp)) ||
		(jvm_register(sample, step, pc_register, &pc) &&
		 jvm_return_to(jvm, step, pc, sp, step->fp)));
}

// A method is entered with itself in rbx and its caller's stack pointer in r13.
static bool step_entering(struct jvm *jvm, const struct runtime_sample *sample,
			  struct foreign_step *step, bool has_frame)
{
	uint64_t method, pc, sp, fp = step->fp;
	if (!has_frame)
		return jvm_register(sample, step, RBX, &method) &&
		       name_method(jvm, method, 0, 0, &step->frame) &&
		       step_without_frame(jvm, sample, step, RAX, R13);
	return (step->sp <= fp + METHOD ? foreign_step_read(step, fp + METHOD, &method)
					: jvm_register(sample, step, RBX, &method)) &&
	       name_method(jvm, method, 0, 0, &step->frame) &&
	       (step->sp <= fp + CALLER_SP ? foreign_step_read(step, fp + CALLER_SP, &sp)
					   : jvm_register(sample, step, R13, &sp)) &&
	       foreign_step_read(step, fp + RETURN_ADDRESS, &pc) &&
	       foreign_step_read(step, fp, &fp) && jvm_return_to(jvm, step, pc, sp, fp);
}

// Once a returning method has popped its frame, the frame pointer is an outer frame's or no pointer
// at all. An outer frame is calling a method, which one that runs a bytecode is not.
static bool has_own_frame(const struct codelet *codelet, struct foreign_step *step)
{
	uint64_t arguments;
	if (step->fp - step->sp > MAX_FRAME_SIZE || step->sp > step->fp + BYTECODE_POINTER)
		return false;
	return codelet->kind == CODELET_INVOKES || codelet->kind == CODELET_RESUMES ||
	       (foreign_step_read(step, step->fp + CALLEE_ARGUMENTS, &arguments) && !arguments);
}

bool jvm_step_interpreted(struct jvm *jvm, const struct runtime_sample *sample,
			  const struct codelet *codelet, struct foreign_step *step)
{
	uint64_t method, running = 0, saved, pc, sp, fp = step->fp;
	if (codelet->kind == CODELET_ENTERS &&
	    (!codelet->frame_made || step->pc < codelet->frame_made))
		return step_entering(jvm, sample, step, false);
	if (codelet->kind == CODELET_ENTERS && fp - step->sp < -BYTECODE_POINTER &&
	    step->pc - codelet->frame_made < MAX_PROLOGUE_SIZE)
		return step_entering(jvm, sample, step, true);
	// A returning method has its caller's stack pointer in rbx.
	if (!has_own_frame(codelet, step))
		return step_without_frame(jvm, sample, step, R13, RBX);
	if (!jvm_register(sample, step, R13, &running))
		running = 0;
	return foreign_step_read(step, fp + METHOD, &method) &&
	       foreign_step_read(step, fp + BYTECODE_POINTER, &saved) &&
	       name_method(jvm, method, running, saved, &step->frame) &&
	       foreign_step_read(step, fp + CALLER_SP, &sp) &&
	       foreign_step_read(step, fp + RETURN_ADDRESS, &pc) &&
	       foreign_step_read(step, fp, &fp) && jvm_return_to(jvm, step, pc, sp, fp);
}
