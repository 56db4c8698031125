#include "engine/packed_stacks.h"

#include "base/sorted.h"
#include "symbolize/packed_names.h"

struct ranked_module {
	uint64_t rank;
	uint32_t number;
};

const char *packed_marker_word(unsigned marker)
{
	if (marker < STACK_END_COUNT)
		return stack_end_name(marker);
	return marker == MARKER_STITCHED ? "stitched" : "gap";
}

// A note that we do not know must not let a stack pass for whole.
static unsigned marker_of(const char *word)
{
	for (unsigned marker = 0; marker <= MARKER_GAP; marker++)
		if (same_string(word, packed_marker_word(marker)))
			return marker;
	return END_STACK_UNREADABLE;
}

static struct frame frame_of(const struct packed_frame *frame, const uint32_t *module_ids)
{
	if (frame->marker)
		return marker_frame(marker_of(frame->marker));
	return (struct frame){
		.offset = frame->offset,
		.module = module_ids[frame->module],
		.flags = (frame->is_return ? FRAME_RETURN : 0) | (frame->is_data ? FRAME_DATA : 0),
	};
}

// In the original's order, which outputs list them and their functions in.
static bool add_modules(const struct packed_contents *contents, struct modules *modules,
			struct kernel *kernel, uint32_t *ids)
{
	AUTO_VEC VEC(struct ranked_module) order = { 0 };
	for (uint32_t i = 0; i < contents->modules.count; i++)
		if (!vec_push(&order, (struct ranked_module){ contents->modules.at[i].rank, i }))
			return false;
	if (!vec_sort_by_key(&order))
		return false;
	vec_for_each(each, &order) {
		ids[each->number] =
			packed_add_module(modules, kernel, &contents->modules.at[each->number]);
		if (ids[each->number] == NONE)
			return false;
	}
	return true;
}

struct packed_stacks *packed_stacks_new(const struct packed_contents *contents,
					struct modules *modules, struct kernel *kernel)
{
	AUTO_FREE uint32_t *module_ids = NEW_ARRAY(uint32_t, contents->modules.count + 1);
	if (!module_ids || !add_modules(contents, modules, kernel, module_ids))
		return NULL;
	struct packed_stacks *stacks =
		memory_alloc(sizeof *stacks + contents->frames.count * sizeof stacks->frames[0]);
	if (!stacks)
		return NULL;
	stacks->contents = contents;
	for (size_t i = 0; i < contents->frames.count; i++)
		stacks->frames[i] = frame_of(&contents->frames.at[i], module_ids);
	return stacks;
}

// The run-time addresses are those of the sample's own chain, which has one for each frame.
static uint64_t next_address(const struct sample *sample, size_t *position)
{
	while (*position < sample->chain_length) {
		uint64_t entry = sample->chain[(*position)++];
		if (entry < CHAIN_FIRST_MARKER)
			return entry;
	}
	return sample->chain_length ? 0 : sample->ip;
}

enum stack_end packed_stack_of(const struct packed_stacks *stacks, const struct sample *sample,
			       uint32_t stack, struct frame_list *frames)
{
	const struct packed_stack *all = stacks->contents->stacks.at, *node = &all[stack];
	if (!vec_reserve(frames, node->depth))
		return END_DEPTH_LIMIT;
	for (size_t position = 0; node->caller != NONE; node = &all[node->caller]) {
		struct frame frame = stacks->frames[node->frame];
		if (likely(frame.module != MODULE_ID_MARKER))
			frame.address = next_address(sample, &position);
		frames->at[frames->count++] = frame;
	}
	uint64_t end = stacks->frames[node->frame].offset;
	return end < STACK_END_COUNT ? (enum stack_end)end : END_STACK_UNREADABLE;
}

struct frame packed_data_of(const struct packed_stacks *stacks, const struct sample *sample,
			    uint32_t detail)
{
	struct frame data = { .offset = sample->data_address, MODULE_ID_UNKNOWN, FRAME_DATA };
	uint32_t frame = detail == NONE ? NONE : stacks->contents->details.at[detail].data;
	if (frame != NONE)
		data = stacks->frames[frame];
	data.address = sample->data_address;
	return data;
}

struct stack_span stack_span_of(const struct observed_sample *observed)
{
	const struct sample *sample = &observed->event->sample;
	const struct origin *origin = &observed->input->origin;
	if (!origin->packed) {
		uint64_t start = sample_user_sp(sample, origin->arch);
		return (struct stack_span){
			start, start + observed->frames[observed->frame_count - 1].stack_offset
		};
	}
	if (sample->packed_data == NONE)
		return (struct stack_span){ 0 };
	const struct packed_detail *detail = &origin->packed->details.at[sample->packed_data];
	return (struct stack_span){ detail->stack_start, detail->stack_reached };
}
