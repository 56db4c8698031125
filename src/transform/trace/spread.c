// From a trace's counted blocks to a profile's aggregates and samples.
#include "transform/trace/count.h"

// Instructions in a row that one frame stands for.
struct span {
	uint32_t frame, count;
};

struct spreader {
	struct profile *profile;
	uint32_t *first_spans; // by block; 0 until it is listed
	VEC(struct span) spans;
	VEC(uint32_t) kinds; // a frame for each distinct list of inlined calls
	struct table kind_table;
};

static void spreader_free(struct spreader *spreader)
{
	free(spreader->first_spans);
	vec_free(&spreader->spans);
	vec_free(&spreader->kinds);
	table_free(&spreader->kind_table);
}

// A span for each instruction.
static bool list_instructions(struct spreader *spreader, const struct block *block)
{
	if (spreader->first_spans[block->number])
		return true;
	spreader->first_spans[block->number] = spreader->spans.count;
	for (uint64_t i = 0, offset = block->offset; i < block->count;
	     offset += block->lengths[i++]) {
		struct frame frame = traced_frame(block->routine, 0, offset, false);
		struct span span = { stacks_add_frame(&spreader->profile->stacks, &frame), 1 };
		if (span.frame == NONE || !vec_push(&spreader->spans, span))
			return false;
	}
	return true;
}

static bool have_same_functions(const struct names *names, uint32_t first, uint32_t second)
{
	struct frame_names a = names->frames.at[first], b = names->frames.at[second];
	bool is_same = a.count == b.count;
	for (uint32_t i = 0; is_same && i < a.count; i++)
		is_same = names->locations.at[a.first + i].function ==
			  names->locations.at[b.first + i].function;
	return is_same;
}

// The first frame that has the same names; NONE if memory ran out.
static uint32_t first_of_kind(struct spreader *spreader, uint32_t frame)
{
	const struct names *names = &spreader->profile->names;
	struct frame_names named = names->frames.at[frame];
	uint64_t hash = 0;
	for (uint32_t i = 0; i < named.count; i++)
		hash = hash_mix(hash, names->locations.at[named.first + i].function);
	table_for_each_match(index, &spreader->kind_table, hash)
		if (have_same_functions(names, spreader->kinds.at[index], frame))
			return spreader->kinds.at[index];
	return table_push(&spreader->kind_table, hash, &spreader->kinds, frame) == NONE ? NONE
											: frame;
}

// Where no lines are wanted, instructions with the same names can share aggregates, of which a
// large program would otherwise have tens of millions. A span then also counts those after it.
static bool join_spans(struct spreader *spreader)
{
	struct profile *profile = spreader->profile;
	if (!names_update(&profile->names, &profile->stacks, &profile->modules, profile->pool))
		return false;
	struct span *spans = spreader->spans.at;
	for (size_t i = 1; i < spreader->spans.count; i++)
		if ((spans[i].frame = first_of_kind(spreader, spans[i].frame)) == NONE)
			return false;
	for (size_t i = spreader->spans.count - 1; i > 1; i--)
		if (spans[i - 1].frame == spans[i].frame)
			spans[i - 1].count += spans[i].count;
	return true;
}

static bool add_aggregate(struct profile *profile, const struct block_count *count,
			  uint32_t event_type, const struct frame *frame, uint64_t weight)
{
	struct aggregate_key key = { event_type, count->task,
				     stacks_add_call(&profile->stacks, count->callers, frame), NONE,
				     count->cpu };
	return key.stack != NONE && profile_add_to_aggregate(profile, &key, weight, weight) != NONE;
}

static bool add_instructions(struct spreader *spreader, const struct block_count *count,
			     uint32_t event_type)
{
	struct profile *profile = spreader->profile;
	const struct span *span = &spreader->spans.at[spreader->first_spans[count->block->number]];
	for (uint32_t left = count->block->count, taken; left; left -= taken, span += taken) {
		struct stack_frame known = profile->stacks.frames.at[span->frame];
		struct frame frame = { 0, known.offset, known.module, known.flags };
		taken = MIN(span->count, left);
		if (!add_aggregate(profile, count, event_type, &frame, count->runs * taken))
			return false;
	}
	return true;
}

