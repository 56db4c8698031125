// The modules that a pipeline's frames are in: making them, warming them up and letting them go.
#include "base/limits.h"
#include "base/sorted.h"
#include "engine/pipeline.h"
#include "machine/module/held.h"
#include "symbolize/symbolize.h"

static bool make_room_for_ids(struct pipeline *pipeline, size_t count)
{
	if (count <= pipeline->module_room)
		return true;
	uint32_t *ids = arena_zeroed(&pipeline->arena, 2 * count, sizeof *ids);
	if (!ids)
		return false;
	for (size_t i = 0; i < pipeline->module_count; i++)
		ids[i] = pipeline->module_ids[i];
	pipeline->module_ids = ids;
	pipeline->module_room = 2 * count;
	return true;
}

bool pipeline_add_table_modules(struct pipeline *pipeline)
{
	const struct name_table *table = &pipeline->input->names;
	AUTO_VEC VEC(struct ranked_module {
		uint64_t rank;
		const struct table_module *module;
	}) order = { 0 };
	for (size_t i = pipeline->module_count; i < table->modules.count; i++)
		if (!vec_push(&order, (struct ranked_module){ table->modules.at[i]->rank,
							      table->modules.at[i] }))
			return false;
	const struct machine *host = system_machine(pipeline->system, MACHINE_HOST);
	if (!host || !vec_sort_by_key(&order) || !make_room_for_ids(pipeline, table->modules.count))
		return false;
	vec_for_each(each, &order) {
		struct module *module =
			modules_for_table(&pipeline->engine->modules, host->kernel, each->module);
		if (!module)
			return false;
		pipeline->module_ids[each->module->number] = module->id;
	}
	pipeline->module_count = table->modules.count;
	return true;
}

void pipeline_note_frames(struct pipeline *pipeline, size_t first_frame)
{
	const struct profile *profile = pipeline->engine->profile;
	for (size_t i = first_frame; i < profile->stacks.frames.count; i++) {
		struct module *module =
			profile_module(profile, profile->stacks.frames.at[i].module);
		if (!module->is_sampled && module->kernel)
			pool_hint(pipeline->engine->pool, module_prepare, module);
		module->is_sampled = true;
		module->sampled_at = pipeline->tick_time;
	}
}

void pipeline_release_binaries(struct pipeline *pipeline)
{
	const struct profile *profile = pipeline->engine->profile;
	if (pipeline->needs & NEED_CODE || !held_find_unused(pipeline->system))
		return;
	struct source_frame sources[LIMIT_INLINE_DEPTH];
	vec_for_each(frame, &profile->stacks.frames) {
		struct module *module = profile_module(profile, frame->module);
		if (!held_is_leaving(module))
			continue;
		struct symbolized symbolized = { .frames = sources };
		symbolize_frame(module, frame->offset, frame->flags, &symbolized);
		symbolize_callee(module, frame->offset, frame->flags, &symbolized);
	}
	matcher_forget_names(&pipeline->engine->matcher);
	held_let_go(&pipeline->engine->modules);
}
