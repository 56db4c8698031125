// A sink that writes a live recording as one packed file after another.
#pragma once

#include "model/sink.h"
#include "sink/pack/folder.h"

// It adds to `result` as it goes.
struct unspool_error *segments_sink_new(struct unspool_segments *folder,
					struct unspool_pack_result *result, struct sink **sink)
	MUST_CHECK;
