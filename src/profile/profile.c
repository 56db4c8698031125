// Making a profile, and the tables in it.
#include "profile/profile.h"

#include <inttypes.h>

#include "profile/input_options.h"

static bool keep_options(struct profile *profile, const struct unspool_open_opts *given)
{
	struct unspool_open_opts *options = &profile->options;
	*options = *given;
	const char **strings[] = {
		&options->pids,		 &options->tids,	 &options->cpus,
		&options->comms,	 &options->thread_names, &options->events,
		&options->dsos,		 &options->time,	 &options->sysroot,
		&options->kallsyms,	 &options->vmlinux,	 &options->guestmount,
		&options->guestkallsyms, &options->guestmodules, &options->guestvmlinux,
		&options->event_names,
	};
	for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
		if (!arena_keep_string(&profile->arena, strings[i]))
			return false;
	return arena_keep_strings(&profile->arena, &options->search);
}

struct unspool_error *profile_new(const struct unspool_open_opts *options, struct profile **out)
{
	struct profile *profile = *out = NEW(struct profile);
	TRY_ALLOC(profile && keep_options(profile, options));
	profile->notifier =
		(struct notifier){ options->warning, options->progress, options->context };
	profile->names.style = options->flags & UNSPOOL_NO_DEMANGLE ? DEMANGLE_NOT : DEMANGLE_SHORT;
	TRY(filter_parse(&profile->filter, options));
	return modules_init(&profile->modules, &profile->options);
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	pool_free(profile->pool);
	names_free(&profile->names);
	stacks_free(&profile->stacks);
	modules_free(&profile->modules);
	vec_for_each(input, &profile->inputs)
		input_close(*input);
	vec_free(&profile->inputs);
	vec_free(&profile->counters);
	vec_free(&profile->tasks);
	vec_free(&profile->rows);
	vec_free(&profile->calls);
	vec_free(&profile->timeline);
	vec_free(&profile->marks);
	vec_free(&profile->readings);
	table_free(&profile->task_table);
	table_free(&profile->row_table);
	filter_free(&profile->filter);
	arena_free(&profile->arena);
	free(profile);
}

static struct unspool_error *check_unused(const struct profile *profile)
{
	return profile->is_used ? error_new(UNSPOOL_ERROR_USAGE,
					    "the recording has been read already; open it again")
				: NULL;
}

struct unspool_error *profile_add_input(struct profile *profile, const char *path)
{
	TRY(check_unused(profile));
	TRY_ALLOC(vec_reserve(&profile->inputs, 1));
	TRY(input_open(path, &profile->notifier, &profile->inputs.at[profile->inputs.count]));
	return input_apply_options(profile->inputs.at[profile->inputs.count++], &profile->options);
}

struct unspool_error *profile_use_inputs(struct profile *profile)
{
	TRY(check_unused(profile));
	profile->is_used = true;
	return NULL;
}

uint32_t profile_only_counter(const struct profile *profile)
{
	uint32_t first = NONE, others = 0;
	for (size_t i = profile->counters.count; i--;) {
		if (profile->counters.at[i].samples) {
			others += first != NONE;
			first = i;
		}
	}
	if (others)
		notify_warning(
			&profile->notifier,
			"this output has room for one event, and shows %s; choose one of the "
			"other %" PRIu32 " with --event",
			profile->counters.at[first].name, others);
	return first;
}

// The modifiers that end an event's name; "" if it has none.
static const char *modifiers_of(const char *name)
{
	const char *colon = strrchr(name, ':');
	return colon && !colon[1 + strspn(colon + 1, "ukhIGHpP")] ? colon : name + strlen(name);
}

// "cycles:ppp" measures what "cycles" does. Which of them a recording has is up to the recorder.
static bool is_same_but_for_precision(const char *a, const char *b)
{
	const char *rest_a = modifiers_of(a), *rest_b = modifiers_of(b);
	if (rest_a - a != rest_b - b || strncmp(a, b, rest_a - a) != 0)
		return false;
	for (const char *modifier = "ukhIGH"; *modifier; modifier++)
		if (!strchr(rest_a, *modifier) != !strchr(rest_b, *modifier))
			return false;
	return true;
}

