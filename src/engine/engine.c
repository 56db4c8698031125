#include "engine/engine.h"

#include "engine/pipeline.h"

static bool keep_options(struct engine *engine, const struct unspool_open_opts *given)
{
	struct unspool_open_opts *options = &engine->options;
	*options = *given;
	const char **strings[] = {
		&options->pids,		 &options->tids,	 &options->cpus,
		&options->comms,	 &options->thread_names, &options->events,
		&options->dsos,		 &options->time,	 &options->sysroot,
		&options->kallsyms,	 &options->vmlinux,	 &options->guestmount,
		&options->guestkallsyms, &options->guestmodules, &options->guestvmlinux,
		&options->event_names,
	};
	for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
		if (!arena_keep_string(&engine->arena, strings[i]))
			return false;
	const char *const **lists[] = { &options->search, &options->labels, &options->focus,
					&options->ignore, &options->hide };
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		if (!arena_keep_strings(&engine->arena, lists[i]))
			return false;
	return true;
}

static void pass_warning(void *context, const char *message)
{
	struct engine *engine = context;
	if (engine->is_cancelled)
		return; // What a cancel cut short is not damaged.
	for_each_sink(sink, engine, pause)
		sink->pause(sink);
	if (engine->options.warning)
		engine->options.warning(engine->options.context, message);
}

static void pass_progress(void *context, const char *stage, uint64_t done, uint64_t total)
{
	struct engine *engine = context;
	if (engine->options.progress && !(engine->read.needs & NEED_NO_PROGRESS))
		engine->options.progress(engine->options.context, stage, done, total);
}

struct unspool_error *engine_init(struct engine *engine, const struct unspool_open_opts *options)
{
	*engine = (struct engine){ .notifier = { pass_warning, pass_progress, engine } };
	TRY_ALLOC(keep_options(engine, options));
	TRY(filter_parse(&engine->filter, options));
	return modules_init(&engine->modules, &engine->options);
}

void engine_free(struct engine *engine)
{
	pool_free(engine->pool);
	matcher_clear(&engine->matcher);
	vec_free(&engine->weights_of_runs);
	modules_free(&engine->modules);
	vec_for_each(input, &engine->inputs)
		input_close(*input);
	vec_free(&engine->inputs);
	vec_free(&engine->held_profiles);
	filter_free(&engine->filter);
	arena_free(&engine->arena);
}

struct unspool_error *engine_check_unused(const struct engine *engine)
{
	return engine->is_used ? error_new(UNSPOOL_ERROR_USAGE,
					   "the recording has been read already; open it again")
			       : NULL;
}

struct unspool_error *engine_add_input(struct engine *engine, struct input *input)
{
	if (vec_push(&engine->inputs, input))
		return NULL;
	input_close(input);
	return error_no_memory();
}

static struct names naming_for(const struct engine *engine, unsigned needs)
{
	uint64_t flags = needs & NEED_SHOWN_NAMES ? engine->options.flags
						  : UNSPOOL_NO_INLINE | UNSPOOL_NO_DEMANGLE;
	unsigned detail = (flags & UNSPOOL_NO_INLINE ? 0 : DETAIL_INLINES) |
			  (needs & NEED_LINES ? DETAIL_LINES : 0);
	return (struct names){ flags & UNSPOOL_NO_DEMANGLE ? DEMANGLE_NOT : DEMANGLE_SHORT,
			       detail };
}

struct profile *engine_new_profile(const struct engine *engine, unsigned needs)
{
	struct names naming = naming_for(engine, needs);
	struct profile *profile = profile_new(&engine->modules, naming.style, naming.detail);
	if (!profile)
		return NULL;
	profile->modes = filter_modes(&engine->filter);
	if (engine->filter.patterns.kinds & PATTERN_HIDE)
		profile->names.matcher = &engine->matcher;
	return profile;
}

static struct unspool_error *start_profile(struct engine *engine)
{
	unsigned needs = engine->read.needs;
	TRY_ALLOC(engine->profile = engine_new_profile(engine, needs));
	engine->modules.detail = needs & NEED_FULL_SYMBOLS ? DETAIL_INLINES | DETAIL_LINES
							   : engine->profile->names.detail;
	// Patterns are matched with the names that the user knows, whatever the sinks need.
	engine->matcher = (struct frame_matcher){ &engine->filter.patterns, &engine->modules,
						  .names = naming_for(engine, NEED_SHOWN_NAMES) };
	engine->modules.detail |= engine->filter.patterns.count ? engine->matcher.names.detail : 0;
	return NULL;
}

static struct unspool_error *start(struct engine *engine)
{
	TRY_ALLOC(engine->pool = pool_new(MIN(engine->options.threads, UINT32_MAX)));
	engine->read = (struct read){
		&engine->options,
		&engine->filter,
		&engine->notifier,
		engine->pool,
		.inputs = (const struct input *const *)engine->inputs.at,
		.input_count = engine->inputs.count,
		.span = &engine->span,
	};
	for (size_t i = 0; i < engine->sink_count; i++)
		engine->sinks[i]->read = &engine->read;
	for_each_sink(sink, engine, start)
		TRY(sink->start(sink));
	for_each_sink(sink, engine, needs)
		engine->read.needs |= sink->needs;
	for (size_t i = 0; i < engine->sink_count; i++) {
		const struct sink *sink = engine->sinks[i];
		if ((sink->needs || sink->peek) && sink->needs != engine->read.needs)
			engine->read.has_mixed_needs = true;
	}
	return start_profile(engine);
}

static struct unspool_error *run(struct engine *engine)
{
	TRY(start(engine));
	vec_for_each(input, &engine->inputs)
		TRY(pipeline_run(engine, *input));
	TRY(engine_check_wanted_events(engine));
	return engine_flush(engine, 0, true);
}

static void show_downloads(void *context)
{
	struct engine *engine = context;
	finder_show_progress(engine->modules.finder, &engine->notifier);
}

struct ticker engine_enter(struct engine *engine)
{
	return waiting_set_ticker((struct ticker){ show_downloads, engine, &engine->is_cancelled });
}

struct unspool_error *engine_leave(struct engine *engine, struct ticker before,
				   struct unspool_error *error)
{
	waiting_set_ticker(before);
	error = error_for_caller(error);
	if (!error || !engine->is_cancelled)
		return error;
	unspool_error_free(error);
	return error_cancelled();
}

struct unspool_error *engine_run(struct engine *engine, struct sink *const *sinks, size_t count)
{
	TRY(engine_check_unused(engine));
	if (!engine->inputs.count)
		return error_new(UNSPOOL_ERROR_USAGE, "nothing has been added to the recording");
	engine->is_used = true;
	engine->sinks = sinks;
	engine->sink_count = count;
	struct ticker before = engine_enter(engine);
	struct unspool_error *error = engine_leave(engine, before, run(engine));
	notify_progress(&engine->notifier, NULL, 0, 0);
	engine_release_profiles(engine, true);
	profile_release(engine->profile);
	engine->profile = NULL;
	engine->sink_count = 0;
	return error;
}
