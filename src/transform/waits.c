// Two events that no recorder has, made from context switches: the time that threads spent off the
// CPU, and that together with their time on it.
//
// The sample taken as a thread leaves the CPU is held back, and comes again as the thread returns,
// weighing the time between. The transform fails at the end if the input lacks what they are made
// from.
#include <inttypes.h>

#include "model/event_name.h"
#include "transform/transforms.h"

#define HOW_TO_RECORD                                                                      \
	"record with `unspool record --off-cpu`, or with `perf record --switch-events -e " \
	"cpu-clock -e context-switches/period=1/ --call-graph dwarf`"

struct held_sample {
	struct sample sample; // points into `bytes`
	VEC(uint8_t) bytes;
};

struct watched_thread {
	int32_t pid, tid;
	uint64_t left_at, came_at; // the CPU; 0 unless it is off, or on
	uint64_t unsampled_time;   // on the CPU, since its last sample
	bool has_exited, has_stack;
	struct held_sample leaving;
};

struct off_cpu {
	struct transform transform;
	struct input *input;
	VEC(struct watched_thread) threads;
	struct table table;
	uint32_t off_event_type, wall_event_type, running_event_type; // NONE until there is one
	struct held_sample running;
	// What is yet to be yielded, last first. These point into held samples.
	struct event waiting[2];
	size_t waiting_count;
	bool are_waits; // They stand for time off the CPU.
	uint64_t now, switches, stacks, total_time, stackless_time;
};

static void release(struct transform *transform)
{
	struct off_cpu *state = container_of(transform, struct off_cpu, transform);
	vec_for_each(thread, &state->threads)
		vec_free(&thread->leaving.bytes);
	vec_free(&state->running.bytes);
	vec_free(&state->threads);
	table_free(&state->table);
}

static bool is_perfs_off_cpu(const struct event_type *event_type)
{
	return starts_with(event_type->name, PERF_OFF_CPU_EVENT);
}

// Not before the first sample or switch, since a pipe describes its own events as it goes.
static bool add_event_types(struct off_cpu *state)
{
	struct input *input = state->input;
	struct event_type event_type = { OFF_CPU_EVENT, UNIT_NANOSECONDS, .has_stacks = true };
	if (state->off_event_type != NONE)
		return true;
	if (!vec_reserve(&input->event_types, 2))
		return false;
	for (uint32_t i = input->event_types.count; i--;) {
		const struct event_type *recorded = &input->event_types.at[i];
		if (recorded->counts_switches) {
			event_type.stack_dump_size = recorded->stack_dump_size;
			event_type.modes = recorded->modes;
		} else if (recorded->unit == UNIT_NANOSECONDS && !is_perfs_off_cpu(recorded)) {
			state->running_event_type = i;
		}
	}
	input->event_types.at[state->off_event_type = input->event_types.count++] = event_type;
	event_type.name = WALL_EVENT;
	input->event_types.at[state->wall_event_type = input->event_types.count++] = event_type;
	return true;
}

static struct watched_thread *thread_of(struct off_cpu *state, const struct event *event)
{
	uint64_t hash = hash_u64(event->tid);
	table_for_each_match(index, &state->table, hash)
		if (state->threads.at[index].tid == event->tid)
			return &state->threads.at[index];
	struct watched_thread fresh = { .pid = event->pid, .tid = event->tid };
	return table_push(&state->table, hash, &state->threads, fresh) != NONE
		       ? vec_last(&state->threads)
		       : NULL;
}

static size_t register_bytes(const struct sample *sample)
{
	return __builtin_popcountll(sample->register_mask) * sizeof(uint64_t);
}

static size_t size_of_stack(const struct sample *sample)
{
	return sample->chain_length * sizeof(uint64_t) + register_bytes(sample) +
	       sample->stack.size;
}

static const void *move_bytes(uint8_t **to, const void *from, size_t size)
{
	if (!size)
		return NULL;
	*to += size;
	return memcpy(*to - size, from, size);
}

