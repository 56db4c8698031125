// OpenTelemetry's ExportProfilesServiceRequest, as of opentelemetry-proto 1.10 and 1.11. There is a
// resource for each service and host, and in it a profile of weights and one of counts for each
// event type. All of them refer to one dictionary.
//
// Stores make a series of each set of attributes, so the ids of processes and threads are left out.
#include "base/sorted.h"
#include "base/version.h"
#include "encode/protobuf.h"
#include "profile/labels.h"
#include "sink/code.h"
#include "sink/export/export.h"
#include "sink/export/otlp_layout.h"

#define TRACE_ID_SIZE 16
#define SPAN_ID_SIZE 8

// Encoded messages, each kept once. A new one is added to `bytes`, and then intern() numbers it.
struct entries {
	struct text bytes;
	VEC(size_t) ends;
	struct table table;
};

struct sum {
	uint64_t key;	   // This has the resource's number, and below it the event type.
	uint32_t identity; // This is the sample's stack and attributes.
	uint64_t samples, weight;
};

struct otlp {
	const struct profile *profile;
	const struct message_part *part;
	bool has_commands;
	struct entries mappings, locations, functions, strings, attributes, stacks;
	struct entries resources, identities;
	uint32_t *location_of_frame; // Each is 0 until it is needed.
	VEC(struct sum) sums;
	struct table sum_table;
	struct text value;
};

static void entries_free(struct entries *entries)
{
	text_free(&entries->bytes);
	vec_free(&entries->ends);
	table_free(&entries->table);
}

static void otlp_free(struct otlp *otlp)
{
	struct entries *all[] = { &otlp->mappings,  &otlp->locations,  &otlp->functions,
				  &otlp->strings,   &otlp->attributes, &otlp->stacks,
				  &otlp->resources, &otlp->identities };
	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		entries_free(all[i]);
	free(otlp->location_of_frame);
	vec_free(&otlp->sums);
	table_free(&otlp->sum_table);
	text_free(&otlp->value);
}

// The one after the last is the new one.
static struct bytes entry_at(const struct entries *entries, size_t index)
{
	size_t start = index ? entries->ends.at[index - 1] : 0;
	size_t end = index < entries->ends.count ? entries->ends.at[index] : entries->bytes.size;
	return start < end ? (struct bytes){ (uint8_t *)entries->bytes.at + start, end - start }
			   : (struct bytes){ (const uint8_t *)"" };
}

static uint32_t intern(struct entries *entries)
{
	struct bytes fresh = entry_at(entries, entries->ends.count);
	uint64_t hash = hash_bytes(fresh.at, fresh.size);
	table_for_each_match(index, &entries->table, hash) {
		struct bytes known = entry_at(entries, index);
		if (known.size == fresh.size && memcmp(known.at, fresh.at, fresh.size) == 0) {
			entries->bytes.size -= fresh.size;
			return index;
		}
	}
	return table_push(&entries->table, hash, &entries->ends, entries->bytes.size);
}

// A field that is zero is left out, so that equal entries have equal bytes.
static void add_number(struct text *out, unsigned field, uint64_t value)
{
	if (value)
		protobuf_number(out, field, value);
}

static void add_string_index(struct otlp *otlp, struct text *out, unsigned field,
			     const char *string)
{
	text_add_printable(&otlp->strings.bytes, string ? string : "");
	add_number(out, field, intern(&otlp->strings));
}

static void add_string_value(struct text *out, unsigned field, const char *string)
{
	size_t value = protobuf_open(out, field);
	protobuf_string(out, ANY_STRING, string);
	protobuf_close(out, value);
}

// With a `unit`, the value is a number.
static uint32_t attribute_of(struct otlp *otlp, const char *key, const char *value,
			     const char *unit)
{
	struct text *out = &otlp->attributes.bytes;
	add_string_index(otlp, out, ATTRIBUTE_KEY, key);
	size_t any = protobuf_open(out, ATTRIBUTE_VALUE);
	if (unit)
		protobuf_number(out, ANY_INTEGER, strtoll(value, NULL, 10));
	else
		protobuf_string(out, ANY_STRING, value);
	protobuf_close(out, any);
	add_string_index(otlp, out, ATTRIBUTE_UNIT, unit);
	return intern(&otlp->attributes);
}