// They go beside the instructions, and are an event of their own if that was asked for.
static bool add_calls(struct traced_profile *traced, const struct block_count *count)
{
	struct profile *profile = traced->profile;
	struct frame entry = traced_frame(count->block->routine, 0, count->block->offset, false);
	entry.flags = FRAME_ENTRY;
	struct aggregate calls = { { traced->instructions.of_profile, count->task,
				     stacks_add_call(&profile->stacks, count->callers, &entry),
				     NONE, count->cpu },
				   count->calls };
	return calls.key.stack != NONE && vec_push(&profile->calls, calls) &&
	       (!traced->calls.is_wanted ||
		add_aggregate(profile, count, traced->calls.of_profile, &entry, count->calls));
}

bool traced_add_aggregates(struct traced_profile *traced)
{
	struct profile *profile = traced->profile;
	CLEANUP(spreader_free)
	struct spreader spreader = {
		profile, NEW_ARRAY(uint32_t, traced->replay.trace->code.blocks.count + 1)
	};
	if (!spreader.first_spans || !vec_push(&spreader.spans, (struct span){ NONE }))
		return false;
	vec_for_each(count, &traced->settled)
		if (count->runs && !list_instructions(&spreader, count->block))
			return false;
	if (!profile->plan.wants_lines && !join_spans(&spreader))
		return false;
	vec_for_each(count, &traced->settled)
		if ((count->runs &&
		     !add_instructions(&spreader, count, traced->instructions.of_profile)) ||
		    (count->calls && !add_calls(traced, count)))
			return false;
	return true;
}

static bool list_frames(struct frame_list *frames, const struct traced_sample *sample)
{
	const struct call_stack *stack = &sample->thread_track->stack;
	const struct block *block = sample->step->block;
	frames->count = 0;
	if (!vec_reserve(frames, stack->frames.count + 2))
		return false;
	frames->at[frames->count++] =
		traced_frame(block->routine, sample->step->value, block->offset, false);
	frames->at->flags = sample->is_call ? FRAME_ENTRY : 0;
	for (size_t i = stack->frames.count; i--;) {
		const struct call_frame *call = &stack->frames.at[i];
		frames->at[frames->count++] = traced_frame(call->routine, call->address,
							   call->offset, call->is_returned_to);
	}
	frames->at[frames->count++] = marker_frame(sample->marker);
	return true;
}

static struct unspool_error *tell_observer(struct traced_profile *traced,
					   const struct traced_sample *sample,
					   struct aggregate_key key)
{
	struct profile *profile = traced->profile;
	const struct plan *plan = &profile->plan;
	const struct traced_thread *thread = sample->thread_track->thread;
	uint64_t address = sample->step->value;
	struct event event = {
		EVENT_SAMPLE,
		MACHINE_HOST,
		thread->pid,
		thread->tid,
		sample->cpu,
		sample->time,
		.sample = { sample->event_type.of_input,
			    is_kernel_address(address) ? MODE_KERNEL : MODE_USER, SAMPLE_HAS_IP,
			    .ip = address, .weight = sample->weight },
	};
	const struct program *program = thread->program;
	struct stack_request request = {
		.sample = &event.sample,
		.user = program->versions.at[program_version_at(program, sample->time)].space,
		.kernel = vec_last(&traced->replay.trace->sideband.everywhere->versions)->space,
	};
	struct observed_sample observed = { traced->replay.trace->input,
					    &event,
					    key,
					    sample->weight,
					    traced->frames.at,
					    traced->frames.count - 1,
					    END_RECORDED,
					    &request };
	TRY_ALLOC(plan->is_unnamed || names_update(&profile->names, &profile->stacks,
						   &profile->modules, profile->pool));
	return plan->on_sample(plan->context, profile, &observed);
}

struct unspool_error *traced_add_sample(struct traced_profile *traced,
					const struct traced_sample *sample)
{
	struct profile *profile = traced->profile;
	struct frame_list *frames = &traced->frames;
	TRY_ALLOC(list_frames(frames, sample));
	struct aggregate_key key = { sample->event_type.of_profile, sample->task,
				     stacks_add(&profile->stacks, frames->at, frames->count,
						stack_hash(frames->at, frames->count)),
				     NONE, profile->plan.keep & KEEP_CPUS ? sample->cpu : -1 };
	TRY_ALLOC(key.stack != NONE);
	if (profile->plan.keep & KEEP_TIMELINE) {
		struct timed_sample timed = { sample->time, sample->weight,
					      profile_add_to_aggregate(profile, &key, 0, 0) };
		TRY_ALLOC(timed.aggregate != NONE && vec_push(&profile->timeline, timed));
	}
	return profile->plan.on_sample ? tell_observer(traced, sample, key) : NULL;
}
