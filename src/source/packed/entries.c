// The entries of a packed recording's section. Each reader returns false for damage.
#include "model/private.h"
#include "source/packed/reader.h"

// The number of an earlier item, of which there are `count`.
static uint32_t take_index(struct cursor *c, size_t count)
{
	uint64_t index = take_uleb(c);
	if (index >= count)
		cursor_fail(c);
	return c->failed ? 0 : index;
}

const char *packed_take_string(const struct packed_reader *reader, struct cursor *c)
{
	uint32_t number = take_index(c, reader->strings.count + 1);
	return number ? reader->strings.at[number - 1] : NULL;
}

const char *packed_take_text(const struct packed_reader *reader, struct cursor *c)
{
	const char *string = packed_take_string(reader, c);
	return string ? string : "";
}

struct build_id packed_take_build_id(struct cursor *c)
{
	return build_id_from_bytes(take_bytes(c, take_uleb(c)));
}

static bool read_string(struct packed_reader *reader, struct cursor *c)
{
	return vec_push(&reader->strings, take_string(c));
}

static bool read_origin(struct packed_reader *reader, struct cursor *c)
{
	struct input *input = reader->perf.input;
	struct origin *origin = &input->origin;
	uint64_t flags = take_uleb(c);
	origin->big_endian = flags & PACKED_ORIGIN_BIG_ENDIAN;
	origin->is_freebsd = flags & PACKED_ORIGIN_FREEBSD;
	origin->has_no_commands = flags & PACKED_ORIGIN_NO_COMMANDS;
	origin->arch = arch_from_name(packed_take_text(reader, c));
	origin->hostname = packed_take_string(reader, c);
	origin->kernel_release = packed_take_string(reader, c);
	reader->is_from_folded = reader->version == 1 && take_uleb(c);
	input->facts.count = 0; // perf's sections have only some of them
	return true;
}

// Outputs use a fact's key as it is.
// The file has no field for it, since these facts say it.
static void note_recorder(struct origin *origin, const char *key, const char *value)
{
	if (same_string(key, "recorder_version") && starts_with(value, "unspool "))
		origin->recorder = RECORDER_UNSPOOL;
	else if (same_string(key, "packed_from"))
		origin->recorder = same_string(value, "sysprof")  ? RECORDER_SYSPROF
				   : same_string(value, "pmclog") ? RECORDER_HWPMC
								  : RECORDER_UNKNOWN;
}

static bool read_fact(struct packed_reader *reader, struct cursor *c)
{
	const char *key = packed_take_text(reader, c), *value = packed_take_text(reader, c);
	if (reader->facts_read++ >= PACKED_MAX_FACTS || !*key ||
	    key[strspn(key, "abcdefghijklmnopqrstuvwxyz0123456789_")])
		return true;
	input_add_fact(reader->perf.input, key, value);
	note_recorder(&reader->perf.input->origin, key, value);
	if (reader->version > 1)
		input_set_public_value(reader->perf.input, key, packed_take_string(reader, c));
	return true;
}

static bool read_event_type_evidence(struct cursor *c, uint64_t flags,
				     struct event_type *event_type)
{
	event_type->has_no_counts = flags & PACKED_EVENT_TYPE_NO_COUNTS;
	event_type->is_redundant = flags & PACKED_EVENT_TYPE_REDUNDANT;
	event_type->modes = (flags & PACKED_EVENT_TYPE_USER ? SAMPLED_USER : 0) |
			    (flags & PACKED_EVENT_TYPE_KERNEL ? SAMPLED_KERNEL : 0);
	int64_t exponent = take_sleb(c);
	event_type->weight_exponent = (int16_t)exponent;
	event_type->declared_weight = take_uleb(c);
	event_type->throttling.pauses = take_uleb(c);
	event_type->throttling.nanoseconds = take_uleb(c);
	event_type->throttling.missed_samples = take_uleb(c);
	event_type->heap_role = flags & PACKED_EVENT_TYPE_ALLOCATED ? HEAP_ALLOCATED
				: flags & PACKED_EVENT_TYPE_LEAKED  ? HEAP_LEAKED
								    : HEAP_NONE;
	event_type->has_frees = flags & PACKED_EVENT_TYPE_HAS_FREES;
	event_type->sampling_bytes = c->left ? take_uleb(c) : 0;
	if (event_type->sampling_bytes)
		event_type->noun = "allocation";
	return event_type->weight_exponent == exponent;
}

