// Packing: a profile's events go to the file as they come, and its frames get names at the end, or
// along the way if it is being recorded.
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "sink/pack/writer.h"

// The layout of the records is settled here, at the first event.
static struct unspool_error *begin(struct packed_writer *writer, const struct profile *profile)
{
	if (likely(writer->has_begun))
		return NULL;
	writer->profile = profile;
	writer->has_begun = true;
	packed_settle_fields(writer);
	packed_add_description(writer);
	return packed_begin_file(writer);
}

static struct unspool_error *flush_if_full(struct packed_writer *writer)
{
	bool is_full = writer->file.records.size >= PACKED_CHUNK_SIZE ||
		       writer->file.entries.size >= PACKED_CHUNK_SIZE;
	return is_full ? packed_flush_file(writer) : NULL;
}

static void add_sample(struct packed_writer *writer, const struct observed_sample *sample)
{
	packed_add_stacks(writer);
	uint64_t stream_id = packed_stream_id(writer, sample);
	const struct event_type *types = writer->input->event_types.at;
	if (writer->keeps_frees && types[sample->event->sample.event_type].has_frees) {
		packed_add_allocation(writer, sample, stream_id);
	} else {
		packed_end_calls(writer);
		packed_add_sample(writer, sample, stream_id);
	}
	writer->sample_count++;
	writer->file.events++;
	writer->file.frames += sample->frame_count + 1;
}

// Tracepoints' fields name other processes than the one that is sampled.
static bool blanks_names(const struct packed_writer *writer)
{
	return writer->input->origin.is_of_some_processes && writer->input->tracing_data.size;
}

static bool add_private_sample(struct packed_writer *writer, struct observed_sample sample)
{
	struct event event = *sample.event;
	sample.event = &event;
	if ((writer->selection.is_active && !packed_introduce(writer, &sample)) ||
	    ((!writer->earlier || blanks_names(writer)) &&
	     !packed_blank_other_names(writer, event.sample.event_type, &event.sample.raw)))
		return false;
	add_sample(writer, &sample);
	return true;
}

static struct unspool_error *pack_sample(struct sink *sink, const struct profile *profile,
					 const struct observed_sample *sample)
{
	struct packed_writer *writer = container_of(sink, struct packed_writer, sink);
	TRY(begin(writer, profile));
	const struct event_type *types = writer->input->event_types.at;
	if (writer->keeps_frees && types[sample->event->sample.event_type].heap_role == HEAP_LEAKED)
		return NULL;
	if (writer->selection.is_active || blanks_names(writer))
		TRY_ALLOC(add_private_sample(writer, *sample));
	else
		add_sample(writer, sample);
	return flush_if_full(writer);
}

void packed_write_event(struct packed_writer *writer, const struct event *event)
{
	writer->file.events++;
	if (event->kind == EVENT_FREE && event->machine == MACHINE_HOST) {
		packed_add_free(writer, event);
		return;
	}
	packed_end_calls(writer);
	uint64_t position = writer->record_count;
	enum record_fit fit = packed_add_record(writer, event);
	if (fit != FITS_EXACTLY)
		packed_add_event(writer, event, position, fit == FITS_ROUGHLY);
}

static struct unspool_error *pack_event(struct sink *sink, const struct profile *profile,
					const struct event *event)
{
	struct packed_writer *writer = container_of(sink, struct packed_writer, sink);
	TRY(begin(writer, profile));
	if (event->kind == EVENT_TICK) {
		writer->last_tick = event->time;
		packed_add_clock_steps(writer);
		TRY_ALLOC(!writer->is_live || packed_name_in_background(writer));
		return packed_flush_file(writer);
	}
	writer->trace_bytes += event->kind == EVENT_TRACE_DATA ? event->trace.bytes.size : 0;
	if (event->kind == EVENT_FREE && !writer->keeps_frees)
		return NULL;
	if (!packed_word(WORDS_OF_EVENTS, event->kind))
		return NULL; // it matters only to a hardware trace, or to finding files
	if (blanks_names(writer) && !writer->selection.is_active &&
	    (event->kind == EVENT_NAME || event->kind == EVENT_EXEC))
		TRY_ALLOC(strings_add(&writer->selection.names, event->name.name) != NONE);
	if (writer->selection.is_active)
		TRY_ALLOC(packed_select_event(writer, event));
	else
		packed_write_event(writer, event);
	return flush_if_full(writer);
}

