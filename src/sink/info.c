#include "sink/info.h"

#include <inttypes.h>

#include "encode/terminal.h"
#include "machine/system.h"
#include "sink/trust.h"

#define LABEL_WIDTH 18

struct id_set {
	VEC(int32_t);
	struct table table;
};

// What only a pass over all events of an input can tell.
struct summary {
	struct time_span span;		  // This is of the samples.
	struct id_set processes, threads; // These are the ones that have samples.
	uint64_t marks, trace_bytes;
};

struct info_sink {
	struct sink sink;
	struct unspool_info_opts options;
	struct text *out;
	struct summary summary;
};

// Each leak is also an allocation. A packed file may have kept only the leaks.
static bool has_leaks_twice(const struct input *input)
{
	vec_for_each(event_type, &input->event_types)
		if (event_type->samples && event_type->heap_role == HEAP_ALLOCATED)
			return true;
	return false;
}

static struct event_type sum_of_event_types(const struct input *input)
{
	struct event_type sum = { 0 };
	bool skips_leaks = has_leaks_twice(input);
	vec_for_each(event_type, &input->event_types) {
		if (event_type->is_redundant || event_type->is_derived ||
		    (skips_leaks && event_type->heap_role == HEAP_LEAKED))
			continue;
		sum.samples = saturating_add(sum.samples, event_type->samples);
		sum.period = saturating_add(sum.period, event_type->period);
		sum.has_no_counts = event_type->has_no_counts;
		sum.weight_exponent = event_type->weight_exponent;
	}
	return sum;
}

static struct decimal amount_of(const struct event_type *event_type, uint64_t amount)
{
	return (struct decimal){ amount, event_type->weight_exponent };
}

static const char *stacks_of(const struct event_type *event_type)
{
	return event_type->stack_dump_size ? "dwarf" : event_type->has_stacks ? "chain" : "none";
}

static void write_json_event_type(struct json *json, const struct event_type *event_type)
{
	json_break_line(json);
	json_open_object(json, NULL);
	json_string(json, "name", event_type->name);
	json_decimal(json, "samples", amount_of(event_type, event_type->samples));
	json_decimal(json, "period", amount_of(event_type, event_type->period));
	json_bool(json, "counts_samples", !event_type->has_no_counts);
	json_modes(json, event_type->modes);
	json_unsigned(json, "throttled", event_type->throttling.missed_samples);
	json_string(json, "unit", unit_name(event_type->unit));
	json_string(json, "stacks", stacks_of(event_type));
	json_unsigned(json, "stack_dump_size", event_type->stack_dump_size);
	json_close_object(json);
}

static void write_json(struct json *json, const struct input *input, const struct summary *summary)
{
	struct event_type sum = sum_of_event_types(input);
	json_string(json, "file", input->name);
	json_string(json, "format", input->format->name);
	json_string(json, "arch", arch_name(input->origin.arch));
	json_string(json, "byte_order", input->origin.big_endian ? "big" : "little");
	json_decimal(json, "samples", amount_of(&sum, sum.samples));
	json_decimal(json, "period", amount_of(&sum, sum.period));
	struct trust trust = trust_of_input(input);
	json_trust(json, &trust);
	json_unsigned(json, "processes", summary->processes.count);
	json_unsigned(json, "threads", summary->threads.count);
	json_unsigned(json, "first_time", summary->span.first);
	json_unsigned(json, "last_time", summary->span.last);
	json_unsigned(json, "marks", summary->marks);
	json_unsigned(json, "counters", input->counters.count);
	json_unsigned(json, "trace_bytes", summary->trace_bytes);
	json_string(json, "hostname", input->origin.hostname);
	json_string(json, "kernel", input->origin.kernel_release);
	json_open_object(json, "facts"); // apart, since a packed file chooses their keys
	vec_for_each(fact, &input->facts)
		json_string(json, fact->key, fact->value);
	json_close_object(json);
	json_open_array(json, "events");
	vec_for_each(event_type, &input->event_types)
		write_json_event_type(json, event_type);
	json_close_array(json);
}

// Leaves out a line that has no value.
static void write_line(struct text *out, const char *key, const char *value)
{
	if (!value)
		return;
	for (const char *at = key; *at; at++)
		text_add_char(out, *at == '_' ? ' ' : *at);
	text_add_repeated(out, ' ', LABEL_WIDTH - MIN(strlen(key), LABEL_WIDTH - 1));
	text_add_printable(out, value);
	text_add_char(out, '\n');
}

