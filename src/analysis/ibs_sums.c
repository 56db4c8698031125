#include "analysis/ibs_sums.h"

#include <inttypes.h>

void ibs_places_free(struct ibs_places *places)
{
	vec_free(places);
	table_free(&places->table);
}

static struct ibs_group *place_of(struct ibs_places *places, uint32_t event_type, uint32_t frame)
{
	uint64_t hash = hash_pair(event_type, frame);
	table_for_each_match(index, &places->table, hash)
		if (places->at[index].event_type == event_type && places->at[index].frame == frame)
			return &places->at[index];
	uint32_t index = table_push(&places->table, hash, places,
				    (struct ibs_group){ .event_type = event_type, .frame = frame });
	return index == NONE ? NULL : &places->at[index];
}

bool ibs_places_add(struct ibs_places *places, const struct profile *profile,
		    const struct observed_sample *observed)
{
	const struct sample *sample = &observed->event->sample;
	enum raw_kind kind = observed->input->event_types.at[sample->event_type].raw_kind;
	if (!is_ibs(kind) || !sample->raw.size)
		return true;
	if (places->input != observed->input)
		places->is_zen3 = ibs_is_zen3(places->input = observed->input);
	struct ibs_group *place = place_of(places, observed->key.event_type,
					   profile->stacks.nodes.at[observed->key.stack].frame);
	if (!place)
		return false;
	struct ibs_sample ibs = ibs_decode(kind, sample->raw, places->is_zen3);
	uint64_t *sums = place->sums;
	if (!sums[SUM_SAMPLES]++) {
		place->kind = kind;
		place->address = observed->frames[0].address;
	}
	for (uint32_t flags = ibs.flags; flags; flags &= flags - 1)
		sums[__builtin_ctz(flags)]++;
	bool has_latency = kind == RAW_IBS_FETCH || ibs.flags >> IBS_LOAD_MISS & 1;
	sums[SUM_WEIGHT] += observed->weight;
	sums[SUM_ICACHE_KNOWN] += !places->is_zen3;
	sums[SUM_LOAD_LATENCY] += has_latency ? ibs.load_latency : 0;
	sums[SUM_OP_LATENCY] += ibs.op_latency;
	sums[SUM_TAG_TO_RETIRE] += ibs.tag_to_retire;
	return true;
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
	} else if (key == IBS_BY_ADDRESS &&
		   frame.symbol_offset != profile->stacks.frames.at[place->frame].offset) {
		const struct stack_frame *unnamed = &profile->stacks.frames.at[place->frame];
		text_format(name, "%s+0x%" PRIx64, profile_module(profile, unnamed->module)->label,
			    unnamed->offset);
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

struct unspool_error *ibs_groups_build(struct ibs_groups *groups, const struct ibs_places *places,
				       const struct profile *profile, enum ibs_key key)
{
	CLEANUP(table_free) struct table table = { 0 };
	CLEANUP(text_free) struct text name = { 0 };
	vec_for_each(each, places) {
		struct ibs_group place = *each;
		name.size = 0;
		add_name(profile, &place, key, &name);
		TRY_ALLOC(text_string(&name));
		place.name = strings_add(&groups->names, name.at);
		TRY_ALLOC(place.name != NONE && merge(groups, &table, profile, &place));
	}
	vec_sort(groups, compare_groups);
	return NULL;
}

void ibs_groups_free(struct ibs_groups *groups)
{
	vec_free(groups);
	strings_free(&groups->names);
}
