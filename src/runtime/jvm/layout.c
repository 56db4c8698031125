#include "runtime/jvm/layout.h"

#define MAX_ROWS 8192 // A JVM's longest table has about a thousand.
#define MAX_KEY_LENGTH 48

struct wanted {
	const char *name, *field;
	size_t item;
	bool is_needed;
	uint8_t size; // The tables may say that a number has only two bytes.
};

#define NEEDED(item) offsetof(struct vm_layout, item), true
#define OPTIONAL(item) offsetof(struct vm_layout, item), false

static const struct wanted fields[] = {
	{ "Abstract_VM_Version", "_vm_major_version", NEEDED(version), 4 },
	{ "StubRoutines", "_call_stub_return_address", NEEDED(call_stub_return), 8 },
	{ "AbstractInterpreter", "_code", NEEDED(interpreter), 8 },
	{ "CodeCache", "_heaps", NEEDED(heaps), 8 },
	{ "GenericGrowableArray", "_len", NEEDED(array_length), 4 },
	{ "GrowableArrayBase", "_len", NEEDED(array_length), 4 },
	{ "GrowableArray<int>", "_data", NEEDED(array_data), 8 },
	{ "CodeHeap", "_memory", NEEDED(heap_memory), 8 },
	{ "CodeHeap", "_segmap", NEEDED(heap_map), 8 },
	{ "CodeHeap", "_log2_segment_size", NEEDED(heap_segment_shift), 4 },
	{ "VirtualSpace", "_low_boundary", NEEDED(space_start), 8 },
	{ "VirtualSpace", "_high_boundary", NEEDED(space_end), 8 },
	{ "HeapBlock::Header", "_used", NEEDED(block_is_used), 1 },
	{ "CodeBlob", "_name", NEEDED(blob_name), 8 },
	{ "CodeBlob", "_size", NEEDED(blob_size), 4 },
	{ "CodeBlob", "_frame_size", NEEDED(blob_frame_size), 4 },
	{ "CodeBlob", "_frame_complete_offset", NEEDED(blob_frame_complete), 4 },
	{ "CodeBlob", "_code_begin", OPTIONAL(blob_code), 8 },
	{ "CodeBlob", "_code_offset", OPTIONAL(blob_code_offset), 4 },
	{ "CodeBlob", "_data_offset", NEEDED(blob_data_offset), 4 },
	{ "CodeBlob", "_mutable_data", OPTIONAL(blob_mutable_data), 8 },
	{ "CodeBlob", "_relocation_size", OPTIONAL(blob_relocation_size), 4 },
	{ "CompiledMethod", "_method", NEEDED(method), 8 },
	{ "CompiledMethod", "_deopt_handler_begin", OPTIONAL(deopt_handler), 8 },
	{ "CompiledMethod", "_deopt_mh_handler_begin", OPTIONAL(handle_deopt_handler), 8 },
	{ "CompiledMethod", "_scopes_data_begin", OPTIONAL(scopes), 8 },
	{ "nmethod", "_method", NEEDED(method), 8 },
	{ "nmethod", "_compile_id", NEEDED(compile_id), 4 },
	{ "nmethod", "_stub_offset", NEEDED(stub_offset), 4 },
	{ "nmethod", "_orig_pc_offset", NEEDED(original_pc_offset), 4 },
	{ "nmethod", "_osr_entry_point", NEEDED(osr_entry), 8 },
	{ "nmethod", "_verified_entry_point", OPTIONAL(entry), 8 },
	{ "nmethod", "_verified_entry_offset", OPTIONAL(entry_offset), 4 },
	{ "nmethod", "_deopt_handler_offset", OPTIONAL(deopt_offset), 4 },
	{ "nmethod", "_deopt_mh_handler_offset", OPTIONAL(handle_deopt_offset), 4 },
	{ "nmethod", "_immutable_data", OPTIONAL(immutable_data), 8 },
	{ "nmethod", "_scopes_data_offset", OPTIONAL(scopes_offset), 4 },
	{ "nmethod", "_scopes_pcs_offset", NEEDED(pcs_offset), 4 },
	{ "nmethod", "_dependencies_offset", OPTIONAL(dependencies_offset), 4 },
	{ "nmethod", "_metadata_offset", OPTIONAL(metadata_offset), 4 },
	{ "PcDesc", "_pc_offset", NEEDED(pc_offset), 4 },
	{ "PcDesc", "_scope_decode_offset", NEEDED(pc_scope), 4 },
	{ "StubQueue", "_stub_buffer", NEEDED(queue_buffer), 8 },
	{ "StubQueue", "_queue_end", NEEDED(queue_end), 4 },
	{ "InterpreterCodelet", "_size", NEEDED(codelet_size), 4 },
	{ "InterpreterCodelet", "_description", NEEDED(codelet_description), 8 },
	{ "Method", "_constMethod", NEEDED(const_method), 8 },
	{ "ConstMethod", "_constMethod_size", NEEDED(const_method_words), 4 },
	{ "ConstMethod", "_constants", NEEDED(constants), 8 },
	{ "ConstMethod", "_flags", NEEDED(method_flags), 4 },
	{ "ConstMethod", "_flags._flags", NEEDED(method_flags), 4 },
	{ "ConstMethod", "_code_size", NEEDED(code_size), 2 },
	{ "ConstMethod", "_name_index", NEEDED(name_index), 2 },
	{ "ConstMethod", "_signature_index", NEEDED(signature_index), 2 },
	{ "ConstantPool", "_length", NEEDED(pool_length), 4 },
	{ "ConstantPool", "_pool_holder", NEEDED(pool_holder), 8 },
	{ "ConstantPool", "_source_file_name_index", OPTIONAL(pool_source_index), 2 },
	{ "InstanceKlass", "_source_file_name_index", OPTIONAL(class_source_index), 2 },
	{ "Klass", "_name", NEEDED(class_name), 8 },
	{ "Symbol", "_length", NEEDED(symbol_length), 2 },
	{ "Symbol", "_body", NEEDED(symbol_body), 1 },
	{ "JVMFlag", "flags", OPTIONAL(flags), 8 },
	{ "JVMFlag", "numFlags", OPTIONAL(flag_count), 8 },
	{ "JVMFlag", "_name", OPTIONAL(flag_name), 8 },
	{ "JVMFlag", "_addr", OPTIONAL(flag_address), 8 },
	{ "PerfMemory", "_prologue", OPTIONAL(counters), 8 },
	{ "PerfDataPrologue", "entry_offset", OPTIONAL(first_counter), 4 },
	{ "PerfDataPrologue", "num_entries", OPTIONAL(counter_count), 4 },
	{ "PerfDataEntry", "entry_length", OPTIONAL(counter_size), 4 },
	{ "PerfDataEntry", "name_offset", OPTIONAL(counter_name), 4 },
	{ "PerfDataEntry", "data_offset", OPTIONAL(counter_data), 4 },
	{ 0 },
};

