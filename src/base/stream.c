#include "base/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/decoder.h"
#include "base/limits.h"
#include "base/waiting.h"

// Large enough that giving pages back costs few system calls.
#define MAPPED_PIECE_SIZE (4 * MIB)
// A record belongs to the piece that it starts in, so reading it can touch this much of the next.
#define MAPPED_PIECE_OVERHANG (128 * KIB)
#define BUFFER_SIZE MIB

struct expansion {
	struct stream compressed;
	struct decoder *decoder;
	stream_damage_handler *handler;
	void *context;
};

void stream_open_empty(struct stream *stream, const char *name)
{
	*stream = (struct stream){ .name = name, .fd = -1 };
}

static void read_from_mapping(struct stream *stream)
{
	file_close(&stream->fd);
	stream->fd = -1;
	stream_seek(stream, stream->file.bytes);
	stream->is_mapped = true;
}

void stream_open_descriptor(struct stream *stream, const char *name, int fd)
{
	stream_open_empty(stream, name);
	stream->fd = fd;
	if (lseek(fd, 0, SEEK_CUR) == 0 && file_map_descriptor(fd, &stream->file) == 0 &&
	    stream->file.bytes.size)
		read_from_mapping(stream);
	else
		fcntl(fd, F_SETPIPE_SZ, (int)BUFFER_SIZE); // fewer wake-ups, if allowed
	stream->stored_size = stream->file.bytes.size;
	memory_take_failure(); // a file that there is no room to map can still be read
}

struct unspool_error *stream_open(struct stream *stream, const char *path)
{
	bool is_stdin = same_string(path, "-");
	stream_open_empty(stream, is_stdin ? "standard input" : path);
	int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
			  : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0)
		return error_system(errno, "%s", stream->name);
	stream_open_descriptor(stream, stream->name, fd);
	return NULL;
}

struct unspool_error *stream_error(const struct stream *stream)
{
	if (stream->refusal)
		return error_new(UNSPOOL_ERROR_INPUT,
				 "%s: at offset %" PRIu64 ": %s; decompress it first", stream->name,
				 stream->refused_at, stream->refusal);
	return stream->failure ? error_system(stream->failure, "%s", stream->name) : NULL;
}

static void end_expansion(struct stream *stream)
{
	struct expansion *expansion = stream->expansion;
	if (!expansion)
		return;
	stream_close(&expansion->compressed);
	decoder_free(expansion->decoder);
	free(expansion);
	stream->expansion = NULL;
}

static void set_piece(struct stream *stream, struct lease *piece)
{
	lease_release(stream->piece);
	stream->piece = piece;
	if (piece)
		stream->leased_bytes += piece->size;
}

void stream_close(struct stream *stream)
{
	if (!stream->name)
		return;
	end_expansion(stream);
	set_piece(stream, NULL);
	free(stream->spare);
	file_unmap(&stream->file);
	file_close(&stream->fd);
	*stream = (struct stream){ 0 };
}

void stream_seek(struct stream *stream, struct bytes part)
{
	set_piece(stream, NULL);
	stream->unread = part;
	stream->offset =
		part.at ? (size_t)(part.at - stream->file.bytes.at) : stream->file.bytes.size;
}

void lease_drop_pages(const struct lease *lease)
{
	struct bytes file = lease->stream->file.bytes;
	if (lease->at == (const uint8_t *)(lease + 1))
		return; // a buffer
	size_t to_end = file.at + file.size - lease->at;
	file_drop_pages(
		(struct bytes){ lease->at, MIN(lease->size + MAPPED_PIECE_OVERHANG, to_end) });
}

void lease_end(struct lease *lease)
{
	struct stream *stream = lease->stream;
	stream->leased_bytes -= lease->size;
	lease_drop_pages(lease);
	if (!stream->is_mapped && !stream->spare && lease->size == BUFFER_SIZE)
		stream->spare = lease;
	else
		free(lease);
}

