#include "pt/streams.h"

#include <unistd.h>

#include "pt/decode/packet.h"

// perf pads each piece with zeros to a multiple of this.
#define PIECE_ALIGNMENT 8
// Only a made-up trace has more sync points that are followed by the same bytes as another.
#define MAX_FALSE_OVERLAPS 256
#define OVERLAP_PROBE_SIZE 64

static struct trace_stream *stream_of(struct trace_streams *streams, struct trace_stream model)
{
	table_for_each_match(index, &streams->table, hash_u64(model.id))
		if (streams->at[index].id == model.id)
			return &streams->at[index];
	return table_push(&streams->table, hash_u64(model.id), streams, model) != NONE
		       ? vec_last(streams)
		       : NULL;
}

static bool lies_within(struct bytes part, struct bytes whole)
{
	return (uintptr_t)part.at - (uintptr_t)whole.at < whole.size;
}

static struct unspool_error *spill(struct trace_streams *streams, struct piece *piece)
{
	int failure = streams->has_spill ? 0 : file_make_temporary(&streams->spill_fd);
	streams->has_spill |= !failure;
	if (!failure)
		failure = file_write_all(streams->spill_fd, piece->bytes.at, piece->bytes.size);
	if (failure)
		return error_system(failure, "cannot keep the trace in a temporary file");
	piece->bytes.at = NULL;
	piece->spill_offset = streams->spill_size;
	streams->spill_size += piece->bytes.size;
	return NULL;
}

struct unspool_error *streams_note(struct trace_streams *streams, const struct input *input,
				   const struct event *event, bool are_per_cpu)
{
	const struct trace_data *data = &event->trace;
	if (event->kind == EVENT_TRACE_LOSS) {
		struct stream_loss loss = { data->position, are_per_cpu ? event->cpu : event->tid };
		TRY_ALLOC(vec_push(&streams->losses, loss));
		return NULL;
	}
	if (!data->bytes.size)
		return NULL;
	struct piece piece = { data->bytes, data->position, data->reference };
	if (!input->stream.is_mapped || !lies_within(piece.bytes, input->stream.file.bytes))
		TRY(spill(streams, &piece));
	struct trace_stream *stream =
		stream_of(streams, (struct trace_stream){ data->stream, event->cpu, event->tid,
							  input->name });
	TRY_ALLOC(stream && vec_push(&stream->pieces, piece));
	return NULL;
}

bool streams_add_file(struct trace_streams *streams, uint64_t id, const char *file,
		      struct bytes bytes)
{
	struct trace_stream stream = { id, id <= INT32_MAX ? (int32_t)id : -1, -1, file };
	return vec_push(streams, stream) &&
	       (!bytes.size || vec_push(&vec_last(streams)->pieces, (struct piece){ bytes }));
}

static size_t possible_padding(struct bytes bytes)
{
	size_t zeros = 0;
	while (zeros < MIN(bytes.size, PIECE_ALIGNMENT - 1) && !bytes.at[bytes.size - 1 - zeros])
		zeros++;
	return zeros;
}

// Where the next piece starts tells how much of this one is padding.
static void join_pieces(struct piece *old, struct piece *new)
{
	uint64_t advance = new->position - old->position;
	if (new->position > old->position && advance > old->bytes.size)
		new->break_before = BREAK_LOST;
	else if (advance <= old->bytes.size &&
		 old->bytes.size - advance <= possible_padding(old->bytes))
		old->bytes.size = advance;
}

// The offset in `old` from which all of it is repeated at the start of `new`; SIZE_MAX if none.
static size_t find_overlap(struct bytes old, struct bytes new)
{
	size_t from = old.size - MIN(old.size, new.size);
	for (int misses = 0; misses < MAX_FALSE_OVERLAPS; from += PSB_SIZE) {
		size_t psb = find_psb(bytes_from(old, from));
		if (psb == SIZE_MAX)
			break;
		from += psb;
		struct bytes tail = bytes_from(old, from);
		if (memcmp(tail.at, new.at, MIN(tail.size, OVERLAP_PROBE_SIZE)) != 0)
			continue;
		if (memcmp(tail.at, new.at, tail.size) == 0)
			return from;
		misses++;
	}
	return SIZE_MAX;
}

