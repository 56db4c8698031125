// Gathers an input's hardware trace as it is read. At the end it offers that to the sinks that
// replay traces themselves, and decodes it into samples for the others.
#include "transform/trace/count.h"
#include "transform/transforms.h"

struct trace_decoder {
	struct transform transform;
	struct trace *trace; // This is NULL unless the input has one.
	struct traced_profile traced;
};

static struct unspool_error *add_event_types(struct trace_decoder *decoder)
{
	struct transform *transform = &decoder->transform;
	struct input *input = transform->host->input;
	const struct filter *filter = transform->host->read->filter;
	uint32_t first = input->event_types.count;
	TRY_ALLOC(vec_push(&input->event_types,
			   (struct event_type){ "instructions", .has_stacks = true,
						.noun = "instruction" }) &&
		  vec_push(&input->event_types,
			   (struct event_type){ "calls", .has_stacks = true, .noun = "call" }));
	struct event news;
	event_start(&news, EVENT_NEW_TYPES);
	TRY(transform_pass(transform, &news));
	const struct event_type *added = &input->event_types.at[first];
	decoder->traced.instructions =
		(struct traced_event_type){ first, filter_takes_event_type(filter, added[0].name) };
	// Calls are an event only when they are asked for by name.
	decoder->traced.calls = (struct traced_event_type){
		first + 1, filter->events.count && filter_takes_event_type(filter, added[1].name)
	};
	return NULL;
}

static struct unspool_error *decode(struct trace_decoder *decoder)
{
	const struct read *read = decoder->transform.host->read;
	struct input *input = decoder->trace->input;
	struct traced_profile *traced = &decoder->traced;
	traced->transform = &decoder->transform;
	traced->replay = (struct replay){ .trace = decoder->trace, .pool = read->pool };
	TRY(traced_count(traced));
	input->event_types.at[traced->instructions.index].samples = traced->replay.instructions;
	notify_progress(read->notifier, NULL, 0, 0);
	gap_tally_warn(&traced->replay.gaps, input);
	TRY_ALLOC(!gap_tally_errors(&traced->replay.gaps) ||
		  vec_push(&input->blind_spots, "its trace has gaps"));
	return NULL;
}

static struct unspool_error *finish(struct trace_decoder *decoder)
{
	struct transform_host *host = decoder->transform.host;
	TRY(trace_finish(decoder->trace));
	if (!decoder->trace->is_intel_pt) {
		notify_warning(host->read->notifier,
			       "%s: its hardware trace is not Intel PT, and is left out",
			       host->input->name);
		return NULL;
	}
	TRY(add_event_types(decoder));
	if (!decoder->traced.instructions.is_wanted && !decoder->traced.calls.is_wanted)
		return NULL;
	TRY(host->offer_trace(host, decoder->trace));
	return host->read->needs & NEED_DECODED_TRACES ? decode(decoder) : NULL;
}

static struct unspool_error *apply(struct transform *transform, struct event *event)
{
	struct trace_decoder *decoder = container_of(transform, struct trace_decoder, transform);
	struct transform_host *host = transform->host;
	// How a trace is cut into samples depends on the needs, and cannot be undone afterwards.
	if (decoder->trace && host->read->has_mixed_needs)
		return error_new(UNSPOOL_ERROR_UNSUPPORTED,
				 "%s: its hardware trace is decoded differently for these outputs; "
				 "open it once for each",
				 host->input->name);
	if (event->kind == EVENT_END && decoder->trace)
		TRY(finish(decoder));
	TRY(transform_pass(transform, event));
	// The trace takes each event after the system has.
	return event->kind != EVENT_END && input_has_trace(host->input)
		       ? trace_note(&decoder->trace, host->input, host->system, event)
		       : NULL;
}

static void release(struct transform *transform)
{
	struct trace_decoder *decoder = container_of(transform, struct trace_decoder, transform);
	traced_free(&decoder->traced);
	trace_free(decoder->trace);
}

// A pipe tells only later whether it has a trace, so every input gets one.
struct unspool_error *trace_decoder_new(const struct transform_host *host, struct transform **out)
{
	if (!host->has_trace_sinks && !(host->read->needs & NEED_DECODED_TRACES))
		return NULL;
	struct trace_decoder *decoder = NEW(struct trace_decoder);
	TRY_ALLOC(decoder);
	decoder->transform =
		(struct transform){ .allows_repeats = true, .apply = apply, .release = release };
	*out = &decoder->transform;
	return NULL;
}
