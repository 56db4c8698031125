// Puts the Python frames that BPF listed in the place of the evaluator's native frames.
//
// Each call of the evaluator runs a group of Python frames, the outermost of which has an anchor.
// From 3.11 that is an address in the evaluator's own native frame. Before, a group is one frame,
// and they are paired by counting. A frame of the evaluator that gets no group stays as it is.
#include "runtime/python/python.h"

struct merger {
	struct runtime_process *process;
	const struct python *python;
	const struct frame_list *native;
	uint64_t stack_start;
	const struct python_frame *listed, *end; // These are left, innermost first.
	bool is_cut;				 // The thread has more frames than were listed.
	size_t unpaired; // When counting, so many of the evaluator's frames are to be passed over.
};

// Returns `merger->end` if the next group has lost its outermost frame.
static const struct python_frame *next_anchored(const struct merger *merger)
{
	const struct python_frame *frame = merger->listed;
	while (frame < merger->end && !frame->anchor)
		frame++;
	return frame;
}

static uint64_t sp_of(const struct merger *merger, size_t index)
{
	return merger->stack_start + merger->native->at[index].stack_offset;
}

// Returns how many of the listed frames the native one runs.
static size_t group_by_anchor(struct merger *merger, size_t index)
{
	const struct frame *native = &merger->native->at[index];
	if (native->module != merger->process->module->id || index + 1 == merger->native->count)
		return 0;
	const struct python_frame *last;
	while ((last = next_anchored(merger)) < merger->end && last->anchor < sp_of(merger, index))
		merger->listed = last + 1;
	if (last < merger->end)
		return last->anchor < sp_of(merger, index + 1) ? last + 1 - merger->listed : 0;
	return merger->is_cut && python_is_evaluator(merger->python, native)
		       ? merger->end - merger->listed
		       : 0;
}

static size_t group_by_count(struct merger *merger, size_t index)
{
	if (merger->listed == merger->end ||
	    !python_is_evaluator(merger->python, &merger->native->at[index]))
		return 0;
	if (!merger->unpaired)
		return 1;
	merger->unpaired--;
	return 0;
}

// The counts have to agree, except that the evaluator may have been interrupted before it linked
// its frame in, or after it took it out. Without both ends of the stack, that cannot be told.
static bool prepare_counting(struct merger *merger, enum stack_end end)
{
	size_t evaluators = 0, listed = merger->end - merger->listed;
	bool is_interrupted = false;
	vec_for_each(frame, merger->native) {
		if (!python_is_evaluator(merger->python, frame))
			continue;
		is_interrupted |= !evaluators && !(frame->flags & FRAME_RETURN);
		evaluators++;
	}
	merger->unpaired = evaluators - listed;
	return end == END_ENTRY && !merger->is_cut && merger->unpaired <= is_interrupted;
}

// A process may have turned on trampolines itself, and no function should be there twice.
static bool is_spare_trampoline(const struct frame *frame, bool follows_group)
{
	return follows_group && frame->flags & FRAME_SYMBOLIC;
}

static bool add_group(struct merger *merger, size_t count, const struct frame *evaluator,
		      struct frame_list *merged)
{
	size_t first = merged->count;
	while (count--)
		if (!python_add_frame(merger->process, merger->listed++, merged))
			return false;
	while (first < merged->count)
		merged->at[first++].stack_offset = evaluator->stack_offset;
	return true;
}

static bool merge(struct runtime_process *process, struct runtime_sample *sample,
		  struct bytes frames)
{
	struct python *python = process->state;
	const struct sample *raw = &sample->event->sample;
	struct cursor c = cursor_at(frames, frames.size - sizeof(uint64_t), false);
	uint64_t count = take_u64(&c);
	c = cursor_over(frames, false);
	const struct python_frame *listed = (const void *)take_array(&c, count, sizeof *listed).at;
	struct bytes copies = take_bytes(&c, c.left - sizeof count);
	if (c.failed)
		return true;
	python_learn_codes(process, listed, count, copies);
	struct merger merger = { process,
				 python,
				 &sample->frames,
				 sample_user_sp(raw, process->input->origin.arch),
				 listed,
				 listed + count,
				 .is_cut = count == MAX_PYTHON_FRAMES };
	bool has_anchors = python->layout.minor >= 11;
	if (!has_anchors && !prepare_counting(&merger, sample->end))
		return true;
	struct frame_list merged = python->merged;
	merged.count = 0;
	bool is_done = true, follows_group = false;
	for (size_t i = 0; is_done && i < sample->frames.count; i++) {
		const struct frame *native = &sample->frames.at[i];
		size_t group =
			has_anchors ? group_by_anchor(&merger, i) : group_by_count(&merger, i);
		if (group)
			is_done = add_group(&merger, group, native, &merged);
		else if (!is_spare_trampoline(native, follows_group))
			is_done = vec_push(&merged, *native);
		follows_group = group;
		// The native callers must not seem to have called the last frame that we have.
		if (merger.is_cut && merger.listed == merger.end) {
			sample->end = END_DEPTH_LIMIT;
			break;
		}
	}
	python->merged = sample->frames;
	sample->frames = merged;
	return is_done;
}

bool python_merge_frames(struct runtime_process *process, struct runtime_sample *sample)
{
	struct bytes listed = sample->event->sample.runtime_frames;
	if (listed.size)
		return merge(process, sample, listed);
	CLEANUP(text_free) struct text resting = { 0 };
	return python_list_resting(process, sample->event, &resting) &&
	       merge(process, sample, text_bytes(&resting));
}
