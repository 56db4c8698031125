// What the two layouts of Fuchsia's insntrace_print share. As there, files come one after another,
// times are TSC values, and symbols are not demangled.
#pragma once

#include "sink/trace/trace.h"

// Of the block's instruction `index`.
static inline const char *class_name(const struct block *block, size_t index)
{
	static const char *const names[BRANCH_KIND_COUNT] = {
		[BRANCH_NONE] = "other",	 [BRANCH_PAGING] = "other",
		[BRANCH_JUMP] = "jump",		 [BRANCH_INDIRECT_JUMP] = "jump",
		[BRANCH_CONDITIONAL] = "cjump",	 [BRANCH_CALL] = "call",
		[BRANCH_INDIRECT_CALL] = "call", [BRANCH_RETURN] = "return",
		[BRANCH_FAR_CALL] = "fcall",	 [BRANCH_FAR_RETURN] = "freturn",
		[BRANCH_FAR_JUMP] = "fjump",
	};
	return names[index + 1 == block->count ? block_class(block) : BRANCH_NONE];
}

static inline char space_of(const struct block *block)
{
	return block->routine->module->is_kernel ? 'K' : 'U';
}
