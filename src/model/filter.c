#include "model/filter.h"

#include "base/lines.h"
#include "model/event_name.h"

// A PMU's terms have commas of their own: "cpu/event=1,umask=2/".
static size_t item_length(const char *list)
{
	size_t length = strcspn(list, ",");
	const char *slash = memchr(list, '/', length);
	if (!slash || slash == list || !memchr(slash, '=', list + length - slash))
		return length;
	const char *closing = strchr(slash + 1, '/');
	return closing ? closing - list + strcspn(closing, ",") : length;
}

bool name_list_parse(struct name_list *names, const char *list, struct arena *arena)
{
	while (list && *(list += strspn(list, ", "))) {
		size_t length = item_length(list), kept = length;
		while (list[kept - 1] == ' ')
			kept--;
		const char *item = arena_copy(arena, list, kept);
		if (!item || !vec_push(names, item))
			return false;
		list += length;
	}
	return true;
}

static struct unspool_error *parse_numbers(struct filter *filter, struct number_list *numbers,
					   const char *what, const char *list)
{
	AUTO_VEC struct name_list items = { 0 };
	TRY_ALLOC(name_list_parse(&items, list, &filter->arena));
	if (list && !items.count)
		return error_new(UNSPOOL_ERROR_USAGE, "the list of %ss is empty", what);
	vec_for_each(item, &items) {
		struct cursor c = cursor_over_string(*item);
		uint64_t first = take_decimal(&c),
			 last = take_if_next(&c, "-") ? take_decimal(&c) : first;
		if (c.failed || c.left || first > last || last > INT32_MAX)
			return error_new(UNSPOOL_ERROR_USAGE,
					 "'%s' is not a %s: give numbers or ranges, as in 1,4-7",
					 *item, what);
		TRY_ALLOC(
			vec_push(numbers, (struct number_range){ (int32_t)first, (int32_t)last }));
	}
	return NULL;
}

// Leaves `bound` as it is if no time is next.
static void take_time(struct cursor *c, struct time_bound *bound, struct wall_time *wall)
{
	while (take_if_next(c, " "))
		;
	if (!c->left || *c->at == ',' || (*wall = take_wall_time(c)).kind)
		return;
	bound->is_relative = take_if_next(c, "+");
	uint64_t seconds = c->left && *c->at == '.' ? 0 : take_decimal(c);
	if (seconds >= UINT64_MAX / NS_PER_SECOND)
		cursor_fail(c);
	bound->nanoseconds = seconds * NS_PER_SECOND + take_fraction(c);
}

static struct unspool_error *parse_time(struct filter *filter, const char *range)
{
	filter->to.nanoseconds = UINT64_MAX;
	if (!range)
		return NULL;
	struct cursor c = cursor_over_string(range);
	take_time(&c, &filter->from, &filter->wall.from);
	if (take_if_next(&c, ","))
		take_time(&c, &filter->to, &filter->wall.to);
	if (c.failed || c.left || !*range)
		return error_new(UNSPOOL_ERROR_USAGE,
				 "'%s' is not a time range: give START,END in seconds, as in "
				 "1042.5,1043 or +0.5,+2, or by the clock, as in 15:05,15:06 or "
				 "2027-01-04T15:05:00,",
				 range);
	const struct wall_range *wall = &filter->wall;
	if (wall->from.kind && filter->to.is_relative)
		return error_new(UNSPOOL_ERROR_USAGE,
				 "in '%s', +SECONDS would count from the first sample; give the "
				 "end by the clock too",
				 range);
	if ((filter->from.is_relative == filter->to.is_relative &&
	     filter->from.nanoseconds > filter->to.nanoseconds) ||
	    (wall->from.kind == WALL_DATE && wall->to.kind == WALL_DATE &&
	     wall->from.nanoseconds > wall->to.nanoseconds))
		return error_new(UNSPOOL_ERROR_USAGE, "the time range '%s' ends before it starts",
				 range);
	return NULL;
}

