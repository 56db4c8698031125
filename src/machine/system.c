#include "machine/system.h"

#include <errno.h>
#include <signal.h>

#include "machine/anchors.h"
#include "machine/guests.h"
#include "machine/jit/jit.h"
#include "machine/kernel/kernel.h"
#include "machine/placement.h"
#include "os/proc.h"

// A tick may come before the events of so long.
#define MAX_EVENT_LAG (NS_PER_SECOND / 2)

static struct machine *find_machine(const struct system *system, int32_t id)
{
	table_for_each_match(index, &system->machine_table, hash_u64(id))
		if (system->machines.at[index].id == id)
			return &system->machines.at[index];
	return NULL;
}

static struct machine *find_or_add_machine(struct system *system, int32_t id)
{
	struct machine *known = find_machine(system, id);
	if (known)
		return known;
	struct machine machine = { id, .kernel = kernel_new(system->modules, system->origin, id) };
	if (!machine.kernel ||
	    table_push(&system->machine_table, hash_u64(id), &system->machines, machine) == NONE)
		return NULL;
	return vec_last(&system->machines);
}

struct machine *system_machine(struct system *system, int32_t id)
{
	if (likely(id == MACHINE_HOST))
		return system->machines.at;
	struct machine *guest = find_machine(system, id);
	return guest ? guest : find_or_add_machine(system, MACHINE_DEFAULT_GUEST);
}

struct system *system_new(struct modules *modules, const struct origin *origin)
{
	struct system *system = NEW(struct system);
	if (!system)
		return NULL;
	system->modules = modules;
	system->origin = origin;
	system->kept_pid = -1;
	if (find_or_add_machine(system, MACHINE_HOST) && guests_add(system))
		return system;
	system_free(system);
	return NULL;
}

static void leave_process(struct system *system, struct thread *thread)
{
	struct process *process = thread->process;
	thread->process = NULL;
	if (!process || --process->holders)
		return;
	space_release(&system->spaces, &process->space);
	space_release(&system->spaces, &process->space_before_exec);
	free(process);
}

void system_free(struct system *system)
{
	if (!system)
		return;
	vec_for_each(thread, &system->threads)
		leave_process(system, thread);
	vec_free(&system->threads);
	vec_free(&system->free_threads);
	table_free(&system->thread_table);
	vec_free(&system->machines);
	table_free(&system->machine_table);
	space_pool_free(&system->spaces);
	free(system);
}

static inline struct thread *find_thread(const struct system *system, int32_t machine, int32_t tid)
{
	table_for_each_match(index, &system->thread_table, hash_pair(machine, tid)) {
		struct thread *thread = &system->threads.at[index];
		if (thread->tid == tid && thread->machine == machine)
			return thread;
	}
	return NULL;
}

bool system_has_thread(const struct system *system, int32_t machine, int32_t tid)
{
	return find_thread(system, machine, tid);
}

// A process is found through the thread that has its number, which is made up where there is none.
struct process *system_find_process(const struct system *system, int32_t machine, int32_t pid)
{
	struct thread *leader = find_thread(system, machine, pid);
	return leader && leader->process->pid == pid ? leader->process : NULL;
}

static struct thread *add_thread_slot(struct system *system, int32_t machine, int32_t tid)
{
	if (!system->free_threads.count &&
	    (!vec_push(&system->threads, (struct thread){ 0 }) ||
	     !vec_push(&system->free_threads, system->threads.count - 1)))
		return NULL;
	uint32_t index = *vec_last(&system->free_threads);
	if (!table_add(&system->thread_table, hash_pair(machine, tid), index))
		return NULL;
	system->free_threads.count--;
	return &system->threads.at[index];
}

// Replaces any thread that had the number. With no `process`, the thread gets a new one.
static struct thread *start_thread(struct system *system, int32_t machine, int32_t pid, int32_t tid,
				   struct process *process)
{
	AUTO_FREE struct process *fresh = process ? NULL : NEW(struct process);
	struct thread *thread = find_thread(system, machine, tid);
	if ((!process && !fresh) || (!thread && !(thread = add_thread_slot(system, machine, tid))))
		return NULL;
	if (!process) {
		process = fresh;
		process->pid = pid;
		fresh = NULL;
	}
	process->holders++;
	leave_process(system, thread);
	*thread = (struct thread){ machine, tid, process, .tag = NONE };
	return thread;
}

