// The interface of samplers, with two that make up their records.
#include <unistd.h>

#include "record/bpf/load.h"
#include "record/live.h"
#include "record/recorder.h"
#include "unit.h"

#define LOST_AT_THE_END 7

// What a made-up sampler is to report, and what was done to it.
static struct script {
	struct sampler sampler;
	const uint64_t *times; // 0 ends them.
	size_t hidden_from;    // The records from this one on turn up only after the first look.
	bool is_absent, fails;
	size_t listed, looks, released;
	bool is_started, is_stopped, has_concluded, is_closed;
} scripts[2];

static struct script *script_of(struct sampler *sampler)
{
	return container_of(sampler, struct script, sampler);
}

static struct unspool_error *open_script(struct recorder *recorder, struct script *script,
					 struct sampler **out)
{
	if (script->is_absent)
		return NULL;
	*out = &script->sampler;
	TRY_ALLOC(vec_push(&recorder->input.event_types, (struct event_type){ "made-up" }));
	return script->fails ? error_new(UNSPOOL_ERROR_SYSTEM, "refused") : NULL;
}

static struct unspool_error *open_first(struct recorder *recorder, struct sampler **out)
{
	return open_script(recorder, &scripts[0], out);
}

static struct unspool_error *open_second(struct recorder *recorder, struct sampler **out)
{
	return open_script(recorder, &scripts[1], out);
}

static void start(struct sampler *sampler)
{
	script_of(sampler)->is_started = true;
}

static bool list(struct sampler *sampler, uint64_t latest, struct listed_records *records)
{
	struct script *script = script_of(sampler);
	size_t end = script->looks++ || !script->hidden_from ? SIZE_MAX : script->hidden_from;
	for (; script->listed < end && script->times[script->listed]; script->listed++) {
		struct listed_record record = { script->times[script->listed], 100,
						.position = script->listed };
		if (record.time > latest)
			break;
		if (!vec_push(records, record))
			return false;
	}
	return true;
}

static void copy(struct sampler *sampler, const struct listed_record *listed,
		 struct queued_record *queued)
{
	queued->size = sizeof(uint64_t);
	*(uint64_t *)queued->at = script_of(sampler)->times[listed->position];
}

static void release(struct sampler *sampler)
{
	script_of(sampler)->released = script_of(sampler)->listed;
}

static void stop(struct sampler *sampler)
{
	script_of(sampler)->is_stopped = true;
	drain_add_blind_spot(&sampler->recorder->drain, "sampler %td blinked",
			     script_of(sampler) - scripts);
}

// A record with an odd time makes no event.
static bool decode(struct sampler *sampler, const struct queued_record *record, struct arena *arena,
		   struct event *event)
{
	(void)arena;
	assert_int_equal(record->size, sizeof(uint64_t));
	event_start(event, EVENT_SAMPLE);
	event->time = *(const uint64_t *)record->at;
	event->sample = (struct sample){ .event_type = record->sampler, .weight = 3 };
	event->tid = (int32_t)(script_of(sampler) - scripts);
	return event->time % 2 == 0;
}

static bool conclude(struct sampler *sampler, struct arena *arena, struct event *event)
{
	(void)arena;
	struct script *script = script_of(sampler);
	if (script->has_concluded)
		return false;
	event_start(event, EVENT_LOSS);
	event->lost = LOST_AT_THE_END;
	return script->has_concluded = true;
}

static void close_script(struct sampler *sampler)
{
	script_of(sampler)->is_closed = true;
}

static const struct sampler_type full_type = {
	.open = open_first,
	.start = start,
	.list = list,
	.copy = copy,
	.release = release,
	.stop = stop,
	.decode = decode,
	.conclude = conclude,
	.close = close_script,
};
static const struct sampler_type least_type = {
	open_second,	    .list = list,     .copy = copy,
	.release = release, .decode = decode, .close = close_script,
};

static struct unspool_error *open_recording(struct input **out)
{
	static const struct sampler_type *const types[] = { &full_type, &least_type, NULL };
	static const struct notifier notifier;
	char pid[16];
	snprintf(pid, sizeof pid, "%d", getpid());
	struct unspool_live_opts options = { .pids = pid, .flags = UNSPOOL_LIVE_FRAME_POINTERS };
	return recorder_open(types, &options, &notifier, out);
}

