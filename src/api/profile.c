// Laying a sealed profile out in the structs of <unspool/profile.h>.
#include "analysis/doctor/diagnosis.h"
#include "analysis/groups.h"
#include "api/api.h"

struct publisher {
	struct sink sink;
	struct unspool_recording *recording;
	const struct unspool_profile **out;
	const struct profile *from;
	struct unspool_profile *to;
};

// Makes zeroed items, and a list of pointers to them, which lets their struct grow in later
// releases. Gives the items; NULL if memory ran out.
static void *new_list(struct arena *arena, size_t count, size_t item_size, void *list)
{
	char *items = arena_zeroed(arena, count + 1, item_size);
	void **pointers = arena_zeroed(arena, count + 1, sizeof *pointers);
	if (!items || !pointers)
		return NULL;
	for (size_t i = 0; i < count; i++)
		pointers[i] = items + i * item_size;
	memcpy(list, &pointers, sizeof pointers);
	return items;
}

#define NEW_LIST(publisher, list, count) \
	new_list(&(publisher)->recording->arena, count, sizeof **(list), (void *)&(list))

static void *new_array(const struct publisher *publisher, size_t count, size_t item_size)
{
	return arena_zeroed(&publisher->recording->arena, count + 1, item_size);
}

static bool publish_functions(const struct publisher *publisher)
{
	const struct names *names = &publisher->from->names;
	struct unspool_profile *to = publisher->to;
	to->function_count = names->functions.count;
	struct unspool_function *functions = NEW_LIST(publisher, to->functions, to->function_count);
	for (uint32_t i = 0; functions && i < to->function_count; i++)
		functions[i] =
			(struct unspool_function){ function_name(names, i), function_path(names, i),
						   names->functions.at[i].symbol };
	return functions;
}

// Each location becomes one frame, which all the nodes at its address share.
static bool publish_frames(const struct publisher *publisher,
			   const struct unspool_frame *const **list, uint32_t *functions)
{
	const struct profile *from = publisher->from;
	struct unspool_frame *frames = NEW_LIST(publisher, *list, from->names.locations.count);
	for (uint32_t i = 0; frames && i < from->stacks.frames.count; i++) {
		struct frame frame = stacks_frame(&from->stacks, i);
		struct frame_names named = from->names.frames.at[i];
		for (uint32_t j = named.first; j < named.first + named.count; j++) {
			const struct location *location = &from->names.locations.at[j];
			frames[j] = public_frame(publisher->recording, from, location, &frame);
			functions[j] = location->function;
		}
	}
	return frames;
}

static bool publish_nodes(const struct publisher *publisher)
{
	const struct profile *from = publisher->from;
	struct unspool_profile *to = publisher->to;
	const struct unspool_frame *const *frames;
	uint32_t *functions = new_array(publisher, from->names.locations.count, sizeof *functions);
	to->node_count = from->stacks.nodes.count;
	struct unspool_node *nodes = NEW_LIST(publisher, to->nodes, to->node_count);
	if (!functions || !nodes || !publish_frames(publisher, &frames, functions))
		return false;
	for (uint32_t i = 0; i < to->node_count; i++) {
		const struct stack_node *node = &from->stacks.nodes.at[i];
		const struct unspool_node *caller =
			node->parent == NONE ? NULL : &nodes[node->parent];
		struct frame_names named = profile_names_of(from, i);
		nodes[i] = (struct unspool_node){
			caller,
			frames + named.first,
			functions + named.first,
			named.count,
			caller ? caller->truncated
			       : public_truncation(from->stacks.frames.at[node->frame].offset),
			i,
		};
	}
	return true;
}

// Threads that the filters left out must not show. `numbers` gets each task's thread, plus one.
static bool publish_threads(const struct publisher *publisher, uint32_t *numbers)
{
	const struct profile *from = publisher->from;
	struct unspool_profile *to = publisher->to;
	vec_for_each(aggregate, &from->aggregates)
		if (!numbers[aggregate->key.task])
			numbers[aggregate->key.task] = ++to->thread_count;
	struct unspool_thread *threads = NEW_LIST(publisher, to->threads, to->thread_count);
	for (size_t i = 0; threads && i < from->tasks.count; i++) {
		const struct task *task = &from->tasks.at[i];
		if (numbers[i])
			threads[numbers[i] - 1] =
				(struct unspool_thread){ profile_string(from, task->comm),
							 profile_string(from, task->thread_name),
							 profile_string(from, task->process_name),
							 task->pid, task->tid };
	}
	return threads;
}

static const struct unspool_label *publish_labels(const struct publisher *publisher)
{
	const struct profile *from = publisher->from;
	struct unspool_label *labels = new_array(publisher, from->labels.count, sizeof *labels);
	for (size_t i = 0; labels && i < from->labels.count; i++)
		labels[i] =
			(struct unspool_label){ profile_string(from, from->labels.at[i].key),
						profile_string(from, from->labels.at[i].value) };
	return labels;
}

static bool publish_stack_sums(const struct publisher *publisher, uint32_t event_type,
			       const uint32_t *threads, const struct unspool_label *labels,
			       struct unspool_event *event)
{
	const struct profile *from = publisher->from;
	vec_for_each(aggregate, &from->aggregates)
		event->stack_count += aggregate->key.event_type == event_type;
	struct unspool_stack_sum *sum = NEW_LIST(publisher, event->stacks, event->stack_count);
	if (!sum)
		return false;
	vec_for_each(aggregate, &from->aggregates) {
		const struct aggregate_key *key = &aggregate->key;
		if (key->event_type != event_type)
			continue;
		struct label_set set = key->labels == NONE ? (struct label_set){ 0 }
							   : from->label_sets.at[key->labels];
		*sum++ = (struct unspool_stack_sum){ key->stack,	 threads[key->task] - 1,
						     aggregate->samples, aggregate->weight,
						     labels + set.first, set.count };
	}
	return true;
}

