#include "machine/kernel/kernel.h"

#include <sys/utsname.h>

#include "os/proc.h"

// No image is this large, so a map of it that is has no measured end.
#define LARGEST_IMAGE (256 * MIB)
// Between the recording's clock and CLOCK_MONOTONIC.
#define CLOCK_SLACK (60 * NS_PER_SECOND)
// Files get the time of the kernel's last tick.
#define FILE_TIME_GRAIN (NS_PER_SECOND / 100)

struct kernel *kernel_new(struct modules *modules, const struct origin *origin, int32_t machine)
{
	struct kernel *kernel = NEW(struct kernel);
	if (!kernel || !vec_push(&modules->kernels, kernel)) {
		free(kernel);
		return NULL;
	}
	kernel->modules = modules;
	kernel->origin = origin;
	kernel->machine = machine;
	kernel->unmapped = (struct module){ .kind = MODULE_KERNEL_IMAGE,
					    .is_kernel = true,
					    .path = "",
					    .kernel = kernel,
					    .modules = modules };
	if (machine > MACHINE_DEFAULT_GUEST && modules->options->guestmount)
		kernel->root = arena_format(&modules->arena, "%s/%d", modules->options->guestmount,
					    (int)machine);
	return kernel;
}

void kernel_free(struct kernel *kernel)
{
	if (kernel->code_list.owns_symbols)
		kallsyms_free(kernel->code_list.symbols);
	if (kernel->whole_list.owns_symbols)
		kallsyms_free(kernel->whole_list.symbols);
	running_free(&kernel->running);
	free(kernel);
}

void kernel_note_image(struct kernel *kernel, struct module *image, const struct map *map)
{
	if (kernel->image || map->is_fallback)
		return;
	kernel->image = image;
	kernel->reference_address = map->start - map->offset;
	kernel->image_end = map->start + map->size;
	kernel->has_exact_end = map->size < LARGEST_IMAGE;
}

// Before 2019 perf let the image reach to the first module.
void kernel_note_module(struct kernel *kernel, const struct module *module)
{
	if (module->load_address == kernel->image_end)
		kernel->has_exact_end = false;
}

bool kernel_fits(const struct kernel *kernel, struct landmarks landmarks)
{
	if (!kernel->image || !kernel->image->reference || !landmarks.reference)
		return true;
	uint64_t slide = kernel->reference_address - landmarks.reference;
	// Relocation moves an image by whole pages. Whether perf takes the end of the code or of
	// the data depends on its version.
	return slide % SMALLEST_PAGE == 0 && (!kernel->has_exact_end || !landmarks.text_end ||
					      landmarks.text_end + slide == kernel->image_end ||
					      landmarks.data_end + slide == kernel->image_end);
}

uint64_t kernel_boot_time(void)
{
	return time_by(CLOCK_REALTIME) - kernel_time_by(CLOCK_BOOTTIME);
}

bool kernel_is_on_this_machine(const struct kernel *kernel)
{
	struct utsname host;
	return kernel->machine == MACHINE_HOST && uname(&host) == 0 &&
	       same_string(kernel->origin->hostname, host.nodename);
}

// The file's times alone would pass a copy of an earlier boot's recording. But the recording's own
// clock starts at boot too, and has to agree with them.
bool kernel_is_this_boot(const struct kernel *kernel)
{
	const struct origin *origin = kernel->origin;
	uint64_t now = time_by(CLOCK_REALTIME),
		 finished = origin->finished ? origin->finished : now;
	uint64_t began = origin->began ? origin->began : finished;
	uint64_t mapped = now - kernel_time_by(CLOCK_MONOTONIC) + kernel->first_map_time;
	return kernel_is_on_this_machine(kernel) && finished >= kernel_boot_time() &&
	       (!kernel->first_map_time ||
		(mapped + CLOCK_SLACK >= began && mapped <= finished + CLOCK_SLACK));
}

// The clocks may disagree by much, but a recording's file is made before any of its events.
uint64_t kernel_moment_before(const struct kernel *kernel, uint64_t time)
{
	const struct origin *origin = kernel->origin;
	if (!time || !kernel_is_this_boot(kernel))
		return 0;
	uint64_t moment = time_by(CLOCK_REALTIME) - kernel_time_by(CLOCK_MONOTONIC) + time;
	if (origin->began && moment >= origin->began && moment <= origin->finished)
		return origin->began;
	// The file is a copy, or a pipe.
	return (origin->began ? MIN(moment, origin->began) : moment) - CLOCK_SLACK;
}

