// Entries are reused and never freed, so a signal handler can walk them without the lock.
#include "base/own_mappings.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/memory.h"

struct own_mapping {
	atomic_uintptr_t start, end; // `start` is 0 while the entry is unused
	struct own_mapping *older, *next_unused;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct own_mapping *_Atomic newest;
static struct own_mapping *unused;

struct own_mapping *own_mapping_add(struct bytes range)
{
	pthread_mutex_lock(&lock);
	struct own_mapping *mapping = unused;
	if (mapping) {
		unused = mapping->next_unused;
	} else if ((mapping = NEW(struct own_mapping))) {
		mapping->older = newest;
		newest = mapping;
	}
	pthread_mutex_unlock(&lock);
	if (mapping) {
		mapping->end = (uintptr_t)range.at + range.size;
		mapping->start = (uintptr_t)range.at;
	}
	return mapping;
}

void own_mapping_remove(struct own_mapping *mapping)
{
	if (!mapping)
		return;
	mapping->start = 0;
	pthread_mutex_lock(&lock);
	mapping->next_unused = unused;
	unused = mapping;
	pthread_mutex_unlock(&lock);
}

uintptr_t own_mapping_end(uintptr_t address)
{
	for (struct own_mapping *mapping = newest; mapping; mapping = mapping->older) {
		uintptr_t start = mapping->start, end = mapping->end;
		// Another thread may have reused the entry between those two loads.
		if (start && start <= address && address < end && mapping->start == start)
			return end;
	}
	return 0;
}