static void write_count(struct text *out, const char *key, uint64_t count)
{
	write_line(out, key, count ? count_text(count).text : NULL);
}

static void write_event_types(struct text *out, const struct input *input)
{
	text_format(out, "\n%12s  %20s  %-12s  %-15s  %s\n", "Samples", "Period", "Stacks", "Modes",
		    "Event");
	vec_for_each(event_type, &input->event_types) {
		char stacks[24];
		snprintf(stacks, sizeof stacks, event_type->stack_dump_size ? "%s,%" PRIu32 : "%s",
			 stacks_of(event_type), event_type->stack_dump_size);
		text_format(out, "%12s  %20s  %-12s  %-15s  ",
			    event_type->has_no_counts ? "unknown"
						      : count_text(event_type->samples).text,
			    amount_text(amount_of(event_type, event_type->period), event_type->unit)
				    .text,
			    stacks, event_type->modes ? modes_text(event_type->modes) : "unknown");
		text_add_printable(out, event_type->name);
		text_add_char(out, '\n');
	}
}

static void write_trust(struct text *out, const struct input *input)
{
	struct trust trust = trust_of_input(input);
	struct trust_lines lines = trust_lines(&trust);
	if (!trust.lost)
		write_line(out, "lost", "0");
	for (size_t i = 0; i < lines.count; i++)
		write_line(out, lines.at[i].key, lines.at[i].text);
}

static void write_text(struct text *out, const struct input *input, const struct summary *summary)
{
	char span[96];
	snprintf(span, sizeof span, "%s, from %.6f to %.6f",
		 weight_text(summary->span.last - summary->span.first, UNIT_NANOSECONDS).text,
		 (double)summary->span.first / NS_PER_SECOND,
		 (double)summary->span.last / NS_PER_SECOND);
	write_line(out, "file", input->name);
	write_line(out, "format", input->format->name);
	write_line(out, "arch", arch_name(input->origin.arch));
	write_line(out, "byte_order", input->origin.big_endian ? "big-endian" : NULL);
	write_line(out, "hostname", input->origin.hostname);
	write_line(out, "kernel", input->origin.kernel_release);
	vec_for_each(fact, &input->facts)
		write_line(out, fact->key, fact->value);
	if (summary->span.last)
		write_line(out, "duration", span);
	else if (input->origin.clock.duration)
		write_line(out, "duration",
			   weight_text(input->origin.clock.duration, UNIT_NANOSECONDS).text);
	struct event_type sum = sum_of_event_types(input);
	write_line(out, "samples", sum.has_no_counts ? "unknown" : count_text(sum.samples).text);
	write_trust(out, input);
	write_count(out, "processes", summary->processes.count);
	write_count(out, "threads", summary->threads.count);
	write_count(out, "marks", summary->marks);
	write_count(out, "counters", input->counters.count);
	write_count(out, "trace_bytes", summary->trace_bytes);
	if (input->event_types.count)
		write_event_types(out, input);
}

static void write_mapping(struct text *out, struct json *json, const struct mapping *mapping)
{
	const struct module *module = mapping->module;
	uint64_t offset = module->kind == MODULE_ANONYMOUS ? 0 : mapping->offset;
	if (!json) {
		text_format(out, "%012" PRIx64 "-%012" PRIx64 " %s %08" PRIx64 " ", mapping->start,
			    mapping->end, mapping->is_data ? "data" : "code", offset);
		text_add_printable(out, module->path);
		text_add_char(out, '\n');
		return;
	}
	json_break_line(json);
	json_open_object(json, NULL);
	json_address(json, "start", mapping->start);
	json_address(json, "end", mapping->end);
	json_address(json, "offset", offset);
	json_bool(json, "executable", !mapping->is_data);
	json_string(json, "path", module->path);
	json_build_id(json, "build_id", &module->identity.build_id);
	json_close_object(json);
}

static void write_maps(struct text *out, struct json *json, struct space space)
{
	if (json)
		json_open_array(json, "maps");
	for (const struct mapping *mapping = space_find_from(space, 0); mapping;
	     mapping = space_find_from(space, mapping->end))
		write_mapping(out, json, mapping);
	if (json)
		json_close_array(json);
}

