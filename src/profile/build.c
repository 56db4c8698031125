#include "profile/build.h"

#include "base/limits.h"
#include "profile/labels.h"

struct profile *profile_new(const struct modules *modules, enum demangle_style style,
			    unsigned detail)
{
	struct profile *profile = NEW(struct profile);
	if (profile)
		*profile = (struct profile){ modules, .names = { style, detail }, .holders = 1 };
	return profile;
}

struct profile *profile_new_like(const struct profile *model)
{
	struct profile *profile =
		profile_new(model->modules, model->names.style, model->names.detail);
	if (!profile || !vec_reserve(&profile->event_types, model->event_types.count)) {
		profile_release(profile);
		return NULL;
	}
	vec_for_each(each, &model->event_types) {
		struct profile_event_type *copy =
			&profile->event_types.at[profile->event_types.count++];
		*copy = *each;
		copy->samples = copy->weight = 0;
		copy->matched = (struct matched_samples){ 0 };
	}
	profile->modes = model->modes;
	profile->names.matcher = model->names.matcher;
	return profile;
}

uint32_t profile_add_task(struct profile *profile, int32_t pid, int32_t tid,
			  struct task_names names, bool is_filtered_out)
{
	struct strings *strings = &profile->names.strings;
	struct task task = { pid, tid, strings_add(strings, names.comm),
			     .is_filtered_out = is_filtered_out };
	task.thread_name = names.thread ? strings_add(strings, names.thread) : task.comm;
	task.process_name = names.process ? strings_add(strings, names.process) : task.comm;
	if (task.comm == NONE || task.thread_name == NONE || task.process_name == NONE)
		return NONE;
	size_t key_size = offsetof(struct task, is_filtered_out);
	uint64_t hash = hash_bytes(&task, key_size);
	table_for_each_match(index, &profile->task_table, hash)
		if (memcmp(&profile->tasks.at[index], &task, key_size) == 0)
			return index;
	return table_push(&profile->task_table, hash, &profile->tasks, task);
}

// The set is put together at the end of the list, and stays there only if it is new.
uint32_t profile_add_labels(struct profile *profile, const struct label *labels, size_t count)
{
	struct label_set set = { profile->labels.count, MIN(count, LIMIT_LABELS) };
	if (!vec_reserve(&profile->labels, set.count))
		return NONE;
	struct profile_label *fresh = profile->labels.at + set.first;
	for (size_t i = 0; i < set.count; i++) {
		fresh[i].key = strings_add(&profile->names.strings, labels[i].key);
		fresh[i].value = strings_add(&profile->names.strings, labels[i].value);
		fresh[i].unit = labels[i].unit
					? strings_add(&profile->names.strings, labels[i].unit)
					: NONE;
		fresh[i].is_field = labels[i].is_field;
		if (fresh[i].key == NONE || fresh[i].value == NONE ||
		    (labels[i].unit && fresh[i].unit == NONE))
			return NONE;
	}
	size_t size = set.count * sizeof *fresh;
	uint64_t hash = hash_bytes(fresh, size);
	table_for_each_match(index, &profile->label_table, hash) {
		struct label_set known = profile->label_sets.at[index];
		if (known.count == set.count &&
		    memcmp(profile->labels.at + known.first, fresh, size) == 0)
			return index;
	}
	profile->labels.count += set.count;
	return table_push(&profile->label_table, hash, &profile->label_sets, set);
}

uint32_t profile_copy_labels(struct profile *profile, const struct profile *from, uint32_t set,
			     bool with_fields)
{
	struct label labels[LIMIT_LABELS];
	struct label_list list = profile_labels(from, set);
	size_t count = 0;
	for (const struct profile_label *each = list.at; each < list.at + list.count; each++)
		if (with_fields || !each->is_field)
			labels[count++] = (struct label){
				profile_string(from, each->key), profile_string(from, each->value),
				each->unit == NONE ? NULL : profile_string(from, each->unit),
				each->is_field
			};
	return count ? profile_add_labels(profile, labels, count) : NONE;
}

bool profile_add_source(struct profile *profile, struct profile_source source)
{
	size_t size = source.fact_count * sizeof *source.facts;
	void *facts = arena_alloc(&profile->arena, size + 1);
	source.facts = facts && size ? memcpy(facts, source.facts, size) : facts;
	return facts && vec_push(&profile->sources, source);
}

static uint32_t aggregate_for(struct profile *profile, const struct aggregate_key *key)
{
	uint64_t hash = aggregate_hash(key);
	table_for_each_match(index, &profile->aggregate_table, hash)
		if (memcmp(&profile->aggregates.at[index].key, key, sizeof *key) == 0)
			return index;
	return table_push(&profile->aggregate_table, hash, &profile->aggregates,
			  (struct aggregate){ *key });
}

uint32_t profile_add_to_aggregate(struct profile *profile, const struct aggregate_key *key,
				  uint64_t samples, uint64_t weight)
{
	uint32_t index = aggregate_for(profile, key);
	if (index != NONE)
		profile_add_at_aggregate(profile, index, samples, weight);
	return index;
}