static const struct wanted types[] = {
	{ "HeapBlock", NULL, NEEDED(block_size), 8 },
	{ "PcDesc", NULL, NEEDED(pc_size), 8 },
	{ "ConstMethod", NULL, NEEDED(const_method_size), 8 },
	{ "ConstantPool", NULL, NEEDED(pool_size), 8 },
	{ "JVMFlag", NULL, OPTIONAL(flag_size), 8 },
	{ 0 },
};

static const struct wanted constants[] = {
	{ "ConstMethod::_has_linenumber_table", NULL, NEEDED(has_lines), 4 },
	{ "ConstMethodFlags::_misc_has_linenumber_table", NULL, NEEDED(has_lines), 4 },
	{ 0 },
};

bool vm_find_symbols(struct runtime_process *process, struct vm_symbols *symbols)
{
	const struct {
		const char *name;
		uint64_t *address;
	} all[] = {
		{ "gHotSpotVMStructs", &symbols->fields },
		{ "gHotSpotVMStructEntryArrayStride", &symbols->field_stride },
		{ "gHotSpotVMStructEntryTypeNameOffset", &symbols->field_type },
		{ "gHotSpotVMStructEntryFieldNameOffset", &symbols->field_name },
		{ "gHotSpotVMStructEntryTypeStringOffset", &symbols->field_kind },
		{ "gHotSpotVMStructEntryIsStaticOffset", &symbols->field_is_static },
		{ "gHotSpotVMStructEntryOffsetOffset", &symbols->field_offset },
		{ "gHotSpotVMStructEntryAddressOffset", &symbols->field_address },
		{ "gHotSpotVMTypes", &symbols->types },
		{ "gHotSpotVMTypeEntryArrayStride", &symbols->type_stride },
		{ "gHotSpotVMTypeEntryTypeNameOffset", &symbols->type_name },
		{ "gHotSpotVMTypeEntrySizeOffset", &symbols->type_size },
		{ "gHotSpotVMIntConstants", &symbols->constants },
		{ "gHotSpotVMIntConstantEntryArrayStride", &symbols->constant_stride },
		{ "gHotSpotVMIntConstantEntryNameOffset", &symbols->constant_name },
		{ "gHotSpotVMIntConstantEntryValueOffset", &symbols->constant_value },
	};
	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		if (!runtime_find_symbol(process, all[i].name, all[i].address))
			return false;
	return true;
}

