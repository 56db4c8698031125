#include "record/existing.h"

#include "base/sorted.h"
#include "binary/elf/elf.h"
#include "binary/kallsyms/kallsyms.h"
#include "binary/live_process.h"
#include "record/recorder.h"

#define LARGEST_BPF_PROGRAM (256 * KIB)

struct listed_program {
	uint64_t address;
	const char *name;
};

static struct event *add_event(struct recorder *recorder, enum event_kind kind, int32_t pid,
			       int32_t tid)
{
	if (!vec_push(&recorder->existing.events, (struct event){ 0 }))
		return NULL;
	struct event *event = vec_last(&recorder->existing.events);
	event_start(event, kind);
	event->pid = pid;
	event->tid = tid;
	return event;
}

// This is "" if memory ran out.
static const char *keep(struct recorder *recorder, const char *text, size_t size)
{
	struct strings *strings = &recorder->existing.strings;
	uint32_t number = strings_add_sized(strings, text, size);
	return number == NONE ? "" : strings_at(strings, number);
}

// Copies the path and the identity.
static bool add_map(struct recorder *recorder, int32_t pid, struct map map,
		    struct file_identity identity)
{
	struct strings *strings = &recorder->existing.strings;
	struct event *event = add_event(recorder, EVENT_MAP, pid, pid);
	map.path = strings_intern(strings, map.path);
	map.identity =
		(struct file_identity *)arena_copy(&strings->arena, &identity, sizeof identity);
	if (event)
		event->map = map;
	if (map.kind == MAP_USER && map.path && map.identity)
		recorder_show_map(recorder, pid, &map);
	return event && map.path && map.identity;
}

static bool add_user_map(struct recorder *recorder, int32_t pid, const struct live_map *listed)
{
	struct map map = { MAP_USER, .start = listed->start, .size = listed->end - listed->start,
			   .offset = listed->offset, .path = listed->path };
	if (!*map.path || starts_with(map.path, "[anon"))
		map.path = "//anon";
	if (is_32_bit_vdso(&map))
		map.path = "[vdso32]";
	return add_map(recorder, pid, map,
		       (struct file_identity){ .device = listed->device, .inode = listed->inode });
}

static bool add_thread(struct recorder *recorder, int32_t pid, int32_t tid, struct text *text)
{
	if (!read_thread_file(pid, tid, "comm", text) || !text->size)
		return true;
	struct event *event = add_event(recorder, EVENT_NAME, pid, tid);
	if (!event)
		return false;
	event->name.name = keep(recorder, text->at, text->size - 1); // That leaves out the newline.
	event->name.scope = NAME_COMM;
	return true;
}

bool add_existing_process(struct recorder *recorder, int32_t pid)
{
	CLEANUP(text_free) struct text text = { 0 };
	AUTO_VEC struct id_list tids = { 0 };
	if (!members_add(&recorder->members, &recorder->input, pid) || !list_threads(pid, &tids))
		return false;
	vec_for_each(tid, &tids)
		if (!add_thread(recorder, pid, *tid, &text))
			return false;
	// A thread that has exited has no maps to show, even if it is the first.
	CLEANUP(live_process_free) struct live_process process = { 0 };
	for (size_t i = 0; i < MIN(tids.count, 2) && !process.maps.count; i++) {
		process.pid = tids.at[i];
		live_process_update(&process);
	}
	vec_for_each(map, &process.maps)
		if (map->is_code && !add_user_map(recorder, pid, map))
			return false;
	return true;
}

bool add_existing_processes(struct recorder *recorder)
{
	AUTO_VEC struct id_list all = { 0 };
	if (!request_list_processes(&recorder->request, &all))
		return false;
	vec_for_each(pid, &all)
		if (!add_existing_process(recorder, *pid))
			return false;
	return true;
}

// The start of the line of /proc/kallsyms that `at` is in.
static const char *line_of(const char *list, const char *at)
{
	const char *before = memrchr(list, '\n', at - list);
	return before ? before + 1 : list;
}

static uint64_t address_of(const char *list, const char *line_end)
{
	const char *found = strstr(list, line_end);
	return found ? strtoull(line_of(list, found), NULL, 16) : 0;
}

// The list has no sizes, and is not in order. Each program is taken to reach up to the next.
static bool add_bpf_programs(struct recorder *recorder, const char *list)
{
	AUTO_VEC VEC(struct listed_program) programs = { 0 };
	for (const char *end = list; (end = strstr(end + 1, "\t[bpf]\n"));) {
		char *type;
		uint64_t address = strtoull(line_of(list, end), &type, 16);
		const char *name = MIN(type + strlen(" t "), end);
		if (address &&
		    !vec_push(&programs,
			      (struct listed_program){ address, keep(recorder, name, end - name) }))
			return false;
	}
	if (!vec_sort_by_key(&programs))
		return false;
	vec_for_each(program, &programs) {
		struct map map = { MAP_KERNEL_SYMBOL, .start = program->address,
				   .size = LARGEST_BPF_PROGRAM, .path = program->name };
		if (program < vec_last(&programs))
			map.size = MIN(map.size, program[1].address - program->address);
		if (!add_map(recorder, -1, map, (struct file_identity){ 0 }))
			return false;
	}
	return true;
}

// NAME SIZE USERS DEPENDENTS STATE ADDRESS
static bool add_kernel_modules(struct recorder *recorder)
{
	CLEANUP(text_free) struct text text = { 0 };
	char *rest = file_read("/proc/modules", &text) == 0 && text_string(&text) ? text.at : NULL;
	for (char *line; (line = strsep(&rest, "\n"));) {
		const char *name = strsep(&line, " "), *address = line ? strstr(line, " 0x") : NULL;
		AUTO_FREE char *path = address ? memory_format("[%s]", name) : NULL;
		if (!path)
			continue;
		struct map map = { MAP_KERNEL_MODULE, .start = strtoull(address, NULL, 16),
				   .size = strtoull(line, NULL, 10), .path = path };
		if (map.start && !add_map(recorder, -1, map, (struct file_identity){ 0 }))
			return false;
	}
	return true;
}

bool add_existing_kernel(struct recorder *recorder)
{
	CLEANUP(text_free) struct text notes = { 0 };
	struct file_identity identity = { 0 };
	if (file_read("/sys/kernel/notes", &notes) == 0)
		identity.build_id = elf_build_id_in_notes(cursor_over(text_bytes(&notes), false));
	CLEANUP(text_free) struct text list = { 0 };
	bool is_read = file_read("/proc/kallsyms", &list) == 0 && list.size && text_string(&list);
	uint64_t start = is_read ? address_of(list.at, " _stext\n") : 0;
	uint64_t end = is_read ? address_of(list.at, " _etext\n") : 0;
	struct map image = { MAP_KERNEL_IMAGE, .size = UINT64_MAX, .path = "[kernel.kallsyms]" };
	if (!start || end <= start) // the addresses are hidden from us
		return add_map(recorder, -1, image, identity);
	// The list is slow to read again, and its text takes more memory than its table.
	recorder->input.origin.live_kallsyms = recorder->existing.kallsyms =
		kallsyms_parse(text_bytes(&list));
	image.start = start;
	image.size = end - start;
	image.reference = "_stext";
	return add_map(recorder, -1, image, identity) && add_bpf_programs(recorder, list.at) &&
	       add_kernel_modules(recorder);
}

void existing_free(struct existing *existing)
{
	vec_free(&existing->events);
	strings_free(&existing->strings);
	kallsyms_free(existing->kallsyms);
}
