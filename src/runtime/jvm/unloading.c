// Whether a class may have been unloaded, and its addresses given to another, between a sample and
// the reading of a record.
#include <sys/stat.h>

#include "base/file.h"
#include "binary/live_process.h"
#include "os/proc.h"
#include "os/process_memory.h"
#include "runtime/jvm/jvm.h"

#define UNKNOWN_COUNT UINT64_MAX

static void open_counter(struct unloading *unloading, int32_t pid, const struct live_map *map)
{
	AUTO_FREE char *path = memory_format("/proc/%d/root%s", pid, map->path);
	struct stat status;
	int file;
	if (!path || file_open_regular(path, &file))
		return;
	if (fstat(file, &status) != 0 || status.st_ino != map->inode) {
		file_close(&file);
		return;
	}
	unloading->file = file;
	unloading->offset = unloading->address - map->start + map->offset;
}

void jvm_watch_unloading(struct jvm *jvm)
{
	struct unloading *unloading = &jvm->unloading;
	CLEANUP(live_process_free) struct live_process live = { .pid = jvm->process->pid };
	unloading->address =
		vm_find_counter(jvm->process, &jvm->layout, "java.cls.unloadedClasses");
	live_process_update(&live);
	vec_for_each(map, &live.maps)
		if (unloading->file < 0 && unloading->address - map->start < map->end - map->start)
			open_counter(unloading, live.pid, map);
	jvm_count_unloaded(jvm);
}

// This goes round the cache, since it has to vouch for all that was read before it.
static uint64_t count_now(const struct jvm *jvm)
{
	const struct unloading *unloading = &jvm->unloading;
	uint64_t count;
	bool is_read = unloading->file >= 0
			       ? process_memory_read(unloading->file, unloading->offset, &count,
						     sizeof count)
			       : unloading->address && process_memory_read(jvm->process->memory,
									   unloading->address,
									   &count, sizeof count);
	return is_read ? count : UNKNOWN_COUNT;
}

void jvm_count_unloaded(struct jvm *jvm)
{
	struct unload_count *counts = jvm->unloading.counts;
	memmove(counts + 1, counts, sizeof jvm->unloading.counts - sizeof *counts);
	counts->count = count_now(jvm);
	counts->time = kernel_time_by(CLOCK_MONOTONIC);
}

// Gives the last count from before the sample. If there is none, it is that of the JVM's start.
static struct unload_count count_before_sample(const struct jvm *jvm)
{
	for (size_t i = 0; i < ARRAY_SIZE(jvm->unloading.counts); i++)
		if (jvm->unloading.counts[i].time <= jvm->time)
			return jvm->unloading.counts[i];
	return (struct unload_count){ 0 };
}

struct warrant jvm_new_warrant(struct jvm *jvm)
{
	struct warrant warrant = { jvm->time };
	uint64_t count = count_now(jvm);
	if (count == UNKNOWN_COUNT || count != count_before_sample(jvm).count) {
		warrant.since = kernel_time_by(CLOCK_MONOTONIC);
		runtime_hurry(jvm->process);
	}
	jvm_renew(jvm, &warrant);
	return warrant;
}

// An unloaded class looks whole for a while, so all that is known is that it lived at the sample.
void jvm_renew(const struct jvm *jvm, struct warrant *warrant)
{
	warrant->epoch = jvm->epoch;
	warrant->checked = count_before_sample(jvm);
}

bool jvm_has_kept_classes(const struct jvm *jvm, const struct warrant *warrant)
{
	uint64_t count = jvm->unloading.counts[0].count;
	return count != UNKNOWN_COUNT && count == warrant->checked.count;
}
