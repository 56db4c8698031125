// A wake-up is a sample of the thread that causes it. The wait that it ends gets a label made from
// that sample, "THREAD: FUNCTION".
#include <fnmatch.h>
#include <inttypes.h>

#include "base/limits.h"
#include "machine/system.h"
#include "source/tracepoint/tracepoints.h"
#include "symbolize/kernel_roles.h"
#include "symbolize/symbolize.h"
#include "transform/waits/waits.h"

#define INTERRUPT "[interrupt]"
#define OUTSIDER "[not recorded]"

struct wakeup {
	int32_t tid;	  // This thread is woken, unless it is 0.
	bool has_waker;	  // The sample's stack is that of the waker.
	bool is_outsider; // The sample's thread is not the waker, and only kernel frames were
			  // taken.
};

void waits_free_wakers(struct waits *waits)
{
	tracepoints_free(waits->tracepoints);
	strings_free(&waits->strings);
	vec_free(&waits->frames);
}

static struct unspool_error *read_tracepoint(struct waits *waits, uint64_t id, struct bytes raw,
					     int32_t *tid)
{
	AUTO_VEC struct field_labels fields = { 0 };
	if (!waits->tracepoints)
		TRY(tracepoints_new(waits->input->tracing_data, NULL, NULL, &waits->tracepoints));
	TRY_ALLOC(tracepoints_label(waits->tracepoints, id, raw, &waits->strings, &fields));
	vec_for_each(field, &fields)
		if (same_string(field->key, "pid"))
			*tid = (int32_t)strtol(field->value, NULL, 10);
	return NULL;
}

static struct unspool_error *read_wakeup(struct waits *waits, const struct sample *sample,
					 struct wakeup *wakeup)
{
	const struct input *input = waits->input;
	const struct event_type *event_type = &input->event_types.at[sample->event_type];
	if (sample->event_type == waits->waker_event_type) {
		struct cursor c =
			cursor_over(sample->raw, input->origin.big_endian != HOST_IS_BIG_ENDIAN);
		uint64_t word = take_u64(&c);
		*wakeup = (struct wakeup){ (int32_t)word, true, word >> 32 };
		return NULL;
	}
	if (waits->is_timed || event_type->raw_kind != RAW_TRACEPOINT || !input->tracing_data.size)
		return NULL;
	// The other one may fire on the CPU that is to run the thread, which tells only the time.
	wakeup->has_waker = same_string(event_type->name, "sched:sched_waking");
	if (!wakeup->has_waker && !same_string(event_type->name, "sched:sched_wakeup"))
		return NULL;
	return read_tracepoint(waits, event_type->tracepoint, sample->raw, &wakeup->tid);
}

// Every wake-up goes through these, so their functions would tell little.
static bool is_system_library(const struct module *module)
{
	static const char *const patterns[] = { "libc.so*", "libc-*",	   "libc.musl*",
						"ld-*",	    "libpthread*", "libstdc++*",
						"libc++*",  "libgcc_s*",   "\\[vdso*" };
	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if (fnmatch(patterns[i], base_name(module->path), 0) == 0)
			return true;
	return false;
}

// The frames that can stand for a waker. Each is the innermost of its kind, or NULL.
struct candidates {
	const struct frame *kernel, *library, *program;
	bool is_interrupt;
};

static struct candidates find_candidates(const struct modules *modules,
					 const struct frame_list *frames)
{
	struct candidates found = { 0 };
	vec_for_each(frame, frames) {
		struct module *module = modules->all.at[frame->module];
		if (module->kind == MODULE_MARKER)
			continue;
		if (!module->is_kernel) {
			found.library = found.library ? found.library : frame;
			if (is_system_library(module))
				continue;
			found.program = frame;
			break;
		}
		enum kernel_role role = kernel_role_of_frame(module, frame);
		found.is_interrupt |= role == KERNEL_INTERRUPT;
		if (role == KERNEL_WAKING && !found.is_interrupt)
			found.kernel = NULL;
		else if (!found.kernel && role != KERNEL_SCHEDULING)
			found.kernel = frame;
	}
	return found;
}

static void add_function(const struct modules *modules, const struct frame *frame, struct text *out)
{
	struct source_frame sources[LIMIT_INLINE_DEPTH];
	struct symbolized symbolized = { .frames = sources };
	struct module *module = frame ? modules->all.at[frame->module] : NULL;
	if (module)
		symbolize_frame(module, frame->offset, frame->flags, &symbolized);
	const char *name = symbolized.symbol.name   ? symbolized.symbol.name
			   : symbolized.frame_count ? sources[symbolized.frame_count - 1].name
						    : NULL;
	if (!module)
		text_add_string(out, "[unknown]");
	else if (!name)
		text_format(out, *module->path == '[' ? "%s+0x%" PRIx64 : "[%s]+0x%" PRIx64,
			    base_name(module->path),
			    symbolized.symbol.flags & SYMBOL_NAMELESS ? symbolized.symbol.start
								      : frame->offset);
	else if (symbolized.decoded_name)
		text_add_string(out, symbolized.decoded_name);
	else if (symbolized.has_plain_names)
		text_add_string(out, name);
	else
		module_demangle(module, name, DEMANGLE_SHORT, out);
}

// NULL if memory ran out.
static const char *name_waker(struct waits *waits, const struct event *event, bool is_outsider)
{
	struct transform_host *host = waits->transform.host;
	CLEANUP(text_free) struct text text = { 0 };
	struct number_name number;
	if (!host->list_frames(host, event, &waits->frames))
		return NULL;
	const struct thread *thread =
		system_thread(host->system, event->machine, event->pid, event->tid);
	if (!thread)
		return NULL;
	struct candidates found = find_candidates(host->system->modules, &waits->frames);
	const struct frame *user = found.program ? found.program : found.library;
	text_format(&text, "%s: ",
		    found.is_interrupt ? INTERRUPT
		    : is_outsider      ? OUTSIDER
				       : name_or_number(thread->name ?: thread->comm ?: thread->process->name,
						   event->tid, &number));
	add_function(host->system->modules, user && !found.is_interrupt ? user : found.kernel,
		     &text);
	return text_string(&text) ? strings_intern(&waits->strings, text.at) : NULL;
}

struct unspool_error *waits_take_wakeup(struct waits *waits, const struct event *event)
{
	struct wakeup wakeup = { 0 };
	TRY(read_wakeup(waits, &event->sample, &wakeup));
	if (wakeup.tid <= 0)
		return NULL;
	struct watched_thread *woken = waits_find_thread(waits, wakeup.tid);
	// A timed wait is not known of until it ends, and it may be its thread's first sample.
	if (waits->is_timed && waits->wants_wakers)
		TRY_ALLOC(woken = waits_thread_of(waits, -1, wakeup.tid));
	else if (!woken || !woken->open.start || woken->open.woken)
		return NULL;
	woken->open.woken = event->time;
	if (wakeup.has_waker && waits->wants_wakers)
		TRY_ALLOC(woken->open.waker = name_waker(waits, event, wakeup.is_outsider));
	return NULL;
}
