// The bytes of a trace. A stream is all that one CPU or thread wrote. It is stored in pieces, and
// is decoded in chunks, which start at sync points and so need nothing from one another.
#pragma once

#include "model/input.h"

enum break_kind {
	BREAK_NONE,
	BREAK_LOST,	// the recorder's buffer was full
	BREAK_SNAPSHOT, // nothing was asked for in between
};

struct piece {
	struct bytes bytes;
	uint64_t position, reference; // as in struct trace_data
	uint64_t spill_offset;	      // where the bytes are, while `bytes.at` is NULL
	enum break_kind break_before;
};

struct trace_stream {
	uint64_t id;	  // as the recording numbers it
	int32_t cpu, tid; // -1 if unknown
	const char *file;
	uint64_t size;
	VEC(struct piece) pieces;
};

// The position in a stream at which the recorder ran out of room.
struct stream_loss {
	uint64_t position;
	int32_t owner; // the stream's CPU, or its thread if they are not per CPU
};

// A zeroed one is empty.
struct trace_streams {
	VEC(struct trace_stream);
	struct table table;
	VEC(struct stream_loss) losses;
	// Pieces that do not stay in memory, as from a pipe, go to a temporary file.
	bool has_spill;
	int spill_fd;
	uint64_t spill_size;
	struct mapped_file spill;
};

// Takes EVENT_TRACE_DATA and EVENT_TRACE_LOSS.
struct unspool_error *streams_note(struct trace_streams *streams, const struct input *input,
				   const struct event *event, bool are_per_cpu) MUST_CHECK;
// A stream that is one whole mapped file. False if memory ran out.
bool streams_add_file(struct trace_streams *streams, uint64_t id, const char *file,
		      struct bytes bytes) MUST_CHECK;
// Takes out padding, and what snapshots repeat, and finds the breaks.
struct unspool_error *streams_finish(struct trace_streams *streams, bool are_snapshots,
				     bool are_per_cpu) MUST_CHECK;
void streams_free(struct trace_streams *streams);

// chunks.c

struct chunk {
	// Its own `size` bytes, and then the start of the next chunk, which says where the program
	// was as this one ended.
	struct bytes bytes;
	size_t size;
	uint64_t offset; // in the stream
	uint64_t reference;
	enum break_kind break_before;
	bool is_continued, is_continuation;
	uint8_t *copy;	      // of bytes that lie in several pieces
	struct bytes used_up; // what is no longer needed once this chunk is decoded
};

// Zeroed but for `stream`, it is at the start.
struct chunk_cutter {
	const struct trace_stream *stream;
	size_t piece, within;
	size_t used_up; // how much of the piece earlier chunks give back
	uint64_t offset;
	bool is_continuation;
};

// False at the end of the stream, or if memory ran out.
bool chunk_cut(struct chunk_cutter *cutter, struct chunk *chunk);
// Also gives back the pages that are used up.
void chunk_free(struct chunk *chunk);
