// The entries that describe modules.
#include "machine/module/linked.h"
#include "sink/pack/fields.h"
#include "symbolize/packed_names.h"

struct written_module *packed_add_module_entry(struct packed_writer *writer, uint32_t id)
{
	struct packed_section *section = &writer->section;
	while (section->modules.count <= id)
		if (!vec_push(&section->modules, (struct written_module){ 0 }))
			return NULL;
	struct written_module *written = &section->modules.at[id];
	if (written->number)
		return written;
	const struct module *module = writer->profile->modules.all.at[id];
	written->number = ++section->module_count;
	written->build_id = module->identity.build_id;
	put_number(writer, module->is_kernel ? PACKED_MODULE_KERNEL : 0);
	put_string(writer, packed_kind_word(module->kind));
	put_string(writer, module->path);
	put_string(writer, module->label);
	put_build_id(writer, &written->build_id);
	put_signed(writer, packed_keeps_process(writer, module->pid) ? module->pid : -1);
	put_string(writer, module->reference);
	put_number(writer, module->load_address);
	put_number(writer, id);
	end_entry(writer, ENTRY_MODULE);
	return written;
}

static void put_segment(struct packed_writer *writer, struct packed_segment segment)
{
	put_number(writer, segment.offset);
	put_number(writer, segment.size);
	put_number(writer, segment.address);
}

// `place` is where `offset` is linked.
static void put_segments(struct packed_writer *writer, struct module *module, uint64_t offset,
			 struct linked_address place)
{
	struct packed_segment segments[PACKED_MAX_SEGMENTS];
	size_t count = 0;
	const struct packed_module *packed = module->packed;
	const struct binary *binary =
		packed || module->kind == MODULE_ANONYMOUS ? NULL : module_binary(module);
	for (; packed && count < packed->segment_count; count++)
		segments[count] = packed->contents->segments.at[packed->first_segment + count];
	if (binary && !module->is_kernel)
		vec_for_each(each, &binary_elf(binary)->segments)
			if (each->type == PT_LOAD && each->file_size && count < PACKED_MAX_SEGMENTS)
				segments[count++] =
					(struct packed_segment){ each->offset, each->file_size,
								 each->address };
	// The offsets of a kernel, or of a file that only its debug file stands for, are in one
	// piece.
	if (binary && !count)
		segments[count++] =
			(struct packed_segment){ 0, UINT64_MAX, place.address - offset };
	put_number(writer, count);
	for (size_t i = 0; i < count; i++)
		put_segment(writer, segments[i]);
}

void packed_add_outcome(struct packed_writer *writer, uint32_t id, uint64_t offset)
{
	struct module *module = writer->profile->modules.all.at[id];
	struct written_module *written = packed_add_module_entry(writer, id);
	if (!written || written->has_outcome)
		return;
	written->has_outcome = true;
	written->build_id = module->identity.build_id;
	const char *outcome = NULL;
	if (module->is_kernel && module_why_unnamed(module) == GAP_KERNEL_HIDDEN) {
		outcome = PACKED_HIDDEN;
	} else if (module->kind == MODULE_FILE || module->kind == MODULE_VDSO) {
		outcome = packed_outcome_word(module_find_result(module));
		if (!module->packed && module_binary(module))
			written->build_id = binary_elf(module_binary(module))->build_id;
	}
	struct linked_address place = module_linked_address(module, offset);
	put_number(writer, place.is_fixed ? PACKED_OUTCOME_FIXED : 0);
	put_number(writer, written->number - 1);
	put_string(writer, outcome);
	put_build_id(writer, &written->build_id);
	put_number(writer, place.base);
	put_segments(writer, module, offset, place);
	end_entry(writer, ENTRY_OUTCOME);
}
