// Opening recordings, whatever they come from.
#include <unistd.h>

#include "api/api.h"
#include "pt/bundle/bundle.h"
#include "record/live.h"
#include "runtime/runtime.h"
#include "source/formats.h"
#include "source/segments/reader.h"

// One thread unwinds the samples of this many busy CPUs. More would only disturb the program.
#define CPUS_PER_THREAD 16

// Makes a recording with no inputs. `threads` is the default for that option.
static struct unspool_error *start(const struct unspool_open_opts *opts, uint64_t threads,
				   struct unspool_recording **out)
{
	struct unspool_open_opts options;
	*out = NULL;
	TRY(COPY_FLAGGED_OPTIONS(&options, opts, OPEN_FLAGS));
	options.threads = options.threads ? options.threads : threads;
	TRY_ALLOC(*out = NEW(struct unspool_recording));
	return engine_init(&(*out)->engine, &options);
}

static struct unspool_error *hand_over(struct unspool_error *error, struct unspool_recording **out)
{
	error = error_for_caller(error);
	if (error) {
		unspool_close(*out);
		*out = NULL;
	}
	return error;
}

static struct unspool_error *check_can_add(const struct engine *engine)
{
	return engine_check_unused(engine) ?: engine_check_cancelled(engine);
}

static struct unspool_error *add_file(struct engine *engine, const char *path)
{
	struct input *input;
	TRY(check_can_add(engine));
	TRY(segments_open(path, &engine->filter.wall, &engine->notifier, &input));
	if (!input)
		TRY(input_open(path, &engine->notifier, &input));
	return engine_add_input(engine, input);
}

struct unspool_error *unspool_open(const char *path, const struct unspool_open_opts *opts,
				   struct unspool_recording **out)
{
	return hand_over(start(opts, 0, out) ?: add_file(&(*out)->engine, path), out);
}

struct unspool_error *unspool_create(const struct unspool_open_opts *opts,
				     struct unspool_recording **out)
{
	return hand_over(start(opts, 0, out), out);
}

static struct unspool_error *add_bundle(struct engine *engine,
					const struct unspool_trace_files *files)
{
	struct unspool_trace_files named;
	struct input *input;
	TRY(COPY_OPTIONS(&named, files));
	TRY(bundle_open(&named, &engine->notifier, &input));
	return engine_add_input(engine, input);
}

struct unspool_error *unspool_open_trace(const struct unspool_trace_files *files,
					 const struct unspool_open_opts *opts,
					 struct unspool_recording **out)
{
	return hand_over(start(opts, 0, out) ?: add_bundle(&(*out)->engine, files), out);
}

static struct unspool_error *add_live_input(struct unspool_recording *recording,
					    const struct unspool_live_opts *opts)
{
	struct unspool_live_opts options;
	struct input *input;
	TRY(COPY_FLAGGED_OPTIONS(&options, opts, FLAGS_UP_TO(UNSPOOL_LIVE_CHILDREN)));
	TRY(live_open(&options, &recording->engine.notifier, &input));
	input->reads_runtimes = !(options.flags & UNSPOOL_LIVE_NO_RUNTIMES);
	const char *const *variables =
		input->reads_runtimes ? runtimes_launch_variables(input) : NULL;
	input->has_launch_variables = variables && live_offer_environment(input, variables);
	recording->live = input;
	return engine_add_input(&recording->engine, input);
}

struct unspool_error *unspool_open_live(const struct unspool_live_opts *opts,
					const struct unspool_open_opts *open_opts,
					struct unspool_recording **out)
{
	uint64_t threads = 1 + MAX(sysconf(_SC_NPROCESSORS_ONLN), 0) / CPUS_PER_THREAD;
	return hand_over(start(open_opts, threads, out) ?: add_live_input(*out, opts), out);
}

struct unspool_error *unspool_add(struct unspool_recording *recording, const char *path)
{
	struct engine *engine = &recording->engine;
	struct ticker before = engine_enter(engine);
	return engine_leave(engine, before, add_file(engine, path));
}

struct unspool_error *unspool_add_fd(struct unspool_recording *recording, int fd, const char *name)
{
	struct engine *engine = &recording->engine;
	struct input *input = NULL;
	struct ticker before = engine_enter(engine);
	struct unspool_error *error =
		check_can_add(engine)
			?: input_open_descriptor(fd, name ? name : "the descriptor",
						 &engine->notifier, &input);
	return engine_leave(engine, before, error ?: engine_add_input(engine, input));
}

struct unspool_error *unspool_add_memory(struct unspool_recording *recording, const void *data,
					 size_t size, const char *name)
{
	struct engine *engine = &recording->engine;
	struct input *input = NULL;
	struct ticker before = engine_enter(engine);
	struct unspool_error *error =
		check_can_add(engine)
			?: input_open_memory((struct bytes){ data, size },
					     name ? name : "the buffer", &engine->notifier, &input);
	return engine_leave(engine, before, error ?: engine_add_input(engine, input));
}

void unspool_cancel(struct unspool_recording *recording)
{
	recording->engine.is_cancelled = true;
	unspool_stop(recording);
}

void unspool_close(struct unspool_recording *recording)
{
	if (!recording)
		return;
	outputs_free(recording);
	vec_for_each(profile, &recording->profiles)
		profile_release(*profile);
	vec_free(&recording->profiles);
	vec_free(&recording->build_ids);
	arena_free(&recording->arena);
	engine_free(&recording->engine);
	free(recording);
	memory_take_failure(); // It is no concern of the next call.
}
