// A sampler is one way in which the recorder learns what running programs do. Each has a folder of
// its own and a line in samplers.c, and all are sources of the same events.
//
// A sampler's records have whatever layout suits it, and make their way in two steps:
//
//  1. The draining thread lists what waits in the buffers of all samplers, sorts that by time, and
//     copies it to a queue. That has to be quick, or the buffers overflow. It is also the earliest
//     moment at which a sampler can look into a process, so what may soon be gone is read here.
//  2. The reader's thread takes each record from the queue, and has its sampler make an event of
//     it. That may be seconds later.
//
// All times are CLOCK_MONOTONIC as the kernel has it, outside any time namespace.
#pragma once

#include "model/input.h"

struct recorder;

// A record that is still in its sampler's buffer.
struct listed_record {
	uint64_t time;	  // This comes first, since records are sorted by it.
	uint32_t size;	  // The copy will take at most this many bytes.
	uint16_t sampler; // The draining thread fills this in.
	// These say where the record is, in the sampler's own terms.
	uint16_t buffer;
	uint64_t position;
};

struct listed_records {
	VEC(struct listed_record);
};

// A record on its way to the reader's thread.
struct queued_record {
	uint8_t *at; // It is aligned to 8 bytes.
	uint32_t size;
	uint16_t sampler;
	// If the record is of a map, this may be its file, from drain_hold_file(). Otherwise it is
	// -1.
	int file;
};

// A sampler's own state starts with this.
struct sampler {
	const struct sampler_type *type;
	struct recorder *recorder;
};

// Only `open`, `list`, `copy`, `release`, `decode` and `close` are required.
struct sampler_type {
	// The thread that opens the recording calls these two, while the draining thread waits.

	// Adds the sampler's event types to the input and has the drain watch its descriptors. It
	// leaves `*out` NULL if this recording is to do without the sampler. If it sets `*out`, the
	// sampler is closed in the end even if there is an error.
	struct unspool_error *(*open)(struct recorder *recorder, struct sampler **out);
	// Starts sampling. All samplers are open by now.
	void (*start)(struct sampler *sampler);

	// Either thread calls this, as soon as it knows that a process has mapped code.
	void (*see_map)(struct sampler *sampler, int32_t pid, const struct map *map);

	// The draining thread calls these. Those that return false do so if memory ran out.

	// Appends the records that it has not listed yet. It leaves off in each buffer at the first
	// one that is later than `latest`.
	bool (*list)(struct sampler *sampler, uint64_t latest, struct listed_records *records);
	// Writes the record to `queued->at`. It may lower `queued->size`, and set `queued->file`.
	void (*copy)(struct sampler *sampler, const struct listed_record *listed,
		     struct queued_record *queued);
	// Gives back the room of all records that were listed.
	void (*release)(struct sampler *sampler);
	// Comes five times a second, and once more just before `stop`.
	bool (*tick)(struct sampler *sampler);
	// Ends sampling. The buffers are emptied once more afterwards.
	void (*stop)(struct sampler *sampler);

	// The reader's thread calls these.

	// Returns false if the record makes no event. The event may point into the record.
	bool (*decode)(struct sampler *sampler, const struct queued_record *record,
		       struct arena *arena, struct event *event);
	// Yields the events that only the end of a recording tells, until it returns false. The
	// draining thread has ended by then, as it has for `close`.
	bool (*conclude)(struct sampler *sampler, struct arena *arena, struct event *event);
	void (*close)(struct sampler *sampler);
};

// These are in the order in which they are opened, and NULL ends each list. A recording of the heap
// has the second, and any other the first.
extern const struct sampler_type *const sampler_types[], *const heap_sampler_types[];
