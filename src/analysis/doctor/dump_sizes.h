// Works out how large stack dumps would have had to be for the stacks that they cut short.
//
// A dump has to reach from the stack pointer to the thread's outermost frame. Any whole stack of
// the thread shows where that is; failing one, the end of the stack's mapping is a little above it.
#pragma once

#include "analysis/doctor/diagnosis.h"
#include "profile/observed.h"

// A zeroed one is empty.
struct dump_sizes {
	VEC(struct thread_top) tops;
	VEC(struct cut_stacks) cuts;
	struct table top_table, cut_table;
};

struct unspool_error *dump_sizes_observe(struct dump_sizes *sizes, const struct profile *profile,
					 const struct observed_sample *sample) MUST_CHECK;
// Makes the advice on dumps that were too small exact, if the diagnosis has any.
struct unspool_error *dump_sizes_advise(const struct dump_sizes *sizes,
					const struct profile *profile, struct diagnosis *diagnosis)
	MUST_CHECK;
void dump_sizes_free(struct dump_sizes *sizes);
