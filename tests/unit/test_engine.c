// The seams of a read: a source's name table, the chain of transforms, and the list of sinks.
#include "base/limits.h"
#include "engine/engine.h"
#include "machine/kernel/kernel.h"
#include "profile/observed.h"
#include "symbolize/symbolize.h"
#include "unit.h"

// A sample of a function that is called from "main", or a tick if there is none.
struct step {
	uint64_t time;
	const char *function;
	uint64_t weight;
	struct sample_detail detail;
};

struct script {
	const struct step *next;
	struct table_module *module;
};

static const struct resolved_frame *call(struct input *input, const char *name,
					 const struct resolved_frame *caller)
{
	const struct script *script = input->reader;
	struct resolved_frame frame;
	struct table_entry entry = { .module = script->module->number, .symbol = name };
	assert_true(name_table_add_symbolic(&input->names, entry, &frame));
	frame = resolved_call(frame, caller);
	return (const void *)arena_copy(&input->strings.arena, &frame, sizeof frame);
}

// The table is filled while the engine reads, as a runtime's would be.
static struct unspool_error *next_step(struct input *input, struct arena *arena,
				       struct event *event)
{
	(void)arena;
	struct script *script = input->reader;
	const struct step *step = script->next;
	event_start(event, !step->time ? EVENT_END : step->function ? EVENT_SAMPLE : EVENT_TICK);
	script->next += !!step->time;
	event->time = step->time;
	if (!step->function)
		return NULL;
	event->pid = event->tid = 7;
	event->sample = (struct sample){
		.weight = step->weight,
		.resolved = call(input, step->function, call(input, "main", NULL)),
		.detail = &step->detail,
	};
	event_type_add(input->event_types.at, 1, step->weight);
	return NULL;
}

static void close_script(struct input *input)
{
	free(input->reader);
}

static void start(struct engine *engine, struct unspool_open_opts options, const struct step *steps)
{
	static const struct input_format format = { "script", .next = next_step,
						    .close = close_script };
	struct input *input = NEW(struct input);
	struct script *script = NEW(struct script);
	assert_null(engine_init(engine, &options));
	*input = (struct input){ &format, script, "script", .notifier = &engine->notifier };
	input->origin.has_resolved_stacks = true;
	struct table_module module = { MODULE_FILE, .path = "/app", .pid = -1 };
	*script = (struct script){ steps, name_table_add_module(&input->names, module) };
	assert_true(vec_push(&input->event_types,
			     (struct event_type){ "time", UNIT_NANOSECONDS, .has_stacks = true }));
	assert_null(engine_add_input(engine, input));
}

struct collector {
	struct sink sink;
	const struct profile *profiles[4];
	size_t count, samples;
};

static struct unspool_error *collect(struct sink *sink, const struct profile *profile, bool is_last)
{
	(void)is_last;
	struct collector *collector = container_of(sink, struct collector, sink);
	collector->profiles[collector->count++] = profile_hold(profile);
	return NULL;
}

static struct unspool_error *count_sample(struct sink *sink, const struct profile *profile,
					  const struct observed_sample *sample)
{
	(void)profile;
	container_of(sink, struct collector, sink)->samples += sample->count;
	return NULL;
}

static struct collector collector(unsigned needs)
{
	return (struct collector){ { NEEDS_OF_A_PROFILE | needs, .flush = collect } };
}

static void collector_free(struct collector *collector)
{
	while (collector->count)
		profile_release(collector->profiles[--collector->count]);
}

static uint64_t self_weight(const struct profile *profile, const char *name)
{
	uint64_t weight = 0;
	vec_for_each(aggregate, &profile->aggregates) {
		uint32_t location = profile_names_of(profile, aggregate->key.stack).first;
		uint32_t function = profile->names.locations.at[location].function;
		if (same_string(function_name(&profile->names, function), name))
			weight += aggregate->weight;
	}
	return weight;
}

static const struct step two_periods[] = {
	{ 10, "parse", 1 }, { 20, "print", 2, { .count = 5 } }, { 30 }, { 40, "parse", 4 }, { 0 },
};

TEST(one_read_feeds_every_sink_and_happens_once)
{
	CLEANUP(engine_free) struct engine engine;
	CLEANUP(collector_free) struct collector a = collector(0), b = collector(NEED_TIMELINE);
	a.sink.sample = count_sample;
	start(&engine, (struct unspool_open_opts){ .threads = 2 }, two_periods);
	assert_null(engine_run(&engine, (struct sink *[]){ &a.sink, &b.sink }, 2));
	assert_int_equal(a.samples, 7);
	assert_int_equal(a.count + b.count, 2);
	assert_int_equal(self_weight(a.profiles[0], "parse"), 5);
	assert_int_equal(b.profiles[0]->timeline.count, 3);
	struct unspool_error *error = engine_run(&engine, NULL, 0);
	assert_non_null(error);
	unspool_error_free(error);
}

