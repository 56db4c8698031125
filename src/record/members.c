#include "record/members.h"

#include "record/cgroup.h"

// A process still gets samples for a moment after its exit is told.
#define GRACE (2 * NS_PER_SECOND)

static struct member *find(const struct members *members, int32_t pid)
{
	table_for_each_match(index, &members->table, hash_u64(pid))
		if (members->at[index].pid == pid)
			return &members->at[index];
	return NULL;
}

static struct member *find_or_add(struct members *members, int32_t pid)
{
	struct member *known = find(members, pid);
	if (known)
		return known;
	uint32_t index =
		table_push(&members->table, hash_u64(pid), members, (struct member){ pid });
	return index == NONE ? NULL : &members->at[index];
}

static bool forget_the_ended(struct members *members, uint64_t now)
{
	size_t count = members->count;
	members->swept_at = now;
	members->count = 0;
	table_free(&members->table);
	for (size_t i = 0; i < count; i++) {
		struct member member = members->at[i];
		bool has_ended = member.exit_time && member.exit_time + GRACE < now &&
				 process_has_exited(member.pid);
		if (!has_ended &&
		    table_push(&members->table, hash_u64(member.pid), members, member) == NONE)
			return false;
	}
	return true;
}

// NULL if memory ran out.
static const struct sample_detail *detail_for(struct members *members, struct input *input,
					      const char *container)
{
	vec_for_each(known, &members->details)
		if (same_string((*known)->labels->value, container))
			return *known;
	struct label *label = ARENA_NEW(&input->strings.arena, struct label);
	struct sample_detail *detail = ARENA_NEW(&input->strings.arena, struct sample_detail);
	if (!label || !detail)
		return NULL;
	*label = (struct label){ "container", strings_intern(&input->strings, container) };
	*detail = (struct sample_detail){ .labels = label, .label_count = 1 };
	return label->value && vec_push(&members->details, detail) ? detail : NULL;
}

// A process that is gone by now keeps the container that it had from its parent.
bool members_add(struct members *members, struct input *input, int32_t pid)
{
	struct member *member = find_or_add(members, pid);
	struct container_name name;
	if (!member)
		return false;
	member->is_known = true;
	if (!container_of_process(pid, &name))
		return true;
	member->labeled = *name.text ? detail_for(members, input, name.text) : NULL;
	return member->labeled || !*name.text;
}

static bool follow_fork(struct members *members, int32_t pid, int32_t parent_pid)
{
	const struct member *parent = find(members, parent_pid);
	struct member inherited = { pid, parent && parent->is_known,
				    .labeled = parent ? parent->labeled : NULL };
	struct member *child = find_or_add(members, pid);
	if (child)
		*child = inherited;
	return child;
}

bool members_follow(struct members *members, struct input *input, struct event *event)
{
	struct member *member;
	switch (event->kind) {
	case EVENT_SAMPLE:
		if (members->details.count && !event->sample.detail &&
		    (member = find(members, event->pid)))
			event->sample.detail = member->labeled;
		return true;
	case EVENT_FORK:
		return event->pid == event->fork.parent_pid ||
		       follow_fork(members, event->pid, event->fork.parent_pid);
	case EVENT_EXEC: // A runtime has moved the process into its container by then.
		return members_add(members, input, event->pid);
	case EVENT_EXIT:
		if (event->pid == event->tid && (member = find(members, event->pid)))
			member->exit_time = event->time;
		return true;
	case EVENT_TICK:
		return event->time < members->swept_at + GRACE ||
		       forget_the_ended(members, event->time);
	default:
		return true;
	}
}

bool members_know(const struct members *members, int32_t pid)
{
	const struct member *member = find(members, pid);
	return member && member->is_known;
}

void members_free(struct members *members)
{
	vec_free(members);
	table_free(&members->table);
	vec_free(&members->details);
}
