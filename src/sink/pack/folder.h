// The folder that a recorder fills with segments: making their files, and deleting the oldest.
#pragma once

#include <stdatomic.h>
#include <stdio.h>
#include <unspool/segments.h>

#include "base/error.h"
#include "source/segments/list.h"

struct unspool_segments {
	struct unspool_segments_opts options;
	char *path;
	int fd; // This is locked against other recorders.
	uint64_t next_number;
	_Atomic uint64_t finished; // No segment up to this number will change any more.
	struct pusher *pusher;	   // This is NULL unless they are sent somewhere.
	atomic_bool is_cut;	   // Any thread may set this, to end the present segment.
};

// Makes the folder if it is not there, and takes it. Close it even after a failure.
struct unspool_error *folder_open(struct unspool_segments *folder) MUST_CHECK;
void folder_close(struct unspool_segments *folder);
// Makes the file of the next segment, and fills in its number.
struct unspool_error *folder_create(struct unspool_segments *folder, struct segment *segment,
				    FILE **file) MUST_CHECK;
// Takes back the last segment, which has nothing in it.
void folder_withdraw(struct unspool_segments *folder, struct segment segment);
// Deletes the oldest segments until the rest fit in the size to keep. The newest always stays.
struct unspool_error *folder_trim(struct unspool_segments *folder) MUST_CHECK;