// Two events of one recording stay apart even if they have the same name.
static uint32_t find_counter(const struct profile *profile, const struct counter *counter,
			     const struct counter_map *map)
{
	for (uint32_t i = 0; profile->inputs.count > 1 && i < profile->counters.count; i++) {
		const struct profile_counter *known = &profile->counters.at[i];
		bool is_free = is_same_but_for_precision(known->name, counter->name) &&
			       known->is_filtered_out !=
				       filter_takes_counter(&profile->filter, counter->name);
		for (size_t j = 0; is_free && j < map->count; j++)
			is_free = map->at[j] != i;
		if (is_free)
			return i;
	}
	return NONE;
}

bool profile_map_counters(struct profile *profile, const struct input *input,
			  struct counter_map *map)
{
	while (map->count < input->counters.count) {
		const struct counter *counter = &input->counters.at[map->count];
		uint32_t index = find_counter(profile, counter, map);
		struct profile_counter fresh = {
			.name = counter->name,
			.noun = "sample",
			.unit = profile->options.flags & UNSPOOL_WEIGHT_SAMPLES ? UNIT_COUNT
										: counter->unit,
			.is_filtered_out = !filter_takes_counter(&profile->filter, counter->name),
		};
		if (index == NONE && vec_push(&profile->counters, fresh))
			index = profile->counters.count - 1;
		if (index == NONE || !vec_push(map, index))
			return false;
		profile->counters.at[index].has_stacks |= counter->has_stacks;
		profile->counters.at[index].is_per_cpu |= counter->is_per_cpu;
	}
	return true;
}

// As perf calls a thread that the recording never named.
static const char *name_or_number(const char *name, int32_t number, char buffer[16])
{
	if (name || number == 0)
		return name ? name : "swapper";
	snprintf(buffer, 16, ":%" PRId32, number);
	return buffer;
}

uint32_t profile_add_task(struct profile *profile, struct thread *thread)
{
	const struct process *process = thread->process;
	struct strings *strings = &profile->names.strings;
	char buffers[2][16];
	const char *comm = name_or_number(thread->comm ? thread->comm : process->name, thread->tid,
					  buffers[0]);
	const char *thread_name = thread->name ? thread->name : comm;
	bool keeps_threads = profile->plan.keep & KEEP_THREADS;
	struct task task = {
		.pid = keeps_threads ? process->pid : -1,
		.tid = keeps_threads ? thread->tid : -1,
		.comm = strings_add(strings, comm),
		.thread_name = strings_add(strings, thread_name),
		.process_name = strings_add(
			strings, keeps_threads
					 ? name_or_number(process->name, process->pid, buffers[1])
					 : comm),
		.is_filtered_out = !filter_takes_task(&profile->filter, comm, thread_name),
	};
	if (task.comm == NONE || task.thread_name == NONE || task.process_name == NONE)
		return NONE;
	thread->tagged_process_name = process->name;
	size_t key_size = offsetof(struct task, is_filtered_out);
	uint64_t hash = hash_bytes(&task, key_size);
	table_for_each_match(index, &profile->task_table, hash)
		if (memcmp(&profile->tasks.at[index], &task, key_size) == 0)
			return thread->tag = index;
	return thread->tag = table_push(&profile->task_table, hash, &profile->tasks, task);
}

uint32_t profile_add_to_row(struct profile *profile, const struct row_key *key, uint64_t samples,
			    uint64_t weight)
{
	uint64_t hash = row_hash(key, profile->stacks.nodes.at[key->stack].path_hash);
	uint32_t index = profile_find_row(profile, hash);
	if (index == NONE)
		index = table_push(&profile->row_table, hash, &profile->rows,
				   (struct row){ .key = *key, .hash = hash });
	if (index != NONE)
		profile_add_at_row(profile, index, samples, weight);
	return index;
}

void profile_note_frames(struct profile *profile, size_t first_frame)
{
	for (size_t i = first_frame; i < profile->stacks.frames.count; i++) {
		struct module *module =
			profile->modules.all.at[profile->stacks.frames.at[i].module];
		if (!module->is_sampled && module->kernel)
			pool_hint(profile->pool, module_prepare, module);
		module->is_sampled = true;
	}
}
