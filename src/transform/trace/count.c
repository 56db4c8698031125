#include "transform/trace/count.h"

// A trace has about ten instructions for each byte, so this makes some 80,000 samples.
#define BYTES_PER_PERIOD 8192
// Others have far more, or very deep stacks. So the period doubles whenever samples have cost as
// much as this many frames.
#define MAX_SAMPLING_WORK (1U << 23)
#define WORK_PER_SAMPLE 16
// Steps are fetched from the core that decoded them this long before their use.
#define STEPS_AHEAD 64
#define COUNT_HINTS (1U << 16)
#define HINT_STRIDE 40503U

struct tree_node {
	uint64_t offset; // with the next two, the frame that it was called from
	uint32_t module, flags;
	uint32_t parent; // NONE for the root, which has no frame
	uint32_t stack;	 // NONE until it is settled
};

// How often a block or superblock ran under a node, and how often it was what a call led to.
struct node_count {
	uint32_t block; // its number
	uint32_t node;
	int32_t cpu;
	uint32_t callee; // the node that its own call leads to; NONE until it has made one
	uint64_t runs, calls;
};
_Static_assert(sizeof(struct node_count) == 32, "those of a program's loops fit the CPU's cache");

struct thread_tree {
	struct trace_budget *budget;
	VEC(struct tree_node) nodes;
	struct table node_table;
	uint32_t root, node; // the latter of the present call; each frame's state is its callee's
	VEC(struct node_count) counts;
	VEC(const struct block *) blocks; // of each count
	struct table count_table;
	struct node_count *last; // of the last step; NULL if that was not counted
	unsigned marker;
	uint32_t task;
	int32_t cpu;		     // as the aggregates have it
	struct traced_sample sample; // whose weight is not yet in one
};

static struct traced_profile *traced_of(struct replay *replay)
{
	return container_of(replay, struct traced_profile, replay);
}

// NULL if memory ran out.
static inline struct block_count *count_for(struct block_counts *counts, struct block_count key)
{
	uint64_t hash = hash_mix(hash_pair(key.block->number, key.callers),
				 (uint64_t)key.task << 32 | (uint32_t)key.cpu);
	table_for_each_match(index, &counts->table, hash) {
		struct block_count *count = &counts->at[index];
		if (count->block == key.block && count->callers == key.callers &&
		    count->task == key.task && count->cpu == key.cpu)
			return count;
	}
	return table_push(&counts->table, hash, counts, key) != NONE ? vec_last(counts) : NULL;
}

// Goes down from the nearest caller that is settled.
static uint32_t settle_node(struct traced_profile *traced, struct thread_tree *tree, uint32_t index)
{
	struct tree_node *nodes = tree->nodes.at;
	traced->path.count = 0;
	for (uint32_t at = index; at != NONE && nodes[at].stack == NONE; at = nodes[at].parent)
		if (!vec_push(&traced->path, at))
			return NONE;
	while (traced->path.count) {
		struct tree_node *node = &nodes[traced->path.at[--traced->path.count]];
		bool is_root = node->parent == NONE;
		struct frame frame =
			is_root ? marker_frame(tree->marker)
				: (struct frame){ 0, node->offset, node->module, node->flags };
		node->stack = stacks_add_call(&traced->stacks,
					      is_root ? NONE : nodes[node->parent].stack, &frame);
		if (node->stack == NONE)
			return NONE;
	}
	return nodes[index].stack;
}

// A superblock's runs go to each of its parts. False if memory or the budget ran out.
static bool settle_count(struct traced_profile *traced, struct thread_tree *tree,
			 const struct node_count *count, const struct block *block)
{
	struct block_count key = { NULL, settle_node(traced, tree, count->node), tree->task,
				   count->cpu };
	if (key.callers == NONE)
		return false;
	size_t known = traced->settled.count;
	for (size_t i = 0; i < (count->runs ? block->part_count : 1); i++) {
		key.block = block->parts[i];
		struct block_count *sum = count_for(&traced->settled, key);
		if (!sum)
			return false;
		sum->runs += count->runs;
		sum->calls += i ? 0 : count->calls;
	}
	trace_budget_pay(tree->budget, (traced->settled.count - known) * COST_OF_ENTRY);
	return !trace_budget_is_spent(tree->budget);
}

