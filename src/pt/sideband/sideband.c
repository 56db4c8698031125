// Gathering the sideband.
#include "pt/sideband/sideband.h"

#include "base/sorted.h"

static bool add_version(struct program *program, uint64_t time, struct space space)
{
	struct space_version *last = program->versions.count ? vec_last(&program->versions) : NULL;
	if (last && last->space.version == space.version)
		return true;
	struct space_version version = { last ? MAX(time, last->since) : 0, space };
	return vec_push(&program->versions, version) && (space_keep(space), true);
}

static struct program *add_program(struct sideband *sideband, struct space space)
{
	struct program *program = ARENA_NEW(&sideband->arena, struct program);
	return program && vec_push(&sideband->programs, program) && add_version(program, 0, space)
		       ? program
		       : NULL;
}

static struct traced_thread *add_thread(struct sideband *sideband, struct traced_thread model)
{
	struct traced_thread *thread = ARENA_NEW(&sideband->arena, struct traced_thread);
	if (!thread || !model.program || !vec_push(&sideband->threads, thread))
		return NULL;
	*thread = model;
	thread->number = sideband->threads.count - 1;
	return thread;
}

bool sideband_init(struct sideband *sideband, struct system *system)
{
	*sideband = (struct sideband){ .system = system };
	sideband->everywhere = add_program(sideband, system->machines.at[0].kernel_space);
	sideband->default_thread = add_thread(
		sideband,
		(struct traced_thread){ .pid = -1,
					.tid = -1,
					.comm = "[unknown]",
					.program = add_program(sideband, (struct space){ 0 }) });
	return sideband->everywhere && sideband->default_thread;
}

void sideband_free(struct sideband *sideband)
{
	vec_for_each(program, &sideband->programs) {
		vec_for_each(version, &(*program)->versions)
			space_release(&sideband->system->spaces, &version->space);
		vec_free(&(*program)->versions);
	}
	vec_for_each(cpu, &sideband->cpus)
		vec_free(&cpu->turns);
	vec_free(&sideband->threads);
	vec_free(&sideband->latest);
	vec_free(&sideband->programs);
	vec_free(&sideband->cpus);
	vec_free(&sideband->owners);
	vec_free(&sideband->patches);
	vec_free(&sideband->patched);
	table_free(&sideband->latest_table);
	table_free(&sideband->cpu_table);
	arena_free(&sideband->arena);
}

static bool make_latest(struct sideband *sideband, struct traced_thread *thread)
{
	uint64_t hash = hash_u64(thread->tid);
	table_for_each_match(index, &sideband->latest_table, hash) {
		struct traced_thread **latest = &sideband->latest.at[index];
		if ((*latest)->tid != thread->tid)
			continue;
		thread->earlier = *latest;
		(*latest)->later = thread;
		*latest = thread;
		return true;
	}
	return table_push(&sideband->latest_table, hash, &sideband->latest, thread) != NONE;
}

// Copies a thread of the system as it is now.
static struct traced_thread *start_thread(struct sideband *sideband, int32_t pid, int32_t tid,
					  uint64_t time)
{
	const struct thread *live = system_thread(sideband->system, MACHINE_HOST, pid, tid);
	if (!live)
		return NULL;
	const struct process *process = live->process;
	struct traced_thread model = { .pid = process->pid,
				       .tid = live->tid,
				       .comm = live->comm,
				       .name = live->name,
				       .since = time };
	if (model.tid == model.pid) {
		model.program = add_program(sideband, process->space);
		if (model.program)
			model.program->name = process->name;
	} else {
		const struct traced_thread *leader =
			sideband_thread(sideband, model.pid, model.pid);
		model.program = leader ? leader->program : NULL;
	}
	struct traced_thread *thread = add_thread(sideband, model);
	return thread && make_latest(sideband, thread) ? thread : NULL;
}

struct traced_thread *sideband_thread(struct sideband *sideband, int32_t pid, int32_t tid)
{
	struct traced_thread *thread = sideband_find_thread(sideband, tid == -1 ? pid : tid);
	return thread && (thread->pid == pid || pid == -1) ? thread
							   : start_thread(sideband, pid, tid, 0);
}

static bool note_map(struct sideband *sideband, const struct event *event)
{
	if (event->map.kind != MAP_USER)
		return add_version(sideband->everywhere, event->time,
				   sideband->system->machines.at[0].kernel_space);
	struct traced_thread *thread = sideband_thread(sideband, event->pid, event->tid);
	const struct process *process =
		thread ? system_find_process(sideband->system, MACHINE_HOST, thread->pid) : NULL;
	return thread && (!process || add_version(thread->program, event->time, process->space));
}

