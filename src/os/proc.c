#include "os/proc.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/file.h"
#include "base/lines.h"
#include "base/once.h"

#define FIELDS_FROM_NAME_TO_START_TIME 19

int proc_read(int32_t pid, const char *file, struct text *contents)
{
	AUTO_FREE char *path = memory_format("/proc/%" PRId32 "/%s", pid, file);
	return path ? file_read(path, contents) : ENOMEM;
}

// Each line has a clock's name, seconds with a sign, and nanoseconds that are added to those.
bool proc_clock_offset(int32_t pid, clockid_t clock, int64_t *offset)
{
	CLEANUP(text_free) struct text text = { 0 };
	const char *name = clock == CLOCK_BOOTTIME ? "boottime" : "monotonic";
	int failure = pid ? proc_read(pid, "timens_offsets", &text)
			  : file_read("/proc/self/timens_offsets", &text);
	char *at = !failure && text.size && text_string(&text) ? strstr(text.at, name) : NULL;
	if (!at)
		return false;
	uint64_t seconds = strtoll(at + strlen(name), &at, 10);
	*offset = (int64_t)(seconds * NS_PER_SECOND + strtoull(at, NULL, 10));
	return true;
}

static int64_t own_clock_offset(clockid_t clock)
{
	static struct once once;
	static int64_t monotonic, boottime;
	if (once_begin(&once)) {
		proc_clock_offset(0, CLOCK_MONOTONIC, &monotonic);
		proc_clock_offset(0, CLOCK_BOOTTIME, &boottime);
		once_end(&once);
	}
	return clock == CLOCK_BOOTTIME ? boottime : monotonic;
}

uint64_t kernel_time_by(clockid_t clock)
{
	int64_t offset = own_clock_offset(clock);
	return time_by(clock) - offset;
}

bool proc_start_time(int32_t pid, uint64_t *time)
{
	CLEANUP(text_free) struct text status = { 0 };
	if (proc_read(pid, "stat", &status) != 0 || !text_string(&status))
		return false;
	const char *name_end = strrchr(status.at, ')');
	struct cursor c =
		cursor_at(text_bytes(&status), name_end ? name_end - status.at : 0, false);
	for (int field = 0; field <= FIELDS_FROM_NAME_TO_START_TIME; field++)
		take_word(&c);
	*time = take_decimal(&c) * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
	*time -= own_clock_offset(CLOCK_BOOTTIME); // The kernel adds that of the reader.
	return !c.failed;
}

uint64_t proc_rest_mark(int32_t pid, int32_t tid)
{
	static const char state[] = "\nState:\t", switches[] = "voluntary_ctxt_switches:";
	CLEANUP(text_free) struct text status = { 0 };
	char file[32];
	snprintf(file, sizeof file, "task/%" PRId32 "/status", tid);
	const char *at = proc_read(pid, file, &status) ? NULL : text_string(&status);
	if (!at || !(at = strstr(at, state)) || at[strlen(state)] == 'R')
		return 0;
	uint64_t mark = 1;
	while ((at = strstr(at + 1,
			    switches))) // One line is of the voluntary, and one of the others.
		mark += strtoull(at + strlen(switches), NULL, 10);
	return mark;
}

int32_t proc_own_pid(int32_t pid)
{
	CLEANUP(text_free) struct text status = { 0 };
	if (proc_read(pid, "status", &status) != 0)
		return pid;
	struct lines lines = lines_over(text_bytes(&status));
	for (struct cursor line; lines_next(&lines, &line);)
		if (bytes_start_with(take_word(&line), "NStgid:", strlen("NStgid:")))
			while (line.left)
				pid = (int32_t)take_decimal(&line);
	return pid;
}
