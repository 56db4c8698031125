// Samples: their values, stacks and labels.
#include <inttypes.h>

#include "source/pprof/reader.h"

// Values past the limit are counted and not kept. False if the list is damaged.
static bool read_values(struct pprof_sample *sample, const struct field *field)
{
	struct cursor c = field_varints(field);
	for (; c.left; sample->value_count++) {
		uint64_t value = take_uleb(&c);
		if (sample->value_count < MAX_SAMPLE_TYPES)
			sample->values[sample->value_count] = value;
	}
	return !c.failed;
}

void pprof_survey_sample(struct pprof_reader *reader, struct bytes message)
{
	struct pprof_sample *sample = &reader->sample;
	struct cursor c = cursor_over(message, false);
	sample->value_count = 0;
	for (struct field field; take_field(&c, &field);)
		if (field.number == SAMPLE_VALUES && !read_values(sample, &field))
			return;
	for (size_t i = 0; !c.failed && i < MIN(sample->value_count, MAX_SAMPLE_TYPES); i++) {
		struct column *column = &reader->columns[i];
		if (sample->values[i] <= INT64_MAX)
			column->sum = saturating_add(column->sum, sample->values[i]);
		else if (!column->first_negative)
			column->first_negative = message.at;
	}
}

static bool read_locations(struct pprof_reader *reader, const struct field *field)
{
	struct pprof_sample *sample = &reader->sample;
	struct cursor c = field_varints(field);
	// One place is left for the marker of a stack that is too deep.
	size_t room = MIN(c.left, LIMIT_RESOLVED_DEPTH - 1 - sample->locations.count);
	if (!vec_reserve(&sample->locations, room))
		return false;
	for (; c.left && room; room--) {
		uint64_t id = take_uleb(&c);
		uint32_t position = id_index_find(&reader->location_ids, id);
		if (unlikely(position == NONE) && !c.failed)
			pprof_damaged(reader, field->bytes.at, "no location has the id %" PRIu64,
				      id);
		sample->locations.at[sample->locations.count++] = position;
	}
	sample->is_too_deep |= c.left > 0;
	return !c.failed;
}

// The numbers "pid" and "tid" belong to the sample's task. False if the label is no such one.
static bool take_as_id(struct pprof_sample *sample, const char *key, uint64_t number)
{
	int32_t *id = same_string(key, "pid")	? &sample->pid
		      : same_string(key, "tid") ? &sample->tid
						: NULL;
	if (!id || number > INT32_MAX)
		return false;
	*id = number;
	return true;
}

// They are kept in the order of their keys, since Go writes the same set in any order.
static void insert_label(struct pprof_sample *sample, struct label label)
{
	size_t at = sample->label_count++;
	for (; at && strcmp(sample->labels[at - 1].key, label.key) > 0; at--)
		sample->labels[at] = sample->labels[at - 1];
	sample->labels[at] = label;
}

static bool is_too_long(const char *text)
{
	return strnlen(text, MAX_LABEL_LENGTH + 1) > MAX_LABEL_LENGTH;
}

static bool read_label(struct pprof_reader *reader, struct bytes message)
{
	struct pprof_sample *sample = &reader->sample;
	struct scalars fields;
	if (!read_scalars(message, &fields))
		return false;
	uint64_t number = fields.of[LABEL_NUMBER];
	struct label label = { pprof_string(reader, fields.of[LABEL_KEY], message.at),
			       pprof_string(reader, fields.of[LABEL_STRING], message.at) };
	if (!fields.of[LABEL_STRING]) {
		if (take_as_id(sample, label.key, number))
			return true;
		// The empty string and a 0 with no unit are written alike, and pprof drops both.
		if (!number && !fields.of[LABEL_UNIT])
			return true;
		char digits[24];
		snprintf(digits, sizeof digits, "%" PRId64, (int64_t)number);
		label.value = strings_intern(&reader->input->strings, digits);
		label.unit = pprof_string(reader, fields.of[LABEL_UNIT], message.at);
		if (!label.value)
			return false;
	}
	if (sample->label_count < LIMIT_LABELS && !is_too_long(label.key) &&
	    !is_too_long(label.value) && !(label.unit && is_too_long(label.unit)))
		insert_label(sample, label);
	else
		input_skipped(reader->input, reader->input->name, pprof_offset(reader, message.at),
			      0, "a label is left out: a sample may have %d, of %d bytes each",
			      LIMIT_LABELS, (int)MAX_LABEL_LENGTH);
	return true;
}

static struct label *find_label(struct pprof_sample *sample, const char *key)
{
	for (size_t i = 0; i < sample->label_count; i++)
		if (same_string(sample->labels[i].key, key))
			return &sample->labels[i];
	return NULL;
}

