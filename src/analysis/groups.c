#include "analysis/groups.h"

#include <inttypes.h>

#include "base/sorted.h"
#include "model/event_name.h"
#include "profile/labels.h"
#include "symbolize/kernel_roles.h"

#define FIRST_KEY_OF_SAMPLE SORT_COMM
#define MAX_PENDING 16
#define LABEL_PREFIX "label:"
#define FIELD_PREFIX "field:"

const char *sort_key_name(const struct sort_keys *keys, enum sort_key key)
{
	static const char *const names[SORT_LABEL] = {
		[SORT_SYMBOL] = "symbol",   [SORT_DSO] = "dso",
		[SORT_SRCLINE] = "srcline", [SORT_COMM] = "comm",
		[SORT_PID] = "pid",	    [SORT_TID] = "tid",
		[SORT_CPU] = "cpu",	    [SORT_SYMBOL_DADDR] = "symbol_daddr",
		[SORT_SYSCALL] = "syscall", [SORT_WAKER] = WAKER_LABEL,
	};
	return key < SORT_LABEL ? names[key] : keys->labels[key - SORT_LABEL];
}

const char *sort_key_label(const struct sort_keys *keys, enum sort_key key)
{
	const char *name = sort_key_name(keys, key);
	bool has_prefix = starts_with(name, LABEL_PREFIX) || starts_with(name, FIELD_PREFIX);
	return has_prefix ? strchr(name, ':') + 1 : name;
}

static struct unspool_error *refuse_key(const char *name)
{
	return error_new(
		UNSPOOL_ERROR_USAGE,
		"cannot sort by '%s'; choose from symbol, dso, comm, pid, tid, cpu, srcline, "
		"symbol_daddr, syscall, waker, label:KEY and the fields of tracepoints",
		name);
}

// A key that is nothing else is taken for a field, until the recording shows that it is none.
static bool is_field(const struct sort_keys *keys, enum sort_key key)
{
	return key >= SORT_LABEL && !starts_with(sort_key_name(keys, key), LABEL_PREFIX);
}

struct unspool_error *sort_keys_check_fields(const struct sort_keys *keys,
					     const struct profile *profile)
{
	for (size_t i = 0; i < keys->count; i++) {
		bool is_found = !is_field(keys, keys->at[i]);
		for (size_t j = 0; !is_found && profile && j < profile->labels.count; j++)
			is_found = same_string(profile_string(profile, profile->labels.at[j].key),
					       sort_key_label(keys, keys->at[i]));
		if (!is_found)
			return refuse_key(sort_key_name(keys, keys->at[i]));
	}
	return NULL;
}

static bool has_key(const struct sort_keys *keys, enum sort_key key)
{
	for (size_t i = 0; i < keys->count; i++)
		if (keys->at[i] == key)
			return true;
	return false;
}

// A label that is new gets the next free key.
static struct unspool_error *find_key(struct sort_keys *keys, const char *name, enum sort_key *key)
{
	for (*key = 0; *key < SORT_LABEL + keys->label_count; ++*key)
		if (same_string(sort_key_name(keys, *key), name))
			return NULL;
	if (same_string(name, LABEL_PREFIX))
		return refuse_key(name);
	if (keys->label_count == MAX_SORT_LABELS || strlen(name) > MAX_SORT_KEY_LENGTH)
		return error_new(UNSPOOL_ERROR_USAGE,
				 "cannot sort by more than %d labels, or by a key of over %d bytes",
				 MAX_SORT_LABELS, MAX_SORT_KEY_LENGTH);
	memcpy(keys->labels[keys->label_count++], name, strlen(name) + 1);
	return NULL;
}

struct unspool_error *sort_keys_parse(struct sort_keys *keys, const char *list)
{
	CLEANUP(arena_free) struct arena arena = { 0 };
	AUTO_VEC struct name_list names = { 0 };
	TRY_ALLOC(name_list_parse(&names, list, &arena));
	*keys = (struct sort_keys){ .at = { SORT_SYMBOL }, .count = !names.count };
	vec_for_each(name, &names) {
		enum sort_key key;
		TRY(find_key(keys, same_string(*name, "sym") ? "symbol" : *name,
			     &key)); // as in perf
		if (!has_key(keys, key))
			keys->at[keys->count++] = key;
	}
	return NULL;
}

