#include "transform/waits/waits.h"

#include "machine/system.h"

#define HOW_TO_RECORD                                                                      \
	"record with `unspool record --off-cpu`, or with `perf record --switch-events -e " \
	"cpu-clock -e context-switches/period=1/ --call-graph dwarf`"

// A thread's first sample on the CPU may stand for more time than the thread has lived.
#define LONGEST_USUAL_PERIOD (NS_PER_SECOND / 250)
// A sample that is this much later than a switch was not taken on the thread's way out.
#define LONGEST_SWITCH (NS_PER_SECOND / 10000)

static const char *const event_names[WAIT_EVENT_COUNT] = {
	[WAIT_OFF_CPU] = OFF_CPU_EVENT,
	[WAIT_WALL] = WALL_EVENT,
	[WAIT_BLOCKED] = BLOCKED_EVENT,
	[WAIT_RUNNABLE] = RUNNABLE_EVENT,
};

static void free_thread(struct watched_thread *thread)
{
	vec_free(&thread->leaving.bytes);
	vec_free(&thread->earlier_stack.bytes);
	vec_free(&thread->stackless);
}

static void release(struct transform *transform)
{
	struct waits *waits = container_of(transform, struct waits, transform);
	vec_for_each(thread, &waits->threads)
		free_thread(thread);
	vec_free(&waits->current.bytes);
	vec_free(&waits->threads);
	table_free(&waits->table);
	waits_free_wakers(waits);
}

static bool sweep(struct transform *transform, uint64_t time)
{
	(void)time;
	struct waits *waits = container_of(transform, struct waits, transform);
	size_t count = waits->threads.count;
	bool is_done = true;
	waits->threads.count = 0;
	table_free(&waits->table);
	for (size_t i = 0; i < count; i++) {
		struct watched_thread thread = waits->threads.at[i];
		bool is_kept = system_has_thread(transform->host->system, MACHINE_HOST, thread.tid);
		if (is_kept && table_push(&waits->table, hash_u64(thread.tid), &waits->threads,
					  thread) != NONE)
			continue;
		is_done &= !is_kept;
		free_thread(&thread);
	}
	return is_done;
}

static uint32_t find_event_type(const struct input *input, const char *name)
{
	vec_for_each(event_type, &input->event_types)
		if (same_string(event_type->name, name))
			return event_type - input->event_types.at;
	return NONE;
}

static bool is_perfs_off_cpu(const struct event_type *event_type)
{
	return starts_with(event_type->name, PERF_OFF_CPU_EVENT);
}

static bool tells_of_waits(const struct event_type *event_type)
{
	return event_type->counts_switches || is_perfs_off_cpu(event_type) ||
	       event_name_is_of_waits(event_type->name) ||
	       same_string(event_type->name, WAKERS_EVENT);
}

static bool has_switch_samples(const struct input *input)
{
	vec_for_each(event_type, &input->event_types)
		if (event_type->counts_switches)
			return true;
	return false;
}

// Not before the first sample or switch, since a pipe describes its own events as it goes.
static bool add_event_types(struct waits *waits)
{
	struct input *input = waits->input;
	struct event_type derived = { .unit = UNIT_NANOSECONDS,
				      .has_stacks = true,
				      .is_derived = true };
	for (uint32_t i = input->event_types.count; i--;) {
		const struct event_type *recorded = &input->event_types.at[i];
		if (tells_of_waits(recorded)) {
			derived.stack_dump_size = recorded->stack_dump_size;
			derived.modes = recorded->modes;
		} else if (recorded->unit == UNIT_NANOSECONDS) {
			waits->running_event_type = i;
		}
	}
	for (size_t i = 0; i < WAIT_EVENT_COUNT; i++) {
		if (waits->event_types[i] != NONE || !waits->is_wanted[i])
			continue;
		derived.name = event_names[i];
		waits->event_types[i] = input->event_types.count;
		if (!vec_push(&input->event_types, derived))
			return false;
	}
	return waits->has_event_types = true;
}

struct watched_thread *waits_find_thread(const struct waits *waits, int32_t tid)
{
	table_for_each_match(index, &waits->table, hash_u64(tid))
		if (waits->threads.at[index].tid == tid)
			return &waits->threads.at[index];
	return NULL;
}

