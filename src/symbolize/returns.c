#include "symbolize/returns.h"

#include "unwind/rows.h"

#define MAX_RETURNS_SEEN 200
// A chain through code without frame pointers has some stray words even in the right file.
#define MIN_RETURNS_ASTRAY 3

// Such a word tends to point to a function, and runtimes make up returns to just after the start of
// one.
static bool is_at_function(struct binary *binary, uint64_t address)
{
	struct fde fde;
	struct symbol symbol;
	return binary_is_in_plt(binary, address) ||
	       (binary_find_fde(binary, address, &fde) && address - fde.start <= 1) ||
	       (binary_symbol_at(binary, SYMBOLS_OF_CODE, address, &symbol) &&
		address - symbol.start <= 1);
}

static void count_return(struct module *module, uint64_t offset)
{
	struct site site = { .is_return = true };
	site.binary = module_address_of(module, offset, &site.pc);
	enum arch arch = site.binary ? binary_elf(site.binary)->arch : ARCH_UNKNOWN;
	// An offset does not tell ARM code from Thumb.
	site.cpu = site.binary && arch != ARCH_ARM ? cpu_of(arch) : NULL;
	if (!site.cpu || !site_code_at(&site, site.pc - 1).size)
		return;
	uint64_t target;
	if (call_before(&site, &target) != FLOW_NOWHERE)
		module->returns_after_calls++;
	else if (!is_at_function(site.binary, site.pc) && !is_synthetic_return_site(&site))
		module->returns_astray++;
}

void returns_weigh(struct module *module, uint64_t offset, unsigned flags)
{
	// Only a map with an inode is sure to be as the kernel made it.
	if (module->returns_seen >= MAX_RETURNS_SEEN || !(flags & FRAME_RETURN) ||
	    !module->identity.inode)
		return;
	if (!module->returns_seen++ && !module_is_unproven(module)) {
		module->returns_seen = MAX_RETURNS_SEEN;
		return;
	}
	count_return(module, offset);
	module->is_refuted = module->returns_astray >= MIN_RETURNS_ASTRAY &&
			     module->returns_astray > 2 * module->returns_after_calls;
}
