#include "sink/pack/writer.h"

static struct told_thread *find_thread(const struct packed_selection *selection, int32_t machine,
				       int32_t tid)
{
	table_for_each_match(index, &selection->thread_table, hash_pair(machine, tid)) {
		struct told_thread *thread = &selection->threads.at[index];
		if (thread->machine == machine && thread->tid == tid)
			return thread;
	}
	return NULL;
}

// The result holds until the next call. It is NULL if memory ran out.
static struct told_thread *add_thread(struct packed_selection *selection, int32_t machine,
				      int32_t tid)
{
	struct told_thread *known = find_thread(selection, machine, tid);
	if (known)
		return known;
	uint32_t index =
		table_push(&selection->thread_table, hash_pair(machine, tid), &selection->threads,
			   (struct told_thread){ machine, tid, NONE, NONE });
	return index == NONE ? NULL : &selection->threads.at[index];
}

static struct event event_before(const struct observed_sample *sample, enum event_kind kind,
				 int32_t pid, int32_t tid)
{
	const struct event *at = sample->event;
	return (struct event){ kind, at->machine, pid, tid, at->cpu, at->time };
}

static bool tell_name(struct packed_writer *writer, struct event event, uint32_t name,
		      enum name_scope scope)
{
	event.name.name = profile_string(writer->profile, name);
	event.name.scope = scope;
	packed_write_event(writer, &event);
	return strings_add(&writer->selection.names, event.name.name) != NONE;
}

// The true parent may be left out, so the thread is said to come from its own process.
static void tell_birth(struct packed_writer *writer, const struct observed_sample *sample,
		       const struct task *task, struct told_thread *thread)
{
	if (!thread->is_reborn)
		return;
	struct event fork = event_before(sample, EVENT_FORK, task->pid, thread->tid);
	fork.fork.parent_pid = fork.fork.parent_tid = task->pid;
	packed_write_event(writer, &fork);
	thread->is_reborn = false;
}

static bool tell_thread(struct packed_writer *writer, const struct observed_sample *sample,
			const struct task *task, struct told_thread *thread)
{
	struct event event = event_before(sample, EVENT_NAME, task->pid, task->tid);
	tell_birth(writer, sample, task, thread);
	thread->task = sample->key.task;
	thread->has_own_name |= task->thread_name != task->comm;
	return (task->tid == task->pid || tell_name(writer, event, task->comm, NAME_COMM)) &&
	       (!thread->has_own_name || tell_name(writer, event, task->thread_name, NAME_THREAD));
}

// Writes `event` as a map, unless `told` has the mapping at `address` already.
static bool tell_mapping(struct packed_writer *writer, struct event event, struct space *told,
			 const struct mapping *mapping, uint64_t address)
{
	const struct mapping *known = space_find(*told, address);
	const struct module *module = mapping->module;
	if (known && known->module == module &&
	    known->start - known->offset == mapping->start - mapping->offset)
		return true;
	event.map = (struct map){
		.kind = module->is_kernel ? MAP_KERNEL_SYMBOL : MAP_USER,
		.is_data = mapping->is_data,
		.start = mapping->start,
		.size = mapping->end - mapping->start,
		.offset = mapping->offset,
		.path = module->path,
		.identity = &module->identity,
	};
	packed_write_event(writer, &event);
	return space_map(&writer->selection.spaces, told, *mapping);
}

// The kernel's image and modules are no one's secret, but a BPF program belongs to some process.
static bool tell_address(struct packed_writer *writer, const struct observed_sample *sample,
			 struct told_thread *leader, uint64_t address)
{
	struct event event = event_before(sample, EVENT_MAP, leader->tid, leader->tid);
	const struct mapping *mapping = space_find(sample->request->user, address);
	if (mapping)
		return tell_mapping(writer, event, &leader->space, mapping, address);
	mapping = space_find(sample->request->kernel, address);
	return !mapping || mapping->module->kind != MODULE_KERNEL_SYMBOL ||
	       tell_mapping(writer, event, &writer->selection.kernel_symbols, mapping, address);
}

static bool tell_process(struct packed_writer *writer, const struct observed_sample *sample,
			 const struct task *task, struct told_thread *leader)
{
	const struct sample *fields = &sample->event->sample;
	if (leader->process_name != task->process_name &&
	    !tell_name(writer, event_before(sample, EVENT_NAME, task->pid, task->pid),
		       task->process_name, NAME_COMM))
		return false;
	leader->process_name = task->process_name;
	for (size_t i = 0; i < sample->frame_count; i++)
		if (sample->frames[i].module != MODULE_ID_MARKER &&
		    !tell_address(writer, sample, leader, sample->frames[i].address))
			return false;
	return !(fields->flags & SAMPLE_HAS_DATA_ADDRESS) ||
	       tell_address(writer, sample, leader, fields->data_address);
}

bool packed_introduce(struct packed_writer *writer, const struct observed_sample *sample)
{
	struct packed_selection *selection = &writer->selection;
	const struct task *task = &writer->profile->tasks.at[sample->key.task];
	const struct sample_detail *detail = sample->event->sample.detail;
	int32_t machine = sample->event->machine;
	struct told_thread *leader = add_thread(selection, machine, task->pid);
	if (!leader || (detail && detail->names.comm))
		return leader; // Such a sample brings its own names.
	tell_birth(writer, sample, task, leader);
	if (!tell_process(writer, sample, task, leader))
		return false;
	struct told_thread *thread = add_thread(selection, machine, task->tid);
	return thread &&
	       (thread->task == sample->key.task || tell_thread(writer, sample, task, thread));
}

