#include "runtime/processes.h"

#include <errno.h>

#include "machine/sweep.h"
#include "os/proc.h"
#include "os/process_memory.h"
#include "runtime/shared.h"

#define MAX_DECLINED_SIZE 2048
// Reading all code anew takes time, and some frames need evidence that was read earlier. So the
// runtimes forget only after many new frames, or after some and a while.
#define MANY_FRAMES 32768
#define SOME_FRAMES 1024
#define MIN_TIME_TO_REMEMBER (50 * NS_PER_SECOND)

struct followed {
	struct runtime_process process;
	enum attachment attachment;
	uint64_t epoch_start; // The epoch has the samples up to this time.
	uint64_t tried_epoch; // It was last asked to attach in this one.
	const char *declined; // This waits for a sample.
	const char *reported; // This is the last such reason that has become a fact.
	bool has_lost_leader; // The thread whose id is the pid has exited.
};

struct runtime_processes {
	struct input *input;
	struct system *system;
	struct runtime_shared shared;
	VEC(struct followed *) followed;
	struct table table;
	uint64_t last_epoch;
	uint64_t forgot_at;
	struct text declined;

	struct unwinder *unwinder; // It is made for the first sample that needs it.
	struct foreign_stepper stepper;
	struct runtime_process *sampled;
	struct runtime_sample sample;
};

static uint32_t index_of(const struct runtime_processes *all, int32_t pid)
{
	table_for_each_match(index, &all->table, hash_u64(pid))
		if (all->followed.at[index]->process.pid == pid)
			return index;
	return NONE;
}

static struct followed *find(const struct runtime_processes *all, int32_t pid)
{
	uint32_t index = index_of(all, pid);
	return index == NONE ? NULL : all->followed.at[index];
}

static void detach(struct runtime_process *process)
{
	if (process->state && process->runtime->detach)
		process->runtime->detach(process);
	process->state = NULL;
	file_close(&process->memory);
	process->memory = -1;
}

// False if memory ran out.
static bool forget(struct runtime_processes *all, int32_t pid)
{
	uint32_t index = index_of(all, pid), last = all->followed.count - 1;
	if (index == NONE)
		return true;
	detach(&all->followed.at[index]->process);
	free(all->followed.at[index]);
	table_remove(&all->table, hash_u64(pid), index);
	all->followed.count--;
	if (index == last)
		return true;
	struct followed *moved = all->followed.at[index] = all->followed.at[last];
	table_remove(&all->table, hash_u64(moved->process.pid), last);
	return table_add(&all->table, hash_u64(moved->process.pid), index);
}

static void start_epoch(struct runtime_processes *all, struct followed *followed)
{
	followed->epoch_start = kernel_time_by(CLOCK_MONOTONIC);
	followed->process.epoch = ++all->last_epoch;
}

static void take_declined(struct runtime_processes *all, struct followed *followed)
{
	followed->declined = all->shared.declined ? all->shared.declined : followed->declined;
	all->shared.declined = NULL;
}

static enum attachment attach(struct runtime_process *process)
{
	int failure = process->memory < 0 ? process_memory_open(process->pid, &process->memory) : 0;
	if (failure == EACCES || failure == EPERM)
		return runtime_decline(
			process,
			"The memory of a %s process may not be read. Record as root, "
			"or with the right to trace it (CAP_SYS_PTRACE).",
			process->runtime->name);
	return failure && !process->runtime->attaches_after_exit
		       ? ATTACH_NEVER
		       : process->runtime->attach(process);
}

static void try_to_attach(struct runtime_processes *all, struct followed *followed)
{
	followed->tried_epoch = followed->process.epoch;
	followed->attachment = attach(&followed->process);
	take_declined(all, followed);
	if (followed->attachment == ATTACH_NEVER)
		detach(&followed->process);
}

// Takes the pid, the runtime, the module and the bias from `model`. False if memory ran out.
static bool follow(struct runtime_processes *all, struct runtime_process model)
{
	struct followed *followed = NEW(struct followed);
	if (!followed ||
	    table_push(&all->table, hash_u64(model.pid), &all->followed, followed) == NONE) {
		free(followed);
		return false;
	}
	followed->process = (struct runtime_process){
		model.runtime, NULL,	   model.pid,	 all->input,
		model.module,  model.bias, .memory = -1, .shared = &all->shared,
	};
	start_epoch(all, followed);
	try_to_attach(all, followed);
	return true;
}

