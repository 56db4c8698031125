// The records that tell of processes, threads and what they map.
#include <inttypes.h>

#include "source/pmclog/reader.h"

#define KERNEL_PID (-1)
#define KERNEL_FOLDER "/boot/kernel/"
#define NAME_SIZE 20
#define MIN_PAGE_SHIFT 12
#define MAX_PAGE_SHIFT 16

// One record that is being turned into events.
struct parse {
	struct pmclog_reader *reader;
	struct cursor *c;
	uint64_t time;
};

static struct event *queue(const struct parse *parse, enum event_kind kind, int32_t pid,
			   int32_t tid)
{
	struct event *event = &parse->reader->pending[parse->reader->pending_count++];
	event_start(event, kind);
	event->pid = pid;
	event->tid = tid;
	event->time = parse->time;
	return event;
}

static void queue_name(const struct parse *parse, enum event_kind kind, int32_t pid, int32_t tid,
		       const char *name)
{
	struct event *event = queue(parse, kind, pid, tid);
	event->name.name = name;
	event->name.scope = tid == pid ? NAME_PROCESS : NAME_THREAD;
}

static void queue_fork(const struct parse *parse, int32_t parent, int32_t pid, int32_t tid)
{
	struct event *event = queue(parse, EVENT_FORK, pid, tid);
	event->fork.parent_pid = event->fork.parent_tid = parent;
	event->fork.was_running = false;
}

static struct map *queue_map(const struct parse *parse, int32_t pid, const char *path,
			     enum map_anchor anchor, uint64_t start)
{
	struct map *map = &queue(parse, EVENT_MAP, pid, pid)->map;
	*map = (struct map){ .anchor = anchor,
			     .page_shift = MIN_PAGE_SHIFT,
			     .start = start,
			     // The kernel's word for a file that it could not name.
			     .path = same_string(path, "unknown") ? "[unknown]" : path };
	return map;
}

// Holds until the next call. If memory ran out, it is one that nothing is kept in.
static struct pmclog_process *process_of(const struct parse *parse, int32_t pid)
{
	struct pmclog_reader *reader = parse->reader;
	table_for_each_match(index, &reader->process_table, hash_u64(pid))
		if (reader->processes.at[index].pid == pid)
			return &reader->processes.at[index];
	struct pmclog_process *fresh = &reader->spare_process;
	*fresh = (struct pmclog_process){ pid, .last_tid = -1 };
	if (table_push(&reader->process_table, hash_u64(pid), &reader->processes, *fresh) == NONE)
		return fresh;
	return vec_last(&reader->processes);
}

static int32_t take_id(const struct parse *parse)
{
	return (int32_t)take_u32(parse->c);
}

static const char *take_name(const struct parse *parse)
{
	return input_keep_string(parse->reader->input, take_text_field(parse->c, NAME_SIZE));
}

// ABI 3 names no process, but the first file that it lists for one is its program.
static void name_after_program(const struct parse *parse, int32_t pid, const char *path)
{
	struct pmclog_process *process = process_of(parse, pid);
	if (process->is_named || !*path || same_string(path, "unknown"))
		return;
	process->is_named = true;
	queue_name(parse, EVENT_NAME, pid, pid, base_name(path));
}

static void read_attach(const struct parse *parse)
{
	take_u32(parse->c); // the counter
	int32_t pid = take_id(parse);
	name_after_program(parse, pid, take_string(parse->c));
}

static void read_exec(const struct parse *parse)
{
	const struct pmclog_reader *reader = parse->reader;
	int32_t pid = take_id(parse);
	cursor_skip(parse->c, reader->abi == 3 ? 0 : sizeof(uint32_t)); // the counter
	uint64_t address = take_address(reader, parse->c);
	uint64_t bias = reader->abi == 10 ? take_address(reader, parse->c) : 0;
	cursor_skip(parse->c, reader->abi == 3 ? sizeof(uint32_t) : 0);
	const char *path = take_string(parse->c);
	struct pmclog_process *process = process_of(parse, pid);
	process->is_named = true;
	queue_name(parse, EVENT_EXEC, pid, pid, base_name(path));
	if (process->last_tid != -1)
		queue_name(parse, EVENT_NAME, pid, process->last_tid, base_name(path));
	queue_map(parse, pid, path, reader->abi == 10 ? ANCHOR_BIAS : ANCHOR_ENTRY,
		  reader->abi == 10 ? bias : address);
	if (reader->abi == 10 && address != bias)
		queue_map(parse, pid, path, ANCHOR_LINKER, address);
}

static void read_fork(const struct parse *parse)
{
	int32_t parent = take_id(parse), child = take_id(parse);
	bool is_named = process_of(parse, parent)->is_named;
	*process_of(parse, child) = (struct pmclog_process){ child, -1, is_named };
	queue_fork(parse, parent, child, child);
}

static void read_exit(const struct parse *parse, enum pmclog_type type)
{
	if (type == PMCLOG_PROCEXIT) // the counter, and in ABI 3 its value
		cursor_skip(parse->c, parse->reader->abi == 3 ? 12 : 4);
	int32_t id = take_id(parse);
	bool is_thread = type == PMCLOG_THR_EXIT;
	queue(parse, EVENT_EXIT, is_thread ? -1 : id, id)->exit.whole_process = !is_thread;
}

static void read_process(const struct parse *parse)
{
	int32_t pid = take_id(parse);
	take_u32(parse->c); // flags
	process_of(parse, pid)->is_named = true;
	queue_name(parse, EVENT_NAME, pid, pid, take_name(parse));
}

