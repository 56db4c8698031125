// The engine reads inputs, and feeds what they hold to sinks:
//
//	input -> transforms -> machine -> unwind -> profile -> sinks
//
// It owns all that a profile does not: the options, the threads, the inputs and the modules.
#pragma once

#include <stdatomic.h>

#include "base/waiting.h"
#include "model/sink.h"
#include "model/transform.h"
#include "profile/build.h"
#include "profile/matcher.h"

// It must not move once it has been set up.
struct engine {
	struct unspool_open_opts options; // These have strings of their own.
	struct notifier notifier;	  // This one passes on to the callbacks in the options.
	struct filter filter;
	struct modules modules;
	VEC(struct input *) inputs;
	struct arena arena;
	struct pool *pool;
	bool is_used;
	atomic_bool is_cancelled; // Any thread may set this, and the read then ends with an error.

	// The rest is for as long as it runs.
	struct read read;
	struct sink *const *sinks;
	size_t sink_count;
	struct profile *profile;       // This one is being filled.
	struct frame_matcher matcher;  // It has the frames since that profile was started.
	struct time_span span;	       // This is what that profile covers.
	VEC(uint64_t) weights_of_runs; // So much of each aggregate is in the profile's runs.
	bool has_samples;	       // Some profile so far has had one.
	// Sinks have taken hold of these earlier ones, so their modules have to stay.
	VEC(struct profile *) held_profiles;
	size_t inputs_begun;
	_Atomic uint64_t max_output; // This is the `limit` for the text of an output.
};

// `options` is of our own size. Free the engine even after a failure.
struct unspool_error *engine_init(struct engine *engine, const struct unspool_open_opts *options)
	MUST_CHECK;
// Profiles that are still held must be released first.
void engine_free(struct engine *engine);

// Fails once the engine has run, since inputs can be read only once.
struct unspool_error *engine_check_unused(const struct engine *engine) MUST_CHECK;
// Takes over an input that was opened with the engine's notifier, even if that fails.
struct unspool_error *engine_add_input(struct engine *engine, struct input *input) MUST_CHECK;
// Reads all inputs, one after another, to their ends.
struct unspool_error *engine_run(struct engine *engine, struct sink *const *sinks, size_t count)
	MUST_CHECK;

// From here to engine_leave(), the calling thread's long work shows progress and can be cancelled.
struct ticker engine_enter(struct engine *engine);
// Gives the error for the caller, which says so if the work failed because it was cancelled.
struct unspool_error *engine_leave(struct engine *engine, struct ticker before,
				   struct unspool_error *error) MUST_CHECK;

static inline MUST_CHECK struct unspool_error *engine_check_cancelled(const struct engine *engine)
{
	return atomic_load_explicit(&engine->is_cancelled, memory_order_relaxed) ? error_cancelled()
										 : NULL;
}

// The rest is for the engine's own files.

// `sink` goes over those that have the call.
#define for_each_sink(sink, engine, call)                                       \
	for (struct sink *const *sink##_at = (engine)->sinks, *sink;            \
	     sink##_at && sink##_at < (engine)->sinks + (engine)->sink_count && \
	     (sink = *sink##_at);                                               \
	     sink##_at++)                                                       \
		if (sink->call)

// Makes an empty profile that is named as these `enum needs` ask. NULL if memory ran out.
struct profile *engine_new_profile(const struct engine *engine, unsigned needs);

// budget.c

// Refuses a named profile that is too large to go over, with its inlined calls and their names.
struct unspool_error *engine_check_inlined_calls(const struct engine *engine) MUST_CHECK;
// These go around the work of an output, whose error the second passes on or explains.
void engine_limit_tables(const struct engine *engine);
struct unspool_error *engine_end_table_limit(const struct engine *engine,
					     struct unspool_error *error) MUST_CHECK;
// Likewise passes on the error of an output that wrote to `out`.
struct unspool_error *engine_explain_output(const struct engine *engine, const struct text *out,
					    struct unspool_error *error) MUST_CHECK;

// flush.c

// Seals the profile, gives it to the sinks, and starts an empty one. No sample may be on its way.
struct unspool_error *engine_flush(struct engine *engine, uint64_t time, bool is_last) MUST_CHECK;
// Lets go of the held profiles that no sink has any more, or of all.
void engine_release_profiles(struct engine *engine, bool is_last);

// warnings.c

struct unspool_error *engine_check_wanted_events(const struct engine *engine) MUST_CHECK;
// Says what the user should know of the read as a whole.
void engine_warn(const struct engine *engine);
