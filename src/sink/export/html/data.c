#include "sink/export/html/data.h"

#include <inttypes.h>
#include <math.h>

#include "analysis/doctor/diagnosis.h"
#include "base/version.h"
#include "encode/terminal.h"
#include "model/event_name.h"
#include "sink/export/frame_kind.h"
#include "sink/export/html/columns.h"
#include "sink/export/html/invocation.h"
#include "sink/trust.h"

#define ALLOCATED_EVENT "allocated"
#define LEAKED_EVENT "leaked"
#define READING_DIGITS 6
#define MAX_DECIMALS 18

struct writer {
	const struct profile *profile;
	struct json json;
	struct linetree tree;
	struct diagnosis diagnosis;
	struct strings modules;
	uint64_t origin; // The page's times count from this one.
};

static void writer_free(struct writer *writer)
{
	linetree_free(&writer->tree);
	diagnosis_free(&writer->diagnosis);
	strings_free(&writer->modules);
}

static void add_texts(struct writer *writer, const char *key, const struct strings *strings)
{
	json_open_array(&writer->json, key);
	vec_for_each(string, &strings->all)
		json_printable(&writer->json, NULL, *string);
	json_close_array(&writer->json);
}

static void add_fact(struct writer *writer, const char *key, const char *value)
{
	if (!value)
		return;
	json_open_array(&writer->json, NULL);
	json_printable(&writer->json, NULL, key);
	json_printable(&writer->json, NULL, value);
	json_close_array(&writer->json);
}

static void add_trust(struct writer *writer, const struct trust *trust)
{
	struct trust_lines lines = trust_lines(trust);
	for (size_t i = 0; i < lines.count; i++)
		add_fact(writer, lines.at[i].key, lines.at[i].text);
}

static void add_recordings(struct writer *writer)
{
	json_open_array(&writer->json, "recordings");
	vec_for_each(source, &writer->profile->sources) {
		json_open_array(&writer->json, NULL);
		add_fact(writer, "file", source->name);
		add_fact(writer, "format", source->format);
		add_fact(writer, "hostname", source->hostname);
		add_fact(writer, "kernel", source->kernel_release);
		for (size_t i = 0; i < source->fact_count; i++)
			add_fact(writer, source->facts[i].key, source->facts[i].value);
		add_trust(writer, &source->trust);
		json_close_array(&writer->json);
	}
	json_close_array(&writer->json);
}

static bool is_of_waits(const struct profile_event_type *event_type)
{
	return event_type->unit == UNIT_NANOSECONDS && event_name_is_of_waits(event_type->name);
}

static void add_events(struct writer *writer)
{
	struct json *json = &writer->json;
	json_open_array(json, "events");
	vec_for_each(event_type, &writer->profile->event_types) {
		json_open_object(json, NULL);
		json_printable(json, "name", event_type->name);
		json_string(json, "unit", unit_name(event_type->unit));
		json_string(json, "noun", event_type->noun);
		json_unsigned(json, "samples", event_type->samples);
		json_unsigned(json, "weight", event_type->weight);
		json_bool(json, "countsSamples", !event_type->has_no_counts);
		json_signed(json, "exponent", event_type->exponent);
		json_string(json, "modes", modes_text(event_type->modes));
		json_bool(json, "hasWaits", is_of_waits(event_type));
		json_bool(json, "isOfLeaks", same_string(event_type->name, LEAKED_EVENT));
		json_close_object(json);
	}
	json_close_array(json);
	json_signed(json, "mainEvent", (int32_t)profile_main_event_type(writer->profile));
}

// A page is for passing on, so it does not name the threads that a filter left out.
static bool add_threads(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	struct json *json = &writer->json;
	AUTO_FREE bool *is_sampled = NEW_ARRAY(bool, profile->tasks.count);
	if (!is_sampled)
		return false;
	vec_for_each(aggregate, &profile->aggregates)
		is_sampled[aggregate->key.task] = true;
	json_open_array(json, "threads");
	vec_for_each(task, &profile->tasks) {
		bool is_shown = is_sampled[task - profile->tasks.at];
		json_open_object(json, NULL);
		json_signed(json, "pid", is_shown ? task->pid : -1);
		json_signed(json, "tid", is_shown ? task->tid : -1);
		json_printable(json, "name",
			       is_shown ? profile_string(profile, task->thread_name) : "");
		json_printable(json, "comm", is_shown ? profile_string(profile, task->comm) : "");
		json_printable(json, "process",
			       is_shown ? profile_string(profile, task->process_name) : "");
		json_close_object(json);
	}
	json_close_array(json);
	return true;
}