// `to` has room for size_of_stack().
static struct sample copy_of(struct sample sample, uint8_t *to)
{
	sample.chain = move_bytes(&to, sample.chain, sample.chain_length * sizeof(uint64_t));
	sample.registers = move_bytes(&to, sample.registers, register_bytes(&sample));
	sample.stack.at = move_bytes(&to, sample.stack.at, sample.stack.size);
	sample.raw = (struct bytes){ 0 };
	return sample;
}

static bool hold(struct held_sample *held, const struct sample *sample)
{
	if (!vec_reserve(&held->bytes, size_of_stack(sample)))
		return false;
	held->sample = copy_of(*sample, held->bytes.at);
	return true;
}

static void add_sample(struct off_cpu *state, struct event event, uint32_t event_type,
		       uint64_t weight)
{
	event.sample.event_type = event_type;
	event.sample.weight = weight;
	event.lease = NULL;
	if (weight)
		state->waiting[state->waiting_count++] = event;
}

static void end_absence(struct off_cpu *state, struct watched_thread *thread, int32_t cpu)
{
	uint64_t time =
		thread->left_at && state->now > thread->left_at ? state->now - thread->left_at : 0;
	struct event event = {
		EVENT_SAMPLE, MACHINE_HOST, thread->pid, thread->tid, cpu, state->now
	};
	if (thread->has_stack)
		event.sample = thread->leaving.sample;
	add_sample(state, event, state->wall_event_type, time);
	add_sample(state, event, state->off_event_type, time);
	state->are_waits = true;
	state->total_time += time;
	state->stackless_time += thread->has_stack ? 0 : time;
	thread->left_at = 0;
	thread->has_stack = false;
}

static void add_running_time(struct watched_thread *thread, uint64_t now)
{
	if (thread->came_at && now > thread->came_at)
		thread->unsampled_time += now - thread->came_at;
	thread->came_at = now;
}

static void note_switch(struct off_cpu *state, struct watched_thread *thread,
			const struct event *event)
{
	state->switches++;
	if (event->context_switch.out) {
		add_running_time(thread, event->time);
		thread->came_at = 0;
		thread->left_at = thread->has_exited ? 0 : event->time;
	} else {
		thread->came_at = event->time;
		end_absence(state, thread, event->cpu);
	}
}

static bool note_sample(struct off_cpu *state, struct watched_thread *thread, struct event event)
{
	const struct event_type *event_type =
		&state->input->event_types.at[event.sample.event_type];
	if (event_type->counts_switches) {
		state->stacks++;
		return thread->has_exited ||
		       (thread->has_stack = hold(&thread->leaving, &event.sample));
	}
	if (state->running_event_type == NONE && event_type->raw_kind != RAW_TRACEPOINT &&
	    !is_perfs_off_cpu(event_type))
		state->running_event_type = event.sample.event_type;
	if (event.sample.event_type != state->running_event_type)
		return true;
	if (!hold(&state->running, &event.sample))
		return false;
	event.sample = state->running.sample;
	// A sample of cycles, or the like, stands for the time run since the one before.
	add_running_time(thread, event.time);
	add_sample(state, event, state->wall_event_type,
		   event_type->unit == UNIT_NANOSECONDS ? event.sample.weight
							: thread->unsampled_time);
	thread->unsampled_time = 0;
	return true;
}

static void start_afresh(struct watched_thread *thread, const struct event *event)
{
	vec_free(&thread->leaving.bytes);
	*thread =
		(struct watched_thread){ event->pid, event->tid,
					 .came_at = event->kind == EVENT_EXEC ? thread->came_at : 0,
					 .has_exited = event->kind == EVENT_EXIT };
}

static bool note_event(struct off_cpu *state, const struct event *event)
{
	enum event_kind kind = event->kind;
	bool is_timed = kind == EVENT_SAMPLE || kind == EVENT_SWITCH;
	state->now = MAX(state->now, event->time);
	// Thread 0 is a CPU with nothing to do.
	if (event->tid <= 0 ||
	    !(is_timed || kind == EVENT_FORK || kind == EVENT_EXEC || kind == EVENT_EXIT))
		return true;
	struct watched_thread *thread = thread_of(state, event);
	if (!thread || (is_timed && !add_event_types(state)))
		return false;
	if (kind == EVENT_SAMPLE)
		return note_sample(state, thread, *event);
	if (kind == EVENT_SWITCH)
		note_switch(state, thread, event);
	else
		start_afresh(thread, event);
	return true;
}

