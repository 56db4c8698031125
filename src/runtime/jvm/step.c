// The step from a frame in the code cache to its caller. It is taken only if it leads to a place
// where a frame can be waiting.
#include "runtime/jvm/jvm.h"
#include "unwind/walk.h"

bool jvm_register(const struct runtime_sample *sample, const struct foreign_step *step,
		  unsigned column, uint64_t *value)
{
	if (step->is_return || step->sp != step->stack_start)
		return false;
	for (unsigned number = 0; number < cpu_x86_64.perf_count; number++)
		if (cpu_x86_64.perf_order[number] == column)
			return sampled_register(&sample->event->sample, number, value);
	return false;
}

// Only the sampled frame can be empty, so every walk ends.
static bool move_to(struct foreign_step *step, uint64_t pc, uint64_t sp, uint64_t fp)
{
	if (sp < step->sp + step->is_return)
		return false;
	step->pc = pc;
	step->sp = sp;
	step->fp = fp;
	return true;
}

// The interpreter pushes its return addresses itself, and calls only stubs.
bool jvm_return_to(struct jvm *jvm, struct foreign_step *step, uint64_t pc, uint64_t sp,
		   uint64_t fp)
{
	const struct codelet *codelet = jvm_codelet_at(jvm, pc);
	struct place place;
	bool is_resumable = codelet ? codelet->kind == CODELET_RESUMES || jvm_follows_call(jvm, pc)
				    : jvm_heap_of(jvm, pc) && jvm_place_at(jvm, pc, true, &place) &&
					      place.is_resumable;
	return is_resumable && move_to(step, pc, sp, fp);
}

static bool evaluate(const struct runtime_sample *sample, struct foreign_step *step,
		     struct value value, uint64_t *result)
{
	*result = value.base == RSP ? step->sp : step->fp;
	if ((value.kind != VALUE_IS && value.kind != VALUE_AT) || value.adds_sp ||
	    (value.base != RSP && value.base != RBP &&
	     !jvm_register(sample, step, value.base, result)))
		return false;
	*result += value.offset;
	if (value.kind == VALUE_IS)
		return true;
	if (!foreign_step_read(step, *result, result))
		return false;
	*result += value.addend;
	return !value.is_loaded || foreign_step_read(step, *result, result);
}

static bool is_native_code(const struct runtime_sample *sample, uint64_t pc)
{
	const struct mapping *mapping = space_find(sample->space, pc);
	return mapping && !mapping->is_data && mapping->module->kind == MODULE_FILE;
}

static bool is_compiled(struct jvm *jvm, uint64_t pc)
{
	struct place place;
	return jvm_place_at(jvm, pc, true, &place) && jvm->blobs.at[place.blob].kind == BLOB_METHOD;
}

// A deoptimized frame keeps the address that it would have returned to.
static bool undo_deoptimization(struct jvm *jvm, struct foreign_step *step, struct place *place)
{
	const struct blob *blob = &jvm->blobs.at[place->blob];
	uint32_t index = place->blob;
	uint64_t pc;
	if (step->pc != blob->deopt_handlers[0] && step->pc != blob->deopt_handlers[1])
		return true;
	return foreign_step_read(step, step->sp + blob->original_pc_offset, &pc) &&
	       jvm_place_at(jvm, pc, true, place) && place->blob == index;
}

static bool step_from_place(struct jvm *jvm, const struct runtime_sample *sample,
			    struct foreign_step *step, struct place place)
{
	enum blob_kind kind = jvm->blobs.at[place.blob].kind;
	uint64_t pc, sp, fp;
	step->frame = place.frame;
	if (kind == BLOB_METHOD && !undo_deoptimization(jvm, step, &place))
		return false;
	step->frame = place.frame;
	if (!evaluate(sample, step, place.caller.pc, &pc) ||
	    !evaluate(sample, step, place.caller.fp, &fp))
		return false;
	// These callers go by their frame pointers.
	if (kind == BLOB_ADAPTERS && (jvm_codelet_at(jvm, pc) || pc == jvm->call_stub_return))
		sp = step->sp + step->is_return;
	else if (!evaluate(sample, step, place.caller.sp, &sp))
		return false;
	// While a compiled frame is turned into interpreted ones, those have stale contents.
	if (kind == BLOB_DEOPTIMIZER && !is_compiled(jvm, pc))
		return false;
	if (kind != BLOB_METHOD && is_native_code(sample, pc))
		return move_to(step, pc, sp, fp);
	return jvm_return_to(jvm, step, pc, sp, fp);
}

enum foreign_outcome jvm_step(struct jvm *jvm, const struct runtime_sample *sample,
			      struct foreign_step *step)
{
	if (!jvm_heap_of(jvm, step->pc))
		return FOREIGN_UNKNOWN;
	const struct codelet *codelet = jvm_codelet_at(jvm, step->pc);
	struct place place;
	bool has_stepped = codelet ? jvm_step_interpreted(jvm, sample, codelet, step)
				   : jvm_place_at(jvm, step->pc, step->is_return, &place) &&
					     step_from_place(jvm, sample, step, place);
	// This leaves a frame of no module if memory runs out, and then the read fails.
	if (!step->frame.flags &&
	    !(codelet ? jvm_name_stub(jvm, "Interpreter", &step->frame)
		      : runtime_frame(jvm->process, JAVA_MODULE, NULL, 0, &step->frame)))
		step->frame = (struct frame){ .module = MODULE_ID_UNKNOWN };
	return has_stepped ? FOREIGN_STEPPED : FOREIGN_STOPPED;
}
