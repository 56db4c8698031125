// The step out of a frame of V8's. Neither its generated code nor the builtins in the binary have
// unwind tables, but both keep frame pointers.
#include "runtime/v8/instructions.h"
#include "runtime/v8/v8.h"
#include "unwind/walk.h"

#define UNNAMED_MODULE "[javascript]"

// The deoptimizer has saved all registers, so its frame is at least this large.
#define MIN_DEOPTIMIZER_FRAME 256

// These are perf's numbers for V8's registers.
enum {
	CLOSURE_REGISTER = 5,
	BYTECODE_OFFSET_REGISTER = 17,
	BYTECODE_REGISTER = 20,
	ROOT_REGISTER = 21,
};

struct stepper {
	struct v8 *v8;
	struct runtime_process *process;
	const struct runtime_sample *sample;
	struct foreign_step *step;
	const struct mapping *mapping;
	uint32_t code; // It is NONE in a builtin.
};

static const struct v8_code *code_of(const struct stepper *s)
{
	return &s->v8->places.codes.at[s->code].code;
}

// A word that the frame does not have yet reads as 0.
static uint64_t slot(const struct stepper *s, unsigned below)
{
	struct foreign_step copy = *s->step;
	uint64_t word, address = copy.fp - below;
	return address >= copy.sp && foreign_step_read(&copy, address, &word) ? word : 0;
}

static bool is_function_frame(const struct stepper *s)
{
	return v8_is_object(slot(s, V8_FRAME_CONTEXT)) && v8_is_object(slot(s, V8_FRAME_FUNCTION));
}

static void show(struct stepper *s, struct frame frame)
{
	s->v8->is_short_of_memory |= !vec_push(&s->v8->pending, frame);
}

static void show_native(struct stepper *s)
{
	uint64_t pc = s->step->pc;
	show(s, (struct frame){ pc, pc - s->mapping->start + s->mapping->offset,
				s->mapping->module->id, s->step->is_return ? FRAME_RETURN : 0 });
}

// Without a name, it is an unnamed frame.
static void show_named(struct stepper *s, const char *name)
{
	struct frame frame;
	if (runtime_frame(s->process, UNNAMED_MODULE, &(struct source_frame){ name }, !!name,
			  &frame))
		show(s, frame);
	else
		s->v8->is_short_of_memory = true;
}

static void show_place(struct stepper *s, const struct v8_place *place)
{
	if (!place)
		show_named(s, NULL);
	for (size_t i = 0; place && i < place->frame_count; i++)
		show(s, s->v8->places.frames.at[place->first_frame + i]);
}

// Whether no function's frame is below this one. A bytecode's handler may have one of its own.
static bool is_innermost(const struct stepper *s)
{
	struct foreign_step copy = *s->step;
	uint64_t fp, marker, callers;
	if (!sampled_register(&s->sample->event->sample, cpu_x86_64.perf_fp, &fp))
		return false;
	return fp == copy.fp ||
	       (foreign_step_read(&copy, fp - V8_FRAME_CONTEXT, &marker) && !v8_is_object(marker) &&
		foreign_step_read(&copy, fp, &callers) && callers == copy.fp);
}

// The interpreter saves its offset in the frame only for calls, so the innermost has it in a
// register. Either counts from the tagged pointer.
static int64_t bytecode_offset(const struct stepper *s, const struct v8_code *bytecode)
{
	const struct sample *sample = &s->sample->event->sample;
	uint64_t first = s->v8->places.heap.layout.bytecode_data - 1, array, offset;
	if (is_innermost(s) && sampled_register(sample, BYTECODE_REGISTER, &array) &&
	    array == bytecode->object &&
	    sampled_register(sample, BYTECODE_OFFSET_REGISTER, &offset) &&
	    offset - first < bytecode->size)
		return offset - first;
	offset = v8_smi(slot(s, V8_FRAME_BYTECODE_OFFSET));
	return offset - first < bytecode->size ? (int64_t)(offset - first) : -1;
}

// A frame that holds its function's bytecode is the interpreter's, or that of baseline code.
static bool holds_own_bytecode(const struct stepper *s)
{
	struct v8_heap *heap = &s->v8->places.heap;
	uint64_t function = v8_function_of_closure(heap, slot(s, V8_FRAME_FUNCTION));
	uint64_t bytecode = v8_bytecode_of(heap, function);
	return bytecode && bytecode == slot(s, V8_FRAME_BYTECODE);
}

static void show_interpreted(struct stepper *s)
{
	struct v8_places *places = &s->v8->places;
	uint32_t code =
		v8_bytecode_at(places, slot(s, V8_FRAME_BYTECODE), slot(s, V8_FRAME_FUNCTION));
	if (code == NONE)
		show_named(s, NULL);
	else
		show_place(s, v8_place_at(places, code,
					  bytecode_offset(s, &places->codes.at[code].code), NONE));
}

