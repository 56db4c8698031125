// The stacks of all aggregates as one tree of source lines, inlined calls included, with the
// command names, if there are any, just below the root. Addresses on the same line are one node.
#pragma once

#include "profile/profile.h"

// A line of a function. Functions count as in the profile's names, then the root, then `commands`.
struct site {
	uint32_t function;
	uint32_t file, line; // in `files`, and NONE if unknown; 0 if unknown
};

struct line_node {
	uint32_t site;
	uint32_t size; // of its subtree, itself included
	bool is_inlined;
};

struct linetree {
	VEC(struct line_node) nodes; // depth first, so a subtree is a run of them
	VEC(struct site) sites;
	VEC(uint32_t) commands; // strings of the profile
	struct strings files;
	uint32_t *aggregate_nodes; // where the stack of each aggregate ends
};

// `tree` starts zeroed; free it even after a failure. False if memory ran out.
bool linetree_build(struct linetree *tree, const struct profile *profile) MUST_CHECK;
void linetree_free(struct linetree *tree);
