// The reader's side of the ring. The programs can write anywhere in it, so nothing there is
// trusted.
#include <errno.h>
#include <signal.h>

#include "os/proc.h"
#include "record/heap/sampler.h"

// The memory in use has two readings for this many nanoseconds: its peak, and where it ended.
#define READING_INTERVAL 5000000
// A chunk of the queue that is much larger would be fresh memory each time, and miss the cache.
#define MAX_LISTED_BYTES (512 * KIB)
// With a longer queue, programs would go on sending dumps for longer before they learn the steps.
#define MAX_QUEUED_BYTES (2 * MIB)

enum {
	BUFFER_RING,
	BUFFER_NOTES
};

// A peak is noted after its time. It is put in its place, which spares the drain a sort.
static bool add_note(struct heap_sampler *heap, const struct heap_record *note,
		     struct listed_records *records)
{
	if (!vec_reserve(records, 1))
		return false;
	struct listed_record *at = records->at + records->count++;
	for (; at > records->at && at[-1].time > note->time; at--)
		at[0] = at[-1];
	*at = (struct listed_record){ note->time, sizeof *note, .buffer = BUFFER_NOTES,
				      .position = heap->notes.count };
	return vec_push(&heap->notes, *note);
}

static bool add_reading(struct heap_sampler *heap, struct live_reading reading,
			struct listed_records *records)
{
	if (reading.bytes == heap->noted.bytes)
		return true;
	heap->noted = reading;
	return add_note(heap,
			&(struct heap_record){ HEAP_RECORD_LIVE, .pid = -1, .tid = -1,
					       .time = reading.time, .weight = reading.bytes },
			records);
}

static bool add_readings(struct heap_sampler *heap, struct listed_records *records)
{
	struct live_reading peak = heap->peak;
	heap->peak = (struct live_reading){ 0 };
	bool is_added =
		(peak.bytes <= heap->noted.bytes || add_reading(heap, peak, records)) &&
		add_reading(heap, (struct live_reading){ heap->last_time, heap->live_bytes },
			    records);
	heap->noted.time = heap->last_time;
	return is_added;
}

// Returns NULL if memory ran out.
static struct heap_process *process_of(struct heap_sampler *heap, int32_t pid)
{
	size_t at = heap->last_process, count = heap->processes.count;
	if (at >= count || heap->processes.at[at].pid != pid)
		for (at = 0; at < count && heap->processes.at[at].pid != pid;)
			at++;
	if (at == count && !vec_push(&heap->processes, (struct heap_process){ pid }))
		return NULL;
	heap->has_seen_process = true;
	return &heap->processes.at[heap->last_process = at];
}

static void set_live_bytes(struct heap_sampler *heap, struct heap_process *process, uint64_t bytes)
{
	heap->live_bytes += bytes - process->live_bytes;
	process->live_bytes = bytes;
	if (heap->live_bytes > heap->peak.bytes)
		heap->peak = (struct live_reading){ heap->last_time, heap->live_bytes };
}

static bool follow_record(struct heap_sampler *heap, const struct heap_record *record,
			  struct listed_records *records)
{
	struct heap_process *process = process_of(heap, record->pid);
	if (!process)
		return false;
	uint64_t bytes = process->live_bytes;
	if (record->kind == HEAP_RECORD_DUMPED || record->kind == HEAP_RECORD_WALKED)
		set_live_bytes(heap, process, saturating_add(bytes, record->weight));
	else if (record->kind == HEAP_RECORD_FREE)
		set_live_bytes(heap, process, bytes - MIN(bytes, record->weight));
	else if (record->kind == HEAP_RECORD_EXEC || record->kind == HEAP_RECORD_FORK)
		set_live_bytes(heap, process, 0);
	if (record->kind != HEAP_RECORD_EXEC || !bytes)
		return true;
	return add_note(heap,
			&(struct heap_record){ HEAP_RECORD_FREE, .pid = record->pid,
					       .tid = record->tid, .time = heap->last_time,
					       .address = WHOLE_HEAP },
			records);
}

