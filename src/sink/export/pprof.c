// pprof's profile.proto, in gzip. A frame is a Location, and its inlined calls are that one's
// Lines.
#include "encode/gzip.h"
#include "encode/protobuf.h"
#include "profile/labels.h"
#include "sink/code.h"
#include "sink/export/export.h"
#include "source/pprof/layout.h"

// Stacks repeat each other so much that higher levels gain little, and take several times as long.
#define GZIP_LEVEL 1
// Processes map a relocatable file at different addresses, so it gets a made-up range of this size.
#define FILE_RANGE (UINT64_C(1) << 32)

// pprof's functions have one source file each.
struct function_in_file {
	uint32_t function, file;
};

struct module_range {
	uint32_t id; // 0 if the module is not in the profile
	uint64_t lowest, highest, samples;
	bool has_lines;
};

struct pprof {
	const struct profile *profile;
	const struct message_part *part;
	struct text *message;
	struct strings strings;
	bool *is_used;		       // by frame
	struct module_range *mappings; // by module
	VEC(struct function_in_file) functions;
	struct table function_table;
	struct text *labels; // by task, made when first needed
};

static void pprof_free(struct pprof *pprof)
{
	for (size_t i = 0; pprof->labels && i < pprof->profile->tasks.count; i++)
		text_free(&pprof->labels[i]);
	strings_free(&pprof->strings);
	vec_free(&pprof->functions);
	table_free(&pprof->function_table);
	free(pprof->is_used);
	free(pprof->mappings);
	free(pprof->labels);
}

static void add_string_field(struct pprof *pprof, struct text *to, unsigned field,
			     const char *string)
{
	protobuf_number(to, field, strings_add(&pprof->strings, string));
}

static void add_type(struct pprof *pprof, unsigned field, const char *name, const char *unit)
{
	size_t type = protobuf_open(pprof->message, field);
	add_string_field(pprof, pprof->message, TYPE_NAME, name);
	add_string_field(pprof, pprof->message, TYPE_UNIT, unit);
	protobuf_close(pprof->message, type);
}

static void add_description(struct pprof *pprof)
{
	const struct message_part *part = pprof->part;
	struct text *out = pprof->message;
	CLEANUP(heading_free) struct heading heading;
	if (!heading_init(&heading, pprof->profile, part->event_type, part->delay))
		return;
	add_type(pprof, PROFILE_SAMPLE_TYPE, "samples", heading.count_unit);
	add_type(pprof, PROFILE_SAMPLE_TYPE, heading.type.at, heading.unit);
	add_type(pprof, PROFILE_PERIOD_TYPE, heading.type.at, heading.unit);
	if (heading.period)
		protobuf_number(out, PROFILE_PERIOD, heading.period);
	if (heading.time)
		protobuf_number(out, PROFILE_TIME, heading.time);
	protobuf_number(out, PROFILE_DURATION, heading.duration);
	if (part->title)
		add_string_field(pprof, out, PROFILE_COMMENT, part->title);
	if (heading.limits.size)
		add_string_field(pprof, out, PROFILE_COMMENT, heading.limits.at);
}

static void add_label(struct pprof *pprof, struct text *to, const char *key, unsigned field,
		      uint64_t value)
{
	size_t label = protobuf_open(to, SAMPLE_LABEL);
	add_string_field(pprof, to, LABEL_KEY, key);
	protobuf_number(to, field, value);
	protobuf_close(to, label);
}

static const struct text *labels_of(struct pprof *pprof, uint32_t index)
{
	const struct profile *profile = pprof->profile;
	const struct task *task = &profile->tasks.at[index];
	struct text *labels = &pprof->labels[index];
	if (labels->size)
		return labels;
	add_label(pprof, labels, "thread", LABEL_STRING,
		  strings_add(&pprof->strings, profile_string(profile, task->thread_name)));
	if (task->pid >= 0)
		add_label(pprof, labels, "pid", LABEL_NUMBER, task->pid);
	if (task->tid >= 0)
		add_label(pprof, labels, "tid", LABEL_NUMBER, task->tid);
	return labels;
}

static void add_own_label(struct pprof *pprof, const struct profile_label *label)
{
	const struct profile *profile = pprof->profile;
	const char *value = profile_string(profile, label->value);
	struct text *out = pprof->message;
	size_t start = protobuf_open(out, SAMPLE_LABEL);
	add_string_field(pprof, out, LABEL_KEY, profile_string(profile, label->key));
	if (label->unit == NONE) {
		add_string_field(pprof, out, LABEL_STRING, value);
	} else {
		protobuf_number(out, LABEL_NUMBER, strtoll(value, NULL, 10));
		add_string_field(pprof, out, LABEL_UNIT, profile_string(profile, label->unit));
	}
	protobuf_close(out, start);
}

