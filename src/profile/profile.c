// Making a profile, and the tables in it.
#include "profile/profile.h"

#include <inttypes.h>

#include "transform/rename.h"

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
	vec_free(&profile->event_types);
	vec_free(&profile->tasks);
	vec_free(&profile->aggregates);
	vec_free(&profile->calls);
	vec_free(&profile->timeline);
	vec_free(&profile->marks);
	vec_free(&profile->readings);
	table_free(&profile->task_table);
	table_free(&profile->aggregate_table);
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

uint32_t profile_add_to_aggregate(struct profile *profile, const struct aggregate_key *key,
				  uint64_t samples, uint64_t weight)
{
	uint64_t hash = aggregate_hash(key, profile->stacks.nodes.at[key->stack].path_hash);
	uint32_t index = profile_find_aggregate(profile, hash);
	if (index == NONE)
		index = table_push(&profile->aggregate_table, hash, &profile->aggregates,
				   (struct aggregate){ .key = *key, .hash = hash });
	if (index != NONE)
		profile_add_at_aggregate(profile, index, samples, weight);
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
