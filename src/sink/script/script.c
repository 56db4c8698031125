#include "sink/script/script.h"

#include "base/limits.h"
#include "machine/kernel/kernel.h"
#include "profile/privacy.h"
#include "source/tracepoint/tracepoints.h"
#include "symbolize/symbolize.h"

// perf's column widths.
#define COMM_WIDTH 16
#define PID_WIDTH 5
#define CPU_WIDTH 3
#define SECONDS_WIDTH 5
#define PERIOD_WIDTH 10
// Events are as wide as the longest, up to this.
#define MAX_EVENT_WIDTH 64

struct script {
	struct sink sink;
	struct unspool_script_opts options;
	struct async_writer async_writer;
	const struct profile *profile;
	struct script_fields fields;
	bool has_warned_of_fields;

	// Of the input that is being read.
	const struct input *input;
	struct frame_texts frame_texts;
	size_t event_width, measured_event_types;
	struct tracepoints *tracepoints; // NULL until they are needed
	VEC(struct module *) kernel_modules;
	size_t listed_modules;
};

static void end_input(struct script *script)
{
	async_writer_finish(&script->async_writer);
	frame_texts_free(&script->frame_texts);
	tracepoints_free(script->tracepoints);
	vec_free(&script->kernel_modules);
}

static void add_comment(struct text *out, const char *key, const char *value)
{
	if (!value)
		return;
	text_add_string(out, "# ");
	text_add_printable(out, key);
	text_add_string(out, " : ");
	text_add_printable(out, value);
	text_add_char(out, '\n');
}

static void write_header(const struct script *script, const struct input *input, struct text *out)
{
	text_add_string(out, "# ========\n");
	add_comment(out, "hostname", input->origin.hostname);
	add_comment(out, "os release", input->origin.kernel_release);
	add_comment(out, "arch", arch_name(input->origin.arch));
	vec_for_each(fact, &input->facts)
		add_comment(out, fact->key,
			    profile_shared_fact(script->profile, script->sink.read, fact));
	text_add_string(out, "# ========\n#\n");
}

static void follow_input(struct script *script, const struct input *input)
{
	if (input != script->input) {
		end_input(script);
		script->tracepoints = NULL;
		script->input = input;
		script->event_width = script->measured_event_types = script->listed_modules = 0;
		if (script->options.flags & UNSPOOL_SCRIPT_HEADER)
			write_header(script, input, &script->async_writer.next.text);
	}
	while (script->measured_event_types < input->event_types.count) {
		size_t width = strlen(input->event_types.at[script->measured_event_types++].name);
		script->event_width = MAX(script->event_width, MIN(width, MAX_EVENT_WIDTH));
	}
}

static void add_right_aligned(struct text *out, const char *name, size_t width)
{
	size_t length = strlen(name);
	if (length < width)
		text_add_repeated(out, ' ', width - length);
	text_add_printable(out, name);
}

static void add_id(struct text *out, int32_t id)
{
	if (id < 0)
		text_format(out, "%*d", PID_WIDTH, (int)id);
	else
		script_add_number(out, id, 10, PID_WIDTH, ' ');
}

static void add_ids(struct text *out, const struct event *event, unsigned fields)
{
	add_id(out, fields & SHOW_PID ? event->pid : event->tid);
	if (fields & SHOW_PID && fields & SHOW_TID)
		text_format(out, "/%-*d", PID_WIDTH, (int)event->tid);
	text_add_char(out, ' ');
}

static void add_time(struct text *out, uint64_t time, bool in_nanoseconds)
{
	uint64_t fraction = time % NS_PER_SECOND;
	script_add_number(out, time / NS_PER_SECOND, 10, SECONDS_WIDTH, ' ');
	text_add_char(out, '.');
	script_add_number(out, in_nanoseconds ? fraction : fraction / 1000, 10,
			  in_nanoseconds ? 9 : 6, '0');
	text_add_string(out, ": ");
}

static void add_heading(struct script *script, const struct observed_sample *sample,
			unsigned fields, bool has_stack)
{
	const struct profile *profile = script->profile;
	const struct event *event = sample->event;
	struct text *out = &script->async_writer.next.text;
	if (fields & SHOW_COMM) {
		const char *comm =
			profile_string(profile, profile->tasks.at[sample->key.task].comm);
		add_right_aligned(out, *comm ? comm : "[unnamed]", has_stack ? 0 : COMM_WIDTH);
		text_add_char(out, ' ');
	}
	if (fields & (SHOW_PID | SHOW_TID))
		add_ids(out, event, fields);
	if (fields & SHOW_CPU && event->cpu >= 0) {
		text_add_char(out, '[');
		script_add_number(out, event->cpu, 10, CPU_WIDTH, '0');
		text_add_string(out, "] ");
	}
	if (fields & SHOW_TIME && event->time)
		add_time(out, event->time, script->options.flags & UNSPOOL_SCRIPT_NANOSECONDS);
	if (fields & SHOW_PERIOD) {
		script_add_number(out, sample->weight, 10, PERIOD_WIDTH, ' ');
		text_add_char(out, ' ');
	}
	if (fields & SHOW_EVENT) {
		add_right_aligned(out, sample->input->event_types.at[event->sample.event_type].name,
				  script->event_width);
		text_add_string(out, ": ");
	}
}

// What the module's offsets count from.
static uint64_t kernel_base(const struct module *module)
{
	return module->reference ? module->kernel->reference_address : module->load_address;
}