void filter_set_clock(struct filter *filter, const struct recording_clock *clock,
		      struct unix_span recorded)
{
	uint64_t from, to;
	clock_times_of(clock, wall_range_settle(&filter->wall, recorded), &from, &to);
	if (filter->wall.from.kind)
		filter->from.nanoseconds = from;
	if (filter->wall.to.kind)
		filter->to.nanoseconds = to;
}

static struct unspool_error *parse_renames(struct filter *filter, const char *list)
{
	TRY_ALLOC(name_list_parse(&filter->renames, list, &filter->arena));
	vec_for_each(pair, &filter->renames) {
		const char *equals = strchr(*pair, '=');
		if (!equals || equals == *pair || !equals[1])
			return error_new(UNSPOOL_ERROR_USAGE,
					 "'%s' does not rename an event: give OLD=NEW, as in "
					 "iap-0x6a=cycles",
					 *pair);
	}
	return NULL;
}

static int compare_keys(const void *left, const void *right)
{
	return strcmp(((const struct label *)left)->key, ((const struct label *)right)->key);
}

// These are no list with commas, since a value may have any character.
static struct unspool_error *parse_labels(struct filter *filter, const char *const *pairs)
{
	for (; pairs && *pairs; pairs++) {
		size_t length = strcspn(*pairs, "=");
		if (!length || !(*pairs)[length])
			return error_new(UNSPOOL_ERROR_USAGE,
					 "'%s' is not a label: give KEY=VALUE, as in region=eu",
					 *pairs);
		char *key = arena_copy_string(&filter->arena, *pairs);
		TRY_ALLOC(key &&
			  vec_push(&filter->labels, (struct label){ key, key + length + 1 }));
		key[length] = 0;
	}
	vec_sort(&filter->labels, compare_keys);
	return NULL;
}

struct unspool_error *filter_parse(struct filter *filter, const struct unspool_open_opts *options)
{
	TRY(parse_numbers(filter, &filter->pids, "pid", options->pids));
	TRY(parse_numbers(filter, &filter->tids, "tid", options->tids));
	TRY(parse_numbers(filter, &filter->cpus, "CPU", options->cpus));
	TRY(parse_time(filter, options->time));
	TRY(parse_labels(filter, options->labels));
	TRY(patterns_compile(&filter->patterns, options));
	TRY_ALLOC(name_list_parse(&filter->comms, options->comms, &filter->arena) &&
		  name_list_parse(&filter->thread_names, options->thread_names, &filter->arena) &&
		  name_list_parse(&filter->events, options->events, &filter->arena) &&
		  name_list_parse(&filter->dsos, options->dsos, &filter->arena));
	bool kernel = options->flags & UNSPOOL_ONLY_KERNEL,
	     user = options->flags & UNSPOOL_ONLY_USER;
	filter->only_kernel = kernel && !user;
	filter->only_user = user && !kernel;
	filter->looks_at_samples = options->pids || options->tids || options->cpus ||
				   options->time || kernel != user || filter->labels.count;
	filter->picks_tasks = filter->pids.count || filter->tids.count || filter->comms.count ||
			      filter->thread_names.count;
	filter->picks_samples = filter->cpus.count || filter->events.count || filter->dsos.count ||
				filter->labels.count || kernel != user || options->load_latency ||
				options->op_latency || options->flags & UNSPOOL_ONLY_MMIO ||
				filter->patterns.kinds & ~PATTERN_HIDE;
	filter->picks_times = options->time;
	return parse_renames(filter, options->event_names);
}

void filter_free(struct filter *filter)
{
	vec_free(&filter->pids);
	vec_free(&filter->tids);
	vec_free(&filter->cpus);
	vec_free(&filter->comms);
	vec_free(&filter->thread_names);
	vec_free(&filter->events);
	vec_free(&filter->dsos);
	vec_free(&filter->labels);
	patterns_free(&filter->patterns);
	vec_free(&filter->renames);
	arena_free(&filter->arena);
}

static bool has_number(const struct number_list *numbers, int32_t number)
{
	vec_for_each(range, numbers)
		if (number >= range->first && number <= range->last)
			return true;
	return !numbers->count;
}

