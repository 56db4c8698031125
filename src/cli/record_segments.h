// `record --every`: a folder of segments in the place of one file.
#pragma once

#include "cli/session.h"

// Exits on wrong usage.
struct unspool_segments_opts segments_options(const struct arguments *arguments);
// Takes the folder, lets the session's command run, and records. Returns an exit status.
// Segments are sent only if `push` has a URL.
int record_segments(struct session *session, const char *path,
		    const struct unspool_segments_opts *options,
		    const struct unspool_push_opts *push, struct unspool_pack_result *result);
