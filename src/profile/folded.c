#include "profile/folded.h"

#include "base/limits.h"
#include "symbolize/symbolize.h"

// What the call before a return address means.
struct folded_call {
	uint32_t caller;   // This is the frame of the return address.
	uint32_t function; // This is NONE if the call does not say.
	uint64_t target;   // The function's code starts at this offset.
};

struct unfolded_frame {
	uint32_t folded, function, frame;
};

// NULL if memory ran out.
static const struct folded_call *call_at(struct names *names, const struct stacks *stacks,
					 struct module *module, uint32_t caller)
{
	table_for_each_match(index, &names->folded_call_table, hash_u64(caller))
		if (names->folded_calls.at[index].caller == caller)
			return &names->folded_calls.at[index];
	struct source_frame sources[LIMIT_INLINE_DEPTH];
	struct symbolized callee = { .frames = sources };
	const struct stack_frame *frame = &stacks->frames.at[caller];
	symbolize_callee(module, frame->offset, frame->flags, &callee);
	struct folded_call call = { caller, NONE, callee.symbol.start };
	if (callee.symbol.name &&
	    (call.function = names_add_function(names, module, &callee)) == NONE)
		return NULL;
	uint32_t index =
		table_push(&names->folded_call_table, hash_u64(caller), &names->folded_calls, call);
	return index == NONE ? NULL : &names->folded_calls.at[index];
}

// The new frame is in no table, so the place itself still leads to the folded one.
static uint32_t unfolded_frame(struct names *names, struct stacks *stacks, uint32_t folded,
			       uint32_t function)
{
	uint64_t hash = hash_pair(folded, function);
	table_for_each_match(index, &names->unfolded_frame_table, hash) {
		const struct unfolded_frame *known = &names->unfolded_frames.at[index];
		if (known->folded == folded && known->function == function)
			return known->frame;
	}
	struct unfolded_frame fresh = { folded, function, stacks->frames.count };
	struct stack_frame place = stacks->frames.at[folded];
	struct frame_names named = { names->locations.count, 1,
				     names->frames.at[folded].symbol_offset };
	return vec_push(&names->locations, (struct location){ function }) &&
			       vec_push(&stacks->frames, place) &&
			       vec_push(&names->frames, named) &&
			       table_push(&names->unfolded_frame_table, hash,
					  &names->unfolded_frames, fresh) != NONE
		       ? fresh.frame
		       : NONE;
}

bool folded_set_function(struct names *names, struct stacks *stacks, uint32_t node,
			 uint32_t function)
{
	uint32_t frame = unfolded_frame(names, stacks, stacks->nodes.at[node].frame, function);
	if (frame != NONE)
		stacks->nodes.at[node].frame = frame;
	return frame != NONE;
}

// After a tail call, the caller's call is to other code than the frame is in.
static bool name_by_caller(struct names *names, struct stacks *stacks,
			   const struct modules *modules, uint32_t number)
{
	struct stack_node node = stacks->nodes.at[number];
	uint32_t caller = stacks->nodes.at[node.parent].frame;
	uint32_t module = stacks->frames.at[node.frame].module;
	if (stacks->frames.at[caller].module != module)
		return true;
	const struct folded_call *call = call_at(names, stacks, modules->all.at[module], caller);
	return call && (call->function == NONE ||
			call->target != names->frames.at[node.frame].symbol_offset ||
			folded_set_function(names, stacks, number, call->function));
}

bool folded_name_by_callers(struct names *names, struct stacks *stacks,
			    const struct modules *modules)
{
	for (size_t i = stacks->named_nodes; names->has_folded && i < stacks->nodes.count; i++)
		if (stacks->nodes.at[i].parent != NONE &&
		    frame_is_folded(names, stacks->nodes.at[i].frame) &&
		    !name_by_caller(names, stacks, modules, i))
			return false;
	stacks->named_nodes = stacks->nodes.count;
	return true;
}
