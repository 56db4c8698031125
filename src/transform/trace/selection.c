#include "transform/trace/selection.h"

struct trace_selection trace_selection_of(const struct filter *filter, const struct trace *trace)
{
	return (struct trace_selection){
		.filter = filter,
		.first_time = trace_time(&trace->setup, trace_first_ticks(trace)),
		.looks_at_code = filter->dsos.count || filter->only_kernel || filter->only_user,
	};
}

void name_traced_thread(const struct traced_thread *thread, struct thread_names *names)
{
	const char *process = thread->program->name;
	names->comm = name_or_number(thread->comm ? thread->comm : process, thread->tid,
				     &names->buffers[0]);
	names->name = thread->name ? thread->name : names->comm;
	names->process = process || thread->pid == thread->tid
				 ? (process ? process : names->comm)
				 : name_or_number(NULL, thread->pid, &names->buffers[1]);
}

static bool takes_thread(const struct filter *filter,
			 const struct trace_stream_cursor *stream_cursor)
{
	const struct traced_thread *thread = stream_cursor->thread_track->thread;
	struct filter timeless = *filter;
	struct event event = { .pid = thread->pid,
			       .tid = thread->tid,
			       .cpu = stream_cursor->stream->cpu };
	struct thread_names names;
	timeless.from = (struct time_bound){ 0 };
	timeless.only_kernel = timeless.only_user = false;
	name_traced_thread(thread, &names);
	return filter_takes_sample(&timeless, &event, 0) &&
	       filter_takes_task(filter, names.comm, names.name);
}

bool trace_selection_note(struct trace_selection *selection, const struct replay *replay,
			  const struct step *note)
{
	const struct filter *filter = selection->filter;
	enum note_kind kind = note->block->kind;
	bool is_thread = kind == NOTE_THREAD || kind == NOTE_LIKELY_THREAD,
	     was_shown = selection->is_shown;
	if ((!is_thread && kind != NOTE_TIME) || !replay->stream_cursor->thread_track)
		return false;
	if (is_thread)
		selection->takes_thread = takes_thread(filter, replay->stream_cursor);
	selection->is_shown =
		selection->takes_thread &&
		(!filter->looks_at_samples ||
		 filter_takes_time(filter, stream_cursor_time(replay), selection->first_time));
	return is_thread || selection->is_shown != was_shown;
}

bool trace_selection_takes_module(struct trace_selection *selection, const struct module *module)
{
	const struct filter *filter = selection->filter;
	if (module != selection->last_module)
		selection->takes_last_module =
			!(module->is_kernel ? filter->only_user : filter->only_kernel) &&
			filter_takes_module(filter, module->path);
	selection->last_module = module;
	return selection->takes_last_module;
}
