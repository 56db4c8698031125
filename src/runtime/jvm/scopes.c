// Which methods are active at an address of compiled code. A compiled method has a sorted table of
// addresses, each with a scope: a method, a place in its bytecode, and the scope it is inlined in.
#include "base/limits.h"
#include "runtime/jvm/jvm.h"

#define MAX_SCOPE_SIZE 15 // It starts with three numbers of up to five bytes.

// The scope of the first entry at or after `pc`, and whether that is at it; 0 if there is none.
static uint32_t scope_from(struct jvm *jvm, const struct blob *blob, uint64_t pc, bool *is_exact)
{
	const struct vm_layout *layout = &jvm->layout;
	struct vm_reader reader = { jvm->process };
	int64_t wanted = (int64_t)(pc - blob->code);
	uint64_t low = 0, high = blob->pc_count;
	while (low < high) {
		uint64_t middle = low + (high - low) / 2;
		uint64_t entry = blob->pcs + middle * layout->pc_size.value;
		if ((int32_t)vm_field(&reader, entry, layout->pc_offset) < wanted)
			low = middle + 1;
		else
			high = middle;
	}
	uint64_t entry = blob->pcs + low * layout->pc_size.value;
	reader.failed |= low == blob->pc_count;
	*is_exact = (int32_t)vm_field(&reader, entry, layout->pc_offset) == wanted;
	return vm_field(&reader, entry, layout->pc_scope);
}

uint32_t jvm_scope_at(struct jvm *jvm, const struct blob *blob, uint64_t pc)
{
	bool is_exact;
	uint32_t scope = scope_from(jvm, blob, pc, &is_exact);
	return is_exact ? scope : 0;
}

// By default only calls and safepoints have entries. The other code is taken to belong with the
// next one that it runs into. Otherwise each entry is for the code up to it.
static uint32_t scope_for(struct jvm *jvm, const struct blob *blob, uint64_t pc, bool is_return)
{
	bool is_exact;
	uint32_t scope = is_return ? jvm_scope_at(jvm, blob, pc) : 0;
	if (scope || pc < blob->frame_complete || pc >= blob->stubs)
		return scope;
	return jvm->describes_all_code ? scope_from(jvm, blob, pc + !is_return, &is_exact)
				       : jvm_scope_ahead(jvm, blob, pc);
}

struct scope {
	uint32_t outer;
	uint64_t method;
	int64_t index; // This is into the bytecode, or -1 as the method is entered.
};

static bool read_scope(struct jvm *jvm, const struct blob *blob, uint32_t offset,
		       struct scope *scope)
{
	uint8_t bytes[MAX_SCOPE_SIZE];
	struct vm_reader reader = { jvm->process };
	if (!runtime_read(jvm->process, blob->scopes + offset, bytes, sizeof bytes))
		return false;
	struct cursor c = cursor_over((struct bytes){ bytes, sizeof bytes }, false);
	scope->outer = jvm_take_number(jvm, &c);
	uint64_t number = jvm_take_number(jvm, &c);
	scope->index = (int64_t)jvm_take_number(jvm, &c) - 1;
	scope->method = vm_word(&reader, blob->metadata + (number - 1) * sizeof(uint64_t));
	return number && !c.failed && !reader.failed && scope->outer < offset;
}

bool jvm_name_compiled(struct jvm *jvm, const struct blob *blob, uint64_t pc, bool is_return,
		       struct frame *frame)
{
	struct source_frame functions[LIMIT_INLINE_DEPTH];
	size_t count = 0;
	struct scope scope = { scope_for(jvm, blob, pc, is_return), blob->method };
	bool has_scopes = scope.outer;
	do {
		if (has_scopes && !read_scope(jvm, blob, scope.outer, &scope))
			return false;
		const struct method *method = jvm_method_at(jvm, scope.method);
		if (!method || method->warrant.since > jvm->time ||
		    scope.index > method->code_size || count == LIMIT_INLINE_DEPTH)
			return false;
		functions[count++] =
			jvm_source_frame(jvm, method, has_scopes ? MAX(scope.index, 0) : -1);
	} while (scope.outer);
	return scope.method == blob->method &&
	       runtime_frame(jvm->process, JAVA_MODULE, functions, count, frame);
}
