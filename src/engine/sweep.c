// Keeping a live recording small: after a flush, what nothing refers to any more is freed.
#include "machine/sweep.h"

#include "base/clock.h"
#include "engine/pipeline.h"
#include "machine/module/held.h"

// Each sweep empties the unwinders' caches, so there is none at most ticks.
#define MIN_SWEEP_INTERVAL (NS_PER_SECOND * 9 / 10)
#define MIN_SHRINK_INTERVAL (50 * NS_PER_SECOND)
// Debug information is slow to load again, and at a low rate samples of a binary are far apart.
#define MAX_IDLE_TIME_OF_TABLES (100 * NS_PER_SECOND)

static bool is_forbidden(const struct pipeline *pipeline)
{
	for (const struct transform *each = pipeline->head.next; each; each = each->next)
		if (each->forbids_sweeps)
			return true;
	return false;
}

static bool sweep_transforms(const struct pipeline *pipeline)
{
	for (struct transform *each = pipeline->head.next; each; each = each->next)
		if (each->sweep && !each->sweep(each, pipeline->tick_time))
			return false;
	return true;
}

// If the name table has been emptied, its modules stay only for the profiles that have them.
static void keep_table_modules(struct pipeline *pipeline)
{
	bool is_emptied = !pipeline->input->names.modules.count;
	for (size_t i = 0; i < pipeline->module_count; i++) {
		struct module *module = pipeline->engine->modules.all.at[pipeline->module_ids[i]];
		if (is_emptied)
			module->table = NULL;
		else
			module_keep(module);
	}
	pipeline->module_count = is_emptied ? 0 : pipeline->module_count;
}

static void keep_modules_of_profiles(const struct engine *engine)
{
	vec_for_each(profile, &engine->held_profiles)
		vec_for_each(frame, &(*profile)->stacks.frames)
			module_keep(profile_module(*profile, frame->module));
}

static void shrink_if_due(struct pipeline *pipeline)
{
	uint64_t now = pipeline->tick_time;
	if (now < pipeline->shrunk_at + MIN_SHRINK_INTERVAL)
		return;
	pipeline->shrunk_at = now;
	held_forget_idle_tables(&pipeline->engine->modules,
				now - MIN(now, MAX_IDLE_TIME_OF_TABLES));
}

bool pipeline_sweep(struct pipeline *pipeline)
{
	struct engine *engine = pipeline->engine;
	if (pipeline->tick_time < pipeline->swept_at + MIN_SWEEP_INTERVAL || is_forbidden(pipeline))
		return true;
	pipeline->swept_at = pipeline->tick_time;
	pool_end_hints(engine->pool);
	system_forget_the_gone(pipeline->system, pipeline->tick_time);
	if (!sweep_transforms(pipeline))
		return false;
	keep_table_modules(pipeline);
	keep_modules_of_profiles(engine);
	for (unsigned i = 0; i < pool_threads(engine->pool); i++)
		unwinder_forget(pipeline->unwinders[i]);
	unwinder_forget(pipeline->own_unwinder);
	shared_rules_forget(pipeline->shared_rules);
	if (!system_sweep(pipeline->system))
		return false;
	shrink_if_due(pipeline);
	finder_warn(engine->modules.finder, &engine->notifier);
	finder_limit_notes(engine->modules.finder);
	memory_give_back();
	return true;
}
