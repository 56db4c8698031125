// Processes and threads, their names and their maps.
//
// A capture does not tell an exec from a change of name, and has no unmap, so an address space only
// ever has maps laid over it.
#include "base/sorted.h"
#include "source/sysprof/reader.h"

#define LONGEST_COMM 15
// How many of a process's first maps are searched for its program.
#define MAPS_SEARCHED 64

struct sysprof_task *sysprof_add_task(struct sysprof_reader *reader, int32_t id)
{
	struct sysprof_task *task = sysprof_find_task(reader, id);
	if (likely(task))
		return task;
	uint32_t index = table_push(&reader->task_table, hash_u64(id), &reader->tasks,
				    (struct sysprof_task){ .id = id, .pid = -1 });
	return index == NONE ? NULL : &reader->tasks.at[index];
}

void sysprof_note_thread(struct sysprof_reader *reader, int32_t pid, int32_t tid)
{
	struct sysprof_task *task = sysprof_add_task(reader, tid);
	if (!task || likely(task->pid == pid))
		return;
	task->pid = pid;
	if ((task = sysprof_add_task(reader, pid)))
		task->is_process = true;
}

static void note_map(struct sysprof_task *process, struct sysprof_frame *frame, uint64_t offset)
{
	struct sysprof_map entry = { frame->time, offset };
	entry.map = sysprof_take_map(&frame->body, &entry.identity);
	entry.map.identity = NULL;
	uint64_t end = entry.map.start + entry.map.size;
	if (!frame->body.failed && vec_push(&process->maps, entry) && end < KERNEL_HALF)
		process->user_end = MAX(process->user_end, end);
}

void sysprof_note_task_frame(struct sysprof_reader *reader, struct sysprof_frame *frame,
			     uint64_t offset)
{
	bool is_fork = frame->type == SYSPROF_FORK;
	struct sysprof_task *task =
		sysprof_add_task(reader, is_fork ? (int32_t)take_u32(&frame->body) : frame->pid);
	if (!task || frame->body.failed)
		return;
	task->is_process |= !is_fork;
	if (is_fork) {
		(void)vec_push(&task->births, frame->time);
	} else if (frame->type == SYSPROF_MAP) {
		note_map(task, frame, offset);
	} else if (frame->type == SYSPROF_PROCESS &&
		   (!task->first_command.size || frame->time < task->first_command_time)) {
		task->first_command = sysprof_take_field(&frame->body, frame->body.left);
		task->first_command_time = frame->time;
	}
}

bool sysprof_sort_tasks(struct sysprof_reader *reader)
{
	vec_for_each(task, &reader->tasks)
		if (!vec_sort_by_key(&task->maps) || !vec_sort_by_key(&task->births))
			return false;
	return true;
}

static struct bytes last_part(struct bytes path)
{
	const uint8_t *slash = path.size ? memrchr(path.at, '/', path.size - 1) : NULL;
	return slash ? bytes_from(path, slash + 1 - path.at) : path;
}

// Whether a name such as "Web Content" or "tmux: server" could start with the word.
static bool is_title(struct bytes word)
{
	return word.size && ((*word.at >= 'A' && *word.at <= 'Z') || word.at[word.size - 1] == ':');
}

// The text is a command line, or a name that may have spaces and slashes of its own, as do
// "Web Content" and "kworker/0:1". The process's maps help to tell which. Arguments may be secret,
// so a first word that could be a program's name is taken for one.
static struct bytes command_name(const struct sysprof_task *process, struct bytes text)
{
	const uint8_t *space = text.size ? memchr(text.at, ' ', text.size) : NULL;
	struct bytes word = { text.at, space ? (size_t)(space - text.at) : text.size };
	struct bytes name = last_part(word);
	bool is_command = (word.size && (*word.at == '/' || *word.at == '.')) ||
			  (space && (text.size > LONGEST_COMM || !is_title(word) ||
				     bytes_start_with(bytes_from(text, word.size), " -", 2)));
	for (size_t i = 0; name.size && i < MIN(process->maps.count, MAPS_SEARCHED); i++) {
		const char *path = process->maps.at[i].map.path;
		size_t length = strlen(path);
		if (length > word.size && bytes_start_with(text, path, length) &&
		    (length == text.size || text.at[length] == ' '))
			return last_part((struct bytes){ text.at, length });
		is_command |= strncmp(base_name(path), (const char *)name.at, name.size) == 0;
	}
	return is_command ? name : text;
}

