// speedscope's own format: a table of frames, and profiles that are samples or else the moments at
// which frames open and close. Each profile becomes a thread, and each kind of unit an event type.
#include "source/json/import.h"

struct unit {
	const char *word, *event_type;
	enum weight_unit unit;
	int exponent;
};

struct speedscope {
	struct import *import;
	VEC(struct resolved_frame) frames;
	// Other writers merge equal neighbours, so that an entry is any number of samples.
	bool has_counts;
};

static bool claims(struct dom_node root)
{
	return dom_has(dom_get(root, "profiles")) && dom_has(dom_get(root, "shared"));
}

static const struct unit *unit_of(struct dom *dom, struct dom_node node)
{
	static const struct unit units[] = {
		{ "none", "samples", UNIT_COUNT },
		{ "bytes", "bytes", UNIT_BYTES },
		{ "nanoseconds", "time", UNIT_NANOSECONDS },
		{ "microseconds", "time", UNIT_NANOSECONDS, FROM_MICROSECONDS },
		{ "milliseconds", "time", UNIT_NANOSECONDS, FROM_MILLISECONDS },
		{ "seconds", "time", UNIT_NANOSECONDS, FROM_SECONDS },
	};
	const char *word = dom_string(dom, node);
	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (same_string(units[i].word, word))
			return &units[i];
	dom_fail(dom, node, "is \"%s\", which is no unit of speedscope's", word);
	return units;
}

// The format does not say whether a line is the running one, as py-spy's and rbspy's are, or the
// function's first. Those who give a column, as V8 does, mean the first.
static void read_frames(struct speedscope *file, struct dom_node frames, bool lines_are_starts)
{
	struct dom *dom = &file->import->dom;
	dom_for_each(dom, i, frames) {
		struct dom_node frame = dom_at(frames, i);
		const char *name = dom_string(dom, dom_get(frame, "name"));
		struct source_frame source = {
			.name = *name ? name : NULL,
			.file = dom_optional_string(dom_get(frame, "file")),
			.line = dom_position(dom, dom_get(frame, "line"), 1),
			.column = dom_position(dom, dom_get(frame, "col"), 1),
		};
		if (source.column || lines_are_starts)
			import_define(&source, source.line, source.column);
		dom_allocated(dom, vec_push(&file->frames, import_function(file->import, source)));
	}
}

static const struct resolved_frame *call(struct speedscope *file,
					 const struct resolved_frame *caller, struct dom_node frame)
{
	uint32_t index = dom_index(&file->import->dom, frame, file->frames.count);
	return index == NONE ? NULL
			     : import_call(file->import, frame, caller, file->frames.at[index]);
}

// The samples have no times. Their weights do not add up to any, since idle time may be left out.
static void read_sampled(struct speedscope *file, struct dom_node profile, const struct unit *unit,
			 struct import_record record)
{
	struct dom *dom = &file->import->dom;
	struct dom_node samples = dom_get(profile, "samples"),
			weights = dom_get(profile, "weights");
	if (dom_length(dom, samples) != dom_length(dom, weights))
		dom_fail(dom, weights, "is not as long as \"samples\"");
	dom_for_each(dom, i, samples) {
		struct dom_node frames = dom_at(samples, i);
		record.stack = NULL;
		dom_for_each(dom, depth, frames)
			record.stack = call(file, record.stack, dom_at(frames, depth));
		record.weight = dom_amount(dom, dom_at(weights, i));
		record.weight.exponent += unit->exponent;
		if (record.weight.digits)
			import_add(file->import, frames, record);
	}
}

static const struct resolved_frame *apply_event(struct speedscope *file, struct dom_node event,
						const struct resolved_frame *stack)
{
	struct dom *dom = &file->import->dom;
	struct dom_node type = dom_get(event, "type"), frame = dom_get(event, "frame");
	if (same_string(dom_string(dom, type), "O"))
		return call(file, stack, frame);
	if (!same_string(dom_string(dom, type), "C"))
		dom_fail(dom, type, "is neither \"O\" nor \"C\"");
	if (stack && call(file, stack->caller, frame) == stack)
		return stack->caller;
	dom_fail(dom, frame, "is closed, but is not the innermost one that is open");
	return NULL;
}