// The file was last written after its last event, and a copy of it later still.
uint64_t kernel_moment_after(const struct kernel *kernel, uint64_t time)
{
	uint64_t finished = kernel->origin->finished;
	uint64_t span =
		kernel->latest_time - MIN(MAX(time, kernel->earliest_time), kernel->latest_time);
	span -= span / CLOCK_DRIFT_DIVISOR;
	// Archives keep only whole seconds.
	uint64_t slack = finished % NS_PER_SECOND ? FILE_TIME_GRAIN : NS_PER_SECOND;
	return span < finished ? finished - span + slack : UINT64_MAX;
}

// With guests, or several recordings, such an address could be of any kernel.
struct module *kernel_unmapped_image(const struct modules *modules, uint64_t address,
				     uint64_t *base)
{
	struct kernel *kernel = modules->kernels.count == 1 ? modules->kernels.at[0] : NULL;
	if (!kernel || kernel->origin->has_resolved_stacks || kernel->origin->is_freebsd)
		return NULL;
	*base = kernel->image ? kernel->reference_address : 0;
	if (!kernel->image)
		return &kernel->unmapped;
	// The map ends before the code that ran at boot, which is on the first CPU's idle stack.
	return kernel->image->reference && address - *base < LARGEST_IMAGE ? kernel->image : NULL;
}

bool kernel_any_is_hidden(const struct modules *modules)
{
	vec_for_each(kernel, &modules->kernels)
		if (!(*kernel)->image || (*kernel)->running.is_hidden)
			return true;
	return false;
}

struct module_name kernel_module_name(const struct module *module)
{
	struct module_name name = { 0 };
	const char *file = base_name(module->path) + (module->path[0] == '[');
	for (size_t i = 0; i + 1 < sizeof name.text && !strchr(".]", file[i]); i++)
		name.text[i] = file[i] == '-' ? '_' : file[i];
	return name;
}

struct build_id kernel_running_build_id(const struct module *module)
{
	CLEANUP(text_free) struct text notes = { 0 };
	AUTO_FREE char *path = module ? memory_format("/sys/module/%s/notes/.note.gnu.build-id",
						      kernel_module_name(module).text)
				      : memory_copy_string("/sys/kernel/notes");
	if (!path || file_read(path, &notes) != 0)
		return (struct build_id){ 0 };
	return elf_build_id_in_notes(cursor_over(text_bytes(&notes), false));
}

static bool has_layout_of(const struct kernel *kernel, const struct kallsyms *list, const char *end)
{
	return list &&
	       kallsyms_address_of(list, kernel->image->reference) == kernel->reference_address &&
	       kallsyms_address_of(list, end) == kernel->image_end;
}

static bool compare_with_running(struct kernel *kernel)
{
	const struct origin *origin = kernel->origin;
	struct utsname host;
	if (kernel->machine != MACHINE_HOST || origin->is_freebsd || uname(&host) != 0)
		return false;
	struct build_id running = kernel_running_build_id(NULL);
	if (kernel->image && kernel->image->identity.build_id.size && running.size)
		return build_id_matches(&kernel->image->identity.build_id, &running);
	bool is_since_boot = !origin->finished || origin->finished >= kernel_boot_time();
	bool is_like_ours = same_string(origin->kernel_release, host.release) &&
			    kernel_is_on_this_machine(kernel);
	if (origin->kernel_release && (!is_like_ours || is_since_boot))
		return is_like_ours;
	// A kernel may be rebuilt under the same release, and a recording that was never finished
	// says no more of its kernel than where its code was.
	return kernel->image && kernel->image->reference &&
	       (has_layout_of(kernel, running_code(&kernel->running), "_etext") ||
		has_layout_of(kernel, running_whole(&kernel->running), "_edata"));
}

bool kernel_is_running(struct kernel *kernel)
{
	if (once_begin(&kernel->running_once)) {
		kernel->is_running = compare_with_running(kernel);
		once_end(&kernel->running_once);
	}
	return kernel->is_running;
}
