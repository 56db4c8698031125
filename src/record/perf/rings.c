// The buffers that the kernel writes records to. Each belongs to an idle event on the draining
// thread, so that it outlives whichever threads write to it, and the one that opened the recording.
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "record/perf/sampler.h"

#define SMALLEST_RING (128 * KIB)      // has room for the largest record
#define ROOM_FOR_ANY_RECORD (65 * KIB) // A note of a loss may come before it.
#define LARGEST_TASK_RING (512 * KIB)

// Where LIVE_FIELDS put these: from the start of a sample, and from the end of another record.
#define SAMPLE_TIME_AT 32
#define SAMPLE_REST_AT 48
#define TRAILER_TIME_AT 24

// How much of a record is worth copying.
struct extent {
	bool is_sample;
	uint16_t size, kept_size;
	uint16_t dump_size_at; // This is 0 unless the record has a dump with a stale end.
};

// 0 or an errno value. `*is_short_of_memory` tells a refused mapping from a refused event.
static int open_ring(struct ring *ring, int32_t tid, int cpu, size_t wake_at,
		     bool *is_short_of_memory)
{
	struct perf_event_attr attr = request_dummy_attr();
	size_t page = sysconf(_SC_PAGESIZE);
	attr.watermark = 1;
	attr.wakeup_watermark = wake_at;
	ring->size = MAX(ring->size, page);
	ring->fd = event_open(&attr, tid, cpu);
	if (ring->fd < 0)
		return -ring->fd;
	void *at = mmap(NULL, page + ring->size, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
	*is_short_of_memory = at == MAP_FAILED;
	if (at == MAP_FAILED)
		return errno;
	ring->control = at;
	ring->data = (uint8_t *)at + page;
	return 0;
}

static int open_all(struct perf_sampler *perf, size_t size, bool *is_short_of_memory)
{
	int number = 0;
	for (size_t i = 0; !number && i < perf->cpus.count * RINGS_PER_CPU; i++) {
		bool is_of_tasks = i % RINGS_PER_CPU == RING_OF_TASKS;
		struct ring *ring = &perf->rings.at[perf->rings.count++];
		*ring = (struct ring){ .size = is_of_tasks ? MIN(size / 8, LARGEST_TASK_RING)
							   : size };
		number = open_ring(ring, perf->sampler.recorder->drain.tid,
				   perf->cpus.at[i / RINGS_PER_CPU].number,
				   is_of_tasks ? 1 : size / 8, is_short_of_memory);
	}
	return number;
}

// How much memory we may lock depends on what else the user has locked, so only trying tells.
struct unspool_error *rings_open(struct perf_sampler *perf)
{
	TRY_ALLOC(cpus_list(perf) && vec_reserve(&perf->rings, perf->cpus.count * RINGS_PER_CPU));
	size_t size = request_ring_size(perf->request, perf->cpus.count);
	for (; size >= SMALLEST_RING; size /= 2) {
		bool is_short_of_memory = false;
		int number = open_all(perf, size, &is_short_of_memory);
		if (!number)
			return NULL;
		rings_close(perf);
		struct perf_event_attr attr = request_dummy_attr();
		if (!is_short_of_memory)
			return explain_refusal(perf, &attr, 0, number);
	}
	return error_new(
		UNSPOOL_ERROR_SYSTEM,
		"cannot record: too little memory may be locked for the buffers; end other "
		"recorders, raise `ulimit -l`, or run `sudo sysctl "
		"kernel.perf_event_mlock_kb=8192`");
}

void rings_close(struct perf_sampler *perf)
{
	vec_for_each(ring, &perf->rings) {
		if (ring->control)
			munmap(ring->control, ring->data + ring->size - (uint8_t *)ring->control);
		if (ring->fd >= 0)
			close(ring->fd);
	}
	perf->rings.count = 0;
}

static uint64_t head_of(const struct ring *ring)
{
	return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

static void copy_out(const struct ring *ring, uint64_t position, void *to, size_t size)
{
	size_t start = position & (ring->size - 1), first = MIN(size, ring->size - start);
	memcpy(to, ring->data + start, first);
	memcpy((uint8_t *)to + first, ring->data, size - first);
}

// Records are aligned, so no word wraps round.
static uint64_t word_at(const struct ring *ring, uint64_t position)
{
	return *(const unaligned_u64 *)(ring->data + (position & (ring->size - 1)));
}

// A dump is the last thing in a sample: its size, its bytes, and how many of those are real.
static struct extent extent_of(const struct perf_sampler *perf, const struct ring *ring,
			       uint64_t position)
{
	const struct perf_event_attr *attr = perf->request->attrs.at; // All are laid out alike.
	struct perf_event_header header;
	copy_out(ring, position, &header, sizeof header);
	struct extent extent = { header.type == PERF_RECORD_SAMPLE, header.size, header.size };
	if (!extent.is_sample || !attr->sample_regs_user)
		return extent;
	unsigned registers = __builtin_popcountll(attr->sample_regs_user);
	uint64_t at = SAMPLE_REST_AT + (attr->sample_type & PERF_SAMPLE_PERIOD ? sizeof at : 0);
	at += (1 + word_at(ring, position + at)) * sizeof at;
	at += (1 + (word_at(ring, position + at) ? registers : 0)) * sizeof at;
	uint64_t size = word_at(ring, position + at);
	uint64_t used = word_at(ring, position + header.size - sizeof at);
	uint64_t kept = align_up(used + 1, 8); // A dump that was not full must not come to look it.
	if (at + size + 2 * sizeof at == header.size && kept < size) {
		extent.kept_size -= size - kept;
		extent.dump_size_at = at;
	}
	return extent;
}

static bool list_ring(struct perf_sampler *perf, uint16_t index, uint64_t latest,
		      struct listed_records *records)
{
	struct ring *ring = &perf->rings.at[index];
	for (uint64_t head = head_of(ring); ring->listed < head;) {
		struct extent extent = extent_of(perf, ring, ring->listed);
		size_t time_at = extent.is_sample ? SAMPLE_TIME_AT : extent.size - TRAILER_TIME_AT;
		struct listed_record record = { word_at(ring, ring->listed + time_at),
						extent.kept_size, .buffer = index,
						.position = ring->listed };
		if (record.time > latest)
			break;
		if (!vec_push(records, record))
			return false;
		ring->listed += extent.size;
	}
	return true;
}

bool rings_list(struct perf_sampler *perf, uint64_t latest, struct listed_records *records)
{
	for (size_t i = 0; i < perf->rings.count; i++)
		if (!list_ring(perf, i, latest, records))
			return false;
	return true;
}

void rings_copy(const struct perf_sampler *perf, const struct listed_record *record, uint8_t *to)
{
	const struct ring *ring = &perf->rings.at[record->buffer];
	struct extent extent = extent_of(perf, ring, record->position);
	copy_out(ring, record->position, to, extent.kept_size);
	if (!extent.dump_size_at)
		return;
	uint64_t used = word_at(ring, record->position + extent.size - sizeof used);
	uint64_t dump_size = extent.kept_size - extent.dump_size_at - 2 * sizeof used;
	memcpy(to + offsetof(struct perf_event_header, size), &extent.kept_size,
	       sizeof extent.kept_size);
	memcpy(to + extent.dump_size_at, &dump_size, sizeof dump_size);
	memcpy(to + extent.kept_size - sizeof used, &used, sizeof used);
}

void rings_release(struct perf_sampler *perf)
{
	vec_for_each(ring, &perf->rings) {
		uint64_t tail = ring->control->data_tail;
		if (tail == ring->listed)
			continue;
		__atomic_store_n(&ring->control->data_tail, ring->listed, __ATOMIC_SEQ_CST);
		ring->was_full |= head_of(ring) - tail + ROOM_FOR_ANY_RECORD > ring->size;
	}
}
