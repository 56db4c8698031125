#include "transform/trace/count.h"

// A trace has about ten instructions for each byte, so this makes some 80,000 samples.
#define BYTES_PER_PERIOD 8192
// Others have far more, or very deep stacks. So the period doubles whenever samples have cost as
// much as this many frames.
#define MAX_SAMPLING_WORK (1U << 23)
#define WORK_PER_SAMPLE 16
#define RECENT_COUNTS (1U << 16)
#define RECENT_STRIDE 40503U

struct tree_node {
	uint64_t offset; // with the next two, the frame that it was called from
	uint32_t module, flags;
	uint32_t parent; // NONE for the root, which has no frame
	uint32_t stack;	 // NONE until it is settled
};

struct thread_tree {
	VEC(struct tree_node) nodes;
	struct table node_table;
	VEC(uint32_t) path; // the node for each depth of the call stack
	struct block_counts counts;
	unsigned marker;
	uint32_t task;
	int32_t cpu;		     // as the aggregates have it
	uint64_t serial;	     // changes when pointers into `counts` can no longer be used
	struct traced_sample sample; // whose weight is not yet in one
};

// A cache in front of the trees' tables. It spares the probing, whose branches cannot be predicted.
struct recent_count {
	uint64_t tag; // of a tree's serial and a node
	struct block_count *count;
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
	key.runs = key.calls = 0;
	return table_push(&counts->table, hash, counts, key) != NONE ? vec_last(counts) : NULL;
}

static void block_counts_free(struct block_counts *counts)
{
	vec_free(counts);
	table_free(&counts->table);
	counts->table = (struct table){ 0 };
}

static void update_tag(struct traced_profile *traced)
{
	const struct thread_tree *tree = traced->tree;
	traced->tag = tree->serial << 32 | (tree->path.count ? *vec_last(&tree->path) : 0);
}

