#include "pt/replay.h"

#define PACE_ONE (UINT64_C(1) << 16)
// A chunk starts from an exact time, which the estimates of the chunk before may have passed.
#define MOST_OVERSHOOT_TICKS 100000
// A time that swings to and fro must not make us go through all of a CPU's turns again and again.
#define MOST_TURNS_BROKEN_AGAIN 256

static uint64_t strand_hash(const struct traced_thread *thread, const struct trace_stream *stream)
{
	return hash_mix(hash_u64(thread->number), (uintptr_t)stream);
}

static struct strand *find_strand(const struct replay *replay, const struct traced_thread *thread,
				  const struct trace_stream *stream)
{
	table_for_each_match(index, &replay->strand_table, strand_hash(thread, stream)) {
		struct strand *strand = replay->strands.at[index];
		if (strand->thread == thread && strand->stream == stream)
			return strand;
	}
	return NULL;
}

// Streams are merged only if it is known which thread runs in each.
static bool is_merged(const struct replay *replay)
{
	const struct trace_setup *setup = &replay->trace->setup;
	return setup->is_per_cpu && !setup->is_timeless && !replay->listener->is_by_stream;
}

static struct strand *strand_of(struct replay *replay, const struct traced_thread *thread)
{
	const struct trace_stream *stream =
		is_merged(replay) && thread->tid > 0 ? NULL : replay->lane->stream;
	struct strand *strand = find_strand(replay, thread, stream);
	if (strand || !(strand = NEW(struct strand)))
		return strand;
	*strand = (struct strand){ thread, stream, .gaps_seen = replay->lane->break_count };
	if (table_push(&replay->strand_table, strand_hash(thread, stream), &replay->strands,
		       strand) != NONE)
		return strand;
	free(strand);
	return NULL;
}

// Any thread that had a turn while the stream was broken has lost steps too.
static void break_other_strands(struct replay *replay)
{
	struct trace_lane *lane = replay->lane;
	const struct trace *trace = replay->trace;
	const struct cpu_turns *cpu = sideband_cpu(&trace->sideband, lane->stream->cpu);
	if (!cpu || !is_merged(replay))
		return;
	size_t first = turn_at(cpu, trace_time(&trace->setup, lane->break_ticks));
	size_t last = turn_at(cpu, lane_time(replay));
	for (size_t i =
		     MAX(first, MIN(lane->broken_turn, last - MIN(last, MOST_TURNS_BROKEN_AGAIN)));
	     i <= last; i++) {
		struct strand *strand = find_strand(replay, cpu->turns.at[i].thread, NULL);
		if (strand)
			strand->stack.interlude = INTERLUDE_GAP;
	}
	lane->broken_turn = MAX(lane->broken_turn, last);
}

static void enter_thread(struct replay *replay, const struct step *note)
{
	struct trace_lane *lane = replay->lane;
	if (note->block->kind == NOTE_LIKELY_THREAD && lane->strand &&
	    lane->strand->stack.interlude == INTERLUDE_NONE)
		return;
	struct strand *strand = strand_of(replay, replay->trace->sideband.threads.at[note->value]);
	if (!strand)
		return;
	if (lane->has_broken)
		break_other_strands(replay);
	if (strand->stream && strand->gaps_seen != lane->break_count)
		strand->stack.interlude = INTERLUDE_GAP;
	strand->gaps_seen = lane->break_count;
	lane->has_broken = false;
	lane->strand = strand;
}

// Looks ahead to the next timing packet. Time that passed outside the trace is not shared out.
static void set_pace(struct trace_lane *lane, const struct step *step)
{
	uint64_t instructions = 0;
	bool has_pause = false;
	for (step++; step->block->kind != NOTE_TIME && step->block->kind != NOTE_END; step++) {
		instructions += step->block->count;
		has_pause |= step->block->kind == NOTE_DISABLED || step->block->kind == NOTE_GAP;
	}
	lane->instructions_at_ticks = lane->instructions;
	lane->pace = lane->running_pace ? lane->running_pace : PACE_ONE;
	if (step->block->kind == NOTE_END || !instructions || step->value < lane->ticks)
		return;
	uint64_t pace = MIN(step->value - lane->ticks, UINT32_MAX) * PACE_ONE / instructions;
	lane->pace = has_pause ? MIN(pace, lane->pace) : pace;
	if (!has_pause)
		lane->running_pace = pace;
}

static void set_time(struct replay *replay, const struct step *note)
{
	struct trace_lane *lane = replay->lane;
	if (note->value > lane->ticks || lane->ticks - note->value > MOST_OVERSHOOT_TICKS)
		lane->ticks = note->value;
	if (replay->listener->wants_fine_time)
		set_pace(lane, note);
}

// False if it is only more of the same gap.
static bool take_gap(struct replay *replay, const struct gap *gap)
{
	struct trace_lane *lane = replay->lane;
	bool hides_threads = !gap_is_for_want_of_code(gap);
	if (hides_threads) {
		lane->break_ticks = lane->has_broken ? lane->break_ticks : lane->ticks;
		lane->has_broken = true;
		lane->break_count++;
	}
	bool is_new = hides_threads || !lane->is_in_gap;
	gap_tally_add(&replay->gaps, gap, is_new);
	lane->is_in_gap = true;
	return is_new;
}