// Stops at the first tick, and describes each sample as "SAMPLER@TIME".
static void assert_samples(struct input *input, const char *expected)
{
	CLEANUP(text_free) struct text seen = { 0 };
	struct arena arena = { 0 };
	struct event event;
	do {
		assert_null(input_next(input, &arena, &event));
		if (event.kind == EVENT_SAMPLE)
			text_format(&seen, "%d@%d ", event.tid, (int)event.time);
		if (event.kind == EVENT_TICK)
			live_stop(input);
	} while (event.kind != EVENT_END);
	assert_string_equal(text_string(&seen), expected);
	assert_null(input_next(input, &arena, &event));
	assert_int_equal(event.kind, EVENT_END);
	arena_free(&arena);
}

TEST(the_records_of_all_samplers_come_in_time_order)
{
	scripts[0] = (struct script){ .times = (const uint64_t[]){ 2, 8, 9, 10, 0 } };
	scripts[1] = (struct script){ .times = (const uint64_t[]){ 4, 6, 12, 0 } };
	struct input *input;
	assert_null(open_recording(&input));
	assert_true(scripts[0].is_started);
	assert_samples(input, "0@2 1@4 1@6 0@8 0@10 1@12 ");
	assert_true(scripts[0].is_stopped);
	assert_int_equal(scripts[0].released, 4);
	assert_int_equal(input->event_types.at[1].samples, 3);
	assert_int_equal(input->event_types.at[1].period, 9);
	assert_int_equal(input->lost, LOST_AT_THE_END);
	assert_int_equal(input->blind_spots.count, 1);
	assert_string_equal(input->blind_spots.at[0], "sampler 0 blinked");
	input_close(input);
	assert_true(scripts[0].is_closed && scripts[1].is_closed);
}

TEST(a_record_that_turns_up_during_the_listing_keeps_its_place)
{
	scripts[0] =
		(struct script){ .times = (const uint64_t[]){ 2, 4, 20, 0 }, .hidden_from = 1 };
	scripts[1] = (struct script){ .times = (const uint64_t[]){ 6, 0 } };
	struct input *input;
	assert_null(open_recording(&input));
	assert_samples(input, "0@2 0@4 1@6 0@20 ");
	input_close(input);
}

TEST(a_sampler_may_stay_out)
{
	scripts[0] = (struct script){ .is_absent = true };
	scripts[1] = (struct script){ .times = (const uint64_t[]){ 6, 0 } };
	struct input *input;
	assert_null(open_recording(&input));
	assert_samples(input, "1@6 ");
	input_close(input);
	assert_false(scripts[0].is_started || scripts[0].is_closed);
}

TEST(a_refusal_closes_all_that_were_opened_and_starts_none)
{
	scripts[0] = (struct script){ 0 };
	scripts[1] = (struct script){ .fails = true };
	struct input *input = NULL;
	struct unspool_error *error = open_recording(&input);
	assert_non_null(error);
	unspool_error_free(error);
	assert_null(input);
	assert_true(scripts[0].is_closed && scripts[1].is_closed && !scripts[0].is_started);
}

TEST(kernels_that_bpf_can_lock_up_are_known_by_their_true_release)
{
	assert_false(kernel_may_lock_up("5.15.0-91-generic", "#101-Ubuntu SMP"));
	assert_true(kernel_may_lock_up("5.19.0-50-generic", "#50-Ubuntu SMP"));
	assert_true(kernel_may_lock_up("6.1.35", "#1 SMP"));
	assert_false(kernel_may_lock_up("6.1.36", "#1 SMP"));
	assert_true(kernel_may_lock_up("6.2.16", "#1 SMP"));
	assert_true(kernel_may_lock_up("6.3.9-arch1-1", "#1 SMP"));
	assert_false(kernel_may_lock_up("6.3.10", "#1 SMP"));
	assert_false(kernel_may_lock_up("6.12", "#1 SMP"));
	assert_true(kernel_may_lock_up("6.1.0-9-amd64", "#1 SMP Debian 6.1.27-1 (2023-05-08)"));
	assert_false(kernel_may_lock_up("6.1.0-28-arm64", "#1 SMP Debian 6.1.119-1 (2024-11-22)"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_records_of_all_samplers_come_in_time_order),
		cmocka_unit_test(a_record_that_turns_up_during_the_listing_keeps_its_place),
		cmocka_unit_test(a_sampler_may_stay_out),
		cmocka_unit_test(a_refusal_closes_all_that_were_opened_and_starts_none),
		cmocka_unit_test(kernels_that_bpf_can_lock_up_are_known_by_their_true_release),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
