// Holding a read to the budgets of its inputs. Reading that passes one ends there, and what was
// read is kept. An output that passes one fails.
#include "model/budget.h"

#include <errno.h>

#include "base/work.h"
#include "engine/pipeline.h"

// Outputs compare or measure the names that they go over, and look each call up in a table once.
#define COST_OF_FIRST_VISIT 8
#define NAME_BYTES_PER_STEP 128

static uint64_t count_kept(const struct pipeline *pipeline)
{
	const struct profile *profile = pipeline->engine->profile;
	const struct system *system = pipeline->system;
	uint64_t text = profile->names.strings.bytes + system->modules->strings.bytes +
			pipeline->input->strings.bytes;
	return profile->stacks.nodes.count + profile->labels.count + system->spaces.node_count +
	       COST_OF_AGGREGATE * (uint64_t)profile->aggregates.count +
	       COST_OF_THREAD * (uint64_t)(system->threads.count + profile->tasks.count) +
	       COST_OF_FRAME * (uint64_t)profile->stacks.frames.count +
	       COST_OF_MODULE * (uint64_t)system->modules->all.count + text / TEXT_PER_STACK;
}

void pipeline_start_budget(struct pipeline *pipeline)
{
	pipeline->spent.kept_before = count_kept(pipeline);
	pipeline->engine->inputs_begun++;
	work_take();
}

// Outputs are of all inputs together.
static uint64_t budget_of_all(const struct engine *engine, enum budget_kind kind)
{
	uint64_t size = 0;
	vec_for_each(input, &engine->inputs) {
		if (!(*input)->stream.stored_size)
			return UINT64_MAX;
		size = saturating_add(size, (*input)->stream.stored_size);
	}
	return budget_for_size(kind, size);
}

static const struct input *last_read(const struct engine *engine)
{
	return engine->inputs.at[engine->inputs_begun - 1];
}

static void cut_if_past(struct pipeline *pipeline, enum budget_kind kind, uint64_t amount)
{
	struct input *input = pipeline->input;
	if (pipeline->spent.is_cut || amount <= budget_of(input, kind))
		return;
	pipeline->spent.is_cut = true;
	budget_cut(input, kind, input->name, input->bytes_done);
}

void pipeline_check_budget(struct pipeline *pipeline)
{
	struct spending *spent = &pipeline->spent;
	spent->steps += work_take();
	if (spent->has_dropped_samples)
		cut_if_past(pipeline, BUDGET_STEPS, UINT64_MAX);
	if (!pipeline->is_read) {
		uint64_t kept = count_kept(pipeline);
		cut_if_past(pipeline, BUDGET_STEPS, spent->steps);
		cut_if_past(pipeline, BUDGET_RECORDS, spent->events);
		cut_if_past(pipeline, BUDGET_KEPT, kept - MIN(kept, spent->kept_before));
	}
	// That of a pipe grows as it is read.
	spent->max_steps = budget_of(pipeline->input, BUDGET_STEPS);
	struct engine *engine = pipeline->engine;
	if (engine->max_output != UINT64_MAX)
		engine->max_output = budget_of_all(engine, BUDGET_OUTPUT);
}

static uint64_t steps_of_frame(const struct names *names, const uint32_t *of_functions,
			       struct frame_names frame)
{
	uint64_t steps = 0;
	for (uint32_t i = frame.first; i < frame.first + frame.count; i++)
		steps += of_functions[names->locations.at[i].function];
	return steps;
}

struct unspool_error *engine_check_inlined_calls(const struct engine *engine)
{
	const struct profile *profile = engine->profile;
	const struct names *names = &profile->names;
	uint64_t limit = budget_of_all(engine, BUDGET_STEPS), steps = 0;
	if (limit == UINT64_MAX)
		return NULL;
	AUTO_FREE uint32_t *of_functions = NEW_ARRAY(uint32_t, names->functions.count);
	AUTO_FREE uint64_t *of_stacks = NEW_ARRAY(uint64_t, profile->stacks.nodes.count);
	TRY_ALLOC(of_functions && of_stacks);
	for (uint32_t i = 0; i < names->functions.count; i++)
		of_functions[i] = 1 + strlen(function_name(names, i)) / NAME_BYTES_PER_STEP;
	for (uint32_t i = 0; i < profile->stacks.nodes.count && steps / 2 <= limit; i++) {
		uint32_t parent = profile->stacks.nodes.at[i].parent;
		uint64_t own = steps_of_frame(names, of_functions, profile_names_of(profile, i));
		of_stacks[i] = own + (parent == NONE ? 0 : of_stacks[parent]);
		steps += COST_OF_FIRST_VISIT * own;
	}
	vec_for_each(aggregate, &profile->aggregates)
		steps = saturating_add(steps, of_stacks[aggregate->key.stack]);
	// The frames themselves may have taken all of the budget, and are to be shown even so.
	return steps / 2 > limit ? budget_refusal(last_read(engine), BUDGET_STEPS, limit) : NULL;
}

void engine_limit_tables(const struct engine *engine)
{
	memory_limit_growth(budget_of_all(engine, BUDGET_TABLE));
}

struct unspool_error *engine_end_table_limit(const struct engine *engine,
					     struct unspool_error *error)
{
	memory_limit_growth(0);
	if (memory_failure() != EFBIG)
		return error;
	memory_take_failure();
	unspool_error_free(error);
	return budget_refusal(last_read(engine), BUDGET_TABLE, budget_of_all(engine, BUDGET_TABLE));
}

struct unspool_error *engine_explain_output(const struct engine *engine, const struct text *out,
					    struct unspool_error *error)
{
	if (!error || !out->is_past_limit)
		return error;
	unspool_error_free(error);
	return budget_refusal(last_read(engine), BUDGET_OUTPUT, engine->max_output);
}
