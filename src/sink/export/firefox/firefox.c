// The Firefox Profiler's processed format. The profiler upgrades older versions as it loads them.
#include "sink/export/firefox/firefox.h"

#include <math.h>

#include "engine/privacy.h"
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
	struct lanes lanes;
	const struct profile_counter *counter;
	bool is_weighted;     // samples cannot just be counted
	const char *cpu_unit; // if the weights say how busy a thread was
};

static void document_free(struct document *document)
{
	strings_free(&document->firefox.strings);
	free(document->firefox.stack_rows);
	lanes_free(&document->lanes);
}

static void write_ms(struct json *json, const char *key, uint64_t nanoseconds)
{
	json_real(json, key, (double)nanoseconds / NS_PER_MS, MS_DECIMALS);
}

static void write_time(struct document *document, const char *key, uint64_t time)
{
	write_ms(&document->firefox.json, key, time - document->lanes.first_time);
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
	write_fact(json, "event", document->counter->name);
	vec_for_each(fact, &firefox->profile->inputs.at[0]->facts)
		write_fact(json, fact->key, profile_shared_fact(firefox->profile, fact));
	write_fact(json, "modes", modes_text(document->counter->modes));
	struct trust trust = trust_of_profile(firefox->profile);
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
	write_ms(json, "interval", document->lanes.interval);
	write_time(document, "profilingEndTime",
		   saturating_add(document->lanes.last_time, document->lanes.interval));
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

static void write_weights(struct document *document, const struct lane *lane)
{
	struct json *json = &document->firefox.json;
	const struct timed_sample *samples = lane->samples;
	enum weight_unit unit = document->counter->unit;
	if (!document->is_weighted) {
		json_string(json, "weightType", "samples");
		json_null(json, "weight");
	} else if (unit == UNIT_NANOSECONDS) {
		json_string(json, "weightType", "tracing-ms");
		FIREFOX_COLUMN(json, "weight", lane->sample_count,
			       write_ms(json, NULL, samples[i].weight));
	} else {
		json_string(json, "weightType", unit == UNIT_BYTES ? "bytes" : "samples");
		FIREFOX_COLUMN(json, "weight", lane->sample_count,
			       json_decimal(json, NULL,
					    counter_amount(document->counter, samples[i].weight)));
	}
}

static void write_samples(struct document *document, const struct lane *lane)
{
	struct firefox *firefox = &document->firefox;
	struct json *json = &firefox->json;
	const struct row *rows = firefox->profile->rows.at;
	const struct timed_sample *samples = lane->samples;
	size_t count = lane->sample_count;
	json_open_object(json, "samples");
	json_unsigned(json, "length", count);
	FIREFOX_COLUMN(json, "stack", count,
		       firefox_index(json, firefox->stack_rows[rows[samples[i].row].key.stack]));
	FIREFOX_COLUMN(json, "time", count, write_time(document, NULL, samples[i].time));
	write_weights(document, lane);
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

static void write_markers(struct document *document, const struct lane *lane)
{
#define MARK (&firefox->profile->marks.at[lane->marks[i]])
	struct firefox *firefox = &document->firefox;
	struct json *json = &firefox->json;
	size_t count = lane->mark_count;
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

static void write_pid(struct json *json, int32_t pid)
{
	char text[16];
	snprintf(text, sizeof text, "%d", (int)pid);
	json_string(json, "pid", text);
}

static void write_thread(struct document *document, const struct lane *lane)
{
	struct json *json = &document->firefox.json;
	json_break_line(json);
	json_open_object(json, NULL);
	json_printable(json, "name", lane->name ? lane->name : "Marks");
	json_printable(json, "processName", lane->process_name ? lane->process_name : "Marks");
	write_pid(json, lane->pid);
	json_signed(json, "tid", lane->tid);
	json_bool(json, "isMainThread", lane->pid == lane->tid);
	json_bool(json, "showMarkersInTimeline", lane->mark_count);
	write_constant(json, "\"processType\":\"default\",\"processStartupTime\":0,"
			     "\"processShutdownTime\":null,\"registerTime\":0,"
			     "\"unregisterTime\":null,\"pausedRanges\":[]");
	write_samples(document, lane);
	write_markers(document, lane);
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
			  const struct lane *host)
{
	struct json *json = &document->firefox.json;
	size_t count = series->readings.count + 1;
	json_break_line(json);
	json_open_object(json, NULL);
	json_printable(json, "name", series->title);
	json_string(json, "category", "Counter");
	json_printable(json, "description", series->gauge->description);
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
	vec_for_each(lane, &document->lanes)
		for (size_t i = 0; i < lane->sample_count; i++)
			if (lane->samples[i].weight != document->lanes.samples[0].weight)
				return true;
	return false;
}

// The profiler is at its best with plain samples, so weights are given only where they tell more.
static void choose_units(struct document *document)
{
	const struct profile_counter *counter = document->counter;
	bool is_clock = counter->unit == UNIT_NANOSECONDS && strstr(counter->name, "-clock");
	document->is_weighted = counter->has_no_counts ||
				(counter->unit != UNIT_COUNT && !is_clock) ||
				has_uneven_weights(document);
	if (is_clock)
		document->cpu_unit = "ns";
	else if (counter->weight > counter->samples && strstr(counter->name, "cycles"))
		document->cpu_unit = "variable CPU cycles";
}

static struct unspool_error *write_document(struct document *document, const char *title)
{
	// The profiler refuses a profile with no thread, and each counter needs one.
	static const struct lane no_lane = { .pid = -1, .tid = -1, .name = "", .process_name = "" };
	struct firefox *firefox = &document->firefox;
	struct json *json = &firefox->json;
	const struct lanes *lanes = &document->lanes;
	const struct lane *threads = lanes->count ? lanes->at : &no_lane;
	json_open_object(json, NULL);
	write_meta(document, title);
	TRY(firefox_write_code(firefox));
	vec_for_each(mark, &firefox->profile->marks)
		TRY_ALLOC(strings_add(&firefox->strings, mark->mark.name) != NONE);
	json_break_line(json);
	FIREFOX_COLUMN(json, "stringArray", firefox->strings.all.count,
		       json_printable(json, NULL, strings_at(&firefox->strings, i)));
	json_close_object(json);
	FIREFOX_COLUMN(json, "threads", MAX(lanes->count, 1), write_thread(document, &threads[i]));
	FIREFOX_COLUMN(json, "counters", lanes->series.count,
		       write_counter(document, &lanes->series.at[i], threads));
	json_close_object(json);
	text_add_char(json->out, '\n');
	return NULL;
}

static struct unspool_error *write_firefox(const struct profile *profile,
					   const struct unspool_export_opts *options,
					   struct text *out)
{
	static const struct profile_counter no_counter = { .name = "" };
	uint32_t counter = profile_only_counter(profile);
	CLEANUP(document_free)
	struct document document = {
		.firefox = { .profile = profile,
			     .json = { out },
			     .stack_rows = NEW_ARRAY(uint32_t, profile->stacks.nodes.count) },
		.counter = counter == NONE ? &no_counter : &profile->counters.at[counter],
	};
	TRY_ALLOC(document.firefox.stack_rows);
	TRY(lanes_build(&document.lanes, profile, counter));
	choose_units(&document);
	CLEANUP(text_free) struct text title = { 0 };
	return write_document(&document, title_of_export(profile, options, &title));
}

const struct export_format firefox_export = {
	.name = "firefox",
	.endings = { ".json" },
	.plan = { .keep = KEEP_THREADS | KEEP_TIMELINE, .wants_lines = true },
	.write = write_firefox,
};
