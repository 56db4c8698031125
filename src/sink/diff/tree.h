// The call trees of both sides as one, with a judgement of each path. The flame graphs show it.
#pragma once

#include "analysis/diff/diff.h"

struct merged_node {
	uint32_t name, parent, depth;
	uint32_t first_child, next_sibling;
	struct change change; // This is of its total.
};

// Node 0 is the root.
struct diff_tree {
	const struct diff *diff;
	VEC(struct merged_node);
	struct table table;
};

// The caller sets `diff`, and frees the tree even after a failure. False if memory ran out.
bool diff_tree_build(struct diff_tree *tree) MUST_CHECK;
void diff_tree_free(struct diff_tree *tree);

// What sets a change apart from noise. With one run a side, that cannot be said to make it real.
const char *diff_mark_text(const struct comparison *comparison);
// That, or "may be noise"; or "" if nothing is known of the noise.
const char *diff_judgement_text(const struct diff *diff, const struct change *change);
// From -1 for a cost that has halved to 1 for one that has doubled. Only real changes have colour,
// unless nothing is known of the noise, so for the rest this is 0.
double diff_tint(const struct diff *diff, const struct change *change);