struct watched_thread *waits_thread_of(struct waits *waits, int32_t pid, int32_t tid)
{
	struct watched_thread *known = waits_find_thread(waits, tid);
	if (known) {
		known->pid = pid == -1 ? known->pid : pid;
		return known;
	}
	struct watched_thread fresh = { .pid = pid, .tid = tid };
	return table_push(&waits->table, hash_u64(tid), &waits->threads, fresh) != NONE
		       ? vec_last(&waits->threads)
		       : NULL;
}

static bool add_label(struct sample_detail *detail, struct label label, struct arena *arena)
{
	struct label *labels = arena_zeroed(arena, detail->label_count + 1, sizeof *labels);
	if (!labels)
		return false;
	for (uint32_t i = 0; i < detail->label_count; i++)
		labels[i] = detail->labels[i];
	labels[detail->label_count++] = label;
	detail->labels = labels;
	return true;
}

// The event's sample is a held one. It becomes one of `which`, which ends at the event's time.
static struct unspool_error *pass_sample(struct waits *waits, struct event event,
					 enum wait_event which, bool is_wait, const char *waker)
{
	struct transform_host *host = waits->transform.host;
	struct sample *sample = &event.sample;
	struct arena *arena;
	if (!sample->weight || !waits->is_wanted[which])
		return NULL;
	sample->event_type = waits->event_types[which];
	event.lease = NULL;
	TRY(host->make_room(host, &arena));
	struct sample_detail *detail = ARENA_NEW(arena, struct sample_detail);
	TRY_ALLOC(detail && sample_move(sample, arena));
	if (sample->detail)
		*detail = *sample->detail;
	detail->is_wait = is_wait;
	TRY_ALLOC(!waker || add_label(detail, (struct label){ WAKER_LABEL, waker }, arena));
	sample->detail = detail;
	event_type_add(&waits->input->event_types.at[sample->event_type], sample_count(sample),
		       sample->weight);
	return transform_pass(&waits->transform, &event);
}

// Time on the CPU is an estimate, and lost records can make a wait seem longer than it was. So this
// takes from `time` what would give the thread more than it has had.
static uint64_t wall_time_of(const struct waits *waits, struct watched_thread *thread,
			     uint64_t time)
{
	uint64_t from = MAX(waits->began, thread->born - MIN(thread->born, LONGEST_USUAL_PERIOD));
	uint64_t lived = waits->now - MIN(from, waits->now);
	time = waits->now ? MIN(time, lived - MIN(thread->wall_time, lived)) : time;
	thread->wall_time += time;
	return time;
}

static bool is_of_kernel_thread(const struct sample *sample)
{
	const struct resolved_frame *root = sample->resolved;
	while (root && root->caller)
		root = root->caller;
	if (root)
		return root->module == MODULE_ID_MARKER && root->offset == END_KERNEL;
	for (size_t i = 0; i < sample->chain_length; i++)
		if (sample->chain[i] == CHAIN_USER)
			return false;
	return sample->chain_length && !sample->register_mask &&
	       !(sample->flags & SAMPLE_USER_PART_LOST);
}

// A wait with no end is a total of perf's, and `start` is its length.
struct unspool_error *waits_add(struct waits *waits, struct watched_thread *thread,
				const struct sample *stack, struct wait wait)
{
	if (thread->earlier.end)
		waits_join_earlier(thread, &wait);
	uint64_t start = MAX(wait.start, thread->counted_until);
	uint64_t time = !wait.end ? wait.start : wait.end - MIN(start, wait.end);
	uint64_t runnable = wait.woken ? MIN(time, wait.end - MIN(wait.woken, wait.end)) : 0;
	struct event event = { EVENT_SAMPLE, MACHINE_HOST, thread->pid,
			       thread->tid,  wait.cpu,	   wait.end };
	if (stack)
		event.sample = *stack;
	if (waits->transform.host->read->filter->only_user && is_of_kernel_thread(&event.sample))
		return NULL;
	// A filtered file tells of a birth only with the first sample, which ends a wait.
	thread->born = MIN(thread->born, start);
	waits->total_time += time;
	waits->stackless_time += stack ? 0 : time;
	event.sample.weight = time;
	TRY(pass_sample(waits, event, WAIT_OFF_CPU, true, wait.waker));
	event.sample.weight = wait.end ? wall_time_of(waits, thread, time) : time;
	TRY(pass_sample(waits, event, WAIT_WALL, true, wait.waker));
	event.sample.weight = runnable;
	TRY(pass_sample(waits, event, WAIT_RUNNABLE, true, wait.waker));
	event.sample.weight = time - runnable;
	event.time -= runnable;
	return pass_sample(waits, event, WAIT_BLOCKED, true, wait.waker);
}

