#include "profile/measures.h"

#include "model/event_name.h"

struct measure {
	struct profile_event_type example;
	uint32_t first, last; // Its members are a queue.
};

struct measure_member {
	uint32_t event_type, next;
};

static uint64_t hash_of(const struct profile_event_type *event_type)
{
	return hash_mix(event_name_hash(event_type->name), event_type->unit);
}

bool is_same_measure(const struct profile_event_type *a, const struct profile_event_type *b)
{
	return a->unit == b->unit && a->has_no_counts == b->has_no_counts &&
	       a->is_filtered_out == b->is_filtered_out && event_names_agree(a->name, b->name);
}

static struct measure *measure_of(const struct measures *measures,
				  const struct profile_event_type *wanted)
{
	table_for_each_match(index, &measures->table, hash_of(wanted))
		if (is_same_measure(&measures->all.at[index].example, wanted))
			return &measures->all.at[index];
	return NULL;
}

bool measures_add(struct measures *measures, const struct profile *profile, uint32_t event_type)
{
	const struct profile_event_type *added = &profile->event_types.at[event_type];
	uint32_t member = measures->members.count;
	if (!vec_push(&measures->members, (struct measure_member){ event_type, NONE }))
		return false;
	struct measure *measure = measure_of(measures, added);
	if (!measure)
		return table_push(&measures->table, hash_of(added), &measures->all,
				  (struct measure){ *added, member, member }) != NONE;
	measures->members.at[measure->last].next = member;
	measure->first = MIN(measure->first, member);
	measure->last = member;
	return true;
}

uint32_t measures_find(const struct measures *measures, const struct profile_event_type *wanted)
{
	const struct measure *measure = measure_of(measures, wanted);
	return measure && measure->first != NONE ? measures->members.at[measure->first].event_type
						 : NONE;
}

uint32_t measures_take(struct measures *measures, const struct profile_event_type *wanted)
{
	struct measure *measure = measure_of(measures, wanted);
	if (!measure || measure->first == NONE)
		return NONE;
	struct measure_member taken = measures->members.at[measure->first];
	measure->first = taken.next;
	return taken.event_type;
}

void measures_free(struct measures *measures)
{
	vec_free(&measures->all);
	vec_free(&measures->members);
	table_free(&measures->table);
}
