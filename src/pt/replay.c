#include "pt/replay.h"

#include "base/waiting.h"

#define PACE_ONE (UINT64_C(1) << 16)
// A chunk starts from an exact time, which the estimates of the chunk before may have passed.
#define MAX_OVERSHOOT_TICKS 100000
// A time that swings to and fro must not make us go through all of a CPU's turns again and again.
#define MAX_TURNS_BROKEN_AGAIN 256

static uint64_t thread_track_hash(const struct traced_thread *thread,
				  const struct trace_stream *stream)
{
	return hash_mix(hash_u64(thread->number), (uintptr_t)stream);
}

static struct thread_track *find_thread_track(const struct replay *replay,
					      const struct traced_thread *thread,
					      const struct trace_stream *stream)
{
	table_for_each_match(index, &replay->thread_track_table,
			     thread_track_hash(thread, stream)) {
		struct thread_track *thread_track = replay->thread_tracks.at[index];
		if (thread_track->thread == thread && thread_track->stream == stream)
			return thread_track;
	}
	return NULL;
}

// Streams are merged only if it is known which thread runs in each.
static bool is_merged(const struct replay *replay)
{
	const struct trace_setup *setup = &replay->trace->setup;
	return setup->is_per_cpu && !setup->is_timeless && !replay->listener->is_by_stream;
}

static struct thread_track *thread_track_of(struct replay *replay,
					    const struct traced_thread *thread)
{
	const struct trace_stream *stream =
		is_merged(replay) && thread->tid > 0 ? NULL : replay->stream_cursor->stream;
	struct thread_track *thread_track = find_thread_track(replay, thread, stream);
	if (thread_track || !(thread_track = NEW(struct thread_track)))
		return thread_track;
	*thread_track = (struct thread_track){
		thread, stream, { &replay->budget }, .gaps_seen = replay->stream_cursor->break_count
	};
	if (table_push(&replay->thread_track_table, thread_track_hash(thread, stream),
		       &replay->thread_tracks, thread_track) != NONE)
		return thread_track;
	free(thread_track);
	return NULL;
}

// Any thread that had a turn while the stream was broken has lost steps too.
static void break_other_thread_tracks(struct replay *replay)
{
	struct trace_stream_cursor *stream_cursor = replay->stream_cursor;
	const struct trace *trace = replay->trace;
	const struct cpu_turns *cpu = sideband_cpu(&trace->sideband, stream_cursor->stream->cpu);
	if (!cpu || !is_merged(replay))
		return;
	size_t first = turn_at(cpu, trace_time(&trace->setup, stream_cursor->break_ticks));
	size_t last = turn_at(cpu, stream_cursor_time(replay));
	for (size_t i = MAX(first, MIN(stream_cursor->broken_turn,
				       last - MIN(last, MAX_TURNS_BROKEN_AGAIN)));
	     i <= last; i++) {
		struct thread_track *thread_track =
			find_thread_track(replay, cpu->turns.at[i].thread, NULL);
		if (thread_track)
			thread_track->stack.interlude = INTERLUDE_GAP;
	}
	stream_cursor->broken_turn = MAX(stream_cursor->broken_turn, last);
}

static void enter_thread(struct replay *replay, const struct step *note)
{
	struct trace_stream_cursor *stream_cursor = replay->stream_cursor;
	if (note->block->kind == NOTE_LIKELY_THREAD && stream_cursor->thread_track &&
	    stream_cursor->thread_track->stack.interlude == INTERLUDE_NONE)
		return;
	struct thread_track *thread_track =
		thread_track_of(replay, replay->trace->sideband.threads.at[note->value]);
	if (!thread_track)
		return;
	if (stream_cursor->has_broken)
		break_other_thread_tracks(replay);
	if (thread_track->stream && thread_track->gaps_seen != stream_cursor->break_count)
		thread_track->stack.interlude = INTERLUDE_GAP;
	thread_track->gaps_seen = stream_cursor->break_count;
	stream_cursor->has_broken = false;
	stream_cursor->thread_track = thread_track;
}

// Looks ahead to the next timing packet. Time that passed outside the trace is not shared out.
static void set_pace(struct trace_stream_cursor *stream_cursor, const struct step *step)
{
	uint64_t instructions = 0;
	bool has_pause = false;
	for (step++; step->block->kind != NOTE_TIME && step->block->kind != NOTE_END; step++) {
		instructions += step->block->count;
		has_pause |= step->block->kind == NOTE_DISABLED || step->block->kind == NOTE_GAP;
	}
	stream_cursor->instructions_at_ticks = stream_cursor->instructions;
	stream_cursor->pace = stream_cursor->running_pace ? stream_cursor->running_pace : PACE_ONE;
	if (step->block->kind == NOTE_END || !instructions || step->value < stream_cursor->ticks)
		return;
	uint64_t pace =
		MIN(step->value - stream_cursor->ticks, UINT32_MAX) * PACE_ONE / instructions;
	stream_cursor->pace = has_pause ? MIN(pace, stream_cursor->pace) : pace;
	if (!has_pause)
		stream_cursor->running_pace = pace;
}

