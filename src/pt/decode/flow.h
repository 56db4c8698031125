// Follows one chunk of a trace through the code, and writes down the steps.
//
// libipt's decoders do the same job. This one is several times faster, because one look-up takes
// it past several branches, and it hands over blocks that already know their function.
#pragma once

#include "pt/decode/clock.h"
#include "pt/decode/steps.h"
#include "pt/decode/tnt.h"
#include "pt/trace.h"

// As deep as the CPU's own, by which it leaves out the targets of returns.
#define RETURN_STACK_SIZE 64
#define TARGET_CACHE_SIZE 2048
#define STRIDE_CACHE_SIZE 8192
// Room that one turn of decoding can need.
#define FLOW_MARGIN 32

// With the CPU's mode, this settles what code is at an address.
struct view_key {
	const struct space_version *version;
	uint32_t everywhere_version, generation;
};

struct cached_target {
	uint64_t address;
	struct view_key view;
	const struct block *block;
};

// Where the program goes on after a stride.
enum stride_end {
	STRIDE_NONE, // not even its first block can run quickly
	STRIDE_LINK,
	STRIDE_CALL,
	STRIDE_RETURN, // to the last call
	STRIDE_TARGET, // of the next packet
};

// How far the next few outcomes take the program from the block `first`.
struct stride {
	const struct block *first, *ran;
	const struct block *next; // after STRIDE_LINK and STRIDE_CALL
	uint8_t window;		  // those outcomes, as strides.c sums them up
	uint8_t used;		  // how many of them
	uint8_t end;		  // enum stride_end
	uint8_t part_count;	  // as in `ran`
};

// What one worker has lately found. A zeroed one is empty.
struct flow_cache {
	struct stride strides[STRIDE_CACHE_SIZE];
	struct cached_target targets[TARGET_CACHE_SIZE];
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
	struct flow_cache *cache;

	struct step *out, *out_limit; // a superblock lowers the limit for its further parts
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
	struct view_key view_key;
	uint64_t view_until; // in the sideband's time
};

// Takes over the chunk.
void flow_start(struct flow *flow, struct trace *trace, const struct trace_stream *stream,
		struct chunk chunk);
// Replaces `steps` with the next ones, and NOTE_END after them. Call it again until the state is
// FLOW_ENDED. `room` is well above FLOW_MARGIN, and counts plain blocks, so that it runs out at the
// same place however they are joined. The gaps hold until the next call. False if memory ran out.
bool flow_run(struct flow *flow, struct flow_cache *cache, struct steps *steps, size_t room);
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

static inline bool context_stays(const struct flow *flow, enum arrival arrival)
{
	return arrival == ARRIVAL_BRANCH && flow->next_cr3 == flow->cr3 &&
	       flow->next_mode == flow->view.mode && flow->next_is_guest == flow->is_guest;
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
// Runs the current block, or reads the packets that it needs first.
void flow_run_block(struct flow *flow);
// For when the same addresses may have become other code. Calls keep only their return addresses.
void flow_forget_blocks(struct flow *flow);

static inline struct cached_target *cached_target_for(const struct flow *flow, uint64_t address)
{
	return &flow->cache->targets[hash_u64(address) % TARGET_CACHE_SIZE];
}

// NULL if it has to be looked for.
static inline const struct block *cached_block_at(const struct flow *flow, uint64_t address)
{
	const struct cached_target *cached = cached_target_for(flow, address);
	bool is_same = cached->address == address &&
		       memcmp(&cached->view, &flow->view_key, sizeof cached->view) == 0 &&
		       cached->block->mode == flow->view.mode && !flow->is_guest;
	return is_same ? cached->block : NULL;
}

static inline const struct block *linked(const struct block *block, bool is_taken)
{
	return atomic_load_explicit(&block->next[is_taken], memory_order_acquire);
}

static inline const struct step *top_call(const struct flow *flow)
{
	return &flow->returns[flow->return_top % RETURN_STACK_SIZE];
}

static inline void push_return(struct flow *flow, struct step call)
{
	flow->returns[++flow->return_top % RETURN_STACK_SIZE] = call;
	flow->return_count += flow->return_count < RETURN_STACK_SIZE;
}

static inline void pop_return(struct flow *flow)
{
	flow->return_top--;
	flow->return_count -= flow->return_count > 0;
}

// strides.c

// Runs blocks for as long as that takes no more than links, short TNT packets and known
// targets.
void flow_run_quickly(struct flow *flow);
