// The buffers that the kernel writes records to. Each belongs to an idle event on the draining
// thread, so that it outlives whichever threads write to it, and the one that opened the recording.
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/sorted.h"
#include "record/recorder.h"

#define SMALLEST_RING (128 * KIB) // has room for the largest record
#define LARGEST_TASK_RING (512 * KIB)

// Where LIVE_FIELDS put these: from the start of a sample, and from the end of another record.
#define SAMPLE_TIME_AT 32
#define SAMPLE_REST_AT 48
#define TRAILER_TIME_AT 24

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

static int open_all(struct recorder *recorder, size_t size, bool *is_short_of_memory)
{
	int number = 0;
	for (size_t i = 0; !number && i < recorder->cpus.count * RINGS_PER_CPU; i++) {
		bool is_of_tasks = i % RINGS_PER_CPU == RING_OF_TASKS;
		struct ring *ring = &recorder->rings.at[recorder->rings.count++];
		*ring = (struct ring){ .size = is_of_tasks ? MIN(size / 8, LARGEST_TASK_RING)
							   : size };
		number = open_ring(ring, recorder->drain.tid,
				   recorder->cpus.at[i / RINGS_PER_CPU].number,
				   is_of_tasks ? 1 : size / 8, is_short_of_memory);
	}
	return number;
}

// How much memory we may lock depends on what else the user has locked, so only trying tells.
struct unspool_error *rings_open(struct recorder *recorder)
{
	TRY_ALLOC(cpus_list(recorder) &&
		  vec_reserve(&recorder->rings, recorder->cpus.count * RINGS_PER_CPU));
	size_t size = request_ring_size(&recorder->request, recorder->cpus.count);
	for (; size >= SMALLEST_RING; size /= 2) {
		bool is_short_of_memory = false;
		int number = open_all(recorder, size, &is_short_of_memory);
		if (!number)
			return NULL;
		rings_close(recorder);
		struct perf_event_attr attr = request_dummy_attr();
		if (!is_short_of_memory)
			return explain_refusal(recorder, &attr, 0, number);
	}
	return error_new(
		UNSPOOL_ERROR_SYSTEM,
		"cannot record: too little memory may be locked for the buffers; end other "
		"recorders, raise `ulimit -l`, or run `sudo sysctl "
		"kernel.perf_event_mlock_kb=8192`");
}

void rings_close(struct recorder *recorder)
{
	vec_for_each(ring, &recorder->rings) {
		if (ring->control)
			munmap(ring->control, ring->data + ring->size - (uint8_t *)ring->control);
		if (ring->fd >= 0)
			close(ring->fd);
	}
	recorder->rings.count = 0;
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
static void find_stale_bytes(const struct ring *ring, const struct perf_event_attr *attr,
			     struct ring_record *record)
{
	unsigned registers = __builtin_popcountll(attr->sample_regs_user);
	uint64_t at = SAMPLE_REST_AT + (attr->sample_type & PERF_SAMPLE_PERIOD ? sizeof at : 0);
	at += (1 + word_at(ring, record->position + at)) * sizeof at;
	at += (1 + (word_at(ring, record->position + at) ? registers : 0)) * sizeof at;
	uint64_t size = word_at(ring, record->position + at);
	uint64_t used = word_at(ring, record->position + record->size - sizeof at);
	uint64_t kept = align_up(used + 1, 8); // a dump that was not full must not come to look it
	if (at + size + 2 * sizeof at == record->size && kept < size) {
		record->stack_at = at + sizeof at;
		record->stack_kept = kept;
	}
}

static struct ring_record record_at(const struct recorder *recorder, uint32_t index,
				    uint64_t position)
{
	const struct ring *ring = &recorder->rings.at[index];
	const struct perf_event_attr *attr = recorder->request.attrs.at; // all are laid out alike
	struct perf_event_header header;
	copy_out(ring, position, &header, sizeof header);
	bool is_sample = header.type == PERF_RECORD_SAMPLE;
	struct ring_record record = {
		.time = word_at(ring, position + (is_sample ? SAMPLE_TIME_AT
							    : header.size - TRAILER_TIME_AT)),
		.position = position,
		.ring = index,
		.size = header.size,
	};
	if (is_sample && attr->sample_regs_user)
		find_stale_bytes(ring, attr, &record);
	return record;
}

// Lists a ring's records up to `head`, or up to one that is later than `latest`.
static bool list_ring(struct recorder *recorder, uint32_t index, uint64_t head, uint64_t latest,
		      struct ring_records *records)
{
	struct ring *ring = &recorder->rings.at[index];
	while (ring->listed < head) {
		struct ring_record record = record_at(recorder, index, ring->listed);
		if (record.time > latest)
			break;
		if (!vec_push(records, record))
			return false;
		ring->listed += record.size;
	}
	return true;
}

// A record is in its ring before anything that depends on it happens. So a second look at all rings
// finds whatever has to come before the records of the first, and nothing needs to be held back.
bool rings_list(struct recorder *recorder, struct ring_records *records)
{
	uint64_t latest = 0;
	records->count = 0;
	for (uint32_t i = 0; i < recorder->rings.count; i++)
		if (!list_ring(recorder, i, head_of(&recorder->rings.at[i]), UINT64_MAX, records))
			return false;
	vec_for_each(record, records)
		latest = MAX(latest, record->time);
	for (uint32_t i = 0; i < recorder->rings.count; i++)
		if (!list_ring(recorder, i, head_of(&recorder->rings.at[i]), latest, records))
			return false;
	return vec_sort_by_key(records);
}

size_t ring_record_kept_size(const struct ring_record *record)
{
	return record->stack_at ? record->stack_at + record->stack_kept + sizeof(uint64_t)
				: record->size;
}

void ring_record_copy(const struct recorder *recorder, const struct ring_record *record,
		      uint8_t *to)
{
	const struct ring *ring = &recorder->rings.at[record->ring];
	uint16_t size = ring_record_kept_size(record);
	uint64_t kept = record->stack_kept;
	copy_out(ring, record->position, to, size);
	if (!record->stack_at)
		return;
	memcpy(to + offsetof(struct perf_event_header, size), &size, sizeof size);
	memcpy(to + record->stack_at - sizeof kept, &kept, sizeof kept);
	copy_out(ring, record->position + record->size - sizeof kept, to + size - sizeof kept,
		 sizeof kept);
}

void rings_release(struct recorder *recorder)
{
	vec_for_each(ring, &recorder->rings)
		if (ring->control->data_tail != ring->listed)
			__atomic_store_n(&ring->control->data_tail, ring->listed, __ATOMIC_RELEASE);
}
