#include "binary/proc.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/file.h"
#include "base/lines.h"

#define FIELDS_FROM_NAME_TO_START_TIME 19

int proc_read(int32_t pid, const char *file, struct text *contents)
{
	AUTO_FREE char *path = memory_format("/proc/%" PRId32 "/%s", pid, file);
	return path ? file_read(path, contents) : ENOMEM;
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
	return !c.failed;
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
