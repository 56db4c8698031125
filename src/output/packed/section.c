// The entries of our own section.
#include "machine/linked.h"
#include "machine/packed_names.h"
#include "output/packed/writer.h"
#include "profile/packed_stacks.h"

static void add_uleb(struct text *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		text_add_char(out, (char)(value | 0x80));
	text_add_char(out, (char)value);
}

static void add_entry(struct text *out, enum packed_entry kind, const void *body, size_t size)
{
	add_uleb(out, kind);
	add_uleb(out, size);
	text_add(out, body, size);
}

// An entry is made of the fields put since the last one ended.

static void put_number(struct packed_writer *writer, uint64_t value)
{
	add_uleb(&writer->section.entry, value);
}

static void put_signed(struct packed_writer *writer, int64_t value)
{
	for (; value < -0x40 || value >= 0x40; value >>= 7)
		text_add_char(&writer->section.entry, (char)(value | 0x80));
	text_add_char(&writer->section.entry, (char)(value & 0x7f));
}

// A string that is new gets an entry of its own first.
static void put_string(struct packed_writer *writer, const char *string)
{
	struct strings *strings = &writer->section.strings;
	size_t known = strings->all.count;
	uint32_t number = string ? strings_add(strings, string) : NONE;
	if (number == known)
		add_entry(&writer->file.entries, ENTRY_STRING, string, strlen(string) + 1);
	put_number(writer, number + 1);
}

static void put_build_id(struct packed_writer *writer, const struct build_id *id)
{
	put_number(writer, id->size);
	text_add(&writer->section.entry, id->bytes, id->size);
}

static void end_entry(struct packed_writer *writer, enum packed_entry kind)
{
	struct text *entry = &writer->section.entry;
	if (!entry->failure)
		add_entry(&writer->file.entries, kind, entry->at, entry->size);
	entry->size = 0;
}

static void add_fact(struct packed_writer *writer, const char *key, const char *value)
{
	put_string(writer, key);
	put_string(writer, value);
	end_entry(writer, ENTRY_FACT);
}

static void add_counter(struct packed_writer *writer, const struct counter *counter)
{
	put_number(writer, counter - writer->input->counters.at);
	put_number(writer, (counter->has_stacks ? PACKED_COUNTER_HAS_STACKS : 0) |
				   (counter->counts_switches ? PACKED_COUNTER_COUNTS_SWITCHES : 0));
	put_string(writer, counter->name);
	put_string(writer, packed_word(WORDS_OF_UNITS, counter->unit));
	put_string(writer, packed_word(WORDS_OF_RAW_DATA, counter->raw_kind));
	put_number(writer, counter->tracepoint);
	put_number(writer, counter->stack_dump_size);
	end_entry(writer, ENTRY_COUNTER);
}

static void add_new_gauges(struct packed_writer *writer)
{
	while (writer->section.gauges < writer->input->gauges.count) {
		const struct gauge *gauge = &writer->input->gauges.at[writer->section.gauges++];
		put_string(writer, gauge->category);
		put_string(writer, gauge->name);
		put_string(writer, gauge->description);
		end_entry(writer, ENTRY_GAUGE);
	}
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
	put_number(writer, input->weight_per_sample);
	end_entry(writer, ENTRY_ORIGIN);
	vec_for_each(fact, &input->facts)
		add_fact(writer, fact->key, fact->value);
	if (!packed_perf_source(writer))
		add_fact(writer, "packed_from", input->format->name);
	vec_for_each(counter, &input->counters)
		add_counter(writer, counter);
	add_new_gauges(writer);
}

// Gives the module an entry if it has none. NULL if memory ran out.
static struct written_module *written_module(struct packed_writer *writer, uint32_t id)
{
	struct packed_section *section = &writer->section;
	while (section->modules.count <= id)
		if (!vec_push(&section->modules, (struct written_module){ 0 }))
			return NULL;
	struct written_module *written = &section->modules.at[id];
	if (written->number)
		return written;
	const struct module *module = writer->profile->modules.all.at[id];
	written->number = ++section->module_count;
	written->build_id = module->identity.build_id;
	put_number(writer, module->is_kernel ? PACKED_MODULE_KERNEL : 0);
	put_string(writer, packed_kind_word(module->kind));
	put_string(writer, module->path);
	put_string(writer, module->label);
	put_build_id(writer, &written->build_id);
	put_signed(writer, module->pid);
	put_string(writer, module->reference);
	put_number(writer, module->load_address);
	put_number(writer, id);
	end_entry(writer, ENTRY_MODULE);
	return written;
}

