// Every wait ends in the same few functions of the scheduler, and a preemption in those of an
// interrupt too. Without them, the innermost frame is the one that asked to wait, or was running.
#include "machine/system.h"
#include "model/event_name.h"
#include "symbolize/kernel_roles.h"
#include "transform/transforms.h"

struct known_role {
	uint64_t offset;
	uint32_t module;
	enum kernel_role role;
};

struct trimmer {
	struct transform transform;
	uint32_t waker_event_type; // This may be NONE.
	VEC(struct known_role) known;
	struct table table;
};

static void release(struct transform *transform)
{
	struct trimmer *trimmer = container_of(transform, struct trimmer, transform);
	vec_free(&trimmer->known);
	table_free(&trimmer->table);
}

static bool sweep(struct transform *transform, uint64_t time)
{
	(void)time;
	release(transform);
	return true;
}

static enum kernel_role role_of(struct trimmer *trimmer, struct module *module,
				const struct frame *frame)
{
	uint64_t hash = hash_mix(frame->offset, frame->module);
	table_for_each_match(index, &trimmer->table, hash) {
		const struct known_role *known = &trimmer->known.at[index];
		if (known->offset == frame->offset && known->module == frame->module)
			return known->role;
	}
	struct known_role fresh = { frame->offset, frame->module,
				    kernel_role_of_frame(module, frame) };
	(void)table_push(&trimmer->table, hash, &trimmer->known, fresh);
	return fresh.role;
}

// A thread that sleeps in a page fault has entered the kernel too, but the frames between tell why.
static size_t count_unwanted(struct trimmer *trimmer, const struct frame *frames, size_t count)
{
	const struct transform_host *host = trimmer->transform.host;
	size_t unwanted = 0, kernel = 0;
	for (; kernel < count; kernel++) {
		struct module *module = host->system->modules->all.at[frames[kernel].module];
		if (!module->is_kernel)
			break;
		enum kernel_role role = role_of(trimmer, module, &frames[kernel]);
		if (role == KERNEL_SCHEDULING || role == KERNEL_INTERRUPT ||
		    (role == KERNEL_ENTRY && unwanted == kernel))
			unwanted = kernel + 1;
	}
	if (host->read->filter->only_user)
		unwanted = kernel;
	return unwanted < count ? unwanted : 0;
}

// The same holds for the functions that wake a thread.
static size_t count_waking(struct trimmer *trimmer, const struct frame *frames, size_t count)
{
	const struct modules *modules = trimmer->transform.host->system->modules;
	size_t unwanted = 0;
	for (size_t i = 0; i + 1 < count && modules->all.at[frames[i].module]->is_kernel; i++) {
		enum kernel_role role =
			role_of(trimmer, modules->all.at[frames[i].module], &frames[i]);
		if (role == KERNEL_INTERRUPT)
			break;
		unwanted = role == KERNEL_WAKING ? i + 1 : unwanted;
	}
	return unwanted;
}

static bool amend(struct transform *transform, const struct event *event,
		  struct unwound_stack *stack)
{
	struct frame_list *frames = stack->frames;
	struct trimmer *trimmer = container_of(transform, struct trimmer, transform);
	const struct sample *sample = &event->sample;
	size_t unwanted = 0;
	if (sample->detail && sample->detail->is_wait)
		unwanted = count_unwanted(trimmer, frames->at + stack->first, stack->count - 1);
	else if (sample->event_type == trimmer->waker_event_type)
		unwanted = count_waking(trimmer, frames->at + stack->first, stack->count - 1);
	size_t count = stack->count - unwanted;
	if (!unwanted)
		return true;
	if (!vec_reserve(frames, count))
		return false;
	memcpy(frames->at + frames->count, frames->at + stack->first + unwanted,
	       count * sizeof *frames->at);
	*stack = (struct unwound_stack){ frames, frames->count, count };
	frames->count += count;
	return true;
}

static bool may_have_waits(const struct transform_host *host)
{
	vec_for_each(name, &host->read->filter->events)
		if (event_name_is_of_waits(*name))
			return true;
	vec_for_each(event_type, &host->input->event_types)
		if (event_name_is_of_waits(event_type->name) ||
		    (event_type->counts_switches &&
		     host->read->needs & (NEED_WAITS | NEED_PARTS_OF_WAITS)))
			return true;
	return false;
}

struct unspool_error *wait_trimmer_new(const struct transform_host *host, struct transform **out)
{
	if (!may_have_waits(host))
		return NULL;
	struct trimmer *trimmer = NEW(struct trimmer);
	TRY_ALLOC(trimmer);
	trimmer->transform = (struct transform){
		.allows_repeats = true, .amend = amend, .sweep = sweep, .release = release
	};
	trimmer->waker_event_type = NONE;
	vec_for_each(event_type, &host->input->event_types)
		if (same_string(event_type->name, WAKERS_EVENT))
			trimmer->waker_event_type = event_type - host->input->event_types.at;
	*out = &trimmer->transform;
	return NULL;
}
