// A packed recording as an input format: a perf.data whose samples refer to a section of ours.
#include "source/packed/reader.h"

#include <inttypes.h>
#include <zstd.h>

#include "base/decompress.h"
#include "base/sorted.h"
#include "base/version.h"
#include "source/formats.h"

// Where the file header has these.
#define DATA_SIZE_AT 48
#define FEATURE_BITS_AT 72
#define EXPANSION_STEP (64 * KIB)
// Version 1 was written for a limit on its records' bytes alone, and a sample has over 64.
#define VERSION_1_RECORDS(file_size) ((GIB + 4096 * (uint64_t)(file_size)) / 64)

static uint64_t header_word(struct bytes head, size_t offset)
{
	bool swap = bytes_start_with(head, "PERFILE2", 8) == HOST_IS_BIG_ENDIAN;
	struct cursor c = cursor_at(head, offset, swap);
	return take_u64(&c);
}

static bool recognises(struct bytes head)
{
	uint64_t bits = header_word(head, FEATURE_BITS_AT + PACKED_FEATURE / 64 * sizeof bits);
	return perf_recognises(head) && header_word(head, 8) == FILE_HEADER_SIZE &&
	       bits >> PACKED_FEATURE % 64 & 1;
}

// A recorder writes the section in pieces among its records, in case it does not get to finish.
static void gather_journal(const struct perf_reader *perf, struct text *section)
{
	for (struct cursor c = cursor_over(perf->input->stream.unread, perf->swap); c.left;) {
		uint32_t type = take_u32(&c);
		uint16_t padding = take_u16(&c); // It is in the field `misc`.
		struct bytes body = take_bytes(&c, (uint64_t)take_u16(&c) - RECORD_HEADER_SIZE);
		body.size -= MIN(padding, body.size);
		if (type == RECORD_EVENT_TYPE &&
		    bytes_start_with(body, PACKED_MAGIC, PACKED_MAGIC_SIZE))
			text_add(section, body.at + PACKED_MAGIC_SIZE,
				 body.size - PACKED_MAGIC_SIZE);
	}
}

// False if it is damaged, or passes `limit`. `*is_cut` says that the stream stops short of its end.
static bool expand(struct bytes packed, size_t limit, struct text *out, bool *is_cut)
{
	AUTO_FREE char *step = memory_alloc(EXPANSION_STEP);
	ZSTD_DCtx *zstd = step ? ZSTD_createDCtx() : NULL;
	ZSTD_inBuffer in = { packed.at, packed.size, 0 };
	bool is_sound = zstd;
	if (!zstd)
		memory_note_failure();
	for (bool has_more = true; is_sound && has_more;) {
		ZSTD_outBuffer piece = { step, EXPANSION_STEP, 0 };
		size_t wanted = decompress_note_enomem(ZSTD_decompressStream(zstd, &piece, &in));
		text_add(out, step, piece.pos);
		is_sound = !ZSTD_isError(wanted) && !out->failure && out->size <= limit;
		has_more = wanted && (in.pos < in.size || piece.pos == piece.size);
		*is_cut = wanted;
	}
	ZSTD_freeDCtx(zstd);
	return is_sound;
}

// 0 if it is no section of ours.
static uint32_t version_of(struct bytes section)
{
	struct cursor c = cursor_at(section, PACKED_MAGIC_SIZE, HOST_IS_BIG_ENDIAN);
	return bytes_start_with(section, PACKED_MAGIC, PACKED_MAGIC_SIZE) ? take_u32(&c) : 0;
}

static struct unspool_error *check_version(const struct input *input, struct bytes section)
{
	if (version_of(section) <= PACKED_VERSION)
		return NULL;
	return error_new(UNSPOOL_ERROR_UNSUPPORTED,
			 "%s: is in version %" PRIu32 " of the packed format, and unspool %s reads "
			 "up to version %d; use a later release",
			 input->name, version_of(section), UNSPOOL_VERSION, PACKED_VERSION);
}

static bool expand_section(struct packed_reader *reader, struct bytes section, bool may_be_cut)
{
	size_t file_size = reader->perf.input->stream.file.bytes.size;
	size_t limit = MIN(PACKED_FREE_ENTRY_BYTES + file_size * PACKED_MAX_EXPANSION,
			   PACKED_MAX_ENTRY_BYTES);
	bool is_cut = false;
	text_free(&reader->expanded);
	reader->expanded = (struct text){ 0 };
	return version_of(section) &&
	       expand(bytes_from(section, PACKED_PREFACE_SIZE), limit, &reader->expanded,
		      &is_cut) &&
	       (may_be_cut || !is_cut);
}

