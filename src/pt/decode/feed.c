#include "pt/decode/feed.h"

// A chunk that has more steps is finished by the thread that reads them, so memory stays bounded
// however far apart the sync points are.
#define STEPS_AT_A_TIME (128 * KIB)
// Very many feeds get less each.
#define STEPS_OF_ALL_FEEDS (256 * STEPS_AT_A_TIME)
#define MIN_STEPS_AT_A_TIME (4 * FLOW_MARGIN)
#define CHUNKS_PER_THREAD 6

struct decoding {
	struct job job;
	struct feeder *feeder;
	struct decoding *next;
	struct flow flow;
	struct steps steps; // none if memory ran out
};

bool feeder_init(struct feeder *feeder, struct trace *trace, struct pool *pool, size_t feeds)
{
	size_t threads = pool_threads(pool);
	size_t room = MIN(STEPS_OF_ALL_FEEDS / MAX(feeds, 1), STEPS_AT_A_TIME);
	*feeder = (struct feeder){ trace, pool, NEW_ARRAY(struct flow_cache, threads + 1),
				   MAX(room, MIN_STEPS_AT_A_TIME),
				   .most_busy = feeds + CHUNKS_PER_THREAD * (threads - 1) };
	return feeder->caches;
}

void feeder_free(struct feeder *feeder)
{
	for (struct decoding *next; feeder->spare; feeder->spare = next) {
		next = feeder->spare->next;
		vec_free(&feeder->spare->steps);
		free(feeder->spare);
	}
	free(feeder->caches);
}

static void decode(struct job *job, unsigned thread)
{
	struct decoding *decoding = container_of(job, struct decoding, job);
	if (!flow_run(&decoding->flow, &decoding->feeder->caches[thread], &decoding->steps,
		      decoding->feeder->room))
		vec_free(&decoding->steps);
}

static bool submit_chunk(struct feeder *feeder, struct feed *feed)
{
	struct chunk chunk;
	if (!chunk_cut(&feed->cutter, &chunk))
		return false;
	struct decoding *decoding = feeder->spare;
	if (decoding) {
		feeder->spare = decoding->next;
	} else if (!(decoding = NEW(struct decoding))) {
		chunk_free(&chunk);
		return false;
	}
	decoding->job = (struct job){ .run = decode };
	decoding->feeder = feeder;
	decoding->next = NULL;
	flow_start(&decoding->flow, feeder->trace, feed->cutter.stream, chunk);
	*(feed->first ? &feed->last->next : &feed->first) = decoding;
	feed->last = decoding;
	feed->count++;
	feeder->busy++;
	pool_submit(feeder->pool, &decoding->job);
	return true;
}

static void retire_first(struct feeder *feeder, struct feed *feed)
{
	struct decoding *decoding = feed->first;
	flow_free(&decoding->flow);
	feed->first = decoding->next;
	feed->count--;
	feed->has_begun = false;
	decoding->next = feeder->spare;
	feeder->spare = decoding;
	feeder->busy--;
}

const struct steps *feed_next(struct feeder *feeder, struct feed *feed, const struct gap **gaps)
{
	size_t threads = pool_threads(feeder->pool), most = 1 + CHUNKS_PER_THREAD * (threads - 1);
	if (feed->has_begun && feed->first->flow.state == FLOW_ENDED)
		retire_first(feeder, feed);
	// Waking a worker takes long, so they are given several chunks at a time.
	bool runs_low = feed->count <= most / 2;
	while ((!feed->count ||
		(runs_low && feed->count < most && feeder->busy < 2 * feeder->most_busy)) &&
	       submit_chunk(feeder, feed))
		;
	if (!feed->first)
		return NULL;
	if (feed->has_begun)
		decode(&feed->first->job, threads);
	else
		pool_wait(feeder->pool, &feed->first->job);
	feed->has_begun = true;
	*gaps = feed->first->flow.gaps.at;
	return feed->first->steps.at ? &feed->first->steps : NULL;
}

void feed_free(struct feeder *feeder, struct feed *feed)
{
	while (feed->first) {
		if (!feed->has_begun)
			pool_wait(feeder->pool, &feed->first->job);
		retire_first(feeder, feed);
	}
}
