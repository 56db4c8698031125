// What the instructions around an address say. A blob tells the size of its frame, but not where
// that is being made or undone, and many stubs tell nothing.
#include "runtime/jvm/jvm.h"

#define LONGEST_INSTRUCTION 15
#define MAX_PROLOGUE_SIZE 48
#define MAX_EPILOGUE_STEPS 10
#define MAX_STEPS 2048
#define MAX_BRANCHES 128

// A run through code that gets out of loops: it takes a branch every second time that it meets it.
struct trail {
	struct jvm *jvm;
	struct path path;
	uint64_t branches[MAX_BRANCHES];
	size_t branch_count;
	bool is_eager;	 // It takes forward branches the first time, and not the second.
	uint64_t target; // The last instruction's, if it has one.
};

static void trail_start(struct trail *trail, struct jvm *jvm, uint64_t pc)
{
	trail->jvm = jvm;
	trail->branch_count = 0;
	trail->is_eager = false;
	path_start(&trail->path, &cpu_x86_64, pc, false);
}

// Runs one instruction, and goes on to the one after it.
static enum flow trail_run(struct trail *trail)
{
	uint8_t code[LONGEST_INSTRUCTION];
	uint64_t address = trail->path.address;
	if (!runtime_read(trail->jvm->process, address, code, sizeof code))
		return FLOW_NOWHERE;
	struct transfer transfer = path_run(&trail->path, (struct bytes){ code, sizeof code });
	trail->target = address + transfer.distance;
	return transfer.flow;
}

static bool takes_branch(struct trail *trail)
{
	bool takes_first = trail->is_eager && trail->target > trail->path.address;
	for (size_t i = 0; i < trail->branch_count; i++) {
		if (trail->branches[i] == trail->path.address) {
			trail->branches[i] = trail->branches[--trail->branch_count];
			return !takes_first;
		}
	}
	if (trail->branch_count < MAX_BRANCHES)
		trail->branches[trail->branch_count++] = trail->path.address;
	return takes_first;
}

static bool is_inside(const struct blob *blob, uint64_t address)
{
	return address >= blob->code && address < blob->end;
}

// Goes where the instruction that was just run leads. False if that is out of the blob, or unknown.
static bool trail_follow(struct trail *trail, const struct blob *blob, enum flow flow)
{
	if (flow == FLOW_JUMP ||
	    (flow == FLOW_BRANCH && is_inside(blob, trail->target) && takes_branch(trail)))
		trail->path.address = trail->target;
	return flow != FLOW_RETURN && flow != FLOW_NOWHERE && flow != FLOW_INDIRECT_JUMP &&
	       flow != FLOW_TAIL_CALL && is_inside(blob, trail->path.address);
}

// HotSpot calls by a 32-bit distance, or through a register.
bool jvm_follows_call(struct jvm *jvm, uint64_t pc)
{
	uint8_t before[5];
	return runtime_read(jvm->process, pc - sizeof before, before, sizeof before) &&
	       (before[0] == 0xe8 || (before[3] == 0xff && (before[4] & 0xf8) == 0xd0));
}

uint32_t jvm_scope_ahead(struct jvm *jvm, const struct blob *blob, uint64_t pc)
{
	struct trail trail;
	trail_start(&trail, jvm, pc);
	// Where the code starts just after a call, that call's scope is as near as any.
	for (int i = 0; blob->pc_count && i < MAX_STEPS; i++) {
		uint32_t scope = jvm_scope_at(jvm, blob, trail.path.address);
		if (scope || !trail_follow(&trail, blob, trail_run(&trail)))
			return scope;
	}
	return 0;
}

static struct value value_is(uint8_t base, int32_t offset)
{
	return (struct value){ offset, .kind = VALUE_IS, .base = base };
}

static struct value value_at(uint8_t base, int32_t offset)
{
	return (struct value){ offset, .kind = VALUE_AT, .base = base };
}

// For a path that has just left its blob. A jump leaves the return address on the stack.
static struct caller_recipe recipe_at_exit(struct path *path, enum flow flow)
{
	if (flow != FLOW_RETURN)
		path_return(path);
	return (struct caller_recipe){ path->registers[cpu_x86_64.pc], path->registers[RSP],
				       path->registers[RBP] };
}

// The size is with the return address. Below that is the caller's frame pointer, once it is saved.
static struct caller_recipe recipe_for_size(int32_t size, bool has_saved_fp)
{
	return (struct caller_recipe){ value_at(RSP, size - 8), value_is(RSP, size),
				       has_saved_fp ? value_at(RSP, size - 16) : value_is(RBP, 0) };
}

