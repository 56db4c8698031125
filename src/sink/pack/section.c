// The entries that describe the recording, its stacks and their names.
#include "sink/pack/fields.h"
#include "source/formats.h"

const struct fact *packed_find_fact(const struct input *input, const char *key)
{
	vec_for_each(fact, &input->facts)
		if (same_string(fact->key, key))
			return fact;
	return NULL;
}

const char *packed_fact_value(const struct packed_writer *writer, const struct fact *fact)
{
	return fact ? profile_shared_fact(writer->profile, writer->sink.read, fact) : NULL;
}

bool packed_keeps_arguments(const struct packed_writer *writer)
{
	return read_keeps_private(writer->sink.read) &&
	       (!writer->selection.is_active ||
		packed_fact_value(writer, packed_find_fact(writer->input, "command")));
}

void packed_add_environment(struct packed_writer *writer)
{
	if (!packed_keeps_arguments(writer))
		return;
	vec_for_each(variable, &writer->input->environment) {
		put_string(writer, *variable);
		end_entry(writer, ENTRY_VARIABLE);
	}
}

static void add_fact(struct packed_writer *writer, const struct fact *fact)
{
	const char *value = packed_fact_value(writer, fact);
	if (!value)
		return;
	put_string(writer, fact->key);
	put_string(writer, value);
	put_string(writer, fact->public_value);
	end_entry(writer, ENTRY_FACT);
}

static uint64_t heap_flags_of(const struct packed_writer *writer,
			      const struct event_type *event_type)
{
	return (event_type->heap_role == HEAP_ALLOCATED ? PACKED_EVENT_TYPE_ALLOCATED : 0) |
	       (event_type->heap_role == HEAP_LEAKED ? PACKED_EVENT_TYPE_LEAKED : 0) |
	       (event_type->has_frees && writer->keeps_frees ? PACKED_EVENT_TYPE_HAS_FREES : 0);
}

static void put_throttling(struct packed_writer *writer, const struct event_type *event_type)
{
	size_t index = event_type - writer->input->event_types.at;
	struct throttling before = writer->earlier && index < writer->earlier->throttling.count
					   ? writer->earlier->throttling.at[index]
					   : (struct throttling){ 0 };
	const struct throttling *now = &event_type->throttling;
	put_number(writer, now->pauses - before.pauses);
	put_number(writer, now->nanoseconds - before.nanoseconds);
	put_number(writer, now->missed_samples - MIN(before.missed_samples, now->missed_samples));
}

static void add_event_type(struct packed_writer *writer, const struct event_type *event_type)
{
	// Leaks are costly to make while recording, but not from the file.
	bool is_redundant = event_type->is_redundant && event_type->heap_role != HEAP_LEAKED;
	put_number(writer, event_type - writer->input->event_types.at);
	put_number(writer,
		   heap_flags_of(writer, event_type) |
			   (event_type->has_stacks ? PACKED_EVENT_TYPE_HAS_STACKS : 0) |
			   (event_type->counts_switches ? PACKED_EVENT_TYPE_COUNTS_SWITCHES : 0) |
			   (event_type->is_per_cpu ? PACKED_EVENT_TYPE_PER_CPU : 0) |
			   (event_type->has_no_counts ? PACKED_EVENT_TYPE_NO_COUNTS : 0) |
			   (is_redundant ? PACKED_EVENT_TYPE_REDUNDANT : 0) |
			   (event_type->modes & SAMPLED_USER ? PACKED_EVENT_TYPE_USER : 0) |
			   (event_type->modes & SAMPLED_KERNEL ? PACKED_EVENT_TYPE_KERNEL : 0));
	put_string(writer, event_type->name);
	put_string(writer, packed_word(WORDS_OF_UNITS, event_type->unit));
	put_string(writer, packed_word(WORDS_OF_RAW_DATA, event_type->raw_kind));
	put_number(writer, event_type->tracepoint);
	put_number(writer, event_type->stack_dump_size);
	put_signed(writer, event_type->weight_exponent);
	put_number(writer, event_type->declared_weight);
	put_throttling(writer, event_type);
	put_number(writer, event_type->sampling_bytes);
	end_entry(writer, ENTRY_EVENT_TYPE);
}