static bool is_interpreter_return(const struct v8 *v8, uint64_t pc)
{
	for (size_t i = 0; i < v8->interpreter_return_count; i++)
		if (v8->interpreter_returns[i] == pc)
			return true;
	return false;
}

// The deoptimizer has no frame of its own, but works on that of the function that it takes apart.
static bool is_being_deoptimized(struct stepper *s)
{
	struct v8_heap *heap = &s->v8->places.heap;
	return s->step->fp - s->step->sp >= MIN_DEOPTIMIZER_FRAME &&
	       v8_script_of(heap, v8_function_of_closure(heap, slot(s, V8_FRAME_FUNCTION)));
}

// The interpreter's frame gives way to the function that it runs.
static void show_builtin_frame(struct stepper *s)
{
	struct v8 *v8 = s->v8;
	if (!is_function_frame(s)) {
		show_native(s);
	} else if (is_interpreter_return(v8, s->step->pc)) {
		show_interpreted(s);
	} else if (holds_own_bytecode(s)) {
		show_interpreted(s);
		if (s->step->is_return && s->code == NONE &&
		    v8->interpreter_return_count < V8_INTERPRETER_RETURNS)
			v8->interpreter_returns[v8->interpreter_return_count++] = s->step->pc;
	} else {
		show_native(s);
		if (is_being_deoptimized(s))
			show_named(s, NULL);
	}
}

// Until the frame is made, the closure is in a register. Baseline code that does not belong to the
// frame's bytecode has taken the place of the sampled code, but the bytecode still has the name.
static void show_generated(struct stepper *s, bool has_frame)
{
	struct v8_places *places = &s->v8->places;
	const struct v8_code code = *code_of(s);
	uint64_t closure = slot(s, V8_FRAME_FUNCTION);
	if (!has_frame && !sampled_register(&s->sample->event->sample, CLOSURE_REGISTER, &closure))
		closure = 0;
	int64_t offset = s->step->pc - s->step->is_return - code.start;
	uint32_t bytecode = NONE;
	bool is_proven;
	if (code.tier == V8_TIER_BASELINE) {
		uint64_t held = has_frame ? slot(s, V8_FRAME_BYTECODE) : code.data;
		bytecode = v8_bytecode_at(places, held, closure);
		is_proven = bytecode != NONE && held == code.data &&
			    (has_frame || v8_was_there(places, s->code, closure));
		if (has_frame && bytecode != NONE && !is_proven) {
			show_place(s, v8_place_at(places, bytecode, -1, NONE));
			return;
		}
	} else {
		is_proven = v8_was_there(places, s->code, closure);
	}
	const struct v8_place *place =
		is_proven ? v8_place_at(places, s->code, offset, bytecode) : NULL;
	if (place)
		show_place(s, place);
	else
		show_native(s); // A jitdump may yet name it.
}

static void show_code(struct stepper *s, bool has_frame)
{
	enum v8_tier tier = s->code == NONE ? V8_TIER_STUB : code_of(s)->tier;
	if (tier == V8_TIER_REGEXP)
		show_named(s, "<regular expression>");
	else if (tier != V8_TIER_STUB)
		show_generated(s, has_frame);
	else if (has_frame)
		show_builtin_frame(s);
	else
		show_native(s);
}

static enum foreign_outcome leave_frame(struct foreign_step *step)
{
	uint64_t fp = step->fp;
	step->end = END_BAD_RULES;
	if (fp < step->sp || fp % V8_WORD || !foreign_step_read(step, fp, &step->fp) ||
	    !foreign_step_read(step, fp + V8_WORD, &step->pc))
		return FOREIGN_STOPPED;
	step->sp = fp + 2 * V8_WORD;
	return FOREIGN_STEPPED;
}

static bool has_return_address(struct stepper *s, int64_t offset)
{
	struct foreign_step copy = *s->step;
	uint64_t pc;
	if (offset < 0 || !foreign_step_read(&copy, copy.sp + offset, &pc) ||
	    (copy.fp >= copy.sp && copy.sp + offset >= copy.fp))
		return false;
	const struct mapping *mapping = space_find(s->sample->space, pc);
	return mapping && !mapping->is_data &&
	       (is_interpreter_return(s->v8, pc) || v8_follows_call(s->process, pc));
}

// Baseline code has a builtin make its frame, in its first call, and another take it down.
static struct v8_outlook look_ahead(struct stepper *s)
{
	uint64_t pc = s->step->pc;
	if (s->code != NONE && code_of(s)->tier == V8_TIER_BASELINE) {
		uint64_t first_call = v8_look_ahead(s->process, code_of(s)->start).decided_at;
		return (struct v8_outlook){ pc <= first_call ? V8_FRAMELESS : V8_FRAMED };
	}
	struct v8_outlook outlook = v8_look_ahead(s->process, pc);
	if (outlook.framing == V8_FRAMING_UNKNOWN && s->code == NONE && is_function_frame(s) &&
	    has_return_address(s, 0))
		outlook.framing = V8_FRAMELESS;
	return outlook;
}

