// The outputs that wait for a recording's one read, and that read.
#include "api/api.h"
#include "sink/doctor.h"

struct unspool_error *output_new(FILE *stream, struct output **out)
{
	*out = NEW(struct output);
	if (!*out)
		return error_for_caller(error_no_memory());
	**out = (struct output){ .text.sink = stream, .points_to_doctor = true };
	return NULL;
}

static void output_free(struct output *output)
{
	sink_free(output->sink);
	text_free(&output->text);
	free(output);
}

void outputs_free(struct unspool_recording *recording)
{
	vec_for_each(output, &recording->outputs)
		output_free(*output);
	vec_free(&recording->outputs);
}

static struct unspool_error *check_beside(const struct output *one, const struct output *other)
{
	if (one->text.sink && one->text.sink == other->text.sink)
		return error_new(UNSPOOL_ERROR_USAGE,
				 "each output of one read needs a stream of its own");
	int32_t pid = one->sink->kept_pid, other_pid = other->sink->kept_pid;
	if (pid && other_pid && pid != other_pid)
		return error_new(UNSPOOL_ERROR_USAGE, "one read can list the maps of one process");
	return NULL;
}

static struct unspool_error *enlist(struct unspool_recording *recording, struct output *output)
{
	TRY(engine_check_unused(&recording->engine));
	vec_for_each(other, &recording->outputs)
		TRY(check_beside(output, *other));
	TRY_ALLOC(vec_push(&recording->outputs, output));
	return NULL;
}

struct unspool_error *output_submit(struct unspool_recording *recording, struct output *output,
				    struct unspool_error *error)
{
	error = error_for_caller(error) ?: error_for_caller(enlist(recording, output));
	if (error)
		output_free(output);
	return error || recording->is_gathering ? error : unspool_run(recording);
}

struct unspool_error *check_not_gathering(const struct unspool_recording *recording,
					  const char *call)
{
	return recording->is_gathering
		       ? error_new(UNSPOOL_ERROR_USAGE,
				   "%s cannot share its read with other outputs", call)
		       : NULL;
}

void unspool_gather(struct unspool_recording *recording)
{
	recording->is_gathering = true;
}

static struct unspool_error *finish(struct output *output)
{
	sink_free(output->sink); // It may have a thread that still writes.
	output->sink = NULL;
	if (output->wanted_packed) {
		output->packed.size = MIN(output->wanted_packed->size, sizeof output->packed);
		memcpy(output->wanted_packed, &output->packed, output->packed.size);
	}
	return output->text.sink ? text_flush(&output->text) : NULL;
}

static struct unspool_error *run(struct unspool_recording *recording)
{
	struct sink hint = doctor_hint_sink;
	AUTO_VEC VEC(struct sink *) sinks = { 0 };
	bool has_hint = false;
	if (!recording->outputs.count)
		return error_new(UNSPOOL_ERROR_USAGE, "no output has been gathered");
	TRY_ALLOC(vec_push(&sinks, &hint));
	vec_for_each(output, &recording->outputs) {
		has_hint |= (*output)->points_to_doctor;
		(*output)->text.limit = &recording->engine.max_output;
		TRY_ALLOC(vec_push(&sinks, (*output)->sink));
	}
	TRY(engine_run(&recording->engine, sinks.at + !has_hint, sinks.count - !has_hint));
	vec_for_each(output, &recording->outputs)
		TRY(finish(*output));
	return NULL;
}

struct unspool_error *unspool_run(struct unspool_recording *recording)
{
	TRY(engine_check_unused(&recording->engine));
	struct unspool_error *error = run(recording);
	vec_for_each(output, &recording->outputs) {
		sink_free((*output)->sink); // It may have a thread that still writes.
		(*output)->sink = NULL;
		error = engine_explain_output(&recording->engine, &(*output)->text, error);
	}
	outputs_free(recording);
	recording->is_gathering = false;
	return error_for_caller(error);
}
