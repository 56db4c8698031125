// The file that `record` writes. Unlike other results it is under its name from the start, since it
// may never be finished. So it is locked against other recorders, and looked for again at the end.
//
// These print what goes wrong, and return an exit status.
#pragma once

#include "cli/cli.h"

struct record_file {
	const char *path;
	bool spares_others; // What has the name by the time that the command runs keeps it.
	FILE *file;
	char *target;	 // `path` without links; NULL unless it is a regular file
	char *temporary; // its name until it is in place
	char *displaced; // see rotate_recordings()
	int watch; // an inotify descriptor that tells of other writers; 0 or -1 if there is none
};

int create_record_file(struct record_file *output);
// Call it once the command runs, so that a mistake in the command costs no recording.
int place_record_file(struct record_file *output);
bool is_record_file_in_place(const struct record_file *output);
// Fails unless the finished recording is under its name, or can be put back there.
int confirm_record_file(struct record_file *output);
// `has_samples` is of a finished recording. Returns `status` if that is a failure.
int close_record_file(struct record_file *output, int status, bool has_samples);
