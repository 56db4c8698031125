// Frames as the caller sees them, in samples and in profiles alike.
#include "api/api.h"
#include "machine/module/linked.h"

bool recording_hold(struct unspool_recording *recording, const struct profile *profile)
{
	vec_for_each(held, &recording->profiles)
		if (*held == profile)
			return true;
	return vec_push(&recording->profiles, profile) && profile_hold(profile);
}

static const char *build_id_of(struct unspool_recording *recording, struct module *module)
{
	while (recording->build_ids.count <= module->id)
		if (!vec_push(&recording->build_ids, NULL))
			return NULL;
	const char **hex = &recording->build_ids.at[module->id];
	if (!*hex)
		*hex = arena_copy_string(&recording->arena,
					 build_id_text(module_build_id(module)).hex);
	return *hex && **hex ? *hex : NULL;
}

struct unspool_frame public_frame(struct unspool_recording *recording,
				  const struct profile *profile, const struct location *location,
				  const struct frame *frame)
{
	const struct names *names = &profile->names;
	uint32_t flags = names->functions.at[location->function].flags;
	return (struct unspool_frame){
		.name = function_bare_name(names, location->function),
		.module = function_path(names, location->function),
		.file = location->file,
		.address = frame->address,
		.offset = frame->flags & FRAME_SYMBOLIC ? 0 : frame->offset,
		.line = location->line,
		.flags = (location->is_inlined ? UNSPOOL_FRAME_INLINED : 0) |
			 (flags & FUNCTION_KERNEL ? UNSPOOL_FRAME_KERNEL : 0) |
			 (flags & FUNCTION_JIT ? UNSPOOL_FRAME_JIT : 0) |
			 (flags & FUNCTION_UNNAMED ? UNSPOOL_FRAME_UNNAMED : 0) |
			 (flags & FUNCTION_MARKER ? UNSPOOL_FRAME_MARKER : 0),
		.build_id = build_id_of(recording, profile_module(profile, frame->module)),
	};
}

const char *public_truncation(enum stack_end end)
{
	if (end == END_GAP)
		return "records_lost";
	return stack_end_is_truncated(end) ? stack_end_name(end) : NULL;
}
