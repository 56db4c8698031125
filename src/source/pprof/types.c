// Sample types as event types.
#include <inttypes.h>
#include <strings.h>

#include "source/pprof/reader.h"

struct sample_type {
	const char *name, *unit_name;
	enum weight_unit unit;
	uint64_t scale;
	int16_t exponent;
	bool is_known_unit;
};

static void read_unit(struct sample_type *type)
{
	static const struct {
		const char *names[3];
		enum weight_unit unit;
		uint64_t scale;
	} units[] = {
		{ { "count", "", "samples" }, UNIT_COUNT, 1 },
		{ { "nanoseconds", "nanosecond", "ns" }, UNIT_NANOSECONDS, 1 },
		{ { "microseconds", "microsecond", "us" }, UNIT_NANOSECONDS, 1000 },
		{ { "milliseconds", "millisecond", "ms" }, UNIT_NANOSECONDS, 1000000 },
		{ { "seconds", "second", "s" }, UNIT_NANOSECONDS, NS_PER_SECOND },
		{ { "bytes", "byte", "b" }, UNIT_BYTES, 1 },
		{ { "kilobytes", "kilobyte", "kb" }, UNIT_BYTES, KIB },
		{ { "megabytes", "megabyte", "mb" }, UNIT_BYTES, MIB },
	};
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(units[i].names); j++) {
			if (strcasecmp(type->unit_name, units[i].names[j]) != 0)
				continue;
			type->unit = units[i].unit;
			type->scale = units[i].scale;
			type->is_known_unit = true;
		}
	}
	// Our export gives fractions a unit such as "1e-3".
	if (starts_with(type->unit_name, "1e")) {
		char *end;
		long exponent = strtol(type->unit_name + 2, &end, 10);
		type->is_known_unit = !*end && exponent > -400 && exponent < 400;
		type->exponent = type->is_known_unit ? exponent : 0;
	}
}

static struct unspool_error *read_type(struct pprof_reader *reader, struct bytes message,
				       struct sample_type *type)
{
	struct scalars fields;
	uint64_t offset = pprof_offset(reader, message.at);
	if (!read_scalars(message, &fields))
		return input_error(reader->input, offset, "a sample type is damaged");
	uint64_t last = MAX(fields.of[TYPE_NAME], fields.of[TYPE_UNIT]);
	if (last >= reader->strings.count)
		return input_error(reader->input, offset,
				   "a sample type refers to string %" PRIu64
				   ", and there are only %zu",
				   last, reader->strings.count);
	const char *name = reader->strings.at[fields.of[TYPE_NAME]];
	*type = (struct sample_type){ *name ? name : "weight",
				      reader->strings.at[fields.of[TYPE_UNIT]], .scale = 1 };
	read_unit(type);
	return NULL;
}

static bool is_count_of_samples(const struct sample_type *type)
{
	return type->unit == UNIT_COUNT && type->is_known_unit &&
	       (same_string(type->name, "samples") || same_string(type->name, "sample"));
}

// As in pprof, it is the last unless the profile names another.
static size_t default_column(struct pprof_reader *reader, const struct sample_type *types)
{
	const char *name = pprof_string(reader, reader->scalars[PROFILE_DEFAULT_SAMPLE_TYPE], NULL);
	for (size_t i = 0; i < reader->sample_types.count; i++)
		if (same_string(types[i].name, name))
			return i;
	return reader->sample_types.count - 1;
}

// The column that says how many samples there were, or NONE. Beside several others, nothing says
// which of them it counts.
static uint32_t count_column(const struct pprof_reader *reader, const struct sample_type *types)
{
	size_t count = reader->sample_types.count;
	for (size_t i = 0; count <= 2 && i < count; i++)
		if (is_count_of_samples(&types[i]))
			return i;
	return NONE;
}

// Without a period, a count that only repeats the weight is none: we export bare weights so.
static bool are_counts_true(const struct pprof_reader *reader, const struct sample_type *type)
{
	return !type->exponent &&
	       (reader->sample_types.count == 1 || reader->scalars[PROFILE_PERIOD] ||
		reader->columns[0].sum != reader->columns[1].sum);
}

static bool add_event_type(struct pprof_reader *reader, const struct sample_type *types,
			   uint32_t column, uint32_t counts)
{
	struct input *input = reader->input;
	const struct sample_type *type = &types[column];
	bool has_counts =
		counts != NONE && !type->exponent && are_counts_true(reader, &types[counts]);
	struct event_type event_type = {
		type->name,
		type->unit,
		.has_stacks = true,
		.is_redundant = column == counts && reader->sample_types.count > 1,
		.has_no_counts = !has_counts,
		.weight_exponent = type->exponent,
		.declared_weight = pprof_scaled(reader->columns[column].sum, type->scale),
	};
	// A unit that we cannot convert stays in sight as a part of the name.
	if (!type->is_known_unit && !same_string(type->name, type->unit_name))
		event_type.name =
			arena_format(&reader->arena, "%s_%s", type->name, type->unit_name);
	reader->events[input->event_types.count] =
		(struct event_columns){ column, has_counts ? counts : NONE, type->scale };
	return event_type.name && vec_push(&input->event_types, event_type);
}

// Shares of a sum mean nothing once parts of it are negative. Go's heap profile over an interval
// has such values for what is in use, and sound ones for what was allocated.
static struct unspool_error *judge_negatives(struct pprof_reader *reader,
					     const struct sample_type *types, uint32_t counts)
{
	struct input *input = reader->input;
	const uint8_t *first = NULL;
	size_t sound = 0;
	for (size_t i = 0; i < reader->sample_types.count; i++) {
		first = first ? first : reader->columns[i].first_negative;
		sound += !reader->columns[i].first_negative;
	}
	if (first && (!sound || counts != NONE))
		return input_error(
			input, pprof_offset(reader, first),
			"a sample has a negative value, so this is the difference of two "
			"profiles; give both of those to `unspool diff`");
	for (size_t i = 0; i < reader->sample_types.count; i++)
		if (reader->columns[i].first_negative)
			notify_warning(input->notifier,
				       "%s: at offset %" PRIu64 ": %s has negative values, as a "
				       "difference of two profiles has, so it is left out",
				       input->name,
				       pprof_offset(reader, reader->columns[i].first_negative),
				       types[i].name);
	return NULL;
}

struct unspool_error *pprof_add_event_types(struct pprof_reader *reader)
{
	struct sample_type types[MAX_SAMPLE_TYPES];
	size_t count = reader->sample_types.count;
	if (!count)
		return input_error(reader->input, 0, "the profile has no sample types");
	for (size_t i = 0; i < count; i++)
		TRY(read_type(reader, reader->sample_types.at[i], &types[i]));
	uint32_t counts = count_column(reader, types);
	TRY(judge_negatives(reader, types, counts));
	size_t first = default_column(reader, types);
	for (size_t i = 0; i < count; i++) {
		size_t column = i == 0 ? first : i - (i <= first);
		if (!reader->columns[column].first_negative)
			TRY_ALLOC(add_event_type(reader, types, column, counts));
	}
	return NULL;
}
