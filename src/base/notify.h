// Warnings and progress, handed to the caller's callbacks. Call these only on the thread that made
// the public call.
#pragma once

#include "base/util.h"

struct notifier {
	void (*warning)(void *context, const char *message);
	void (*progress)(void *context, const char *stage, uint64_t done, uint64_t total);
	void *context;
};

// Whatever in the message is not printable gets escaped.
void notify_warning(const struct notifier *notifier, const char *format, ...) PRINTF_LIKE(2, 3);

// `total` is 0 if unknown. A NULL `stage` says that the work is over and output may follow.
static inline void notify_progress(const struct notifier *notifier, const char *stage,
				   uint64_t done, uint64_t total)
{
	if (notifier->progress)
		notifier->progress(notifier->context, stage, done, total);
}