static enum foreign_outcome step_from_innermost(struct stepper *s)
{
	struct foreign_step *step = s->step;
	struct v8_outlook outlook = look_ahead(s);
	if (outlook.framing != V8_FRAMELESS) {
		show_code(s, true);
		return leave_frame(step);
	}
	show_code(s, false);
	int64_t offset = has_return_address(s, outlook.return_offset) ? outlook.return_offset : 0;
	if (has_return_address(s, offset) &&
	    foreign_step_read(step, step->sp + offset, &step->pc)) {
		step->sp += offset + V8_WORD;
		return FOREIGN_STEPPED;
	}
	// The return address is in a register while arguments are moved, so only the caller's frame
	// can tell whose it is. A smaller one than any caller has is being made by this very code.
	bool is_callers = step->fp - step->sp >= V8_FRAME_BYTECODE;
	if (is_callers && holds_own_bytecode(s))
		show_interpreted(s);
	else if (is_callers)
		show_named(s, NULL);
	return leave_frame(step);
}

static enum foreign_outcome step_from_code(struct stepper *s)
{
	if (!s->step->is_return)
		return step_from_innermost(s);
	show_code(s, true);
	return leave_frame(s->step);
}

// Baseline code that has moved or died since has left its bytecode in the frame.
static enum foreign_outcome step_from_generated(struct stepper *s, uint64_t pc)
{
	if ((s->code = v8_code_at(&s->v8->places, pc)) != NONE)
		return step_from_code(s);
	if (!s->step->is_return || !is_function_frame(s) || !holds_own_bytecode(s))
		return FOREIGN_UNKNOWN;
	show_interpreted(s);
	return leave_frame(s->step);
}

// V8 may map its builtins a second time, near the code that calls them.
static bool is_builtin(const struct stepper *s, uint64_t pc)
{
	const struct v8_layout *layout = &s->v8->places.heap.layout;
	const struct mapping *first = space_find(s->sample->space, layout->builtins);
	if (first && first->module == s->mapping->module && first->module->kind == MODULE_FILE)
		pc += (s->mapping->offset - s->mapping->start) - (first->offset - first->start);
	return pc - layout->builtins < layout->builtins_size;
}

static bool start_sample(struct stepper *s)
{
	const struct event *event = s->sample->event;
	uint64_t root;
	if (!sampled_register(&event->sample, ROOT_REGISTER, &root))
		root = 0;
	struct bytes native = s->step->stack;
	native.size = MIN(native.size, s->step->sp - s->step->stack_start);
	s->v8->is_short_of_memory |= !v8_places_start(&s->v8->places, event, root, native);
	return !s->v8->is_short_of_memory;
}

enum foreign_outcome v8_step(struct runtime_process *process, const struct runtime_sample *sample,
			     struct foreign_step *step)
{
	uint64_t pc = step->pc - step->is_return;
	struct v8 *v8 = process->state;
	struct stepper s = { v8, process, sample, step, space_find(sample->space, pc), NONE };
	if (!s.mapping || s.mapping->is_data)
		return FOREIGN_UNKNOWN;
	size_t first = v8->pending.count;
	bool is_in_builtin = is_builtin(&s, pc);
	if ((!is_in_builtin && s.mapping->module->kind != MODULE_ANONYMOUS) ||
	    (!first && !start_sample(&s)))
		return FOREIGN_UNKNOWN;
	enum foreign_outcome outcome =
		is_in_builtin ? step_from_code(&s) : step_from_generated(&s, pc);
	step->frame = (struct frame){ .offset = (uint64_t)first << 32 | v8->pending.count,
				      .module = NONE,
				      .flags = FRAME_SYMBOLIC };
	return outcome;
}

static bool put_pending(struct v8 *v8, const struct frame *placeholder)
{
	for (uint32_t i = placeholder->offset >> 32; i < (uint32_t)placeholder->offset; i++) {
		struct frame frame = v8->pending.at[i];
		frame.address = placeholder->address;
		frame.stack_offset = placeholder->stack_offset;
		if (!vec_push(&v8->amended, frame))
			return false;
	}
	return true;
}

bool v8_amend(struct runtime_process *process, struct runtime_sample *sample)
{
	struct v8 *v8 = process->state;
	v8->amended.count = 0;
	vec_for_each(frame, &sample->frames)
		if (!(frame->module == NONE ? put_pending(v8, frame)
					    : vec_push(&v8->amended, *frame)))
			return false;
	struct frame_list spare = sample->frames;
	sample->frames = v8->amended;
	v8->amended = spare;
	v8->pending.count = 0;
	v8_places_clear_if_full(&v8->places);
	return !v8->is_short_of_memory;
}
