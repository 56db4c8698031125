// A sink that sends a read to a store, in requests that each stand alone and that the store's
// default limits allow. Together they hold every sample once.
#pragma once

#include "model/sink.h"
#include "sink/push/sender.h"

// The same input is always cut in the same places, so a push can go on where another has stopped.
struct push_progress {
	uint64_t parts; // So many are done with, and they are not sent again.
	// Unless this is NULL, it comes after each part, and a refusal does not stop the rest.
	void (*note)(struct push_progress *progress);
};

struct unspool_error *parts_sink_new(struct sender *sender, struct push_progress *progress,
				     struct sink **sink) MUST_CHECK;