// Processes map a file in different places. So it is said to be at 0, and addresses are offsets.
static uint32_t mapping_of(struct otlp *otlp, struct module *module)
{
	struct text *out = &otlp->mappings.bytes;
	struct build_id_text build_id = build_id_text(module_build_id(module));
	protobuf_number(out, MAPPING_LIMIT, UINT64_MAX);
	add_string_index(otlp, out, MAPPING_FILE, module->path);
	if (*build_id.hex)
		protobuf_number(
			out, MAPPING_ATTRIBUTES,
			attribute_of(otlp, "process.executable.build_id.gnu", build_id.hex, NULL));
	return intern(&otlp->mappings);
}

static uint32_t function_of(struct otlp *otlp, const struct location *location)
{
	const struct names *names = &otlp->profile->names;
	const char *name = function_name(names, location->function);
	const char *symbol = names->functions.at[location->function].symbol;
	struct text *out = &otlp->functions.bytes;
	add_string_index(otlp, out, FUNCTION_NAME, name);
	if (!same_string(name, symbol))
		add_string_index(otlp, out, FUNCTION_SYMBOL, symbol);
	add_string_index(otlp, out, FUNCTION_FILE, location->file);
	return intern(&otlp->functions);
}

static uint32_t location_of(struct otlp *otlp, uint32_t frame)
{
	if (otlp->location_of_frame[frame])
		return otlp->location_of_frame[frame];
	const struct profile *profile = otlp->profile;
	struct frame_names names = profile->names.frames.at[frame];
	struct text *out = &otlp->locations.bytes;
	if (!is_marker_frame(profile, frame))
		add_number(out, LOCATION_MAPPING,
			   mapping_of(otlp, module_of_frame(profile, frame)));
	uint64_t offset;
	if (frame_file_offset(profile, frame, &offset))
		add_number(out, LOCATION_ADDRESS, offset);
	for (uint32_t i = names.first; i < names.first + names.count; i++) {
		const struct location *location = &profile->names.locations.at[i];
		size_t line = protobuf_open(out, LOCATION_LINES);
		add_number(out, LINE_FUNCTION, function_of(otlp, location));
		add_number(out, LINE_NUMBER, location->line);
		protobuf_close(out, line);
	}
	return otlp->location_of_frame[frame] = intern(&otlp->locations);
}

static uint32_t stack_of(struct otlp *otlp, uint32_t stack)
{
	const struct stack_node *nodes = otlp->profile->stacks.nodes.at;
	if (is_bare_end(otlp->profile, stack))
		return 0;
	struct text *out = &otlp->stacks.bytes;
	size_t locations = protobuf_open(out, STACK_LOCATIONS);
	for (uint32_t at = stack; !is_bare_end(otlp->profile, at); at = nodes[at].parent)
		protobuf_varint(out, location_of(otlp, nodes[at].frame));
	protobuf_close(out, locations);
	return intern(&otlp->stacks);
}

// No key may come twice, so several values become one.
static uint32_t attribute_of_label(struct otlp *otlp, struct label_list labels,
				   const struct profile_label *label)
{
	const struct profile *profile = otlp->profile;
	otlp->value.size = 0;
	profile_add_label_value(profile, labels, label->key, &otlp->value);
	const char *value = text_string(&otlp->value) ?: "";
	bool is_number = label->unit != NONE && !strchr(value, ',');
	return attribute_of(otlp, profile_string(profile, label->key), value,
			    is_number ? profile_string(profile, label->unit) : NULL);
}

static uint32_t identity_of(struct otlp *otlp, const struct aggregate_key *key)
{
	const struct profile *profile = otlp->profile;
	const struct task *task = &profile->tasks.at[key->task];
	const struct label names[] = {
		{ "process.executable.name", profile_string(profile, task->process_name) },
		{ "thread.name", profile_string(profile, task->thread_name) },
	};
	struct label_list labels = profile_labels(profile, key->labels);
	struct text *out = &otlp->identities.bytes;
	add_number(out, SAMPLE_STACK, stack_of(otlp, key->stack));
	size_t attributes = protobuf_open(out, SAMPLE_ATTRIBUTES);
	for (size_t i = 0; otlp->has_commands && i < ARRAY_SIZE(names); i++)
		if (!profile_label_value(profile, labels, names[i].key))
			protobuf_varint(out,
					attribute_of(otlp, names[i].key, names[i].value, NULL));
	for (size_t i = 0; i < labels.count; i++)
		if (label_list_find(labels, labels.at[i].key) == &labels.at[i])
			protobuf_varint(out, attribute_of_label(otlp, labels, &labels.at[i]));
	protobuf_close(out, attributes);
	return intern(&otlp->identities);
}

static void add_resource_attribute(struct text *out, const char *key, const char *value)
{
	size_t pair = protobuf_open(out, RESOURCE_ATTRIBUTES);
	protobuf_string(out, PAIR_KEY, key);
	add_string_value(out, PAIR_VALUE, value);
	protobuf_close(out, pair);
}