// Keeps the list of the host kernel's modules up to date.
static void list_kernel_modules(struct script *script)
{
	const struct modules *modules = script->profile->modules;
	while (script->listed_modules < modules->all.count) {
		struct module *module = modules->all.at[script->listed_modules++];
		if ((module->kind == MODULE_KERNEL_IMAGE || module->kind == MODULE_KERNEL_MODULE) &&
		    module->kernel && module->kernel->origin == &script->input->origin &&
		    module->kernel->machine == MACHINE_HOST &&
		    !vec_push(&script->kernel_modules, module))
			return;
	}
}

static const char *name_in_kernel(void *context, uint64_t *address)
{
	struct script *script = context;
	struct module *nearest = NULL;
	list_kernel_modules(script);
	vec_for_each(each, &script->kernel_modules)
		if (kernel_base(*each) <= *address &&
		    (!nearest || kernel_base(*each) > kernel_base(nearest)))
			nearest = *each;
	struct source_frame sources[LIMIT_INLINE_DEPTH];
	struct symbolized symbolized = { .frames = sources };
	if (nearest)
		module_symbolize(nearest, SYMBOLS_OF_CODE, *address - kernel_base(nearest),
				 &symbolized);
	if (symbolized.symbol.name)
		*address = kernel_base(nearest) + symbolized.symbol.start;
	return symbolized.symbol.name;
}

static struct unspool_error *load_tracepoints(struct script *script)
{
	return tracepoints_new(script->input->tracing_data, name_in_kernel, script,
			       &script->tracepoints);
}

static void warn_of_fields(struct script *script, const struct event_type *event_type)
{
	if (!script->has_warned_of_fields)
		notify_warning(script->sink.read->notifier,
			       "%s: has no description that fits the fields of %s",
			       script->input->name, event_type->name);
	script->has_warned_of_fields = true;
}

static struct unspool_error *write_sample(struct sink *sink, const struct profile *profile,
					  const struct observed_sample *observed)
{
	struct script *script = container_of(sink, struct script, sink);
	struct text *out = &script->async_writer.next.text;
	const struct sample *sample = &observed->event->sample;
	const struct event_type *event_type = &observed->input->event_types.at[sample->event_type];
	script->profile = profile;
	follow_input(script, observed->input);
	bool has_stack = profile->event_types.at[observed->key.event_type].has_stacks &&
			 !(script->options.flags & UNSPOOL_SCRIPT_NO_STACKS);
	unsigned fields = script_fields_of(&script->fields, event_type->raw_kind == RAW_TRACEPOINT,
					   has_stack);
	has_stack &= !!(fields & SHOW_IP);
	bool has_trace = fields & SHOW_TRACE && sample->raw.size;
	if (has_trace && !script->tracepoints)
		TRY(load_tracepoints(script));
	add_heading(script, observed, fields, has_stack);
	bool lacks_trace =
		has_trace &&
		!tracepoints_print(script->tracepoints, event_type->tracepoint, sample->raw, out);
	if (fields & SHOW_ADDR)
		script_add_place(profile, observed->key.data, sample->data_address,
				 fields & ~SHOW_SRCLINE, out);
	if (has_stack) {
		text_add_char(out, '\n');
		TRY_ALLOC(script_add_stack(&script->frame_texts, profile, observed, fields,
					   script->options.max_stack, &script->async_writer));
	} else if (fields & SHOW_IP) {
		text_add_char(out, ' ');
		script_add_place(profile, profile->stacks.nodes.at[observed->key.stack].frame,
				 observed->frames[0].address, fields, out);
	}
	text_add_char(out, '\n');
	if (lacks_trace)
		warn_of_fields(script, event_type);
	return async_writer_send(&script->async_writer, sink->read->pool);
}

// A warning has to come after the lines that are waiting, and not in the middle of one.
static void finish_lines(struct sink *sink)
{
	struct script *script = container_of(sink, struct script, sink);
	async_writer_finish(&script->async_writer);
	unspool_error_free(text_flush(script->async_writer.out)); // A failure sticks until the end.
}

// The texts of frames go by their numbers, which the next profile gives out anew.
static struct unspool_error *forget_frames(struct sink *sink, const struct profile *profile,
					   bool is_last)
{
	(void)profile, (void)is_last;
	struct script *script = container_of(sink, struct script, sink);
	async_writer_finish(&script->async_writer);
	frame_texts_free(&script->frame_texts);
	return NULL;
}

static void release(struct sink *sink)
{
	struct script *script = container_of(sink, struct script, sink);
	end_input(script);
	async_writer_free(&script->async_writer);
}

struct unspool_error *script_sink_new(const struct unspool_script_opts *options, struct text *out,
				      struct sink **sink)
{
	struct script script = {
		{ .sample = write_sample,
		  .pause = finish_lines,
		  .flush = forget_frames,
		  .release = release },
		*options,
		{ out },
	};
	TRY(script_fields_parse(&script.fields, options->fields));
	unsigned added = script.fields.of_tracepoints.added | script.fields.of_others.added;
	script.sink.needs = NEEDS_OF_A_PROFILE | NEED_NAMED_SAMPLES | NEED_NO_PROGRESS |
			    (added & SHOW_ADDR ? NEED_DATA : 0) |
			    (added & SHOW_SRCLINE ? NEED_LINES : 0);
	return sink_copy(&script.sink, sizeof script, sink);
}
