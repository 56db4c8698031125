#include "stacktrace/converter.h"

#include <inttypes.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/sorted.h"
#include "binary/live_process.h"

// A process's maps are read again whenever a stack leaves them. After this many times, the wait
// before the next is so long that reading takes at most one part in PROC_WAIT_FACTOR.
#define FREE_PROC_READS 8
#define PROC_WAIT_FACTOR 50
#define MOST_FRAMES_OF_LOST_SAMPLE 2

// The recorder runs beside us, so this machine's vDSO and inodes are the capture's.
static bool describe_this_machine(struct tracer *tracer)
{
	struct strings *strings = &tracer->modules.strings;
	struct utsname host;
	return uname(&host) != 0 ||
	       ((tracer->origin.hostname = strings_intern(strings, host.nodename)) &&
		(tracer->origin.kernel_release = strings_intern(strings, host.release)));
}

struct unspool_error *tracer_new(const struct unspool_open_opts *files, bool is_big_endian,
				 struct tracer **out)
{
	struct tracer *tracer = *out = NEW(struct tracer);
	TRY_ALLOC(tracer);
	tracer->origin.big_endian = is_big_endian;
	tracer->swap = is_big_endian != HOST_IS_BIG_ENDIAN;
	TRY(modules_init(&tracer->modules, files));
	TRY_ALLOC(describe_this_machine(tracer));
	TRY_ALLOC(tracer->system = system_new(&tracer->modules, &tracer->origin));
	TRY_ALLOC(tracer->unwinder = unwinder_new(&tracer->origin));
	return NULL;
}

void tracer_free(struct tracer *tracer)
{
	if (!tracer)
		return;
	unwinder_free(tracer->unwinder);
	system_free(tracer->system);
	modules_free(&tracer->modules);
	vec_free(&tracer->frames);
	vec_free(&tracer->processes);
	table_free(&tracer->process_table);
	arena_free(&tracer->arena);
	free(tracer);
}

// Holds until the next call. NULL if memory ran out.
static struct traced_process *process_of(struct tracer *tracer, int32_t pid)
{
	table_for_each_match(index, &tracer->process_table, hash_u64(pid))
		if (tracer->processes.at[index].pid == (uint32_t)pid)
			return &tracer->processes.at[index];
	uint32_t index = table_push(&tracer->process_table, hash_u64(pid), &tracer->processes,
				    (struct traced_process){ .pid = (uint32_t)pid });
	return index == NONE ? NULL : &tracer->processes.at[index];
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

static bool observe_map(struct tracer *tracer, struct sysprof_frame *frame)
{
	struct file_identity identity;
	struct event event = event_of(EVENT_MAP, frame->pid);
	event.map = sysprof_take_map(&frame->body, &identity);
	struct traced_process *process = process_of(tracer, frame->pid);
	if (!process || frame->body.failed)
		return process;
	process->has_recorded_maps = true;
	// The inodes of a capture that is replayed may be another machine's.
	if (identity.inode && !is_alive(frame->pid))
		identity.inode = 0;
	return system_apply(tracer->system, &event);
}

// A thread gets a copy of the maps too, since nothing tells it from a process. It goes unused.
static bool observe_fork(struct tracer *tracer, struct sysprof_frame *frame)
{
	struct event event = event_of(EVENT_FORK, (int32_t)take_u32(&frame->body));
	const struct traced_process *parent = process_of(tracer, frame->pid);
	if (parent && parent->leader)
		parent = process_of(tracer, parent->leader);
	if (!parent || frame->body.failed)
		return parent;
	const struct traced_process inherited = *parent;
	struct traced_process *child = process_of(tracer, event.pid);
	if (!child)
		return false;
	child->comm = inherited.comm;
	child->has_recorded_maps = inherited.has_recorded_maps;
	child->is_stale = !inherited.has_recorded_maps;
	child->leader = 0;
	event.fork.parent_pid = event.fork.parent_tid = (int32_t)inherited.pid;
	event.fork.was_running = false;
	return system_apply(tracer->system, &event);
}

static const char *keep(struct tracer *tracer, struct bytes text)
{
	struct strings *strings = &tracer->modules.strings;
	uint32_t number =
		text.size ? strings_add_sized(strings, (const char *)text.at, text.size) : NONE;
	return number == NONE ? NULL : strings_at(strings, number);
}

static bool observe_process(struct tracer *tracer, struct sysprof_frame *frame)
{
	struct traced_process *process = process_of(tracer, frame->pid);
	if (!process)
		return false;
	struct bytes command = sysprof_take_field(&frame->body, frame->body.left);
	const uint8_t *space = command.size ? memchr(command.at, ' ', command.size) : NULL;
	command.size = space ? (size_t)(space - command.at) : command.size;
	const char *program = keep(tracer, command);
	process->comm =
		program && (*program == '/' || *program == '.') ? base_name(program) : program;
	process->has_looked_for_name = false;
	process->is_stale = process->proc_reads > 0;
	return true;
}

static void look_for_name(struct tracer *tracer, struct traced_process *process)
{
	char path[32];
	CLEANUP(text_free) struct text name = { 0 };
	snprintf(path, sizeof path, "/proc/%" PRIu64 "/comm", process->pid);
	process->has_looked_for_name = true;
	if (!process->comm && file_read(path, &name) == 0 && name.size)
		process->comm = keep(tracer, bytes_slice(text_bytes(&name), 0, name.size - 1));
}

static struct traced_process *count_sample(struct tracer *tracer, int32_t pid, size_t frames)
{
	struct traced_process *process = process_of(tracer, pid);
	if (!process)
		return NULL;
	if (unlikely(!process->has_looked_for_name))
		look_for_name(tracer, process);
	process->samples++;
	process->lost += frames <= MOST_FRAMES_OF_LOST_SAMPLE;
	process->most_frames = MAX(process->most_frames, frames);
	return process;
}

bool tracer_observe(struct tracer *tracer, struct sysprof_frame frame)
{
	switch (frame.type) {
	case SYSPROF_SAMPLE:
		return count_sample(tracer, frame.pid, take_u16(&frame.body));
	case SYSPROF_MAP:
		return observe_map(tracer, &frame);
	case SYSPROF_FORK:
		return observe_fork(tracer, &frame);
	case SYSPROF_PROCESS:
		return observe_process(tracer, &frame);
	case SYSPROF_EXIT: {
		struct event event = event_of(EVENT_EXIT, frame.pid);
		event.exit.whole_process = true;
		return system_apply(tracer->system, &event);
	}
	default:
		return true;
	}
}

// What the capture says of a process is of the right time, so /proc only fills its gaps.
static bool apply_live_maps(struct tracer *tracer, const struct live_process *live,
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
		if (map->is_code && !system_apply(tracer->system, &event))
			return false;
	}
	return true;
}

