// The kernel reports only changes. What was there before the recording is read from /proc.
#pragma once

#include "model/input.h"

struct recorder;

struct existing {
	VEC(struct event) events;
	size_t read;		// This many of them have been yielded.
	struct strings strings; // The events point into these.
	bool has_listed_kernel;
	bool has_ticked; // The reader is done with the events, since a tick has followed them.
	struct kallsyms *kallsyms;
};

// These add to the recorder's existing events, and return false if memory ran out.
bool add_existing_process(struct recorder *recorder, int32_t pid) MUST_CHECK;
bool add_existing_processes(struct recorder *recorder) MUST_CHECK;
bool add_existing_kernel(struct recorder *recorder) MUST_CHECK;
void existing_free(struct existing *existing);
