// What a program has written to the ring that it shares with `record --heap`.
#include "fuzz.h"
#include "record/heap/sampler.h"

// Each record is a block of its own, so that the sanitizer sees a read past its end.
static void decode(struct heap_sampler *heap, const struct listed_record *listed)
{
	CLEANUP(arena_free) struct arena arena = { 0 };
	AUTO_FREE struct heap_record *record =
		memcpy(malloc(listed->size), heap_listed_record(heap, listed), listed->size);
	record->size = listed->size;
	struct event event;
	if (!heap_decode(heap, record, &arena, &event))
		return;
	if (event.kind == EVENT_MAP)
		fuzz_show(event.map.path);
	if (event.kind == EVENT_EXEC || event.kind == EVENT_NAME)
		fuzz_show(event.name.name);
	if (event.kind == EVENT_SAMPLE && event.sample.stack.size)
		fwrite(event.sample.stack.at, 1, event.sample.stack.size, fuzz_sink());
	if (event.kind == EVENT_SAMPLE && event.sample.chain_length)
		fwrite(event.sample.chain, 8, event.sample.chain_length, fuzz_sink());
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct heap_ring ring;
	if (!size || size > HEAP_RING_SIZE / 2)
		return -1;
	struct recorder *recorder = NEW(struct recorder);
	if (!recorder || !vec_push(&recorder->input.event_types, (struct event_type){ 0 }))
		abort();
	recorder->input.notifier = &(struct notifier){ 0 };
	// The records start in the ring's last bytes, and may go round its end.
	size_t before_end = MIN(align_up(size, 8), 1024), start = HEAP_RING_SIZE - before_end;
	size_t first = MIN(size, before_end);
	memcpy(ring.bytes + start, data, first);
	memcpy(ring.bytes, data + first, size - first);
	ring.state = HEAP_RING_OPEN;
	struct heap_sampler heap = { .sampler.recorder = recorder,
				     .ring = &ring,
				     .listed_to = start,
				     .look.head = start + size };
	AUTO_VEC struct listed_records records = { 0 };
	if (!heap_list(&heap, &records))
		abort();
	vec_for_each(listed, &records)
		decode(&heap, listed);
	vec_free(&heap.notes);
	vec_free(&heap.processes);
	input_close(&recorder->input);
	return 0;
}