// Goes down from the nearest caller that is settled. `tree->path` is only scratch by now.
static uint32_t settle_node(struct traced_profile *traced, struct thread_tree *tree, uint32_t index)
{
	struct tree_node *nodes = tree->nodes.at;
	tree->path.count = 0;
	for (uint32_t at = index; at != NONE && nodes[at].stack == NONE; at = nodes[at].parent)
		if (!vec_push(&tree->path, at))
			return NONE;
	while (tree->path.count) {
		struct tree_node *node = &nodes[tree->path.at[--tree->path.count]];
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

// Leaves the tree empty.
static void settle(struct traced_profile *traced, struct thread_tree *tree)
{
	vec_for_each(count, &tree->counts) {
		struct block_count key = *count;
		key.callers = settle_node(traced, tree, count->callers);
		struct block_count *sum =
			key.callers == NONE ? NULL : count_for(&traced->settled, key);
		if (!sum)
			break;
		sum->runs += count->runs;
		sum->calls += count->calls;
	}
	block_counts_free(&tree->counts);
	table_free(&tree->node_table);
	tree->node_table = (struct table){ 0 };
	tree->nodes.count = tree->path.count = 0;
	tree->serial = ++traced->serials;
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

static bool enter_call(struct thread_tree *tree, const struct call_frame *call)
{
	struct tree_node node = node_for(*vec_last(&tree->path), call);
	uint64_t hash = node_hash(&node);
	table_for_each_match(index, &tree->node_table, hash)
		if (memcmp(&tree->nodes.at[index], &node, sizeof node) == 0)
			return vec_push(&tree->path, index);
	uint32_t index = table_push(&tree->node_table, hash, &tree->nodes, node);
	return index != NONE && vec_push(&tree->path, index);
}

// With `caller`, the old root turns out to have been called from the new one.
static bool add_root(struct thread_tree *tree, const struct call_frame *caller)
{
	uint32_t root = tree->nodes.count, old = caller ? tree->path.at[0] : NONE;
	tree->path.count = 0;
	if (!vec_push(&tree->nodes, (struct tree_node){ .parent = NONE, .stack = NONE }) ||
	    !vec_push(&tree->path, root))
		return false;
	if (!caller)
		return true;
	tree->nodes.at[old] = node_for(root, caller);
	return table_add(&tree->node_table, node_hash(&tree->nodes.at[old]), old);
}

static bool follow_move(struct traced_profile *traced, enum move move)
{
	struct thread_tree *tree = traced->tree;
	const struct call_stack *stack = &traced->replay.stream_cursor->thread_track->stack;
	size_t depth = stack->frames.count;
	switch (move) {
	case MOVE_CALL:
		tree->path.count = depth;
		return enter_call(tree, vec_last(&stack->frames));
	case MOVE_SURFACE:
		return add_root(tree, &stack->surfaced);
	case MOVE_START:
	case MOVE_RESTART:
		settle(traced, tree);
		tree->marker = move == MOVE_START ? END_RECORDED : END_GAP;
		return add_root(tree, NULL);
	default:
		tree->path.count = depth + 1;
		return true;
	}
}

static inline struct recent_count *recent_for(const struct traced_profile *traced, uint64_t tag,
					      const struct block *block)
{
	// Blocks are numbered as they first run, so those of one call tend to share cache lines.
	return &traced->recent[(block->number + (uint32_t)tag * RECENT_STRIDE) % RECENT_COUNTS];
}

// NULL if memory ran out.
static struct block_count *look_up_count(struct traced_profile *traced, const struct block *block)
{
	struct thread_tree *tree = traced->tree;
	const struct block_count *before = tree->counts.at;
	struct block_count *count =
		count_for(&tree->counts, (struct block_count){ block, (uint32_t)traced->tag,
							       tree->task, tree->cpu });
	if (tree->counts.at != before) { // they have moved
		tree->serial = ++traced->serials;
		update_tag(traced);
	}
	if (count)
		*recent_for(traced, traced->tag, block) =
			(struct recent_count){ traced->tag, count };
	return count;
}

static inline struct block_count *current_count(struct traced_profile *traced,
						const struct block *block)
{
	const struct recent_count *recent = recent_for(traced, traced->tag, block);
	return likely(recent->tag == traced->tag && recent->count->block == block)
		       ? recent->count
		       : look_up_count(traced, block);
}

static void add_sample(struct traced_profile *traced, struct traced_sample sample)
{
	if (!traced->replay.error)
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
	if (unlikely(!traced->tree))
		return;
	if (unlikely(!follow_move(traced, move))) {
		traced->tree = NULL;
		replay->error = replay->error ? replay->error : error_no_memory();
		return;
	}
	update_tag(traced);
	if (!move_is_call(move) || !trace_selection_takes(&traced->selection, step->block->routine))
		return;
	struct block_count *count = current_count(traced, step->block);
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
	if (!traced->tree || !traced->instructions.is_wanted ||
	    !trace_selection_takes(&traced->selection, steps->block->routine))
		return;
	for (const struct step *step = steps; step < steps + count; step++) {
		struct block_count *counted = current_count(traced, step->block);
		if (likely(counted))
			counted->runs++;
	}
	if (unlikely(traced->sample_period))
		sample_steps(traced, steps, count);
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
		*tree = (struct thread_tree){ .task = task,
					      .cpu = cpu,
					      .serial = ++traced->serials };
	}
	if (tree->cpu != cpu)
		tree->serial = ++traced->serials;
	tree->cpu = cpu;
	traced->tree = tree;
	update_tag(traced);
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
	tree->sample.step = &thread_track->stack.last;
	if (tree->sample.weight)
		add_sample(traced, tree->sample);
	settle(traced, tree);
	vec_free(&tree->nodes);
	vec_free(&tree->path);
	free(tree);
}

struct unspool_error *traced_count(struct traced_profile *traced)
{
	const struct transform_host *host = traced->transform->host;
	struct trace *trace = traced->replay.trace;
	bool wants_moments = host->read->needs & (NEED_NAMED_SAMPLES | NEED_TIMELINE);
	const struct listener listener = { ran, moved, noted, .finished = finished,
					   .wants_fine_time = wants_moments };
	traced->replay.listener = &listener;
	traced->selection = trace_selection_of(host->read->filter, trace);
	traced->sample_period = wants_moments ? trace_size(trace) / BYTES_PER_PERIOD + 1 : 0;
	time_span_add(host->span, traced->selection.first_time);
	TRY_ALLOC(traced->recent = NEW_ARRAY(struct recent_count, RECENT_COUNTS));
	struct unspool_error *error = replay_run(&traced->replay);
	traced->replay.listener = NULL;
	return error ? error : traced_pass_totals(traced);
}

void traced_free(struct traced_profile *traced)
{
	replay_free(&traced->replay);
	block_counts_free(&traced->settled);
	stacks_free(&traced->stacks);
	vec_free(&traced->tasks);
	free(traced->resolved);
	free(traced->recent);
}
