// A comparison as a table, as JSON, or as a flame graph.
#pragma once

#include <unspool/diff.h>

#include "analysis/diff/diff.h"
#include "encode/terminal.h"

struct unspool_error *diff_check_options(const struct unspool_diff_opts *options) MUST_CHECK;
// Both profiles have NEED_TIMELINE.
struct unspool_error *diff_write(const struct profile *before, const struct profile *after,
				 const struct unspool_diff_opts *options,
				 const struct notifier *notifier, struct text *out,
				 uint64_t *regressions) MUST_CHECK;

// The rest is for the files that write one of those.

// Whether a change is past the user's limit.
bool diff_is_regression(const struct diff *diff, const struct unspool_diff_opts *options,
			const struct change *change);
// "+12.3%", "new", or "" if it had no cost in either.
struct number_text diff_change_text(const struct diff *diff, const struct change *change);
// A weight; or a share, if that is what is compared.
struct number_text diff_cost_text(const struct diff *diff, const struct change *change,
				  enum side side);

static inline size_t diff_shown_rows(const struct diff *diff,
				     const struct unspool_diff_opts *options)
{
	return options->limit ? MIN(options->limit, diff->functions.count) : diff->functions.count;
}

void diff_write_table(const struct diff *diff, const struct unspool_diff_opts *options,
		      struct text *out);
void diff_write_json(const struct diff *diff, const struct unspool_diff_opts *options,
		     struct text *out);
struct unspool_error *diff_write_svg(const struct diff *diff,
				     const struct unspool_diff_opts *options, struct text *out)
	MUST_CHECK;