static void list_dropped_fields(const struct perf_reader *source, struct text *list)
{
	static const struct {
		uint64_t fields;
		const char *name;
	} dropped[] = {
		{ PERF_SAMPLE_BRANCH_STACK, "branch stacks" },
		{ PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT, "latencies" },
		{ PERF_SAMPLE_DATA_SRC, "data sources" },
		{ PERF_SAMPLE_TRANSACTION, "transaction flags" },
		{ PERF_SAMPLE_REGS_INTR, "interrupt registers" },
		{ PERF_SAMPLE_PHYS_ADDR, "physical addresses" },
		{ PERF_SAMPLE_CGROUP, "cgroups" },
		{ PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE, "page sizes" },
		{ PERF_SAMPLE_AUX, "trace snippets" },
	};
	uint64_t fields = 0;
	vec_for_each(attr, &source->attrs) {
		// perf asks for data sources with every stack dump, but only memory events have
		// any.
		bool has_sources = attr->type != PERF_TYPE_SOFTWARE &&
				   attr->type != PERF_TYPE_HARDWARE &&
				   attr->type != PERF_TYPE_TRACEPOINT;
		fields |= attr->sample_type &
			  (has_sources ? UINT64_MAX : ~(uint64_t)PERF_SAMPLE_DATA_SRC);
		if (attr->user_register_mask && !(attr->sample_type & PERF_SAMPLE_STACK_USER) &&
		    !list->size)
			text_add_string(list, "user registers");
	}
	for (size_t i = 0; i < ARRAY_SIZE(dropped); i++)
		if (fields & dropped[i].fields)
			text_format(list, "%s%s", list->size ? ", " : "", dropped[i].name);
}

static void warn_of_what_is_left_out(const struct packed_writer *writer)
{
	const struct input *input = writer->input;
	const struct notifier *notifier = writer->sink.read->notifier;
	CLEANUP(text_free) struct text list = { 0 };
	if (writer->input->perf)
		list_dropped_fields(writer->input->perf, &list);
	if (list.size && text_string(&list))
		notify_warning(notifier, "%s: not carried over: the samples' %s", input->name,
			       list.at);
	if (writer->trace_bytes)
		notify_warning(notifier,
			       "%s: not carried over: %" PRIu64 " bytes of hardware trace, which "
			       "cannot be decoded without the binaries",
			       input->name, writer->trace_bytes);
	if (writer->opaque_samples)
		notify_warning(notifier,
			       "%s: not carried over: the raw data of %" PRIu64 " samples",
			       input->name, writer->opaque_samples);
	if (input->environment.count && !packed_keeps_arguments(writer))
		notify_warning(
			notifier,
			"%s: not carried over: the environment variables, which may hold secrets",
			input->name);
}

// A thread that is still waiting has waited until then, however long ago the last record was.
static void add_end(struct packed_writer *writer)
{
	struct event end;
	event_start(&end, EVENT_TICK);
	end.time = writer->last_tick;
	if (writer->selection.is_active)
		end.time = MAX(end.time, writer->profile->last_time);
	if (end.time)
		packed_add_event(writer, &end, writer->record_count, false);
}

static struct unspool_error *write_rest(struct packed_writer *writer)
{
	packed_end_calls(writer);
	TRY_ALLOC(packed_name_the_rest(writer));
	packed_add_description(writer);
	packed_add_environment(writer);
	packed_release_events(writer);
	add_end(writer);
	packed_add_totals(writer);
	packed_add_evidence(writer);
	warn_of_what_is_left_out(writer);
	return packed_finish_file(writer);
}