static bool read_event_type(struct packed_reader *reader, struct cursor *c)
{
	struct input *input = reader->perf.input;
	struct event_type *event_type =
		&input->event_types.at[take_index(c, input->event_types.count)];
	uint64_t flags = take_uleb(c);
	event_type->has_stacks = flags & PACKED_EVENT_TYPE_HAS_STACKS;
	event_type->counts_switches = flags & PACKED_EVENT_TYPE_COUNTS_SWITCHES;
	event_type->is_per_cpu = flags & PACKED_EVENT_TYPE_PER_CPU;
	event_type->name = packed_take_text(reader, c);
	event_type->unit = packed_value(WORDS_OF_UNITS, packed_take_string(reader, c), UNIT_COUNT);
	event_type->raw_kind =
		packed_value(WORDS_OF_RAW_DATA, packed_take_string(reader, c), RAW_OPAQUE);
	event_type->tracepoint = take_uleb(c);
	event_type->stack_dump_size = take_uleb(c);
	return reader->version == 1 || read_event_type_evidence(c, flags, event_type);
}

static bool read_counter(struct packed_reader *reader, struct cursor *c)
{
	struct counter counter = { .category = packed_take_text(reader, c) };
	counter.name = packed_take_text(reader, c);
	counter.description = packed_take_text(reader, c);
	return vec_push(&reader->perf.input->counters, counter);
}

static bool read_module(struct packed_reader *reader, struct cursor *c)
{
	uint64_t flags = take_uleb(c);
	struct table_module module = { .is_kernel = flags & PACKED_MODULE_KERNEL,
				       .is_relative = flags & PACKED_MODULE_RELATIVE };
	module.kind = packed_value(WORDS_OF_MODULES, packed_take_string(reader, c), MODULE_UNKNOWN);
	module.path = packed_take_text(reader, c);
	module.label = packed_take_text(reader, c);
	module.build_id = packed_take_build_id(c);
	module.pid = (int32_t)take_sleb(c);
	module.reference = packed_take_string(reader, c);
	module.load_address = take_uleb(c);
	module.rank = take_uleb(c);
	if (c->left)
		module.language = packed_value(WORDS_OF_LANGUAGES, packed_take_string(reader, c),
					       LANGUAGE_NATIVE);
	return name_table_add_module(&reader->perf.input->names, module);
}

// NULL if the number is of no module.
static struct table_module *take_module(const struct packed_reader *reader, struct cursor *c)
{
	const struct name_table *names = &reader->perf.input->names;
	uint32_t index = take_index(c, names->modules.count);
	return c->failed ? NULL : names->modules.at[index];
}

static bool read_outcome(struct packed_reader *reader, struct cursor *c)
{
	uint64_t flags = take_uleb(c);
	struct table_module *module = take_module(reader, c);
	if (!module)
		return false;
	module->outcome =
		packed_value(WORDS_OF_OUTCOMES, packed_take_string(reader, c), OUTCOME_UNKNOWN);
	module->build_id = packed_take_build_id(c);
	module->is_fixed = flags & PACKED_OUTCOME_FIXED;
	module->base = take_uleb(c);
	uint32_t count = take_index(c, PACKED_MAX_SEGMENTS + 1);
	struct table_segment *segments = arena_zeroed(&reader->arena, count + 1, sizeof *segments);
	for (uint32_t i = 0; segments && i < count; i++) {
		segments[i].offset = take_uleb(c);
		segments[i].size = take_uleb(c);
		segments[i].address = take_uleb(c);
	}
	module->segments = segments;
	module->segment_count = segments ? count : 0;
	return segments;
}

static bool read_frame(struct packed_reader *reader, struct cursor *c)
{
	uint64_t stored = take_uleb(c);
	unsigned flags = (stored & PACKED_FRAME_RETURN ? FRAME_RETURN : 0) |
			 (stored & PACKED_FRAME_DATA ? FRAME_DATA : 0) |
			 (stored & PACKED_FRAME_ENTRY ? FRAME_ENTRY : 0);
	if (stored & PACKED_FRAME_SYMBOLIC)
		flags = FRAME_SYMBOLIC;
	const struct table_module *module = take_module(reader, c);
	return module && vec_push(&reader->frames, table_frame(module, take_uleb(c), flags));
}

static bool read_marker(struct packed_reader *reader, struct cursor *c)
{
	return vec_push(&reader->frames,
			resolved_marker(stack_end_named(packed_take_text(reader, c))));
}

// NULL if the number is of no frame.
static const struct resolved_frame *take_frame(const struct packed_reader *reader, struct cursor *c)
{
	uint32_t index = take_index(c, reader->frames.count);
	return c->failed ? NULL : &reader->frames.at[index];
}

static struct definition take_definition(struct packed_reader *reader, struct cursor *c)
{
	struct definition definition = { .is_external = take_uleb(c) & PACKED_DEFINITION_EXTERNAL };
	definition.name = packed_take_string(reader, c);
	definition.file = packed_take_string(reader, c);
	definition.line = take_uleb(c);
	definition.column = take_uleb(c);
	return definition;
}

