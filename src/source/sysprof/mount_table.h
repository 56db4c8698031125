// Linux's two lists of mounts.
#pragma once

#include "base/arena.h"
#include "base/vec.h"

struct mount {
	const char *point, *type, *source;
	const char *root;				   // the part of the device that is mounted
	struct bytes subvolume, upper_layer, lower_layers; // from its options; may be empty
};

struct mounts {
	VEC(struct mount);
	size_t text_size;
	bool is_cut; // there were too many
};

enum mount_list {
	LIST_MOUNTS,	// /proc/mounts, which has no roots
	LIST_MOUNTINFO, // /proc/PID/mountinfo
};

// Replaces what `mounts` holds; the strings go in `arena`. False if memory ran out.
bool mounts_parse(struct mounts *mounts, enum mount_list list, struct bytes text,
		  struct arena *arena) MUST_CHECK;
