// From an address in the code cache to the allocation that has it.
#include "base/clock.h"
#include "runtime/jvm/jvm.h"

#define FREE_SEGMENT 0xff
#define MAX_HOPS 4096 // Each goes back by up to 254 segments.
#define MAX_FRAME_SIZE MIB
#define MAX_PCS (1 << 20)
#define MAX_NAME_LENGTH 96
#define MAX_UNCHECKED_TIME NS_PER_SECOND

const struct code_heap *jvm_heap_of(const struct jvm *jvm, uint64_t address)
{
	for (const struct code_heap *heap = jvm->heaps; heap < jvm->heaps + jvm->heap_count; heap++)
		if (address >= heap->start && address < heap->end)
			return heap;
	return NULL;
}

// A heap's map has a byte for each segment, which says how far back to look for the block's start.
static uint64_t start_of_blob(const struct jvm *jvm, struct vm_reader *reader, uint64_t address)
{
	const struct code_heap *heap = jvm_heap_of(jvm, address);
	uint64_t segment = heap ? (address - heap->start) >> heap->segment_shift : 0;
	for (int hops = 0; heap && hops < MAX_HOPS; hops++) {
		uint64_t back = vm_uint(reader, heap->segment_map + segment, 1);
		if (back == FREE_SEGMENT || back > segment)
			break;
		if (!back)
			return heap->start + (segment << heap->segment_shift) +
			       jvm->layout.block_size.value;
		segment -= back;
	}
	reader->failed = true;
	return 0;
}

static bool is_in_use(const struct jvm *jvm, struct vm_reader *reader, uint64_t start)
{
	return vm_field(reader, start - jvm->layout.block_size.value, jvm->layout.block_is_used);
}

static enum blob_kind kind_named(const char *name)
{
	if (same_string(name, "nmethod") || same_string(name, "native nmethod"))
		return BLOB_METHOD;
	if (same_string(name, "Interpreter"))
		return BLOB_INTERPRETER;
	if (starts_with(name, "StubRoutines"))
		return BLOB_ROUTINES;
	if (starts_with(name, "I2C/C2I"))
		return BLOB_ADAPTERS;
	if (same_string(name, "DeoptimizationBlob") || same_string(name, "UncommonTrapBlob"))
		return BLOB_DEOPTIMIZER;
	return strstr(name, "unwind_exception") ? BLOB_UNWINDER : BLOB_STUB;
}

// Up to version 22, a compiled method has all of its tables within itself.
static void read_inner_tables(const struct vm_layout *layout, struct vm_reader *reader,
			      struct blob *blob)
{
	uint64_t start = blob->start;
	blob->entry = vm_field(reader, start, layout->entry);
	blob->deopt_handlers[0] = vm_field(reader, start, layout->deopt_handler);
	blob->deopt_handlers[1] = vm_field(reader, start, layout->handle_deopt_handler);
	blob->scopes = vm_field(reader, start, layout->scopes);
	blob->metadata = start + vm_field(reader, start, layout->metadata_offset);
	blob->pcs = start + vm_field(reader, start, layout->pcs_offset);
	blob->pc_count = start + vm_field(reader, start, layout->dependencies_offset) - blob->pcs;
}

static void read_outer_tables(const struct vm_layout *layout, struct vm_reader *reader,
			      struct blob *blob)
{
	uint64_t start = blob->start, data = vm_field(reader, start, layout->immutable_data);
	blob->entry = blob->code + vm_field(reader, start, layout->entry_offset);
	blob->deopt_handlers[0] = start + vm_field(reader, start, layout->deopt_offset);
	blob->deopt_handlers[1] = start + vm_field(reader, start, layout->handle_deopt_offset);
	blob->scopes = data + vm_field(reader, start, layout->scopes_offset);
	blob->pcs = data + vm_field(reader, start, layout->pcs_offset);
	blob->pc_count = blob->scopes - blob->pcs;
	if (layout->metadata_offset.size)
		blob->metadata = start + vm_field(reader, start, layout->blob_data_offset) +
				 vm_field(reader, start, layout->metadata_offset);
	else
		blob->metadata = vm_field(reader, start, layout->blob_mutable_data) +
				 vm_field(reader, start, layout->blob_relocation_size);
}

