// JSON Lines: an object for each sample, written as the samples are read.
#include "encode/json.h"
#include "profile/labels.h"
#include "sink/export/export.h"

static void write_time(struct json *json, const struct observed_sample *sample)
{
	uint64_t time = clock_unix_time(&sample->input->origin.clock, sample->event->time);
	if (time)
		json_unsigned(json, "time", time);
	else
		json_null(json, "time");
}

static void write_id(struct json *json, const char *key, int32_t id)
{
	if (id >= 0)
		json_unsigned(json, key, id);
	else
		json_null(json, key);
}

static bool write_labels(struct json *json, const struct profile *profile, uint32_t set)
{
	CLEANUP(text_free) struct text value = { 0 };
	struct label_list labels = profile_labels(profile, set);
	json_open_object(json, "labels");
	for (size_t i = 0; i < labels.count; i++) {
		if (label_list_find(labels, labels.at[i].key) != &labels.at[i])
			continue;
		value.size = 0;
		profile_add_label_value(profile, labels, labels.at[i].key, &value);
		json_string(json, profile_string(profile, labels.at[i].key), text_string(&value));
	}
	json_close_object(json);
	return !value.failure;
}

static bool write_stack(struct json *json, const struct profile *profile, uint32_t stack)
{
	AUTO_VEC VEC(uint32_t) functions = { 0 };
	for (struct location_walk walk = walk_locations(stack); next_location(profile, &walk);)
		if (!vec_push(&functions, profile->names.locations.at[walk.location].function))
			return false;
	json_open_array(json, "stack");
	for (size_t i = functions.count; i--;)
		json_string(json, NULL, function_name(&profile->names, functions.at[i]));
	json_close_array(json);
	return true;
}

static struct unspool_error *write_line(const struct profile *profile,
					const struct observed_sample *sample, struct text *out)
{
	const struct profile_event_type *event_type =
		&profile->event_types.at[sample->key.event_type];
	const struct task *task = &profile->tasks.at[sample->key.task];
	struct json json = { out };
	json_open_object(&json, NULL);
	write_time(&json, sample);
	json_string(&json, "event", event_type->name);
	json_decimal(&json, "count", event_type_amount(event_type, sample->count));
	json_decimal(&json, "weight", event_type_amount(event_type, sample->weight));
	write_id(&json, "pid", task->pid);
	write_id(&json, "tid", task->tid);
	json_string(&json, "comm", profile_string(profile, task->comm));
	TRY_ALLOC(write_labels(&json, profile, sample->key.labels) &&
		  write_stack(&json, profile, sample->key.stack));
	json_close_object(&json);
	text_add_char(out, '\n');
	return out->failure ? text_flush(out) : NULL;
}

const struct export_format jsonl_export = {
	.name = "jsonl",
	.endings = { ".jsonl", ".ndjson" },
	.needs = NEED_THREADS | NEED_LABELS | NEED_NAMED_SAMPLES | NEED_NO_PROGRESS |
		 NEED_PARTS_OF_WAITS,
	.write_sample = write_line,
};
