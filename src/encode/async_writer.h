// Output that is mostly the same pieces over and over. The pool's owner only lists them, and a
// worker copies and writes them meanwhile.
#pragma once

#include "base/pool.h"
#include "base/text.h"
#include "base/vec.h"

struct async_writer_piece {
	const char *at;
	size_t size;
	size_t after; // how much of the load's own text comes before it
};

struct async_writer_load {
	struct text text;
	VEC(struct async_writer_piece) pieces;
};

// Zero it, and set `out`, which is not to be touched again before async_writer_finish().
struct async_writer {
	struct text *out;
	struct async_writer_load next; // add to its text directly
	struct async_writer_load sent;
	struct job job;
	struct pool *pool; // that has the job; NULL if none has
};

// The piece has to stay in place until async_writer_finish(). False if memory ran out.
static inline bool async_writer_add_piece(struct async_writer *async_writer, const char *at,
					  size_t size)
{
	return vec_push(&async_writer->next.pieces,
			(struct async_writer_piece){ at, size, async_writer->next.text.size });
}

// Call it now and then: it sends what has gathered, if that is enough. Fails if writing has.
struct unspool_error *async_writer_send(struct async_writer *async_writer, struct pool *pool)
	MUST_CHECK;
// Puts all that was added into `out`. More may be added afterwards.
void async_writer_finish(struct async_writer *async_writer);
// After async_writer_finish().
void async_writer_free(struct async_writer *async_writer);
