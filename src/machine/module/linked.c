#include "machine/module/linked.h"

static struct linked_address linked_by_table(const struct table_module *table, uint64_t offset)
{
	uint64_t address;
	if (table_module_address_of(table, offset, &address))
		return (struct linked_address){ address, table->base, table->is_fixed };
	return (struct linked_address){ offset };
}

struct linked_address module_linked_address(struct module *module, uint64_t offset)
{
	if (module->table && !table_module_awaits_file(module->table))
		return linked_by_table(module->table, offset);
	uint64_t address;
	const struct binary *binary = module_address_of(module, offset, &address);
	if (!binary)
		return (struct linked_address){ offset };
	const struct elf_segment *first = elf_find_segment(binary_elf(binary), PT_LOAD);
	return (struct linked_address){ address, first ? first->address : 0,
					binary_elf(binary)->type == ET_EXEC };
}

bool module_file_offset(struct module *module, uint64_t offset, uint64_t *file_offset)
{
	*file_offset = offset;
	if (!module->table || !module->table->is_relative)
		return true;
	uint64_t address;
	const struct binary *binary = module_address_of(module, offset, &address);
	if (!binary)
		return false;
	vec_for_each(segment, &binary_elf(binary)->segments) {
		*file_offset = address - segment->address + segment->offset;
		if (segment->type == PT_LOAD && address - segment->address < segment->file_size)
			return true;
	}
	return false;
}

const struct build_id *module_build_id(struct module *module)
{
	const struct binary *binary = module->table ? NULL : module_binary(module);
	return binary ? &binary_elf(binary)->build_id : &module->identity.build_id;
}