struct unspool_error *waits_add_open(struct waits *waits, struct watched_thread *thread,
				     uint64_t end, int32_t cpu)
{
	struct wait wait = thread->open;
	wait.end = end;
	wait.cpu = cpu;
	if (!wait.start || !end)
		return NULL;
	return waits_add(waits, thread, thread->has_stack ? &thread->leaving.sample : NULL, wait);
}

static struct unspool_error *take_running(struct waits *waits, struct watched_thread *thread,
					  struct event event)
{
	// A sample can come just before the record of a return. But if that was lost, nothing says
	// how long the thread waited. A timed wait comes whole in any case.
	if (thread->open.start && event.time > thread->open.start + LONGEST_SWITCH &&
	    (waits->is_timed || waits->lost_at >= thread->open.start)) {
		thread->open.start = 0;
		thread->has_stack = false;
	}
	// A sample of cycles, or the like, stands for the time run since the one before.
	if (waits->input->event_types.at[event.sample.event_type].unit != UNIT_NANOSECONDS) {
		uint64_t since = thread->running_since ? thread->running_since : event.time;
		event.sample.weight = thread->unsampled_time + event.time - MIN(since, event.time);
		thread->running_since = MAX(since, event.time);
		thread->unsampled_time = 0;
	}
	event.sample.weight = wall_time_of(waits, thread, event.sample.weight);
	return pass_sample(waits, event, WAIT_WALL, false, NULL);
}

static void uncount(struct event_type *event_type, const struct sample *sample)
{
	event_type->samples -= MIN(event_type->samples, sample_count(sample));
	event_type->period -= MIN(event_type->period, sample->weight);
}

static struct unspool_error *take_sample(struct waits *waits, struct watched_thread *thread,
					 struct event *event)
{
	uint32_t index = event->sample.event_type;
	struct event_type *event_type = &waits->input->event_types.at[index];
	if (waits->running_event_type == NONE && event_type->raw_kind != RAW_TRACEPOINT &&
	    !tells_of_waits(event_type))
		waits->running_event_type = index;
	bool is_running = index == waits->running_event_type;
	bool is_timed = index == waits->event_types[WAIT_BLOCKED] ||
			index == waits->event_types[WAIT_RUNNABLE];
	bool is_switch = event_type->counts_switches && !waits->is_timed;
	bool is_perfs = !is_running && is_perfs_off_cpu(event_type);
	if (!is_running && !is_timed && !is_switch && !is_perfs) {
		TRY(waits_take_wakeup(waits, event));
		return transform_pass(&waits->transform, event);
	}
	struct event held = *event;
	if (!is_running || waits->is_wanted[WAIT_WALL]) {
		TRY_ALLOC(held_sample_set(&waits->current, &event->sample));
		held.sample = waits->current.sample;
	}
	if (is_timed) {
		uint64_t since = timed_wait_open_since(waits, &event->sample);
		// Only a recording that is being made needs to keep that a wait is going on.
		if (since && !waits->input->origin.has_resolved_stacks)
			TRY(transform_pass(&waits->transform, event));
		else // It counts as it is passed on.
			uncount(event_type, &held.sample);
		return waits_take_timed(waits, thread, &held, since);
	}
	if (is_switch && !held.sample.weight && waits->input->origin.has_resolved_stacks) {
		// This is no switch, but carries a wait into a segment. Once a folder is packed
		// into one file, nothing else shows where that began.
		uncount(event_type, &held.sample);
		if (thread->open.start)
			TRY(waits_suspend(waits, thread, held.time));
		return waits_take_switch_sample(waits, thread, &held);
	}
	TRY(transform_pass(&waits->transform, event));
	if (is_perfs)
		return has_switch_samples(waits->input) ? NULL
							: waits_take_perfs(waits, thread, &held);
	return is_switch ? waits_take_switch_sample(waits, thread, &held)
			 : take_running(waits, thread, held);
}

