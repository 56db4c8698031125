// Follows one chunk of a trace through the code, and writes down the steps.
//
// libipt's decoders do the same job. This one is several times faster, because most branches are
// one load from a linked block, and it hands over blocks that already know their function.
#pragma once

#include "pt/decode/clock.h"
#include "pt/decode/steps.h"
#include "pt/trace.h"

// As deep as the CPU's own, by which it leaves out the targets of returns.
#define RETURN_STACK_SIZE 64
#define TARGET_CACHE_SIZE 2048
// Branch outcomes are taken from the top of a word, and a set bit follows the last.
#define NO_OUTCOMES (UINT64_C(1) << 63)
// Room that one turn of decoding can need.
#define FLOW_MARGIN 32

// The blocks that one worker lately found at addresses. A zeroed one is empty.
struct target_cache {
	struct cached_target {
		uint64_t address, view;
		const struct block *block;
	} at[TARGET_CACHE_SIZE];
};

// The next thing that the packets say, other than the outcome of a conditional branch.
enum decoder_event_kind {
	DECODED_NONE,
	DECODED_TARGET,	 // of an indirect branch
	DECODED_ENABLE,	 // at the address
	DECODED_DISABLE, // at the next branch, or at one that goes to the address
	// These happen when the program is about to run the instruction at `at`.
	DECODED_INTERRUPT,
	DECODED_SYNC,
	DECODED_TRANSACTION,
	DECODED_WAYPOINT, // it only says where the program is
	// These happen at once.
	DECODED_OVERFLOW,
	DECODED_BAD,
	DECODED_END,
};

struct decoder_event {
	enum decoder_event_kind kind;
	bool has_at, has_target;
	bool disables;	 // an interrupt that leads out of what is traced
	bool ends_chunk; // a sync point that the next chunk starts at
	uint8_t tsx;	 // the payload of MODE.TSX, if that came with it
	uint64_t at, target;
};

enum flow_state {
	FLOW_UNSYNCED, // looking for a PSB
	FLOW_DISABLED,
	FLOW_LOST, // in code that we do not have, until a packet gives an address
	FLOW_RUNNING,
	FLOW_ENDED,
};

struct flow {
	struct trace *trace;
	const struct trace_stream *stream;
	struct chunk chunk;
	struct target_cache *targets;

	struct step *out, *out_limit;
	VEC(struct gap) gaps;

	// events.c
	struct packet_reader reader;
	struct trace_clock clock;
	uint64_t outcomes;
	struct decoder_event decoder_event;
	struct decoder_event partial; // one that needs more packets
	bool is_in_sync, expects_status_address, is_after_overflow;
	bool defers_targets; // the CPU was seen to put outcomes before an earlier branch's target
	enum x86_mode next_mode;
	uint64_t next_cr3;
	bool next_is_guest;
	uint64_t noted_lost_timing;

	// flow.c and branches.c
	enum flow_state state;
	const struct block *block; // the next to run, while running
	uint64_t address;
	uint64_t doubtful_address; // came after an overflow, when tracing may have been off
	struct step returns[RETURN_STACK_SIZE]; // the calls; a ring
	unsigned return_top, return_count;
	bool lacks_returns;		      // some calls were made in code that we do not have
	size_t blind_steps, most_blind_steps; // since the last use of a packet
	const uint8_t *blind_at;
	uint64_t blind_outcomes;

	// context.c
	const struct cpu_turns *turns; // NULL unless the CPU tells the thread
	size_t least_turn;	       // that the time may not have caught up with
	const struct traced_thread *own_thread, *thread;
	uint64_t cr3;
	bool is_guest, has_unknown_cr3;
	struct code_view view;
	uint64_t view_key, view_until; // the latter in the sideband's time
};

// Takes over the chunk.
void flow_start(struct flow *flow, struct trace *trace, const struct trace_stream *stream,
		struct chunk chunk);
// Writes steps from `steps` on, and NOTE_END after them. Call it again until the state is
// FLOW_ENDED. `room` is well above FLOW_MARGIN. The gaps hold until the next call.
void flow_run(struct flow *flow, struct target_cache *targets, struct step *steps, size_t room);
void flow_free(struct flow *flow);

// The rest is shared by the files of the decoder.

const struct block *note_block(enum note_kind kind);

static inline void flow_note(struct flow *flow, enum note_kind kind, uint64_t value)
{
	*flow->out++ = (struct step){ note_block(kind), value };
}

void flow_note_gap(struct flow *flow, enum gap_cause cause, uint64_t address,
		   const struct module *module);
// Gives up until the next sync point.
void flow_fail(struct flow *flow, enum gap_cause cause);
// The program has come to where the decoder event says that it was interrupted.
void flow_take_interrupt(struct flow *flow);

static inline struct decoder_event flow_take_event(struct flow *flow)
{
	struct decoder_event decoder_event = flow->decoder_event;
	flow->decoder_event.kind = DECODED_NONE;
	return decoder_event;
}

static inline void flow_disable(struct flow *flow, bool is_interrupt)
{
	flow->decoder_event.kind = DECODED_NONE;
	flow_note(flow, NOTE_DISABLED, is_interrupt);
	flow->state = FLOW_DISABLED;
}

// events.c

// Reads packets until there are more outcomes, or a decoder event, or no more room for notes.
void flow_read_ahead(struct flow *flow);

// context.c

enum arrival {
	ARRIVAL_BRANCH, // the thread stays the same
	ARRIVAL_ENTRY,	// from what is not traced, or from the kernel
	ARRIVAL_SYNC,
	ARRIVAL_SWITCH, // at the place where Linux changes threads
};

static inline enum arrival arrival_from(uint64_t from, uint64_t to)
{
	return is_kernel_address(from) && !is_kernel_address(to) ? ARRIVAL_ENTRY : ARRIVAL_BRANCH;
}

void context_start(struct flow *flow);
// Takes on the mode and the address space that packets have announced, and finds who runs.
void context_arrive(struct flow *flow, enum arrival arrival, uint64_t address);
// Call it when the time has changed.
void context_follow_time(struct flow *flow);

// branches.c

// Finds the block at `address`, or else notes a gap.
void flow_find_block(struct flow *flow);
void flow_go_to(struct flow *flow, enum arrival arrival, uint64_t address);
// Runs blocks for as long as that takes no more than links and short TNT packets.
void flow_run_quickly(struct flow *flow);
// Runs the current block, or reads the packets that it needs first.
void flow_run_block(struct flow *flow);
// For when the same addresses may have become other code. Calls keep only their return addresses.
void flow_forget_blocks(struct flow *flow);