static void add_sample(struct pprof *pprof, const struct aggregate *aggregate)
{
	const struct profile *profile = pprof->profile;
	const struct stack_node *nodes = profile->stacks.nodes.at;
	struct text *out = pprof->message;
	size_t sample = protobuf_open(out, PROFILE_SAMPLE);
	size_t locations = protobuf_open(out, SAMPLE_LOCATIONS);
	for (uint32_t at = aggregate->key.stack; !is_bare_end(profile, at); at = nodes[at].parent) {
		pprof->is_used[nodes[at].frame] = true;
		protobuf_varint(out, nodes[at].frame + 1);
	}
	protobuf_close(out, locations);
	size_t values = protobuf_open(out, SAMPLE_VALUES);
	protobuf_varint(out, MIN(aggregate->samples, INT64_MAX));
	protobuf_varint(out, MIN(aggregate->weight, INT64_MAX));
	protobuf_close(out, values);
	struct label_list own = profile_labels(profile, aggregate->key.labels);
	uint32_t process = profile->tasks.at[aggregate->key.task].process_name;
	if (!profile_label_value(profile, own, "process"))
		add_label(pprof, out, "process", LABEL_STRING,
			  strings_add(&pprof->strings, profile_string(profile, process)));
	const struct text *labels = labels_of(pprof, aggregate->key.task);
	if (labels->size)
		text_add(out, labels->at, labels->size);
	for (size_t i = 0; i < own.count; i++)
		add_own_label(pprof, &own.at[i]);
	protobuf_close(out, sample);
	pprof->mappings[module_of_frame(profile, nodes[aggregate->key.stack].frame)->id].samples +=
		aggregate->samples;
}

static void measure_mappings(struct pprof *pprof)
{
	const struct profile *profile = pprof->profile;
	uint32_t count = 0;
	for (uint32_t frame = 0; frame < profile->stacks.frames.count; frame++) {
		if (!pprof->is_used[frame] || is_marker_frame(profile, frame))
			continue;
		struct module_range *mapping =
			&pprof->mappings[module_of_frame(profile, frame)->id];
		uint64_t offset;
		if (!frame_file_offset(profile, frame, &offset))
			offset = 0;
		if (!mapping->id)
			mapping->id = ++count, mapping->lowest = offset;
		mapping->lowest = MIN(mapping->lowest, offset);
		mapping->highest = MAX(mapping->highest, offset);
		mapping->has_lines |=
			profile->names.locations.at[profile->names.frames.at[frame].first].line;
	}
}

// What makes an offset an address: nothing where offsets are addresses already.
static uint64_t base_of(struct module *module, const struct module_range *mapping)
{
	if (module->kind == MODULE_UNKNOWN || module->kind == MODULE_ANONYMOUS ||
	    mapping->highest >= FILE_RANGE)
		return 0;
	bool is_relative = module->table && module->table->is_relative;
	if (module->kind == MODULE_FILE && !is_relative &&
	    module_linked_address(module, mapping->lowest).is_fixed)
		return linked_address_of(module, mapping->lowest) - mapping->lowest;
	return mapping->id * FILE_RANGE;
}

static void add_mapping(struct pprof *pprof, struct module *module)
{
	const struct module_range *mapping = &pprof->mappings[module->id];
	struct text *out = pprof->message;
	uint64_t base = base_of(module, mapping);
	size_t start = protobuf_open(out, PROFILE_MAPPING);
	protobuf_number(out, MAPPING_ID, mapping->id);
	protobuf_number(out, MAPPING_START, base ? base : mapping->lowest);
	protobuf_number(out, MAPPING_LIMIT,
			base ? base + FILE_RANGE : saturating_add(mapping->highest, 1));
	if (!base && module->kind != MODULE_UNKNOWN && module->kind != MODULE_ANONYMOUS)
		protobuf_number(out, MAPPING_OFFSET, mapping->lowest);
	add_string_field(pprof, out, MAPPING_FILE, module->path);
	add_string_field(pprof, out, MAPPING_BUILD_ID, build_id_text(module_build_id(module)).hex);
	// Even without names: pprof would otherwise take them from whatever has that path now.
	protobuf_number(out, MAPPING_HAS_FUNCTIONS, true);
	protobuf_number(out, MAPPING_HAS_FILES, mapping->has_lines);
	protobuf_number(out, MAPPING_HAS_LINES, mapping->has_lines);
	protobuf_number(out, MAPPING_HAS_INLINES,
			mapping->has_lines && pprof->profile->names.detail & DETAIL_INLINES);
	protobuf_close(out, start);
}

// pprof takes the first mapping for the program. We give it the busiest file that is no library.
static void add_mappings(struct pprof *pprof)
{
	const struct modules *modules = pprof->profile->modules;
	struct module *program = NULL;
	vec_for_each(each, &modules->all) {
		const struct module_range *mapping = &pprof->mappings[(*each)->id];
		if (mapping->id && (*each)->kind == MODULE_FILE &&
		    !strstr(base_name((*each)->path), ".so") &&
		    (!program || mapping->samples > pprof->mappings[program->id].samples))
			program = *each;
	}
	if (program)
		add_mapping(pprof, program);
	vec_for_each(each, &modules->all)
		if (pprof->mappings[(*each)->id].id && *each != program)
			add_mapping(pprof, *each);
}