void packed_add_clock_steps(struct packed_writer *writer)
{
	const struct recording_clock *clock = &writer->input->origin.clock;
	for (size_t *next = &writer->section.clock_steps; *next < clock->step_count; ++*next) {
		put_number(writer, clock->steps[*next].time);
		put_signed(writer, clock->steps[*next].unix_offset);
		end_entry(writer, ENTRY_CLOCK_STEP);
	}
}

static void add_clock(struct packed_writer *writer)
{
	const struct recording_clock *clock = &writer->input->origin.clock;
	if (!clock->has_unix_offset && !clock->duration)
		return;
	put_number(writer, clock->has_unix_offset ? PACKED_CLOCK_HAS_OFFSET : 0);
	put_signed(writer, clock->unix_offset);
	put_number(writer, clock->start);
	put_number(writer, clock->duration);
	end_entry(writer, ENTRY_CLOCK);
	packed_add_clock_steps(writer);
}

void packed_add_description(struct packed_writer *writer)
{
	const struct input *input = writer->input;
	const struct origin *origin = &input->origin;
	put_number(writer, (origin->big_endian ? PACKED_ORIGIN_BIG_ENDIAN : 0) |
				   (origin->is_freebsd ? PACKED_ORIGIN_FREEBSD : 0) |
				   (origin->has_no_commands ? PACKED_ORIGIN_NO_COMMANDS : 0));
	put_string(writer, arch_name(origin->arch));
	put_string(writer, origin->hostname);
	put_string(writer, origin->kernel_release);
	end_entry(writer, ENTRY_ORIGIN);
	add_clock(writer);
	vec_for_each(fact, &input->facts)
		add_fact(writer, fact);
	if (writer->earlier) { // This date replaces the recorder's.
		struct wall_text date = utc_time_text(writer->earlier->date);
		add_fact(writer, &(struct fact){ "date", date.text, date.text });
	}
	if (!same_string(input->format->name, perf_format.name))
		add_fact(writer,
			 &(struct fact){ "packed_from", input->format->name, input->format->name });
	vec_for_each(event_type, &input->event_types)
		add_event_type(writer, event_type);
	packed_add_counters(writer);
}

static void add_frame(struct packed_writer *writer, const struct stack_frame *frame)
{
	if (frame->module == MODULE_ID_MARKER) {
		put_string(writer, stack_end_name(frame->offset));
		end_entry(writer, ENTRY_MARKER);
		return;
	}
	const struct written_module *module = packed_add_module_entry(writer, frame->module);
	put_number(writer, (frame->flags & FRAME_RETURN ? PACKED_FRAME_RETURN : 0) |
				   (frame->flags & FRAME_DATA ? PACKED_FRAME_DATA : 0) |
				   (frame->flags & FRAME_ENTRY ? PACKED_FRAME_ENTRY : 0) |
				   (frame->flags & FRAME_SYMBOLIC ? PACKED_FRAME_SYMBOLIC : 0));
	put_number(writer, module ? module->number - 1 : 0);
	put_number(writer, frame->offset);
	end_entry(writer, ENTRY_FRAME);
}

void packed_add_stacks(struct packed_writer *writer)
{
	struct packed_section *section = &writer->section;
	const struct stacks *stacks = &writer->profile->stacks;
	while (section->frames < stacks->frames.count)
		add_frame(writer, &stacks->frames.at[section->frames++]);
	for (; section->stacks < stacks->nodes.count; section->stacks++) {
		const struct stack_node *node = &stacks->nodes.at[section->stacks];
		put_number(writer, node->parent == NONE ? 0 : section->stacks - node->parent);
		put_number(writer, node->frame);
		end_entry(writer, ENTRY_STACK);
	}
}

void packed_forget_stacks(struct packed_section *section)
{
	section->forgotten_stacks += section->stacks;
	section->forgotten_details += section->details.count;
	section->stacks = section->details.count = 0;
	table_free(&section->detail_table);
}