// What was told of the thread no longer holds, or other tools have forgotten it.
static void start_afresh(struct packed_selection *selection, struct told_thread *thread)
{
	thread->task = thread->process_name = NONE;
	thread->is_waiting = false;
	space_release(&selection->spaces, &thread->space);
}

static bool is_in_time(const struct packed_writer *writer, const struct event *event)
{
	const struct read *read = writer->sink.read;
	return filter_takes_time(read->filter, event->time,
				 read->span->first ? read->span->first
						   : writer->profile->first_time);
}

// A wait that began in the file also ends in it.
static void select_switch(struct packed_writer *writer, struct told_thread *thread,
			  struct event event)
{
	bool is_out = event.context_switch.out;
	if (thread->task == NONE ||
	    !(is_in_time(writer, &event) || (thread->is_waiting && !is_out)))
		return;
	thread->is_waiting = is_out;
	const struct told_thread *other =
		find_thread(&writer->selection, event.machine, event.context_switch.other_tid);
	if (!other || other->task == NONE)
		event.context_switch.other_pid = event.context_switch.other_tid = -1;
	packed_write_event(writer, &event);
}

static void select_thread_event(struct packed_writer *writer, const struct event *event)
{
	bool is_of_process = event->kind == EVENT_EXIT && event->exit.whole_process;
	struct told_thread *thread =
		find_thread(&writer->selection, event->machine,
			    is_of_process || event->tid == -1 ? event->pid : event->tid);
	if (writer->earlier) { // A segment hides nothing, and a wait may go on into the next.
		packed_write_event(writer, event);
		if (thread && event->kind != EVENT_SWITCH)
			start_afresh(&writer->selection, thread);
		return;
	}
	if (!thread)
		return;
	if (event->kind == EVENT_SWITCH)
		return select_switch(writer, thread, *event);
	if (event->kind == EVENT_EXIT && thread->task != NONE)
		packed_write_event(writer, event);
	thread->is_reborn |= event->kind == EVENT_FORK;
	start_afresh(&writer->selection, thread);
}

static bool hold(struct packed_writer *writer, struct event event)
{
	struct strings *strings = &writer->selection.held_strings;
	const char **texts[] = { &event.mark.group, &event.mark.name, &event.mark.message };
	for (size_t i = 0; event.kind == EVENT_MARK && i < ARRAY_SIZE(texts); i++)
		if (*texts[i] && !(*texts[i] = strings_intern(strings, *texts[i])))
			return false;
	packed_end_calls(writer);
	return vec_push(&writer->selection.held,
			(struct held_event){ writer->record_count, event });
}

// The event concerns the whole machine, but says which thread happened to be running.
static void write_without_thread(struct packed_writer *writer, struct event event)
{
	event.pid = event.tid = -1;
	packed_write_event(writer, &event);
}

// Its thread may be one that the filter leaves out.
static void write_for_process(struct packed_writer *writer, struct event event)
{
	event.tid = event.pid;
	packed_write_event(writer, &event);
}

bool packed_select_event(struct packed_writer *writer, const struct event *event)
{
	writer->last_tick = MAX(writer->last_tick, event->time);
	switch (event->kind) {
	case EVENT_MAP:
	case EVENT_UNMAP:
		if (event->map.kind == MAP_KERNEL_IMAGE || event->map.kind == MAP_KERNEL_MODULE)
			write_without_thread(writer, *event);
		return true;
	case EVENT_LOSS:
		write_without_thread(writer, *event);
		return true;
	case EVENT_FREE:
		if (writer->earlier || find_thread(&writer->selection, event->machine, event->pid))
			write_for_process(writer, *event);
		return true;
	case EVENT_FORK:
	case EVENT_EXEC:
	case EVENT_EXIT:
	case EVENT_SWITCH:
		select_thread_event(writer, event);
		return true;
	case EVENT_MARK:
	case EVENT_COUNTER:
		return hold(writer, *event);
	default:
		return true;
	}
}

static bool is_kept(const struct packed_writer *writer, const struct event *event)
{
	if (!is_in_time(writer, event))
		return false;
	if (event->pid < 0 || find_thread(&writer->selection, event->machine, event->pid))
		return true;
	// The profile has passed on only the marks of the tasks that the filter names.
	return filter_keeps_without_samples(writer->sink.read->filter, event->kind);
}

void packed_release_events(struct packed_writer *writer)
{
	vec_for_each(held, &writer->selection.held)
		if (is_kept(writer, &held->event))
			packed_add_event(writer, &held->event, held->position, false);
}

bool packed_keeps_process(const struct packed_writer *writer, int32_t pid)
{
	return !writer->selection.is_active || find_thread(&writer->selection, MACHINE_HOST, pid);
}

void packed_selection_free(struct packed_selection *selection)
{
	vec_free(&selection->threads);
	table_free(&selection->thread_table);
	space_pool_free(&selection->spaces);
	strings_free(&selection->names);
	vec_free(&selection->held);
	strings_free(&selection->held_strings);
	vec_for_each(format, &selection->formats)
		vec_free(&format->fields);
	vec_free(&selection->formats);
	arena_free(&selection->arena);
	vec_free(&selection->raw);
}
