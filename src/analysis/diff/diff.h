// What changed between two profiles. Functions are matched by name and source, since a rebuilt
// program has other addresses and often another path.
#pragma once

#include "analysis/diff/significance.h"
#include "analysis/linetree.h"

// Two sides' stacks go equally far if their truncated shares differ by less than this.
#define MAX_TRUNCATION_GAP 0.01

struct diff_side {
	const struct profile *profile;
	uint32_t event_type;
	int exponent; // A cost of 1 stands for ten to this power.
	struct linetree tree;
	uint32_t *names;	   // by the tree's function; NONE for the root and commands
	struct cost *self, *total; // by the tree's node
	bool *is_left_out;	   // the same
};

struct diff_function {
	const char *name;
	const char *module; // the last that it was seen in
	struct change self, total;
	bool is_marker;
};

struct diff {
	// The caller sets the profiles, the comparison's drift and kind, and the next two. If the
	// profiles have runs, those are compared.
	struct diff_side sides[SIDES];
	struct comparison comparison;
	double min_percent;
	const struct notifier *notifier;

	struct strings names;
	VEC(struct diff_function) functions; // real changes first, and then by size
	struct change whole;
	bool has_unlike_measures; // That is why shares are compared, though nobody asked for it.
	bool compares_totals;	  // the stacks of both go equally far
	size_t tests;
	double critical_score;
};

// Compares the profiles. Free the diff even after a failure.
struct unspool_error *diff_build(struct diff *diff) MUST_CHECK;
void diff_free(struct diff *diff);

static inline const struct profile_event_type *diff_event_type(const struct diff *diff,
							       enum side side)
{
	return &diff->sides[side].profile->event_types.at[diff->sides[side].event_type];
}

static inline const char *diff_file(const struct diff *diff, enum side side)
{
	return diff->sides[side].profile->sources.at->name;
}

static inline const char *diff_run_file(const struct diff *diff, enum side side, size_t run)
{
	return diff->sides[side].profile->sources.at[run].name;
}

// What one run says of the event that is compared.
static inline const struct run_event_type *diff_run_event_type(const struct diff *diff,
							       enum side side, size_t run)
{
	const struct diff_side *own = &diff->sides[side];
	return &own->profile->runs.at[run].event_types.at[own->event_type];
}

// The name of a node of one side's tree.
static inline uint32_t diff_name_at(const struct diff_side *side, uint32_t node)
{
	if (side->is_left_out[node])
		return NONE;
	return side->names[side->tree.sites.at[side->tree.nodes.at[node].site].function];
}

// match.c

// Fills in the names of the diff and of both sides. False if memory ran out.
bool diff_match_functions(struct diff *diff) MUST_CHECK;

// runs.c

// What each node of a side's tree weighed in one run.
struct run_weights {
	uint64_t *self, *total;
};

// `weights` is zeroed, or is of an earlier run. False if memory ran out.
bool run_weights_find(struct run_weights *weights, const struct diff_side *side, size_t run)
	MUST_CHECK;
void run_weights_free(struct run_weights *weights);
// Gives each function its spread, while they are still in the order of their names' numbers. Fails
// if a run has no samples.
struct unspool_error *diff_add_runs(struct diff *diff) MUST_CHECK;

// side.c

// Fills in a side whose event type is chosen, but for its names. False if memory ran out.
bool diff_side_build(struct diff_side *side, const struct profile *other) MUST_CHECK;
void diff_side_free(struct diff_side *side);