static void put_names_and_labels(struct packed_writer *writer, const struct written_detail *detail)
{
	const struct profile *profile = writer->profile;
	struct label_set set = detail->labels == NONE ? (struct label_set){ 0 }
						      : profile->label_sets.at[detail->labels];
	put_number(writer, detail->count);
	put_string(writer, detail->names.comm);
	put_string(writer, detail->names.thread);
	put_string(writer, detail->names.process);
	put_number(writer, set.count);
	for (uint32_t i = set.first; i < set.first + set.count; i++) {
		put_string(writer, profile_string(profile, profile->labels.at[i].key));
		put_string(writer, profile_string(profile, profile->labels.at[i].value));
	}
	for (uint32_t i = set.first; i < set.first + set.count; i++) {
		uint32_t unit = profile->labels.at[i].unit;
		put_string(writer, unit == NONE ? NULL : profile_string(profile, unit));
	}
}

// memcmp() would have to wait for the stores that have just made one of them.
static inline bool is_same_detail(const struct written_detail *a, const struct written_detail *b)
{
	return a->flags == b->flags && a->stack_reached == b->stack_reached &&
	       a->stack_start == b->stack_start && a->count == b->count && a->data == b->data &&
	       a->labels == b->labels && a->machine == b->machine &&
	       a->names.comm == b->names.comm && a->names.thread == b->names.thread &&
	       a->names.process == b->names.process;
}

static uint32_t detail_index(struct packed_writer *writer, const struct written_detail *detail)
{
	struct packed_section *section = &writer->section;
	if (section->last_detail < section->details.count &&
	    is_same_detail(&section->details.at[section->last_detail], detail))
		return section->last_detail;
	uint64_t hash = hash_bytes(detail, sizeof *detail);
	table_for_each_match(index, &section->detail_table, hash)
		if (is_same_detail(&section->details.at[index], detail))
			return section->last_detail = index;
	put_number(writer, detail->flags);
	put_signed(writer, detail->machine);
	put_number(writer, detail->data + 1);
	put_number(writer, detail->stack_reached);
	put_number(writer, detail->stack_reached - detail->stack_start);
	if (detail->count || detail->names.comm || detail->labels != NONE)
		put_names_and_labels(writer, detail);
	end_entry(writer, ENTRY_DETAIL);
	return table_push(&section->detail_table, hash, &section->details, *detail);
}

uint64_t packed_stream_id(struct packed_writer *writer, const struct observed_sample *sample)
{
	static const struct written_detail usual = { .machine = MACHINE_HOST,
						     .data = NONE,
						     .labels = NONE };
	const struct sample_detail *given = sample->event->sample.detail;
	unsigned flags = sample->event->sample.flags;
	struct written_detail detail = {
		.machine = sample->event->machine,
		.flags = (flags & SAMPLE_HAS_IP ? 0 : PACKED_DETAIL_NO_IP) |
			 (flags & SAMPLE_WANTS_UNWINDING ? PACKED_DETAIL_UNWOUND : 0),
		.data = sample->key.data,
		.labels = sample->key.labels,
	};
	if (given) {
		detail.flags |= given->is_wait ? PACKED_DETAIL_WAIT : 0;
		detail.count = given->count;
		detail.names = given->names;
	}
	// Enough to tell how large a dump would have held a cut stack, and no more: it costs space.
	if (sample->end == END_ENTRY || sample->end == END_DUMP_TOO_SMALL) {
		struct stack_span span = stack_span_of(sample);
		detail.stack_reached = span.reached;
		detail.stack_start =
			sample->end == END_ENTRY ? span.reached : span.start & ~(KIB - 1);
	}
	uint64_t number =
		!is_same_detail(&detail, &usual)
			? writer->section.forgotten_details + detail_index(writer, &detail) + 1
			: 0;
	return number << 32 | (writer->section.forgotten_stacks + sample->key.stack);
}

