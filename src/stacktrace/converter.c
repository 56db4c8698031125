#include "stacktrace/converter.h"

#include <inttypes.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/sorted.h"
#include "binary/live_process.h"
#include "machine/sweep.h"

// A process's maps are read again whenever a stack leaves them. After this many times, the wait
// before the next is so long that reading takes at most one part in PROC_WAIT_FACTOR.
#define FREE_PROC_READS 8
#define PROC_WAIT_FACTOR 50
#define MAX_FRAMES_OF_LOST_SAMPLE 2
#define MIN_EXITS_FOR_A_SWEEP 512
// A sweep goes over all processes, modules and mappings, so it waits for an exit for each so many.
#define ITEMS_PER_EXIT 64

// The recorder runs beside us, so this machine's vDSO and inodes are the capture's.
static void describe_this_machine(struct converter *converter)
{
	if (uname(&converter->host) != 0)
		return;
	converter->origin.hostname = converter->host.nodename;
	converter->origin.kernel_release = converter->host.release;
}

struct unspool_error *converter_new(const struct unspool_open_opts *files, bool is_big_endian,
				    struct converter **out)
{
	struct converter *converter = *out = NEW(struct converter);
	TRY_ALLOC(converter);
	converter->origin.big_endian = is_big_endian;
	converter->swap = is_big_endian != HOST_IS_BIG_ENDIAN;
	TRY(modules_init(&converter->modules, files));
	describe_this_machine(converter);
	TRY_ALLOC(converter->system = system_new(&converter->modules, &converter->origin));
	TRY_ALLOC(converter->unwinder = unwinder_new(&converter->origin));
	return NULL;
}

void converter_free(struct converter *converter)
{
	if (!converter)
		return;
	unwinder_free(converter->unwinder);
	system_free(converter->system);
	modules_free(&converter->modules);
	vec_free(&converter->frames);
	vec_free(&converter->processes);
	table_free(&converter->process_table);
	strings_free(&converter->comms);
	arena_free(&converter->arena);
	free(converter);
}

// Holds until the next call. NULL if memory ran out.
static struct sampled_process *process_of(struct converter *converter, int32_t pid)
{
	table_for_each_match(index, &converter->process_table, hash_u64(pid))
		if (converter->processes.at[index].pid == (uint32_t)pid)
			return &converter->processes.at[index];
	uint32_t index = table_push(&converter->process_table, hash_u64(pid), &converter->processes,
				    (struct sampled_process){ .pid = (uint32_t)pid });
	return index == NONE ? NULL : &converter->processes.at[index];
}

static struct event event_of(enum event_kind kind, int32_t pid)
{
	struct event event;
	event_start(&event, kind);
	event.pid = event.tid = pid;
	return event;
}

static bool is_alive(int32_t pid)
{
	char path[32];
	snprintf(path, sizeof path, "/proc/%" PRId32, pid);
	return access(path, F_OK) == 0;
}

static bool observe_map(struct converter *converter, struct sysprof_frame *frame)
{
	struct file_identity identity;
	struct event event = event_of(EVENT_MAP, frame->pid);
	event.map = sysprof_take_map(&frame->body, &identity);
	struct sampled_process *process = process_of(converter, frame->pid);
	if (!process || frame->body.failed)
		return process;
	process->has_recorded_maps = true;
	// The inodes of a capture that is replayed may be another machine's.
	if (identity.inode && !is_alive(frame->pid))
		identity.inode = 0;
	return system_apply(converter->system, &event);
}

// A thread gets a copy of the maps too, since nothing tells it from a process. It goes unused.
static bool observe_fork(struct converter *converter, struct sysprof_frame *frame)
{
	struct event event = event_of(EVENT_FORK, (int32_t)take_u32(&frame->body));
	const struct sampled_process *parent = process_of(converter, frame->pid);
	if (parent && parent->leader)
		parent = process_of(converter, parent->leader);
	if (!parent || frame->body.failed)
		return parent;
	const struct sampled_process inherited = *parent;
	struct sampled_process *child = process_of(converter, event.pid);
	if (!child)
		return false;
	child->comm = inherited.comm;
	child->has_recorded_maps = inherited.has_recorded_maps;
	child->is_stale = !inherited.has_recorded_maps;
	child->leader = 0;
	child->has_exited = false;
	event.fork.parent_pid = event.fork.parent_tid = (int32_t)inherited.pid;
	event.fork.was_running = false;
	return system_apply(converter->system, &event);
}

static const char *keep(struct converter *converter, struct bytes text)
{
	struct strings *strings = &converter->comms;
	uint32_t number =
		text.size ? strings_add_sized(strings, (const char *)text.at, text.size) : NONE;
	return number == NONE ? NULL : strings_at(strings, number);
}