static void lease_next_mapped_piece(struct stream *stream)
{
	struct lease *piece = stream->piece;
	if (!stream->unread.size || (piece && stream->unread.at < piece->at + piece->size))
		return;
	size_t start = stream->offset & ~(MAPPED_PIECE_SIZE - 1);
	piece = NEW(struct lease);
	if (piece)
		*piece = (struct lease){
			.holders = 1,
			.stream = stream,
			.at = (uint8_t *)stream->file.bytes.at + start,
			.size = MIN(MAPPED_PIECE_SIZE, stream->file.bytes.size - start),
		};
	set_piece(stream, piece);
}

// Starts a new buffer with what is unread of the old one.
static bool lease_next_buffer(struct stream *stream, size_t room)
{
	size_t size = MAX(BUFFER_SIZE, stream->unread.size + room);
	struct lease *piece = size == BUFFER_SIZE ? stream->spare : NULL;
	if (piece)
		stream->spare = NULL;
	else if (!(piece = memory_alloc(sizeof *piece + size)))
		return false;
	*piece = (struct lease){ 1, stream, (uint8_t *)(piece + 1), size };
	if (stream->unread.size)
		memcpy(piece->at, stream->unread.at, stream->unread.size);
	stream->unread.at = piece->at;
	set_piece(stream, piece);
	return true;
}

static size_t room_left(const struct stream *stream)
{
	const struct lease *piece = stream->piece;
	return piece ? piece->at + piece->size - stream->unread.at - stream->unread.size : 0;
}

uint8_t *stream_room(struct stream *stream, size_t *size)
{
	if (room_left(stream) < *size && !lease_next_buffer(stream, *size))
		return NULL;
	*size = room_left(stream);
	return (uint8_t *)stream->unread.at + stream->unread.size;
}

// The input itself may have asked for `wanted`, so the buffer grows only as bytes come.
static uint8_t *room_towards(struct stream *stream, size_t wanted, size_t *room)
{
	*room = room_left(stream) ? 1 : MIN(wanted, MAX(stream->unread.size, BUFFER_SIZE / 2));
	return stream_room(stream, room);
}

static void refuse(struct stream *stream, const char *refusal)
{
	stream->failure = EFBIG;
	stream->refusal = refusal;
	stream->refused_at = stream->expansion ? stream->expansion->compressed.offset : 0;
}

static bool has_expanded_too_far(const struct stream *stream)
{
	return stream->offset + stream->unread.size >
	       stream->max_expansion + stream->max_ratio * stream->stored_size;
}

static void finish_expansion(struct stream *stream, enum decoder_status status)
{
	struct expansion *expansion = stream->expansion;
	const struct stream *compressed = &expansion->compressed;
	if (compressed->failure) {
		stream->failure = compressed->failure;
		stream->refusal = compressed->refusal;
		stream->refused_at = compressed->refused_at;
	} else if (status == DECODER_NO_MEMORY) {
		stream->failure = ENOMEM;
	} else if (status == DECODER_WINDOW_TOO_LARGE) {
		refuse(stream, "was compressed with a window over the limit of 256 MiB");
	} else if (status != DECODER_BETWEEN && expansion->handler) {
		expansion->handler(
			expansion->context, compressed->offset, decoder_name(expansion->decoder),
			status == DECODER_INSIDE
				? "is cut short"
				: "is damaged here or earlier, so what was read may be wrong");
	}
	end_expansion(stream);
}