static void add_frame(struct packed_writer *writer, const struct stack_frame *frame)
{
	if (frame->module == MODULE_ID_MARKER) {
		put_string(writer, packed_marker_word(frame->offset));
		end_entry(writer, ENTRY_MARKER);
		return;
	}
	const struct written_module *module = written_module(writer, frame->module);
	put_number(writer, (frame->flags & FRAME_RETURN ? PACKED_FRAME_RETURN : 0) |
				   (frame->flags & FRAME_DATA ? PACKED_FRAME_DATA : 0));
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

static uint32_t detail_index(struct packed_writer *writer, struct packed_detail detail)
{
	struct packed_section *section = &writer->section;
	uint64_t hash = hash_mix(hash_pair(detail.machine, detail.data), detail.lacks_ip);
	hash = hash_mix(hash_mix(hash, detail.stack_start), detail.stack_reached);
	table_for_each_match(index, &section->detail_table, hash) {
		const struct packed_detail *known = &section->details.at[index];
		if (known->machine == detail.machine && known->data == detail.data &&
		    known->lacks_ip == detail.lacks_ip &&
		    known->was_unwound == detail.was_unwound &&
		    known->stack_start == detail.stack_start &&
		    known->stack_reached == detail.stack_reached)
			return index;
	}
	put_number(writer, (detail.lacks_ip ? PACKED_DETAIL_NO_IP : 0) |
				   (detail.was_unwound ? PACKED_DETAIL_UNWOUND : 0));
	put_signed(writer, detail.machine);
	put_number(writer, detail.data + 1);
	put_number(writer, detail.stack_reached);
	put_number(writer, detail.stack_reached - detail.stack_start);
	end_entry(writer, ENTRY_DETAIL);
	return table_push(&section->detail_table, hash, &section->details, detail);
}

uint64_t packed_stream_id(struct packed_writer *writer, const struct observed_sample *sample)
{
	unsigned flags = sample->event->sample.flags;
	struct packed_detail detail = {
		.machine = sample->event->machine,
		.data = sample->key.data,
		.lacks_ip = !(flags & SAMPLE_HAS_IP),
		.was_unwound = flags & SAMPLE_WANTS_UNWINDING,
	};
	// Enough to tell how large a dump would have held a cut stack, and no more: it costs space.
	if (sample->end == END_ENTRY || sample->end == END_DUMP_TOO_SMALL) {
		struct stack_span span = stack_span_of(sample);
		detail.stack_reached = span.reached;
		detail.stack_start =
			sample->end == END_ENTRY ? span.reached : span.start & ~(KIB - 1);
	}
	bool is_usual = detail.machine == MACHINE_HOST && detail.data == NONE && !detail.lacks_ip &&
			!detail.was_unwound && !detail.stack_reached;
	uint64_t number = is_usual ? 0 : detail_index(writer, detail) + 1;
	return number << 32 | sample->key.stack;
}

static uint64_t flags_of(const struct event *event)
{
	switch (event->kind) {
	case EVENT_MAP:
	case EVENT_UNMAP:
		return (event->map.is_data ? PACKED_EVENT_DATA_MAP : 0) |
		       (event->map.is_fallback ? PACKED_EVENT_FALLBACK_MAP : 0);
	case EVENT_FORK:
		return event->fork.was_running ? PACKED_EVENT_WAS_RUNNING : 0;
	case EVENT_EXIT:
		return event->exit.whole_process ? PACKED_EVENT_WHOLE_PROCESS : 0;
	case EVENT_SWITCH:
		return (event->context_switch.out ? PACKED_EVENT_SWITCH_OUT : 0) |
		       (event->context_switch.preempted ? PACKED_EVENT_PREEMPTED : 0);
	default:
		return 0;
	}
}

static void put_map(struct packed_writer *writer, const struct map *map)
{
	put_string(writer, packed_word(WORDS_OF_MAPS, map->kind));
	put_number(writer, map->start);
	put_number(writer, map->size);
	put_number(writer, map->offset);
	put_string(writer, map->path);
	put_string(writer, map->reference);
	put_build_id(writer, map->identity ? &map->identity->build_id : &(struct build_id){ 0 });
	put_string(writer, packed_word(WORDS_OF_ANCHORS, map->anchor));
	put_number(writer, map->page_shift);
}

static void put_body(struct packed_writer *writer, const struct event *event)
{
	uint64_t bits;
	switch (event->kind) {
	case EVENT_MAP:
	case EVENT_UNMAP:
		put_map(writer, &event->map);
		break;
	case EVENT_FORK:
		put_signed(writer, event->fork.parent_pid);
		put_signed(writer, event->fork.parent_tid);
		break;
	case EVENT_EXEC:
	case EVENT_NAME:
		put_string(writer, event->name.name);
		put_string(writer, packed_word(WORDS_OF_SCOPES, event->name.scope));
		break;
	case EVENT_SWITCH:
		put_signed(writer, event->context_switch.other_pid);
		put_signed(writer, event->context_switch.other_tid);
		break;
	case EVENT_LOSS:
		put_number(writer, event->lost);
		break;
	case EVENT_MARK:
		put_string(writer, event->mark.group);
		put_string(writer, event->mark.name);
		put_string(writer, event->mark.message);
		put_number(writer, event->mark.duration);
		break;
	case EVENT_GAUGE:
		memcpy(&bits, &event->gauge.value, sizeof bits);
		put_number(writer, event->gauge.index);
		put_number(writer, bits);
		break;
	default:
		break;
	}
}

void packed_add_event(struct packed_writer *writer, const struct event *event, uint64_t position,
		      bool replaces_record)
{
	add_new_gauges(writer);
	put_number(writer, flags_of(event) | (replaces_record ? PACKED_EVENT_REPLACES_RECORD : 0));
	put_number(writer, position - writer->section.last_event_position);
	writer->section.last_event_position = position;
	put_string(writer, packed_word(WORDS_OF_EVENTS, event->kind));
	put_signed(writer, event->machine);
	put_signed(writer, event->pid);
	put_signed(writer, event->tid);
	put_signed(writer, event->cpu);
	put_number(writer, event->time);
	put_body(writer, event);
	end_entry(writer, ENTRY_EVENT);
}

static void put_segment(struct packed_writer *writer, struct packed_segment segment)
{
	put_number(writer, segment.offset);
	put_number(writer, segment.size);
	put_number(writer, segment.address);
}

// `place` is where `offset` is linked.
static void put_segments(struct packed_writer *writer, struct module *module, uint64_t offset,
			 struct linked_place place)
{
	struct packed_segment segments[PACKED_MOST_SEGMENTS];
	size_t count = 0;
	const struct packed_module *packed = module->packed;
	const struct binary *binary =
		packed || module->kind == MODULE_ANONYMOUS ? NULL : module_binary(module);
	for (; packed && count < packed->segment_count; count++)
		segments[count] = packed->contents->segments.at[packed->first_segment + count];
	if (binary && !module->is_kernel)
		vec_for_each(each, &binary_elf(binary)->segments)
			if (each->type == PT_LOAD && each->file_size &&
			    count < PACKED_MOST_SEGMENTS)
				segments[count++] =
					(struct packed_segment){ each->offset, each->file_size,
								 each->address };
	// The offsets of a kernel, or of a file that only its debug file stands for, are in one
	// piece.
	if (binary && !count)
		segments[count++] =
			(struct packed_segment){ 0, UINT64_MAX, place.address - offset };
	put_number(writer, count);
	for (size_t i = 0; i < count; i++)
		put_segment(writer, segments[i]);
}

// Naming one of its frames has settled whether the module's file is there.
static void add_outcome(struct packed_writer *writer, uint32_t id, uint64_t offset)
{
	struct module *module = writer->profile->modules.all.at[id];
	struct written_module *written = written_module(writer, id);
	if (!written || written->has_outcome)
		return;
	written->has_outcome = true;
	written->build_id = module->identity.build_id;
	const char *outcome = NULL;
	if (module->is_kernel && module_why_unnamed(module) == GAP_KERNEL_HIDDEN) {
		outcome = PACKED_HIDDEN;
	} else if (module->kind == MODULE_FILE || module->kind == MODULE_VDSO) {
		outcome = packed_outcome_word(module_find_result(module));
		if (!module->packed && module_binary(module))
			written->build_id = binary_elf(module_binary(module))->build_id;
	}
	struct linked_place place = module_linked_place(module, offset);
	put_number(writer, place.is_fixed ? PACKED_OUTCOME_FIXED : 0);
	put_number(writer, written->number - 1);
	put_string(writer, outcome);
	put_build_id(writer, &written->build_id);
	put_number(writer, place.base);
	put_segments(writer, module, offset, place);
	end_entry(writer, ENTRY_OUTCOME);
}

void packed_add_names(struct packed_writer *writer, uint32_t number, const struct place *place)
{
	const struct stack_frame *frame = &writer->profile->stacks.frames.at[number];
	const struct symbol *symbol = &place->symbol;
	add_outcome(writer, frame->module, frame->offset);
	put_number(writer, place->has_plain_names ? PACKED_NAMES_PLAIN : 0);
	put_number(writer, number);
	put_string(writer, symbol->name);
	put_number(writer, symbol->name ? frame->offset - symbol->start : 0);
	put_number(writer, symbol->name ? symbol->end - symbol->start : 0);
	put_number(writer, place->frame_count);
	for (size_t i = 0; i < place->frame_count; i++) {
		put_string(writer, place->frames[i].name);
		put_string(writer, place->frames[i].linkage_name);
		put_string(writer, place->frames[i].file);
		put_number(writer, place->frames[i].line);
	}
	end_entry(writer, ENTRY_NAMES);
}

// A sample that carries a group of counters is one record in the original, and several here.
void packed_add_totals(struct packed_writer *writer)
{
	const struct input *input = writer->input;
	uint64_t samples = 0;
	vec_for_each(counter, &input->counters)
		samples += counter->samples;
	bool were_split = writer->sample_count > samples;
	put_number(writer, input->lost);
	put_number(writer, were_split ? input->counters.count : 0);
	for (size_t i = 0; were_split && i < input->counters.count; i++) {
		put_number(writer, input->counters.at[i].samples);
		put_number(writer, input->counters.at[i].period);
	}
	end_entry(writer, ENTRY_TOTALS);
}

void packed_section_free(struct packed_section *section)
{
	strings_free(&section->strings);
	text_free(&section->entry);
	vec_free(&section->modules);
	vec_free(&section->details);
	table_free(&section->detail_table);
}