static void set_time(struct replay *replay, const struct step *note)
{
	struct trace_stream_cursor *stream_cursor = replay->stream_cursor;
	if (note->value > stream_cursor->ticks ||
	    stream_cursor->ticks - note->value > MAX_OVERSHOOT_TICKS)
		stream_cursor->ticks = note->value;
	if (replay->listener->wants_fine_time)
		set_pace(stream_cursor, note);
}

// False if it is only more of the same gap.
static bool take_gap(struct replay *replay, const struct gap *gap)
{
	struct trace_stream_cursor *stream_cursor = replay->stream_cursor;
	bool hides_threads = !gap_is_for_want_of_code(gap);
	if (hides_threads) {
		stream_cursor->break_ticks = stream_cursor->has_broken ? stream_cursor->break_ticks
								       : stream_cursor->ticks;
		stream_cursor->has_broken = true;
		stream_cursor->break_count++;
	}
	bool is_new = hides_threads || !stream_cursor->is_in_gap;
	gap_tally_add(&replay->gaps, gap, is_new);
	stream_cursor->is_in_gap = true;
	return is_new;
}

static void play_note(struct replay *replay, const struct step *note)
{
	struct trace_stream_cursor *stream_cursor = replay->stream_cursor;
	enum note_kind kind = note->block->kind;
	const struct gap *gap = kind == NOTE_GAP ? &stream_cursor->gaps[note->value] : NULL;
	bool is_told = true;
	if (kind == NOTE_TIME)
		set_time(replay, note);
	else if (kind == NOTE_THREAD || kind == NOTE_LIKELY_THREAD)
		enter_thread(replay, note);
	else if (kind == NOTE_CR3 &&
		 (is_told = note->value != CR3_UNKNOWN && note->value != stream_cursor->cr3))
		stream_cursor->cr3 = note->value;
	else if (gap)
		is_told = take_gap(replay, gap);
	if (stream_cursor->thread_track && kind != NOTE_TIME)
		call_stack_note(&stream_cursor->thread_track->stack, note, gap);
	if (is_told && replay->listener->noted)
		replay->listener->noted(replay, note, gap);
}

// Plays the steps of one call.
static struct played play_call(struct replay *replay, struct call_stack *stack,
			       const struct step *first)
{
	const struct listener *listener = replay->listener;
	enum move move = call_stack_arrive(stack, first);
	if (move != MOVE_NONE && listener->moved)
		listener->moved(replay, move, first);
	const struct step *step = first;
	uint64_t instructions = step->block->count;
	for (; is_within_call(step->block, step[1].block); step++)
		instructions += step[1].block->count;
	stack->last = *step++;
	if (listener->ran)
		listener->ran(replay, first, step - first);
	return (struct played){ step, instructions };
}

// Plays up to the next note.
static const struct step *play_blocks(struct replay *replay, const struct step *step)
{
	struct trace_stream_cursor *stream_cursor = replay->stream_cursor;
	struct call_stack *stack = &stream_cursor->thread_track->stack;
	stream_cursor->is_in_gap = false;
	do {
		struct played played = replay->listener->play
					       ? replay->listener->play(replay, stack, step)
					       : play_call(replay, stack, step);
		stream_cursor->instructions += played.instructions;
		replay->instructions += played.instructions;
		step = played.end;
	} while (!is_note(step));
	return step;
}

// False if the budget has run out, which may have left the steps without their code.
static bool pay_for_decoding(struct replay *replay, const struct steps *steps)
{
	struct trace_budget *budget = &replay->budget;
	const struct code *code = &replay->trace->code;
	trace_budget_earn(budget, steps->bytes);
	trace_budget_pay(budget, steps->count * COST_OF_STEP + steps->parts * COST_OF_PART);
	if (code->work > code->most_work)
		trace_budget_pay(budget, code->work);
	return !(replay->error = trace_budget_check(budget));
}

static bool refill(struct replay *replay, struct trace_stream_cursor *stream_cursor)
{
	if (!replay->error && waiting_is_cancelled())
		replay->error = error_cancelled();
	if (memory_failure() || replay->error || (replay->out && replay->out->failure))
		return (stream_cursor->next = NULL);
	uint64_t offset = stream_cursor->feed.cutter.offset;
	const struct steps *steps =
		feed_next(&replay->feeder, &stream_cursor->feed, &stream_cursor->gaps);
	stream_cursor->next = steps && pay_for_decoding(replay, steps) ? steps->at : NULL;
	replay->bytes_cut += stream_cursor->feed.cutter.offset - offset;
	if (!replay->out)
		notify_progress(replay->trace->input->notifier, "decoding", replay->bytes_cut,
				replay->bytes);
	return stream_cursor->next;
}

