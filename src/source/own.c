#include "source/own.h"

struct own_stack {
	struct resolved_frame frame; // Its caller is the `frame` of another.
	uint64_t address;
};

struct own_reader {
	VEC(struct own_sample) samples;
	size_t next;
	VEC(struct own_stack *) stacks;
	struct table stack_table, module_table;
	struct strings names, events;	   // An event's number is that of its type.
	VEC(struct resolved_frame) frames; // There is one for each of the names.
	struct arena arena;
};

const struct table_module *own_module(struct input *input, struct table_module module)
{
	struct own_reader *reader = input->reader;
	if (!(module.path = strings_intern(&input->strings, module.path)))
		return NULL;
	uint64_t hash = hash_mix(hash_bytes(&module.build_id, sizeof module.build_id),
				 (uintptr_t)module.path);
	table_for_each_match(index, &reader->module_table, hash) {
		const struct table_module *known = input->names.modules.at[index];
		if (known->kind == module.kind && known->path == module.path &&
		    known->outcome == module.outcome &&
		    memcmp(&known->build_id, &module.build_id, sizeof module.build_id) == 0)
			return known;
	}
	const struct table_module *added = name_table_add_module(&input->names, module);
	return added && table_add(&reader->module_table, hash, added->number) ? added : NULL;
}

const struct own_stack *own_call(struct input *input, const struct own_stack *caller,
				 struct resolved_frame frame, uint64_t address)
{
	struct own_reader *reader = input->reader;
	frame = resolved_call(frame, caller ? &caller->frame : NULL);
	uint64_t hash = hash_mix(hash_mix(hash_u64((uintptr_t)caller), frame.offset),
				 address + frame.module);
	table_for_each_match(index, &reader->stack_table, hash) {
		const struct own_stack *known = reader->stacks.at[index];
		if (known->address == address && known->frame.caller == frame.caller &&
		    known->frame.offset == frame.offset && known->frame.module == frame.module &&
		    known->frame.flags == frame.flags &&
		    known->frame.is_in_table == frame.is_in_table)
			return known;
	}
	struct own_stack *stack = arena_alloc(&reader->arena, sizeof *stack);
	if (!stack || table_push(&reader->stack_table, hash, &reader->stacks, stack) == NONE)
		return NULL;
	*stack = (struct own_stack){ frame, address };
	return stack;
}

const struct own_stack *own_named_call(struct input *input, const struct own_stack *caller,
				       const char *name)
{
	struct own_reader *reader = input->reader;
	uint32_t number = strings_find(&reader->names, name);
	if (number != NONE)
		return own_call(input, caller, reader->frames.at[number], 0);
	const struct table_module *module =
		own_module(input, (struct table_module){ MODULE_UNKNOWN, .path = "[unknown]" });
	const char *symbol = arena_copy_string(&reader->arena, name);
	struct resolved_frame frame;
	if (!module || !symbol || !vec_reserve(&reader->frames, 1) ||
	    !name_table_add_symbolic(
		    &input->names,
		    (struct table_entry){ .module = module->number, .symbol = symbol }, &frame) ||
	    strings_add(&reader->names, name) == NONE)
		return NULL;
	reader->frames.at[reader->frames.count++] = frame;
	return own_call(input, caller, frame, 0);
}

struct unspool_error *own_check(const struct input *input, uint64_t time, const char *event,
				enum weight_unit unit)
{
	const struct own_reader *reader = input->reader;
	uint32_t type = strings_find(&reader->events, event);
	if (reader->samples.count && time < vec_last(&reader->samples)->time)
		return error_new(UNSPOOL_ERROR_USAGE, "samples have to be added in time order");
	if (type != NONE && input->event_types.at[type].unit != unit)
		return error_new(UNSPOOL_ERROR_USAGE, "earlier samples of %s have another unit",
				 event);
	return NULL;
}

