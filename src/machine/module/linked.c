#include "machine/module/linked.h"

#include "symbolize/packed_names.h"

static struct linked_address packed_place(const struct packed_module *packed, uint64_t offset)
{
	uint64_t address;
	if (packed_address_of(packed, offset, &address))
		return (struct linked_address){ address, packed->base, packed->is_fixed };
	return (struct linked_address){ offset };
}

struct linked_address module_linked_address(struct module *module, uint64_t offset)
{
	if (module->packed && !packed_awaits_file(module->packed))
		return packed_place(module->packed, offset);
	uint64_t address;
	const struct binary *binary = module_address_of(module, offset, &address);
	if (!binary)
		return (struct linked_address){ offset };
	const struct elf_segment *first = elf_find_segment(binary_elf(binary), PT_LOAD);
	return (struct linked_address){ address, first ? first->address : 0,
					binary_elf(binary)->type == ET_EXEC };
}
