// Where a runtime's files are, and whether they are its own. One in a container wrote them under
// its own root, and under the number that it has there.
#include <inttypes.h>
#include <unistd.h>

#include "machine/jit/internal.h"
#include "os/proc.h"

// The start of a process and the times of files are both coarse.
#define TIME_SLACK NS_PER_SECOND
// This is a root that has no files.
#define NOWHERE "/dev/null"

// The recording's file may be a copy, and so seem later than it is. Its events' clock does not.
static bool started_after_recording(const struct jit *jit, uint64_t since_boot)
{
	const struct origin *origin = jit->kernel->origin;
	uint64_t awake = kernel_time_by(CLOCK_MONOTONIC), recorded = jit->started;
	uint64_t slack = kernel_time_by(CLOCK_BOOTTIME) + TIME_SLACK - awake;
	if (recorded && origin->has_resolved_stacks && !origin->has_own_clock &&
	    since_boot > recorded + slack)
		return true;
	return origin->finished && kernel_boot_time() + since_boot > origin->finished;
}

// A process that started after the recording has only the number in common with ours.
bool jit_process_lives(const struct jit *jit)
{
	uint64_t started;
	return kernel_is_on_this_machine(jit->kernel) && proc_start_time(jit->pid, &started) &&
	       !started_after_recording(jit, started);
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

static bool are_one_file(const char *path, const char *other)
{
	struct stat a, b;
	return stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

// `inner_path` is what the process itself would say.
static char *locate(const struct jit *jit, const char *path, const char *inner_path, bool *is_given)
{
	const struct kernel *kernel = jit->kernel;
	struct finder *finder = kernel->modules->finder;
	char *found = NULL;
	*is_given = false;
	if (inner_path &&
	    (found = if_it_exists(memory_format("/proc/%" PRId32 "/root%s", jit->pid, inner_path))))
		return found;
	if ((found = finder_locate(finder, NOWHERE, path)))
		*is_given = true;
	else if ((found = finder_locate(finder, kernel->root, path)))
		*is_given = !are_one_file(found, path);
	else if (kernel->machine == MACHINE_HOST) // A sysroot is often of binaries alone.
		found = if_it_exists(memory_copy_string(path));
	return found;
}

char *jit_locate_map(const struct jit *jit, bool *is_given)
{
	AUTO_FREE char *path = memory_format("/tmp/perf-%" PRId32 ".map", jit->pid);
	AUTO_FREE char *inner_path =
		jit_process_lives(jit)
			? memory_format("/tmp/perf-%" PRId32 ".map", proc_own_pid(jit->pid))
			: NULL;
	return path ? locate(jit, path, inner_path, is_given) : NULL;
}

char *jit_locate_dump(const struct jit *jit, const char *recorded_path)
{
	bool is_given;
	return locate(jit, recorded_path, jit_process_lives(jit) ? recorded_path : NULL, &is_given);
}

// Compares the map with the process that has the number now.
static const char *fault_beside_process(const struct jit *jit, uint64_t written)
{
	uint64_t started;
	if (!kernel_is_on_this_machine(jit->kernel) || !proc_start_time(jit->pid, &started))
		return NULL;
	bool is_its_own = written + TIME_SLACK >= kernel_boot_time() + started;
	if (started_after_recording(jit, started))
		return written >= kernel_boot_time() + started
			       ? "is of a later process with that number"
			       : NULL;
	return is_its_own ? NULL
			  : "is older than the process that had that number in the recording";
}

// A recording that has its names already takes more only from a process that outlived it.
static const char *fault_as_late_map(const struct jit *jit, uint64_t written)
{
	const struct kernel *kernel = jit->kernel;
	if (!kernel_is_this_boot(kernel))
		return "cannot be shown to be of the recorded process";
	uint64_t finished = kernel->origin->finished;
	return finished && written > finished + TIME_SLACK && jit->has_exited &&
			       !jit_process_lives(jit)
		       ? "was written after the recorded process had ended"
		       : NULL;
}

// Runtimes leave their maps behind, and numbers get used again. No copy has an early time of
// change.
const char *jit_fault_of_map(const struct jit *jit, const struct stat *status, bool is_given)
{
	const struct kernel *kernel = jit->kernel;
	uint64_t written = nanoseconds(status->st_mtim);
	if (MAX(written, nanoseconds(status->st_ctim)) < kernel_moment_before(kernel, jit->started))
		return "is older than the process that had that number in the recording";
	if (is_given)
		return NULL;
	if (kernel->origin->hostname && *kernel->origin->hostname &&
	    !kernel_is_on_this_machine(kernel))
		return "is of this machine, and the recording is of another (give that one's map "
		       "with --search DIR)";
	const char *fault = fault_beside_process(jit, written);
	return fault || !kernel->origin->has_resolved_stacks ? fault
							     : fault_as_late_map(jit, written);
}

static bool read_head(const struct kernel *kernel, const struct map *map, char head[static 4])
{
	if (map->has_file)
		return pread(map->file, head, 4, 0) == 4;
	AUTO_FREE char *path = finder_locate(kernel->modules->finder, kernel->root, map->path);
	CLEANUP(file_close) int fd = -1;
	return path && file_open_regular(path, &fd) == 0 && pread(fd, head, 4, 0) == 4;
}

// .NET maps its precompiled code from PE files, and other runtimes have caches in formats of their
// own. A zip holds ELF files. Without a perf map, the file's own offsets say more than addresses.
bool jit_is_runtime_file(struct kernel *kernel, int32_t pid, const struct map *map)
{
	if (map->kind != MAP_USER || map->is_data || map->anchor || pid <= 0 ||
	    (map->identity && map->identity->build_id.size) ||
	    strstr(base_name(map->path), ".so") || kernel->origin->has_resolved_stacks)
		return false;
	char head[4];
	bool is_read = read_head(kernel, map, head);
	bool is_pe = is_read ? memcmp(head, "MZ", 2) == 0 : ends_with(map->path, ".dll");
	if (!is_pe &&
	    (!is_read || memcmp(head, ELFMAG, SELFMAG) == 0 || memcmp(head, "PK", 2) == 0))
		return false;
	const struct jit jit = { kernel, pid };
	bool is_given;
	AUTO_FREE char *perf_map = jit_locate_map(&jit, &is_given);
	return perf_map || (is_pe && map->has_file); // While we record, the map may be yet to come.
}