static bool has_name(const struct name_list *names, const char *name,
		     bool (*matches)(const char *name, const char *wanted))
{
	vec_for_each(wanted, names)
		if (matches(name, *wanted))
			return true;
	return !names->count;
}

static uint64_t time_of(struct time_bound bound, uint64_t first_time)
{
	return saturating_add(bound.nanoseconds, bound.is_relative ? first_time : 0);
}

struct time_range filter_range(const struct filter *filter, uint64_t first_time)
{
	return (struct time_range){ time_of(filter->from, first_time),
				    time_of(filter->to, first_time) };
}

bool filter_takes_time(const struct filter *filter, uint64_t time, uint64_t first_time)
{
	// Among samples that have times, one that has none is in no range.
	if (!time && first_time)
		return !filter->from.nanoseconds && filter->to.nanoseconds == UINT64_MAX;
	return time >= time_of(filter->from, first_time) && time <= time_of(filter->to, first_time);
}

bool filter_cut_wait(const struct filter *filter, struct event *event, uint64_t first_time)
{
	uint64_t start = event->time - MIN(event->sample.weight, event->time);
	uint64_t from = MAX(start, time_of(filter->from, first_time));
	uint64_t to = MIN(event->time, time_of(filter->to, first_time));
	if (from >= to)
		return false;
	event->time = to;
	event->sample.weight = to - from;
	return true;
}

bool filter_takes_ids(const struct filter *filter, int32_t pid, int32_t tid)
{
	return has_number(&filter->pids, pid) && has_number(&filter->tids, tid);
}

// The empty value stands for a sample that lacks the key.
static bool has_label(const struct sample_detail *detail, const struct label *wanted)
{
	bool has_key = false;
	for (size_t i = 0; detail && i < detail->label_count; i++) {
		if (!same_string(detail->labels[i].key, wanted->key))
			continue;
		if (same_string(detail->labels[i].value, wanted->value))
			return true;
		has_key = true;
	}
	return !has_key && !*wanted->value;
}

bool filter_takes_labels(const struct filter *filter, const struct sample_detail *detail)
{
	bool is_matched = true;
	vec_for_each(wanted, &filter->labels) {
		if (wanted == filter->labels.at || !same_string(wanted[-1].key, wanted->key)) {
			if (!is_matched)
				return false;
			is_matched = false;
		}
		is_matched = is_matched || has_label(detail, wanted);
	}
	return is_matched;
}

bool filter_takes_sample(const struct filter *filter, const struct event *event,
			 uint64_t first_time)
{
	bool is_user = event->sample.mode == MODE_USER || event->sample.mode == MODE_GUEST_USER;
	// A wait is in the kernel, but it is the user side that asked for it.
	bool is_wait = event->sample.detail && event->sample.detail->is_wait;
	return !(is_user ? filter->only_kernel : filter->only_user && !is_wait) &&
	       filter_takes_ids(filter, event->pid, event->tid) &&
	       has_number(&filter->cpus, event->cpu) &&
	       filter_takes_labels(filter, event->sample.detail) &&
	       filter_takes_time(filter, event->time, first_time);
}

// Linux keeps only the first 15 bytes of a name, but users know their programs by all of it.
static bool comm_matches(const char *comm, const char *wanted)
{
	return strlen(comm) == 15 ? starts_with(wanted, comm) : same_string(comm, wanted);
}

bool filter_takes_task(const struct filter *filter, const char *comm, const char *thread_name)
{
	return has_name(&filter->comms, comm, comm_matches) &&
	       has_name(&filter->thread_names, thread_name, comm_matches);
}

bool filter_takes_event_type(const struct filter *filter, const char *name)
{
	return has_name(&filter->events, name, event_name_matches);
}

bool filter_names_pmu_of(const struct filter *filter, const char *name)
{
	vec_for_each(wanted, &filter->events)
		if (event_name_has_pmu(*wanted) && event_name_matches(name, *wanted))
			return true;
	return false;
}

static bool path_matches(const char *path, const char *wanted)
{
	return same_string(path, wanted) || same_string(base_name(path), wanted);
}

bool filter_takes_module(const struct filter *filter, const char *path)
{
	return has_name(&filter->dsos, path, path_matches);
}
