// The frames of a thread that BPF has not seen, since it has waited all along. They are read late,
// which is sound only because the thread has not run since its native stack was copied.
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/python/python.h"

#define PYTHON_WALK_STEP static
#define barrier_var(variable) (void)(variable)
#include "model/python_walk.h"

struct listing {
	struct runtime_process *process;
	struct python_walk walk;
	struct python_frames frames;
	struct python_hints hints;
};

static _Thread_local struct listing *listing;

static struct python_walk *the_python_walk(void)
{
	return &listing->walk;
}

static struct python_frames *the_python_frames(void)
{
	return &listing->frames;
}

static struct python_hints *the_python_hints(void)
{
	return &listing->hints;
}

static long python_read(void *to, __u32 size, __u64 address)
{
	if (runtime_read(listing->process, address, to, size))
		return 0;
	memset(to, 0, size);
	return -1;
}

// Only the thread itself can ask for its pointer, but glibc keeps this list's head in the pthread.
static uint64_t address_in_pthread(int32_t tid)
{
	void *head;
	size_t size;
	return syscall(SYS_get_robust_list, tid, &head, &size) == 0 ? (uintptr_t)head : 0;
}

bool python_list_resting(struct runtime_process *process, const struct event *event,
			 struct text *frames)
{
	if (!runtime_is_at_rest(event))
		return true;
	AUTO_FREE struct listing *own = listing = NEW(struct listing);
	if (!own)
		return false;
	own->process = process;
	own->walk.layout = ((struct python *)process->state)->layout;
	own->walk.layout.runtime += process->bias;
	own->walk.thread_pointer = address_in_pthread(event->tid);
	int size = python_walk_thread(&own->walk, event->pid, event->tid);
	if (runtime_is_at_rest(event))
		text_add(frames, own->frames.bytes, size);
	return !frames->failure;
}
