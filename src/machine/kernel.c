#include "machine/kernel.h"

#include <sys/utsname.h>
#include <time.h>

struct kernel *kernel_new(struct modules *modules, const struct origin *origin, int32_t machine)
{
	struct kernel *kernel = NEW(struct kernel);
	if (!kernel || !vec_push(&modules->kernels, kernel)) {
		free(kernel);
		return NULL;
	}
	*kernel = (struct kernel){ .modules = modules, .origin = origin, .machine = machine };
	return kernel;
}

void kernel_free(struct kernel *kernel)
{
	if (kernel->owns_symbols)
		kallsyms_free(kernel->symbols);
	free(kernel);
}

void kernel_note_image(struct kernel *kernel, struct module *image, const struct map *map)
{
	if (kernel->image)
		return;
	kernel->image = image;
	kernel->reference_address = map->start - map->offset;
	kernel->image_size = map->size;
}

struct unspool_error *kernel_read_kallsyms(const char *path, struct kallsyms **out)
{
	CLEANUP(text_free) struct text text = { 0 };
	int failure = file_read_any(path, &text);
	if (failure)
		return error_system(failure, "%s", path);
	*out = kallsyms_parse(&text);
	if (!*out)
		return error_new(UNSPOOL_ERROR_INPUT,
				 "%s: has no line of the form ADDRESS TYPE NAME with an address "
				 "other than 0; copy /proc/kallsyms as root",
				 path);
	return NULL;
}

// Takes over `path`, which may be NULL.
static struct kallsyms *read_symbols(char *path)
{
	CLEANUP(text_free) struct text text = { 0 };
	bool is_read = path && file_read(path, &text) == 0;
	free(path);
	return is_read ? kallsyms_parse(&text) : NULL;
}

static struct kallsyms *read_running_symbols(void)
{
	return read_symbols(memory_copy_string("/proc/kallsyms"));
}

uint64_t kernel_boot_time(void)
{
	struct timespec now, uptime;
	clock_gettime(CLOCK_REALTIME, &now);
	clock_gettime(CLOCK_BOOTTIME, &uptime);
	return (now.tv_sec - uptime.tv_sec) * NS_PER_SECOND + now.tv_nsec - uptime.tv_nsec;
}

bool kernel_is_on_this_machine(const struct kernel *kernel)
{
	struct utsname host;
	return kernel->machine == MACHINE_HOST && uname(&host) == 0 &&
	       same_string(kernel->origin->hostname, host.nodename);
}

static struct build_id running_build_id(void)
{
	CLEANUP(text_free) struct text notes = { 0 };
	if (file_read("/sys/kernel/notes", &notes) != 0)
		return (struct build_id){ 0 };
	return elf_build_id_in_notes(cursor_over(text_bytes(&notes), false));
}

// A recording that was never finished says no more of its kernel than where its code was.
static bool has_running_layout(const struct kernel *kernel)
{
	if (!kernel->image || !kernel->image->reference)
		return false;
	struct kallsyms *running = read_running_symbols();
	uint64_t start = running ? kallsyms_address_of(running, kernel->image->reference) : 0;
	bool is_same = start == kernel->reference_address &&
		       kallsyms_address_of(running, "_etext") - start == kernel->image_size;
	kallsyms_free(running);
	return is_same;
}

static bool compare_with_running(const struct kernel *kernel)
{
	const struct origin *origin = kernel->origin;
	struct utsname host;
	if (kernel->machine != MACHINE_HOST || origin->is_freebsd || uname(&host) != 0)
		return false;
	struct build_id running = running_build_id();
	if (kernel->image && kernel->image->identity.build_id.size && running.size)
		return build_id_matches(&kernel->image->identity.build_id, &running);
	if (origin->kernel_release)
		return same_string(origin->kernel_release, host.release) &&
		       kernel_is_on_this_machine(kernel);
	return has_running_layout(kernel);
}

bool kernel_is_running(struct kernel *kernel)
{
	if (once_begin(&kernel->running_once)) {
		kernel->is_running = compare_with_running(kernel);
		once_end(&kernel->running_once);
	}
	return kernel->is_running;
}

static struct kallsyms *find_own_symbols(struct kernel *kernel)
{
	const struct origin *origin = kernel->origin;
	struct kallsyms *symbols = NULL;
	if (origin->kallsyms.size) {
		struct text copy = { 0 };
		text_add(&copy, origin->kallsyms.at, origin->kallsyms.size);
		symbols = kallsyms_parse(&copy);
	}
	if (!symbols && origin->kcore_folder)
		symbols = read_symbols(memory_format("%s/kallsyms", origin->kcore_folder));
	if (!symbols && kernel->image)
		symbols = read_symbols(
			finder_cache_path(&kernel->image->identity.build_id, "kallsyms"));
	if (!symbols && kernel_is_running(kernel))
		kernel->is_hidden = !(symbols = read_running_symbols());
	return symbols;
}

const struct kallsyms *kernel_symbols(struct kernel *kernel)
{
	if (!once_begin(&kernel->symbols_once))
		return kernel->symbols;
	if (kernel->machine == MACHINE_HOST) {
		kernel->owns_symbols = !kernel->modules->given_kallsyms;
		kernel->symbols = kernel->owns_symbols ? find_own_symbols(kernel)
						       : kernel->modules->given_kallsyms;
	}
	if (kernel->symbols && kernel->image && kernel->image->reference)
		kernel->listed_reference =
			kallsyms_address_of(kernel->symbols, kernel->image->reference);
	once_end(&kernel->symbols_once);
	return kernel->symbols;
}

// The list says "snd_pcm" for "/lib/modules/.../snd-pcm.ko.xz", or for "[snd_pcm]".
static bool is_module_named(const struct module *module, const char *name)
{
	const char *file = base_name(module->path) + (module->path[0] == '[');
	for (; *name; name++, file++)
		if (*name != *file && !(*name == '_' && *file == '-'))
			return false;
	return !*file || *file == '.' || *file == ']';
}

bool kernel_find_symbol(struct module *module, enum symbol_kind kind, uint64_t offset,
			struct symbol *symbol)
{
	struct kernel *kernel = module->kernel;
	const struct kallsyms *symbols = kernel_symbols(kernel);
	bool is_image = module->kind == MODULE_KERNEL_IMAGE;
	uint64_t base = module->load_address;
	// A list from another boot has the image at another address, but in one piece.
	if (is_image && module->reference)
		base = kernel->listed_reference ? kernel->listed_reference
						: kernel->reference_address;
	const char *owner;
	if (!symbols || !kallsyms_find(symbols, kind, base + offset, symbol, &owner))
		return false;
	symbol->start -= base;
	symbol->end -= base;
	// With no reference, the image's map covers all of the kernel, modules included.
	if (is_image)
		return !owner || !module->reference;
	bool is_same_boot =
		!kernel->listed_reference || kernel->listed_reference == kernel->reference_address;
	return is_same_boot && owner && is_module_named(module, owner);
}
