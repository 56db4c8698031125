// Where a runtime's files are. One in a container wrote them under its own root, and under the
// number that it has there.
#include <inttypes.h>
#include <sys/stat.h>

#include "machine/jit/jit.h"
#include "machine/kernel/kernel.h"
#include "os/proc.h"

// A process that started after the recording has only the number in common with ours.
static bool still_lives(const struct jit *jit)
{
	uint64_t started, finished = jit->kernel->origin->finished;
	return kernel_is_on_this_machine(jit->kernel) && proc_start_time(jit->pid, &started) &&
	       (!finished || kernel_boot_time() + started <= finished);
}

bool jit_clock_offset(const struct jit *jit, int64_t *offset)
{
	return still_lives(jit) && proc_clock_offset(jit->pid, CLOCK_MONOTONIC, offset);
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
								      proc_own_pid(jit->pid))
						      : NULL;
	return path ? locate(jit, path, inner_path) : NULL;
}

char *jit_locate_dump(const struct jit *jit, const char *recorded_path)
{
	return locate(jit, recorded_path, still_lives(jit) ? recorded_path : NULL);
}