void vm_string(struct vm_reader *reader, uint64_t address, char *to, size_t room)
{
	size_t length = 0;
	while (length + 1 < room && (to[length] = (char)vm_uint(reader, address + length, 1)))
		length++;
	to[reader->failed ? 0 : length] = '\0';
}

static struct vm_item *item_of(struct vm_layout *layout, const struct wanted *wanted)
{
	return (struct vm_item *)((char *)layout + wanted->item);
}

// `column` is the address of the variable that says where in a row the column is.
static uint64_t cell(struct vm_reader *reader, uint64_t row, uint64_t column, unsigned size)
{
	return vm_uint(reader, row + vm_word(reader, column), size);
}

static struct vm_item read_field(struct vm_reader *reader, const struct vm_symbols *symbols,
				 uint64_t row, uint8_t size)
{
	char kind[MAX_KEY_LENGTH] = "";
	uint64_t kind_at = cell(reader, row, symbols->field_kind, 8);
	if (kind_at)
		vm_string(reader, kind_at, kind, sizeof kind);
	bool is_short = same_string(kind, "u2") || ends_with(kind, "int16_t");
	bool is_static = cell(reader, row, symbols->field_is_static, 4);
	return (struct vm_item){
		cell(reader, row, is_static ? symbols->field_address : symbols->field_offset, 8),
		is_short ? 2 : size,
	};
}

static void read_fields(struct runtime_process *process, const struct vm_symbols *symbols,
			struct vm_layout *layout)
{
	struct vm_reader reader = { process };
	uint64_t row = vm_word(&reader, symbols->fields);
	uint64_t stride = vm_word(&reader, symbols->field_stride);
	for (size_t i = 0; stride && i < MAX_ROWS && !reader.failed; i++, row += stride) {
		char type[MAX_KEY_LENGTH], name[MAX_KEY_LENGTH];
		vm_string(&reader, cell(&reader, row, symbols->field_type, 8), type, sizeof type);
		vm_string(&reader, cell(&reader, row, symbols->field_name, 8), name, sizeof name);
		for (const struct wanted *wanted = fields; wanted->name; wanted++)
			if (same_string(wanted->field, name) && same_string(wanted->name, type))
				*item_of(layout, wanted) =
					read_field(&reader, symbols, row, wanted->size);
	}
}

