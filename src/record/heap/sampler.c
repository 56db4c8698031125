// The heap behind the interface of a sampler.
#include "record/heap/sampler.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "os/proc.h"

// The programs hold no descriptor to wake us by, so we look into the ring every so many
// nanoseconds. With fewer bytes between samples than DENSE_SAMPLING, it fills quickly.
#define USUAL_INTERVAL 20000000
#define DENSE_INTERVAL 2000000
#define DENSE_SAMPLING (64 * KIB)

static struct heap_sampler *heap_of(struct sampler *sampler)
{
	return container_of(sampler, struct heap_sampler, sampler);
}

static void make_shared_lock(pthread_mutex_t *lock)
{
	pthread_mutexattr_t kind;
	pthread_mutexattr_init(&kind);
	pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(lock, &kind);
	pthread_mutexattr_destroy(&kind);
}

static struct unspool_error *make_ring(struct heap_sampler *heap, const struct request *request)
{
	struct heap_ring *ring;
	uint64_t token;
	heap->ring_fd = memfd_create("unspool-heap", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (heap->ring_fd < 0 || ftruncate(heap->ring_fd, sizeof *ring) != 0 ||
	    fcntl(heap->ring_fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0 ||
	    getrandom(&token, sizeof token, 0) != sizeof token ||
	    (ring = mmap(NULL, sizeof *ring, PROT_READ | PROT_WRITE, MAP_SHARED, heap->ring_fd,
			 0)) == MAP_FAILED)
		return error_system(errno, "cannot share memory with the program");
	heap->ring = ring;
	ring->version = HEAP_RING_VERSION;
	ring->token = token | 1;
	ring->sampling_bytes = request->heap;
	ring->stack_size = request->stack_size ? request->stack_size : HEAP_MAX_DUMP;
	make_shared_lock(&ring->lock);
	make_shared_lock(&ring->recorder_lives);
	return NULL;
}

// Has the draining thread come at once, and then regularly.
static bool set_timer(const struct heap_sampler *heap)
{
	bool is_dense = heap->sampler.recorder->request.heap < DENSE_SAMPLING;
	struct itimerspec times = { .it_interval.tv_nsec =
					    is_dense ? DENSE_INTERVAL : USUAL_INTERVAL,
				    .it_value.tv_nsec = 1 };
	return timerfd_settime(heap->timer_fd, 0, &times, NULL) == 0;
}

static struct unspool_error *start_timer(struct heap_sampler *heap, struct recorder *recorder)
{
	heap->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (heap->timer_fd < 0 || !set_timer(heap))
		return error_system(errno, "cannot record");
	return drain_watch(&recorder->drain, heap->timer_fd);
}

static bool describe(struct input *input, const struct heap_ring *ring)
{
	struct event_type allocated = {
		"allocated",
		UNIT_BYTES,
		.stack_dump_size = ring->stack_size,
		.has_stacks = true,
		.noun = "allocation",
		.heap_role = HEAP_ALLOCATED,
		.sampling_bytes = ring->sampling_bytes,
	};
	struct event_type leaked = allocated;
	allocated.has_frees = true;
	leaked.name = "leaked";
	leaked.heap_role = HEAP_LEAKED;
	// To make leaks as we record takes a dump for each live block. A packed file needs none.
	leaked.is_redundant = true;
	input_add_fact(input, "sampler", "heap");
	return vec_push(&input->event_types, allocated) && vec_push(&input->event_types, leaked) &&
	       vec_push(&input->counters, (struct counter){ "Memory", "Live heap",
							    "Bytes allocated and not yet freed" });
}

static struct unspool_error *open_sampler(struct recorder *recorder, struct sampler **out)
{
	const struct request *request = &recorder->request;
	if (request->program)
		TRY(heap_check_program(request->program));
	struct heap_sampler *heap = NEW(struct heap_sampler);
	TRY_ALLOC(heap);
	*out = &heap->sampler;
	heap->sampler.recorder = recorder;
	heap->ring_fd = heap->timer_fd = -1;
	proc_clock_offset(0, CLOCK_MONOTONIC, &heap->clock_offset);
	TRY(make_ring(heap, request));
	TRY(heap_make_environment(heap));
	TRY_ALLOC(describe(&recorder->input, heap->ring));
	heap->learner.learn = heap_learn_step;
	recorder->input.step_learner = &heap->learner;
	recorder->input.origin.has_whole_chains = true;
	return start_timer(heap, recorder);
}

static bool list(struct sampler *sampler, uint64_t latest, struct listed_records *records)
{
	struct heap_sampler *heap = heap_of(sampler);
	if (latest != UINT64_MAX) // The ring is in order, so a second look has nothing to add.
		return true;
	uint64_t expiries; // Reading them lets the timer wake us again.
	if (read(heap->timer_fd, &expiries, sizeof expiries) < 0 && errno != EAGAIN)
		return false;
	return heap_list(heap, records) &&
	       (!records->count || !heap_is_behind(heap) || set_timer(heap));
}

static void copy(struct sampler *sampler, const struct listed_record *listed,
		 struct queued_record *queued)
{
	struct heap_record *record =
		memcpy(queued->at, heap_listed_record(heap_of(sampler), listed), listed->size);
	record->size = listed->size;
	record->time = listed->time;
	struct map map;
	struct file_identity identity;
	if (record->kind == HEAP_RECORD_MAP && heap_parse_map(record, &map, &identity))
		queued->file = drain_hold_file(&sampler->recorder->drain, record->pid, &map);
}

static void release(struct sampler *sampler)
{
	struct heap_sampler *heap = heap_of(sampler);
	heap->notes.count = 0;
	atomic_store(&heap->ring->tail, heap->listed_to);
}

// The kernel lets go of the lock if this thread dies, which is how the programs learn of that.
static bool tick(struct sampler *sampler)
{
	struct heap_sampler *heap = heap_of(sampler);
	if (!heap->holds_ring)
		heap->holds_ring = pthread_mutex_trylock(&heap->ring->recorder_lives) == 0;
	return heap_look_for_unseen(heap);
}

static void close_ring(struct heap_ring *ring)
{
	atomic_compare_exchange_strong(&ring->state, &(uint32_t){ HEAP_RING_OPEN },
				       HEAP_RING_CLOSED);
}

static void stop(struct sampler *sampler)
{
	close_ring(heap_of(sampler)->ring);
}

static bool decode(struct sampler *sampler, const struct queued_record *record, struct arena *arena,
		   struct event *event)
{
	return heap_decode(heap_of(sampler), (const struct heap_record *)record->at, arena, event);
}

static const char *why_it_ended_early(const struct heap_sampler *heap)
{
	if (heap->is_damaged)
		return "the program wrote over the memory that it shares with the recorder";
	if (heap->ring->state == HEAP_RING_STALLED)
		return "the recorder or one of the processes stood still for too long";
	if (heap->ring->state == HEAP_RING_NO_MEMORY)
		return "a process had no memory left to follow its blocks";
	return NULL;
}

static bool conclude(struct sampler *sampler, struct arena *arena, struct event *event)
{
	(void)arena, (void)event;
	const struct heap_sampler *heap = heap_of(sampler);
	char dumps[32];
	snprintf(dumps, sizeof dumps, "%" PRIu64, heap->dumps);
	input_add_fact(&sampler->recorder->input, "stack_dumps", dumps);
	if (why_it_ended_early(heap))
		recorder_add_blind_spot(sampler->recorder,
					"the heap was not followed to the end: %s",
					why_it_ended_early(heap));
	else if (!heap->has_seen_process)
		recorder_add_blind_spot(
			sampler->recorder,
			"the program did not load the library that --heap preloads; "
			"record with -e page-faults to see where its memory grows");
	return false;
}

static void close_sampler(struct sampler *sampler)
{
	struct heap_sampler *heap = heap_of(sampler);
	if (heap->ring) {
		close_ring(heap->ring);
		munmap(heap->ring, sizeof *heap->ring);
	}
	file_close(&heap->ring_fd);
	file_close(&heap->timer_fd);
	vec_free(&heap->notes);
	vec_free(&heap->look.gone);
	vec_free(&heap->processes);
	vec_free(&heap->programs);
	free(heap);
}

const struct sampler_type heap_sampler_type = {
	.open = open_sampler,
	.list = list,
	.copy = copy,
	.release = release,
	.tick = tick,
	.stop = stop,
	.decode = decode,
	.conclude = conclude,
	.close = close_sampler,
};
