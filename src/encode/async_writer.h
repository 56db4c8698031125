// Output that is mostly the same pieces over and over. The pool's owner only lists them, and a
// worker copies and writes them meanwhile.
#pragma once

#include "base/pool.h"
#include "base/text.h"
#include "base/vec.h"

struct relay_piece {
	const char *at;
	size_t size;
	size_t after; // how much of the load's own text comes before it
};

struct relay_load {
	struct text text;
	VEC(struct relay_piece) pieces;
};

// Zero it, and set `out`, which is not to be touched again before relay_finish().
struct relay {
	struct text *out;
	struct relay_load next; // add to its text directly
	struct relay_load sent;
	struct job job;
	struct pool *pool; // that has the job; NULL if none has
};

// The piece has to stay in place until relay_finish(). False if memory ran out.
static inline bool relay_add_piece(struct relay *relay, const char *at, size_t size)
{
	return vec_push(&relay->next.pieces,
			(struct relay_piece){ at, size, relay->next.text.size });
}

// Call it now and then: it sends what has gathered, if that is enough. Fails if writing has.
struct unspool_error *relay_send(struct relay *relay, struct pool *pool) MUST_CHECK;
// Puts all that was added into `out`. More may be added afterwards.
void relay_finish(struct relay *relay);
// After relay_finish().
void relay_free(struct relay *relay);