static void write_environment(struct text *out, struct json *json, const struct input *input)
{
	if (json)
		json_open_array(json, "environment");
	else
		text_add_string(out, input->environment.count ? "\nEnvironment\n"
							      : "\nNo environment was recorded.\n");
	vec_for_each(variable, &input->environment) {
		if (json) {
			json_string(json, NULL, *variable);
		} else {
			text_add_printable(out, *variable);
			text_add_char(out, '\n');
		}
	}
	if (json)
		json_close_array(json);
}

// The kernel goes by -1, as in perf.
static struct unspool_error *find_space(const struct input *input, struct system *system,
					int64_t pid, struct space *space)
{
	const struct process *process =
		pid == (int32_t)pid ? system_find_process(system, MACHINE_HOST, (int32_t)pid)
				    : NULL;
	if (pid != -1 && !process)
		return error_new(UNSPOOL_ERROR_NOT_FOUND, "%s: has no process %" PRId64,
				 input->name, pid);
	const struct machine *host = system_machine(system, MACHINE_HOST);
	TRY_ALLOC(host);
	*space = pid == -1 ? host->kernel_space : process->space;
	return NULL;
}

static struct unspool_error *write_input(const struct info_sink *info, const struct input *input,
					 struct system *system)
{
	struct text *out = info->out;
	struct json json = { .out = out };
	struct space space = { 0 };
	uint64_t flags = info->options.flags;
	bool is_json = flags & UNSPOOL_OUTPUT_JSON, wants_maps = flags & UNSPOOL_INFO_MAPS;
	notify_progress(info->sink.read->notifier, NULL, 0, 0);
	if (wants_maps)
		TRY(find_space(input, system, info->options.pid, &space));
	text_add_repeated(out, '\n', input != info->sink.read->inputs[0]);
	if (is_json) {
		json_open_object(&json, NULL);
		write_json(&json, input, &info->summary);
	}
	if (wants_maps)
		write_maps(out, is_json ? &json : NULL, space);
	else if (!is_json)
		write_text(out, input, &info->summary);
	if (flags & UNSPOOL_INFO_ENVIRONMENT)
		write_environment(out, is_json ? &json : NULL, input);
	if (is_json) {
		json_close_object(&json);
		text_add_char(out, '\n');
	}
	return NULL;
}

static bool id_set_add(struct id_set *set, int32_t id)
{
	table_for_each_match(index, &set->table, hash_u64(id))
		if (set->at[index] == id)
			return true;
	return id == -1 || table_push(&set->table, hash_u64(id), set, id) != NONE;
}

static void clear_summary(struct sink *sink)
{
	struct summary *summary = &container_of(sink, struct info_sink, sink)->summary;
	vec_free(&summary->processes);
	table_free(&summary->processes.table);
	vec_free(&summary->threads);
	table_free(&summary->threads.table);
	*summary = (struct summary){ 0 };
}

static struct unspool_error *count_event(struct sink *sink, const struct input *input,
					 const struct event *event, struct system *system)
{
	struct info_sink *info = container_of(sink, struct info_sink, sink);
	struct summary *summary = &info->summary;
	summary->marks += event->kind == EVENT_MARK;
	summary->trace_bytes += event->kind == EVENT_TRACE_DATA ? event->trace.bytes.size : 0;
	if (event->kind == EVENT_SAMPLE &&
	    !input->event_types.at[event->sample.event_type].is_derived) {
		time_span_add(&summary->span, event->time);
		TRY_ALLOC(id_set_add(&summary->processes, event->pid) &&
			  id_set_add(&summary->threads, event->tid));
	} else if (event->kind == EVENT_END) {
		TRY(write_input(info, input, system));
		clear_summary(sink);
	}
	return NULL;
}

struct unspool_error *info_sink_new(const struct unspool_info_opts *options, struct text *out,
				    struct sink **sink)
{
	struct info_sink info = { { NEED_WAITS, .peek = count_event, .release = clear_summary },
				  *options,
				  out };
	info.sink.kept_pid = options->flags & UNSPOOL_INFO_MAPS ? (int32_t)options->pid : 0;
	return sink_copy(&info.sink, sizeof info, sink);
}