static void read_thread(const struct parse *parse)
{
	int32_t tid = take_id(parse), pid = take_id(parse);
	cursor_skip(parse->c, 8); // flags
	const char *name = take_name(parse);
	if (tid == pid)
		return;
	process_of(parse, pid)->last_tid = tid;
	queue_fork(parse, pid, pid, tid);
	queue_name(parse, EVENT_NAME, pid, tid, name);
}

static void queue_kernel_file(const struct parse *parse, const char *path, uint64_t start)
{
	// Older kernels give only the file's name.
	if (!strchr(path, '/') && !same_string(path, "unknown"))
		path = arena_format(&parse->reader->input->strings.arena, KERNEL_FOLDER "%s", path);
	if (!path)
		return;
	struct map *map = queue_map(parse, KERNEL_PID, path, ANCHOR_LOWEST, start);
	bool is_image = starts_with(base_name(path), "kernel") && !ends_with(path, ".ko");
	map->kind = is_image ? MAP_KERNEL_IMAGE : MAP_KERNEL_MODULE;
	map->identity = is_image ? &parse->reader->kernel_identity : NULL;
}

static void read_map(const struct parse *parse)
{
	const struct pmclog_reader *reader = parse->reader;
	int32_t pid = take_id(parse);
	struct cursor padding = take_cursor(parse->c, reader->abi == 3 ? 0 : sizeof(uint32_t));
	// It is written as a word, whose low byte is not its first on a big-endian machine.
	uint32_t word = reader->abi == 10 ? take_u32(&padding) : 0;
	uint8_t shift = reader->input->origin.big_endian && word >> 24 ? word >> 24 : word;
	uint64_t start = take_address(reader, parse->c);
	const char *path = take_string(parse->c);
	if (pid == KERNEL_PID)
		return queue_kernel_file(parse, path, start);
	name_after_program(parse, pid, path);
	struct map *map = queue_map(parse, pid, path, ANCHOR_CODE, start);
	if (shift >= MIN_PAGE_SHIFT && shift <= MAX_PAGE_SHIFT)
		map->page_shift = shift;
}

static void read_unmap(const struct parse *parse)
{
	const struct pmclog_reader *reader = parse->reader;
	int32_t pid = take_id(parse);
	cursor_skip(parse->c, reader->abi == 3 ? 0 : sizeof(uint32_t));
	uint64_t start = take_address(reader, parse->c), end = take_address(reader, parse->c);
	if (start < end)
		queue(parse, EVENT_UNMAP, pid, pid)->map = (struct map){
			.kind = pid == KERNEL_PID ? MAP_KERNEL_MODULE : MAP_USER,
			.anchor = ANCHOR_LOWEST,
			.start = start,
			.size = end - start,
		};
}

// Only AMD's kernels say how many were dropped.
static void read_drop(const struct parse *parse)
{
	struct cursor c = *parse->c;
	struct input *input = parse->reader->input;
	cursor_skip(&c, 3 * sizeof(uint32_t));
	uint32_t count = take_u32(&c);
	if (!count)
		input_add_blind_spot(input, "the kernel dropped records, and did not say how many");
	input->lost += queue(parse, EVENT_LOSS, -1, -1)->lost = MAX(count, 1);
}

static void read_user_data(const struct parse *parse)
{
	const char *value = arena_format(&parse->reader->input->strings.arena, "0x%" PRIx32,
					 take_u32(parse->c));
	queue(parse, EVENT_MARK, -1, -1)->mark = (struct mark){ "hwpmc", "user data", value };
}

static void read_record(const struct parse *parse, enum pmclog_type type)
{
	switch (type) {
	case PMCLOG_DROPNOTIFY:
		return read_drop(parse);
	case PMCLOG_PMCALLOCATE:
	case PMCLOG_PMCALLOCATEDYN:
		return pmclog_allocate(parse->reader, type, parse->c);
	case PMCLOG_PMCATTACH:
		return read_attach(parse);
	case PMCLOG_PROCEXEC:
		return read_exec(parse);
	case PMCLOG_PROCFORK:
		return read_fork(parse);
	case PMCLOG_PROCEXIT:
	case PMCLOG_SYSEXIT:
	case PMCLOG_THR_EXIT:
		return read_exit(parse, type);
	case PMCLOG_USERDATA:
		return read_user_data(parse);
	case PMCLOG_MAP_IN:
		return read_map(parse);
	case PMCLOG_MAP_OUT:
		return read_unmap(parse);
	case PMCLOG_THR_CREATE:
		return read_thread(parse);
	case PMCLOG_PROC_CREATE:
		return read_process(parse);
	default:
		return;
	}
}

void pmclog_queue_events(struct pmclog_reader *reader, const struct pmclog_record *record)
{
	struct cursor c = cursor_over(record->body, reader->swap);
	// ABI 3 has no such types, so they are unknown ones there.
	if (reader->abi == 3 && record->type > PMCLOG_PMCALLOCATEDYN)
		return;
	read_record(&(struct parse){ reader, &c, pmclog_time(reader, record->stamp) },
		    record->type);
	if (c.failed) {
		reader->pending_count = 0;
		pmclog_report_short(reader, record);
	}
}

void pmclog_queue_opening_events(struct pmclog_reader *reader)
{
	queue_name(&(struct parse){ reader }, EVENT_NAME, 0, 0, "kernel");
}
