// Gives the sample of a tracepoint a label for each of its fields, so that it can be sorted by
// them.
#include "base/limits.h"
#include "source/tracepoint/tracepoints.h"
#include "transform/transforms.h"

struct field_labeler {
	struct transform transform;
	struct tracepoints *tracepoints; // This is NULL until the first such sample.
	struct field_labels labels;
	struct strings values;
};

static struct unspool_error *add_labels(struct field_labeler *labeler, uint64_t id,
					struct sample *sample)
{
	struct transform_host *host = labeler->transform.host;
	struct sample_detail detail =
		sample->detail ? *sample->detail : (struct sample_detail){ 0 };
	if (!labeler->tracepoints)
		TRY(tracepoints_new(host->input->tracing_data, NULL, NULL, &labeler->tracepoints));
	labeler->labels.count = 0;
	for (uint32_t i = 0; i < detail.label_count; i++)
		TRY_ALLOC(vec_push(&labeler->labels, detail.labels[i]));
	TRY_ALLOC(tracepoints_label(labeler->tracepoints, id, sample->raw, &labeler->values,
				    &labeler->labels));
	for (size_t i = detail.label_count; i < labeler->labels.count; i++)
		labeler->labels.at[i].is_field = true;
	detail.label_count = MIN(labeler->labels.count, LIMIT_LABELS);
	struct arena *arena = host->arena_of_event(host);
	TRY_ALLOC(detail.labels = (void *)arena_copy(arena, labeler->labels.at,
						     detail.label_count * sizeof(struct label)));
	TRY_ALLOC(sample->detail = (void *)arena_copy(arena, &detail, sizeof detail));
	return NULL;
}

static struct unspool_error *apply(struct transform *transform, struct event *event)
{
	if (event->kind == EVENT_SAMPLE && event->sample.raw.size) {
		const struct event_type *event_type =
			&transform->host->input->event_types.at[event->sample.event_type];
		if (event_type->raw_kind == RAW_TRACEPOINT)
			TRY(add_labels(container_of(transform, struct field_labeler, transform),
				       event_type->tracepoint, &event->sample));
	}
	return transform_pass(transform, event);
}

static void release(struct transform *transform)
{
	struct field_labeler *labeler = container_of(transform, struct field_labeler, transform);
	tracepoints_free(labeler->tracepoints);
	vec_free(&labeler->labels);
	strings_free(&labeler->values);
}

struct unspool_error *field_labeler_new(const struct transform_host *host, struct transform **out)
{
	if (!(host->read->needs & NEED_FIELDS))
		return NULL;
	struct field_labeler *labeler = NEW(struct field_labeler);
	TRY_ALLOC(labeler);
	labeler->transform = (struct transform){ true, .allows_repeats = true, .apply = apply,
						 .release = release };
	*out = &labeler->transform;
	return NULL;
}
