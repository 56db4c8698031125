// A recording's bytes, read from front to back in bounded memory.
//
// A regular file is mapped, and its pages are given back behind the reader. Anything else goes
// through buffers. Either way the bytes come in pieces, and whoever wants to keep a pointer past
// the next stream_peek() retains the piece's lease. All of this is for one thread.
#pragma once

#include "base/error.h"
#include "base/file.h"

struct lease {
	uint32_t holders;
	struct stream *stream;
	uint8_t *at;
	size_t size;
};

// Hears that compressed data ends early or is damaged. `offset` counts compressed bytes.
typedef void stream_damage_handler(void *context, uint64_t offset, const char *method,
				   const char *fault);

struct stream {
	const char *name; // for messages
	int fd;		  // where more bytes come from; -1 if nowhere
	int failure;	  // the errno value of a failed read
	bool is_mapped;
	struct expansion *expansion; // where more bytes come from, if they are compressed
	const char *refusal;	     // the limit that `failure` stands for, or NULL
	uint64_t refused_at;	     // in the compressed bytes
	struct mapped_file file;
	struct bytes unread; // what is at hand
	uint64_t offset;     // of `unread`
	struct lease *piece; // holds the start of `unread`
	struct lease *spare; // a buffer to use again
	size_t leased_bytes;
	// The input has so many bytes before any are expanded. Those of a pipe count as they come.
	uint64_t stored_size;
	uint64_t max_expansion,
		max_ratio; // It may expand to the first, plus the second times that.
};

// "-" is standard input. `path` has to outlive the stream, and the stream must not move.
struct unspool_error *stream_open(struct stream *stream, const char *path) MUST_CHECK;
// The same for a descriptor, which the stream takes over.
void stream_open_descriptor(struct stream *stream, const char *name, int fd);
// If the stream is compressed with gzip, zstd or xz, makes it give the expanded bytes. Call it
// before advancing. Damage ends the stream, and is told to `handler` unless that is NULL.
void stream_expand(struct stream *stream, stream_damage_handler *handler, void *context);
// Why the stream ended before its input did, or NULL.
struct unspool_error *stream_error(const struct stream *stream) MUST_CHECK;
// A stream that is fed through stream_room() and stream_filled().
void stream_open_empty(struct stream *stream, const char *name);
// All leases must have been released.
void stream_close(struct stream *stream);

void stream_refill(struct stream *stream, size_t size);

// The bytes at the current offset: at least `size` of them unless the input ends first.
static inline struct bytes stream_peek(struct stream *stream, size_t size)
{
	struct lease *piece = stream->piece;
	if (unlikely(size > stream->unread.size || !piece ||
		     stream->unread.at >= piece->at + piece->size))
		stream_refill(stream, size);
	return stream->unread;
}

// Steps over bytes that were peeked.
static inline void stream_advance(struct stream *stream, size_t size)
{
	stream->unread.at += size;
	stream->unread.size -= size;
	stream->offset += size;
}

// Steps over any number of bytes; false if the input ends first.
bool stream_skip(struct stream *stream, uint64_t size);

// For formats that need to seek: makes `file.bytes` the whole input, by way of a temporary file if
// need be. Call it before advancing.
struct unspool_error *stream_map_whole(struct stream *stream) MUST_CHECK;
// Confines reading of a mapped stream to `part` of its file.
void stream_seek(struct stream *stream, struct bytes part);

// Room for at least `*size` more bytes, and how much there is; NULL if memory ran out.
uint8_t *stream_room(struct stream *stream, size_t *size);

static inline void stream_filled(struct stream *stream, size_t size)
{
	stream->unread.size += size;
}

// Both accept NULL.
static inline struct lease *lease_retain(struct lease *lease)
{
	if (lease)
		lease->holders++;
	return lease;
}

void lease_end(struct lease *lease);

static inline void lease_release(struct lease *lease)
{
	if (lease && --lease->holders == 0)
		lease_end(lease);
}

// Gives back a mapped piece's pages while it is still held; reading brings them in again.
void lease_drop_pages(const struct lease *lease);