// Packing must not make a damaged recording look sound.
static void add_original_damage(struct packed_reader *reader)
{
	struct input *input = reader->perf.input;
	const struct damage *original = &reader->original_damage;
	if (!original->places)
		return;
	notify_warning(input->notifier, "%s: was packed from a damaged or unfinished recording",
		       input->name);
	input->damage.places += original->places;
	input->damage.skipped_bytes =
		saturating_add(input->damage.skipped_bytes, original->skipped_bytes);
	input->damage.of_bytes = original->of_bytes;
	input->damage.is_unmeasured |= original->is_unmeasured;
}

static struct unspool_error *read_section(struct packed_reader *reader)
{
	struct input *input = reader->perf.input;
	struct bytes file = input->stream.file.bytes;
	struct bytes section = reader->perf.features[PACKED_FEATURE];
	uint64_t offset = section.size ? (size_t)(section.at - file.at) : file.size;
	CLEANUP(text_free) struct text journal = { 0 };
	TRY(check_version(input, section));
	bool is_whole = expand_section(reader, section, false), is_cut;
	if (!is_whole) {
		gather_journal(&reader->perf, &journal);
		TRY(check_version(input, text_bytes(&journal)));
		reader->is_plain = !expand_section(reader, text_bytes(&journal), true);
	}
	if (reader->is_plain) {
		input_damaged(
			input, input->name, offset,
			"the section of names is missing or damaged; the call chains are read, "
			"but need their binaries and do not say where they were cut");
		return NULL;
	}
	reader->version = version_of(is_whole ? section : text_bytes(&journal));
	if (!packed_read_entries(reader, &is_cut) || (is_whole && is_cut))
		return input_error(input, offset, "the section of names has a damaged entry");
	TRY_ALLOC(vec_sort_by_key(&reader->events)); // A filtered file has its marks last.
	if (reader->version == 1) {
		packed_upgrade_version_1(reader);
		input->promised_records = VERSION_1_RECORDS(file.size);
	}
	add_original_damage(reader);
	vec_for_each(stored, &reader->events)
		if (stored->event.kind == EVENT_TICK)
			input->origin.recorded.last =
				clock_unix_time(&input->origin.clock, stored->event.time);
	input->origin.has_resolved_stacks = true;
	char version[16];
	snprintf(version, sizeof version, "%" PRIu32, reader->version);
	input_add_fact(input, "packed_version", version);
	return NULL;
}

// What perf's reader has to say of an unfinished file is not true of ours.
static struct unspool_error *read_unfinished_header(struct perf_reader *perf, uint64_t *end)
{
	struct input *input = perf->input;
	const struct notifier *notifier = input->notifier, silent = { 0 };
	input->notifier = &silent;
	struct unspool_error *error = perf_read_header(perf, end);
	input->notifier = notifier;
	if (!error)
		input_damaged(input, input->name, DATA_SIZE_AT,
			      "the recorder did not finish this file; all that it wrote is read");
	return error;
}

static struct unspool_error *open_reader(struct input *input)
{
	struct packed_reader *reader = input->reader = NEW(struct packed_reader);
	TRY_ALLOC(reader);
	reader->perf.input = input;
	input->perf = &reader->perf;
	input->origin.recorder = RECORDER_PERF;
	input->origin.has_finished_chains = true;
	uint64_t end = 0;
	bool is_finished = header_word(stream_peek(&input->stream, FILE_HEADER_SIZE), DATA_SIZE_AT);
	TRY((is_finished ? perf_read_header : read_unfinished_header)(&reader->perf, &end));
	TRY(read_section(reader));
	return perf_open_sources(&reader->perf, end);
}

// The stream id follows those of a sample's first fields that its attr has.
static uint64_t stream_id_of(const struct perf_attr *attr, struct cursor body)
{
	const uint64_t before = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
				PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID;
	cursor_skip(&body, sizeof(uint64_t) * __builtin_popcountll(attr->sample_type & before));
	return attr->sample_type & PERF_SAMPLE_STREAM_ID ? take_u64(&body) : UINT64_MAX;
}

