// Gives the samples of a live recording the frames of their runtimes: see runtime/runtime.h.
#include "runtime/processes.h"
#include "transform/transforms.h"

struct runtime_reader {
	struct transform transform;
	struct runtime_processes *processes;
};

static struct unspool_error *apply(struct transform *transform, struct event *event)
{
	struct runtime_processes *processes =
		container_of(transform, struct runtime_reader, transform)->processes;
	if (event->kind != EVENT_SAMPLE) {
		TRY(transform_pass(transform, event));
		TRY_ALLOC(runtime_processes_follow(processes, event));
		return NULL;
	}
	struct arena *arena;
	TRY(transform->host->make_room(transform->host, &arena));
	struct event resolved = *event;
	TRY_ALLOC(runtime_processes_resolve(processes, &resolved, arena));
	return transform_pass(transform, &resolved);
}

static bool sweep(struct transform *transform, uint64_t time)
{
	return runtime_processes_sweep(
		container_of(transform, struct runtime_reader, transform)->processes, time);
}

static void release(struct transform *transform)
{
	runtime_processes_free(
		container_of(transform, struct runtime_reader, transform)->processes);
}

struct unspool_error *runtime_reader_new(const struct transform_host *host, struct transform **out)
{
	if (!host->input->reads_runtimes || !(host->read->needs & NEED_STACKS))
		return NULL;
	struct runtime_reader *reader = NEW(struct runtime_reader);
	if (!reader || !(reader->processes = runtime_processes_new(host->input, host->system))) {
		free(reader);
		return error_no_memory();
	}
	reader->transform = (struct transform){
		.sees_samples = true,
		.allows_repeats = true,
		.apply = apply,
		.sweep = sweep,
		.release = release,
	};
	*out = &reader->transform;
	return NULL;
}
