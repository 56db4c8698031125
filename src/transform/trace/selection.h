// Which parts of a hardware trace the filters let through.
#pragma once

#include "model/filter.h"
#include "pt/replay.h"

struct trace_selection {
	const struct filter *filter;
	uint64_t first_time;
	bool takes_thread, is_shown; // the latter also goes by the time
	bool looks_at_code, takes_last_module;
	const struct module *last_module;
};

struct trace_selection trace_selection_of(const struct filter *filter, const struct trace *trace);
// Takes every note. True if it may have changed the thread or `is_shown`.
bool trace_selection_note(struct trace_selection *selection, const struct replay *replay,
			  const struct step *note);
bool trace_selection_takes_module(struct trace_selection *selection, const struct module *module);

static inline bool trace_selection_takes(struct trace_selection *selection,
					 const struct routine *routine)
{
	return selection->is_shown && (likely(!selection->looks_at_code) ||
				       trace_selection_takes_module(selection, routine->module));
}

struct thread_names {
	const char *comm, *name, *process;
	struct number_name buffers[2];
};

// None of them is left NULL.
void name_traced_thread(const struct traced_thread *thread, struct thread_names *names);
