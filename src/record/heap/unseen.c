// Notices programs that run without the library, such as a static one that a script starts.
#include <inttypes.h>
#include <sys/stat.h>

#include "os/proc.h"
#include "record/heap/sampler.h"

// A program that has only just started has not mapped the library yet.
#define LOOKS_BEFORE_WARNING 3

static bool lacks_library(int32_t pid)
{
	CLEANUP(text_free) struct text maps = { 0 };
	return proc_read(pid, "maps", &maps) == 0 && maps.size && text_string(&maps) &&
	       !strstr(maps.at, HEAP_LIBRARY);
}

static void warn_of(struct heap_sampler *heap, int32_t pid)
{
	CLEANUP(text_free) struct text text = { 0 };
	const char *name = read_thread_file(pid, pid, "comm", &text);
	if (name)
		drain_add_blind_spot(
			&heap->sampler.recorder->drain,
			"'%.*s' ran without the library that --heap preloads, as a static "
			"program does; record with -e page-faults to see where it grows",
			(int)strcspn(name, "\n"), name);
}

// Adds the process to `now`, unless it is there or is gone. Returns false if memory ran out.
static bool look_at(struct heap_sampler *heap, int32_t pid, struct watched_programs *now)
{
	char path[32];
	struct stat status;
	snprintf(path, sizeof path, "/proc/%" PRId32 "/exe", pid);
	vec_for_each(known, now)
		if (known->pid == pid)
			return true;
	if (stat(path, &status) != 0)
		return true;
	struct watched_program program = { pid, status.st_ino, LOOKS_BEFORE_WARNING };
	vec_for_each(known, &heap->programs)
		if (known->pid == pid && known->inode == program.inode)
			program = *known;
	if (program.looks_left && !lacks_library(pid))
		program.looks_left = 0;
	else if (program.looks_left && !--program.looks_left)
		warn_of(heap, pid);
	return vec_push(now, program);
}

bool heap_look_for_unseen(struct heap_sampler *heap)
{
	AUTO_VEC struct watched_programs now = { 0 };
	CLEANUP(text_free) struct text text = { 0 };
	vec_for_each(process, &heap->processes) {
		if (!look_at(heap, process->pid, &now))
			return false;
		char *rest = read_thread_file(process->pid, process->pid, "children", &text);
		for (long child; text.size && rest && (child = strtol(rest, &rest, 10)) > 0;)
			if (!look_at(heap, (int32_t)child, &now))
				return false;
	}
	struct watched_programs before = heap->programs;
	heap->programs = now;
	now = before;
	return true;
}
