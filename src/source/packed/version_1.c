// What version 1 of the packed format leaves unsaid, worked out from what it does say.
#include "source/packed/reader.h"

// The writer made this attr up for an event that had none, or whose own it could not keep.
static bool is_stand_in(const struct perf_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_CPU_CLOCK &&
	       attr->sample_period == 1 && !attr_flag(attr, ATTR_FREQ);
}

static uint8_t modes_of(const struct perf_attr *attr)
{
	if (is_stand_in(attr))
		return 0;
	return (attr_flag(attr, ATTR_EXCLUDE_USER) ? 0 : SAMPLED_USER) |
	       (attr_flag(attr, ATTR_EXCLUDE_KERNEL) ? 0 : SAMPLED_KERNEL);
}

// It has leaks ready-made, and no frees.
static enum heap_role heap_role_of(const char *name)
{
	return same_string(name, "allocated") ? HEAP_ALLOCATED
	       : same_string(name, "leaked")  ? HEAP_LEAKED
					      : HEAP_NONE;
}

// A message from Sysprof's log became a mark that is named for its level.
static bool is_log_message(const struct mark *mark)
{
	static const char *const levels[] = { "error", "critical", "warning", "message",
					      "info",  "debug",	   "log" };
	for (size_t i = 0; !mark->duration && i < ARRAY_SIZE(levels); i++)
		if (same_string(mark->name, levels[i]))
			return true;
	return false;
}

void packed_upgrade_version_1(struct packed_reader *reader)
{
	struct input *input = reader->perf.input;
	for (size_t i = 0; i < MIN(input->event_types.count, reader->perf.attrs.count); i++) {
		input->event_types.at[i].modes = modes_of(&reader->perf.attrs.at[i]);
		input->event_types.at[i].heap_role = heap_role_of(input->event_types.at[i].name);
		input->event_types.at[i].has_no_counts = reader->is_from_folded;
	}
	vec_for_each(stored, &reader->events)
		if (stored->event.kind == EVENT_MARK)
			stored->event.mark.has_private_message =
				is_log_message(&stored->event.mark);
}