static bool observe_process(struct converter *converter, struct sysprof_frame *frame)
{
	struct sampled_process *process = process_of(converter, frame->pid);
	if (!process)
		return false;
	struct bytes command = sysprof_take_field(&frame->body, frame->body.left);
	const uint8_t *space = command.size ? memchr(command.at, ' ', command.size) : NULL;
	command.size = space ? (size_t)(space - command.at) : command.size;
	const char *program = keep(converter, command);
	process->comm =
		program && (*program == '/' || *program == '.') ? base_name(program) : program;
	process->has_looked_for_name = process->has_exited = false;
	process->is_stale = process->proc_reads > 0;
	return true;
}

static void look_for_name(struct converter *converter, struct sampled_process *process)
{
	char path[32];
	CLEANUP(text_free) struct text name = { 0 };
	snprintf(path, sizeof path, "/proc/%" PRIu64 "/comm", process->pid);
	process->has_looked_for_name = true;
	if (!process->comm && file_read(path, &name) == 0 && name.size)
		process->comm = keep(converter, bytes_slice(text_bytes(&name), 0, name.size - 1));
}

static struct sampled_process *count_sample(struct converter *converter, int32_t pid, size_t frames)
{
	struct sampled_process *process = process_of(converter, pid);
	if (!process)
		return NULL;
	if (unlikely(!process->has_looked_for_name))
		look_for_name(converter, process);
	process->samples++;
	process->lost += frames <= MAX_FRAMES_OF_LOST_SAMPLE;
	process->most_frames = MAX(process->most_frames, frames);
	return process;
}

// Those with samples stay for the summary. The names of all that stay move to `comms`.
static bool forget_ended_processes(struct converter *converter, struct strings *comms)
{
	size_t count = converter->processes.count;
	converter->processes.count = 0;
	table_free(&converter->process_table);
	for (size_t i = 0; i < count; i++) {
		struct sampled_process process = converter->processes.at[i];
		if (process.has_exited && !process.samples &&
		    !system_has_thread(converter->system, MACHINE_HOST, (int32_t)process.pid))
			continue;
		if ((process.comm && !(process.comm = strings_intern(comms, process.comm))) ||
		    table_push(&converter->process_table, hash_u64((int32_t)process.pid),
			       &converter->processes, process) == NONE)
			return false;
	}
	return true;
}

static bool sweep(struct converter *converter)
{
	converter->exits_since_sweep = 0;
	unwinder_forget(converter->unwinder);
	memset(converter->methods, 0, sizeof converter->methods);
	struct strings comms = { 0 };
	bool is_done = forget_ended_processes(converter, &comms);
	strings_free(&converter->comms);
	converter->comms = comms;
	return is_done && system_sweep(converter->system);
}

static bool observe_exit(struct converter *converter, int32_t pid)
{
	struct event event = event_of(EVENT_EXIT, pid);
	event.exit.whole_process = true;
	struct sampled_process *process = process_of(converter, pid);
	if (!process || !system_apply(converter->system, &event))
		return false;
	process->has_exited = true;
	size_t due =
		MIN_EXITS_FOR_A_SWEEP + (converter->processes.count + converter->modules.all.count +
					 converter->system->spaces.node_count) /
						ITEMS_PER_EXIT;
	return ++converter->exits_since_sweep < due || sweep(converter);
}

bool converter_observe(struct converter *converter, struct sysprof_frame frame)
{
	switch (frame.type) {
	case SYSPROF_SAMPLE:
		return count_sample(converter, frame.pid, take_u16(&frame.body));
	case SYSPROF_MAP:
		return observe_map(converter, &frame);
	case SYSPROF_FORK:
		return observe_fork(converter, &frame);
	case SYSPROF_PROCESS:
		return observe_process(converter, &frame);
	case SYSPROF_EXIT:
		return observe_exit(converter, frame.pid);
	default:
		return true;
	}
}

// What the capture says of a process is of the right time, so /proc only fills its gaps.
static bool apply_live_maps(struct converter *converter, const struct live_process *live,
			    bool is_fallback)
{
	vec_for_each(map, &live->maps) {
		struct file_identity identity = { .device = map->device, .inode = map->inode };
		struct event event = event_of(EVENT_MAP, live->pid);
		event.map = (struct map){ .is_fallback = is_fallback,
					  .start = map->start,
					  .size = map->end - map->start,
					  .offset = map->offset,
					  .path = map->path,
					  .identity = &identity };
		if (map->is_code && !system_apply(converter->system, &event))
			return false;
	}
	return true;
}