// A thread has started, has ended, or has replaced its program.
static struct unspool_error *start_afresh(struct waits *waits, struct watched_thread *thread,
					  const struct event *event)
{
	TRY(waits_give_up_stacks(waits, thread, UINT64_MAX));
	TRY(waits_add_earlier(waits, thread));
	const char *waker =
		waits->is_timed && event->kind == EVENT_FORK ? thread->open.waker : NULL;
	close_wait(thread);
	if (event->kind == EVENT_EXEC)
		return NULL;
	free_thread(thread);
	thread->has_exited = true;
	if (event->kind == EVENT_FORK)
		*thread = (struct watched_thread){ event->pid, event->tid, .open.waker = waker,
						   .born = event->fork.was_running ? 0
										   : event->time };
	return NULL;
}

// Threads that are still off the CPU count up to now.
static struct unspool_error *add_unfinished(struct waits *waits)
{
	vec_for_each(thread, &waits->threads) {
		TRY(waits_give_up_stacks(waits, thread, UINT64_MAX));
		TRY(waits_add_open(waits, thread, waits->now, -1));
		TRY(waits_add_earlier(waits, thread));
		if (thread->open.start)
			thread->counted_until = waits->now;
	}
	return NULL;
}

static struct unspool_error *check_result(const struct waits *waits)
{
	const struct input *input = waits->input;
	const struct filter *filter = waits->transform.host->read->filter;
	bool is_perfs = false;
	vec_for_each(event_type, &input->event_types)
		is_perfs |= is_perfs_off_cpu(event_type) && !has_switch_samples(input);
	if (!waits->is_asked_for || waits->is_timed)
		return NULL;
	if (is_perfs && filter_takes_event_type(filter, RUNNABLE_EVENT))
		return error_new(UNSPOOL_ERROR_NOT_FOUND,
				 "%s: has no " RUNNABLE_EVENT " time, which `perf record "
				 "--off-cpu` does not measure; " HOW_TO_RECORD,
				 input->name);
	if (!is_perfs && (!waits->switches || !waits->stacks))
		return error_new(
			UNSPOOL_ERROR_NOT_FOUND,
			"%s: has no %s, which time off the CPU is made from; " HOW_TO_RECORD,
			input->name,
			waits->switches ? "samples at context switches" : "context switch records");
	if (waits->stackless_time > waits->total_time / 20)
		notify_warning(input->notifier,
			       "%s: %.0f%% of the time off the CPU has no stack, since not every "
			       "switch has a sample; " HOW_TO_RECORD,
			       input->name, 100.0 * waits->stackless_time / waits->total_time);
	return NULL;
}

static struct unspool_error *finish(struct waits *waits)
{
	struct input *input = waits->input;
	TRY_ALLOC(waits->has_event_types || !waits->is_timed || add_event_types(waits));
	TRY(add_unfinished(waits));
	if (waits->event_types[WAIT_WALL] != NONE && waits->running_event_type != NONE) {
		struct event_type *wall = &input->event_types.at[waits->event_types[WAIT_WALL]];
		wall->modes = input->event_types.at[waits->running_event_type].modes;
		wall->throttling = input->event_types.at[waits->running_event_type].throttling;
	}
	return check_result(waits);
}

static void note_time(struct waits *waits, const struct event *event)
{
	bool is_span =
		event->kind == EVENT_SAMPLE &&
		waits->input->event_types.at[event->sample.event_type].unit == UNIT_NANOSECONDS;
	uint64_t start = event->time - (is_span ? MIN(event->sample.weight, event->time) : 0);
	waits->now = MAX(waits->now, event->time);
	waits->lost_at = event->kind == EVENT_LOSS ? waits->now : waits->lost_at;
	if (start && (!waits->began || (start < waits->began && !waits->is_settled)))
		waits->began = start;
	waits->is_settled |= event->kind == EVENT_EXEC && event->time;
}

// A packed file has just one, at its end.
static struct unspool_error *take_tick(struct waits *waits, struct event *event)
{
	unsigned needs = waits->transform.host->read->needs;
	if (waits->input->origin.has_resolved_stacks)
		TRY(waits_end_segment(waits));
	else if (needs & NEED_FLUSH_AT_TICKS)
		TRY(add_unfinished(waits));
	TRY(transform_pass(&waits->transform, event));
	return needs & NEED_OPEN_WAITS ? waits_begin_segment(waits, event->time) : NULL;
}

