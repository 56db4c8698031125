#include "analysis/ibs_sums.h"

#include <inttypes.h>

struct collector {
	VEC(struct ibs_group) places; // one for each frame of each event type
	struct table table;
	const struct input *input; // of the last sample
	bool is_zen3;
};

static void collector_free(struct collector *collector)
{
	vec_free(&collector->places);
	table_free(&collector->table);
}

static struct ibs_group *place_of(struct collector *collector, uint32_t event_type, uint32_t frame)
{
	uint64_t hash = hash_pair(event_type, frame);
	table_for_each_match(index, &collector->table, hash)
		if (collector->places.at[index].event_type == event_type &&
		    collector->places.at[index].frame == frame)
			return &collector->places.at[index];
	uint32_t index = table_push(&collector->table, hash, &collector->places,
				    (struct ibs_group){ .event_type = event_type, .frame = frame });
	return index == NONE ? NULL : &collector->places.at[index];
}

static struct unspool_error *add_sample(void *context, const struct profile *profile,
					const struct observed_sample *observed)
{
	struct collector *collector = context;
	const struct sample *sample = &observed->event->sample;
	enum raw_kind kind = observed->input->event_types.at[sample->event_type].raw_kind;
	if (!is_ibs(kind) || !sample->raw.size)
		return NULL;
	if (collector->input != observed->input)
		collector->is_zen3 = ibs_is_zen3(collector->input = observed->input);
	struct ibs_group *place = place_of(collector, observed->key.event_type,
					   profile->stacks.nodes.at[observed->key.stack].frame);
	TRY_ALLOC(place);
	struct ibs_sample ibs = ibs_decode(kind, sample->raw, collector->is_zen3);
	uint64_t *sums = place->sums;
	if (!sums[SUM_SAMPLES]++) {
		place->kind = kind;
		place->address = observed->frames[0].address;
	}
	for (uint32_t flags = ibs.flags; flags; flags &= flags - 1)
		sums[__builtin_ctz(flags)]++;
	bool has_latency = kind == RAW_IBS_FETCH || ibs.flags >> IBS_LOAD_MISS & 1;
	sums[SUM_WEIGHT] += observed->weight;
	sums[SUM_ICACHE_KNOWN] += !collector->is_zen3;
	sums[SUM_LOAD_LATENCY] += has_latency ? ibs.load_latency : 0;
	sums[SUM_OP_LATENCY] += ibs.op_latency;
	sums[SUM_TAG_TO_RETIRE] += ibs.tag_to_retire;
	return NULL;
}

static void add_name(const struct profile *profile, const struct ibs_group *place, enum ibs_key key,
		     struct text *name)
{
	const struct names *names = &profile->names;
	struct frame_names frame = names->frames.at[place->frame];
	const struct location *inner = &names->locations.at[frame.first];
	uint32_t outer = inner[frame.count - 1].function;
	if (key == IBS_BY_DSO) {
		text_add_string(name, function_path(names, outer));
	} else if (key == IBS_BY_SRCLINE && inner->file) {
		text_format(name, "%s:%" PRIu32, inner->file, inner->line);
	} else if (key == IBS_BY_ADDRESS &&
		   !(names->functions.at[outer].flags & FUNCTION_UNNAMED)) {
		text_format(name, "%s+0x%" PRIx64, function_name(names, outer),
			    profile->stacks.frames.at[place->frame].offset - frame.symbol_offset);
	} else {
		text_add_string(name, function_name(names, inner->function));
	}
}

static uint32_t path_of(const struct profile *profile, const struct ibs_group *group)
{
	return profile->names.functions.at[ibs_group_function(profile, group)].path;
}

static bool merge(struct ibs_groups *groups, struct table *table, const struct profile *profile,
		  const struct ibs_group *place)
{
	uint64_t hash =
		hash_mix(hash_pair(place->event_type, place->name), path_of(profile, place));
	table_for_each_match(index, table, hash) {
		struct ibs_group *group = &groups->at[index];
		if (group->event_type != place->event_type || group->name != place->name ||
		    path_of(profile, group) != path_of(profile, place))
			continue;
		for (size_t i = 0; i < IBS_SUM_COUNT; i++)
			group->sums[i] += place->sums[i];
		return true;
	}
	return table_push(table, hash, groups, *place) != NONE;
}

static int compare_groups(const void *left, const void *right)
{
	const struct ibs_group *a = left, *b = right;
	if (a->event_type != b->event_type)
		return COMPARE(a->event_type, b->event_type);
	if (a->sums[SUM_SAMPLES] != b->sums[SUM_SAMPLES])
		return COMPARE(b->sums[SUM_SAMPLES], a->sums[SUM_SAMPLES]);
	return COMPARE(a->frame, b->frame);
}

struct unspool_error *ibs_groups_load(struct ibs_groups *groups, struct profile *profile,
				      enum ibs_key key)
{
	CLEANUP(collector_free) struct collector collector = { 0 };
	CLEANUP(table_free) struct table table = { 0 };
	CLEANUP(text_free) struct text name = { 0 };
	struct plan plan = { .wants_lines = key == IBS_BY_SRCLINE,
			     .is_unnamed = true,
			     .on_sample = add_sample,
			     .context = &collector };
	TRY(profile_load(profile, &plan));
	vec_for_each(place, &collector.places) {
		name.size = 0;
		add_name(profile, place, key, &name);
		TRY_ALLOC(text_string(&name));
		place->name = strings_add(&groups->names, name.at);
		TRY_ALLOC(place->name != NONE && merge(groups, &table, profile, place));
	}
	vec_sort(groups, compare_groups);
	return NULL;
}

void ibs_groups_free(struct ibs_groups *groups)
{
	vec_free(groups);
	strings_free(&groups->names);
}
