// From what a bundle's files say to a sideband. No module's file is opened until the trace leads
// into it: cr3 gives the process, the load log the module, and its build id the file.
#include "pt/bundle/bundle.h"

// The process that holds the images which the user gave. No real one has this number.
#define IMAGES_PID INT32_MIN

static bool apply(struct trace *trace, const struct event *event)
{
	return system_apply(trace->sideband.system, event) &&
	       sideband_note(&trace->sideband, event);
}

static bool name_process(struct trace *trace, int32_t pid, const char *name)
{
	struct event event;
	event_start(&event, EVENT_NAME);
	event.pid = event.tid = pid;
	event.name.name = name;
	event.name.scope = NAME_COMM;
	return apply(trace, &event);
}

static bool add_map(struct trace *trace, int32_t pid, struct map map)
{
	struct event event;
	event_start(&event, EVENT_MAP);
	event.pid = event.tid = pid;
	event.map = map;
	return apply(trace, &event);
}

// The finder takes a recorded path to count from the root.
static const char *whole_path(struct bundle *bundle, const char *path)
{
	AUTO_FREE char *whole = *path == '/' ? NULL : realpath(path, NULL);
	return whole ? strings_intern(&bundle->input->strings, whole) : path;
}

static bool add_load(struct bundle *bundle, struct trace *trace, const struct loaded_module *load)
{
	struct file_identity identity = { load->build_id };
	const char *listed = bundle_listed_path(bundle, &load->build_id);
	struct map map = { .start = load->start,
			   .size = load->end - load->start,
			   .offset = load->start - load->bias,
			   .path = listed ? whole_path(bundle, listed) : load->name,
			   .identity = &identity };
	if (!map.path || !add_map(trace, load->pid, map))
		return false;
	struct traced_thread *thread = sideband_thread(&trace->sideband, load->pid, load->pid);
	if (!thread)
		return false;
	thread->program->maps_by_bias = true;
	// Its name on the traced machine says nothing about a file of that name here.
	struct module *module =
		program_find(thread->program, thread->program->versions.count - 1, map.start)
			->module;
	if (!load->build_id.size && once_begin(&module->binary_once)) {
		module->found = FIND_MISSING;
		once_end(&module->binary_once);
	}
	bool is_program = starts_with(load->name, "<application>") || !strstr(load->name, ".so");
	return thread->comm || !is_program || starts_with(load->name, "<vDSO>") ||
	       name_process(trace, load->pid, base_name(map.path));
}

// It needs no checking and need not be ELF, so the finder is not asked to look for it.
static bool add_image(struct trace *trace, const struct image *image)
{
	struct system *system = trace->sideband.system;
	struct map map = { .start = image->address,
			   .size = image->size,
			   .offset = image->offset,
			   .path = image->path };
	struct module *module = modules_for_map(system->modules, system->machines.at[0].kernel,
						IMAGES_PID, 0, &map);
	struct mapping mapping = { map.start, saturating_add(map.start, map.size), map.offset,
				   module };
	if (!module ||
	    !vec_push(&trace->code.images, (struct raw_image){ module, image->file.bytes }))
		return false;
	module->is_kernel = image->is_kernel;
	if (once_begin(&module->binary_once)) {
		unspool_error_free(
			finder_open_path(system->modules->finder, image->path, &module->binary));
		once_end(&module->binary_once);
	}
	return space_map(&system->spaces, &trace->sideband.everywhere->versions.at->space, mapping);
}

static int by_cr3_and_time(const void *first, const void *second)
{
	const struct zircon_process *a = first, *b = second;
	int order = COMPARE(a->cr3 & CR3_PAGE_MASK, b->cr3 & CR3_PAGE_MASK);
	return order			  ? order
	       : a->created != b->created ? COMPARE(a->created, b->created)
					  : COMPARE(a->pid, b->pid);
}

static bool add_owners(struct bundle *bundle, struct trace *trace)
{
	struct sideband *sideband = &trace->sideband;
	vec_sort(&bundle->processes, by_cr3_and_time);
	vec_for_each(process, &bundle->processes) {
		if (process->cr3 == CR3_UNKNOWN)
			continue;
		struct cr3_owner owner = { process->cr3 & CR3_PAGE_MASK, process->exited,
					   sideband_thread(sideband, process->pid, process->pid) };
		struct cr3_owner *before =
			sideband->owners.count ? vec_last(&sideband->owners) : NULL;
		if (before && before->cr3 == owner.cr3) // its exit may have gone unrecorded
			before->until = MIN(before->until, process->created);
		if (!owner.thread || !vec_push(&sideband->owners, owner))
			return false;
	}
	return true;
}

// A trace with no cr3 can still be followed if there is only one process that it can be of.
static void choose_default_thread(struct bundle *bundle, struct sideband *sideband)
{
	struct traced_thread *unknown = sideband->threads.at[0];
	if (sideband->owners.count == 1)
		sideband->default_thread = sideband->owners.at->thread;
	else if (!sideband->owners.count && sideband->threads.count == 2)
		sideband->default_thread = sideband->threads.at[1];
	else if (sideband->threads.count == 1 && bundle->images.count)
		unknown->comm = base_name(bundle->images.at->path);
}

static bool add_kernel_owner(struct bundle *bundle, struct trace *trace)
{
	struct sideband *sideband = &trace->sideband;
	if (bundle->kernel_cr3 == CR3_UNKNOWN)
		return true;
	trace->kernel_cr3 = bundle->kernel_cr3 & CR3_PAGE_MASK;
	trace->kernel_thread =
		name_process(trace, 0, "kernel") ? sideband_thread(sideband, 0, 0) : NULL;
	return trace->kernel_thread;
}

struct unspool_error *bundle_fill(struct input *input, struct trace *trace)
{
	struct bundle *bundle = input->reader;
	trace->setup = bundle->setup;
	vec_for_each(file, &bundle->traces) {
		TRY_ALLOC(
			streams_add_file(&trace->streams, file->id, file->path, file->file.bytes));
		trace->stored_size += file->stored_size;
	}
	vec_for_each(image, &bundle->images)
		TRY_ALLOC(add_image(trace, image));
	vec_for_each(process, &bundle->processes)
		TRY_ALLOC(!process->name || process->cr3 == CR3_UNKNOWN ||
			  name_process(trace, process->pid, process->name));
	vec_for_each(load, &bundle->loads)
		TRY_ALLOC(!load->name || load->start >= load->end || load->pid <= 0 ||
			  add_load(bundle, trace, load));
	TRY_ALLOC(add_owners(bundle, trace));
	choose_default_thread(bundle, &trace->sideband);
	TRY_ALLOC(add_kernel_owner(bundle, trace));
	return NULL;
}
