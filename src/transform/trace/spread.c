// From a trace's counted blocks to samples.
#include "machine/system.h"
#include "profile/names.h"
#include "transform/trace/count.h"

// Instructions in a row that one frame stands for.
struct span {
	uint32_t frame, count;
};

// What is passed on for the task, CPU and callers of `count`.
struct total {
	const struct block_count *count;
	uint32_t frame; // NONE for the calls of that count
	uint64_t instructions;
};

struct spreader {
	struct traced_profile *traced;
	struct stacks instructions; // It has only frames.
	struct names names;	    // These are of those frames.
	uint32_t *first_spans;	    // by block; 0 until it is listed
	VEC(struct span) spans;
	VEC(uint32_t) kinds; // a frame for each distinct list of inlined calls
	struct table kind_table;
	bool joins_spans;
	VEC(struct total) totals;
	struct table total_table;
};

static void spreader_free(struct spreader *spreader)
{
	stacks_free(&spreader->instructions);
	names_free(&spreader->names);
	free(spreader->first_spans);
	vec_free(&spreader->spans);
	vec_free(&spreader->kinds);
	table_free(&spreader->kind_table);
	vec_free(&spreader->totals);
	table_free(&spreader->total_table);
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
		struct span span = { stacks_add_frame(&spreader->instructions, &frame), 1 };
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
	const struct names *names = &spreader->names;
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
	const struct transform_host *host = spreader->traced->transform->host;
	const struct modules *modules = host->system->modules;
	spreader->names.detail = modules->detail;
	if (!names_update(&spreader->names, &spreader->instructions, modules, host->read->pool))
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

static struct resolved_frame resolved_of(struct frame frame, const struct resolved_frame *caller)
{
	return resolved_call(
		(struct resolved_frame){ NULL, frame.offset, frame.module, frame.flags }, caller);
}

// Starts a sample of the task, with room for `depth` frames at `*frames`.
static struct unspool_error *start_sample(struct traced_profile *traced, uint32_t task,
					  struct sample_detail detail, size_t depth,
					  struct resolved_frame **frames, struct event *event)
{
	struct transform_host *host = traced->transform->host;
	struct arena *arena;
	TRY(host->make_room(host, &arena));
	struct sample_detail *copy = arena_alloc(arena, sizeof *copy);
	uint64_t *chain = arena_zeroed(arena, depth, sizeof *chain);
	TRY_ALLOC((*frames = arena_zeroed(arena, depth, sizeof **frames)) && copy && chain);
	*copy = detail;
	copy->names = traced->tasks.at[task].names;
	event_start(event, EVENT_SAMPLE);
	event->pid = traced->tasks.at[task].pid;
	event->tid = traced->tasks.at[task].tid;
	event->sample = (struct sample){ .chain = chain, .resolved = *frames, .detail = copy };
	return NULL;
}

static struct unspool_error *pass_total(struct traced_profile *traced,
					const struct block_count *count,
					struct traced_event_type event_type, enum sample_role role,
					struct frame frame, uint64_t total)
{
	struct resolved_frame *leaf;
	struct event event;
	TRY(start_sample(traced, count->task, (struct sample_detail){ total, .role = role }, 1,
			 &leaf, &event));
	*leaf = resolved_of(frame, &traced->resolved[count->callers]);
	event.cpu = count->cpu;
	event.sample.event_type = event_type.index;
	event.sample.weight = total;
	return transform_pass(traced->transform, &event);
}

static bool is_same_total(const struct total *a, const struct total *b)
{
	return a->frame == b->frame && a->count->callers == b->count->callers &&
	       a->count->task == b->count->task && a->count->cpu == b->count->cpu;
}

// Each total costs the engine a walk of its stack, so those of joined spans are added up first.
static bool add_total(struct spreader *spreader, struct total total)
{
	if (!spreader->joins_spans)
		return vec_push(&spreader->totals, total);
	const struct block_count *count = total.count;
	uint64_t hash = hash_mix(hash_pair(total.frame, count->callers),
				 (uint64_t)count->task << 32 | (uint32_t)count->cpu);
	table_for_each_match(index, &spreader->total_table, hash) {
		if (is_same_total(&spreader->totals.at[index], &total)) {
			spreader->totals.at[index].instructions += total.instructions;
			return true;
		}
	}
	return table_push(&spreader->total_table, hash, &spreader->totals, total) != NONE;
}

static bool add_totals(struct spreader *spreader, const struct block_count *count)
{
	const struct span *span = &spreader->spans.at[spreader->first_spans[count->block->number]];
	for (uint32_t left = count->runs ? count->block->count : 0, taken; left;
	     left -= taken, span += taken) {
		taken = MIN(span->count, left);
		if (!add_total(spreader, (struct total){ count, span->frame, count->runs * taken }))
			return false;
	}
	return !count->calls || vec_push(&spreader->totals, (struct total){ count, NONE });
}

// All totals are paid for before any is passed, so that a refusal is quick.
static struct unspool_error *pay_for_totals(struct traced_profile *traced,
					    const struct block_count *count, size_t totals)
{
	uint64_t depth = traced->resolved[count->callers].depth;
	trace_budget_pay(&traced->replay.budget,
			 totals * (COST_OF_TOTAL + depth * COST_OF_FRAME_SUMMED));
	return trace_budget_check(&traced->replay.budget);
}

// They go beside the instructions, and are an event of their own if that was asked for.
static struct unspool_error *pass_calls(struct traced_profile *traced,
					const struct block_count *count)
{
	struct frame entry = traced_frame(count->block->routine, 0, count->block->offset, false);
	entry.flags = FRAME_ENTRY;
	TRY(pass_total(traced, count, traced->instructions, ROLE_CALLS, entry, count->calls));
	return traced->calls.is_wanted
		       ? pass_total(traced, count, traced->calls, ROLE_TOTAL, entry, count->calls)
		       : NULL;
}

static bool resolve_stacks(struct traced_profile *traced)
{
	const struct stacks *stacks = &traced->stacks;
	traced->resolved = NEW_ARRAY(struct resolved_frame, stacks->nodes.count);
	for (size_t i = 0; traced->resolved && i < stacks->nodes.count; i++) {
		struct stack_node node = stacks->nodes.at[i];
		traced->resolved[i] =
			resolved_of(stacks_frame(stacks, node.frame),
				    node.parent == NONE ? NULL : &traced->resolved[node.parent]);
	}
	return traced->resolved;
}

struct unspool_error *traced_pass_totals(struct traced_profile *traced)
{
	CLEANUP(spreader_free)
	struct spreader spreader = { traced, .first_spans = NEW_ARRAY(
						     uint32_t,
						     traced->replay.trace->code.blocks.count + 1) };
	TRY_ALLOC(spreader.first_spans && vec_push(&spreader.spans, (struct span){ NONE }) &&
		  resolve_stacks(traced));
	vec_for_each(count, &traced->settled)
		TRY_ALLOC(!count->runs || list_instructions(&spreader, count->block));
	spreader.joins_spans = !(traced->transform->host->read->needs & NEED_LINES);
	TRY_ALLOC(!spreader.joins_spans || join_spans(&spreader));
	vec_for_each(count, &traced->settled) {
		size_t known = spreader.totals.count;
		TRY_ALLOC(add_totals(&spreader, count));
		TRY(pay_for_totals(traced, count, spreader.totals.count - known));
	}
	vec_for_each(total, &spreader.totals)
		TRY(total->frame == NONE
			    ? pass_calls(traced, total->count)
			    : pass_total(traced, total->count, traced->instructions, ROLE_TOTAL,
					 stacks_frame(&spreader.instructions, total->frame),
					 total->instructions));
	return NULL;
}

// Frame 0 is the innermost.
static struct frame frame_of_moment(const struct traced_sample *sample, size_t index)
{
	const struct call_stack *stack = &sample->thread_track->stack;
	if (index > stack->frames.count)
		return marker_frame(sample->marker);
	if (index) {
		const struct call_frame *call = &stack->frames.at[stack->frames.count - index];
		return traced_frame(call->routine, call->address, call->offset,
				    call->is_returned_to);
	}
	const struct block *block = sample->step->block;
	struct frame leaf = traced_frame(block->routine, sample->step->value, block->offset, false);
	leaf.flags = sample->is_call ? FRAME_ENTRY : 0;
	return leaf;
}

struct unspool_error *traced_pass_moment(struct traced_profile *traced,
					 const struct traced_sample *sample)
{
	size_t depth = sample->thread_track->stack.frames.count + 2;
	struct resolved_frame *frames;
	struct event event;
	TRY(start_sample(traced, sample->task, (struct sample_detail){ .role = ROLE_MOMENT }, depth,
			 &frames, &event));
	for (size_t i = depth; i--;) {
		struct frame frame = frame_of_moment(sample, i);
		frames[i] = resolved_of(frame, i + 1 < depth ? &frames[i + 1] : NULL);
		((unaligned_u64 *)event.sample.chain)[i] = frame.address;
	}
	event.cpu = sample->cpu;
	event.time = sample->time;
	event.sample.event_type = sample->event_type.index;
	event.sample.ip = sample->step->value;
	event.sample.mode = is_kernel_address(event.sample.ip) ? MODE_KERNEL : MODE_USER;
	event.sample.flags = SAMPLE_HAS_IP;
	event.sample.weight = sample->weight;
	event.sample.chain_length = depth - 1;
	return transform_pass(traced->transform, &event);
}