static void put_definition(struct packed_writer *writer, const struct definition *definition)
{
	put_number(writer, definition->is_external ? PACKED_DEFINITION_EXTERNAL : 0);
	put_string(writer, definition->name);
	put_string(writer, definition->file);
	put_number(writer, definition->line);
	put_number(writer, definition->column);
}

void packed_add_names(struct packed_writer *writer, uint32_t number, bool is_of_callee,
		      const struct symbolized *symbolized)
{
	const struct stack_frame *frame = &writer->profile->stacks.frames.at[number];
	const struct symbol *symbol = &symbolized->symbol;
	packed_add_outcome(writer, frame->module, frame->offset);
	bool has_bounds = symbol->name || symbol->flags & SYMBOL_NAMELESS;
	put_number(writer, (symbolized->has_plain_names ? PACKED_NAMES_PLAIN : 0) |
				   (symbol->flags & SYMBOL_LOCAL ? PACKED_NAMES_LOCAL : 0) |
				   (symbol->flags & SYMBOL_FOLDED ? PACKED_NAMES_FOLDED : 0) |
				   (symbol->flags & SYMBOL_NAMELESS ? PACKED_NAMES_NAMELESS : 0) |
				   (is_of_callee ? PACKED_NAMES_CALLEE : 0));
	put_number(writer, number);
	put_string(writer, symbol->name);
	put_number(writer, has_bounds ? frame->offset - symbol->start : 0);
	put_number(writer, has_bounds ? symbol->end - symbol->start : 0);
	put_number(writer, symbolized->frame_count);
	for (size_t i = 0; i < symbolized->frame_count; i++) {
		put_string(writer, symbolized->frames[i].name);
		put_string(writer, symbolized->frames[i].linkage_name);
		put_string(writer, symbolized->frames[i].file);
		put_number(writer, symbolized->frames[i].line);
	}
	put_string(writer, symbol->file);
	for (size_t i = 0; i < symbolized->frame_count; i++)
		put_definition(writer, &symbolized->frames[i].definition);
	if (symbolized->decoded_name)
		put_string(writer, symbolized->decoded_name);
	end_entry(writer, ENTRY_NAMES);
}

// A sample that carries a group of event types is one record in the original, and several here.
void packed_add_totals(struct packed_writer *writer)
{
	const struct input *input = writer->input;
	uint64_t samples = 0;
	vec_for_each(event_type, &input->event_types)
		samples += event_type->samples;
	bool were_split = writer->sample_count > samples;
	const struct packed_earlier *earlier = writer->earlier;
	put_number(writer, input->lost + (earlier ? earlier->unwritten - earlier->lost : 0));
	put_number(writer, were_split ? input->event_types.count : 0);
	for (size_t i = 0; were_split && i < input->event_types.count; i++) {
		put_number(writer, input->event_types.at[i].samples);
		put_number(writer, input->event_types.at[i].period);
	}
	end_entry(writer, ENTRY_TOTALS);
}

static void add_damage(struct packed_writer *writer)
{
	const struct input *input = writer->input;
	const struct damage *damage = &input->damage;
	uint64_t size = MAX(input->bytes_total, input->bytes_done); // A pipe has no total.
	put_number(writer, damage->is_unmeasured ? PACKED_DAMAGE_UNMEASURED : 0);
	put_number(writer, MIN(damage->places, INT32_MAX));
	put_number(writer, damage->skipped_bytes);
	put_number(writer, damage->of_bytes ? damage->of_bytes : size);
	end_entry(writer, ENTRY_DAMAGE);
}

void packed_add_evidence(struct packed_writer *writer)
{
	if (writer->input->damage.places)
		add_damage(writer);
	vec_for_each(text, &writer->input->blind_spots) {
		put_string(writer, *text);
		end_entry(writer, ENTRY_BLIND_SPOT);
	}
}

void packed_section_free(struct packed_section *section)
{
	strings_free(&section->strings);
	text_free(&section->entry);
	vec_free(&section->modules);
	vec_free(&section->counter_numbers);
	vec_free(&section->details);
	table_free(&section->detail_table);
}