static uint64_t function_id(struct pprof *pprof, const struct location *location)
{
	struct function_in_file key = {
		location->function,
		strings_add(&pprof->strings, location->file ? location->file : ""),
	};
	uint64_t hash = hash_pair(key.function, key.file);
	table_for_each_match(index, &pprof->function_table, hash)
		if (memcmp(&pprof->functions.at[index], &key, sizeof key) == 0)
			return index + 1;
	return table_push(&pprof->function_table, hash, &pprof->functions, key) + 1;
}

static void add_location(struct pprof *pprof, uint32_t frame)
{
	const struct profile *profile = pprof->profile;
	struct module *module = module_of_frame(profile, frame);
	const struct module_range *mapping = &pprof->mappings[module->id];
	struct frame_names names = profile->names.frames.at[frame];
	struct text *out = pprof->message;
	size_t start = protobuf_open(out, PROFILE_LOCATION);
	protobuf_number(out, LOCATION_ID, frame + 1);
	if (mapping->id) {
		protobuf_number(out, LOCATION_MAPPING, mapping->id);
	}
	uint64_t offset;
	if (mapping->id && frame_file_offset(profile, frame, &offset))
		protobuf_number(out, LOCATION_ADDRESS, base_of(module, mapping) + offset);
	for (uint32_t i = names.first; i < names.first + names.count; i++) {
		const struct location *location = &profile->names.locations.at[i];
		size_t line = protobuf_open(out, LOCATION_LINE);
		protobuf_number(out, LINE_FUNCTION, function_id(pprof, location));
		protobuf_number(out, LINE_NUMBER, location->line);
		protobuf_close(out, line);
	}
	protobuf_close(out, start);
}

static void add_function(struct pprof *pprof, size_t index)
{
	const struct names *names = &pprof->profile->names;
	struct function_in_file key = pprof->functions.at[index];
	const char *name = function_name(names, key.function);
	const char *symbol = names->functions.at[key.function].symbol;
	struct text *out = pprof->message;
	size_t start = protobuf_open(out, PROFILE_FUNCTION);
	protobuf_number(out, FUNCTION_ID, index + 1);
	add_string_field(pprof, out, FUNCTION_NAME, name);
	// pprof rewrites a name that is the same as its symbol, and drops what is in <> or ().
	if (!same_string(name, symbol))
		add_string_field(pprof, out, FUNCTION_SYMBOL, symbol);
	protobuf_number(out, FUNCTION_FILE, key.file);
	protobuf_close(out, start);
}

static void add_tables(struct pprof *pprof)
{
	measure_mappings(pprof);
	add_mappings(pprof);
	for (uint32_t frame = 0; frame < pprof->profile->stacks.frames.count; frame++)
		if (pprof->is_used[frame])
			add_location(pprof, frame);
	for (size_t i = 0; i < pprof->functions.count; i++)
		add_function(pprof, i);
	vec_for_each(string, &pprof->strings.all)
		protobuf_string(pprof->message, PROFILE_STRING, *string);
}

static bool encode_pprof(const struct profile *profile, const struct message_part *part,
			 struct text *message)
{
	CLEANUP(pprof_free)
	struct pprof pprof = {
		profile,
		part,
		message,
		.is_used = NEW_ARRAY(bool, profile->stacks.frames.count),
		.mappings = NEW_ARRAY(struct module_range, profile->modules->all.count),
		.labels = NEW_ARRAY(struct text, profile->tasks.count),
	};
	// The first string has to be the empty one.
	if (!pprof.is_used || !pprof.mappings || !pprof.labels ||
	    strings_add(&pprof.strings, "") != 0)
		return false;
	add_description(&pprof);
	for (size_t i = part->first; i < part->end; i++) {
		if (profile->aggregates.at[i].key.event_type == part->event_type)
			add_sample(&pprof, &profile->aggregates.at[i]);
		if (message->size > part->max_size)
			return false;
	}
	add_tables(&pprof);
	return message->size <= part->max_size;
}

static struct unspool_error *write_pprof(const struct profile *profile, const struct export *export)
{
	CLEANUP(text_free) struct text message = { 0 };
	struct message_part part = { .event_type =
					     profile_only_event_type(profile, export->notifier),
				     .title = export->options.title };
	TRY(encode_whole(encode_pprof, profile, part, &message));
	return add_gzipped(export->out, &message, GZIP_LEVEL);
}

const struct export_format pprof_export = {
	.name = "pprof",
	.endings = { ".pprof", ".pb.gz", ".pprof.gz" },
	.needs = NEED_THREADS | NEED_LINES | NEED_LABELS,
	.write = write_pprof,
	.encode = encode_pprof,
};
