// Finding a list of a kernel's symbols that can be trusted, and looking up in it.
#include "base/limits.h"
#include "machine/kernel/kernel.h"

struct unspool_error *kernel_read_kallsyms(const char *path, struct kallsyms **out)
{
	CLEANUP(text_free) struct text text = { 0 };
	int failure = file_read_any(path, &text);
	if (failure)
		return error_system(failure, "%s", path);
	*out = kallsyms_parse(text_bytes(&text));
	if (!*out)
		return error_new(UNSPOOL_ERROR_INPUT,
				 "%s: has no line of the form ADDRESS TYPE NAME with an address "
				 "other than 0; copy /proc/kallsyms as root",
				 path);
	return NULL;
}

// Takes over `path`, which may be NULL.
static struct kallsyms *read_symbols(const struct kernel *kernel, char *path)
{
	CLEANUP(text_free) struct text text = { 0 };
	bool is_read = path && finder_read_text(kernel->modules->finder, path, &text);
	free(path);
	return is_read ? kallsyms_parse(text_bytes(&text)) : NULL;
}

static const char *reference_of(const struct kernel *kernel)
{
	return kernel->image ? kernel->image->reference : NULL;
}

static bool is_same_boot(const struct kernel *kernel, const struct kernel_list *list)
{
	const struct origin *origin = kernel->origin;
	if (list->reference && list->reference != kernel->reference_address)
		return false;
	if (list->source != LIST_RUNNING)
		return list->source == LIST_VOUCHED || list->reference;
	return list->reference ? !origin->finished || origin->finished >= kernel_boot_time()
			       : kernel_is_this_boot(kernel);
}

// `symbols` may be NULL. True if it is not.
static bool use(const struct kernel *kernel, struct kernel_list *list, struct kallsyms *symbols,
		enum list_source source)
{
	if (!symbols)
		return false;
	list->symbols = symbols;
	list->owns_symbols = source != LIST_RUNNING;
	list->source = source;
	list->reference =
		reference_of(kernel) ? kallsyms_address_of(symbols, reference_of(kernel)) : 0;
	list->is_same_boot = is_same_boot(kernel, list);
	return true;
}

// A list has no build id, so all that we can check is the size of the image.
static bool is_right_size(const struct kernel *kernel, const struct kallsyms *symbols,
			  const char *name)
{
	if (!reference_of(kernel) ||
	    kernel_fits(kernel, (struct landmarks){
					kallsyms_address_of(symbols, reference_of(kernel)),
					kallsyms_address_of(symbols, "_etext"),
					kallsyms_address_of(symbols, "_edata"),
				}))
		return true;
	finder_note(kernel->modules->finder,
		    "%s is of another kernel than the recorded one, so it is not used", name);
	return false;
}

static bool use_given(const struct kernel *kernel, struct kernel_list *list)
{
	const struct modules *modules = kernel->modules;
	bool is_host = kernel->machine == MACHINE_HOST;
	struct kallsyms *given = is_host ? modules->given_kallsyms : modules->guest_kallsyms;
	if (kernel->machine > MACHINE_DEFAULT_GUEST || !given ||
	    !is_right_size(kernel, given,
			   is_host ? modules->options->kallsyms : modules->options->guestkallsyms))
		return false;
	use(kernel, list, given, LIST_VOUCHED);
	list->owns_symbols = false;
	return true;
}

static struct kallsyms *read_mounted(const struct kernel *kernel)
{
	AUTO_FREE char *path =
		kernel->root ? memory_format("%s/proc/kallsyms", kernel->root) : NULL;
	struct kallsyms *symbols = path ? read_symbols(kernel, memory_copy_string(path)) : NULL;
	if (!symbols || is_right_size(kernel, symbols, path))
		return symbols;
	kallsyms_free(symbols);
	return NULL;
}

static struct kallsyms *read_embedded(const struct kernel *kernel)
{
	const struct origin *origin = kernel->origin;
	if (origin->kallsyms.size > LIMIT_TEXT_FILE_SIZE) {
		finder_note_long_text(kernel->modules->finder,
				      "the recording's copy of /proc/kallsyms", "it");
		return NULL;
	}
	struct kallsyms *symbols = kallsyms_parse(origin->kallsyms);
	if (symbols || !origin->kcore_folder)
		return symbols;
	return read_symbols(kernel, memory_format("%s/kallsyms", origin->kcore_folder));
}

static bool use_live(const struct kernel *kernel, struct kernel_list *list)
{
	if (kernel->machine != MACHINE_HOST ||
	    !use(kernel, list, kernel->origin->live_kallsyms, LIST_VOUCHED))
		return false;
	list->owns_symbols = false;
	return true;
}