static void play_note(struct replay *replay, const struct step *note)
{
	struct trace_lane *lane = replay->lane;
	enum note_kind kind = note->block->kind;
	const struct gap *gap = kind == NOTE_GAP ? &lane->gaps[note->value] : NULL;
	bool is_told = true;
	if (kind == NOTE_TIME)
		set_time(replay, note);
	else if (kind == NOTE_THREAD || kind == NOTE_LIKELY_THREAD)
		enter_thread(replay, note);
	else if (kind == NOTE_CR3 &&
		 (is_told = note->value != CR3_UNKNOWN && note->value != lane->cr3))
		lane->cr3 = note->value;
	else if (gap)
		is_told = take_gap(replay, gap);
	if (lane->strand && kind != NOTE_TIME)
		call_stack_note(&lane->strand->stack, note, gap);
	if (is_told && replay->listener->noted)
		replay->listener->noted(replay, note, gap);
}

// Plays up to the next note.
static const struct step *play_blocks(struct replay *replay, const struct step *step)
{
	const struct listener listener = *replay->listener;
	struct trace_lane *lane = replay->lane;
	struct call_stack *stack = &lane->strand->stack;
	lane->is_in_gap = false;
	do {
		enum move move = call_stack_arrive(stack, step);
		replay->calls += move_is_call(move);
		if (move != MOVE_NONE && listener.moved)
			listener.moved(replay, move, step);
		const struct step *first = step;
		uint64_t instructions = step->block->count;
		for (; is_within_call(step->block, step[1].block); step++)
			instructions += step[1].block->count;
		stack->last = *step++;
		if (listener.ran)
			listener.ran(replay, first, step - first);
		lane->instructions += instructions;
		replay->instructions += instructions;
	} while (!is_note(step));
	return step;
}

static bool refill(struct replay *replay, struct trace_lane *lane)
{
	if (memory_failure() || replay->error || (replay->out && replay->out->failure))
		return (lane->next = NULL);
	uint64_t offset = lane->feed.cutter.offset;
	lane->next = feed_next(&replay->feeder, &lane->feed, &lane->gaps);
	replay->bytes_cut += lane->feed.cutter.offset - offset;
	if (!replay->out)
		notify_progress(replay->trace->input->notifier, "decoding", replay->bytes_cut,
				replay->bytes);
	return lane->next;
}

// Plays a lane until it ends, or until a thread is to come on it after the time `until`: that
// thread may first have to finish on another CPU.
static void play_lane(struct replay *replay, struct trace_lane *lane, uint64_t until)
{
	replay->lane = lane;
	for (const struct step *step = lane->next;;) {
		unsigned kind = step->block->kind;
		if (!is_note(step)) {
			step = lane->strand ? play_blocks(replay, step) : step + 1;
		} else if (kind == NOTE_END) {
			if (!refill(replay, lane))
				return;
			step = lane->next;
		} else if ((kind == NOTE_THREAD || kind == NOTE_LIKELY_THREAD) &&
			   lane->ticks > until) {
			lane->next = step;
			return;
		} else {
			play_note(replay, step++);
		}
	}
}

static bool is_earlier(const struct trace_lane *a, const struct trace_lane *b)
{
	return a->ticks != b->ticks ? a->ticks < b->ticks : a < b;
}

// Moves the first lane of a heap down to its place.
static void sink_first(struct trace_lane **heap, size_t count)
{
	struct trace_lane *lane = heap[0];
	size_t at = 0;
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && is_earlier(heap[child + 1], heap[child]);
		if (!is_earlier(heap[child], lane))
			break;
		heap[at] = heap[child];
	}
	heap[at] = lane;
}

// `heap` has room for all of the lanes. None has a time yet, so they start in order.
static void play_in_time_order(struct replay *replay, struct trace_lane *lanes, size_t count,
			       struct trace_lane **heap)
{
	size_t left = 0;
	for (size_t i = 0; i < count; i++)
		if (refill(replay, &lanes[i]))
			heap[left++] = &lanes[i];
	while (left) {
		uint64_t until = UINT64_MAX;
		for (size_t child = 1; child < MIN(left, 3); child++)
			until = MIN(until, heap[child]->ticks);
		play_lane(replay, heap[0], until);
		if (!heap[0]->next)
			heap[0] = heap[--left];
		sink_first(heap, left);
	}
}

struct unspool_error *replay_run(struct replay *replay)
{
	const struct listener *listener = replay->listener;
	size_t count = replay->trace->streams.count, group = is_merged(replay) ? count : 1;
	AUTO_FREE struct trace_lane *lanes = NEW_ARRAY(struct trace_lane, count + 1);
	AUTO_FREE struct trace_lane **heap = NEW_ARRAY(struct trace_lane *, group + 1);
	TRY_ALLOC(lanes && heap &&
		  feeder_init(&replay->feeder, replay->trace, replay->pool, group));
	replay->bytes = trace_size(replay->trace);
	for (size_t i = 0; i < count; i++) {
		lanes[i].stream = lanes[i].feed.cutter.stream = &replay->trace->streams.at[i];
		lanes[i].cr3 = CR3_UNKNOWN;
	}
	for (size_t i = 0; i < count; i += group) {
		replay->lane = &lanes[i];
		if (!is_merged(replay) && listener->began)
			listener->began(replay);
		play_in_time_order(replay, &lanes[i], group, heap);
	}
	for (size_t i = 0; i < count; i++)
		feed_free(&replay->feeder, &lanes[i].feed);
	vec_for_each(strand, &replay->strands)
		if (listener->finished)
			listener->finished(replay, *strand);
	replay->lane = NULL;
	return !replay->error && memory_failure() ? error_no_memory() : replay->error;
}

void replay_free(struct replay *replay)
{
	vec_for_each(strand, &replay->strands) {
		vec_free(&(*strand)->stack.frames);
		free(*strand);
	}
	vec_free(&replay->strands);
	table_free(&replay->strand_table);
	gap_tally_free(&replay->gaps);
	feeder_free(&replay->feeder);
}