static bool list_record(struct heap_sampler *heap, size_t position, uint32_t size,
			struct listed_records *records)
{
	const struct heap_record *record = (const void *)&heap->ring->bytes[position];
	// No two times are equal, so a range of time can end at any record.
	uint64_t time = MAX(record->time - heap->clock_offset, heap->last_time + 1);
	if (time - heap->noted.time > READING_INTERVAL && !add_readings(heap, records))
		return false;
	heap->last_time = time;
	return follow_record(heap, record, records) &&
	       vec_push(records, (struct listed_record){ time, size, .buffer = BUFFER_RING,
							 .position = position });
}

static bool list_ring(struct heap_sampler *heap, size_t limit, struct listed_records *records)
{
	uint64_t head = heap->look.head, start = heap->listed_to;
	heap->is_damaged |= head - heap->listed_to > HEAP_RING_SIZE;
	while (heap_is_behind(heap) && heap->listed_to - start < limit) {
		size_t position = heap->listed_to % HEAP_RING_SIZE;
		const volatile struct heap_record *record = (void *)&heap->ring->bytes[position];
		uint32_t size = record->size;
		bool is_padding = record->kind == HEAP_RECORD_PADDING;
		heap->is_damaged =
			size < (is_padding ? 1 : sizeof *record) ||
			align_up(size, 8) > MIN(HEAP_RING_SIZE - position, head - heap->listed_to);
		if (heap->is_damaged)
			break;
		if (!is_padding && !list_record(heap, position, size, records))
			return false;
		heap->listed_to += align_up(size, 8);
	}
	if (heap->is_damaged)
		heap->ring->state = HEAP_RING_CLOSED;
	return true;
}

static bool list_exit(struct heap_sampler *heap, int32_t pid, struct listed_records *records)
{
	struct heap_process *process = process_of(heap, pid);
	if (!process)
		return false;
	set_live_bytes(heap, process, 0);
	*process = heap->processes.at[--heap->processes.count];
	return add_note(heap,
			&(struct heap_record){ HEAP_RECORD_EXIT, .pid = pid, .tid = pid,
					       .time = heap->last_time },
			records);
}

static bool look_at_ring(struct heap_sampler *heap)
{
	vec_for_each(process, &heap->processes)
		if (process->pid > 0 && kill(process->pid, 0) != 0 && errno == ESRCH &&
		    !vec_push(&heap->look.gone, process->pid))
			return false;
	heap->look.time = kernel_time_by(CLOCK_MONOTONIC);
	heap->look.head = atomic_load_explicit(&heap->ring->head, memory_order_acquire);
	return true;
}

static bool list_some(struct heap_sampler *heap, size_t limit, struct listed_records *records)
{
	struct ring_look *look = &heap->look;
	if ((!heap_is_behind(heap) && !look_at_ring(heap)) || !list_ring(heap, limit, records))
		return false;
	if (heap_is_behind(heap))
		return true;
	if (!add_readings(heap, records))
		return false;
	if (look->gone.count)
		heap->last_time = MAX(heap->last_time + 1, look->time);
	vec_for_each(pid, &look->gone)
		if (!list_exit(heap, *pid, records))
			return false;
	look->gone.count = 0;
	return add_readings(heap, records);
}

bool heap_list(struct heap_sampler *heap, struct listed_records *records)
{
	if (heap->ring->state == HEAP_RING_OPEN)
		return heap->sampler.recorder->drain.queued_bytes > MAX_QUEUED_BYTES ||
		       list_some(heap, MAX_LISTED_BYTES, records);
	return (!heap_is_behind(heap) || list_some(heap, SIZE_MAX, records)) &&
	       list_some(heap, SIZE_MAX, records);
}

const struct heap_record *heap_listed_record(const struct heap_sampler *heap,
					     const struct listed_record *listed)
{
	return listed->buffer == BUFFER_NOTES ? &heap->notes.at[listed->position]
					      : (const void *)&heap->ring->bytes[listed->position];
}
