// Plays a whole trace back to a listener: each thread's steps in the order that it ran them, with
// its call stack. Decoding is spread over a pool; the listener is called on the caller's thread.
#pragma once

#include "pt/calls.h"
#include "pt/decode/feed.h"
#include "pt/gaps.h"

// A thread. Where a trace tells only processes apart, a process on one CPU.
struct thread_track {
	const struct traced_thread *thread;
	const struct trace_stream *stream; // NULL unless it is confined to one
	struct call_stack stack;
	uint64_t gaps_seen; // of that stream
	void *state;	    // the listener's own
};

// Where one stream has got to.
struct trace_stream_cursor {
	const struct trace_stream *stream;
	struct thread_track *thread_track;
	uint64_t ticks; // as of the last timing packet; 0 if there has been none
	uint64_t cr3;
	uint64_t instructions;

	struct feed feed;
	const struct step *next;
	const struct gap *gaps;
	bool is_in_gap, has_broken;
	uint64_t break_ticks, break_count;
	size_t broken_turn; // the last of its CPU that a break has reached
	// For stream_cursor_fine_time(). The pace is in ticks per instruction, times 2^16.
	uint64_t instructions_at_ticks, pace, running_pace;
};

struct replay;

struct played {
	const struct step *end;
	uint64_t instructions;
};

// Any of the calls may be NULL. The current stream cursor's thread track is the one concerned.
struct listener {
	// These steps ran one after another, within one call. Any of them may be a superblock.
	void (*ran)(struct replay *replay, const struct step *steps, size_t count);
	// The stack has changed, and `step` is the first to run on it.
	void (*moved)(struct replay *replay, enum move move, const struct step *step);
	// `gap` is NULL unless the note is one. Of gaps with no instruction between, only the
	// first.
	void (*noted)(struct replay *replay, const struct step *note, const struct gap *gap);
	// A stream starts, unless they are merged.
	void (*began)(struct replay *replay);
	// Comes for each thread track at the end, also after a failure.
	void (*finished)(struct replay *replay, struct thread_track *thread_track);
	// Takes the place of `ran` and `moved` where calling those would cost too much. It plays
	// the steps up to the next note on the stack itself, and says how far it got.
	struct played (*play)(struct replay *replay, struct call_stack *stack,
			      const struct step *steps);
	bool wants_fine_time;
	bool is_by_stream; // one after another, even where threads move between them
};

// Embed one in the listener's own state. Fill in the first group, and zero the rest.
struct replay {
	const struct listener *listener;
	struct trace *trace;
	struct pool *pool;
	const struct text *out; // whose failure ends the replay; may be NULL

	struct unspool_error *error; // the listener sets it to end the replay
	struct trace_stream_cursor *stream_cursor;
	uint64_t instructions;
	uint64_t bytes_cut, bytes; // of the trace, for the progress
	struct trace_budget
		budget; // the listener pays for its own work, and stops once it is spent
	struct gap_tally gaps;
	struct feeder feeder;
	VEC(struct thread_track *) thread_tracks;
	struct table thread_track_table;
};

struct unspool_error *replay_run(struct replay *replay) MUST_CHECK;
void replay_free(struct replay *replay);

// In nanoseconds if the trace can tell them, else in ticks; 0 if it has no time.
static inline uint64_t stream_cursor_time(const struct replay *replay)
{
	return trace_time(&replay->trace->setup, replay->stream_cursor->ticks);
}

// The time between two timing packets, shared out evenly among the instructions. A trace with no
// time counts one for each instruction.
static inline uint64_t stream_cursor_fine_time(const struct replay *replay)
{
	const struct trace_stream_cursor *stream_cursor = replay->stream_cursor;
	if (!stream_cursor->ticks)
		return stream_cursor->instructions;
	uint64_t since = stream_cursor->instructions - stream_cursor->instructions_at_ticks;
	return trace_time(&replay->trace->setup,
			  stream_cursor->ticks + (since * stream_cursor->pace >> 16));
}

static inline bool move_is_call(enum move move)
{
	return move == MOVE_CALL || move == MOVE_TAIL_CALL;
}
