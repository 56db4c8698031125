// JSON profiles as an input format. Keys can come in any order, so the head of a file does not tell
// whose profile it is. The file is parsed first, and then takes the format of its dialect.
#include <math.h>

#include "base/limits.h"
#include "model/budget.h"
#include "source/formats.h"
#include "source/json/import.h"

static const struct json_dialect *const dialects[] = {
	&firefox_dialect,
	&speedscope_dialect,
	&cpuprofile_dialect,
};

static void read_dialect(struct import *import)
{
	struct dom *dom = &import->dom;
	for (size_t i = 0; i < ARRAY_SIZE(dialects); i++) {
		if (dialects[i]->claims(dom->root)) {
			dom->input->format = &dialects[i]->format;
			dialects[i]->read(import);
			return;
		}
	}
	dom->error = input_error(dom->input, 0,
				 "not a recording: it is JSON, but neither a processed Firefox "
				 "profile, a speedscope file nor a .cpuprofile");
}

// Finds the unit in which the weights of an event type are integers.
static void choose_scale(struct import *import, uint32_t index)
{
	struct event_type *event_type = &import->dom.input->event_types.at[index];
	struct decimal_scale scale = { 0 };
	vec_for_each(record, &import->records)
		if (record->kind == EVENT_SAMPLE && record->index == index)
			decimal_scale_add(&scale, record->weight);
	int exponent = event_type->unit == UNIT_NANOSECONDS ? 0 : decimal_scale_exponent(&scale);
	event_type->weight_exponent = (int16_t)exponent;
	event_type->declared_weight = (uint64_t)fminl(scale.sum / powl(10, exponent), INT64_MAX);
}

// To the rest of unspool a time of 0 is unknown, so all have to be later.
static void choose_time_shift(struct import *import)
{
	vec_for_each(record, &import->records) {
		if (record->time == NO_TIME)
			continue;
		int64_t span = record->is_span ? (int64_t)decimal_in_units(record->weight, 0) : 0;
		import->time_shift = MAX(import->time_shift, MAX(span, 1) - record->time);
	}
}

static struct unspool_error *open_reader(struct input *input)
{
	struct import *import = input->reader = NEW(struct import);
	TRY_ALLOC(import);
	TRY(stream_map_whole(&input->stream));
	struct dom *dom = &import->dom;
	dom->input = input;
	input->origin.has_resolved_stacks = input->origin.has_own_clock = true;
	import->frames_left = budget_of(input, BUDGET_STEPS);
	dom_parse(dom);
	if (!dom->error)
		read_dialect(import);
	arena_free(&dom->arena);
	import_sort(import);
	TRY(dom->error);
	for (uint32_t i = 0; i < input->event_types.count; i++)
		choose_scale(import, i);
	choose_time_shift(import);
	return NULL;
}

static struct unspool_error *sample_event(struct input *input, const struct import_record *record,
					  struct arena *arena, struct event *event)
{
	static const struct resolved_frame no_stack = { .offset = END_NO_STACK,
							.module = MODULE_ID_MARKER,
							.depth = 1 };
	const struct resolved_frame *stack = record->stack ? record->stack : &no_stack;
	struct event_type *event_type = &input->event_types.at[record->index];
	struct sample_detail *detail = ARENA_NEW(arena, struct sample_detail);
	TRY_ALLOC(detail);
	detail->count = record->count;
	detail->is_wait = record->is_span;
	detail->names = record->thread->names;
	bool is_kernel = stack->is_in_table && input->names.modules.at[stack->module]->is_kernel;
	event->sample = (struct sample){
		.event_type = record->index,
		.mode = is_kernel ? MODE_KERNEL : MODE_USER,
		.weight = decimal_in_units(record->weight, event_type->weight_exponent),
		.resolved = stack,
		.detail = detail,
	};
	uint64_t weight = event->sample.weight;
	event_type_add(event_type,
		       event_type->has_no_counts ? weight : sample_count(&event->sample), weight);
	return NULL;
}

struct unspool_error *import_next(struct input *input, struct arena *arena, struct event *event)
{
	struct import *import = input->reader;
	event_start(event, EVENT_END);
	if (import->next == import->records.count)
		return NULL;
	const struct import_record *record = &import->records.at[import->next++];
	input->bytes_done = input->bytes_total * import->next / import->records.count;
	event->kind = record->kind;
	event->time = record->time == NO_TIME ? 0 : record->time + import->time_shift;
	if (record->kind == EVENT_COUNTER) {
		event->counter.index = record->index;
		event->counter.value = record->value;
		return NULL;
	}
	event->pid = record->thread->pid;
	event->tid = record->thread->tid;
	if (record->kind == EVENT_SAMPLE)
		return sample_event(input, record, arena, event);
	event->mark = *record->mark;
	return NULL;
}

void import_close(struct input *input)
{
	struct import *import = input->reader;
	if (!import)
		return;
	arena_free(&import->arena);
	vec_free(&import->records);
	vec_free(&import->calls);
	table_free(&import->call_index);
	table_free(&import->module_index);
	free(import);
}

const struct input_format json_format = {
	.name = "json",
	.recognises = dom_recognises,
	.open = open_reader,
	.close = import_close,
};
