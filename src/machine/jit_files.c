// Where a runtime's files are. One in a container wrote them under its own root, and under the
// number that it has there.
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/lines.h"
#include "machine/jit.h"
#include "machine/kernel.h"

#define FIELDS_FROM_NAME_TO_START_TIME 19

static bool read_about(int32_t pid, const char *file, struct text *contents)
{
	AUTO_FREE char *path = memory_format("/proc/%" PRId32 "/%s", pid, file);
	return path && file_read(path, contents) == 0 && text_string(contents);
}

// A process that started after the recording has only the number in common with ours.
static bool still_lives(const struct jit *jit)
{
	CLEANUP(text_free) struct text status = { 0 };
	if (!kernel_is_on_this_machine(jit->kernel) || !read_about(jit->pid, "stat", &status))
		return false;
	const char *name_end = strrchr(status.at, ')');
	struct cursor c =
		cursor_at(text_bytes(&status), name_end ? name_end - status.at : 0, false);
	for (int field = 0; field <= FIELDS_FROM_NAME_TO_START_TIME; field++)
		take_word(&c);
	uint64_t started = kernel_boot_time() +
			   take_decimal(&c) * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
	uint64_t finished = jit->kernel->origin->finished;
	return !c.failed && (!finished || started <= finished);
}

static int32_t innermost_pid(int32_t pid)
{
	CLEANUP(text_free) struct text status = { 0 };
	if (!read_about(pid, "status", &status))
		return pid;
	struct lines lines = lines_over(text_bytes(&status));
	for (struct cursor line; lines_next(&lines, &line);)
		if (bytes_start_with(take_word(&line), "NSpid:", strlen("NSpid:")))
			while (line.left)
				pid = (int32_t)take_decimal(&line);
	return pid;
}

// Takes over `path`, which may be NULL.
static char *if_it_exists(char *path)
{
	struct stat status;
	if (path && stat(path, &status) == 0 && S_ISREG(status.st_mode))
		return path;
	free(path);
	return NULL;
}

// `inner_path` is what the process itself would say.
static char *locate(const struct jit *jit, const char *path, const char *inner_path)
{
	const struct kernel *kernel = jit->kernel;
	char *found = NULL;
	if (inner_path)
		found = if_it_exists(
			memory_format("/proc/%" PRId32 "/root%s", jit->pid, inner_path));
	if (!found)
		found = finder_locate(kernel->modules->finder, kernel->root, path);
	// A sysroot is often of binaries alone.
	if (!found && kernel->machine == MACHINE_HOST)
		found = if_it_exists(memory_copy_string(path));
	return found;
}

char *jit_locate_map(const struct jit *jit)
{
	AUTO_FREE char *path = memory_format("/tmp/perf-%" PRId32 ".map", jit->pid);
	AUTO_FREE char *inner_path = still_lives(jit) ? memory_format("/tmp/perf-%" PRId32 ".map",
								      innermost_pid(jit->pid))
						      : NULL;
	return path ? locate(jit, path, inner_path) : NULL;
}

char *jit_locate_dump(const struct jit *jit, const char *recorded_path)
{
	return locate(jit, recorded_path, still_lives(jit) ? recorded_path : NULL);
}