static struct thread *start_unannounced(struct system *system, int32_t machine, int32_t pid,
					int32_t tid)
{
	struct process *process = system_find_process(system, machine, pid);
	if (!process) {
		struct thread *leader = start_thread(system, machine, pid, pid, NULL);
		if (!leader || pid == tid)
			return leader;
		process = leader->process;
	}
	return start_thread(system, machine, pid, tid, process);
}

struct thread *system_thread(struct system *system, int32_t machine, int32_t pid, int32_t tid)
{
	tid = tid == -1 ? pid : tid;
	struct thread *thread = find_thread(system, machine, tid);
	// The kernel gives no pid for a thread that is far into its exit.
	if (likely(thread && (thread->process->pid == pid || pid == -1)))
		return thread;
	return start_unannounced(system, machine, pid == -1 ? tid : pid, tid);
}

static bool apply_fork(struct system *system, const struct event *event)
{
	struct thread *parent = system_thread(system, event->machine, event->fork.parent_pid,
					      event->fork.parent_tid);
	if (!parent)
		return false;
	const struct thread inherited = *parent;
	if (event->pid == event->fork.parent_pid) {
		if (event->tid == inherited.tid || event->tid == event->pid)
			return true;
		struct thread *thread = start_thread(system, event->machine, event->pid, event->tid,
						     parent->process);
		if (thread)
			thread->comm = inherited.comm;
		return thread;
	}
	// Take what the child inherits first: a damaged record can make it replace its parent.
	const char *name = inherited.comm ? inherited.comm : parent->process->name;
	struct space space =
		event->fork.was_running ? (struct space){ 0 } : space_keep(parent->process->space);
	struct thread *leader = start_thread(system, event->machine, event->pid, event->pid, NULL);
	if (!leader)
		return false;
	leader->process->space = space;
	leader->process->name = name;
	leader->process->started = event->fork.was_running ? 0 : event->time;
	const struct machine *machine = find_machine(system, event->machine);
	return !machine ||
	       placement_fork(&system->spaces, &leader->process->space, machine->kernel, event);
}

static bool apply_name(struct system *system, const struct event *event)
{
	struct thread *thread = system_thread(system, event->machine, event->pid, event->tid);
	const char *name = strings_intern(&system->modules->strings, event->name.name);
	if (!thread || !name)
		return false;
	struct process *process = thread->process;
	enum name_scope scope = event->name.scope;
	thread->tag = NONE;
	if (scope == NAME_THREAD)
		thread->name = name;
	else
		thread->comm = scope == NAME_COMM ? name : NULL;
	if (scope == NAME_PROCESS || (scope == NAME_COMM && thread->tid == process->pid))
		process->name = name;
	if (event->kind == EVENT_EXEC) {
		process->started = process->started ? process->started : event->time;
		thread->exit_number = 0; // a thread that calls exec takes its leader's place
		space_release(&system->spaces, &process->space_before_exec);
		process->space_before_exec = process->space;
		process->space = (struct space){ 0 };
	}
	return true;
}

static bool is_leader(const struct thread *thread)
{
	return thread->tid == thread->process->pid;
}

// A leader stays for as long as its process has other threads.
static void forget_thread(struct system *system, struct thread *thread)
{
	uint32_t index = thread - system->threads.at;
	if (thread->process->pid == system->kept_pid ||
	    (is_leader(thread) && thread->process->holders > 1) ||
	    !vec_push(&system->free_threads, index))
		return;
	table_remove(&system->thread_table, hash_pair(thread->machine, thread->tid), index);
	leave_process(system, thread);
}

static bool is_long_gone(const struct system *system, const struct thread *thread)
{
	return thread->process && thread->exit_number &&
	       thread->exit_number + EXITED_THREADS_KEPT <= system->exit_count;
}

static void forget_if_long_gone(struct system *system, uint32_t index)
{
	struct thread *thread = &system->threads.at[index];
	if (!is_long_gone(system, thread))
		return;
	struct thread *leader = find_thread(system, thread->machine, thread->process->pid);
	forget_thread(system, thread);
	if (leader && is_long_gone(system, leader)) // It may have been waiting for this one.
		forget_thread(system, leader);
}

static bool was_missed_by(const struct thread *thread, uint64_t time)
{
	return thread->process && thread->missed_at && thread->missed_at + MAX_EVENT_LAG < time;
}

void system_forget_the_gone(struct system *system, uint64_t time)
{
	vec_for_each(thread, &system->threads) {
		if (!thread->process || thread->machine != MACHINE_HOST || thread->tid <= 0)
			continue;
		if (kill(thread->tid, 0) == 0 || errno != ESRCH)
			thread->missed_at = 0;
		else if (!thread->missed_at)
			thread->missed_at = kernel_time_by(CLOCK_MONOTONIC);
		if (was_missed_by(thread, time) && !is_leader(thread))
			forget_thread(system, thread);
	}
	vec_for_each(thread, &system->threads)
		if (was_missed_by(thread, time))
			forget_thread(system, thread);
}

