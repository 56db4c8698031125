#include "analysis/annotate/annotation.h"

#include "analysis/find.h"
#include "profile/build.h"

uint32_t annotation_location_in(const struct annotation *annotation, uint32_t frame)
{
	const struct names *names = &annotation->profile->names;
	struct frame_names named = names->frames.at[frame];
	for (uint32_t i = named.first + named.count; i-- > named.first;)
		if (annotation_has_function(annotation, names->locations.at[i].function))
			return i;
	return NONE;
}

// Marks the frames of the event's samples that are in the function. False if there are none.
static bool find_sampled_frames(struct annotation *annotation, bool *is_reached, bool *sampled)
{
	const struct profile *profile = annotation->profile;
	vec_for_each(aggregate, &profile->aggregates)
		is_reached[aggregate->key.stack] |=
			aggregate->key.event_type == annotation->event_type;
	for (size_t i = profile->stacks.nodes.count; i--;) {
		const struct stack_node *node = &profile->stacks.nodes.at[i];
		if (!is_reached[i])
			continue;
		if (node->parent != NONE)
			is_reached[node->parent] = true;
		uint32_t location = annotation_location_in(annotation, node->frame);
		if (location == NONE)
			continue;
		sampled[node->frame] = true;
		annotation->function = profile->names.locations.at[location].function;
	}
	return annotation->function != NONE;
}

// NULL if memory ran out.
static struct annotated_line *line_of(struct annotation *annotation,
				      const struct location *location)
{
	struct annotated_line wanted = { .line = location->file ? location->line : 0 };
	if (location->file && !(wanted.file = strings_intern(&annotation->files, location->file)))
		return NULL;
	uint64_t hash = hash_mix(hash_u64((uintptr_t)wanted.file), wanted.line);
	table_for_each_match(index, &annotation->line_table, hash) {
		struct annotated_line *known = &annotation->lines.at[index];
		if (known->file == wanted.file && known->line == wanted.line)
			return known;
	}
	uint32_t index = table_push(&annotation->line_table, hash, &annotation->lines, wanted);
	return index == NONE ? NULL : &annotation->lines.at[index];
}

static void spend(struct spent *spent, const struct profile *profile, uint32_t index, bool is_self)
{
	const struct aggregate *aggregate = &profile->aggregates.at[index];
	if (spent->last_aggregate == index + 1)
		return;
	spent->last_aggregate = index + 1;
	spent->total += aggregate->weight;
	spent->total_samples += aggregate->samples;
	spent->self += is_self ? aggregate->weight : 0;
	spent->self_samples += is_self ? aggregate->samples : 0;
}

static struct spent *call_of(struct annotated_line *line, const struct location *callee)
{
	vec_for_each(call, &line->calls)
		if (call->function == callee->function && call->is_inlined == callee->is_inlined)
			return &call->spent;
	return vec_push(&line->calls, (struct line_call){ callee->function, callee->is_inlined })
		       ? &vec_last(&line->calls)->spent
		       : NULL;
}

// The walk starts at the sampled instruction, so the first pass of any place is the one in self.
static bool add_aggregate(struct annotation *annotation, const struct listed_place *places,
			  uint32_t aggregate)
{
	const struct profile *profile = annotation->profile;
	uint32_t stack = profile->aggregates.at[aggregate].key.stack;
	const struct location *location, *callee = NULL;
	for (struct location_walk walk = walk_locations(stack); next_location(profile, &walk);
	     callee = location) {
		location = &profile->names.locations.at[walk.location];
		if (!annotation_has_function(annotation, location->function))
			continue;
		struct listed_place place = places[profile->stacks.nodes.at[walk.stack].frame];
		struct listing *listing = &annotation->listings.at[place.listing];
		struct annotated_line *line = line_of(annotation, location);
		struct spent *call = line && callee ? call_of(line, callee) : NULL;
		if (!line || (callee && !call))
			return false;
		spend(&annotation->spent, profile, aggregate, !callee);
		spend(&line->spent, profile, aggregate, !callee);
		if (call)
			spend(call, profile, aggregate, false);
		spend(&listing->spent, profile, aggregate, walk.stack == stack);
		spend(&listing->instructions.at[place.instruction].spent, profile, aggregate,
		      walk.stack == stack);
	}
	return true;
}