// Plays a stream cursor until it ends, or until a thread is to come on it after the time `until`:
// that thread may first have to finish on another CPU.
static void play_stream_cursor(struct replay *replay, struct trace_stream_cursor *stream_cursor,
			       uint64_t until)
{
	replay->stream_cursor = stream_cursor;
	for (const struct step *step = stream_cursor->next;;) {
		unsigned kind = step->block->kind;
		if (!is_note(step)) {
			step = stream_cursor->thread_track ? play_blocks(replay, step) : step + 1;
		} else if (kind == NOTE_END) {
			if (!refill(replay, stream_cursor))
				return;
			step = stream_cursor->next;
		} else if ((kind == NOTE_THREAD || kind == NOTE_LIKELY_THREAD) &&
			   stream_cursor->ticks > until) {
			stream_cursor->next = step;
			return;
		} else {
			play_note(replay, step++);
		}
	}
}

static bool is_earlier(const struct trace_stream_cursor *a, const struct trace_stream_cursor *b)
{
	return a->ticks != b->ticks ? a->ticks < b->ticks : a < b;
}

// Moves the first stream cursor of a heap down to its place.
static void sink_first(struct trace_stream_cursor **heap, size_t count)
{
	struct trace_stream_cursor *stream_cursor = heap[0];
	size_t at = 0;
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && is_earlier(heap[child + 1], heap[child]);
		if (!is_earlier(heap[child], stream_cursor))
			break;
		heap[at] = heap[child];
	}
	heap[at] = stream_cursor;
}

// `heap` has room for all of the stream cursors. None has a time yet, so they start in order.
static void play_in_time_order(struct replay *replay, struct trace_stream_cursor *stream_cursors,
			       size_t count, struct trace_stream_cursor **heap)
{
	size_t left = 0;
	for (size_t i = 0; i < count; i++)
		if (refill(replay, &stream_cursors[i]))
			heap[left++] = &stream_cursors[i];
	while (left) {
		uint64_t until = UINT64_MAX;
		for (size_t child = 1; child < MIN(left, 3); child++)
			until = MIN(until, heap[child]->ticks);
		play_stream_cursor(replay, heap[0], until);
		if (!heap[0]->next)
			heap[0] = heap[--left];
		sink_first(heap, left);
	}
}

struct unspool_error *replay_run(struct replay *replay)
{
	const struct listener *listener = replay->listener;
	size_t count = replay->trace->streams.count, group = is_merged(replay) ? count : 1;
	AUTO_FREE struct trace_stream_cursor *stream_cursors =
		NEW_ARRAY(struct trace_stream_cursor, count + 1);
	AUTO_FREE struct trace_stream_cursor **heap =
		NEW_ARRAY(struct trace_stream_cursor *, group + 1);
	TRY_ALLOC(stream_cursors && heap &&
		  feeder_init(&replay->feeder, replay->trace, replay->pool, group));
	replay->bytes = trace_size(replay->trace);
	replay->budget = trace_budget_of(replay->trace, replay->out);
	for (size_t i = 0; i < count; i++) {
		stream_cursors[i].stream = stream_cursors[i].feed.cutter.stream =
			&replay->trace->streams.at[i];
		stream_cursors[i].cr3 = CR3_UNKNOWN;
	}
	for (size_t i = 0; i < count; i += group) {
		replay->stream_cursor = &stream_cursors[i];
		if (!is_merged(replay) && listener->began)
			listener->began(replay);
		play_in_time_order(replay, &stream_cursors[i], group, heap);
	}
	for (size_t i = 0; i < count; i++)
		feed_free(&replay->feeder, &stream_cursors[i].feed);
	vec_for_each(thread_track, &replay->thread_tracks)
		if (listener->finished)
			listener->finished(replay, *thread_track);
	replay->stream_cursor = NULL;
	if (!replay->error)
		replay->error = trace_budget_check(&replay->budget);
	return !replay->error && memory_failure() ? error_no_memory() : replay->error;
}

void replay_free(struct replay *replay)
{
	vec_for_each(thread_track, &replay->thread_tracks) {
		vec_free(&(*thread_track)->stack.frames);
		free(*thread_track);
	}
	vec_free(&replay->thread_tracks);
	table_free(&replay->thread_track_table);
	gap_tally_free(&replay->gaps);
	feeder_free(&replay->feeder);
}