unsigned sort_keys_needs(const struct sort_keys *keys)
{
	unsigned fields = 0;
	for (size_t i = 0; i < keys->count; i++)
		fields |= is_field(keys, keys->at[i]) ? NEED_FIELDS : 0;
	return fields | (has_key(keys, SORT_PID) || has_key(keys, SORT_TID) ? NEED_THREADS : 0) |
	       (has_key(keys, SORT_WAKER) ? NEED_WAKERS | NEED_LABELS : 0) |
	       (has_key(keys, SORT_CPU) ? NEED_CPUS : 0) |
	       (has_key(keys, SORT_SYMBOL_DADDR) ? NEED_DATA : 0) |
	       (has_key(keys, SORT_SRCLINE) ? NEED_LINES : 0) |
	       (keys->label_count ? NEED_LABELS : 0);
}

// A frame whose group is looked up later, along with others, so that their cache misses overlap.
struct pending {
	struct group wanted;
	uint64_t hash;
	bool is_leaf;
};

struct builder {
	struct groups *groups;
	const struct profile *profile;
	const struct sort_keys *keys;
	bool has_frame_keys;
	uint32_t *last_group_plus_one; // by location
	struct text scratch;
	struct pending pending[MAX_PENDING];
	size_t pending_count;
};

// Code with no line goes by its function.
static uint32_t source_line_of(struct builder *builder, const struct location *location)
{
	const char *name = function_name(&builder->profile->names, location->function);
	if (location->file) {
		builder->scratch.size = 0;
		text_format(&builder->scratch, "%s:%" PRIu32, location->file, location->line);
		name = text_string(&builder->scratch);
	}
	return name ? strings_add(&builder->groups->texts, name) : NONE;
}

// NONE if the sample has no such label.
static uint32_t label_of(struct builder *builder, uint32_t set, enum sort_key key)
{
	const struct profile *profile = builder->profile;
	struct label_list labels = profile_labels(profile, set);
	uint32_t wanted = strings_find(&profile->names.strings, sort_key_label(builder->keys, key));
	if (!label_list_find(labels, wanted))
		return NONE;
	builder->scratch.size = 0;
	profile_add_label_value(profile, labels, wanted, &builder->scratch);
	const char *value = text_string(&builder->scratch);
	return value ? strings_add(&builder->groups->texts, value) : NONE;
}

// The outermost function that tells of a call is the one that the program made. NONE if the stack
// cannot say whether there is one, or which.
static uint32_t syscall_of(struct builder *builder, const struct aggregate_key *aggregate)
{
	const struct profile *profile = builder->profile;
	const struct names *names = &profile->names;
	const struct profile_event_type *event_type =
		&profile->event_types.at[aggregate->event_type];
	bool is_unknown =
		!(profile->modes & SAMPLED_KERNEL) && event_name_is_of_waits(event_type->name);
	const char *call = NULL;
	for (struct location_walk walk = walk_locations(aggregate->stack);
	     next_location(profile, &walk);) {
		uint32_t function = names->locations.at[walk.location].function;
		uint32_t flags = names->functions.at[function].flags;
		const char *name = function_bare_name(names, function);
		is_unknown |= flags & FUNCTION_MARKER && walk.stack == aggregate->stack;
		if (!(flags & FUNCTION_KERNEL))
			break;
		if (kernel_enters_syscall(name))
			return call ? strings_add(&builder->groups->texts, call) : NONE;
		call = kernel_syscall_of(name) ?: call;
		is_unknown |= flags & FUNCTION_UNNAMED || !event_type->has_stacks;
	}
	return is_unknown ? NONE : strings_add(&builder->groups->texts, "[none]");
}