static void expand_more(struct stream *stream, size_t wanted)
{
	struct stream *compressed = &stream->expansion->compressed;
	struct bytes in = stream_peek(compressed, 0);
	size_t size;
	uint8_t *at = room_towards(stream, wanted, &size);
	if (!at) {
		finish_expansion(stream, DECODER_NO_MEMORY);
		return;
	}
	if (waiting_is_cancelled()) {
		stream->failure = ECANCELED;
		end_expansion(stream);
		return;
	}
	enum decoder_status status = decoder_run(stream->expansion->decoder, &in, at, &size);
	stream_advance(compressed, compressed->unread.size - in.size);
	stream_filled(stream, size);
	stream->stored_size = compressed->stored_size;
	bool is_sound = status == DECODER_INSIDE || status == DECODER_BETWEEN;
	// The decoder gives all that it holds before a pipe is waited for.
	if (!is_sound || (!size && !stream_peek(compressed, 1).size)) {
		finish_expansion(stream, status);
	} else if (size && has_expanded_too_far(stream)) {
		refuse(stream, "expands past the limit for a file of its size and format");
		end_expansion(stream);
	}
}

static void read_more(struct stream *stream, size_t wanted)
{
	size_t room;
	uint8_t *at = room_towards(stream, wanted, &room);
	bool is_ready = at && waiting_for_input(stream->fd);
	ssize_t size = is_ready ? read(stream->fd, at, room) : 0;
	if (size > 0) {
		stream_filled(stream, size);
		stream->stored_size += size;
	} else if (size == 0 || (errno != EINTR && errno != EAGAIN)) {
		stream->failure = !at ? ENOMEM : !is_ready ? ECANCELED : size ? errno : 0;
		close(stream->fd);
		stream->fd = -1;
	}
}

void stream_refill(struct stream *stream, size_t size)
{
	if (stream->is_mapped)
		lease_next_mapped_piece(stream);
	while (stream->fd >= 0 && stream->unread.size < size)
		read_more(stream, size - stream->unread.size);
	while (stream->expansion && stream->unread.size < size)
		expand_more(stream, size - stream->unread.size);
}

void stream_expand(struct stream *stream, stream_damage_handler *handler, void *context)
{
	for (int layers = 0; decoder_recognises(stream_peek(stream, DECODER_MAGIC_SIZE));
	     layers++) {
		if (layers == LIMIT_COMPRESSION_LAYERS) {
			refuse(stream, "has been compressed more than twice");
			return;
		}
		struct decoder *decoder = decoder_new(stream->unread);
		struct expansion *expansion = decoder ? NEW(struct expansion) : NULL;
		if (!expansion) {
			decoder_free(decoder);
			stream->failure = ENOMEM;
			return;
		}
		// Nothing has been read, so only the stream's own lease has to follow it.
		*expansion = (struct expansion){ *stream, decoder, handler, context };
		if (stream->piece)
			stream->piece->stream = &expansion->compressed;
		stream_open_empty(stream, stream->name);
		stream->expansion = expansion;
		stream->max_expansion = LIMIT_INPUT_EXPANSION_BASE;
		stream->max_ratio = LIMIT_INPUT_EXPANSION_RATIO;
	}
}

bool stream_skip(struct stream *stream, uint64_t size)
{
	while (size) {
		size_t at_hand = stream_peek(stream, 1).size;
		if (!at_hand)
			return false;
		stream_advance(stream, MIN(at_hand, size));
		size -= MIN(at_hand, size);
	}
	return true;
}

static int copy_rest(struct stream *stream, int fd)
{
	for (struct bytes bytes; (bytes = stream_peek(stream, 1)).size;) {
		int failure = file_write_all(fd, bytes.at, bytes.size);
		if (failure)
			return failure;
		stream_advance(stream, bytes.size);
	}
	return 0;
}

struct unspool_error *stream_map_whole(struct stream *stream)
{
	if (stream->is_mapped)
		return NULL;
	CLEANUP(file_close) int copy = -1;
	int failure = file_make_temporary(&copy);
	if (!failure)
		failure = copy_rest(stream, copy);
	TRY(stream_error(stream));
	if (!failure)
		failure = file_map_descriptor(copy, &stream->file);
	if (failure)
		return error_system(failure, "%s: cannot keep a temporary copy", stream->name);
	read_from_mapping(stream);
	return NULL;
}
