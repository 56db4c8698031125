// A comparison as a table, as JSON, as Markdown, as a flame graph, or in the viewer.
#pragma once

#include <unspool/diff.h>

#include "analysis/diff/diff.h"
#include "encode/terminal.h"

struct unspool_error *diff_check_options(const struct unspool_diff_opts *options) MUST_CHECK;
// The `enum needs` of both profiles, beyond those of any.
unsigned diff_needs(const struct unspool_diff_opts *options);
struct unspool_error *diff_write(const struct profile *before, const struct profile *after,
				 const struct unspool_diff_opts *options,
				 const struct notifier *notifier, struct text *out,
				 uint64_t *regressions) MUST_CHECK;

// The rest is for the files that write one of those.

// What the user's limit makes of the comparison.
struct diff_verdict {
	uint64_t regressions;
	const struct unspool_error *doubt; // It says why there is no verdict, or is NULL.
};

// Whether a change is past the user's limit.
bool diff_is_regression(const struct diff *diff, const struct unspool_diff_opts *options,
			const struct change *change);
// "+12.3%", "new", or "" if it had no cost in either.
struct number_text diff_change_text(const struct diff *diff, const struct change *change);
// "-1.2% to +3.4%", or "" unless the spread between runs gives an interval.
struct phrase_text diff_interval_text(const struct diff *diff, const struct change *change);
// A weight, which is that of the mean run; or a share, if that is what is compared.
struct number_text diff_cost_text(const struct diff *diff, const struct change *change,
				  enum side side);

static inline size_t diff_shown_rows(const struct diff *diff,
				     const struct unspool_diff_opts *options)
{
	return options->limit ? MIN(options->limit, diff->functions.count) : diff->functions.count;
}

// notes.c

// Its files, its event and its totals, on one line that is not ended.
void diff_add_side_summary(struct text *out, const struct diff *diff, enum side side);
// The lines that explain the marks. One that starts with spaces goes on from the last.
void diff_add_notes(struct text *out, const struct diff *diff,
		    const struct unspool_diff_opts *options);

void diff_write_markdown(const struct diff *diff, const struct unspool_diff_opts *options,
			 const struct diff_verdict *verdict, struct text *out);
void diff_write_table(const struct diff *diff, const struct unspool_diff_opts *options,
		      struct text *out);
void diff_write_json(const struct diff *diff, const struct unspool_diff_opts *options,
		     const struct diff_verdict *verdict, struct text *out);
struct unspool_error *diff_write_html(const struct diff *diff,
				      const struct unspool_diff_opts *options,
				      const struct diff_verdict *verdict, struct text *out)
	MUST_CHECK;
struct unspool_error *diff_write_svg(const struct diff *diff,
				     const struct unspool_diff_opts *options, struct text *out)
	MUST_CHECK;