static bool follow_map(struct runtime_processes *all, const struct event *event)
{
	const struct map *map = &event->map;
	const struct followed *known = find(all, event->pid);
	// A program that only has a runtime's name may go on to load the runtime itself.
	if (map->kind != MAP_USER || map->is_data ||
	    (known && (known->attachment != ATTACH_NEVER || known->declined)))
		return true;
	const struct runtime *const *runtime = runtimes;
	while (*runtime && !(*runtime)->recognises(map->path))
		runtime++;
	const struct process *process =
		*runtime ? system_find_process(all->system, MACHINE_HOST, event->pid) : NULL;
	const struct mapping *mapping = process ? space_find(process->space, map->start) : NULL;
	if (!mapping || mapping->module->kind != MODULE_FILE)
		return true;
	struct runtime_process model = { *runtime, .pid = event->pid, .module = mapping->module };
	struct binary *binary = module_binary(mapping->module);
	if (!binary || !elf_find_bias(binary_elf(binary), map->start, map->start + map->size,
				      map->offset, &model.bias))
		return true;
	return forget(all, event->pid) && follow(all, model);
}

static bool follow_fork(struct runtime_processes *all, const struct event *event)
{
	if (event->pid == event->fork.parent_pid)
		return true;
	if (!forget(all, event->pid))
		return false;
	const struct followed *parent = find(all, event->fork.parent_pid);
	if (!parent || event->fork.was_running)
		return true;
	struct runtime_process model = parent->process;
	model.pid = event->pid;
	return follow(all, model);
}

// Other threads may outlive the first, so a process is over only when its memory is gone.
static bool forget_the_ended(struct runtime_processes *all)
{
	for (size_t i = all->followed.count; i--;) {
		const struct followed *followed = all->followed.at[i];
		const struct runtime_process *process = &followed->process;
		uint8_t byte;
		if (followed->has_lost_leader &&
		    !process_memory_read(process->memory,
					 process->bias + elf_lowest_code_address(binary_elf(
								 module_binary(process->module))),
					 &byte, 1) &&
		    !forget(all, process->pid))
			return false;
	}
	return true;
}

bool runtime_processes_follow(struct runtime_processes *all, const struct event *event)
{
	struct followed *followed;
	switch (event->kind) {
	case EVENT_MAP:
		return follow_map(all, event);
	case EVENT_FORK:
		return follow_fork(all, event);
	case EVENT_EXEC:
		return forget(all, event->pid);
	case EVENT_EXIT:
		if (event->tid == event->pid && (followed = find(all, event->pid)))
			followed->has_lost_leader = true;
		return true;
	case EVENT_TICK:
		return forget_the_ended(all);
	default:
		return true;
	}
}

static void forget_frames_if_due(struct runtime_processes *all, uint64_t time)
{
	bool is_old = time >= all->forgot_at + MIN_TIME_TO_REMEMBER;
	if (all->shared.frames_made < (is_old ? SOME_FRAMES : MANY_FRAMES))
		return;
	vec_for_each(followed, &all->followed) {
		struct runtime_process *process = &(*followed)->process;
		if (process->state && process->runtime->forget)
			process->runtime->forget(process);
	}
	runtime_shared_forget(&all->shared, &all->input->names);
	all->forgot_at = time;
}

bool runtime_processes_sweep(struct runtime_processes *all, uint64_t time)
{
	for (size_t i = all->followed.count; i--;) {
		const struct runtime_process *process = &all->followed.at[i]->process;
		if (system_find_process(all->system, MACHINE_HOST, process->pid))
			module_keep(process->module);
		else if (!forget(all, process->pid)) // The record of its exit was lost.
			return false;
	}
	forget_frames_if_due(all, time);
	unwinder_forget(all->unwinder);
	return true;
}

static void report_declined(struct runtime_processes *all, struct followed *followed)
{
	struct text *text = &all->declined;
	followed->reported = followed->declined;
	if (text->size > MAX_DECLINED_SIZE ||
	    (text->size &&
	     memmem(text->at, text->size, followed->declined, strlen(followed->declined))))
		return;
	text_format(text, "%s%s", text->size ? " " : "", followed->declined);
	if (text_string(text))
		input_add_fact(all->input, FACT_UNREAD_RUNTIMES, text->at);
}

