// Why the stacks or names of a recording are incomplete.
#ifndef UNSPOOL_DOCTOR_H
#define UNSPOOL_DOCTOR_H

#include <unspool/output.h>

struct unspool_doctor_opts {
	size_t size;
	uint64_t flags;	  /**< UNSPOOL_OUTPUT_JSON or UNSPOOL_OUTPUT_COLOR. */
	uint64_t columns; /**< Text is wrapped to fit; 0 means 80. */
};

/**
 * Writes what `unspool doctor` does. It uses the recording up, and flushes `out` but does not close
 * it. `opts` may be NULL.
 */
UNSPOOL_API struct unspool_error *unspool_doctor(struct unspool_recording *recording,
						 const struct unspool_doctor_opts *opts, FILE *out);

#endif