static bool read_names(struct packed_reader *reader, struct cursor *c)
{
	struct source_frame sources[PACKED_MAX_FUNCTIONS];
	uint64_t flags = take_uleb(c);
	struct table_entry entry = {
		.has_plain_names = flags & PACKED_NAMES_PLAIN,
		.frames = sources,
		.is_from_binary = true,
		.is_local = flags & PACKED_NAMES_LOCAL,
		.is_folded = flags & PACKED_NAMES_FOLDED,
		.is_nameless = flags & PACKED_NAMES_NAMELESS,
	};
	const struct resolved_frame *frame = take_frame(reader, c);
	if (!frame || !frame->is_in_table)
		return false;
	entry.module = frame->module;
	entry.flags = frame->flags | (flags & PACKED_NAMES_CALLEE ? FRAME_CALLEE : 0);
	entry.offset = frame->offset - (frame->flags & FRAME_RETURN);
	entry.symbol = packed_take_string(reader, c);
	entry.symbol_start = frame->offset - take_uleb(c);
	entry.symbol_end = entry.symbol_start + take_uleb(c);
	entry.frame_count = take_index(c, PACKED_MAX_FUNCTIONS + 1);
	for (uint32_t i = 0; i < entry.frame_count; i++) {
		sources[i] = (struct source_frame){ packed_take_string(reader, c) };
		sources[i].linkage_name = packed_take_string(reader, c);
		sources[i].file = packed_take_string(reader, c);
		sources[i].line = take_uleb(c);
	}
	if (c->left && reader->version > 1) {
		entry.symbol_file = packed_take_string(reader, c);
		for (uint32_t i = 0; i < entry.frame_count; i++)
			sources[i].definition = take_definition(reader, c);
		entry.decoded_name = c->left ? packed_take_string(reader, c) : NULL;
	}
	return name_table_add(&reader->perf.input->names, entry);
}

static bool read_stack(struct packed_reader *reader, struct cursor *c)
{
	uint32_t distance = take_index(c, reader->stacks.count + 1);
	const struct resolved_frame *frame = take_frame(reader, c);
	struct resolved_frame *stack = arena_alloc(&reader->arena, sizeof *stack);
	if (!frame || !stack || (!distance && frame->is_in_table))
		return false;
	*stack = resolved_call(*frame, distance ? reader->stacks.at[reader->stacks.count - distance]
						: NULL);
	return stack->depth && vec_push(&reader->stacks, stack);
}

// Outputs write the value of a label that has a unit as a number.
static const char *take_unit(const struct packed_reader *reader, struct cursor *c,
			     const char *value)
{
	const char *unit = packed_take_string(reader, c), *digits = value + (*value == '-');
	size_t length = strnlen(digits, sizeof "18446744073709551615");
	return length && !digits[length] && strspn(digits, "0123456789") == length ? unit : NULL;
}

// Version 2 added these fields.
static bool read_names_and_labels(struct packed_reader *reader, struct cursor *c,
				  struct sample_detail *detail)
{
	detail->count = take_uleb(c);
	detail->names.comm = packed_take_string(reader, c);
	detail->names.thread = packed_take_string(reader, c);
	detail->names.process = packed_take_string(reader, c);
	detail->label_count = take_index(c, MIN(c->left, LIMIT_LABELS + 1));
	if (!detail->label_count)
		return true;
	struct label *labels = arena_zeroed(&reader->arena, detail->label_count, sizeof *labels);
	for (uint32_t i = 0; labels && i < detail->label_count; i++) {
		labels[i].key = packed_take_text(reader, c);
		labels[i].value = packed_take_text(reader, c);
	}
	for (uint32_t i = 0; labels && c->left && i < detail->label_count; i++)
		labels[i].unit = take_unit(reader, c, labels[i].value);
	return (detail->labels = labels);
}

static bool read_detail(struct packed_reader *reader, struct cursor *c)
{
	struct packed_detail *detail = ARENA_NEW(&reader->arena, struct packed_detail);
	if (!detail)
		return false;
	struct sample_detail *of_sample = &detail->of_sample;
	uint64_t flags = take_uleb(c);
	detail->lacks_ip = flags & PACKED_DETAIL_NO_IP;
	detail->was_unwound = flags & PACKED_DETAIL_UNWOUND;
	of_sample->is_wait = flags & PACKED_DETAIL_WAIT;
	detail->machine = (int32_t)take_sleb(c);
	uint32_t data = take_index(c, reader->frames.count + 1);
	if (data &&
	    (!(reader->frames.at[data - 1].flags & FRAME_DATA) ||
	     !(of_sample->data = (void *)arena_copy(&reader->arena, &reader->frames.at[data - 1],
						    sizeof *of_sample->data))))
		return false;
	of_sample->stack_reached = take_uleb(c);
	of_sample->stack_start = of_sample->stack_reached - take_uleb(c);
	return (!c->left || reader->version == 1 || read_names_and_labels(reader, c, of_sample)) &&
	       vec_push(&reader->details, detail);
}