static uint32_t value_of_sample(struct builder *builder, const struct aggregate_key *aggregate,
				enum sort_key key)
{
	const struct profile *profile = builder->profile;
	const struct task *task = &profile->tasks.at[aggregate->task];
	const struct names *names = &profile->names;
	switch (key) {
	case SORT_COMM:
		return task->comm;
	case SORT_PID:
		return task->pid;
	case SORT_TID:
		return task->tid;
	case SORT_CPU:
		return aggregate->cpu;
	case SORT_SYMBOL_DADDR:
		return aggregate->data == NONE
			       ? NONE
			       : names->locations.at[names->frames.at[aggregate->data].first]
					 .function;
	case SORT_SYSCALL:
		return syscall_of(builder, aggregate);
	default:
		return key >= SORT_WAKER ? label_of(builder, aggregate->labels, key) : 0;
	}
}

// Adds the values that the frame decides. False if memory ran out.
static bool start_look_up(struct builder *builder, struct pending *pending)
{
	const struct names *names = &builder->profile->names;
	struct group *wanted = &pending->wanted;
	const struct location *location = &names->locations.at[wanted->location];
	if (has_key(builder->keys, SORT_SYMBOL))
		wanted->values[SORT_SYMBOL] = location->function;
	if (has_key(builder->keys, SORT_DSO))
		wanted->values[SORT_DSO] = names->functions.at[location->function].path;
	if (has_key(builder->keys, SORT_SRCLINE) &&
	    (wanted->values[SORT_SRCLINE] = source_line_of(builder, location)) == NONE)
		return false;
	pending->hash = hash_bytes(wanted->values, sizeof wanted->values);
	table_prefetch(&builder->groups->table, pending->hash);
	return true;
}

static uint32_t find_group(struct groups *groups, const struct pending *pending)
{
	const struct group *wanted = &pending->wanted;
	table_for_each_match(index, &groups->table, pending->hash)
		if (memcmp(groups->all.at[index].values, wanted->values, sizeof wanted->values) ==
		    0)
			return index;
	return table_push(&groups->table, pending->hash, &groups->all, *wanted);
}

static struct group *end_look_up(struct builder *builder, const struct pending *pending)
{
	uint32_t index = find_group(builder->groups, pending);
	builder->last_group_plus_one[pending->wanted.location] = index + 1;
	return index == NONE ? NULL : &builder->groups->all.at[index];
}

// As a rule, a location falls in the same group as it did the last time. NULL if it does not.
static inline struct group *last_group(struct builder *builder, const struct group *wanted)
{
	uint32_t last = builder->last_group_plus_one[wanted->location];
	struct group *group = last ? &builder->groups->all.at[last - 1] : NULL;
	return group && memcmp(group->values + FIRST_KEY_OF_SAMPLE,
			       wanted->values + FIRST_KEY_OF_SAMPLE,
			       (SORT_KEY_COUNT - FIRST_KEY_OF_SAMPLE) * sizeof(uint32_t)) == 0
		       ? group
		       : NULL;
}

static inline void count_frame(const struct builder *builder, struct group *group, uint32_t index,
			       bool is_leaf)
{
	const struct aggregate *aggregate = &builder->profile->aggregates.at[index];
	group->self += is_leaf ? aggregate->weight : 0;
	group->self_samples += is_leaf ? aggregate->samples : 0;
	if (group->last_aggregate != index) { // recursion counts once
		group->total += aggregate->weight;
		group->total_samples += aggregate->samples;
		group->last_aggregate = index;
	}
}

static bool count_pending(struct builder *builder)
{
	for (size_t i = 0; i < builder->pending_count; i++)
		if (!start_look_up(builder, &builder->pending[i]))
			return false;
	for (size_t i = 0; i < builder->pending_count; i++) {
		const struct pending *pending = &builder->pending[i];
		struct group *group = end_look_up(builder, pending);
		if (!group)
			return false;
		count_frame(builder, group, pending->wanted.aggregate, pending->is_leaf);
	}
	builder->pending_count = 0;
	return true;
}

