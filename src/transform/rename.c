#include "transform/rename.h"

#include "model/event_name.h"
#include "model/filter.h"
#include "source/ibs.h"

static void warn_of_missing_event(const struct input *input, const char *name)
{
	CLEANUP(text_free) struct text known = { 0 };
	vec_for_each(event_type, &input->event_types)
		text_format(&known, "%s%s", known.size ? ", " : "", event_type->name);
	notify_warning(input->notifier, "%s: has no event '%s' to rename; it has: %s", input->name,
		       name, known.size && text_string(&known) ? known.at : "none");
}

static struct unspool_error *rename_event(struct input *input, const char *pair)
{
	const char *equals = strchr(pair, '=');
	if (!equals || equals == pair || !equals[1])
		return error_new(
			UNSPOOL_ERROR_USAGE,
			"'%s' does not rename an event: give OLD=NEW, as in iap-0x6a=cycles", pair);
	const char *old = arena_copy(&input->strings.arena, pair, equals - pair);
	const char *name = strings_intern(&input->strings, equals + 1);
	TRY_ALLOC(old && name);
	bool is_found = false;
	vec_for_each(event_type, &input->event_types) {
		if (event_name_matches(event_type->name, old)) {
			event_type->name = name;
			is_found = true;
		}
	}
	if (!is_found)
		warn_of_missing_event(input, old);
	return NULL;
}

static struct unspool_error *set_ibs_filter(struct input *input,
					    const struct unspool_open_opts *options)
{
	input->ibs_filter = (struct ibs_filter){ options->load_latency, options->op_latency,
						 options->flags & UNSPOOL_ONLY_MMIO };
	if (!ibs_filter_is_set(&input->ibs_filter) || input_has_ibs(input))
		return NULL;
	return error_new(
		UNSPOOL_ERROR_NOT_FOUND,
		"%s: has no AMD IBS samples from FreeBSD, which --ldlat, --oplat and --mmio "
		"choose among",
		input->name);
}

struct unspool_error *input_apply_options(struct input *input,
					  const struct unspool_open_opts *options)
{
	CLEANUP(arena_free) struct arena arena = { 0 };
	AUTO_VEC struct name_list pairs = { 0 };
	TRY_ALLOC(name_list_parse(&pairs, options->event_names, &arena));
	vec_for_each(pair, &pairs)
		TRY(rename_event(input, *pair));
	return set_ibs_filter(input, options);
}
