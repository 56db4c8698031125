// The Firefox Profiler's processed format: each thread's samples and markers, and the counters.
#include <inttypes.h>

#include "base/lines.h"
#include "source/json/firefox/stacks.h"

// Before the first, each thread had its own libraries. What later ones mean is not known here.
#define MIN_VERSION 41
#define MAX_VERSION 63

enum marker_phase {
	PHASE_INSTANT,
	PHASE_INTERVAL,
	PHASE_START,
	PHASE_END,
	PHASE_COUNT,
};

struct firefox {
	struct import *import;
	struct firefox_code code;
	struct firefox_stacks stacks;
	// We write periods as weights, where others write how many samples a row stands for.
	bool is_ours;
	const char *event_name, *cpu_unit; // Only our own files give these. Each may be NULL.
};

// A table's times, which are given either outright or as differences.
struct times {
	struct dom_node times, deltas;
	int64_t last;
};

static bool claims(struct dom_node root)
{
	return dom_has(dom_get(dom_get(root, "meta"), "preprocessedProfileVersion"));
}

static struct times times_of(struct dom_node table)
{
	return (struct times){ dom_get(table, "time"), dom_get(table, "timeDeltas") };
}

// Rows have to be taken in order.
static int64_t take_time(struct import *import, struct times *times, uint32_t row)
{
	if (!dom_has(times->deltas))
		return dom_scaled(&import->dom, dom_at(times->times, row), FROM_MILLISECONDS);
	times->last =
		import_later(import, dom_at(times->deltas, row), times->last, FROM_MILLISECONDS);
	return times->last;
}

// An id is a number or a string, and samply adds ".1" to one that is used again.
static int32_t id_of(struct dom_node node)
{
	struct cursor text = cursor_over_string(dom_optional_string(node) ?: "");
	if (node.value.kind == DOM_NUMBER)
		text = cursor_over((struct bytes){ node.value.digits, node.value.size }, false);
	uint64_t id = take_decimal(&text);
	return text.failed || id > INT32_MAX ? -1 : (int32_t)id;
}

static const struct import_thread *thread_of(struct import *import, struct dom_node node)
{
	const char *name = dom_optional_string(dom_get(node, "name"));
	const char *process = dom_optional_string(dom_get(node, "processName"));
	struct import_thread thread = { id_of(dom_get(node, "pid")), id_of(dom_get(node, "tid")),
					{ name ?: process ?: "[unknown]", .process = process } };
	return import_keep(import, &thread, sizeof thread);
}

static struct event_type event_type_of(struct firefox *file, struct dom_node samples)
{
	struct dom_node type = dom_get(samples, "weightType");
	const char *word = dom_optional_string(type) ?: "samples";
	struct event_type event_type = { "samples", UNIT_COUNT };
	if (same_string(word, "tracing-ms"))
		event_type = (struct event_type){ "time", UNIT_NANOSECONDS };
	else if (same_string(word, "bytes"))
		event_type = (struct event_type){ "bytes", UNIT_BYTES };
	else if (!same_string(word, "samples"))
		dom_fail(&file->import->dom, type, "is \"%s\", which is not known", word);
	if (!dom_has(dom_get(samples, "weight")))
		event_type = (struct event_type){ "samples", UNIT_COUNT };
	else
		event_type.has_no_counts = file->is_ours || event_type.unit != UNIT_COUNT;
	if (file->cpu_unit && same_string(file->cpu_unit, "ns"))
		event_type.unit = UNIT_NANOSECONDS;
	event_type.name = file->event_name ?: event_type.name;
	return event_type;
}

static void read_samples(struct firefox *file, struct dom_node samples,
			 const struct import_thread *thread)
{
	struct import *import = file->import;
	struct dom *dom = &import->dom;
	struct dom_node stacks = dom_get(samples, "stack");
	struct dom_node weights = dom_get(samples, file->cpu_unit ? "threadCPUDelta" : "weight");
	struct times times = times_of(samples);
	struct event_type event_type = event_type_of(file, samples);
	struct import_record record = { .thread = thread, EVENT_SAMPLE };
	if (dom_length(dom, stacks))
		record.index = import_event_type(import, event_type);
	dom_for_each(dom, i, stacks) {
		record.time = take_time(import, &times, i);
		record.stack = firefox_stack(&file->stacks, dom_at(stacks, i));
		record.weight = dom_has(weights) ? dom_amount(dom, dom_at(weights, i))
						 : (struct decimal){ 1 };
		if (!file->cpu_unit && event_type.unit == UNIT_NANOSECONDS)
			record.weight.exponent += FROM_MILLISECONDS;
		if (!file->cpu_unit && !event_type.has_no_counts && !dom->error) {
			record.count = decimal_in_units(record.weight, 0);
			dom->input->event_types.at[record.index].has_no_counts |=
				record.weight.exponent < 0;
		}
		if (record.weight.digits)
			import_add(import, dom_at(stacks, i), record);
	}
}

