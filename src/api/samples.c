// Turning the caller's samples into those of an input.
#include "api/unwinder.h"
#include "base/limits.h"
#include "machine/module/linked.h"
#include "source/own.h"

static struct unspool_error *check(const struct unspool_own_sample *sample)
{
	const char *fault = NULL;
	if (!!sample->snapshot + !!sample->addresses + !!sample->names != 1)
		fault = "just one of a snapshot, addresses and names";
	else if (!sample->names && !sample->maps)
		fault = "maps for its snapshot or addresses";
	else if (!sample->snapshot && (!sample->depth || sample->depth > LIMIT_RESOLVED_DEPTH))
		fault = "a depth that is above 0 and within the limit";
	else if (sample->unit > UNSPOOL_UNIT_BYTES)
		fault = "a known unit";
	else if (sample->label_count > (sample->labels ? LIMIT_LABELS : 0))
		fault = "its labels, and no more than the limit";
	for (size_t i = 0; !fault && i < sample->label_count; i++)
		if (!sample->labels[i].key || !sample->labels[i].value)
			fault = "a key and a value in each label";
	for (size_t i = 0; !fault && sample->names && i < sample->depth; i++)
		if (!sample->names[i] || !*sample->names[i])
			fault = "a name for each frame";
	return fault ? error_new(UNSPOOL_ERROR_USAGE, "a sample needs %s", fault) : NULL;
}

static struct unspool_error *start_input(struct unspool_recording *recording)
{
	struct input *input;
	TRY(own_open(&recording->engine.notifier, &input));
	TRY(engine_add_input(&recording->engine, input));
	recording->own = input;
	return NULL;
}

// The first unwinder says which machine the samples are from, and so whether our vDSO is theirs.
static void describe_machine(struct input *input, const struct origin *origin)
{
	if (input->origin.arch)
		return;
	input->origin.arch = origin->arch;
	input->origin.big_endian = origin->big_endian;
	if (origin->hostname) {
		input->origin.hostname = strings_intern(&input->strings, origin->hostname);
		input->origin.kernel_release =
			strings_intern(&input->strings, origin->kernel_release);
	}
}

// The recording looks for each file again, and knows the one that the unwinder had by its build id.
// Where there is neither a file nor an id, an empty entry keeps any other file from lending names.
static const struct own_stack *add_frame(struct input *input, const struct own_stack *caller,
					 struct module *module, const struct frame *frame)
{
	struct table_module wanted = { module->kind, module->is_kernel, module->path,
				       .build_id = *module_build_id(module) };
	bool is_nameless = !wanted.build_id.size && !module_binary(module);
	if (is_nameless)
		wanted.outcome = module->found == FIND_CHANGED ? OUTCOME_CHANGED : OUTCOME_MISSING;
	const struct table_module *table = own_module(input, wanted);
	uint64_t place = frame->offset - !!(frame->flags & FRAME_RETURN);
	if (!table ||
	    (is_nameless &&
	     !name_table_add(&input->names, (struct table_entry){ place, table->number })))
		return NULL;
	return own_call(input, caller, table_frame(table, frame->offset, frame->flags),
			frame->address);
}

static struct unspool_error *place_addresses(const struct unspool_own_sample *sample,
					     enum stack_end *end)
{
	struct unspool_unwinder *unwinder = sample->maps->unwinder;
	struct sample raw = { .mode = MODE_USER,
			      .flags = SAMPLE_HAS_IP,
			      .ip = sample->addresses[0],
			      .chain = sample->addresses,
			      .chain_length = sample->depth };
	struct stack_request request = { .sample = &raw, .user = sample->maps->space };
	unwinder->frames.count = 0;
	*end = unwind_sample(unwinder->caches, &request, &unwinder->frames);
	return unwinder->frames.count
		       ? NULL
		       : error_new(UNSPOOL_ERROR_USAGE, "a sample needs an address of code");
}

static struct unspool_error *add_native_stack(struct input *input,
					      const struct unspool_own_sample *sample,
					      const struct own_stack **stack)
{
	struct unspool_unwinder *unwinder = sample->maps->unwinder;
	enum stack_end end = END_RECORDED;
	TRY(sample->snapshot ? unwind_snapshot(sample->maps, sample->snapshot, &end)
			     : place_addresses(sample, &end));
	describe_machine(input, &unwinder->origin);
	TRY_ALLOC(*stack = own_call(input, NULL, resolved_marker(end), 0));
	for (size_t i = unwinder->frames.count; i--;) {
		const struct frame *frame = &unwinder->frames.at[i];
		TRY_ALLOC(*stack =
				  add_frame(input, *stack,
					    unwinder->engine.modules.all.at[frame->module], frame));
	}
	return NULL;
}

static struct unspool_error *add_named_stack(struct input *input,
					     const struct unspool_own_sample *sample,
					     const struct own_stack **stack)
{
	for (size_t i = sample->depth; i--;)
		TRY_ALLOC(*stack = own_named_call(input, *stack, sample->names[i]));
	return NULL;
}

static struct unspool_error *add_sample(struct unspool_recording *recording,
					const struct unspool_own_sample *theirs)
{
	struct unspool_own_sample given;
	struct label labels[LIMIT_LABELS];
	TRY(engine_check_unused(&recording->engine) ?: engine_check_cancelled(&recording->engine));
	TRY(COPY_OPTIONS(&given, theirs) ?: check(&given));
	if (!recording->own)
		TRY(start_input(recording));
	const char *event = given.event ? given.event : "samples";
	TRY(own_check(recording->own, given.time, event, given.unit));
	for (size_t i = 0; i < given.label_count; i++)
		labels[i] = (struct label){ given.labels[i].key, given.labels[i].value };
	struct own_sample sample = {
		.time = given.time,
		.count = MAX(given.count, 1),
		.comm = given.comm ? given.comm : "[unknown]",
		.labels = given.label_count ? labels : NULL,
		.label_count = given.label_count,
		.pid = given.pid > 0 ? given.pid : -1,
	};
	sample.tid = given.tid > 0 ? given.tid : sample.pid;
	sample.weight = given.weight ? given.weight : sample.count;
	TRY((given.names ? add_named_stack : add_native_stack)(recording->own, &given,
							       &sample.stack));
	TRY_ALLOC(!memory_failure() && own_add(recording->own, sample, event, given.unit));
	return NULL;
}

struct unspool_error *unspool_add_sample(struct unspool_recording *recording,
					 const struct unspool_own_sample *sample)
{
	return error_for_caller(add_sample(recording, sample));
}
