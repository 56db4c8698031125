#include "record/unfollowed.h"

#define MIN_BUSY_TIME (NS_PER_SECOND / 20)

static uint64_t time_used_by(int32_t pid)
{
	struct process_times times = { 0 };
	process_times(pid, &times);
	return times.user + times.system;
}

bool unfollowed_start(struct unfollowed *unfollowed, const struct request *request)
{
	if (!request->pids.count ||
	    request->flags & (UNSPOOL_LIVE_CHILDREN | UNSPOOL_LIVE_FROM_EXEC))
		return true;
	if (!request_list_processes(request, &unfollowed->pids) ||
	    !add_descendants(&unfollowed->pids))
		return false;
	vec_for_each(pid, &unfollowed->pids)
		if (!vec_push(&unfollowed->times, time_used_by(*pid)))
			return false;
	return true;
}

void unfollowed_finish(struct unfollowed *unfollowed, const struct request *request,
		       const struct notifier *notifier)
{
	uint64_t recorded = 0, missed = 0;
	for (size_t i = 0; i < unfollowed->times.count; i++) {
		uint64_t now = time_used_by(unfollowed->pids.at[i]);
		*(i < request->pids.count ? &recorded : &missed) +=
			now - MIN(now, unfollowed->times.at[i]);
	}
	if (missed >= MIN_BUSY_TIME && missed > recorded)
		notify_warning(
			notifier,
			"children that were already running used %.2f s of CPU time, and were "
			"not recorded; add --children",
			(double)missed / NS_PER_SECOND);
	unfollowed_free(unfollowed);
}

void unfollowed_free(struct unfollowed *unfollowed)
{
	vec_free(&unfollowed->pids);
	vec_free(&unfollowed->times);
}
