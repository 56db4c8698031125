// The Firefox Profiler's processed format. The profiler upgrades older versions as it loads them.
#include "sink/export/firefox/firefox.h"

#include <math.h>

#include "sink/export/export.h"
#include "sink/export/title.h"
#include "sink/export/tracks.h"
#include "sink/trust.h"

// The first in which threads share their tables and counters say how they are drawn.
#define PROCESSED_VERSION 63
#define GECKO_VERSION 34
#define NS_PER_MS 1e6
#define MS_DECIMALS 6
#define VALUE_DECIMALS 9

enum marker_phase {
	PHASE_INSTANT = 0,
	PHASE_INTERVAL = 1
};

struct document {
	struct firefox firefox;
	struct tracks tracks;
	const struct profile_event_type *event_type;
	bool is_weighted;     // samples cannot just be counted
	const char *cpu_unit; // if the weights say how busy a thread was
};

static void document_free(struct document *document)
{
	strings_free(&document->firefox.strings);
	free(document->firefox.stack_rows);
	tracks_free(&document->tracks);
}

static void write_ms(struct json *json, const char *key, uint64_t nanoseconds)
{
	json_real(json, key, (double)nanoseconds / NS_PER_MS, MS_DECIMALS);
}

static void write_time(struct document *document, const char *key, uint64_t time)
{
	write_ms(&document->firefox.json, key, time - document->tracks.first_time);
}

// Adds members that never vary, written out as JSON.
static void write_constant(struct json *json, const char *members)
{
	json_break_line(json);
	text_add_string(json->out, members);
	json->needs_comma = true;
}

static void write_category(struct json *json, enum firefox_category category)
{
	static const char *const looks[][2] = {
		[CATEGORY_OTHER] = { "Other", "grey" },
		[CATEGORY_USER] = { "User", "yellow" },
		[CATEGORY_KERNEL] = { "Kernel", "orange" },
		[CATEGORY_JIT] = { "JIT", "green" },
	};
	json_open_object(json, NULL);
	json_string(json, "name", looks[category][0]);
	json_string(json, "color", looks[category][1]);
	FIREFOX_COLUMN(json, "subcategories", 1, json_string(json, NULL, "Other"));
	json_close_object(json);
}

static void write_fact(struct json *json, const char *label, const char *value)
{
	if (!value)
		return;
	json_open_object(json, NULL);
	json_printable(json, "label", label);
	json_string(json, "format", "string");
	json_printable(json, "value", value);
	json_close_object(json);
}

static void write_facts(struct document *document)
{
	struct firefox *firefox = &document->firefox;
	struct json *json = &firefox->json;
	json_open_array(json, "extra");
	json_open_object(json, NULL);
	json_string(json, "label", "Recording");
	json_open_array(json, "entries");
	write_fact(json, "event", document->event_type->name);
	const struct profile_source *source = firefox->profile->sources.at;
	for (size_t i = 0; i < source->fact_count; i++)
		write_fact(json, source->facts[i].key, source->facts[i].value);
	write_fact(json, "modes", modes_text(document->event_type->modes));
	struct trust trust = profile_trust(firefox->profile);
	struct trust_lines lines = trust_lines(&trust);
	for (size_t i = 0; i < lines.count; i++)
		write_fact(json, lines.at[i].key, lines.at[i].text);
	json_close_array(json);
	json_close_object(json);
	json_close_array(json);
}

static void write_meta(struct document *document, const char *title)
{
	struct json *json = &document->firefox.json;
	json_open_object(json, "meta");
	json_unsigned(json, "version", GECKO_VERSION);
	json_unsigned(json, "preprocessedProfileVersion", PROCESSED_VERSION);
	json_printable(json, "product", title);
	write_ms(json, "interval", document->tracks.interval);
	write_time(document, "profilingEndTime",
		   saturating_add(document->tracks.last_time, document->tracks.interval));
	FIREFOX_COLUMN(json, "categories", CATEGORY_JIT + 1, write_category(json, i));
	if (document->cpu_unit) {
		json_open_object(json, "sampleUnits");
		json_string(json, "time", "ms");
		json_string(json, "eventDelay", "ms");
		json_string(json, "threadCPUDelta", document->cpu_unit);
		json_close_object(json);
	}
	write_facts(document);
	write_constant(json, "\"startTime\":0,\"profilingStartTime\":0,\"processType\":0,"
			     "\"importedFrom\":\"unspool\",\"stackwalk\":1,\"symbolicated\":true,"
			     "\"symbolicationNotSupported\":true,\"usesOnlyOneStackType\":true,"
			     "\"sourceCodeIsNotOnSearchfox\":true");
	write_constant(json,
		       "\"markerSchema\":[{\"name\":\"Mark\","
		       "\"display\":[\"marker-chart\",\"marker-table\",\"timeline-overview\"],"
		       "\"chartLabel\":\"{marker.data.message}\","
		       "\"tableLabel\":\"{marker.data.message}\",\"fields\":["
		       "{\"key\":\"group\",\"label\":\"Group\",\"format\":\"string\"},"
		       "{\"key\":\"message\",\"label\":\"Message\",\"format\":\"string\"}]}]");
	json_close_object(json);
}