static bool add_aggregate(struct builder *builder, uint32_t index)
{
	const struct profile *profile = builder->profile;
	const struct names *names = &profile->names;
	const struct aggregate *aggregate = &profile->aggregates.at[index];
	struct group wanted = { .aggregate = index, .last_aggregate = NONE };
	for (size_t i = 0; i < builder->keys->count; i++)
		wanted.values[builder->keys->at[i]] =
			value_of_sample(builder, &aggregate->key, builder->keys->at[i]);
	bool is_leaf = true;
	for (struct location_walk walk = walk_locations(aggregate->key.stack);
	     (is_leaf || builder->has_frame_keys) && next_location(profile, &walk);
	     is_leaf = false) {
		if (!is_leaf &&
		    names->functions.at[names->locations.at[walk.location].function].flags &
			    FUNCTION_MARKER)
			continue;
		wanted.location = walk.location;
		struct group *group = last_group(builder, &wanted);
		if (group)
			count_frame(builder, group, index, is_leaf);
		else
			builder->pending[builder->pending_count++] =
				(struct pending){ wanted, .is_leaf = is_leaf };
		if (builder->pending_count == MAX_PENDING && !count_pending(builder))
			return false;
	}
	return count_pending(builder);
}

static bool add_calls(struct builder *builder, const struct aggregate *calls)
{
	const struct profile *profile = builder->profile;
	struct pending pending = { { .location =
					     profile_names_of(profile, calls->key.stack).first } };
	for (size_t i = 0; i < builder->keys->count; i++)
		pending.wanted.values[builder->keys->at[i]] =
			value_of_sample(builder, &calls->key, builder->keys->at[i]);
	struct group *group =
		start_look_up(builder, &pending) ? end_look_up(builder, &pending) : NULL;
	if (group)
		group->calls += calls->samples;
	return group;
}

static uint64_t by_appearance(const struct group *group)
{
	return (uint64_t)group->aggregate << 32 | group->location;
}

static uint64_t by_total(const struct group *group)
{
	return ~group->total;
}

static uint64_t by_self(const struct group *group)
{
	return ~group->self;
}

// Each sort is stable, so the last has the first word.
static bool rank_groups(struct groups *groups, size_t count)
{
	static typeof(by_self) *const orders[] = { by_appearance, by_total, by_self };
	if (!vec_reserve(groups, count))
		return false;
	for (; groups->count < count; groups->count++)
		groups->at[groups->count].group = &groups->all.at[groups->count];
	for (size_t i = 0; i < ARRAY_SIZE(orders); i++) {
		vec_for_each(rank, groups)
			rank->key = orders[i](rank->group);
		if (!vec_sort_by_key(groups))
			return false;
	}
	return true;
}

bool groups_build(struct groups *groups, const struct profile *profile, uint32_t event_type,
		  const struct sort_keys *keys)
{
	AUTO_FREE uint32_t *last_groups = NEW_ARRAY(uint32_t, profile->names.locations.count);
	struct builder builder = { groups, profile, keys, .last_group_plus_one = last_groups };
	for (size_t i = 0; i < keys->count; i++)
		builder.has_frame_keys |= keys->at[i] < FIRST_KEY_OF_SAMPLE;
	bool is_built = last_groups;
	for (size_t i = 0; is_built && i < profile->aggregates.count; i++)
		is_built = profile->aggregates.at[i].key.event_type != event_type ||
			   add_aggregate(&builder, i);
	size_t with_samples = groups->all.count;
	vec_for_each(calls, &profile->calls)
		is_built = is_built &&
			   (calls->key.event_type != event_type || add_calls(&builder, calls));
	text_free(&builder.scratch);
	table_free(&groups->table);
	return is_built && rank_groups(groups, with_samples) && !memory_failure();
}

void groups_free(struct groups *groups)
{
	vec_free(groups);
	vec_free(&groups->all);
	strings_free(&groups->texts);
}

void group_add_value(const struct groups *groups, const struct group *group,
		     const struct profile *profile, enum sort_key key, struct text *out)
{
	uint32_t value = group->values[key];
	if (value == NONE)
		text_add_string(out, key >= SORT_WAKER ? "[none]" : "[unknown]");
	else if (key == SORT_SYMBOL || key == SORT_SYMBOL_DADDR)
		text_add_string(out, function_name(&profile->names, value));
	else if (key == SORT_DSO || key == SORT_COMM)
		text_add_string(out, profile_string(profile, value));
	else if (key == SORT_SRCLINE || key >= SORT_SYSCALL)
		text_add_string(out, strings_at(&groups->texts, value));
	else
		text_format(out, "%" PRId32, (int32_t)value);
}
