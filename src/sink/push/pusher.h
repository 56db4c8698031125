// A thread that sends a folder's segments, oldest first. The folder is its queue: the file
// ".pushed" says how far it has come, so nothing waits in memory, the recorder never waits for the
// network, and a later recorder goes on from there.
#pragma once

#include "sink/pack/folder.h"
#include "sink/push/parts.h"

// Reads a packed file into a sink, which it takes over.
typedef struct unspool_error *segment_reader(const char *path, struct sink *sink);

struct pusher;

// Stop it even after a failure.
struct unspool_error *pusher_start(const struct unspool_segments *folder,
				   const struct unspool_push_opts *options, segment_reader *read,
				   struct pusher **out) MUST_CHECK;
// Gives the thread a while to send what is left, and frees it. Accepts NULL.
void pusher_stop(struct pusher *pusher);