static void write_weights(struct document *document, const struct track *track)
{
	struct json *json = &document->firefox.json;
	const struct timed_sample *samples = track->samples;
	enum weight_unit unit = document->event_type->unit;
	if (!document->is_weighted) {
		json_string(json, "weightType", "samples");
		json_null(json, "weight");
	} else if (unit == UNIT_NANOSECONDS) {
		json_string(json, "weightType", "tracing-ms");
		FIREFOX_COLUMN(json, "weight", track->sample_count,
			       write_ms(json, NULL, samples[i].weight));
	} else {
		json_string(json, "weightType", unit == UNIT_BYTES ? "bytes" : "samples");
		FIREFOX_COLUMN(
			json, "weight", track->sample_count,
			json_decimal(json, NULL,
				     event_type_amount(document->event_type, samples[i].weight)));
	}
}

static void write_samples(struct document *document, const struct track *track)
{
	struct firefox *firefox = &document->firefox;
	struct json *json = &firefox->json;
	const struct aggregate *aggregates = firefox->profile->aggregates.at;
	const struct timed_sample *samples = track->samples;
	size_t count = track->sample_count;
	json_open_object(json, "samples");
	json_unsigned(json, "length", count);
	FIREFOX_COLUMN(
		json, "stack", count,
		firefox_index(json,
			      firefox->stack_rows[aggregates[samples[i].aggregate].key.stack]));
	FIREFOX_COLUMN(json, "time", count, write_time(document, NULL, samples[i].time));
	write_weights(document, track);
	if (document->cpu_unit)
		FIREFOX_COLUMN(json, "threadCPUDelta", count,
			       json_unsigned(json, NULL, samples[i].weight));
	json_close_object(json);
}

static void write_mark_data(struct json *json, const struct mark *mark)
{
	json_open_object(json, NULL);
	json_string(json, "type", "Mark");
	json_printable(json, "group", mark->group);
	json_printable(json, "message", mark->message);
	json_close_object(json);
}

static void write_markers(struct document *document, const struct track *track)
{
#define MARK (&firefox->profile->marks.at[track->marks[i]])
	struct firefox *firefox = &document->firefox;
	struct json *json = &firefox->json;
	size_t count = track->mark_count;
	json_open_object(json, "markers");
	json_unsigned(json, "length", count);
	FIREFOX_COLUMN(json, "name", count,
		       json_unsigned(json, NULL, strings_add(&firefox->strings, MARK->mark.name)));
	FIREFOX_COLUMN(json, "startTime", count, write_time(document, NULL, MARK->time));
	FIREFOX_COLUMN(json, "endTime", count,
		       write_time(document, NULL, saturating_add(MARK->time, MARK->mark.duration)));
	FIREFOX_COLUMN(
		json, "phase", count,
		json_unsigned(json, NULL, MARK->mark.duration ? PHASE_INTERVAL : PHASE_INSTANT));
	FIREFOX_COLUMN(json, "category", count, json_unsigned(json, NULL, CATEGORY_OTHER));
	FIREFOX_COLUMN(json, "data", count, write_mark_data(json, &MARK->mark));
	json_close_object(json);
#undef MARK
}

// The format lets an id be any string, and the profiler shows it as it is.
#define UNKNOWN_ID "unknown"

static void write_pid(struct json *json, int32_t pid)
{
	char text[16];
	snprintf(text, sizeof text, "%d", (int)pid);
	json_string(json, "pid", pid < 0 ? UNKNOWN_ID : text);
}

static void write_thread(struct document *document, const struct track *track)
{
	struct json *json = &document->firefox.json;
	json_break_line(json);
	json_open_object(json, NULL);
	json_printable(json, "name", track->name ? track->name : "Marks");
	json_printable(json, "processName", track->process_name ? track->process_name : "Marks");
	write_pid(json, track->pid);
	if (track->tid < 0)
		json_string(json, "tid", UNKNOWN_ID);
	else
		json_signed(json, "tid", track->tid);
	json_bool(json, "isMainThread", track->pid == track->tid);
	json_bool(json, "showMarkersInTimeline", track->mark_count);
	write_constant(json, "\"processType\":\"default\",\"processStartupTime\":0,"
			     "\"processShutdownTime\":null,\"registerTime\":0,"
			     "\"unregisterTime\":null,\"pausedRanges\":[]");
	write_samples(document, track);
	write_markers(document, track);
	json_close_object(json);
}

// The reading that is `position` into a series with a 0 put before it.
static double value_at(const struct series *series, size_t position)
{
	double value = position ? series->readings.at[position - 1]->value : 0;
	return isfinite(value) ? value : 0;
}

