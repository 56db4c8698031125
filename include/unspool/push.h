// Sending profiles to a store by HTTP POST. This needs libcurl, which is loaded on first use.
#ifndef UNSPOOL_PUSH_H
#define UNSPOOL_PUSH_H

#include <unspool/segments.h>

struct unspool_push_opts {
	size_t size;
	const char *url;     /**< http or https, with no user or password. No message shows it. */
	const char *format;  /**< "otlp", "pprof" or "jsonl". */
	const char *headers; /**< Lines of "Name: value", as for credentials; or NULL. */
	/** Told of delays and of unsent segments, on the thread that sends. It may be NULL. */
	void (*warning)(void *context, const char *message);
	void *context;
};

/**
 * Sends all events, in as many requests as a store's limits call for. A busy or absent server is
 * tried for ten seconds. After an error, the requests before it stay sent.
 */
UNSPOOL_API struct unspool_error *unspool_push(struct unspool_recording *recording,
					       const struct unspool_push_opts *opts);

/**
 * Has a thread send each segment once it is finished, after those that an earlier push left unsent.
 * Call it before unspool_segments_write(). Closing the folder waits up to ten seconds for the rest.
 */
UNSPOOL_API struct unspool_error *unspool_segments_push(struct unspool_segments *segments,
							const struct unspool_push_opts *opts);

#endif
