// The cache of what is known about each address in the code cache that a stack has had.
#include "runtime/jvm/jvm.h"

bool jvm_name_stub(struct jvm *jvm, const char *name, struct frame *frame)
{
	return runtime_frame(jvm->process, STUB_MODULE, &(struct source_frame){ name }, 1, frame);
}

// A frame that has been deoptimized returns to a handler, and one at a safepoint to a poll.
static bool is_resumable(struct jvm *jvm, const struct blob *blob, uint64_t pc)
{
	return jvm_follows_call(jvm, pc) ||
	       (blob->kind == BLOB_METHOD &&
		(pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1] ||
		 jvm_scope_at(jvm, blob, pc)));
}

static bool read_place(struct jvm *jvm, struct place *place)
{
	uint64_t pc = place->pc;
	if (jvm->has_ended || (place->blob = jvm_find_blob(jvm, pc - place->is_return)) == NONE)
		return false;
	const struct blob *blob = &jvm->blobs.at[place->blob];
	place->is_resumable = place->is_return && is_resumable(jvm, blob, pc);
	place->caller = jvm_caller_recipe(jvm, blob, pc, place->is_return);
	if (blob->kind == BLOB_METHOD)
		return jvm_name_compiled(jvm, blob, pc, place->is_return, &place->frame);
	return jvm_name_stub(jvm, pc == jvm->call_stub_return ? "call_stub" : blob->name,
			     &place->frame);
}

bool jvm_place_at(struct jvm *jvm, uint64_t pc, bool is_return, struct place *place)
{
	uint64_t hash = hash_mix(hash_u64(pc), is_return);
	struct place *known = NULL;
	table_for_each_match(index, &jvm->place_table, hash)
		if (jvm->places.at[index].pc == pc && jvm->places.at[index].is_return == is_return)
			known = &jvm->places.at[index];
	if (known) {
		struct blob *blob = &jvm->blobs.at[known->blob];
		*place = *known;
		if (jvm_blob_is_current(jvm, blob))
			return blob->warrant.since <= jvm->time;
		// It may have been freed before the sample, or after.
		if (blob->warrant.epoch == jvm->epoch)
			return false;
	}
	*place = (struct place){ pc, .is_return = is_return };
	if (!read_place(jvm, place))
		return false;
	if (known)
		*known = *place;
	return known || table_push(&jvm->place_table, hash, &jvm->places, *place) != NONE;
}
