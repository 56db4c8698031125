// Sealing a profile: it gets its names, and a description of what it was made from.
#include "engine/engine.h"
#include "profile/functions.h"
#include "profile/narrow.h"
#include "profile/privacy.h"

static bool describe_source(struct engine *engine, const struct input *input)
{
	AUTO_VEC VEC(struct fact) facts = { 0 };
	vec_for_each(fact, &input->facts) {
		const char *value = profile_shared_fact(engine->profile, &engine->read, fact);
		if (value &&
		    !vec_push(&facts, (struct fact){ fact->key, value, fact->public_value }))
			return false;
	}
	const struct origin *origin = &input->origin;
	struct profile_source source = {
		.name = input->name,
		.format = input->format->name,
		.hostname = origin->hostname,
		.kernel_release = origin->kernel_release,
		.arch = origin->arch,
		.recorder = origin->recorder,
		.has_no_commands = origin->has_no_commands,
		.trust = trust_of_input(input),
		.clock = origin->clock,
		.facts = facts.at,
		.fact_count = facts.count,
	};
	vec_for_each(event_type, &input->event_types)
		source.stack_dump_size = MAX(source.stack_dump_size, event_type->stack_dump_size);
	return profile_add_source(engine->profile, source);
}

// The counters of all inputs are numbered as one list. One that the filters left no reading of may
// be another process's, so it stays nameless.
static bool list_counters(struct engine *engine)
{
	struct profile *profile = engine->profile;
	AUTO_VEC VEC(const struct counter *) all = { 0 };
	vec_for_each(input, &engine->inputs)
		vec_for_each(counter, &(*input)->counters)
			if (!vec_push(&all, counter) ||
			    !vec_push(&profile->counters, (struct counter){ 0 }))
				return false;
	for (size_t i = 0; all.at && i < profile->readings.count; i++) {
		uint32_t counter = profile->readings.at[i].counter;
		profile->counters.at[counter] = *all.at[counter];
	}
	return true;
}

static struct unspool_error *seal(struct engine *engine)
{
	struct profile *profile = engine->profile;
	profile->first_time = engine->span.first;
	profile->last_time = engine->span.last;
	engine->span = (struct time_span){ 0 };
	engine->has_samples |= profile_main_event_type(profile) != NONE;
	TRY_ALLOC(profile_drop_others(profile, &engine->filter) && list_counters(engine));
	vec_for_each(input, &engine->inputs)
		TRY_ALLOC(describe_source(engine, *input));
	TRY_ALLOC(names_update(&profile->names, &profile->stacks, profile->modules, engine->pool) &&
		  functions_tell_apart(profile) && !memory_failure());
	return engine_check_inlined_calls(engine);
}

void engine_release_profiles(struct engine *engine, bool is_last)
{
	size_t kept = 0;
	vec_for_each(profile, &engine->held_profiles) {
		if ((*profile)->holders > 1 && !is_last)
			engine->held_profiles.at[kept++] = *profile;
		else
			profile_release(*profile);
	}
	engine->held_profiles.count = kept;
}

// A profile that the sink takes hold of may live through a sweep.
static struct unspool_error *give_to(struct engine *engine, struct sink *sink,
				     struct profile *profile, bool is_last)
{
	bool was_held = profile->holders > 1;
	engine_limit_tables(engine);
	TRY(engine_end_table_limit(engine, sink->flush(sink, profile, is_last)));
	if (is_last || was_held || profile->holders == 1)
		return NULL;
	TRY_ALLOC(names_detach(&profile->names) && vec_push(&engine->held_profiles, profile));
	profile_hold(profile);
	return NULL;
}

// A sink writes the same beside others as alone, so it must not see what only they asked for. One
// that took samples knows the shared profile's numbers, and keeps to that.
static struct unspool_error *flush_to(struct engine *engine, struct sink *sink, bool is_last)
{
	TRY(engine_check_cancelled(engine));
	if (sink->sample || !(sink->needs & NEED_STACKS) ||
	    !((sink->needs ^ engine->read.needs) & NEEDS_THAT_SHAPE))
		return give_to(engine, sink, engine->profile, is_last);
	struct profile *own = engine_new_profile(engine, sink->needs);
	struct unspool_error *error =
		own && profile_narrow(own, engine->profile, sink->needs, engine->pool)
			? give_to(engine, sink, own, is_last)
			: error_no_memory();
	profile_release(own);
	return error;
}

struct unspool_error *engine_flush(struct engine *engine, uint64_t time, bool is_last)
{
	struct profile *sealed = engine->profile;
	sealed->flush_time = time;
	if (is_last)
		notify_progress(&engine->notifier, "naming", 0, 0);
	TRY(seal(engine));
	if (is_last) {
		notify_progress(&engine->notifier, NULL, 0, 0);
		engine_warn(engine);
	}
	for_each_sink(sink, engine, flush)
		TRY(flush_to(engine, sink, is_last));
	matcher_clear(&engine->matcher);
	engine->profile = is_last ? NULL : profile_new_like(sealed);
	profile_release(sealed);
	engine_release_profiles(engine, false);
	TRY_ALLOC(is_last || engine->profile);
	return NULL;
}