static void queue_name(struct sysprof_reader *reader, struct sysprof_task *process,
		       const struct sysprof_frame *frame, struct bytes command)
{
	struct event event;
	sysprof_start_event(&event, EVENT_NAME, frame);
	event.name.name = input_keep_string(reader->input, command_name(process, command));
	event.name.scope = NAME_PROCESS;
	process->is_named |= *event.name.name != '\0';
	if (*event.name.name)
		sysprof_queue(reader, &event);
}

static void queue_map(struct sysprof_reader *reader, const struct sysprof_frame *frame,
		      struct map map, const struct file_identity *identity, bool is_fallback)
{
	struct event event;
	sysprof_start_event(&event, EVENT_MAP, frame);
	event.map = map;
	event.map.identity = identity;
	event.map.is_fallback = is_fallback;
	sysprof_queue(reader, &event);
}

// Both ids are of threads, and only samples say which process a thread is in. One that no frame has
// for a pid is taken for a thread.
static void queue_fork(struct sysprof_reader *reader, struct sysprof_frame *frame)
{
	const struct sysprof_task *parent = sysprof_find_task(reader, frame->pid);
	int32_t parent_pid = parent && parent->pid != -1 ? parent->pid : frame->pid;
	struct sysprof_task *child = sysprof_find_task(reader, (int32_t)take_u32(&frame->body));
	if (!child)
		return;
	const struct sysprof_task *process = sysprof_find_task(reader, parent_pid);
	child->is_sampled = false;
	child->is_named = process && process->is_named;
	if (child->is_process && process)
		child->user_end = MAX(child->user_end, process->user_end);
	if (child->pid == -1 && !child->is_process)
		child->pid = parent_pid;
	struct event event;
	sysprof_start_event(&event, EVENT_FORK, frame);
	event.tid = child->id;
	event.pid = child->is_process ? child->id : child->pid;
	event.fork.parent_pid = child->is_process ? parent_pid : child->pid;
	event.fork.parent_tid = event.fork.parent_pid == parent_pid ? frame->pid : child->pid;
	event.fork.was_running = false;
	sysprof_queue(reader, &event);
}

void sysprof_queue_task_frame(struct sysprof_reader *reader, struct sysprof_frame *frame,
			      uint64_t offset)
{
	if (frame->type == SYSPROF_FORK)
		return queue_fork(reader, frame);
	struct sysprof_task *process = sysprof_find_task(reader, frame->pid);
	if (!process)
		return;
	if (frame->type == SYSPROF_PROCESS) {
		queue_name(reader, process, frame,
			   sysprof_take_field(&frame->body, frame->body.left));
	} else if (frame->type == SYSPROF_EXIT) {
		struct event event;
		sysprof_start_event(&event, EVENT_EXIT, frame);
		event.exit.whole_process = true;
		sysprof_queue(reader, &event);
	} else if (process->maps_passed < process->maps.count &&
		   process->maps.at[process->maps_passed].offset == offset) {
		const struct sysprof_map *entry = &process->maps.at[process->maps_passed++];
		queue_map(reader, frame, entry->map, &entry->identity, false);
	}
}

// A recorder lists a process's maps when it first notices it, which is after its first sample.
void sysprof_queue_fallbacks(struct sysprof_reader *reader, struct sysprof_task *process,
			     const struct sysprof_frame *sample)
{
	size_t births = vec_count_up_to(&process->births, sample->time);
	uint64_t reborn = births < process->births.count ? process->births.at[births] : UINT64_MAX;
	process->is_sampled = true;
	if (!process->is_named && process->first_command_time < reborn)
		queue_name(reader, process, sample, process->first_command);
	size_t next = MAX(process->maps_passed, process->maps_guessed);
	for (; next < process->maps.count && process->maps.at[next].time < reborn; next++)
		queue_map(reader, sample, process->maps.at[next].map,
			  &process->maps.at[next].identity, true);
	process->maps_guessed = next;
	// The bundle knows nothing of time, so it cannot speak for a pid that was used again.
	for (size_t i = 0; births < 2 && i < process->stray_code.count; i++)
		queue_map(reader, sample, process->stray_code.at[i], NULL, true);
	if (reader->jit_names.count)
		queue_map(reader, sample,
			  (struct map){ .start = SYSPROF_JIT_BASE,
					.size = 2 * reader->jit_names.count,
					.path = SYSPROF_JIT_PATH },
			  NULL, true);
}

void sysprof_free_tasks(struct sysprof_reader *reader)
{
	vec_for_each(task, &reader->tasks) {
		vec_free(&task->maps);
		vec_free(&task->births);
		vec_free(&task->overlays);
		vec_free(&task->stray_code);
	}
	vec_free(&reader->tasks);
	table_free(&reader->task_table);
}
