// The steps of a stream, in order, while the workers decode the chunks ahead.
#pragma once

#include "base/pool.h"
#include "pt/decode/flow.h"

// What the feeds of one trace share.
struct feeder {
	struct trace *trace;
	struct pool *pool;
	struct flow_cache *caches; // for each of the pool's threads, and one for its owner
	size_t room;		   // for the steps of one chunk
	struct decoding *spare;
	size_t busy, most_busy; // chunks that are decoded or under way
};

// Zeroed but for the cutter's stream, it is at the start.
struct feed {
	struct chunk_cutter cutter;
	struct decoding *first, *last;
	size_t count;
	bool has_begun; // with `first`
};

// `feeds` is how many will be read side by side. False if memory ran out; free it even then.
bool feeder_init(struct feeder *feeder, struct trace *trace, struct pool *pool, size_t feeds)
	MUST_CHECK;
void feeder_free(struct feeder *feeder);

// The next steps, which end in NOTE_END; NULL at the end of the stream or of memory. They and
// their `gaps` hold until the next call.
const struct steps *feed_next(struct feeder *feeder, struct feed *feed, const struct gap **gaps);
// Waits for the work under way.
void feed_free(struct feeder *feeder, struct feed *feed);
