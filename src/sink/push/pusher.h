// A thread that sends a folder's segments, oldest first. The folder is its queue: the file
// ".pushed" has the number of the last segment that is done with, so nothing waits in memory, the
// recorder never waits for the network, and a later recorder goes on from there.
#pragma once

#include "sink/pack/folder.h"
#include "sink/push/sender.h"

// Adds a packed file's export in `format` to `out`, or nothing if it has no samples.
typedef struct unspool_error *segment_exporter(const char *path, const char *format,
					       struct text *out);

struct pusher;

// Stop it even after a failure.
struct unspool_error *pusher_start(const struct unspool_segments *folder,
				   const struct unspool_push_opts *options,
				   segment_exporter *exporter, struct pusher **out) MUST_CHECK;
// Gives the thread a while to send what is left, and frees it. Accepts NULL.
void pusher_stop(struct pusher *pusher);
