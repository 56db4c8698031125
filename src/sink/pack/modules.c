// The entries that describe modules.
#include "machine/module/linked.h"
#include "sink/pack/fields.h"
#include "symbolize/symbolize.h"

struct written_module *packed_add_module_entry(struct packed_writer *writer, uint32_t id)
{
	struct packed_section *section = &writer->section;
	while (section->modules.count <= id)
		if (!vec_push(&section->modules, (struct written_module){ 0 }))
			return NULL;
	struct written_module *written = &section->modules.at[id];
	if (written->number)
		return written;
	const struct module *module = profile_module(writer->profile, id);
	written->number = ++section->module_count;
	written->build_id = module->identity.build_id;
	put_number(
		writer,
		(module->is_kernel ? PACKED_MODULE_KERNEL : 0) |
			(module->table && module->table->is_relative ? PACKED_MODULE_RELATIVE : 0));
	put_string(writer, packed_word(WORDS_OF_MODULES, module->kind));
	put_string(writer, module->path);
	put_string(writer, module->label);
	put_build_id(writer, &written->build_id);
	put_signed(writer, packed_keeps_process(writer, module->pid) ? module->pid : -1);
	put_string(writer, module->reference);
	put_number(writer, module->load_address);
	put_number(writer, id);
	if (module_language(module))
		put_string(writer, packed_word(WORDS_OF_LANGUAGES, module_language(module)));
	end_entry(writer, ENTRY_MODULE);
	return written;
}

static void put_segment(struct packed_writer *writer, struct table_segment segment)
{
	put_number(writer, segment.offset);
	put_number(writer, segment.size);
	put_number(writer, segment.address);
}

// `place` is where `offset` is linked.
static void put_segments(struct packed_writer *writer, struct module *module, uint64_t offset,
			 struct linked_address place)
{
	struct table_segment segments[PACKED_MAX_SEGMENTS];
	size_t count = 0;
	const struct table_module *table = module->table;
	const struct binary *binary =
		table || module->kind == MODULE_ANONYMOUS ? NULL : module_binary(module);
	for (; table && count < MIN(table->segment_count, PACKED_MAX_SEGMENTS); count++)
		segments[count] = table->segments[count];
	if (binary && !module->is_kernel)
		vec_for_each(each, &binary_elf(binary)->segments)
			if (each->type == PT_LOAD && each->file_size && count < PACKED_MAX_SEGMENTS)
				segments[count++] =
					(struct table_segment){ each->offset, each->file_size,
								each->address };
	// The offsets of a kernel, or of a file that only its debug file stands for, are in one
	// piece.
	if (binary && !count)
		segments[count++] = (struct table_segment){ 0, UINT64_MAX, place.address - offset };
	put_number(writer, count);
	for (size_t i = 0; i < count; i++)
		put_segment(writer, segments[i]);
}

static enum table_outcome outcome_of(struct module *module)
{
	if (module->is_kernel && module_why_unnamed(module) == GAP_KERNEL_HIDDEN)
		return OUTCOME_HIDDEN;
	if (module->kind != MODULE_FILE && module->kind != MODULE_VDSO)
		return OUTCOME_UNKNOWN;
	enum find_result result = module_find_result(module);
	return result == FIND_OK	? OUTCOME_FOUND
	       : result == FIND_CHANGED ? OUTCOME_CHANGED
					: OUTCOME_MISSING;
}

void packed_add_outcome(struct packed_writer *writer, uint32_t id, uint64_t offset)
{
	struct module *module = profile_module(writer->profile, id);
	struct written_module *written = packed_add_module_entry(writer, id);
	if (!written || written->has_outcome)
		return;
	written->has_outcome = true;
	enum table_outcome outcome = outcome_of(module);
	written->build_id =
		outcome == OUTCOME_FOUND ? *module_build_id(module) : module->identity.build_id;
	struct linked_address place = module_linked_address(module, offset);
	put_number(writer, place.is_fixed ? PACKED_OUTCOME_FIXED : 0);
	put_number(writer, written->number - 1);
	put_string(writer, packed_word(WORDS_OF_OUTCOMES, outcome));
	put_build_id(writer, &written->build_id);
	put_number(writer, place.base);
	put_segments(writer, module, offset, place);
	end_entry(writer, ENTRY_OUTCOME);
}
