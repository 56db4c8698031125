// A kernel's ELF files: vmlinux, and the object files of its modules.
#include "machine/kernel/kernel.h"

// The linker script's symbols have no type, so the tables of functions leave them out.
static struct landmarks landmarks_in(struct binary *binary, const char *reference)
{
	struct elf_symbol_table table = elf_symbol_table(binary_elf(binary), SHT_SYMTAB);
	if (!table.count && binary_debug_elf(binary))
		table = elf_symbol_table(binary_debug_elf(binary), SHT_SYMTAB);
	struct landmarks landmarks = { 0 };
	struct elf_symbol symbol;
	for (size_t i = 0; elf_symbol_at(&table, i, &symbol); i++) {
		if (same_string(symbol.name, reference))
			landmarks.reference = symbol.value;
		else if (same_string(symbol.name, "_etext"))
			landmarks.text_end = symbol.value;
		else if (same_string(symbol.name, "_edata"))
			landmarks.data_end = symbol.value;
	}
	return landmarks;
}

// Offsets are addresses, and the recording does not say how far the kernel was moved. A list of the
// same boot does.
static bool place_without_reference(struct module *image, struct binary *binary)
{
	const struct kernel_list *list = kernel_list_for(image);
	uint64_t listed = list->symbols && list->is_same_boot
				  ? kallsyms_address_of(list->symbols, "_stext")
				  : 0;
	uint64_t linked = listed ? landmarks_in(binary, "_stext").reference : 0;
	image->base = linked ? linked - listed : 0;
	return linked;
}

static bool place_image(struct module *image, struct binary *binary, bool is_given)
{
	struct finder *finder = image->modules->finder;
	const struct elf *elf = binary_elf(binary);
	const struct build_id *id = &image->identity.build_id;
	struct landmarks landmarks =
		image->reference ? landmarks_in(binary, image->reference) : (struct landmarks){ 0 };
	if (id->size && elf->build_id.size ? !build_id_matches(id, &elf->build_id)
					   : !kernel_fits(image->kernel, landmarks)) {
		finder_note(finder, "%s is another kernel than the recorded one, so it is not used",
			    elf->path);
		return false;
	}
	image->base = landmarks.reference;
	if (image->reference && !image->base)
		finder_note(finder, "%s has no symbol %s to place it by, so it is not used",
			    elf->path, image->reference);
	if (image->reference || place_without_reference(image, binary))
		return image->base || !image->reference;
	if (is_given)
		finder_note(finder,
			    "the recording does not say where its kernel was, so the names from %s "
			    "are right only if it was not relocated",
			    elf->path);
	return is_given;
}

// Where distributions and `make install` put it.
static struct binary *find_installed_image(const struct module *image, struct wanted_file wanted)
{
	static const struct {
		const char *before, *after; // the release
	} places[] = {
		{ "/boot/vmlinux-", "" },
		{ "/usr/lib/debug/boot/vmlinux-", "" },
		{ "/usr/lib/debug/boot/vmlinux-", ".debug" },
		{ "/usr/lib/debug/lib/modules/", "/vmlinux" },
		{ "/lib/modules/", "/build/vmlinux" },
	};
	const char *release = image->kernel->origin->kernel_release;
	struct binary *binary = NULL;
	wanted.is_local_only = true;
	for (size_t i = 0; !binary && i < (release ? ARRAY_SIZE(places) : 1); i++) {
		AUTO_FREE char *path = memory_format("%s%s%s", places[i].before,
						     release ? release : "", places[i].after);
		wanted.path = path ? path : "";
		finder_find(image->modules->finder, &wanted, &binary);
	}
	return binary;
}

// These files are large, and a list has the same names.
static bool is_worth_a_download(const struct module *module)
{
	return module->modules->detail & DETAIL_LINES || !kernel_list_for(module)->symbols;
}

static enum find_result find_image(struct module *image, struct wanted_file wanted)
{
	struct modules *modules = image->modules;
	int32_t machine = image->kernel->machine;
	struct binary *binary = machine == MACHINE_HOST		   ? modules->given_vmlinux
				: machine == MACHINE_DEFAULT_GUEST ? modules->guest_vmlinux
								   : NULL;
	enum find_result otherwise = binary ? FIND_CHANGED : FIND_MISSING;
	if (!binary || !place_image(image, binary, true)) {
		if (!wanted.build_id.size && kernel_is_running(image->kernel))
			wanted.build_id = kernel_running_build_id(NULL);
		wanted.needs_build_id = true;
		wanted.path = "vmlinux";
		binary = find_installed_image(image, wanted);
		if (!binary && wanted.build_id.size && is_worth_a_download(image))
			binary = finder_find_by_build_id(modules->finder, &wanted.build_id);
		if (!binary || !place_image(image, binary, false))
			return otherwise;
	}
	image->binary = binary;
	return FIND_OK;
}

static enum find_result find_module(struct module *module, struct wanted_file wanted)
{
	const struct unspool_open_opts *options = module->modules->options;
	struct finder *finder = module->modules->finder;
	if (!wanted.build_id.size && kernel_is_running(module->kernel))
		wanted.build_id = kernel_running_build_id(module);
	bool is_vouched_for =
		module->kernel->root || options->sysroot || (options->search && *options->search);
	wanted.needs_build_id = !is_vouched_for;
	// perf gives only the name of a module whose file it did not find.
	AUTO_FREE char *file = memory_format("/lib/modules/%s.ko", kernel_module_name(module).text);
	wanted.path = file && module->path[0] == '[' ? file : module->path;
	wanted.is_local_only = true;
	enum find_result found = finder_find(finder, &wanted, &module->binary);
	wanted.is_local_only = false;
	if (found != FIND_OK && wanted.build_id.size && is_worth_a_download(module))
		found = finder_find(finder, &wanted, &module->binary);
	return found;
}

enum find_result kernel_find_file(struct module *module)
{
	struct wanted_file wanted = {
		.root = module->kernel->root,
		.build_id = module->identity.build_id,
	};
	return module->kind == MODULE_KERNEL_IMAGE ? find_image(module, wanted)
						   : find_module(module, wanted);
}

// A module's code lies at its start, section after section. Where the kernel puts the rest depends
// on its version, and so does the size of the stubs that it adds on most CPUs but x86.
static bool is_placed_for_certain(const struct elf *elf, uint64_t address)
{
	vec_for_each(section, &elf->sections) {
		if (!(section->flags & SHF_EXECINSTR) || starts_with(section->name, ".init"))
			continue;
		if (ends_with(section->name, ".plt") || same_string(section->name, ".stubs") ||
		    same_string(section->name, ".text.ftrace_trampoline"))
			return false;
		if (address - section->address < section->size)
			return true;
	}
	return false;
}

bool kernel_address_of(const struct module *module, uint64_t offset, uint64_t *address)
{
	const struct elf *elf = binary_elf(module->binary);
	*address = module->base + offset;
	return module->kind == MODULE_KERNEL_IMAGE ||
	       (elf->type == ET_REL && is_placed_for_certain(elf, *address));
}