static bool sample_event(struct packed_reader *reader, const struct perf_record *record,
			 struct arena *arena, struct event *event)
{
	struct input *input = reader->perf.input;
	struct sample *sample = &event->sample;
	struct cursor unused;
	if (!perf_parse_sample(&reader->perf, record, arena, event, &unused))
		return false;
	uint64_t id = stream_id_of(&reader->perf.attrs.at[sample->event_type], record->body);
	uint32_t stack = id, detail_number = id >> 32;
	// A real record has the addresses of its frames, so work follows the size of the records.
	if (stack >= reader->stacks.count || reader->stacks.at[stack]->depth > record->body.left ||
	    detail_number > reader->details.count) {
		input_damaged(input, record->file, record->offset,
			      "a sample's stack is not in the file, so it was left out");
		return false;
	}
	sample->resolved = reader->stacks.at[stack];
	event->machine = MACHINE_HOST;
	if (detail_number) {
		const struct packed_detail *detail = reader->details.at[detail_number - 1];
		sample->detail = &detail->of_sample;
		event->machine = detail->machine;
		sample->flags &= detail->lacks_ip ? ~SAMPLE_HAS_IP : ~0;
		sample->flags |= detail->was_unwound ? SAMPLE_WANTS_UNWINDING : 0;
	}
	if (sample->raw.size <= sizeof(uint32_t)) // only padding
		sample->raw = (struct bytes){ 0 };
	if (likely(!input->event_types.at[sample->event_type].has_frees))
		return true;
	packed_keep_site(&reader->run, record, *event);
	return false;
}

static void add_to_totals(struct input *input, const struct sample *sample)
{
	struct event_type *event_type = &input->event_types.at[sample->event_type];
	event_type_add(event_type,
		       event_type->has_no_counts ? sample->weight : sample_count(sample),
		       sample->weight);
}

static bool record_event(struct packed_reader *reader, const struct perf_record *record,
			 struct arena *arena, struct event *event)
{
	if (record->type >= RECORD_FIRST_OF_TOOL)
		return false;
	reader->records_read++;
	reader->perf.input->bytes_done = record->offset;
	if (unlikely(reader->skips_next_record)) {
		reader->skips_next_record = false;
		return false;
	}
	if (likely(record->type == PERF_RECORD_SAMPLE))
		return sample_event(reader, record, arena, event);
	if (record->type != PERF_RECORD_READ)
		return perf_kernel_record_event(&reader->perf, record, arena, event);
	packed_start_calls(reader, record);
	return reader->run.list.left && packed_next_call(reader, arena, event);
}

static bool stored_event(struct packed_reader *reader, struct event *event)
{
	while (reader->events_read < reader->events.count &&
	       reader->events.at[reader->events_read].position <= reader->records_read) {
		const struct packed_event *stored = &reader->events.at[reader->events_read++];
		reader->skips_next_record |= stored->replaces_record;
		*event = stored->event;
		if (event->kind != EVENT_END)
			return true;
	}
	return false;
}

static void finish(struct packed_reader *reader)
{
	struct input *input = reader->perf.input;
	perf_warn_of_unknown_ids(&reader->perf);
	packed_end_run(reader, input->bytes_done);
	if (!reader->has_totals)
		input->lost = reader->perf.lost_records;
	const struct damage *original = &reader->original_damage;
	// Bytes of this file cannot be weighed against those of the original.
	input->damage.is_unmeasured |=
		original->places && input->damage.skipped_bytes != original->skipped_bytes;
	bool is_sound = input->damage.places == original->places;
	for (size_t i = 0; is_sound && i < reader->totals.count; i++) {
		input->event_types.at[i].samples = reader->totals.at[i].samples;
		input->event_types.at[i].period = reader->totals.at[i].period;
	}
}

// The records are in the order that the original gave them in, so they are not sorted again.
static struct unspool_error *next_event(struct input *input, struct arena *arena,
					struct event *event)
{
	struct packed_reader *reader = input->reader;
	if (unlikely(reader->is_plain))
		return perf_format.next(input, arena, event);
	bool is_call = reader->run.list.left && packed_next_call(reader, arena, event);
	for (struct perf_record record; !is_call && !stored_event(reader, event);) {
		if (!perf_source_next(&reader->perf, reader->perf.sources, &record)) {
			event_start(event, EVENT_END);
			finish(reader);
			break;
		}
		if (record_event(reader, &record, arena, event))
			break;
	}
	if (likely(event->kind == EVENT_SAMPLE))
		add_to_totals(input, &event->sample);
	return NULL;
}

static void close_reader(struct input *input)
{
	struct packed_reader *reader = input->reader;
	if (reader) {
		packed_free_entries(reader);
		packed_run_free(&reader->run);
	}
	perf_format.close(input);
}

const struct input_format packed_format = {
	.name = "perf",
	.recognises = recognises,
	.open = open_reader,
	.next = next_event,
	.close = close_reader,
};
