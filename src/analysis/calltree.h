// The samples of one event as a tree of named calls, inlined ones included.
#pragma once

#include "profile/profile.h"

struct call_node {
	// A function; or a string of the profile, for a command name or in a tree by names.
	uint32_t label;
	uint32_t parent, first_child, next_sibling; // NONE if there is none
	uint32_t depth;				    // 0 for the root
	bool is_inlined;			    // wherever it was seen
	uint64_t self, total;
	uint64_t self_samples, total_samples;
};

// Node 0 is the root, which stands for all samples. Parents come before their children.
struct calltree {
	VEC(struct call_node);
	struct table table;
	bool is_by_name;
	bool has_command_level; // just below the root
};

struct calltree_shape {
	uint32_t event_type;
	// Labels are names, so functions that share one are one node. The level below the root is
	// then the command names, if the input has any.
	bool is_by_name;
	// The tree grows from the sampled function out to its callers.
	bool is_inverted;
	// If not NULL, says for each function whether the tree starts at it: at the outermost one
	// of each stack, or the innermost if inverted. Stacks that have none are left out.
	const bool *starts;
};

enum calltree_order {
	ORDER_BY_NAME,
	ORDER_BY_TOTAL, // falling, and then by name
};

// `tree` starts zeroed; free it even after a failure. False if memory ran out.
bool calltree_build(struct calltree *tree, const struct profile *profile,
		    const struct calltree_shape *shape, enum calltree_order order) MUST_CHECK;
void calltree_free(struct calltree *tree);

// The node after `node` depth first, leaving out its children unless `descend`; NONE at the end.
static inline uint32_t calltree_next(const struct calltree *tree, uint32_t node, bool descend)
{
	if (descend && tree->at[node].first_child != NONE)
		return tree->at[node].first_child;
	while (node != NONE && tree->at[node].next_sibling == NONE)
		node = tree->at[node].parent;
	return node == NONE ? NONE : tree->at[node].next_sibling;
}

// Not for the root.
static inline const char *calltree_name(const struct calltree *tree, const struct profile *profile,
					uint32_t node)
{
	uint32_t label = tree->at[node].label;
	return tree->is_by_name ? profile_string(profile, label)
				: function_name(&profile->names, label);
}