static bool read_totals(struct packed_reader *reader, struct cursor *c)
{
	reader->has_totals = true;
	reader->perf.input->lost = take_uleb(c);
	reader->totals.count = 0;
	for (uint32_t left = take_index(c, reader->perf.attrs.count + 1); left; left--) {
		uint64_t samples = take_uleb(c);
		if (!vec_push(&reader->totals, (struct packed_total){ samples, take_uleb(c) }))
			return false;
	}
	return true;
}

static bool read_damage(struct packed_reader *reader, struct cursor *c)
{
	struct damage *damage = &reader->original_damage;
	damage->is_unmeasured = take_uleb(c) & PACKED_DAMAGE_UNMEASURED;
	damage->places = take_index(c, UINT32_MAX);
	damage->skipped_bytes = take_uleb(c);
	damage->of_bytes = take_uleb(c);
	return true;
}

static bool read_blind_spot(struct packed_reader *reader, struct cursor *c)
{
	const char *text = packed_take_string(reader, c);
	if (text && reader->facts_read++ < PACKED_MAX_FACTS)
		input_add_blind_spot(reader->perf.input, text);
	return true;
}

static bool read_variable(struct packed_reader *reader, struct cursor *c)
{
	return vec_push(&reader->perf.input->environment, packed_take_text(reader, c));
}

static bool read_clock(struct packed_reader *reader, struct cursor *c)
{
	struct recording_clock *clock = &reader->perf.input->origin.clock;
	clock->has_unix_offset = take_uleb(c) & PACKED_CLOCK_HAS_OFFSET;
	clock->unix_offset = take_sleb(c);
	clock->start = take_uleb(c);
	clock->duration = take_uleb(c);
	return true;
}

static bool read_clock_step(struct packed_reader *reader, struct cursor *c)
{
	struct input *input = reader->perf.input;
	struct recording_clock *clock = &input->origin.clock;
	struct clock_step step = { take_uleb(c) };
	step.unix_offset = take_sleb(c);
	return step.time > (clock->step_count ? clock->steps[clock->step_count - 1].time : 0) &&
	       clock_add_step(clock, step, &input->strings.arena);
}

static bool (*const entry_readers[])(struct packed_reader *, struct cursor *) = {
	[ENTRY_STRING] = read_string,
	[ENTRY_ORIGIN] = read_origin,
	[ENTRY_FACT] = read_fact,
	[ENTRY_EVENT_TYPE] = read_event_type,
	[ENTRY_COUNTER] = read_counter,
	[ENTRY_MODULE] = read_module,
	[ENTRY_OUTCOME] = read_outcome,
	[ENTRY_FRAME] = read_frame,
	[ENTRY_MARKER] = read_marker,
	[ENTRY_NAMES] = read_names,
	[ENTRY_STACK] = read_stack,
	[ENTRY_DETAIL] = read_detail,
	[ENTRY_EVENT] = packed_read_event,
	[ENTRY_TOTALS] = read_totals,
	[ENTRY_DAMAGE] = read_damage,
	[ENTRY_BLIND_SPOT] = read_blind_spot,
	[ENTRY_VARIABLE] = read_variable,
	[ENTRY_CLOCK] = read_clock,
	[ENTRY_CLOCK_STEP] = read_clock_step,
};

// Unknown entries, and unknown fields at the end of known ones, are safe to leave unread.
bool packed_read_entries(struct packed_reader *reader, bool *is_cut)
{
	struct cursor c = cursor_over(text_bytes(&reader->expanded), false);
	while (c.left) {
		uint64_t kind = take_uleb(&c);
		struct cursor body = take_cursor(&c, take_uleb(&c));
		if (c.failed || kind >= ARRAY_SIZE(entry_readers) || !entry_readers[kind])
			continue;
		if (!entry_readers[kind](reader, &body) || body.failed)
			return false;
	}
	*is_cut = c.failed;
	return true;
}

void packed_free_entries(struct packed_reader *reader)
{
	vec_free(&reader->frames);
	vec_free(&reader->stacks);
	vec_free(&reader->details);
	arena_free(&reader->arena);
	vec_free(&reader->strings);
	vec_free(&reader->events);
	vec_free(&reader->totals);
	text_free(&reader->expanded);
}