TEST(a_flush_starts_an_empty_profile_and_the_parts_add_up)
{
	CLEANUP(engine_free) struct engine engine;
	CLEANUP(collector_free) struct collector parts = collector(NEED_FLUSH_AT_TICKS);
	start(&engine, (struct unspool_open_opts){ 0 }, two_periods);
	assert_null(engine_run(&engine, (struct sink *[]){ &parts.sink }, 1));
	assert_int_equal(parts.count, 2);
	assert_int_equal(parts.profiles[0]->flush_time, 30);
	assert_int_equal(self_weight(parts.profiles[0], "parse"), 1);
	assert_int_equal(self_weight(parts.profiles[1], "parse"), 4);
	assert_int_equal(self_weight(parts.profiles[1], "print"), 0);
	struct profile *sum = profile_new_like(parts.profiles[1]);
	assert_true(profile_merge(sum, parts.profiles[0]) && profile_merge(sum, parts.profiles[1]));
	assert_int_equal(self_weight(sum, "parse"), 5);
	assert_int_equal(sum->event_types.at->samples, 7);
	profile_release(sum);
}

TEST(a_time_filter_cuts_a_wait_and_a_transform_renames_its_event)
{
	static const struct step steps[] = {
		{ 2 * NS_PER_SECOND, "parse", 1 },
		{ 9 * NS_PER_SECOND, "sleep", 6 * NS_PER_SECOND, { .is_wait = true } },
		{ 0 },
	};
	CLEANUP(engine_free) struct engine engine;
	CLEANUP(collector_free) struct collector all = collector(0);
	start(&engine, (struct unspool_open_opts){ .time = "4,5", .event_names = "time=wall" },
	      steps);
	assert_null(engine_run(&engine, (struct sink *[]){ &all.sink }, 1));
	assert_string_equal(all.profiles[0]->event_types.at->name, "wall");
	assert_int_equal(self_weight(all.profiles[0], "parse"), 0);
	assert_in_range(self_weight(all.profiles[0], "sleep"), NS_PER_SECOND, NS_PER_SECOND + 1000);
}

static struct unspool_error *refuse(struct sink *sink)
{
	(void)sink;
	return error_new(UNSPOOL_ERROR_USAGE, "no");
}

TEST(a_sink_that_refuses_ends_the_read_for_all)
{
	CLEANUP(engine_free) struct engine engine;
	struct collector other = collector(0);
	start(&engine, (struct unspool_open_opts){ 0 }, two_periods);
	struct unspool_error *error = engine_run(
		&engine, (struct sink *[]){ &other.sink, &(struct sink){ .start = refuse } }, 2);
	assert_string_equal(unspool_error_message(error), "no");
	assert_int_equal(other.count, 0);
	unspool_error_free(error);
}

TEST(a_table_names_a_return_address_by_its_call_and_keeps_its_first_entry)
{
	CLEANUP(engine_free) struct engine engine;
	start(&engine, (struct unspool_open_opts){ 0 }, two_periods);
	struct input *input = engine.inputs.at[0];
	const struct source_frame inlined[] = { { "inner", .line = 3 }, { "outer", .line = 9 } };
	assert_true(name_table_add(&input->names,
				   (struct table_entry){ 0x40, .frame_count = 2, .frames = inlined,
							 .symbol = "outer" }));
	assert_true(name_table_add(&input->names, (struct table_entry){ 0x40, .symbol = "late" }));
	engine.modules.detail = DETAIL_INLINES | DETAIL_LINES;
	struct kernel *kernel = kernel_new(&engine.modules, &input->origin, MACHINE_HOST);
	struct module *module =
		modules_for_table(&engine.modules, kernel, input->names.modules.at[0]);
	struct source_frame frames[LIMIT_INLINE_DEPTH];
	struct symbolized found = { .frames = frames };
	symbolize_frame(module, 0x41, FRAME_RETURN, &found);
	assert_string_equal(found.symbol.name, "outer");
	assert_int_equal(found.frame_count, 2);
	assert_int_equal(frames[0].line, 3);
	symbolize_frame(module, 0x41, 0, &found);
	assert_null(found.symbol.name);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_read_feeds_every_sink_and_happens_once),
		cmocka_unit_test(a_flush_starts_an_empty_profile_and_the_parts_add_up),
		cmocka_unit_test(a_time_filter_cuts_a_wait_and_a_transform_renames_its_event),
		cmocka_unit_test(a_sink_that_refuses_ends_the_read_for_all),
		cmocka_unit_test(
			a_table_names_a_return_address_by_its_call_and_keeps_its_first_entry),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