// Leaves the tree empty.
static void settle(struct traced_profile *traced, struct thread_tree *tree)
{
	for (size_t i = 0; i < tree->counts.count; i++)
		if (!settle_count(traced, tree, &tree->counts.at[i], tree->blocks.at[i]))
			break;
	vec_free(&tree->counts);
	vec_free(&tree->blocks);
	table_free(&tree->count_table);
	table_free(&tree->node_table);
	tree->nodes.count = 0;
	tree->last = NULL;
}

static uint64_t node_hash(const struct tree_node *node)
{
	return hash_mix(hash_pair(node->parent, node->module), node->offset << 1 | node->flags);
}

static struct tree_node node_for(uint32_t parent, const struct call_frame *call)
{
	struct frame frame = traced_frame(call->routine, 0, call->offset, call->is_returned_to);
	return (struct tree_node){ frame.offset, frame.module, frame.flags, parent, NONE };
}

// NONE if memory ran out.
static uint32_t find_callee(struct thread_tree *tree, const struct call_frame *call)
{
	struct tree_node node = node_for(tree->node, call);
	uint64_t hash = node_hash(&node);
	table_for_each_match(index, &tree->node_table, hash)
		if (memcmp(&tree->nodes.at[index], &node, sizeof node) == 0)
			return index;
	trace_budget_pay(tree->budget, COST_OF_ENTRY);
	return table_push(&tree->node_table, hash, &tree->nodes, node);
}

static inline bool enter_call(struct thread_tree *tree, struct call_frame *call)
{
	struct node_count *caller = call->is_returned_to ? tree->last : NULL;
	uint32_t callee = caller ? caller->callee : NONE;
	if (unlikely(callee == NONE) && (callee = find_callee(tree, call)) == NONE)
		return false;
	if (caller)
		caller->callee = callee;
	tree->node = call->state = callee;
	return true;
}

// With `caller`, the old root turns out to have been called from the new one.
static bool add_root(struct thread_tree *tree, const struct call_frame *caller)
{
	uint32_t old = tree->root;
	tree->node = tree->root = tree->nodes.count;
	if (!vec_push(&tree->nodes, (struct tree_node){ .parent = NONE, .stack = NONE }))
		return false;
	if (!caller)
		return true;
	tree->nodes.at[old] = node_for(tree->root, caller);
	return table_add(&tree->node_table, node_hash(&tree->nodes.at[old]), old);
}

static bool restart_tree(struct traced_profile *traced, struct thread_tree *tree, unsigned marker)
{
	settle(traced, tree);
	tree->marker = marker;
	return add_root(tree, NULL);
}

// False if memory ran out.
static inline bool follow_move(struct traced_profile *traced, struct thread_tree *tree,
			       struct call_stack *stack, enum move move)
{
	if (move == MOVE_CALL)
		return enter_call(tree, vec_last(&stack->frames));
	if (unlikely(move == MOVE_SURFACE))
		return add_root(tree, &stack->surfaced);
	if (unlikely(move == MOVE_START || move == MOVE_RESTART))
		return restart_tree(traced, tree, move == MOVE_START ? END_RECORDED : END_GAP);
	tree->node = stack->frames.count ? vec_last(&stack->frames)->state : tree->root;
	return true;
}

static inline bool is_count_of(const struct node_count *count, const struct thread_tree *tree,
			       const struct block *block)
{
	return count->block == block->number && count->node == tree->node &&
	       count->cpu == tree->cpu;
}

// NULL if memory ran out.
static struct node_count *look_up_count(struct thread_tree *tree, const struct block *block)
{
	uint64_t hash = hash_mix(hash_pair(block->number, tree->node), (uint32_t)tree->cpu);
	table_for_each_match(index, &tree->count_table, hash)
		if (is_count_of(&tree->counts.at[index], tree, block))
			return &tree->counts.at[index];
	trace_budget_pay(tree->budget, COST_OF_ENTRY);
	struct node_count count = { block->number, tree->node, tree->cpu, NONE };
	return vec_push(&tree->blocks, block) &&
			       table_push(&tree->count_table, hash, &tree->counts, count) != NONE
		       ? vec_last(&tree->counts)
		       : NULL;
}