static const char *remove_label(struct pprof_sample *sample, struct label *label)
{
	const char *value = label->value;
	memmove(label, label + 1, (sample->labels + --sample->label_count - label) * sizeof *label);
	return value;
}

// Our export names a task with two labels. Either one alone is some program's own.
static void name_task(struct pprof_reader *reader)
{
	struct pprof_sample *sample = &reader->sample;
	struct label *process = find_label(sample, "process"),
		     *thread = process ? find_label(sample, "thread") : NULL;
	sample->names = (struct task_names){ reader->program ? reader->program : "[unknown]" };
	if (!thread)
		return;
	sample->names.comm = remove_label(sample, thread); // It is the later of the two.
	sample->names.process = remove_label(sample, process);
}

static bool read_fields(struct pprof_reader *reader, struct bytes message)
{
	struct cursor c = cursor_over(message, false);
	for (struct field field; take_field(&c, &field);)
		if ((field.number == SAMPLE_LOCATIONS && !read_locations(reader, &field)) ||
		    (field.number == SAMPLE_VALUES && !read_values(&reader->sample, &field)) ||
		    (field.number == SAMPLE_LABEL && !read_label(reader, field.bytes)))
			return false;
	return !c.failed;
}

bool pprof_read_sample(struct pprof_reader *reader, struct bytes message)
{
	struct pprof_sample *sample = &reader->sample;
	sample->locations.count = sample->value_count = sample->label_count = 0;
	sample->is_too_deep = false;
	sample->pid = sample->tid = -1;
	if (!read_fields(reader, message)) {
		if (!memory_failure())
			pprof_damaged(reader, message.at, "a sample is damaged, and was left out");
		return false;
	}
	if (sample->value_count != reader->sample_types.count) {
		pprof_damaged(reader, message.at,
			      "a sample has %zu values for %zu sample types, and was left out",
			      sample->value_count, reader->sample_types.count);
		return false;
	}
	name_task(reader);
	return true;
}

// Gives the innermost frame, or NULL if memory ran out.
static const struct resolved_frame *make_stack(const struct pprof_reader *reader,
					       struct arena *arena)
{
	const struct pprof_sample *sample = &reader->sample;
	size_t count = sample->locations.count;
	struct resolved_frame *frames = arena_alloc(arena, (count + 1) * sizeof *frames);
	const struct resolved_frame *caller = NULL;
	if (frames && (!count || sample->is_too_deep)) {
		frames[count] = resolved_marker(count ? END_DEPTH_LIMIT : END_NO_STACK);
		caller = &frames[count];
	}
	for (size_t i = count; frames && i--; caller = &frames[i]) {
		uint32_t position = sample->locations.at[i];
		frames[i] = resolved_call(
			position == NONE ? (struct resolved_frame){ .module = MODULE_ID_UNKNOWN }
					 : reader->frames.at[position],
			caller);
	}
	return caller;
}

static struct sample_detail *make_detail(const struct pprof_sample *sample, struct arena *arena)
{
	size_t size = sample->label_count * sizeof *sample->labels;
	struct sample_detail *detail = arena_alloc(arena, sizeof *detail + size);
	if (detail)
		*detail =
			(struct sample_detail){ .labels = memcpy(detail + 1, sample->labels, size),
						.label_count = sample->label_count,
						.names = sample->names };
	return detail;
}

struct unspool_error *pprof_sample_event(struct pprof_reader *reader, uint32_t event_type,
					 struct arena *arena, struct event *event)
{
	const struct pprof_sample *sample = &reader->sample;
	struct input *input = reader->input;
	struct event_columns columns = reader->events[event_type];
	uint64_t weight = pprof_scaled(sample->values[columns.weight], columns.scale);
	uint64_t count = columns.count == NONE ? 0 : sample->values[columns.count];
	if (!weight && !count)
		return NULL;
	const struct resolved_frame *stack = make_stack(reader, arena);
	struct sample_detail *detail = make_detail(sample, arena);
	TRY_ALLOC(stack && detail);
	detail->count = count;
	bool is_kernel = stack->is_in_table && input->names.modules.at[stack->module]->is_kernel;
	event->kind = EVENT_SAMPLE;
	event->pid = sample->pid;
	event->tid = sample->tid;
	event->sample = (struct sample){ event_type, is_kernel ? MODE_KERNEL : MODE_USER,
					 .weight = weight, .resolved = stack, .detail = detail };
	event_type_add(&input->event_types.at[event_type],
		       columns.count == NONE ? weight : sample_count(&event->sample), weight);
	return NULL;
}