// The array is left open.
static void open_function(struct writer *writer, const char *name, const char *module,
			  enum frame_kind kind)
{
	json_open_array(&writer->json, NULL);
	json_printable(&writer->json, NULL, *name ? name : "[unnamed]");
	json_unsigned(&writer->json, NULL, strings_add(&writer->modules, module));
	json_unsigned(&writer->json, NULL, kind);
}

// --focus and its like go by the last two names. What the page can assume is left off the end.
static void add_function(struct writer *writer, const struct function *function)
{
	const struct profile *profile = writer->profile;
	enum frame_kind kind = frame_kind_of(function);
	enum language language =
		kind == KIND_JIT ? module_language(profile_module(profile, function->module))
				 : LANGUAGE_NATIVE;
	bool has_source_name = function->source_name != function->bare_name;
	bool has_bare_name = has_source_name || function->bare_name != function->name;
	open_function(writer, profile_string(profile, function->name),
		      kind == KIND_MARKER ? "" : profile_string(profile, function->path), kind);
	if (language || has_bare_name)
		json_unsigned(&writer->json, NULL, language);
	if (has_bare_name)
		json_printable(&writer->json, NULL, profile_string(profile, function->bare_name));
	if (has_source_name)
		json_printable(&writer->json, NULL, profile_string(profile, function->source_name));
	json_close_array(&writer->json);
}

static void add_heading(struct writer *writer, const char *name)
{
	open_function(writer, name, "", KIND_HEADING);
	json_close_array(&writer->json);
}

static void add_functions(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	json_open_array(&writer->json, "functions");
	vec_for_each(function, &profile->names.functions)
		add_function(writer, function);
	add_heading(writer, "all");
	vec_for_each(command, &writer->tree.commands)
		add_heading(writer, profile_string(profile, *command));
	json_close_array(&writer->json);
	add_texts(writer, "modules", &writer->modules);
}

// Times count from the first sample, as those of --time +A,+B do.
static uint64_t origin_of(const struct profile *profile)
{
	struct time_span others = { 0 };
	vec_for_each(mark, &profile->marks)
		time_span_add(&others, mark->time);
	vec_for_each(reading, &profile->readings)
		time_span_add(&others, reading->time);
	return profile->first_time ? profile->first_time : others.first;
}

// --time +A counts from the first sample of each recording, and whether that is a wait depends on
// the events that are asked for.
static bool is_origin_shared(const struct profile *profile)
{
	vec_for_each(event_type, &profile->event_types)
		if (is_of_waits(event_type))
			return false;
	return profile->first_time && profile->sources.count == 1;
}

static bool has_whole_seconds(const struct profile *profile)
{
	vec_for_each(sample, &profile->timeline)
		if (sample->time % NS_PER_SECOND)
			return false;
	return profile->first_time && profile->timeline.count;
}

// What --time has left. It may be another span in each of several recordings.
static void add_limits(struct writer *writer, const struct read *read)
{
	struct time_range left = { 0, UINT64_MAX };
	if (read->input_count == 1)
		left = filter_range(read->filter, writer->origin);
	json_open_array(&writer->json, "limits");
	json_unsigned(&writer->json, NULL, MAX(left.from, writer->origin) - writer->origin);
	json_unsigned(&writer->json, NULL, MAX(left.to, writer->origin) - writer->origin);
	json_close_array(&writer->json);
}

static void add_times(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	char origin[24]; // As a number, JavaScript would round it.
	snprintf(origin, sizeof origin, "%" PRIu64, writer->origin);
	json_string(&writer->json, "origin", origin);
	json_bool(&writer->json, "isOriginShared", is_origin_shared(profile));
	json_unsigned(&writer->json, "duration", profile->last_time - profile->first_time);
	json_unsigned(&writer->json, "grain", has_whole_seconds(profile) ? NS_PER_SECOND : 0);
}

static struct page_heap heap_of(const struct page *page)
{
	if (!page->lifetimes || !page->lifetimes->count || page->read->input_count > 1)
		return (struct page_heap){ 0 };
	vec_for_each(event_type, &page->profile->event_types)
		if (same_string(event_type->name, ALLOCATED_EVENT) && !event_type->is_filtered_out)
			return (struct page_heap){ page->lifetimes,
						   event_type - page->profile->event_types.at };
	return (struct page_heap){ 0 };
}

// To tell what was live at some time, the page needs every allocation before that.
static void add_heap(struct writer *writer, const struct page *page, struct page_heap heap)
{
	struct json *json = &writer->json;
	if (!heap.lifetimes ||
	    filter_range(page->read->filter, writer->origin).from > heap.lifetimes->at->start)
		return json_null(json, "heap");
	json_open_object(json, "heap");
	json_unsigned(json, "allocated", heap.event_type);
	json_signed(json, "lastChange", (int64_t)(heap.lifetimes->last_change - writer->origin));
	json_close_object(json);
}