static enum foreign_outcome step_by_runtime(struct foreign_stepper *stepper,
					    struct foreign_step *step)
{
	struct runtime_processes *all = container_of(stepper, struct runtime_processes, stepper);
	return all->sampled->runtime->step(all->sampled, &all->sample, step);
}

// Puts the frames in the place of the sample's raw stack.
static bool put_resolved(const struct runtime_processes *all, struct sample *sample,
			 struct arena *arena)
{
	const struct frame_list *frames = &all->sample.frames;
	struct resolved_frame *resolved =
		arena_alloc(arena, (frames->count + 1) * sizeof *resolved);
	uint64_t *addresses = arena_alloc(arena, frames->count * sizeof *addresses);
	struct sample_detail *detail = ARENA_NEW(arena, struct sample_detail);
	if (!resolved || !addresses || !detail)
		return false;
	resolved[frames->count] = resolved_marker(all->sample.end);
	uint32_t reached = 0;
	for (size_t i = frames->count; i--;) {
		const struct frame *frame = &frames->at[i];
		bool is_in_table = frame->flags & FRAME_SYMBOLIC;
		struct resolved_frame own = { NULL, frame->offset, frame->module, frame->flags,
					      is_in_table };
		resolved[i] = resolved_call(own, &resolved[i + 1]);
		addresses[i] = frame->address < CHAIN_FIRST_MARKER ? frame->address : 0;
		reached = MAX(reached, (uint32_t)frame->stack_offset);
	}
	if (sample->detail)
		*detail = *sample->detail;
	detail->stack_start = sample_user_sp(sample, all->input->origin.arch);
	detail->stack_reached = detail->stack_start + reached;
	sample->detail = detail;
	sample->resolved = resolved;
	sample->chain = addresses;
	sample->chain_length = frames->count;
	sample->stack = (struct bytes){ 0 };
	return true;
}

static bool resolve(struct runtime_processes *all, struct runtime_process *process,
		    struct event *event, struct arena *arena)
{
	const struct runtime *runtime = process->runtime;
	const struct machine *host = system_machine(all->system, MACHINE_HOST);
	const struct process *mapped = system_find_process(all->system, MACHINE_HOST, event->pid);
	if (!host || (!all->unwinder && !(all->unwinder = unwinder_new(&all->input->origin))))
		return false;
	if (!mapped)
		return true;
	struct runtime_sample *sample = &all->sample;
	const struct sample_detail *detail = event->sample.detail;
	sample->space = detail && detail->space ? *detail->space : mapped->space;
	struct stack_request request = { &event->sample, sample->space, host->kernel_space,
					 .time = event->time };
	all->sampled = process;
	sample->event = event;
	sample->frames.count = 0;
	unwinder_set_stepper(all->unwinder, runtime->step ? &all->stepper : NULL);
	sample->end = unwind_sample(all->unwinder, &request, &sample->frames);
	if (runtime->amend && !runtime->amend(process, sample))
		return false;
	return !sample->frames.count || put_resolved(all, &event->sample, arena);
}

bool runtime_processes_resolve(struct runtime_processes *all, struct event *event,
			       struct arena *arena)
{
	struct followed *followed = find(all, event->pid);
	if (!followed || event->sample.resolved)
		return true;
	if (event->time > followed->epoch_start)
		start_epoch(all, followed);
	if (followed->attachment == ATTACH_LATER &&
	    followed->tried_epoch != followed->process.epoch)
		try_to_attach(all, followed);
	bool is_done = followed->attachment != ATTACH_DONE ||
		       resolve(all, &followed->process, event, arena);
	take_declined(all, followed);
	if (followed->declined != followed->reported)
		report_declined(all, followed);
	return is_done;
}

struct runtime_processes *runtime_processes_new(struct input *input, struct system *system)
{
	struct runtime_processes *all = NEW(struct runtime_processes);
	if (all)
		*all = (struct runtime_processes){ input, system,
						   .forgot_at = kernel_time_by(CLOCK_MONOTONIC),
						   .stepper = { step_by_runtime },
						   .sample.modules = system->modules };
	return all;
}

void runtime_processes_free(struct runtime_processes *all)
{
	vec_for_each(followed, &all->followed) {
		detach(&(*followed)->process);
		free(*followed);
	}
	vec_free(&all->followed);
	table_free(&all->table);
	vec_free(&all->sample.frames);
	text_free(&all->declined);
	unwinder_free(all->unwinder);
	runtime_shared_free(&all->shared);
	free(all);
}
