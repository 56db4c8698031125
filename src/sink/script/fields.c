// perf's -F: which fields of a sample to show.
#include <strings.h>

#include "sink/script/script.h"

#define WHO_AND_WHEN (SHOW_COMM | SHOW_TID | SHOW_CPU | SHOW_TIME | SHOW_EVENT)
#define WHERE (SHOW_IP | SHOW_SYM | SHOW_SYMOFF | SHOW_DSO)

// In the order of their bits.
static const char *const field_names[] = {
	"comm", "pid", "tid", "cpu",	"time", "period", "event",   "trace",
	"addr", "ip",  "sym", "symoff", "dso",	"dsoff",  "srcline",
};

static struct unspool_error *refuse_field(const char *name)
{
	CLEANUP(text_free) struct text known = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(field_names); i++)
		text_format(&known, "%s%s", i ? ", " : "", field_names[i]);
	TRY_ALLOC(text_string(&known));
	return error_new(UNSPOOL_ERROR_USAGE, "there is no field '%s'; choose from: %s", name,
			 known.at);
}

static struct unspool_error *apply(struct field_choice *choice, const char *item)
{
	bool is_change = *item == '+' || *item == '-';
	for (size_t i = 0; i < ARRAY_SIZE(field_names); i++) {
		if (strcasecmp(item + is_change, field_names[i]) != 0)
			continue;
		unsigned field = 1u << i;
		choice->replaces |= !is_change;
		choice->added = *item == '-' ? choice->added & ~field : choice->added | field;
		choice->dropped = *item == '-' ? choice->dropped | field : choice->dropped & ~field;
		return NULL;
	}
	return refuse_field(item + is_change);
}

struct unspool_error *script_fields_parse(struct script_fields *fields, const char *list)
{
	CLEANUP(arena_free) struct arena arena = { 0 };
	AUTO_VEC struct name_list items = { 0 };
	bool is_for_tracepoints = true, is_for_others = true;
	*fields = (struct script_fields){ 0 };
	TRY_ALLOC(!list || name_list_parse(&items, list, &arena));
	vec_for_each(each, &items) {
		const char *item = *each;
		// A kind of event, as in "trace:comm,trace", holds until the next.
		if (starts_with(item, "trace:") || starts_with(item, "sw:") ||
		    starts_with(item, "hw:") || starts_with(item, "raw:")) {
			is_for_tracepoints = starts_with(item, "trace:");
			is_for_others = !is_for_tracepoints;
			item = strchr(item, ':') + 1;
		}
		if (is_for_tracepoints)
			TRY(apply(&fields->of_tracepoints, item));
		if (is_for_others)
			TRY(apply(&fields->of_others, item));
	}
	return NULL;
}

unsigned script_fields_of(const struct script_fields *fields, bool is_tracepoint, bool has_stacks)
{
	const struct field_choice *choice =
		is_tracepoint ? &fields->of_tracepoints : &fields->of_others;
	unsigned usual = is_tracepoint ? WHO_AND_WHEN | SHOW_TRACE | (has_stacks ? WHERE : 0)
				       : WHO_AND_WHEN | SHOW_PERIOD | WHERE;
	unsigned shown = ((choice->replaces ? 0 : usual) | choice->added) & ~choice->dropped;
	// What is said about a place needs a place to say it about.
	if (choice->added & (WHERE | SHOW_DSOFF | SHOW_SRCLINE) && !(shown & SHOW_ADDR))
		shown |= SHOW_IP & ~choice->dropped;
	if (shown & SHOW_DSOFF)
		shown |= SHOW_DSO;
	return is_tracepoint ? shown : shown & ~SHOW_TRACE;
}