static struct unspool_error *finish(struct off_cpu *state)
{
	const struct input *input = state->input;
	if (state->wall_event_type != NONE && state->running_event_type != NONE) {
		struct event_type *wall = &input->event_types.at[state->wall_event_type];
		wall->modes = input->event_types.at[state->running_event_type].modes;
		wall->throttling = input->event_types.at[state->running_event_type].throttling;
	}
	vec_for_each(event_type, &input->event_types)
		if (is_perfs_off_cpu(event_type) && (!state->switches || !state->stacks))
			return error_new(UNSPOOL_ERROR_NOT_FOUND,
					 "%s: has its time off the CPU as perf added it up; "
					 "give --event " PERF_OFF_CPU_EVENT,
					 input->name);
	if (!state->switches || !state->stacks)
		return error_new(
			UNSPOOL_ERROR_NOT_FOUND,
			"%s: has no %s, which time off the CPU is made from; " HOW_TO_RECORD,
			input->name,
			state->switches ? "samples at context switches" : "context switch records");
	if (state->stackless_time > state->total_time / 20)
		notify_warning(input->notifier,
			       "%s: %.0f%% of the time off the CPU has no stack, since not every "
			       "switch has a sample; " HOW_TO_RECORD,
			       input->name, 100.0 * state->stackless_time / state->total_time);
	return NULL;
}

static struct unspool_error *pass_waiting(struct off_cpu *state)
{
	struct transform *transform = &state->transform;
	for (struct arena *arena; state->waiting_count;) {
		struct event event = state->waiting[--state->waiting_count];
		TRY(transform->host->make_room(transform->host, &arena));
		uint8_t *room = arena_alloc(arena, size_of_stack(&event.sample) + 1);
		struct sample_detail *detail = ARENA_NEW(arena, struct sample_detail);
		TRY_ALLOC(room && detail);
		if (event.sample.detail)
			*detail = *event.sample.detail;
		detail->is_wait = state->are_waits;
		event.sample = copy_of(event.sample, room);
		event.sample.detail = detail;
		TRY(transform_pass(transform, &event));
	}
	state->are_waits = false;
	return NULL;
}

static struct unspool_error *apply(struct transform *transform, struct event *event)
{
	struct off_cpu *state = container_of(transform, struct off_cpu, transform);
	if (event->kind != EVENT_END) {
		TRY_ALLOC(note_event(state, event));
		TRY(transform_pass(transform, event));
		return pass_waiting(state);
	}
	// Threads that were still off the CPU at the end count up to then.
	vec_for_each(thread, &state->threads) {
		end_absence(state, thread, -1);
		TRY(pass_waiting(state));
	}
	TRY(finish(state));
	return transform_pass(transform, event);
}

// An input can have these events itself, as after `unspool pack --event off-cpu`.
static bool is_wanted(const struct filter *filter, const struct input *input)
{
	vec_for_each(event_type, &input->event_types)
		if (input->origin.has_resolved_stacks &&
		    (same_string(event_type->name, OFF_CPU_EVENT) ||
		     same_string(event_type->name, WALL_EVENT)))
			return false;
	return filter->events.count && (filter_takes_event_type(filter, OFF_CPU_EVENT) ||
					filter_takes_event_type(filter, WALL_EVENT));
}

struct unspool_error *waits_new(const struct transform_host *host, struct transform **out)
{
	if (!is_wanted(host->read->filter, host->input))
		return NULL;
	struct off_cpu *state = NEW(struct off_cpu);
	TRY_ALLOC(state);
	state->transform = (struct transform){ true, .allows_repeats = true, .apply = apply,
					       .release = release };
	state->input = host->input;
	state->off_event_type = state->wall_event_type = state->running_event_type = NONE;
	*out = &state->transform;
	return NULL;
}