static bool note_name(struct sideband *sideband, const struct event *event)
{
	struct traced_thread *thread = sideband_thread(sideband, event->pid, event->tid);
	const struct thread *live =
		system_thread(sideband->system, MACHINE_HOST, event->pid, event->tid);
	if (!thread || !live)
		return false;
	thread->comm = live->comm;
	thread->name = live->name;
	thread->program->name = live->process->name;
	return true;
}

static struct cpu_turns *turns_of(struct sideband *sideband, int32_t cpu)
{
	table_for_each_match(index, &sideband->cpu_table, hash_u64(cpu))
		if (sideband->cpus.at[index].cpu == cpu)
			return &sideband->cpus.at[index];
	return table_push(&sideband->cpu_table, hash_u64(cpu), &sideband->cpus,
			  (struct cpu_turns){ cpu }) != NONE
		       ? vec_last(&sideband->cpus)
		       : NULL;
}

// The kernel turns tracing on before it writes the record of a thread's coming, so a turn counts
// from the end of the one before.
static bool start_turn(struct sideband *sideband, const struct event *event, int32_t pid,
		       int32_t tid)
{
	struct cpu_turns *cpu = turns_of(sideband, event->cpu);
	struct turn turn = { .thread = sideband_thread(sideband, pid, tid) };
	if (!cpu || !turn.thread)
		return false;
	const struct turn *last = cpu->turns.count ? vec_last(&cpu->turns) : NULL;
	if (last)
		turn.since = MAX(last->since, cpu->idle_since ? cpu->idle_since : event->time);
	cpu->idle_since = 0;
	return (last && last->thread == turn.thread) || vec_push(&cpu->turns, turn);
}

static bool end_turn(struct sideband *sideband, const struct event *event)
{
	struct cpu_turns *cpu = turns_of(sideband, event->cpu);
	if (cpu)
		cpu->idle_since = event->time;
	return cpu;
}

static bool note_switch(struct sideband *sideband, const struct event *event)
{
	if (!event->context_switch.out)
		return start_turn(sideband, event, event->pid, event->tid);
	const struct cpu_turns *cpu = sideband_cpu(sideband, event->cpu);
	if (!cpu && event->tid != -1 && !start_turn(sideband, event, event->pid, event->tid))
		return false;
	return end_turn(sideband, event) &&
	       (event->context_switch.other_tid == -1 ||
		start_turn(sideband, event, event->context_switch.other_pid,
			   event->context_switch.other_tid));
}

static struct bytes kept_bytes(struct sideband *sideband, struct bytes bytes)
{
	const char *copy = bytes.size ? arena_copy(&sideband->arena, bytes.at, bytes.size) : NULL;
	return (struct bytes){ (const uint8_t *)copy, copy ? bytes.size : 0 };
}

static bool note_patch(struct sideband *sideband, const struct event *event)
{
	struct code_patch patch = { event->time, event->patch.address,
				    kept_bytes(sideband, event->patch.before),
				    kept_bytes(sideband, event->patch.after) };
	if (sideband->patches.count)
		patch.time = MAX(patch.time, vec_last(&sideband->patches)->time);
	for (size_t i = 0; i < MAX(patch.before.size, patch.after.size); i++)
		if (!vec_push(&sideband->patched,
			      (struct patched_byte){ patch.address + i, sideband->patches.count }))
			return false;
	return vec_push(&sideband->patches, patch);
}

bool sideband_note(struct sideband *sideband, const struct event *event)
{
	if (event->machine != MACHINE_HOST)
		return true;
	switch (event->kind) {
	case EVENT_MAP:
	case EVENT_UNMAP:
		return note_map(sideband, event);
	case EVENT_FORK:
		if (event->tid == event->fork.parent_tid || event->tid == event->fork.parent_pid)
			return true;
		return start_thread(sideband, event->pid, event->tid, event->time);
	case EVENT_EXEC:
		return start_thread(sideband, event->pid, event->tid, event->time);
	case EVENT_NAME:
		return note_name(sideband, event);
	case EVENT_EXIT:
		return end_turn(sideband, event);
	case EVENT_TRACE_START:
		return start_turn(sideband, event, event->pid, event->tid);
	case EVENT_SWITCH:
		return note_switch(sideband, event);
	case EVENT_CODE_PATCH:
		return note_patch(sideband, event);
	default:
		return true;
	}
}

bool sideband_finish(struct sideband *sideband)
{
	return vec_sort_by_key(&sideband->patched) && vec_sort_by_key(&sideband->owners);
}