// `hints` has the index that a count had lately, in whichever tree. That spares the probing of the
// table, whose branches cannot be predicted.
static inline struct node_count *current_count(struct thread_tree *tree, uint32_t *hints,
					       const struct block *block)
{
	// Blocks are numbered as they first run, so those of one call tend to share cache lines.
	uint32_t *hint = &hints[(block->number + tree->node * HINT_STRIDE) % COUNT_HINTS];
	if (likely(*hint < tree->counts.count && is_count_of(&tree->counts.at[*hint], tree, block)))
		return &tree->counts.at[*hint];
	struct node_count *count = look_up_count(tree, block);
	if (count)
		*hint = count - tree->counts.at;
	return count;
}

static void add_sample(struct traced_profile *traced, struct traced_sample sample)
{
	struct trace_budget *budget = &traced->replay.budget;
	trace_budget_pay(budget, (sample.thread_track->stack.frames.count + WORK_PER_SAMPLE) *
					 COST_OF_FRAME_SAMPLED);
	if (!traced->replay.error && !trace_budget_is_spent(budget))
		traced->replay.error = traced_pass_moment(traced, &sample);
}

static struct traced_sample sample_at(struct traced_profile *traced, const struct step *step)
{
	const struct trace_stream_cursor *stream_cursor = traced->replay.stream_cursor;
	const struct thread_tree *tree = traced->tree;
	return (struct traced_sample){ stream_cursor->thread_track,
				       step,
				       traced->instructions,
				       tree->task,
				       stream_cursor->stream->cpu,
				       tree->marker,
				       MAX(stream_cursor_fine_time(&traced->replay), 1),
				       tree->sample.weight };
}

static void moved(struct replay *replay, enum move move, const struct step *step)
{
	struct traced_profile *traced = traced_of(replay);
	struct thread_tree *tree = traced->tree;
	if (unlikely(!tree))
		return;
	if (unlikely(!follow_move(traced, tree, &replay->stream_cursor->thread_track->stack,
				  move))) {
		traced->tree = NULL;
		return;
	}
	tree->last = NULL;
	if (!move_is_call(move) || !trace_selection_takes(&traced->selection, step->block->routine))
		return;
	struct node_count *count = current_count(tree, traced->count_hints, step->block);
	if (count)
		count->calls++;
	if (traced->sample_period && traced->calls.is_wanted) {
		struct traced_sample sample = sample_at(traced, step);
		sample.event_type = traced->calls;
		sample.weight = 1;
		sample.is_call = true;
		add_sample(traced, sample);
	}
}

static void sample_steps(struct traced_profile *traced, const struct step *steps, size_t count)
{
	struct traced_sample *sample = &traced->tree->sample;
	*sample = sample_at(traced, steps);
	for (size_t i = 0; i < count; i++)
		sample->weight += steps[i].block->count;
	if (sample->weight < traced->sample_period)
		return;
	add_sample(traced, *sample);
	sample->weight = 0;
	traced->sampling_work += WORK_PER_SAMPLE + sample->thread_track->stack.frames.count + 2;
	if (traced->sampling_work >= MAX_SAMPLING_WORK) {
		traced->sampling_work = 0;
		traced->sample_period *= 2;
	}
}

static void ran(struct replay *replay, const struct step *steps, size_t count)
{
	struct traced_profile *traced = traced_of(replay);
	struct thread_tree *tree = traced->tree;
	if (unlikely(!tree))
		return;
	tree->last = NULL;
	if (!traced->instructions.is_wanted ||
	    !trace_selection_takes(&traced->selection, steps->block->routine))
		return;
	struct node_count *counted = NULL;
	for (const struct step *step = steps; step < steps + count; step++)
		if (likely(counted = current_count(tree, traced->count_hints, step->block)))
			counted->runs++;
	tree->last = counted;
	if (unlikely(traced->sample_period))
		sample_steps(traced, steps, count);
}

