#include "engine/release.h"

#include "base/limits.h"
#include "machine/module/held.h"
#include "symbolize/symbolize.h"

void profile_release_binaries(struct profile *profile, struct system *system)
{
	if (profile->plan.needs_code || !held_find_unused(system))
		return;
	struct source_frame sources[LIMIT_INLINE_DEPTH];
	vec_for_each(frame, &profile->stacks.frames) {
		struct module *module = profile->modules.all.at[frame->module];
		if (held_is_leaving(module))
			symbolize_frame(module, frame->offset, frame->flags,
					&(struct symbolized){ .frames = sources });
	}
	held_let_go(&profile->modules);
}