// True if that may have added to its maps.
static bool read_proc(struct converter *converter, struct sampled_process *process)
{
	uint64_t start = time_by(CLOCK_MONOTONIC);
	if (!process->is_stale && process->proc_reads >= FREE_PROC_READS &&
	    start < process->next_proc_read)
		return false;
	CLEANUP(live_process_free) struct live_process live = { .pid = (int32_t)process->pid };
	bool is_read = live_process_update(&live) == 0 &&
		       apply_live_maps(converter, &live, process->has_recorded_maps);
	uint64_t end = time_by(CLOCK_MONOTONIC);
	process->is_stale = false;
	process->proc_reads += process->proc_reads < FREE_PROC_READS;
	process->next_proc_read = end + (end - start) * PROC_WAIT_FACTOR;
	return is_read;
}

// False if the stack left the known maps.
static bool walk(struct converter *converter, int32_t pid, const struct sample *sample)
{
	const struct thread *thread = system_thread(converter->system, MACHINE_HOST, pid, pid);
	converter->frames.count = 0;
	if (!thread)
		return true;
	struct stack_request request = { .sample = sample, .user = thread->process->space };
	converter->end = unwind_sample(converter->unwinder, &request, &converter->frames);
	return converter->end != END_NO_MAP &&
	       (!converter->frames.count || converter->frames.at[0].module != MODULE_ID_UNKNOWN);
}

static enum unwind_method find_method(struct module *module, uint64_t offset)
{
	uint64_t address;
	struct fde fde;
	struct binary *binary = module_address_of(module, offset, &address);
	const struct cfi *cfi = binary ? binary_find_fde(binary, address, &fde) : NULL;
	return !cfi		  ? METHOD_FRAME_POINTER
	       : cfi->is_eh_frame ? METHOD_EH_FRAME
				  : METHOD_DEBUG_FRAME;
}

// How the caller of `frame` was found.
static inline enum unwind_method method_of(struct converter *converter, const struct frame *frame)
{
	uint64_t offset = frame->offset - (frame->flags & FRAME_RETURN);
	typeof(*converter->methods) *cached =
		&converter->methods[(offset ^ (uint64_t)frame->module << 7) % METHOD_CACHE_SIZE];
	if (unlikely(cached->offset != offset || cached->module != frame->module))
		*cached = (typeof(*cached)){ offset, frame->module,
					     find_method(converter->modules.all.at[frame->module],
							 offset) };
	return cached->method;
}

static void note_methods(struct converter *converter, struct sampled_process *process)
{
	const struct frame_list *frames = &converter->frames;
	enum unwind_method last = frames->count ? METHOD_INITIAL : METHOD_NONE;
	enum unwind_method worst = MAX(process->worst_method, last);
	for (size_t i = 0; i + 1 < frames->count; i++) {
		last = method_of(converter, &frames->at[i]);
		worst = MAX(worst, last);
	}
	process->last_method = last;
	process->worst_method = worst;
}

const struct sampled_process *converter_unwind(struct converter *converter, int32_t pid,
					       const struct sysprof_stack *stack)
{
	struct sample sample = { 0 };
	enum arch arch = sysprof_arch_of(stack);
	if (unlikely(converter->origin.arch == ARCH_UNKNOWN))
		converter->origin.arch = arch;
	arena_reset(&converter->arena);
	if (arch != converter->origin.arch ||
	    !sysprof_set_stack(&sample, stack, arch, converter->swap, &converter->arena))
		return NULL;
	struct sampled_process *process =
		stack->tid != pid ? process_of(converter, stack->tid) : NULL;
	if (process)
		process->leader = pid;
	if (!(process = process_of(converter, pid)))
		return NULL;
	if (unlikely(process->is_stale))
		read_proc(converter, process);
	if (unlikely(!walk(converter, pid, &sample)) && read_proc(converter, process))
		walk(converter, pid, &sample);
	if (unlikely(converter->frames.count > SYSPROF_MAX_UNWOUND)) {
		converter->frames.count = SYSPROF_MAX_UNWOUND;
		converter->end = END_DEPTH_LIMIT;
	}
	note_methods(converter, process);
	return count_sample(converter, pid, converter->frames.count);
}

bool converter_summarise(struct converter *converter, const struct unspool_stacktrace_opts *options)
{
	static const char *const methods[] = { "none", "initial", "eh_frame", "dwarf", "ebl" };
	if (!vec_sort_by_key(&converter->processes))
		return false;
	vec_for_each(process, &converter->processes) {
		struct unspool_stacktrace_process summary = {
			.comm = process->comm,
			.last_method = methods[process->last_method],
			.worst_method = methods[process->worst_method],
			.samples = process->samples,
			.lost = process->lost,
			.most_frames = process->most_frames,
			.pid = (int32_t)process->pid,
		};
		if (process->samples && options->process)
			options->process(options->context, &summary);
	}
	return true;
}