// The profiler draws the sum of a counter's changes, and ignores the first. Its tooltip gets the
// readings themselves, since that sum starts anew in each range that is zoomed to.
static void write_counter(struct document *document, const struct series *series,
			  const struct track *host)
{
	struct json *json = &document->firefox.json;
	size_t count = series->readings.count + 1;
	json_break_line(json);
	json_open_object(json, NULL);
	json_printable(json, "name", series->title);
	json_string(json, "category", "Counter");
	json_printable(json, "description", series->counter->description);
	write_pid(json, host->pid);
	json_unsigned(json, "mainThreadIndex", 0);
	json_open_object(json, "samples");
	json_unsigned(json, "length", count);
	FIREFOX_COLUMN(json, "time", count,
		       write_time(document, NULL, series->readings.at[i - (i > 0)]->time));
	FIREFOX_COLUMN(json, "count", count,
		       json_real(json, NULL, value_at(series, i) - value_at(series, i - (i > 0)),
				 VALUE_DECIMALS));
	FIREFOX_COLUMN(json, "number", count,
		       json_real(json, NULL, value_at(series, i), VALUE_DECIMALS));
	json_close_object(json);
	json_open_object(json, "display");
	json_printable(json, "label", series->title);
	write_constant(json, "\"graphType\":\"line-accumulated\",\"unit\":\"\",\"color\":\"blue\","
			     "\"markerSchemaLocation\":null,\"sortWeight\":50,\"tooltipRows\":["
			     "{\"type\":\"value\",\"source\":\"sample-number\","
			     "\"format\":{\"unit\":\"number\"},\"label\":\"Value\"}]");
	json_close_object(json);
	json_close_object(json);
}

static bool has_uneven_weights(const struct document *document)
{
	vec_for_each(track, &document->tracks)
		for (size_t i = 0; i < track->sample_count; i++)
			if (track->samples[i].weight != document->tracks.samples[0].weight)
				return true;
	return false;
}

// The profiler is at its best with plain samples, so weights are given only where they tell more.
static void choose_units(struct document *document)
{
	const struct profile_event_type *event_type = document->event_type;
	bool is_clock = event_type->unit == UNIT_NANOSECONDS && strstr(event_type->name, "-clock");
	document->is_weighted = event_type->has_no_counts ||
				(event_type->unit != UNIT_COUNT && !is_clock) ||
				has_uneven_weights(document);
	if (is_clock)
		document->cpu_unit = "ns";
	else if (event_type->weight > event_type->samples && strstr(event_type->name, "cycles"))
		document->cpu_unit = "variable CPU cycles";
}

static struct unspool_error *write_document(struct document *document, const char *title)
{
	// The profiler refuses a profile with no thread, and each counter needs one.
	static const struct track no_track = {
		.pid = -1, .tid = -1, .name = "", .process_name = ""
	};
	struct firefox *firefox = &document->firefox;
	struct json *json = &firefox->json;
	const struct tracks *tracks = &document->tracks;
	const struct track *threads = tracks->count ? tracks->at : &no_track;
	json_open_object(json, NULL);
	write_meta(document, title);
	TRY(firefox_write_code(firefox));
	vec_for_each(mark, &firefox->profile->marks)
		TRY_ALLOC(strings_add(&firefox->strings, mark->mark.name) != NONE);
	json_break_line(json);
	FIREFOX_COLUMN(json, "stringArray", firefox->strings.all.count,
		       json_printable(json, NULL, strings_at(&firefox->strings, i)));
	json_close_object(json);
	FIREFOX_COLUMN(json, "threads", MAX(tracks->count, 1), write_thread(document, &threads[i]));
	FIREFOX_COLUMN(json, "counters", tracks->series.count,
		       write_counter(document, &tracks->series.at[i], threads));
	json_close_object(json);
	text_add_char(json->out, '\n');
	return NULL;
}

static struct unspool_error *write_firefox(const struct profile *profile,
					   const struct export *export)
{
	static const struct profile_event_type no_event_type = { .name = "" };
	uint32_t event_type = profile_only_event_type(profile, export->notifier);
	CLEANUP(document_free)
	struct document document = {
		.firefox = { .profile = profile,
			     .json = { export->out },
			     .stack_rows = NEW_ARRAY(uint32_t, profile->stacks.nodes.count) },
		.event_type =
			event_type == NONE ? &no_event_type : &profile->event_types.at[event_type],
	};
	TRY_ALLOC(document.firefox.stack_rows);
	TRY(tracks_build(&document.tracks, profile, event_type, export->notifier));
	choose_units(&document);
	CLEANUP(text_free) struct text title = { 0 };
	return write_document(&document, title_of_export(profile, &export->options, &title));
}

const struct export_format firefox_export = {
	.name = "firefox",
	.endings = { ".json" },
	.needs = NEED_THREADS | NEED_TIMELINE | NEED_LINES,
	.write = write_firefox,
};
