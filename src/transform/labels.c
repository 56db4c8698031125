// Gives each sample of a live recording the labels that were asked for, and its process's name. A
// label that the sample has already, or that the user gave, stands.
#include "base/limits.h"
#include "machine/system.h"
#include "transform/transforms.h"

static void add_label(struct label *labels, struct sample_detail *detail, struct label label)
{
	for (size_t i = 0; i < detail->label_count; i++)
		if (same_string(labels[i].key, label.key))
			return;
	if (label.value && detail->label_count < LIMIT_LABELS)
		labels[detail->label_count++] = label;
}

static struct unspool_error *add_labels(struct transform_host *host, struct event *event)
{
	struct sample *sample = &event->sample;
	struct sample_detail given = sample->detail ? *sample->detail : (struct sample_detail){ 0 };
	struct arena *arena = host->arena_of_event(host);
	struct sample_detail *detail = (void *)arena_copy(arena, &given, sizeof given);
	struct label *labels = arena_zeroed(
		arena, given.label_count + host->input->labels.count + 1, sizeof *labels);
	TRY_ALLOC(detail && labels);
	for (size_t i = 0; i < given.label_count; i++)
		labels[i] = given.labels[i];
	vec_for_each(label, &host->input->labels)
		add_label(labels, detail, *label);
	const struct process *process =
		system_find_process(host->system, event->machine, event->pid);
	add_label(labels, detail, (struct label){ "process", process ? process->name : NULL });
	detail->labels = labels;
	sample->detail = detail;
	return NULL;
}

static struct unspool_error *apply(struct transform *transform, struct event *event)
{
	if (event->kind == EVENT_SAMPLE)
		TRY(add_labels(transform->host, event));
	return transform_pass(transform, event);
}

struct unspool_error *labeler_new(const struct transform_host *host, struct transform **out)
{
	if (!host->input->labels.count)
		return NULL;
	TRY_ALLOC(*out = NEW(struct transform));
	**out = (struct transform){ .sees_samples = true, .apply = apply };
	return NULL;
}