// False unless `pc` is among the instructions from `entry` on that make the frame.
static bool recipe_in_prologue(struct jvm *jvm, const struct blob *blob, uint64_t entry,
			       uint64_t pc, struct caller_recipe *recipe)
{
	struct trail trail;
	trail_start(&trail, jvm, entry);
	const struct value *sp = &trail.path.registers[RSP], *fp = &trail.path.registers[RBP];
	if (pc - entry > MAX_PROLOGUE_SIZE)
		return false;
	while (trail.path.address < pc) {
		enum flow flow = trail_run(&trail);
		// A method that may no longer be entered has a jump written over its start.
		if (flow == FLOW_JUMP || flow == FLOW_NOWHERE) {
			*recipe = (struct caller_recipe){ 0 };
			return pc < blob->frame_complete;
		}
	}
	bool is_fp_intact = fp->kind == VALUE_IS && fp->base == RBP && !fp->offset;
	if (sp->kind != VALUE_IS || sp->base != RSP || sp->offset > 0 ||
	    sp->offset < 8 - (int32_t)blob->frame_size)
		return false;
	*recipe = recipe_for_size(8 - sp->offset, !is_fp_intact);
	return true;
}

// The checks of an inline cache come before the entry, and have no frame.
static struct caller_recipe recipe_in_method(struct jvm *jvm, const struct blob *blob, uint64_t pc)
{
	struct caller_recipe recipe;
	if (pc <= blob->entry || pc == blob->osr_entry)
		return recipe_for_size(8, false);
	if (pc >= blob->stubs)
		return (struct caller_recipe){ 0 };
	if (recipe_in_prologue(jvm, blob, blob->osr_entry, pc, &recipe) ||
	    recipe_in_prologue(jvm, blob, blob->entry, pc, &recipe))
		return recipe;
	struct trail trail;
	trail_start(&trail, jvm, pc);
	for (int i = 0; i < MAX_EPILOGUE_STEPS; i++) {
		enum flow flow = trail_run(&trail);
		if (flow == FLOW_RETURN || (flow == FLOW_JUMP && !is_inside(blob, trail.target)))
			return recipe_at_exit(&trail.path, flow);
		if (flow == FLOW_CALL || flow == FLOW_INDIRECT_CALL ||
		    !trail_follow(&trail, blob, flow))
			break;
	}
	return recipe_for_size((int32_t)blob->frame_size, true);
}

// Gives the flow by which the trail leaves the blob, or FLOW_NOWHERE.
static enum flow trail_to_exit(struct trail *trail, const struct blob *blob)
{
	for (int i = 0; i < MAX_STEPS; i++) {
		enum flow flow = trail_run(trail);
		if (!trail_follow(trail, blob, flow))
			return flow;
	}
	return FLOW_NOWHERE;
}

// A stub may jump to another with its frame still there, so a way to a return is preferred.
static struct caller_recipe recipe_in_stub(struct jvm *jvm, const struct blob *blob, uint64_t pc)
{
	struct trail trail, other;
	trail_start(&trail, jvm, pc);
	trail_start(&other, jvm, pc);
	other.is_eager = true;
	enum flow flow = trail_to_exit(&trail, blob);
	const struct value *registers = trail.path.registers;
	if (blob->kind == BLOB_UNWINDER && flow == FLOW_INDIRECT_JUMP)
		return (struct caller_recipe){ registers[RDX], registers[RSP], registers[RBP] };
	if (flow != FLOW_RETURN && trail_to_exit(&other, blob) == FLOW_RETURN)
		return recipe_at_exit(&other.path, FLOW_RETURN);
	// Routines have jump tables, and what handles an exception jumps to no caller.
	bool may_jump = blob->kind != BLOB_ROUTINES && !strstr(blob->name, "xception");
	if (flow != FLOW_RETURN && !(may_jump && (flow == FLOW_JUMP || flow == FLOW_INDIRECT_JUMP)))
		return (struct caller_recipe){ 0 };
	struct caller_recipe recipe = recipe_at_exit(&trail.path, flow);
	// An adapter to the interpreter hands over its caller's stack pointer in r13.
	if (blob->kind == BLOB_ADAPTERS && flow == FLOW_INDIRECT_JUMP)
		recipe.sp = registers[R13];
	return recipe;
}

struct caller_recipe jvm_caller_recipe(struct jvm *jvm, const struct blob *blob, uint64_t pc,
				       bool is_return)
{
	if (pc == jvm->call_stub_return)
		return (struct caller_recipe){ value_at(RBP, 8), value_is(RBP, 16),
					       value_at(RBP, 0) };
	if (is_return && blob->frame_size)
		return recipe_for_size((int32_t)blob->frame_size, true);
	if (blob->kind == BLOB_INTERPRETER)
		return (struct caller_recipe){ 0 };
	return blob->kind == BLOB_METHOD && blob->frame_size ? recipe_in_method(jvm, blob, pc)
							     : recipe_in_stub(jvm, blob, pc);
}