static bool add_lines_with_code(struct annotation *annotation)
{
	const struct location *locations = annotation->profile->names.locations.at;
	vec_for_each(listing, &annotation->listings) {
		vec_for_each(instruction, &listing->instructions) {
			const struct location *own =
				&locations[annotation_location_in(annotation, instruction->frame)];
			if (own->file && own->line && !line_of(annotation, own))
				return false;
		}
	}
	return true;
}

static int compare_lines(const void *left, const void *right)
{
	const struct annotated_line *a = left, *b = right;
	if (a->file == b->file)
		return COMPARE(a->line, b->line);
	return !a->file ? 1 : !b->file ? -1 : strcmp(a->file, b->file);
}

static int compare_calls(const void *left, const void *right)
{
	const struct line_call *a = left, *b = right;
	if (a->spent.total != b->spent.total)
		return COMPARE(b->spent.total, a->spent.total);
	return a->function != b->function ? COMPARE(a->function, b->function)
					  : COMPARE(a->is_inlined, b->is_inlined);
}

static int compare_listings(const void *left, const void *right)
{
	const struct listing *a = left, *b = right;
	if (a->spent.total != b->spent.total)
		return COMPARE(b->spent.total, a->spent.total);
	return a->module != b->module ? COMPARE(a->module->id, b->module->id)
				      : COMPARE(a->start, b->start);
}

struct unspool_error *annotation_build(struct annotation *annotation, const struct profile *sealed,
				       const struct read *read, const char *function,
				       unsigned flags)
{
	struct profile *profile = profile_new_like(sealed);
	*annotation = (struct annotation){ profile, read, .function = NONE };
	TRY_ALLOC(profile && profile_merge(profile, sealed));
	annotation->chosen_count = profile->names.functions.count;
	TRY(profile_find_functions(profile, function, &annotation->chosen));
	annotation->event_type = profile_only_event_type(profile, read->notifier);
	AUTO_FREE bool *is_reached = NEW_ARRAY(bool, profile->stacks.nodes.count);
	AUTO_FREE bool *sampled = NEW_ARRAY(bool, profile->stacks.frames.count);
	AUTO_FREE struct listed_place *places =
		NEW_ARRAY(struct listed_place, profile->stacks.frames.count);
	TRY_ALLOC(is_reached && sampled && places);
	if (!find_sampled_frames(annotation, is_reached, sampled))
		return error_new(UNSPOOL_ERROR_NOT_FOUND,
				 "no sample of this event has a function '%s'", function);
	if (profile->names.functions.at[annotation->function].flags & FUNCTION_MARKER)
		return error_new(UNSPOOL_ERROR_USAGE, "%s is a note in stacks, and has no code",
				 function_name(&profile->names, annotation->function));
	TRY(listings_build(annotation, sampled, flags, places));
	for (uint32_t i = 0; i < profile->aggregates.count; i++)
		if (profile->aggregates.at[i].key.event_type == annotation->event_type)
			TRY_ALLOC(add_aggregate(annotation, places, i));
	TRY_ALLOC(add_lines_with_code(annotation));
	vec_sort(&annotation->lines, compare_lines);
	vec_for_each(line, &annotation->lines)
		vec_sort(&line->calls, compare_calls);
	vec_sort(&annotation->listings, compare_listings);
	return NULL;
}

void annotation_free(struct annotation *annotation)
{
	vec_for_each(line, &annotation->lines)
		vec_free(&line->calls);
	vec_for_each(listing, &annotation->listings)
		vec_free(&listing->instructions);
	vec_free(&annotation->lines);
	vec_free(&annotation->listings);
	free(annotation->chosen);
	profile_release(annotation->profile);
	strings_free(&annotation->gaps);
	strings_free(&annotation->files);
	table_free(&annotation->line_table);
	arena_free(&annotation->arena);
}