static uint32_t resource_of(struct otlp *otlp, struct label_list labels)
{
	const struct profile *profile = otlp->profile;
	const char *service = profile_label_value(profile, labels, "service.name")
				      ?: profile_label_value(profile, labels, "service");
	const char *host = profile_label_value(profile, labels, "host");
	if (!host && profile->sources.count == 1)
		host = profile->sources.at->hostname;
	add_resource_attribute(&otlp->resources.bytes, "service.name",
			       service ?: "unknown_service");
	if (host)
		add_resource_attribute(&otlp->resources.bytes, "host.name", host);
	return intern(&otlp->resources);
}

static void add_to_sums(struct otlp *otlp, const struct aggregate *aggregate)
{
	uint64_t resource = resource_of(otlp, profile_labels(otlp->profile, aggregate->key.labels));
	struct sum more = { resource << 32 | aggregate->key.event_type,
			    identity_of(otlp, &aggregate->key), aggregate->samples,
			    aggregate->weight };
	uint64_t hash = hash_mix(hash_u64(more.key), more.identity);
	table_for_each_match(index, &otlp->sum_table, hash) {
		struct sum *sum = &otlp->sums.at[index];
		if (sum->key == more.key && sum->identity == more.identity) {
			sum->samples += more.samples;
			sum->weight += more.weight;
			return;
		}
	}
	(void)table_push(&otlp->sum_table, hash, &otlp->sums, more);
}

static void add_type(struct otlp *otlp, struct text *out, unsigned field, const char *name,
		     const char *unit)
{
	size_t type = protobuf_open(out, field);
	add_string_index(otlp, out, TYPE_NAME, name);
	add_string_index(otlp, out, TYPE_UNIT, unit);
	protobuf_close(out, type);
}

static uint32_t attribute_of_comments(struct otlp *otlp, const struct heading *heading)
{
	struct text *out = &otlp->attributes.bytes;
	add_string_index(otlp, out, ATTRIBUTE_KEY, "pprof.profile.comment");
	size_t any = protobuf_open(out, ATTRIBUTE_VALUE), array = protobuf_open(out, ANY_ARRAY);
	if (otlp->part->title)
		add_string_value(out, ARRAY_VALUES, otlp->part->title);
	if (heading->limits.size)
		add_string_value(out, ARRAY_VALUES, heading->limits.at);
	protobuf_close(out, array);
	protobuf_close(out, any);
	return intern(&otlp->attributes);
}

// Pyroscope names a profile after its period's type, and needs a period for that. It knows time
// off the CPU by the lack of one.
static void add_description(struct otlp *otlp, const struct heading *heading, bool is_of_counts,
			    struct text *out)
{
	add_type(otlp, out, PROFILE_SAMPLE_TYPE, is_of_counts ? "samples" : heading->type.at,
		 is_of_counts ? heading->count_unit : heading->unit);
	if (heading->time)
		protobuf_fixed64(out, PROFILE_TIME, heading->time);
	add_number(out, PROFILE_DURATION, heading->duration);
	if (is_of_counts || !same_string(heading->type.at, "off_cpu")) {
		add_type(otlp, out, PROFILE_PERIOD_TYPE, heading->type.at, heading->unit);
		protobuf_number(out, PROFILE_PERIOD, MAX(heading->period, 1));
	}
	if (otlp->part->title || heading->limits.size)
		protobuf_number(out, PROFILE_ATTRIBUTES, attribute_of_comments(otlp, heading));
}

static void add_samples(struct otlp *otlp, const struct sum *sum, const struct sum *end,
			bool is_of_counts, struct text *out)
{
	for (; sum < end; sum++) {
		struct bytes identity = entry_at(&otlp->identities, sum->identity);
		size_t sample = protobuf_open(out, PROFILE_SAMPLES);
		text_add(out, identity.at, identity.size);
		protobuf_number(out, SAMPLE_VALUES,
				MIN(is_of_counts ? sum->samples : sum->weight, INT64_MAX));
		protobuf_close(out, sample);
	}
}

// Returns the first sum that has another key.
static const struct sum *add_profiles(struct otlp *otlp, const struct sum *first, struct text *out)
{
	const struct sum *end = first;
	while (end <= vec_last(&otlp->sums) && end->key == first->key)
		end++;
	CLEANUP(heading_free) struct heading heading;
	if (!heading_init(&heading, otlp->profile, (uint32_t)first->key, otlp->part->delay))
		return end;
	for (int is_of_counts = 0; is_of_counts <= (heading.period > 0); is_of_counts++) {
		size_t profile = protobuf_open(out, SCOPE_PROFILES);
		add_description(otlp, &heading, is_of_counts, out);
		add_samples(otlp, first, end, is_of_counts, out);
		protobuf_close(out, profile);
	}
	return end;
}

