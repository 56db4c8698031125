#include "encode/async_writer.h"

#define PIECES_PER_LOAD 16384
#define TEXT_PER_LOAD (256 * KIB)

static void unload(struct relay_load *load, struct text *out)
{
	size_t done = 0;
	if (load->text.failure)
		out->failure = load->text.failure;
	vec_for_each(piece, &load->pieces) {
		if (piece->after > done)
			text_add(out, load->text.at + done, piece->after - done);
		text_add(out, piece->at, piece->size);
		done = piece->after;
	}
	if (load->text.size > done)
		text_add(out, load->text.at + done, load->text.size - done);
	load->text.size = load->pieces.count = 0;
}

static void run(struct job *job, unsigned thread)
{
	(void)thread;
	struct relay *relay = container_of(job, struct relay, job);
	// Copies, so that the loop touches no cache line that the owner is writing to.
	struct relay_load load = relay->sent;
	struct text out = *relay->out;
	unload(&load, &out);
	relay->sent = load;
	*relay->out = out;
}

static void wait_for_job(struct relay *relay)
{
	if (relay->pool)
		pool_wait(relay->pool, &relay->job);
	relay->pool = NULL;
}

struct unspool_error *relay_send(struct relay *relay, struct pool *pool)
{
	if (relay->next.pieces.count < PIECES_PER_LOAD && relay->next.text.size < TEXT_PER_LOAD)
		return NULL;
	wait_for_job(relay);
	if (relay->out->failure)
		return text_flush(relay->out);
	struct relay_load emptied = relay->sent;
	relay->sent = relay->next;
	relay->next = emptied;
	relay->job = (struct job){ .run = run };
	pool_submit(relay->pool = pool, &relay->job);
	return NULL;
}

void relay_finish(struct relay *relay)
{
	wait_for_job(relay);
	unload(&relay->next, relay->out);
}

void relay_free(struct relay *relay)
{
	text_free(&relay->next.text);
	text_free(&relay->sent.text);
	vec_free(&relay->next.pieces);
	vec_free(&relay->sent.pieces);
}
