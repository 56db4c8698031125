// The processes that a live recording has met, and the labels that their samples get.
#pragma once

#include "model/input.h"

struct member {
	int32_t pid;
	bool is_known;			     // Its maps have been told, or those of its parent.
	uint64_t exit_time;		     // This is its first thread's, or 0.
	const struct sample_detail *labeled; // This is NULL if its samples have no labels.
};

// A zeroed one is empty.
struct members {
	VEC(struct member);
	struct table table;
	uint64_t swept_at;
	VEC(const struct sample_detail *) details; // There is one for each container.
};

// These return false if memory ran out.

// Takes in a process whose maps are read from /proc.
bool members_add(struct members *members, struct input *input, int32_t pid) MUST_CHECK;
// Follows an event, and labels it if it is a sample.
bool members_follow(struct members *members, struct input *input, struct event *event) MUST_CHECK;
// False for one that has come from elsewhere, as by a move into the recorded cgroup.
bool members_know(const struct members *members, int32_t pid);
void members_free(struct members *members);