static bool publish_function_sums(const struct publisher *publisher, uint32_t event_type,
				  struct unspool_event *event)
{
	CLEANUP(groups_free) struct groups groups = { 0 };
	if (!groups_build(&groups, publisher->from, event_type,
			  &(struct sort_keys){ { SORT_SYMBOL }, 1 }))
		return false;
	event->function_count = groups.count;
	struct unspool_function_sum *sums = NEW_LIST(publisher, event->functions, groups.count);
	for (size_t i = 0; sums && i < groups.count; i++) {
		const struct group *group = groups.at[i].group;
		sums[i] = (struct unspool_function_sum){ group->self, group->total,
							 group->self_samples, group->total_samples,
							 group->values[SORT_SYMBOL] };
	}
	return sums;
}

static bool publish_events(const struct publisher *publisher)
{
	const struct profile *from = publisher->from;
	struct unspool_profile *to = publisher->to;
	AUTO_FREE uint32_t *threads = NEW_ARRAY(uint32_t, from->tasks.count);
	const struct unspool_label *labels = publish_labels(publisher);
	struct unspool_event *events = NEW_LIST(publisher, to->events, from->event_types.count);
	if (!threads || !labels || !events || !publish_threads(publisher, threads))
		return false;
	for (uint32_t i = 0; i < from->event_types.count; i++) {
		const struct profile_event_type *type = &from->event_types.at[i];
		if (type->is_filtered_out)
			continue;
		struct unspool_event *event = &events[to->event_count++];
		*event = (struct unspool_event){ type->name, type->samples,  type->weight,
						 type->unit, type->exponent, !type->has_no_counts };
		if (type->samples && (!publish_stack_sums(publisher, i, threads, labels, event) ||
				      !publish_function_sums(publisher, i, event)))
			return false;
	}
	return true;
}

static bool publish_finding(const struct publisher *publisher, const struct finding *from,
			    struct unspool_finding *to)
{
	const char **paths = new_array(publisher, from->binaries.count, sizeof *paths);
	*to = (struct unspool_finding){ from->key,     from->title,   from->meaning,
					from->fix,     from->command, from->samples,
					from->percent, paths,	      from->binaries.count };
	for (size_t i = 0; paths && i < from->binaries.count; i++)
		paths[i] = from->binaries.at[i].path;
	const char **texts[] = { &to->title, &to->meaning, &to->fix, &to->command };
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (!arena_keep_string(&publisher->recording->arena, texts[i]))
			return false;
	return paths;
}

static struct unspool_error *publish_diagnosis(const struct publisher *publisher)
{
	struct unspool_profile *to = publisher->to;
	CLEANUP(diagnosis_free) struct diagnosis diagnosis = { 0 };
	TRY(diagnose(publisher->from, NONE, &diagnosis));
	to->finding_count = diagnosis.findings.count;
	struct unspool_finding *findings = NEW_LIST(publisher, to->findings, to->finding_count);
	struct unspool_trust *trust = ARENA_NEW(&publisher->recording->arena, struct unspool_trust);
	TRY_ALLOC(findings && trust);
	for (size_t i = 0; i < to->finding_count; i++)
		TRY_ALLOC(publish_finding(publisher, &diagnosis.findings.at[i], &findings[i]));
	*trust = (struct unspool_trust){
		diagnosis.samples,
		diagnosis.whole,
		diagnosis.named,
		diagnosis.fully_named,
		diagnosis.trust.lost,
		diagnosis.trust.throttling.missed_samples,
		diagnosis.trust.damaged_samples,
		diagnosis.trust.blind_spot,
	};
	to->trust = trust;
	return NULL;
}

static struct unspool_error *publish(struct sink *sink, const struct profile *profile, bool is_last)
{
	(void)is_last;
	struct publisher *publisher = container_of(sink, struct publisher, sink);
	publisher->from = profile;
	publisher->to = ARENA_NEW(&publisher->recording->arena, struct unspool_profile);
	TRY_ALLOC(publisher->to && recording_hold(publisher->recording, profile) &&
		  publish_functions(publisher) && publish_nodes(publisher) &&
		  publish_events(publisher));
	TRY(publish_diagnosis(publisher));
	TRY_ALLOC(!memory_failure());
	publisher->to->first_time = profile->first_time;
	publisher->to->last_time = profile->last_time;
	*publisher->out = publisher->to;
	return NULL;
}

struct unspool_error *unspool_read_profile(struct unspool_recording *recording,
					   const struct unspool_profile_opts *opts,
					   const struct unspool_profile **out)
{
	struct unspool_profile_opts options;
	struct output *output;
	*out = NULL;
	TRY(COPY_FLAGGED_OPTIONS(&options, opts, UNSPOOL_READ_LINES));
	struct publisher publisher = {
		{ NEEDS_OF_A_PROFILE | NEED_THREADS | NEED_LABELS |
			  (options.flags & UNSPOOL_READ_LINES ? NEED_LINES : 0),
		  .flush = publish },
		recording,
		out,
	};
	TRY(output_new(NULL, &output));
	output->points_to_doctor = false; // The caller gets the findings themselves.
	return output_submit(recording, output,
			     sink_copy(&publisher.sink, sizeof publisher, &output->sink));
}

_Static_assert((int)UNIT_NANOSECONDS == UNSPOOL_UNIT_NANOSECONDS &&
		       (int)UNIT_BYTES == UNSPOOL_UNIT_BYTES,
	       "units pass through the API as they are");