static bool can_seek_in(FILE *out)
{
	int fd = fileno(out);
	return fd >= 0 && fflush(out) == 0 && lseek(fd, 0, SEEK_CUR) == 0 &&
	       !(fcntl(fd, F_GETFL) & O_APPEND);
}

static struct unspool_error *copy_to(int fd, FILE *out)
{
	CLEANUP(file_unmap) struct mapped_file file = { 0 };
	CLEANUP(text_free) struct text text = { .sink = out };
	int failure = file_map_descriptor(fd, &file);
	if (failure)
		return error_system(failure, "cannot read back the temporary file");
	text_add(&text, file.bytes.at, file.bytes.size);
	return text_flush(&text);
}

static struct unspool_error *finish(struct sink *sink, const struct profile *profile, bool is_last)
{
	(void)is_last;
	struct packed_writer *writer = container_of(sink, struct packed_writer, sink);
	TRY(begin(writer, profile));
	TRY(write_rest(writer));
	writer->result->samples = writer->sample_count;
	writer->result->lost = writer->input->lost;
	writer->result->bytes = writer->file.size;
	if (writer->temporary >= 0)
		return copy_to(writer->temporary, writer->out);
	lseek(writer->file.fd, (off_t)writer->file.size, SEEK_SET);
	return NULL;
}

static void forget(struct sink *sink)
{
	packed_forget_stacks(&container_of(sink, struct packed_writer, sink)->section);
}

static struct unspool_error *start(struct sink *sink)
{
	struct packed_writer *writer = container_of(sink, struct packed_writer, sink);
	if (sink->read->input_count != 1)
		return error_new(UNSPOOL_ERROR_USAGE, "recordings are packed one at a time");
	writer->input = sink->read->inputs[0];
	// A segment begins among running processes, so it too introduces those that it has.
	bool is_filtered = filter_is_set(sink->read->filter);
	writer->selection.is_active = is_filtered || writer->earlier;
	// Leaks can be made again from a file only if no filter takes their allocations away.
	const struct filter *filter = sink->read->filter;
	vec_for_each(event_type, &writer->input->event_types)
		writer->keeps_frees |=
			event_type->has_frees && !filter->picks_times && !filter->events.count;
	sink->needs |= writer->selection.is_active ? NEED_THREADS : 0;
	sink->needs |= writer->input->origin.has_resolved_stacks ? NEED_OPEN_WAITS : 0;
	// What a filtered file says of processes depends on all of the profile.
	sink->forget = is_filtered ? NULL : forget;
	int failure = can_seek_in(writer->out) ? 0 : file_make_temporary(&writer->temporary);
	if (failure)
		return error_system(failure, "cannot make a temporary file");
	writer->file.fd = writer->temporary < 0 ? fileno(writer->out) : writer->temporary;
	return NULL;
}

static void release(struct sink *sink)
{
	struct packed_writer *writer = container_of(sink, struct packed_writer, sink);
	packed_naming_free(writer);
	packed_calls_free(&writer->calls);
	packed_selection_free(&writer->selection);
	packed_section_free(&writer->section);
	packed_file_free(&writer->file);
	file_close(&writer->temporary);
}

// A hardware trace is not carried over, so it does not ask for one to be decoded.
struct unspool_error *pack_sink_new(uint64_t flags, bool is_live, FILE *out,
				    struct unspool_pack_result *result, struct sink **sink)
{
	struct packed_writer writer = {
		{ NEEDS_OF_PACKING, .start = start, .sample = pack_sample, .event = pack_event,
		  .flush = finish, .release = release },
		out,
		-1,
		result,
		.is_live = is_live,
		.file.spill_fd = -1,
		.file.is_compressed = !(flags & UNSPOOL_PACK_UNCOMPRESSED),
	};
	return sink_copy(&writer.sink, sizeof writer, sink);
}