static void read_compiled_method(const struct vm_layout *layout, struct vm_reader *reader,
				 struct blob *blob)
{
	uint64_t start = blob->start;
	blob->method = vm_field(reader, start, layout->method);
	blob->compile_id = vm_field(reader, start, layout->compile_id);
	blob->osr_entry = vm_field(reader, start, layout->osr_entry);
	blob->frame_complete = blob->code + vm_field(reader, start, layout->blob_frame_complete);
	blob->stubs = start + vm_field(reader, start, layout->stub_offset);
	blob->original_pc_offset = vm_field(reader, start, layout->original_pc_offset);
	if (layout->immutable_data.size)
		read_outer_tables(layout, reader, blob);
	else
		read_inner_tables(layout, reader, blob);
	blob->pc_count /= MAX(layout->pc_size.value, 1);
	reader->failed |= blob->pc_count > MAX_PCS;
}

static bool read_blob(struct jvm *jvm, struct blob *blob)
{
	const struct vm_layout *layout = &jvm->layout;
	struct vm_reader reader = { jvm->process };
	uint64_t start = blob->start;
	char name[MAX_NAME_LENGTH];
	blob->name_address = vm_field(&reader, start, layout->blob_name);
	vm_string(&reader, blob->name_address, name, sizeof name);
	for (const char *at = name; *at; at++)
		reader.failed |= *at < ' ' || *at > '~';
	blob->kind = kind_named(name);
	blob->end = start + vm_field(&reader, start, layout->blob_size);
	blob->code = layout->blob_code.size
			     ? vm_field(&reader, start, layout->blob_code)
			     : start + vm_field(&reader, start, layout->blob_code_offset);
	uint64_t frame_size = vm_field(&reader, start, layout->blob_frame_size) * sizeof(uint64_t);
	blob->frame_size = frame_size <= MAX_FRAME_SIZE ? frame_size : 0;
	if (blob->kind == BLOB_METHOD)
		read_compiled_method(layout, &reader, blob);
	return is_in_use(jvm, &reader, start) && *name && blob->code >= start &&
	       (blob->name = strings_intern(&jvm->strings, name));
}

// Code that has not run for a while may have been freed, even if its class has stayed.
static bool outlasts_process(const struct jvm *jvm, const struct blob *blob)
{
	return blob->kind != BLOB_METHOD ||
	       (jvm_has_kept_classes(jvm, &blob->warrant) &&
		blob->warrant.checked.time + MAX_UNCHECKED_TIME > jvm->time);
}

// Compilations are numbered, so one that has taken another's place is told from it.
bool jvm_blob_is_current(struct jvm *jvm, struct blob *blob)
{
	if (blob->warrant.epoch == jvm->epoch || blob->is_freed)
		return !blob->is_freed;
	const struct vm_layout *layout = &jvm->layout;
	struct vm_reader reader = { jvm->process };
	uint64_t start = blob->start;
	bool is_same = is_in_use(jvm, &reader, start) &&
		       vm_field(&reader, start, layout->blob_name) == blob->name_address &&
		       vm_field(&reader, start, layout->blob_size) == blob->end - start &&
		       (blob->kind != BLOB_METHOD ||
			vm_field(&reader, start, layout->compile_id) == blob->compile_id);
	blob->is_freed = reader.failed ? !outlasts_process(jvm, blob) : !is_same;
	jvm_renew(jvm, &blob->warrant);
	return !blob->is_freed;
}

uint32_t jvm_find_blob(struct jvm *jvm, uint64_t address)
{
	struct vm_reader reader = { jvm->process };
	struct blob fresh = { start_of_blob(jvm, &reader, address) };
	uint64_t hash = hash_u64(fresh.start);
	uint32_t found = NONE;
	table_for_each_match(index, &jvm->blob_table, hash)
		if (jvm->blobs.at[index].start == fresh.start)
			found = index;
	if (found != NONE && !jvm_blob_is_current(jvm, &jvm->blobs.at[found])) {
		// The sample may be from before the place was reused, or from after.
		if (jvm->blobs.at[found].warrant.epoch == jvm->epoch)
			return NONE;
		table_remove(&jvm->blob_table, hash, found);
		found = NONE;
	}
	if (found == NONE && !reader.failed && read_blob(jvm, &fresh)) {
		if (fresh.kind == BLOB_METHOD)
			fresh.warrant = jvm_new_warrant(jvm);
		jvm_renew(jvm, &fresh.warrant);
		found = table_push(&jvm->blob_table, hash, &jvm->blobs, fresh);
	}
	const struct blob *blob = found == NONE ? NULL : &jvm->blobs.at[found];
	return blob && blob->warrant.since <= jvm->time && address >= blob->code &&
			       address <= blob->end
		       ? found
		       : NONE;
}
