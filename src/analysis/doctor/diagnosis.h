// Why the stacks or names of a loaded profile are incomplete, and what to do about it.
#pragma once

#include "profile/profile.h"
#include "profile/trust.h"

// Past this share of affected samples, every command points to `unspool doctor`.
#define WORRYING_PERCENT 5

enum cause {
	CAUSE_DUMP_TOO_SMALL,
	CAUSE_DEPTH_LIMIT,
	CAUSE_STACK_UNREADABLE,
	CAUSE_ALTERNATE_STACK,
	CAUSE_SWITCHED_STACK,
	CAUSE_NO_RULES,
	CAUSE_BAD_RULES,
	CAUSE_NO_FRAME_POINTER,
	CAUSE_UNSUPPORTED_ARCH,
	CAUSE_IN_EXEC,
	CAUSE_UNSAMPLED,
	CAUSE_NO_STACKS,
	CAUSE_NO_MAP,
	CAUSE_BINARY_MISSING,
	CAUSE_BINARY_CHANGED,
	CAUSE_NO_SYMBOLS,
	CAUSE_JIT_WITHOUT_MAP,
	CAUSE_KERNEL_HIDDEN,
	CAUSE_NO_KERNEL_SYMBOLS,
	CAUSE_RECORDS_LOST,
	CAUSE_THROTTLED,
	CAUSE_DAMAGED,
	CAUSE_BLIND_SPOT,
	CAUSE_MISSING_IN_INPUT,
	CAUSE_UNREAD_RUNTIME,
	CAUSE_READ_TOO_LATE,
	CAUSE_COUNT,
};

// Whether samples are missing because of it, where the other causes spoil some that are there.
static inline bool cause_takes_samples(enum cause cause)
{
	return cause >= CAUSE_RECORDS_LOST && cause <= CAUSE_BLIND_SPOT;
}

struct concerned_binary {
	const char *path; // as recorded, so untrusted
	const struct module *module;
	uint64_t samples;
};

// One cause. A sample may have several, so the shares can add up to more than all.
struct finding {
	enum cause cause;
	const char *key;	     // lower case, with underscores
	const char *title;	     // a few words
	const char *meaning;	     // a sentence or two
	const char *fix;	     // the same
	const char *command;	     // that carries out the fix; NULL if there is none
	uint64_t samples;	     // for CAUSE_RECORDS_LOST, records
	double percent;		     // This is not a number if nothing says how much is missing.
	uint64_t truncated, unnamed; // how many of those samples it left so
	uint64_t dump_size;	     // that would have been enough; 0 unless it was measured
	VEC(struct concerned_binary) binaries; // most samples first
};

// All counts are of samples, not of their weight.
struct diagnosis {
	const char *noun;			  // for one of them
	const struct profile_event_type *weighed; // If not NULL, they are weights of this event.
	struct trust trust;
	uint64_t samples;
	uint64_t whole;		      // have all of their stack
	uint64_t stitched;	      // of those, how many owe it to other samples
	uint64_t named;		      // have a name for the sampled function
	uint64_t fully_named;	      // and for all of its callers
	uint64_t affected;	      // see diagnosis_warn()
	VEC(struct finding) findings; // most samples first
	struct arena arena;
};

// `event_type` is NONE for all of them. Free the diagnosis even after a failure, and before the
// profile.
struct unspool_error *diagnose(const struct profile *profile, uint32_t event_type,
			       struct diagnosis *diagnosis) MUST_CHECK;
void diagnosis_free(struct diagnosis *diagnosis);

// Points to `unspool doctor` if a worrying share of samples is affected: truncated, or with a frame
// that has no name. A caller in a stripped file does not count, or the C library's start-up code
// would make every profile a worry.
void diagnosis_warn(const struct profile *profile, const struct notifier *notifier);

// advice.c

// Why runtimes were left with native frames; NULL if none was.
const char *unread_runtimes(const struct profile *profile);
// Rewrites a command for `perf record` to suit what made the recording. False if memory ran out.
bool advise_for_recorder(const struct profile *profile, struct finding *finding,
			 struct arena *arena) MUST_CHECK;
// Fills in the words of a finding whose cause, counts and binaries are set. False if memory ran
// out.
bool advise(const struct profile *profile, struct finding *finding, struct arena *arena) MUST_CHECK;
