// Gives event types the names that the user chose, as soon as the input has them.
#include "model/event_name.h"
#include "transform/transforms.h"

struct renamer {
	struct transform transform;
	size_t renamed; // So many of the input's event types have been looked at.
	bool is_used[]; // There is one for each of the filter's renames.
};

static void warn_of_missing_event(const struct input *input, const char *name)
{
	CLEANUP(text_free) struct text known = { 0 };
	vec_for_each(event_type, &input->event_types)
		text_format(&known, "%s%s", known.size ? ", " : "", event_type->name);
	notify_warning(input->notifier, "%s: has no event '%s' to rename; it has: %s", input->name,
		       name, known.size && text_string(&known) ? known.at : "none");
}

// NULL if memory ran out.
static const char *old_name_in(struct input *input, const char *pair)
{
	return arena_copy(&input->strings.arena, pair, strcspn(pair, "="));
}

static bool rename_new_types(struct renamer *renamer, struct input *input,
			     const struct name_list *pairs)
{
	for (size_t i = 0; i < pairs->count; i++) {
		const char *old = old_name_in(input, pairs->at[i]);
		if (!old)
			return false;
		for (size_t j = renamer->renamed; j < input->event_types.count; j++) {
			if (event_name_matches(input->event_types.at[j].name, old)) {
				input->event_types.at[j].name = pairs->at[i] + strlen(old) + 1;
				renamer->is_used[i] = true;
			}
		}
	}
	renamer->renamed = input->event_types.count;
	return true;
}

static struct unspool_error *apply(struct transform *transform, struct event *event)
{
	struct renamer *renamer = container_of(transform, struct renamer, transform);
	struct input *input = transform->host->input;
	const struct name_list *pairs = &transform->host->read->filter->renames;
	if (unlikely(renamer->renamed < input->event_types.count))
		TRY_ALLOC(rename_new_types(renamer, input, pairs));
	for (size_t i = 0; event->kind == EVENT_END && i < pairs->count; i++) {
		const char *old = renamer->is_used[i] ? NULL : old_name_in(input, pairs->at[i]);
		if (old)
			warn_of_missing_event(input, old);
	}
	return transform_pass(transform, event);
}

struct unspool_error *renamer_new(const struct transform_host *host, struct transform **out)
{
	size_t count = host->read->filter->renames.count;
	if (!count)
		return NULL;
	struct renamer *renamer = memory_array(1, sizeof *renamer + count * sizeof(bool));
	TRY_ALLOC(renamer);
	renamer->transform = (struct transform){ true, .allows_repeats = true, .apply = apply };
	*out = &renamer->transform;
	return NULL;
}