// Counts all of the steps up to the next note, as `moved` and `ran` would.
static struct played count_all(struct replay *replay, struct call_stack *stack,
			       const struct step *step)
{
	struct traced_profile *traced = traced_of(replay);
	struct thread_tree *tree = traced->tree;
	uint32_t *hints = traced->count_hints;
	uint64_t instructions = 0;
	for (bool goes_on = false; tree && !is_note(step); step++) {
		__builtin_prefetch(step + STEPS_AHEAD);
		const struct block *block = step->block;
		enum move move = MOVE_NONE;
		if (!goes_on) {
			move = call_stack_arrive(stack, step);
			if (unlikely(!follow_move(traced, tree, stack, move)))
				break;
		}
		if (unlikely(!(tree->last = current_count(tree, hints, block))))
			break;
		tree->last->runs++;
		if (move_is_call(move))
			tree->last->calls++;
		instructions += block->count;
		stack->last = *step;
		goes_on = is_within_call(block, step[1].block);
	}
	for (; !is_note(step); step++) // Memory has run out.
		traced->tree = NULL;
	return (struct played){ step, instructions };
}

static uint32_t task_of(struct traced_profile *traced, const struct traced_thread *thread)
{
	struct strings *strings = &traced->replay.trace->input->strings;
	struct thread_names names;
	name_traced_thread(thread, &names);
	struct traced_task task = { thread->pid,
				    thread->tid,
				    { strings_intern(strings, names.comm),
				      strings_intern(strings, names.name),
				      strings_intern(strings, names.process) } };
	return task.names.comm && vec_push(&traced->tasks, task) ? traced->tasks.count - 1 : NONE;
}

static void enter_thread_track(struct traced_profile *traced, struct thread_track *thread_track,
			       int32_t cpu)
{
	struct thread_tree *tree = thread_track->state;
	traced->tree = NULL;
	if (!tree) {
		uint32_t task = task_of(traced, thread_track->thread);
		if (task == NONE || !(tree = thread_track->state = NEW(struct thread_tree)))
			return;
		tree->budget = &traced->replay.budget;
		tree->task = task;
	}
	tree->cpu = cpu;
	traced->tree = tree;
	bool counts_all = traced->instructions.is_wanted && traced->selection.is_shown &&
			  !traced->selection.looks_at_code && !traced->sample_period;
	traced->listener.play = counts_all ? count_all : NULL;
}

static void noted(struct replay *replay, const struct step *note, const struct gap *gap)
{
	(void)gap;
	struct traced_profile *traced = traced_of(replay);
	const struct transform_host *host = traced->transform->host;
	const struct trace_stream_cursor *stream_cursor = replay->stream_cursor;
	if (note->block->kind == NOTE_TIME)
		host->span->last = MAX(host->span->last, stream_cursor_time(replay));
	if (trace_selection_note(&traced->selection, replay, note) && !replay->error &&
	    !memory_failure())
		enter_thread_track(traced, stream_cursor->thread_track,
				   host->read->needs & NEED_CPUS ? stream_cursor->stream->cpu : -1);
}

static void finished(struct replay *replay, struct thread_track *thread_track)
{
	struct traced_profile *traced = traced_of(replay);
	struct thread_tree *tree = thread_track->state;
	if (!tree)
		return;
	if (tree->sample.weight) {
		struct step last = step_last_part(&thread_track->stack.last);
		tree->sample.step = &last;
		add_sample(traced, tree->sample);
	}
	settle(traced, tree);
	vec_free(&tree->nodes);
	free(tree);
}

struct unspool_error *traced_count(struct traced_profile *traced)
{
	const struct transform_host *host = traced->transform->host;
	struct trace *trace = traced->replay.trace;
	bool wants_moments = host->read->needs & (NEED_NAMED_SAMPLES | NEED_TIMELINE);
	traced->selection = trace_selection_of(host->read->filter, trace);
	traced->listener = (struct listener){ ran, moved, noted, .finished = finished,
					      .wants_fine_time = wants_moments };
	traced->replay.listener = &traced->listener;
	traced->sample_period = wants_moments ? trace_size(trace) / BYTES_PER_PERIOD + 1 : 0;
	time_span_add(host->span, traced->selection.first_time);
	TRY_ALLOC(traced->count_hints = NEW_ARRAY(uint32_t, COUNT_HINTS));
	TRY(replay_run(&traced->replay));
	return traced_pass_totals(traced);
}

void traced_free(struct traced_profile *traced)
{
	replay_free(&traced->replay);
	vec_free(&traced->settled);
	table_free(&traced->settled.table);
	stacks_free(&traced->stacks);
	vec_free(&traced->tasks);
	vec_free(&traced->path);
	free(traced->resolved);
	free(traced->count_hints);
}
