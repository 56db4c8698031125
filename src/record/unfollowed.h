// The descendants that the recorded processes had beforehand, which are left out unless they are
// asked for. With a server that forks its workers, those are all that matters.
#pragma once

#include "record/request.h"

// A zeroed one is empty.
struct unfollowed {
	struct id_list pids; // Those of the request come first.
	VEC(uint64_t) times; // This is the CPU time that each had used at the start.
};

// False if memory ran out.
bool unfollowed_start(struct unfollowed *unfollowed, const struct request *request) MUST_CHECK;
// Warns if they have been busier than the processes that were recorded, and forgets them.
void unfollowed_finish(struct unfollowed *unfollowed, const struct request *request,
		       const struct notifier *notifier);
void unfollowed_free(struct unfollowed *unfollowed);
