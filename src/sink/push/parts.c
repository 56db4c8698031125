#include "sink/push/parts.h"

#include <inttypes.h>

// By default Pyroscope takes 16,000 samples in a profile, and never more than 2 MB at once. It
// measures an OTLP request by the pprof profiles that it makes of it, which have a copy of the
// names each, and a label for each attribute of each sample.
#define MAX_PART_SAMPLES 16000
#define MAX_PART_SIZE (768 * KIB)
// A database likes few large inserts.
#define LINES_PART_SIZE (4 * MIB)
// Pyroscope takes profiles with the same labels and the same millisecond for copies of one.
#define TIME_BETWEEN_PARTS (NS_PER_SECOND / 1000)

struct parts_sink {
	struct sink sink;
	struct sender *sender;
	struct push_progress *progress;
	struct text part;
	uint64_t count, refused;
	struct unspool_error *refusal; // This is the first.
};

static struct parts_sink *parts_of(struct sink *sink)
{
	return container_of(sink, struct parts_sink, sink);
}

// Takes over the error of the part that was tried last.
static struct unspool_error *stop_at(const struct parts_sink *parts, struct unspool_error *error)
{
	if (parts->count == 1 || memory_failure())
		return error;
	struct unspool_error *longer =
		error_new(unspool_error_code(error), "%s; earlier requests were taken: %" PRIu64,
			  unspool_error_message(error), parts->count - 1);
	unspool_error_free(error);
	return longer;
}

static struct unspool_error *send_part(struct parts_sink *parts)
{
	struct push_progress *progress = parts->progress;
	TRY_ALLOC(!parts->part.failure && !memory_failure());
	bool is_new = parts->part.size && parts->count++ >= progress->parts;
	struct unspool_error *error = is_new ? sender_send(parts->sender, &parts->part) : NULL;
	parts->part.size = 0;
	if (error && (!progress->note || parts->sender->has_run_out || memory_failure()))
		return stop_at(parts, error);
	if (error && parts->refused++)
		unspool_error_free(error);
	else if (error)
		parts->refusal = error;
	progress->parts += is_new;
	if (is_new && progress->note)
		progress->note(progress);
	return NULL;
}

static struct unspool_error *add_line(struct sink *sink, const struct profile *profile,
				      const struct observed_sample *sample)
{
	struct parts_sink *parts = parts_of(sink);
	TRY(sender_format(parts->sender)->write_sample(profile, sample, &parts->part));
	return parts->part.size >= LINES_PART_SIZE ? send_part(parts) : NULL;
}

// Gives the part up to `wanted` of its aggregates, and says how many it got.
static size_t extend(const struct profile *profile, struct message_part *part, size_t wanted)
{
	size_t count = 0;
	for (part->end = part->first; part->end < profile->aggregates.count && count < wanted;)
		count += part_takes(part, &profile->aggregates.at[part->end++]);
	return count;
}

// How many aggregates fit shows only in trying, and one part's number is a good guess for the next.
static struct unspool_error *send_event_type(struct parts_sink *parts,
					     const struct profile *profile, uint32_t event_type)
{
	message_encoder *encode = sender_format(parts->sender)->encode;
	struct message_part part = { .event_type = event_type };
	for (size_t wanted = MAX_PART_SAMPLES, count; (count = extend(profile, &part, wanted));) {
		part.max_size = count > 1 ? MAX_PART_SIZE : SIZE_MAX;
		parts->part.size = 0;
		if (!encode(profile, &part, &parts->part)) {
			TRY_ALLOC(!memory_failure() && count > 1);
			wanted = count / 2;
			continue;
		}
		if (parts->part.size < MAX_PART_SIZE / 2)
			wanted = MIN(2 * wanted, MAX_PART_SAMPLES);
		TRY(send_part(parts));
		part.first = part.end;
		part.delay += TIME_BETWEEN_PARTS;
	}
	return NULL;
}

static struct unspool_error *flush(struct sink *sink, const struct profile *profile, bool is_last)
{
	(void)is_last;
	struct parts_sink *parts = parts_of(sink);
	TRY(send_part(parts));
	for (uint32_t i = 0; !sink->sample && i < profile->event_types.count; i++)
		if (profile->event_types.at[i].samples)
			TRY(send_event_type(parts, profile, i));
	if (!parts->refusal)
		return NULL;
	const char *cause = unspool_error_message(parts->refusal);
	return parts->count == 1 ? error_new(UNSPOOL_ERROR_SYSTEM, "%s", cause)
				 : error_new(UNSPOOL_ERROR_SYSTEM,
					     "%s, to %" PRIu64 " of its %" PRIu64 " requests",
					     cause, parts->refused, parts->count);
}

static void release(struct sink *sink)
{
	text_free(&parts_of(sink)->part);
	unspool_error_free(parts_of(sink)->refusal);
}

struct unspool_error *parts_sink_new(struct sender *sender, struct push_progress *progress,
				     struct sink **sink)
{
	const struct export_format *format = sender_format(sender);
	struct parts_sink parts = {
		{ NEEDS_OF_A_PROFILE | NEED_PARTS_OF_WAITS | format->needs,
		  .sample = format->write_sample ? add_line : NULL, .flush = flush,
		  .release = release },
		sender,
		progress,
	};
	return sink_copy(&parts.sink, sizeof parts, sink);
}