// `before` is the last snapshot as it was recorded. It ends where the piece `old` does.
static void join_snapshots(struct bytes before, struct piece *old, struct piece *new)
{
	size_t padding = possible_padding(before);
	struct bytes synced = bytes_from(new->bytes, find_psb(new->bytes));
	before.size -= padding;
	size_t overlap = find_overlap(before, synced);
	if (overlap == SIZE_MAX) {
		new->break_before = BREAK_SNAPSHOT;
		return;
	}
	old->bytes.size -= MIN(padding, old->bytes.size);
	new->bytes = bytes_from(synced, before.size - overlap);
}

static int by_owner_and_position(const void *first, const void *second)
{
	const struct stream_loss *a = first, *b = second;
	return a->owner != b->owner ? COMPARE(a->owner, b->owner)
				    : COMPARE(a->position, b->position);
}

// How far past `from` its owner's next loss is; UINT64_MAX if there is none. `losses` are sorted.
static uint64_t distance_to_loss(const struct trace_streams *streams, struct stream_loss from)
{
	const struct stream_loss *losses = streams->losses.at;
	size_t low = 0;
	for (size_t high = streams->losses.count; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (by_owner_and_position(&losses[middle], &from) > 0)
			high = middle;
		else
			low = middle + 1;
	}
	bool is_found = low < streams->losses.count && losses[low].owner == from.owner;
	return is_found ? losses[low].position - from.position : UINT64_MAX;
}

// Splits the pieces where data was lost.
static bool mark_losses(struct trace_stream *stream, const struct trace_streams *streams,
			int32_t owner)
{
	typeof(stream->pieces) marked = { 0 };
	bool is_done = true, is_after_loss = false;
	vec_for_each(piece, &stream->pieces) {
		struct piece rest = *piece;
		while (is_done && rest.bytes.size) {
			uint64_t distance = distance_to_loss(
				streams, (struct stream_loss){ rest.position, owner });
			struct piece part = rest;
			part.bytes.size = MIN(distance, rest.bytes.size);
			part.break_before = is_after_loss ? BREAK_LOST : rest.break_before;
			is_done = vec_push(&marked, part);
			is_after_loss = distance <= rest.bytes.size;
			rest.bytes = bytes_from(rest.bytes, part.bytes.size);
			rest.position += part.bytes.size;
		}
	}
	vec_free(&stream->pieces);
	stream->pieces = marked;
	return is_done;
}

static void join_all(struct trace_stream *stream, struct bytes spilled, bool are_snapshots)
{
	struct bytes before = { 0 };
	vec_for_each(piece, &stream->pieces) {
		if (!piece->bytes.at)
			piece->bytes = bytes_slice(spilled, piece->spill_offset, piece->bytes.size);
		struct bytes recorded = piece->bytes;
		if (before.size && are_snapshots)
			join_snapshots(before, piece - 1, piece);
		else if (before.size)
			join_pieces(piece - 1, piece);
		before = recorded;
	}
}

struct unspool_error *streams_finish(struct trace_streams *streams, bool are_snapshots,
				     bool are_per_cpu)
{
	int failure =
		streams->has_spill ? file_map_descriptor(streams->spill_fd, &streams->spill) : 0;
	if (failure)
		return error_system(failure, "cannot read the trace back from a temporary file");
	if (are_snapshots) // their buffer is meant to fill
		streams->losses.count = 0;
	vec_sort(&streams->losses, by_owner_and_position);
	vec_for_each(stream, streams) {
		join_all(stream, streams->spill.bytes, are_snapshots);
		TRY_ALLOC(mark_losses(stream, streams, are_per_cpu ? stream->cpu : stream->tid));
		vec_for_each(piece, &stream->pieces)
			stream->size += piece->bytes.size;
	}
	return NULL;
}

void streams_free(struct trace_streams *streams)
{
	vec_for_each(stream, streams)
		vec_free(&stream->pieces);
	vec_free(streams);
	vec_free(&streams->losses);
	table_free(&streams->table);
	file_unmap(&streams->spill);
	if (streams->has_spill)
		close(streams->spill_fd);
}