static uint32_t add_event_type(struct input *input, const char *name, enum weight_unit unit)
{
	struct own_reader *reader = input->reader;
	uint32_t type =
		vec_reserve(&input->event_types, 1) ? strings_add(&reader->events, name) : NONE;
	if (type == input->event_types.count)
		input->event_types.at[input->event_types.count++] =
			(struct event_type){ strings_at(&reader->events, type), unit,
					     .has_stacks = true };
	return type;
}

static bool keep_labels(struct input *input, struct own_sample *sample)
{
	struct own_reader *reader = input->reader;
	if (!sample->label_count)
		return true;
	struct label *labels = arena_zeroed(&reader->arena, sample->label_count, sizeof *labels);
	for (size_t i = 0; labels && i < sample->label_count; i++)
		if (!(labels[i].key = strings_intern(&input->strings, sample->labels[i].key)) ||
		    !(labels[i].value = strings_intern(&input->strings, sample->labels[i].value)))
			return false;
	sample->labels = labels;
	return labels;
}

bool own_add(struct input *input, struct own_sample sample, const char *event,
	     enum weight_unit unit)
{
	struct own_reader *reader = input->reader;
	sample.comm = strings_intern(&input->strings, sample.comm);
	sample.event_type = add_event_type(input, event, unit);
	return sample.comm && sample.event_type != NONE && keep_labels(input, &sample) &&
	       vec_push(&reader->samples, sample);
}

// Gives the run-time address of each frame that has one.
static bool list_addresses(struct sample *sample, struct arena *arena)
{
	uint64_t *chain = arena_alloc(arena, sample->resolved->depth * sizeof *chain);
	if (!chain)
		return false;
	for (const struct resolved_frame *each = sample->resolved; each; each = each->caller)
		if (each->is_in_table && !(each->flags & FRAME_SYMBOLIC))
			chain[sample->chain_length++] = ((const struct own_stack *)each)->address;
	sample->chain = chain;
	sample->ip = sample->chain_length ? chain[0] : 0;
	sample->flags = sample->chain_length ? SAMPLE_HAS_IP : 0;
	return true;
}

static struct unspool_error *next_event(struct input *input, struct arena *arena,
					struct event *event)
{
	struct own_reader *reader = input->reader;
	event_start(event, EVENT_END);
	if (reader->next == reader->samples.count)
		return NULL;
	const struct own_sample *own = &reader->samples.at[reader->next++];
	struct sample_detail *detail = arena_alloc(arena, sizeof *detail);
	TRY_ALLOC(detail);
	*detail = (struct sample_detail){ own->count, own->labels, own->label_count,
					  .names.comm = own->comm };
	event->kind = EVENT_SAMPLE;
	event->pid = own->pid;
	event->tid = own->tid;
	event->time = own->time;
	event->sample = (struct sample){ own->event_type, .weight = own->weight,
					 .resolved = &own->stack->frame, .detail = detail };
	TRY_ALLOC(list_addresses(&event->sample, arena));
	event_type_add(&input->event_types.at[own->event_type], own->count, own->weight);
	input->bytes_done = reader->next * sizeof *own;
	input->bytes_total = reader->samples.count * sizeof *own;
	return NULL;
}

static void close_reader(struct input *input)
{
	struct own_reader *reader = input->reader;
	vec_free(&reader->samples);
	vec_free(&reader->stacks);
	table_free(&reader->stack_table);
	table_free(&reader->module_table);
	strings_free(&reader->names);
	strings_free(&reader->events);
	vec_free(&reader->frames);
	arena_free(&reader->arena);
	free(reader);
}

static const struct input_format own_format = {
	.name = "samples",
	.next = next_event,
	.close = close_reader,
};

struct unspool_error *own_open(const struct notifier *notifier, struct input **out)
{
	struct input *input = NEW(struct input);
	if (!input || !(input->reader = NEW(struct own_reader))) {
		free(input);
		return error_no_memory();
	}
	input->format = &own_format;
	input->name = "the added samples";
	input->notifier = notifier;
	input->origin.has_resolved_stacks = true;
	*out = input;
	return NULL;
}