// True if that may have added to its maps.
static bool read_proc(struct tracer *tracer, struct traced_process *process)
{
	uint64_t start = time_by(CLOCK_MONOTONIC);
	if (!process->is_stale && process->proc_reads >= FREE_PROC_READS &&
	    start < process->next_proc_read)
		return false;
	CLEANUP(live_process_free) struct live_process live = { .pid = (int32_t)process->pid };
	bool is_read = live_process_update(&live) == 0 &&
		       apply_live_maps(tracer, &live, process->has_recorded_maps);
	uint64_t end = time_by(CLOCK_MONOTONIC);
	process->is_stale = false;
	process->proc_reads += process->proc_reads < FREE_PROC_READS;
	process->next_proc_read = end + (end - start) * PROC_WAIT_FACTOR;
	return is_read;
}

// False if the stack left the known maps.
static bool walk(struct tracer *tracer, int32_t pid, const struct sample *sample)
{
	const struct thread *thread = system_thread(tracer->system, MACHINE_HOST, pid, pid);
	tracer->frames.count = 0;
	if (!thread)
		return true;
	struct stack_request request = { .sample = sample, .user = thread->process->space };
	tracer->end = unwind_sample(tracer->unwinder, &request, &tracer->frames);
	return tracer->end != END_NO_MAP &&
	       (!tracer->frames.count || tracer->frames.at[0].module != MODULE_ID_UNKNOWN);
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
static inline enum unwind_method method_of(struct tracer *tracer, const struct frame *frame)
{
	uint64_t offset = frame->offset - (frame->flags & FRAME_RETURN);
	typeof(*tracer->methods) *cached =
		&tracer->methods[(offset ^ (uint64_t)frame->module << 7) % METHOD_CACHE_SIZE];
	if (unlikely(cached->offset != offset || cached->module != frame->module))
		*cached = (typeof(*cached)){ offset, frame->module,
					     find_method(tracer->modules.all.at[frame->module],
							 offset) };
	return cached->method;
}

static void note_methods(struct tracer *tracer, struct traced_process *process)
{
	const struct frame_list *frames = &tracer->frames;
	enum unwind_method last = frames->count ? METHOD_INITIAL : METHOD_NONE;
	enum unwind_method worst = MAX(process->worst_method, last);
	for (size_t i = 0; i + 1 < frames->count; i++) {
		last = method_of(tracer, &frames->at[i]);
		worst = MAX(worst, last);
	}
	process->last_method = last;
	process->worst_method = worst;
}

const struct traced_process *tracer_unwind(struct tracer *tracer, int32_t pid,
					   const struct sysprof_stack *stack)
{
	struct sample sample = { 0 };
	enum arch arch = sysprof_arch_of(stack);
	if (unlikely(tracer->origin.arch == ARCH_UNKNOWN))
		tracer->origin.arch = arch;
	arena_reset(&tracer->arena);
	if (arch != tracer->origin.arch ||
	    !sysprof_set_stack(&sample, stack, arch, tracer->swap, &tracer->arena))
		return NULL;
	struct traced_process *process = stack->tid != pid ? process_of(tracer, stack->tid) : NULL;
	if (process)
		process->leader = pid;
	if (!(process = process_of(tracer, pid)))
		return NULL;
	if (unlikely(process->is_stale))
		read_proc(tracer, process);
	if (unlikely(!walk(tracer, pid, &sample)) && read_proc(tracer, process))
		walk(tracer, pid, &sample);
	if (unlikely(tracer->frames.count > SYSPROF_MOST_UNWOUND)) {
		tracer->frames.count = SYSPROF_MOST_UNWOUND;
		tracer->end = END_DEPTH_LIMIT;
	}
	note_methods(tracer, process);
	return count_sample(tracer, pid, tracer->frames.count);
}

bool tracer_summarise(struct tracer *tracer, const struct unspool_stacktrace_opts *options)
{
	static const char *const methods[] = { "none", "initial", "eh_frame", "dwarf", "ebl" };
	if (!vec_sort_by_key(&tracer->processes))
		return false;
	vec_for_each(process, &tracer->processes) {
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
