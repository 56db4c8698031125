#include "sink/pack/sync.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"

// EINVAL comes from a file system that has no such thing.
static void sync_both(struct job *job, unsigned thread)
{
	(void)thread;
	struct syncer *syncer = container_of(job, struct syncer, job);
	bool has_failed = fsync(syncer->file) != 0 || fsync(syncer->folder) != 0;
	syncer->failure = has_failed && errno != EINVAL ? errno : 0;
	file_close(&syncer->file);
	file_close(&syncer->folder);
}

struct unspool_error *syncer_start(struct syncer *syncer, int file, int folder)
{
	TRY_ALLOC(syncer->pool || (syncer->pool = pool_new(2)));
	syncer->job = (struct job){ sync_both };
	syncer->file = fcntl(file, F_DUPFD_CLOEXEC, 0);
	syncer->folder = openat(folder, ".", O_RDONLY | O_CLOEXEC); // A copy would keep its lock.
	syncer->is_busy = true;
	pool_submit(syncer->pool, &syncer->job);
	return NULL;
}

int syncer_finish(struct syncer *syncer)
{
	if (!syncer->is_busy)
		return 0;
	pool_wait(syncer->pool, &syncer->job);
	syncer->is_busy = false;
	return syncer->failure;
}

void syncer_free(struct syncer *syncer)
{
	syncer_finish(syncer);
	pool_free(syncer->pool);
}