// These are the addresses of the variables that describe a table of names and numbers.
struct number_table {
	uint64_t rows, stride, name, value;
};

static void read_numbers(struct runtime_process *process, struct number_table table,
			 const struct wanted *list, struct vm_layout *layout)
{
	struct vm_reader reader = { process };
	uint64_t row = vm_word(&reader, table.rows), stride = vm_word(&reader, table.stride);
	for (size_t i = 0; stride && i < MAX_ROWS && !reader.failed; i++, row += stride) {
		char name[MAX_KEY_LENGTH];
		vm_string(&reader, cell(&reader, row, table.name, 8), name, sizeof name);
		for (const struct wanted *wanted = list; wanted->name; wanted++)
			if (same_string(wanted->name, name))
				*item_of(layout, wanted) = (struct vm_item){
					cell(&reader, row, table.value, wanted->size), wanted->size
				};
	}
}

// Each table ends with a row whose name is NULL, at which the reader fails.
void vm_read_layout(struct runtime_process *process, const struct vm_symbols *s,
		    struct vm_layout *layout)
{
	*layout = (struct vm_layout){ 0 };
	read_fields(process, s, layout);
	read_numbers(process,
		     (struct number_table){ s->types, s->type_stride, s->type_name, s->type_size },
		     types, layout);
	read_numbers(process,
		     (struct number_table){ s->constants, s->constant_stride, s->constant_name,
					    s->constant_value },
		     constants, layout);
}

static bool has_needed(struct vm_layout layout, const struct wanted *wanted)
{
	for (; wanted->name; wanted++)
		if (wanted->is_needed && !item_of(&layout, wanted)->size)
			return false;
	return true;
}

bool vm_layout_is_whole(const struct vm_layout *l)
{
	bool has_pointers = l->blob_code.size && l->entry.size && l->deopt_handler.size &&
			    l->scopes.size && l->dependencies_offset.size &&
			    l->metadata_offset.size;
	bool has_offsets = l->blob_code_offset.size && l->entry_offset.size &&
			   l->deopt_offset.size && l->immutable_data.size &&
			   l->scopes_offset.size &&
			   (l->metadata_offset.size ||
			    (l->blob_mutable_data.size && l->blob_relocation_size.size));
	return (has_pointers || has_offsets) && has_needed(*l, fields) && has_needed(*l, types) &&
	       has_needed(*l, constants);
}

uint64_t vm_find_flag(struct runtime_process *process, const struct vm_layout *layout,
		      const char *name)
{
	struct vm_reader reader = { process };
	uint64_t flag = vm_field(&reader, 0, layout->flags);
	uint64_t count = vm_field(&reader, 0, layout->flag_count);
	for (size_t i = 0; i < MIN(count, MAX_ROWS) && !reader.failed; i++) {
		char its[MAX_KEY_LENGTH];
		vm_string(&reader, vm_field(&reader, flag, layout->flag_name), its, sizeof its);
		if (same_string(its, name))
			return vm_field(&reader, flag, layout->flag_address);
		flag += layout->flag_size.value;
	}
	return 0;
}

uint64_t vm_find_counter(struct runtime_process *process, const struct vm_layout *layout,
			 const char *name)
{
	struct vm_reader reader = { process };
	uint64_t start = vm_field(&reader, 0, layout->counters);
	uint64_t counter = start + vm_field(&reader, start, layout->first_counter);
	uint64_t count = vm_field(&reader, start, layout->counter_count);
	for (size_t i = 0; i < MIN(count, MAX_ROWS) && !reader.failed; i++) {
		char its[MAX_KEY_LENGTH];
		vm_string(&reader, counter + vm_field(&reader, counter, layout->counter_name), its,
			  sizeof its);
		if (same_string(its, name))
			return counter + vm_field(&reader, counter, layout->counter_data);
		counter += vm_field(&reader, counter, layout->counter_size);
	}
	return 0;
}
