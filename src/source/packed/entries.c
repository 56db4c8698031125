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
static bool read_fact(struct packed_reader *reader, struct cursor *c)
{
	const char *key = packed_take_text(reader, c), *value = packed_take_text(reader, c);
	if (reader->facts_read++ >= PACKED_MAX_FACTS || !*key ||
	    key[strspn(key, "abcdefghijklmnopqrstuvwxyz0123456789_")])
		return true;
	input_add_fact(reader->perf.input, key, value);
	if (reader->version > 1)
		input_set_public_value(reader->perf.input, key, packed_take_string(reader, c));
	return true;
}

static bool read_event_type_evidence(struct cursor *c, uint64_t flags,
				     struct event_type *event_type)
{
	event_type->has_no_counts = flags & PACKED_EVENT_TYPE_NO_COUNTS;
	event_type->modes = (flags & PACKED_EVENT_TYPE_USER ? SAMPLED_USER : 0) |
			    (flags & PACKED_EVENT_TYPE_KERNEL ? SAMPLED_KERNEL : 0);
	int64_t exponent = take_sleb(c);
	event_type->weight_exponent = (int16_t)exponent;
	event_type->declared_weight = take_uleb(c);
	event_type->throttling.pauses = take_uleb(c);
	event_type->throttling.nanoseconds = take_uleb(c);
	event_type->throttling.missed_samples = take_uleb(c);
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
	struct packed_module module = { .contents = &reader->contents };
	module.is_kernel = take_uleb(c) & PACKED_MODULE_KERNEL;
	module.kind = packed_take_text(reader, c);
	module.path = packed_take_text(reader, c);
	module.label = packed_take_text(reader, c);
	module.build_id = packed_take_build_id(c);
	module.pid = (int32_t)take_sleb(c);
	module.reference = packed_take_string(reader, c);
	module.load_address = take_uleb(c);
	module.rank = take_uleb(c);
	return vec_push(&reader->contents.modules, module);
}

static bool read_outcome(struct packed_reader *reader, struct cursor *c)
{
	uint64_t flags = take_uleb(c);
	uint32_t index = take_index(c, reader->contents.modules.count);
	if (c->failed)
		return false;
	struct packed_module *module = &reader->contents.modules.at[index];
	module->outcome = packed_take_string(reader, c);
	module->build_id = packed_take_build_id(c);
	module->is_fixed = flags & PACKED_OUTCOME_FIXED;
	module->base = take_uleb(c);
	module->first_segment = reader->contents.segments.count;
	module->segment_count = take_index(c, PACKED_MAX_SEGMENTS + 1);
	for (uint32_t i = 0; i < module->segment_count; i++) {
		struct packed_segment segment = { .offset = take_uleb(c) };
		segment.size = take_uleb(c);
		segment.address = take_uleb(c);
		if (!vec_push(&reader->contents.segments, segment))
			return false;
	}
	return true;
}

static bool read_frame(struct packed_reader *reader, struct cursor *c)
{
	uint64_t flags = take_uleb(c);
	struct packed_frame frame = { .is_return = flags & PACKED_FRAME_RETURN,
				      .is_data = flags & PACKED_FRAME_DATA };
	frame.module = take_index(c, reader->contents.modules.count);
	frame.offset = take_uleb(c);
	return vec_push(&reader->contents.frames, frame);
}

static bool read_marker(struct packed_reader *reader, struct cursor *c)
{
	return vec_push(&reader->contents.frames,
			(struct packed_frame){ .marker = packed_take_text(reader, c) });
}

static bool read_source(struct packed_reader *reader, struct cursor *c)
{
	struct packed_source source = { .name = packed_take_string(reader, c) };
	source.linkage_name = packed_take_string(reader, c);
	source.file = packed_take_string(reader, c);
	source.line = take_uleb(c);
	return vec_push(&reader->contents.sources, source);
}

static bool read_names(struct packed_reader *reader, struct cursor *c)
{
	struct packed_contents *contents = &reader->contents;
	uint64_t flags = take_uleb(c);
	uint32_t index = take_index(c, contents->frames.count);
	if (c->failed || contents->frames.at[index].marker ||
	    contents->frames.at[index].is_described)
		return false;
	struct packed_frame *frame = &contents->frames.at[index];
	frame->is_described = true;
	frame->has_plain_names = flags & PACKED_NAMES_PLAIN;
	frame->symbol = packed_take_string(reader, c);
	frame->symbol_start = frame->offset - take_uleb(c);
	frame->symbol_end = frame->symbol_start + take_uleb(c);
	frame->first_source = contents->sources.count;
	frame->source_count = take_index(c, PACKED_MAX_FUNCTIONS + 1);
	for (uint32_t i = 0; i < frame->source_count; i++)
		if (!read_source(reader, c))
			return false;
	return packed_find_described(contents, frame->module, packed_place_of(frame),
				     frame->is_data) ||
	       table_add(&contents->described,
			 packed_place_hash(frame->module, packed_place_of(frame)), index);
}

static bool read_stack(struct packed_reader *reader, struct cursor *c)
{
	struct packed_contents *contents = &reader->contents;
	uint32_t distance = take_index(c, contents->stacks.count + 1);
	struct packed_stack stack = { NONE, take_index(c, contents->frames.count), 1 };
	if (c->failed || (!distance && !contents->frames.at[stack.frame].marker))
		return false;
	if (distance) {
		stack.caller = contents->stacks.count - distance;
		stack.depth += contents->stacks.at[stack.caller].depth;
	}
	return vec_push(&contents->stacks, stack);
}

static bool read_detail(struct packed_reader *reader, struct cursor *c)
{
	uint64_t flags = take_uleb(c);
	struct packed_detail detail = { .lacks_ip = flags & PACKED_DETAIL_NO_IP,
					.was_unwound = flags & PACKED_DETAIL_UNWOUND };
	detail.machine = (int32_t)take_sleb(c);
	detail.data = take_index(c, reader->contents.frames.count + 1) - 1;
	detail.stack_reached = take_uleb(c);
	detail.stack_start = detail.stack_reached - take_uleb(c);
	return (detail.data == NONE || reader->contents.frames.at[detail.data].is_data) &&
	       vec_push(&reader->contents.details, detail);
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

static bool (*const entry_readers[])(struct packed_reader *, struct cursor *) = {
	[ENTRY_STRING] = read_string,	   [ENTRY_ORIGIN] = read_origin,
	[ENTRY_FACT] = read_fact,	   [ENTRY_EVENT_TYPE] = read_event_type,
	[ENTRY_COUNTER] = read_counter,	   [ENTRY_MODULE] = read_module,
	[ENTRY_OUTCOME] = read_outcome,	   [ENTRY_FRAME] = read_frame,
	[ENTRY_MARKER] = read_marker,	   [ENTRY_NAMES] = read_names,
	[ENTRY_STACK] = read_stack,	   [ENTRY_DETAIL] = read_detail,
	[ENTRY_EVENT] = packed_read_event, [ENTRY_TOTALS] = read_totals,
	[ENTRY_DAMAGE] = read_damage,	   [ENTRY_BLIND_SPOT] = read_blind_spot,
	[ENTRY_VARIABLE] = read_variable,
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
	vec_free(&reader->contents.modules);
	vec_free(&reader->contents.segments);
	vec_free(&reader->contents.frames);
	vec_free(&reader->contents.sources);
	vec_free(&reader->contents.stacks);
	table_free(&reader->contents.described);
	vec_free(&reader->strings);
	vec_free(&reader->contents.details);
	vec_free(&reader->events);
	vec_free(&reader->totals);
	text_free(&reader->expanded);
}
