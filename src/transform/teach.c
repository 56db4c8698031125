// Tells a recorder that can learn them the steps up each dump that it sends: see model/steps.h.
#include "machine/system.h"
#include "transform/transforms.h"
#include "unwind/unwind.h"

struct teacher {
	struct transform transform;
	struct unwinder *unwinder;
};

static struct unspool_error *apply(struct transform *transform, struct event *event)
{
	const struct transform_host *host = transform->host;
	const struct sample *sample = &event->sample;
	// A sample that brings its own address space is an earlier one, which comes once more.
	bool has_fresh_dump = event->kind == EVENT_SAMPLE && sample->stack.size &&
			      !(sample->detail && sample->detail->space);
	const struct process *process =
		has_fresh_dump ? system_find_process(host->system, event->machine, event->pid)
			       : NULL;
	if (process) {
		struct stack_request request = { sample, process->space, .time = event->time };
		unwinder_teach(container_of(transform, struct teacher, transform)->unwinder,
			       &request, host->input->step_learner);
	}
	return transform_pass(transform, event);
}

static void release(struct transform *transform)
{
	unwinder_free(container_of(transform, struct teacher, transform)->unwinder);
}

// Stitching goes by the dumps of whole stacks, so it needs them all.
struct unspool_error *teacher_new(const struct transform_host *host, struct transform **out)
{
	if (!host->input->step_learner || host->read->options->flags & UNSPOOL_STITCH)
		return NULL;
	struct teacher *teacher = NEW(struct teacher);
	if (!teacher || !(teacher->unwinder = unwinder_new(&host->input->origin))) {
		free(teacher);
		return error_no_memory();
	}
	teacher->transform = (struct transform){
		.sees_samples = true, .allows_repeats = true, .apply = apply, .release = release
	};
	*out = &teacher->transform;
	return NULL;
}