static bool use_vouched(const struct kernel *kernel, struct kernel_list *list)
{
	return use_given(kernel, list) || use_live(kernel, list) ||
	       use(kernel, list,
		   kernel->machine == MACHINE_HOST ? read_embedded(kernel) : read_mounted(kernel),
		   LIST_VOUCHED);
}

static bool use_perfs_copy(const struct kernel *kernel, struct kernel_list *list)
{
	return reference_of(kernel) &&
	       use(kernel, list,
		   read_symbols(kernel,
				finder_cache_path(&kernel->image->identity.build_id, "kallsyms")),
		   LIST_CACHED);
}

static bool use_own_cache(const struct kernel *kernel, struct kernel_list *list,
			  const struct build_id *id)
{
	struct kallsyms *symbols = kallsyms_cache_load(id);
	if (symbols && kallsyms_address_of(symbols, reference_of(kernel)))
		return use(kernel, list, symbols, LIST_CACHED);
	kallsyms_free(symbols);
	return false;
}

static bool use_image_alone(struct kernel *kernel, struct kernel_list *list)
{
	bool is_running = kernel_is_running(kernel);
	struct build_id id =
		is_running ? kernel_running_build_id(NULL) : kernel->image->identity.build_id;
	return use_own_cache(kernel, list, &id) ||
	       (is_running && use(kernel, list, running_code(&kernel->running), LIST_RUNNING)) ||
	       use_perfs_copy(kernel, list);
}

static const struct kernel_list *code_list(struct kernel *kernel)
{
	struct kernel_list *list = &kernel->code_list;
	if (!once_begin(&list->once))
		return list;
	if (!use_vouched(kernel, list) &&
	    !(reference_of(kernel) && use_image_alone(kernel, list)) &&
	    kernel_is_on_this_machine(kernel) && !kernel_is_running(kernel))
		finder_note(kernel->modules->finder,
			    "the kernel has changed since the recording, so /proc/kallsyms is not "
			    "used; --kallsyms or --vmlinux can give the one that ran");
	once_end(&list->once);
	// Nobody need wait for this.
	if (list->source == LIST_RUNNING) {
		struct build_id id = kernel_running_build_id(NULL);
		kallsyms_cache_store(list->symbols, &id);
	}
	return list;
}

static const struct kernel_list *whole_list(struct kernel *kernel)
{
	struct kernel_list *list = &kernel->whole_list;
	if (code_list(kernel)->symbols && kernel->code_list.source == LIST_VOUCHED)
		return &kernel->code_list;
	if (once_begin(&list->once)) {
		if (!kernel_is_running(kernel) ||
		    !use(kernel, list, running_whole(&kernel->running), LIST_RUNNING))
			use_perfs_copy(kernel, list);
		once_end(&list->once);
	}
	return list;
}

const struct kernel_list *kernel_list_for(const struct module *module)
{
	return module->reference ? code_list(module->kernel) : whole_list(module->kernel);
}

// Modules come and go, so being of the same boot is not enough.
static bool has_module_as_recorded(const struct kernel_list *list, struct module *module)
{
	if (list->source == LIST_VOUCHED)
		return true;
	if (once_begin(&module->listed_once)) {
		const struct build_id *recorded = &module->identity.build_id;
		struct build_id loaded = list->source == LIST_RUNNING && recorded->size
						 ? kernel_running_build_id(module)
						 : (struct build_id){ 0 };
		module->is_listed =
			kallsyms_module_starts_at(list->symbols, module->load_address) &&
			(!loaded.size || build_id_matches(recorded, &loaded));
		once_end(&module->listed_once);
	}
	return module->is_listed;
}

static bool find_in_list(const struct kernel_list *list, struct module *module,
			 enum symbol_kind kind, uint64_t offset, struct symbol *symbol)
{
	uint64_t base = module->load_address;
	// A list from another boot has the image at another address, but in one piece.
	if (module->reference)
		base = list->reference ? list->reference : module->kernel->reference_address;
	const char *owner;
	if (!list->symbols || (!list->is_same_boot && !(module->reference && list->reference)) ||
	    !kallsyms_find(list->symbols, kind, base + offset, symbol, &owner))
		return false;
	symbol->start -= base;
	symbol->end -= base;
	// With no reference, the image's map covers all of the kernel, modules included.
	if (module->kind == MODULE_KERNEL_IMAGE)
		return !owner || !module->reference;
	return same_string(owner, kernel_module_name(module).text) &&
	       has_module_as_recorded(list, module);
}

bool kernel_find_symbol(struct module *module, enum symbol_kind kind, uint64_t offset,
			struct symbol *symbol)
{
	const struct kernel_list *list = kernel_list_for(module);
	if (find_in_list(list, module, kind, offset, symbol))
		return true;
	bool is_past_code = module->reference && list->symbols &&
			    list->reference + offset >= kallsyms_last_address(list->symbols);
	return is_past_code &&
	       find_in_list(whole_list(module->kernel), module, kind, offset, symbol);
}