static void add_marks(struct writer *writer)
{
	struct json *json = &writer->json;
	json_open_array(json, "marks");
	vec_for_each(timed, &writer->profile->marks) {
		json_open_object(json, NULL);
		json_signed(json, "time", (int64_t)(timed->time - writer->origin));
		json_unsigned(json, "duration", timed->mark.duration);
		json_printable(json, "group", timed->mark.group);
		json_printable(json, "name", timed->mark.name);
		json_printable(json, "message", timed->mark.message);
		json_close_object(json);
	}
	json_close_array(json);
}

static unsigned decimals_for(double value)
{
	return (unsigned)fmin(READING_DIGITS + fmax(-log10(fabs(value)), 0), MAX_DECIMALS);
}

static void add_counters(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	struct json *json = &writer->json;
	json_open_array(json, "gauges");
	vec_for_each(counter, &profile->counters) {
		json_open_object(json, NULL);
		json_printable(json, "category", counter->category);
		json_printable(json, "name", counter->name);
		json_printable(json, "description", counter->description);
		json_close_object(json);
	}
	json_close_array(json);
	json_open_array(json, "readings");
	vec_for_each(reading, &profile->readings) {
		json_open_array(json, NULL);
		json_unsigned(json, NULL, reading->counter);
		json_signed(json, NULL, (int64_t)(reading->time - writer->origin));
		json_real(json, NULL, reading->value, decimals_for(reading->value));
		json_close_array(json);
	}
	json_close_array(json);
}

static void add_finding(struct writer *writer, const struct finding *finding)
{
	struct json *json = &writer->json;
	json_open_object(json, NULL);
	json_printable(json, "title", finding->title);
	json_printable(json, "meaning", finding->meaning);
	json_printable(json, "fix", finding->fix);
	json_printable(json, "command", finding->command);
	json_percent(json, "percent", finding->percent);
	json_unsigned(json, "truncated", finding->truncated);
	json_unsigned(json, "unnamed", finding->unnamed);
	json_bool(json, "takesSamples", cause_takes_samples(finding->cause));
	json_open_array(json, "binaries");
	vec_for_each(binary, &finding->binaries) {
		json_open_object(json, NULL);
		json_printable(json, "path", binary->path);
		json_unsigned(json, "samples", binary->samples);
		json_close_object(json);
	}
	json_close_array(json);
	json_close_object(json);
}

static void add_diagnosis(struct writer *writer)
{
	const struct diagnosis *diagnosis = &writer->diagnosis;
	struct json *json = &writer->json;
	json_open_object(json, "diagnosis");
	json_string(json, "noun", diagnosis->noun);
	json_unsigned(json, "samples", diagnosis->samples);
	json_unsigned(json, "whole", diagnosis->whole);
	json_unsigned(json, "named", diagnosis->named);
	bool is_worrying = percent_of(diagnosis->affected, diagnosis->samples) > WORRYING_PERCENT;
	vec_for_each(finding, &diagnosis->findings)
		is_worrying |= cause_takes_samples(finding->cause) &&
			       !(finding->percent <= WORRYING_PERCENT);
	json_bool(json, "isWorrying", is_worrying);
	json_open_array(json, "findings");
	vec_for_each(finding, &diagnosis->findings)
		add_finding(writer, finding);
	json_close_array(json);
	json_close_object(json);
}

struct unspool_error *html_write_data(const struct page *page, struct text *out)
{
	const struct profile *profile = page->profile;
	CLEANUP(writer_free)
	struct writer writer = { profile, { out }, .origin = origin_of(profile) };
	struct page_heap heap = heap_of(page);
	TRY_ALLOC(linetree_build(&writer.tree, profile));
	TRY(diagnose(profile, NONE, &writer.diagnosis));
	json_open_object(&writer.json, NULL);
	json_printable(&writer.json, "title", page->title);
	json_string(&writer.json, "version", UNSPOOL_VERSION);
	add_recordings(&writer);
	html_add_paths(&writer.json, page->read);
	html_add_options(&writer.json, page->read->options);
	add_times(&writer);
	add_limits(&writer, page->read);
	add_heap(&writer, page, heap);
	add_events(&writer);
	TRY_ALLOC(add_threads(&writer));
	add_functions(&writer);
	add_texts(&writer, "files", &writer.tree.files);
	add_marks(&writer);
	add_counters(&writer);
	add_diagnosis(&writer);
	json_close_object(&writer.json);
	text_add_char(out, '\0');
	TRY_ALLOC(html_write_columns(profile, &writer.tree, heap, out));
	return NULL;
}