// Returns the first sum of another resource.
static const struct sum *add_resource(struct otlp *otlp, const struct sum *sum, struct text *out)
{
	uint32_t number = sum->key >> 32;
	struct bytes attributes = entry_at(&otlp->resources, number);
	size_t resource = protobuf_open(out, REQUEST_RESOURCES);
	protobuf_bytes(out, RESOURCE_ITSELF, attributes.at, attributes.size);
	size_t scope = protobuf_open(out, RESOURCE_SCOPES), tool = protobuf_open(out, SCOPE_ITSELF);
	protobuf_string(out, SCOPE_NAME, "unspool");
	protobuf_string(out, SCOPE_VERSION, UNSPOOL_VERSION);
	protobuf_close(out, tool);
	while (sum <= vec_last(&otlp->sums) && sum->key >> 32 == number)
		sum = add_profiles(otlp, sum, out);
	protobuf_close(out, scope);
	protobuf_close(out, resource);
	return sum;
}

static void add_table(struct text *out, unsigned field, const struct entries *entries)
{
	for (size_t i = 0; i < entries->ends.count; i++) {
		struct bytes entry = entry_at(entries, i);
		protobuf_bytes(out, field, entry.at, entry.size);
	}
}

static void add_dictionary(const struct otlp *otlp, struct text *out)
{
	static const uint8_t no_id[TRACE_ID_SIZE];
	size_t dictionary = protobuf_open(out, REQUEST_DICTIONARY);
	add_table(out, DICTIONARY_MAPPINGS, &otlp->mappings);
	add_table(out, DICTIONARY_LOCATIONS, &otlp->locations);
	add_table(out, DICTIONARY_FUNCTIONS, &otlp->functions);
	size_t link = protobuf_open(out, DICTIONARY_LINKS);
	protobuf_bytes(out, LINK_TRACE, no_id, TRACE_ID_SIZE);
	protobuf_bytes(out, LINK_SPAN, no_id, SPAN_ID_SIZE);
	protobuf_close(out, link);
	add_table(out, DICTIONARY_STRINGS, &otlp->strings);
	add_table(out, DICTIONARY_ATTRIBUTES, &otlp->attributes);
	add_table(out, DICTIONARY_STACKS, &otlp->stacks);
	protobuf_close(out, dictionary);
}

// The first entry of each table has to be the empty one.
static void start_dictionary(struct otlp *otlp)
{
	struct entries *tables[] = { &otlp->mappings, &otlp->locations,	 &otlp->functions,
				     &otlp->strings,  &otlp->attributes, &otlp->stacks };
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		intern(tables[i]);
}

static bool encode_otlp(const struct profile *profile, const struct message_part *part,
			struct text *message)
{
	CLEANUP(otlp_free)
	struct otlp otlp = { profile, part, profile_has_commands(profile),
			     .location_of_frame =
				     NEW_ARRAY(uint32_t, profile->stacks.frames.count) };
	start_dictionary(&otlp);
	for (size_t i = part->first; i < part->end && !memory_failure(); i++) {
		if (part_takes(part, &profile->aggregates.at[i]))
			add_to_sums(&otlp, &profile->aggregates.at[i]);
		if (otlp.stacks.bytes.size + otlp.identities.bytes.size > part->max_size)
			return false;
	}
	if (memory_failure() || !vec_sort_by_key(&otlp.sums))
		return false;
	for (size_t i = 0; i < otlp.sums.count;)
		i = add_resource(&otlp, &otlp.sums.at[i], message) - otlp.sums.at;
	add_dictionary(&otlp, message);
	return message->size <= part->max_size;
}

static struct unspool_error *write_otlp(const struct profile *profile, const struct export *export)
{
	CLEANUP(text_free) struct text message = { 0 };
	struct message_part part = { .event_type = NONE, .title = export->options.title };
	TRY(encode_whole(encode_otlp, profile, part, &message));
	text_add(export->out, message.at, message.size);
	return NULL;
}

const struct export_format otlp_export = {
	.name = "otlp",
	.endings = { ".otlp" },
	.needs = NEED_THREADS | NEED_LINES | NEED_LABELS | NEED_PARTS_OF_WAITS,
	.write = write_otlp,
	.encode = encode_otlp,
};
