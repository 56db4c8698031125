// Comparing two recordings or sets of runs, and telling real changes from noise. docs/diff.md has
// the method.
#ifndef UNSPOOL_DIFF_H
#define UNSPOOL_DIFF_H

#include <unspool/output.h>

/** These go with UNSPOOL_OUTPUT_JSON and UNSPOOL_OUTPUT_COLOR. */
enum unspool_diff_flags {
	UNSPOOL_DIFF_SVG = 1 << 8,	  /**< Write a differential flame graph, not a table. */
	UNSPOOL_DIFF_SHARES = 1 << 9,	  /**< Compare shares of each whole, not costs. */
	UNSPOOL_DIFF_HAS_LIMIT = 1 << 10, /**< `fail_above` is set. */
	UNSPOOL_DIFF_HAS_DRIFT = 1 << 11, /**< `drift` is set; else it is 10. */
	/** Each file that was added to a recording is a run, and their spread is the noise. */
	UNSPOOL_DIFF_RUNS = 1 << 12,
	UNSPOOL_DIFF_MARKDOWN = 1 << 13, /**< Write the table in GitHub's Markdown. */
	UNSPOOL_DIFF_HTML = 1 << 14,	 /**< Write the viewer's page, with both sides. */
};

struct unspool_diff_opts {
	size_t size;
	uint64_t flags;
	uint64_t columns;  /**< Names are shortened to fit; 0 leaves them whole. */
	uint64_t limit;	   /**< The most rows of a table; 0 means all. */
	const char *title; /**< Of the flame graph or the page. */
	/** Of the whole. Smaller functions are left out, and smaller rises are no regression. */
	double min_percent;
	double fail_above; /**< A real rise of more than this percentage is a regression. */
	double drift;	   /**< By what percentage the machine's speed may have differed. */
};

/**
 * Uses both recordings up, and flushes `out` but does not close it. `opts` and `regressions` may be
 * NULL. `*regressions` becomes the number of functions that passed the limit, the program as a
 * whole counting as one; it is set even if writing fails.
 *
 * With a limit, the call writes its output and then fails with UNSPOOL_ERROR_INCONCLUSIVE if loss,
 * throttling, damage, unlike sampling or too few runs could hide a regression, or explain all that
 * it found.
 */
UNSPOOL_API struct unspool_error *unspool_diff(struct unspool_recording *before,
					       struct unspool_recording *after,
					       const struct unspool_diff_opts *opts, FILE *out,
					       uint64_t *regressions);

#endif
