// Finding the profile's task for a sample. Each thread remembers its own.
#include "engine/pipeline.h"

static uint32_t add_task(struct pipeline *pipeline, int32_t pid, int32_t tid,
			 struct task_names names)
{
	struct engine *engine = pipeline->engine;
	bool is_taken = filter_takes_task(&engine->filter, names.comm,
					  names.thread ? names.thread : names.comm);
	if (!(pipeline->needs & NEED_THREADS)) {
		pid = tid = -1;
		names.process = NULL;
	}
	return profile_add_task(engine->profile, pid, tid, names, !is_taken);
}

uint32_t pipeline_add_task(struct pipeline *pipeline, struct thread *thread)
{
	const struct process *process = thread->process;
	struct number_name buffers[2];
	struct task_names names = {
		name_or_number(thread->comm ? thread->comm : process->name, thread->tid,
			       &buffers[0]),
		thread->name,
		name_or_number(process->name, process->pid, &buffers[1]),
	};
	thread->tagged_process_name = process->name;
	return thread->tag = add_task(pipeline, process->pid, thread->tid, names);
}

uint32_t pipeline_named_task(struct pipeline *pipeline, const struct event *event)
{
	const struct task_names *names = &event->sample.detail->names;
	if (memcmp(&pipeline->last_named.names, names, sizeof *names) != 0 ||
	    pipeline->last_named.pid != event->pid || pipeline->last_named.tid != event->tid) {
		pipeline->last_named.names = *names;
		pipeline->last_named.pid = event->pid;
		pipeline->last_named.tid = event->tid;
		pipeline->last_named.task = add_task(pipeline, event->pid, event->tid, *names);
	}
	return pipeline->last_named.task;
}

void pipeline_forget_tasks(struct pipeline *pipeline)
{
	pipeline->last_named.names.comm = NULL;
	vec_for_each(thread, &pipeline->system->threads)
		thread->tag = NONE;
}