// The power of ten that makes integers of all of a profile's moments.
static int exponent_of_events(struct dom *dom, struct dom_node events, const struct unit *unit)
{
	if (unit->unit == UNIT_NANOSECONDS)
		return unit->exponent;
	struct decimal_scale scale = { 0 };
	long double largest = 0;
	dom_for_each(dom, i, events) {
		scale.sum = 0;
		decimal_scale_add(&scale, dom_amount(dom, dom_get(dom_at(events, i), "at")));
		largest = MAX(largest, scale.sum);
	}
	scale.sum = 2 * largest; // The tree's numbers have one bit less than weights.
	return -decimal_scale_exponent(&scale);
}

// What lies between two events is a sample of the stack that was open.
static void read_evented(struct speedscope *file, struct dom_node profile, const struct unit *unit,
			 struct import_record record)
{
	struct dom *dom = &file->import->dom;
	struct dom_node events = dom_get(profile, "events");
	int exponent = exponent_of_events(dom, events, unit);
	int64_t before = -DOM_MAX_SCALED;
	record.is_span = unit->unit == UNIT_NANOSECONDS;
	dom_for_each(dom, i, events) {
		struct dom_node event = dom_at(events, i), at = dom_get(event, "at");
		int64_t now = dom_scaled(dom, at, exponent);
		if (now < before)
			dom_fail(dom, at, "is earlier than that of the event before");
		record.time = record.is_span ? now : NO_TIME;
		record.weight = (struct decimal){ now - before, record.is_span ? 0 : -exponent };
		if (record.stack && now > before)
			import_add(file->import, event, record);
		record.stack = apply_event(file, event, record.stack);
		before = now;
	}
	if (record.stack && !dom->error)
		input_damaged(dom->input, dom->input->name, events.value.offset,
			      "frames are still open after the last event, and end there");
}

static void read_profile(struct speedscope *file, struct dom_node profile)
{
	struct import *import = file->import;
	struct dom *dom = &import->dom;
	struct dom_node type = dom_get(profile, "type");
	bool is_sampled = same_string(dom_string(dom, type), "sampled");
	if (!is_sampled && !same_string(dom_string(dom, type), "evented"))
		dom_fail(dom, type, "is neither \"sampled\" nor \"evented\"");
	const struct unit *unit = unit_of(dom, dom_get(profile, "unit"));
	const char *name = dom_optional_string(dom_get(profile, "name"));
	struct import_thread thread = { -1, -1, { name ? name : "[unknown]" } };
	struct event_type event_type = { unit->event_type, unit->unit,
					 .has_no_counts = !is_sampled || !file->has_counts };
	struct import_record record = { NO_TIME, import_keep(import, &thread, sizeof thread),
					EVENT_SAMPLE,
					.index = import_event_type(import, event_type) };
	(is_sampled ? read_sampled : read_evented)(file, profile, unit, record);
}

static void read_file(struct import *import)
{
	struct dom *dom = &import->dom;
	struct dom_node profiles = dom_get(dom->root, "profiles");
	const char *exporter = dom_optional_string(dom_get(dom->root, "exporter"));
	struct speedscope file = { import,
				   .has_counts = exporter && starts_with(exporter, "py-spy@") };
	dom->input->origin.has_no_commands = true;
	input_add_fact(dom->input, "recorder", exporter);
	read_frames(&file, dom_get(dom_get(dom->root, "shared"), "frames"),
		    exporter && starts_with(exporter, "pyinstrument"));
	dom_for_each(dom, i, profiles)
		read_profile(&file, dom_at(profiles, i));
	vec_free(&file.frames);
}

const struct json_dialect speedscope_dialect = { JSON_INPUT_FORMAT("speedscope"), claims,
						 read_file };