static struct unspool_error *apply(struct transform *transform, struct event *event)
{
	struct waits *waits = container_of(transform, struct waits, transform);
	enum event_kind kind = event->kind;
	bool is_of_cpu = kind == EVENT_SAMPLE || kind == EVENT_SWITCH;
	note_time(waits, event);
	if (kind == EVENT_TICK)
		return take_tick(waits, event);
	if (kind == EVENT_END)
		TRY(finish(waits));
	TRY_ALLOC(!is_of_cpu || waits->has_event_types || add_event_types(waits));
	// Thread 0 is a CPU with nothing to do, on which an interrupt can still wake another.
	if (kind == EVENT_SAMPLE && event->tid <= 0)
		TRY(waits_take_wakeup(waits, event));
	if (event->tid <= 0 ||
	    !(is_of_cpu || kind == EVENT_FORK || kind == EVENT_EXEC || kind == EVENT_EXIT))
		return transform_pass(transform, event);
	struct watched_thread *thread = waits_thread_of(waits, event->pid, event->tid);
	TRY_ALLOC(thread);
	if (kind == EVENT_SAMPLE)
		return take_sample(waits, thread, event);
	TRY(transform_pass(transform, event));
	return kind == EVENT_SWITCH ? waits_take_switch(waits, thread, event)
				    : start_afresh(waits, thread, event);
}

// Without being asked, a read gets the events only if the recording was made for them.
static bool was_recorded_for_waits(const struct input *input)
{
	bool has_switch_records = false;
	vec_for_each(event_type, &input->event_types) {
		if (is_perfs_off_cpu(event_type))
			return true;
		has_switch_records |= event_type->has_switch_records;
	}
	return has_switch_records && has_switch_samples(input);
}

static bool asks_for_wakers(const struct read *read)
{
	vec_for_each(label, &read->filter->labels)
		if (same_string(label->key, WAKER_LABEL))
			return true;
	return read->needs & NEED_WAKERS;
}

struct unspool_error *waits_new(const struct transform_host *host, struct transform **out)
{
	const struct read *read = host->read;
	struct input *input = host->input;
	struct waits waits = { { true, .allows_repeats = true, .apply = apply, .sweep = sweep,
				 .release = release },
			       input,
			       .wants_wakers = asks_for_wakers(read),
			       .running_event_type = NONE };
	for (size_t i = 0; i < WAIT_EVENT_COUNT; i++)
		waits.event_types[i] = find_event_type(input, event_names[i]);
	waits.waker_event_type = find_event_type(input, WAKERS_EVENT);
	waits.is_timed = waits.waker_event_type != NONE &&
			 waits.event_types[WAIT_BLOCKED] != NONE &&
			 waits.event_types[WAIT_RUNNABLE] != NONE;
	bool has_waits = waits.is_timed || was_recorded_for_waits(input);
	// The outputs of one read share its samples, and the others are to stay as they are alone.
	bool is_offered = has_waits && read->needs & (NEED_WAITS | NEED_PARTS_OF_WAITS) &&
			  !read->has_mixed_needs && !read->filter->events.count;
	// What carries a wait into a segment is made for a recorder, and left out for most readers.
	bool needs_open_waits = read->needs & NEED_OPEN_WAITS;
	bool may_carry = has_waits &&
			 (input->origin.has_resolved_stacks ? !needs_open_waits : needs_open_waits);
	for (size_t i = 0; i < WAIT_EVENT_COUNT; i++) {
		bool is_part = i == WAIT_BLOCKED || i == WAIT_RUNNABLE;
		bool is_recorded = waits.is_timed && is_part;
		bool is_needed = read->needs & (NEED_WAITS | (is_part ? NEED_PARTS_OF_WAITS : 0));
		bool is_named = read->filter->events.count &&
				filter_takes_event_type(read->filter, event_names[i]);
		// An input can have these events itself, as after `unspool pack --event off-cpu`.
		if (waits.event_types[i] != NONE && !is_recorded)
			return NULL;
		waits.is_asked_for |= is_named;
		waits.is_wanted[i] = is_recorded || is_named || (is_offered && is_needed);
	}
	if (!waits.is_asked_for && !waits.is_timed && !is_offered && !may_carry)
		return NULL;
	TRY_ALLOC(*out = memory_alloc(sizeof waits));
	memcpy(*out, &waits, sizeof waits);
	return NULL;
}
