// Cutting a stream at its sync points. Where the cuts fall depends on nothing but the bytes.
#include "pt/decode/packet.h"
#include "pt/streams.h"

// What a chunk decodes to should still be in the CPU's cache when it is used.
#define MIN_CHUNK_SIZE (12 * KIB)
// Room for the packets that follow a PSB, and padding between them.
#define LOOK_AHEAD 1024
// Giving back pages interrupts every core that decodes, so it is done seldom.
#define MIN_USED_UP (512 * KIB)

static bool is_followed(const struct trace_stream *stream, size_t piece)
{
	return piece + 1 < stream->pieces.count && !stream->pieces.at[piece + 1].break_before;
}

// Moves to the next cut, and gives how far that was.
static size_t find_cut(struct chunk_cutter *cutter)
{
	for (size_t size = 0;;) {
		struct bytes rest =
			bytes_from(cutter->stream->pieces.at[cutter->piece].bytes, cutter->within);
		size_t least = size < MIN_CHUNK_SIZE ? MIN_CHUNK_SIZE - size : 0;
		size_t psb = find_psb(bytes_from(rest, least));
		// Too near the end of a piece, it cannot be told where the pattern ends.
		if (psb != SIZE_MAX && least + psb + PSB_SIZE + 2 <= rest.size) {
			cutter->within += least + psb;
			cutter->is_continuation = true;
			return size + least + psb;
		}
		size += rest.size;
		cutter->within = 0;
		if (!is_followed(cutter->stream, cutter->piece++)) {
			cutter->is_continuation = false;
			return size;
		}
	}
}

// Up to `size` bytes from where `from` is.
static bool gather(struct chunk *chunk, struct chunk_cutter from, size_t size)
{
	const struct piece *pieces = from.stream->pieces.at;
	struct bytes part = bytes_from(pieces[from.piece].bytes, from.within);
	if (part.size >= size || !is_followed(from.stream, from.piece)) {
		chunk->bytes = bytes_slice(part, 0, MIN(size, part.size));
		return true;
	}
	if (!(chunk->copy = memory_alloc(size)))
		return false;
	chunk->bytes = (struct bytes){ chunk->copy, 0 };
	for (;; part = pieces[++from.piece].bytes) {
		part.size = MIN(part.size, size - chunk->bytes.size);
		memcpy(chunk->copy + chunk->bytes.size, part.at, part.size);
		chunk->bytes.size += part.size;
		if (chunk->bytes.size == size || !is_followed(from.stream, from.piece))
			return true;
	}
}

bool chunk_cut(struct chunk_cutter *cutter, struct chunk *chunk)
{
	if (cutter->piece == cutter->stream->pieces.count)
		return false;
	const struct chunk_cutter start = *cutter;
	const struct piece *piece = &start.stream->pieces.at[start.piece];
	*chunk = (struct chunk){
		.size = find_cut(cutter),
		.offset = start.offset,
		.reference = piece->reference,
		.break_before = start.is_continuation ? BREAK_NONE : piece->break_before,
		.is_continuation = start.is_continuation,
	};
	chunk->is_continued = cutter->is_continuation;
	cutter->offset += chunk->size;
	if (cutter->piece != start.piece) {
		chunk->used_up = bytes_from(piece->bytes, start.used_up);
		cutter->used_up = 0;
	} else if (cutter->within - start.used_up >= MIN_USED_UP) {
		chunk->used_up =
			bytes_slice(piece->bytes, start.used_up, cutter->within - start.used_up);
		cutter->used_up = cutter->within;
	}
	return gather(chunk, start, chunk->size + (chunk->is_continued ? LOOK_AHEAD : 0));
}

void chunk_free(struct chunk *chunk)
{
	if (chunk->used_up.size)
		file_drop_pages(chunk->used_up);
	free(chunk->copy);
	*chunk = (struct chunk){ 0 };
}