// A marker that is only the start or the end of an interval becomes a moment.
static void read_markers(struct firefox *file, struct dom_node markers,
			 const struct import_thread *thread)
{
	struct import *import = file->import;
	struct dom *dom = &import->dom;
	struct dom_node names = dom_get(markers, "name"), phases = dom_get(markers, "phase");
	struct dom_node starts = dom_get(markers, "startTime"), ends = dom_get(markers, "endTime");
	struct dom_node payloads = dom_get(markers, "data");
	dom_for_each(dom, i, names) {
		uint32_t phase = dom_index(dom, dom_at(phases, i), PHASE_COUNT);
		int64_t start = dom_scaled(dom, dom_at(phase == PHASE_END ? ends : starts, i),
					   FROM_MILLISECONDS);
		int64_t end = phase == PHASE_INTERVAL
				      ? dom_scaled(dom, dom_at(ends, i), FROM_MILLISECONDS)
				      : start;
		struct dom_node data = dom_at(payloads, i);
		struct mark mark = {
			.group =
				dom_optional_string(dom_get(data, file->is_ours ? "group" : "type"))
					?: "",
			.name = firefox_string(&file->stacks, dom_at(names, i)) ?: "",
			.message = dom_optional_string(dom_get(data, "message")) ?: "",
			.duration = MAX(end, start) - start,
			.has_private_message = true,
		};
		import_add(
			import, names,
			(struct import_record){ start, thread, EVENT_MARK,
						.mark = import_keep(import, &mark, sizeof mark) });
	}
}

// A counter has its changes. Ours also have the readings themselves, after a row that is none.
static void read_counter(struct firefox *file, struct dom_node node)
{
	struct import *import = file->import;
	struct dom *dom = &import->dom;
	struct dom_node groups = dom_get(node, "sampleGroups");
	struct dom_node samples = dom_get(dom_has(groups) ? dom_at(groups, 0) : node, "samples");
	if (!dom_has(samples))
		return;
	struct counter counter = {
		file->is_ours ? "" : dom_optional_string(dom_get(node, "category")) ?: "",
		dom_string(dom, dom_get(node, "name")),
		dom_optional_string(dom_get(node, "description")) ?: "",
	};
	struct import_record record = { .kind = EVENT_COUNTER,
					.index = dom->input->counters.count };
	dom_allocated(dom, vec_push(&dom->input->counters, counter));
	struct dom_node values = dom_get(samples, file->is_ours ? "number" : "count");
	struct times times = times_of(samples);
	dom_for_each(dom, i, values) {
		record.time = take_time(import, &times, i);
		record.value =
			dom_real(dom, dom_at(values, i)) + (file->is_ours ? 0 : record.value);
		if (i || !file->is_ours)
			import_add(import, values, record);
	}
}

static void read_meta(struct firefox *file, struct dom_node meta)
{
	struct dom *dom = &file->import->dom;
	struct dom_node node = dom_get(meta, "preprocessedProfileVersion");
	int64_t version = dom_integer(dom, node);
	if (version < MIN_VERSION || version > MAX_VERSION)
		dom_fail(dom, node, "is %" PRId64 ", and only %d to %d are read", version,
			 MIN_VERSION, MAX_VERSION);
	file->is_ours =
		same_string(dom_optional_string(dom_get(meta, "importedFrom")) ?: "", "unspool");
	if (!file->is_ours)
		return;
	struct dom_node fact = dom_at(dom_get(dom_at(dom_get(meta, "extra"), 0), "entries"), 0);
	if (same_string(dom_optional_string(dom_get(fact, "label")) ?: "", "event"))
		file->event_name = dom_optional_string(dom_get(fact, "value"));
	file->cpu_unit =
		dom_optional_string(dom_get(dom_get(meta, "sampleUnits"), "threadCPUDelta"));
}

static void read_file(struct import *import)
{
	struct dom *dom = &import->dom;
	struct firefox file = { import };
	struct dom_node threads = dom_get(dom->root, "threads");
	struct dom_node counters = dom_get(dom->root, "counters");
	read_meta(&file, dom_get(dom->root, "meta"));
	firefox_code_read(&file.code, import);
	bool has_shared_tables = dom_has(dom_get(file.code.shared, "stackTable"));
	if (has_shared_tables)
		firefox_stacks_open(&file.stacks, &file.code, file.code.shared);
	dom_for_each(dom, i, threads) {
		struct dom_node node = dom_at(threads, i), markers = dom_get(node, "markers");
		const struct import_thread *thread = thread_of(import, node);
		if (!has_shared_tables)
			firefox_stacks_open(&file.stacks, &file.code, node);
		read_samples(&file, dom_get(node, "samples"), thread);
		if (dom_has(markers))
			read_markers(&file, markers, thread);
	}
	if (dom_has(counters))
		dom_for_each(dom, i, counters)
			read_counter(&file, dom_at(counters, i));
	firefox_code_free(&file.code);
}

const struct json_dialect firefox_dialect = { JSON_INPUT_FORMAT("firefox"), claims, read_file };
