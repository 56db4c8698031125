// Completes stacks that the dump size cut short, from earlier whole stacks of the same thread.
//
// A frame is known by its thread, stack pointer and return address. A cut stack is completed if its
// outermost frames are known, and only one chain of callers has ever been seen above them.
#include "profile/stacks.h"
#include "transform/transforms.h"
#include "unwind/unwind.h"

// How many of its outermost frames a cut stack has to share with a whole one.
#define MIN_OVERLAP 2
// Past this many frames, some 50 MB, all are forgotten and learnt anew.
#define MAX_KNOWN_FRAMES (1 << 20)

struct known_frame {
	struct frame frame;
	uint64_t sp;
	int32_t tid;
	uint32_t caller : 31; // its index plus one; 0 at the entry point
	uint32_t has_other_callers : 1;
};

struct stitcher {
	struct transform transform;
	VEC(struct known_frame) known;
	struct table table;
};

// The frames of one sample, innermost first and without the marker.
struct sampled_stack {
	const struct frame *frames;
	size_t count;
	uint64_t dump_start;
	int32_t tid;
};

static void forget_all(struct transform *transform)
{
	struct stitcher *stitcher = container_of(transform, struct stitcher, transform);
	vec_free(&stitcher->known);
	table_free(&stitcher->table);
	stitcher->table = (struct table){ 0 };
}

static bool sweep(struct transform *transform, uint64_t time)
{
	(void)time;
	forget_all(transform);
	return true;
}

// The sampled instruction and the kernel's frames are no place for a joint.
static bool is_unwound(const struct frame *frame)
{
	return frame->stack_offset && frame->stack_offset != MAX_STACK_OFFSET;
}

static struct known_frame key_of(const struct sampled_stack *stack, size_t index)
{
	const struct frame *frame = &stack->frames[index];
	return (struct known_frame){ *frame, stack->dump_start + frame->stack_offset, stack->tid };
}

static uint64_t hash_of(const struct known_frame *key)
{
	return hash_mix(hash_mix(key->tid, key->sp), key->frame.address);
}

static uint32_t find(const struct stitcher *stitcher, const struct known_frame *key)
{
	table_for_each_match(index, &stitcher->table, hash_of(key)) {
		const struct known_frame *known = &stitcher->known.at[index];
		if (known->sp == key->sp && known->tid == key->tid &&
		    known->frame.address == key->frame.address &&
		    known->frame.offset == key->frame.offset &&
		    known->frame.module == key->frame.module &&
		    known->frame.flags == key->frame.flags)
			return index;
	}
	return NONE;
}

static bool learn(struct stitcher *stitcher, const struct sampled_stack *stack)
{
	if (stitcher->known.count > MAX_KNOWN_FRAMES)
		forget_all(&stitcher->transform);
	uint32_t caller = 0;
	for (size_t i = stack->count; i-- && is_unwound(&stack->frames[i]);) {
		struct known_frame key = key_of(stack, i);
		key.caller = caller;
		uint32_t index = find(stitcher, &key);
		if (index == NONE)
			index = table_push(&stitcher->table, hash_of(&key), &stitcher->known, key);
		if (index == NONE)
			return false;
		stitcher->known.at[index].has_other_callers |=
			stitcher->known.at[index].caller != caller;
		caller = index + 1;
	}
	return true;
}

static const struct known_frame *caller_of(const struct stitcher *stitcher,
					   const struct known_frame *frame)
{
	return frame->caller ? &stitcher->known.at[frame->caller - 1] : NULL;
}

// The known frame that is the stack's outermost; NULL unless its callers are beyond doubt.
static const struct known_frame *find_joint(const struct stitcher *stitcher,
					    const struct sampled_stack *stack)
{
	if (stack->count < MIN_OVERLAP)
		return NULL;
	uint32_t index = NONE;
	for (size_t i = stack->count - MIN_OVERLAP; i < stack->count; i++) {
		struct known_frame key = key_of(stack, i);
		if (!is_unwound(&key.frame) || (index = find(stitcher, &key)) == NONE)
			return NULL;
	}
	const struct known_frame *joint = &stitcher->known.at[index];
	for (const struct known_frame *above = joint; above; above = caller_of(stitcher, above))
		if (above->has_other_callers)
			return NULL;
	return joint;
}

// The longer stack goes at the end of the list.
static bool complete(const struct stitcher *stitcher, const struct known_frame *joint,
		     struct unwound_stack *stack)
{
	struct frame_list *frames = stack->frames;
	size_t first = frames->count, own = stack->count - 1;
	bool is_done = vec_reserve(frames, own);
	for (size_t i = 0; is_done && i < own; i++)
		frames->at[frames->count++] = frames->at[stack->first + i];
	is_done = is_done && vec_push(frames, marker_frame(MARKER_STITCHED));
	while (is_done && (joint = caller_of(stitcher, joint)))
		is_done = vec_push(frames, joint->frame);
	if (!is_done || !vec_push(frames, marker_frame(END_ENTRY)))
		return false;
	*stack = (struct unwound_stack){ frames, first, frames->count - first };
	return true;
}

static bool amend(struct transform *transform, const struct event *event,
		  struct unwound_stack *unwound)
{
	struct stitcher *stitcher = container_of(transform, struct stitcher, transform);
	if (event->tid == -1)
		return true;
	struct sampled_stack stack = {
		.frames = unwound->frames->at + unwound->first,
		.count = unwound->count - 1,
		.dump_start = sample_user_sp(&event->sample, transform->host->input->origin.arch),
		.tid = event->tid,
	};
	enum stack_end end = stack.frames[stack.count].offset;
	if (end == END_ENTRY)
		return learn(stitcher, &stack);
	const struct known_frame *joint =
		end == END_DUMP_TOO_SMALL ? find_joint(stitcher, &stack) : NULL;
	return !joint || complete(stitcher, joint, unwound);
}

struct unspool_error *stitcher_new(const struct transform_host *host, struct transform **out)
{
	if (!(host->read->options->flags & UNSPOOL_STITCH))
		return NULL;
	if (host->input->origin.has_resolved_stacks) {
		notify_warning(
			host->read->notifier,
			"%s: has finished stacks, and no dumps to stitch by; give --stitch to "
			"`unspool pack` or `unspool record`",
			host->input->name);
		return NULL;
	}
	struct stitcher *stitcher = NEW(struct stitcher);
	TRY_ALLOC(stitcher);
	stitcher->transform =
		(struct transform){ .amend = amend, .sweep = sweep, .release = forget_all };
	*out = &stitcher->transform;
	return NULL;
}