static void apply_exit(struct system *system, const struct event *event)
{
	struct thread *thread = find_thread(system, event->machine,
					    event->exit.whole_process ? event->pid : event->tid);
	if (!thread || thread->exit_number)
		return;
	const struct machine *machine = find_machine(system, event->machine);
	if (machine && thread->tid == thread->process->pid)
		jit_note_exit(jit_find(system->modules, machine->kernel, thread->tid));
	thread->exit_number = ++system->exit_count;
	uint32_t *oldest = &system->exited[system->exit_count % EXITED_THREADS_KEPT];
	if (system->exit_count > EXITED_THREADS_KEPT)
		forget_if_long_gone(system, *oldest);
	*oldest = thread - system->threads.at;
}

// Generated code inside the kernel's own image keeps the image's names, also once it is removed.
static bool is_inside_kernel_image(const struct machine *machine, const struct map *map)
{
	const struct mapping *covering = space_find(machine->kernel_space, map->start);
	return map->kind == MAP_KERNEL_SYMBOL && covering &&
	       covering->module->kind == MODULE_KERNEL_IMAGE && covering->module->reference;
}

static bool apply_map(struct system *system, const struct event *event)
{
	const struct map *map = &event->map;
	struct machine *machine = find_or_add_machine(system, event->machine);
	struct thread *thread = map->kind == MAP_USER ? system_thread(system, event->machine,
								      event->pid, event->tid)
						      : NULL;
	if (!machine || (map->kind == MAP_USER && !thread))
		return false;
	if (map->anchor)
		return anchors_apply(system, machine->kernel,
				     thread ? &thread->process->space : &machine->kernel_space,
				     event);
	if (is_inside_kernel_image(machine, map))
		return true;
	struct mapping mapping = { map->start, saturating_add(map->start, map->size), map->offset,
				   .is_data = map->is_data };
	if (map->is_fallback && thread) {
		const struct mapping *next = space_find_from(thread->process->space, mapping.start);
		if (next && next->start < mapping.end)
			return true;
	}
	if (event->kind == EVENT_MAP) {
		mapping.module = modules_for_map(system->modules, machine->kernel, event->pid,
						 event->time, map);
		if (!mapping.module)
			return false;
		if (mapping.module->kind == MODULE_ANONYMOUS)
			mapping.offset = map->start;
		else if (mapping.module->kind == MODULE_VDSO)
			mapping.offset = 0;
		else if (mapping.module->kind == MODULE_KERNEL_IMAGE)
			kernel_note_image(machine->kernel, mapping.module, map);
		if (thread)
			jit_note_start(mapping.module->jit, thread->process->started);
	}
	return thread ? placement_map(&system->spaces, &thread->process->space, event, mapping)
		      : space_map(&system->spaces, &machine->kernel_space, mapping);
}

static void note_time(struct kernel *host, uint64_t time)
{
	host->earliest_time = host->earliest_time ? host->earliest_time : time;
	host->latest_time = MAX(host->latest_time, time);
}

void system_note_sample_time(struct system *system, uint64_t time)
{
	struct kernel *host = system->machines.at[0].kernel;
	if (!host->first_sample_time)
		host->first_sample_time = time;
}

bool system_apply(struct system *system, const struct event *event)
{
	if (event->kind == EVENT_MAP || event->kind == EVENT_EXIT)
		note_time(system->machines.at[0].kernel, event->time);
	switch (event->kind) {
	case EVENT_MAP:
	case EVENT_UNMAP:
		return apply_map(system, event);
	case EVENT_BUILD_ID: {
		const struct machine *machine = find_machine(system, event->machine);
		if (machine)
			modules_set_build_id(system->modules, machine->kernel, event->map.path,
					     &event->map.identity->build_id);
		return true;
	}
	case EVENT_FORK:
		return apply_fork(system, event);
	case EVENT_EXEC:
	case EVENT_NAME:
		return apply_name(system, event);
	case EVENT_EXIT:
		apply_exit(system, event);
		return true;
	default:
		return true;
	}
}

const char *name_or_number(const char *name, int32_t number, struct number_name *buffer)
{
	if (name || number == 0)
		return name ? name : "swapper";
	snprintf(buffer->text, sizeof buffer->text, ":%d", (int)number);
	return buffer->text;
}
