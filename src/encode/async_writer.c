#include "encode/async_writer.h"

#define PIECES_PER_LOAD 16384
#define TEXT_PER_LOAD (256 * KIB)

static void unload(struct async_writer_load *load, struct text *out)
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
	struct async_writer *async_writer = container_of(job, struct async_writer, job);
	// Copies, so that the loop touches no cache line that the owner is writing to.
	struct async_writer_load load = async_writer->sent;
	struct text out = *async_writer->out;
	unload(&load, &out);
	async_writer->sent = load;
	*async_writer->out = out;
}

static void wait_for_job(struct async_writer *async_writer)
{
	if (async_writer->pool)
		pool_wait(async_writer->pool, &async_writer->job);
	async_writer->pool = NULL;
}

struct unspool_error *async_writer_send(struct async_writer *async_writer, struct pool *pool)
{
	if (async_writer->next.pieces.count < PIECES_PER_LOAD &&
	    async_writer->next.text.size < TEXT_PER_LOAD)
		return NULL;
	wait_for_job(async_writer);
	if (async_writer->out->failure)
		return text_flush(async_writer->out);
	struct async_writer_load emptied = async_writer->sent;
	async_writer->sent = async_writer->next;
	async_writer->next = emptied;
	async_writer->job = (struct job){ .run = run };
	pool_submit(async_writer->pool = pool, &async_writer->job);
	return NULL;
}

void async_writer_finish(struct async_writer *async_writer)
{
	wait_for_job(async_writer);
	unload(&async_writer->next, async_writer->out);
}

void async_writer_free(struct async_writer *async_writer)
{
	text_free(&async_writer->next.text);
	text_free(&async_writer->sent.text);
	vec_free(&async_writer->next.pieces);
	vec_free(&async_writer->sent.pieces);
}
