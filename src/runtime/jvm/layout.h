// Where a HotSpot keeps what we read. It describes itself in tables that are meant for debuggers.
#pragma once

#include "runtime/runtime.h"

// A field's offset, a static field's address, a type's size or a constant's value.
struct vm_item {
	uint64_t value;
	uint8_t size; // This is 0 if the tables lack the item.
};

// Which of the alternatives a JVM has depends on its version.
struct vm_layout {
	struct vm_item version, call_stub_return, interpreter, heaps;
	struct vm_item array_length, array_data;
	struct vm_item heap_memory, heap_map, heap_segment_shift, space_start, space_end;
	struct vm_item block_size, block_is_used;
	struct vm_item blob_name, blob_size, blob_frame_size, blob_frame_complete;
	struct vm_item blob_code, blob_code_offset;
	struct vm_item blob_data_offset, blob_mutable_data, blob_relocation_size;
	struct vm_item method, compile_id, stub_offset, original_pc_offset, osr_entry;
	struct vm_item entry, entry_offset;
	struct vm_item deopt_handler, deopt_offset, handle_deopt_handler, handle_deopt_offset;
	struct vm_item immutable_data, scopes, scopes_offset, pcs_offset, dependencies_offset;
	struct vm_item metadata_offset;
	struct vm_item pc_size, pc_offset, pc_scope;
	struct vm_item queue_buffer, queue_end, codelet_size, codelet_description;
	struct vm_item const_method, const_method_size, const_method_words, constants;
	struct vm_item method_flags, has_lines, code_size, name_index, signature_index;
	struct vm_item pool_size, pool_length, pool_holder, pool_source_index, class_source_index;
	struct vm_item class_name, symbol_length, symbol_body;
	struct vm_item flags, flag_count, flag_size, flag_name, flag_address;
	struct vm_item counters, first_counter, counter_count;
	struct vm_item counter_size, counter_name, counter_data;
};

// The addresses of the variables that lead to the tables and tell their columns.
struct vm_symbols {
	uint64_t fields, field_stride, field_type, field_name, field_kind, field_is_static;
	uint64_t field_offset, field_address;
	uint64_t types, type_stride, type_name, type_size;
	uint64_t constants, constant_stride, constant_name, constant_value;
};

bool vm_find_symbols(struct runtime_process *process, struct vm_symbols *symbols);
// Fills in what the tables have so far, which is little while the library is being loaded.
void vm_read_layout(struct runtime_process *process, const struct vm_symbols *symbols,
		    struct vm_layout *layout);
bool vm_layout_is_whole(const struct vm_layout *layout);

// A series of reads, on which failure sticks.
struct vm_reader {
	struct runtime_process *process;
	bool failed;
};

static inline uint64_t vm_uint(struct vm_reader *reader, uint64_t address, unsigned size)
{
	return runtime_read_uint(reader->process, address, size, &reader->failed);
}

static inline uint64_t vm_word(struct vm_reader *reader, uint64_t address)
{
	return vm_uint(reader, address, sizeof(uint64_t));
}

// `object` is 0 for a static field.
static inline uint64_t vm_field(struct vm_reader *reader, uint64_t object, struct vm_item field)
{
	reader->failed |= !field.size;
	return vm_uint(reader, object + field.value, field.size);
}

// Reads a C string, which is cut to fit. It is empty after a failure.
void vm_string(struct vm_reader *reader, uint64_t address, char *to, size_t room);

// Where the value of a -XX: option is; 0 if there is none of that name.
uint64_t vm_find_flag(struct runtime_process *process, const struct vm_layout *layout,
		      const char *name);
// The same for one of the counters that jstat shows.
uint64_t vm_find_counter(struct runtime_process *process, const struct vm_layout *layout,
			 const char *name);
