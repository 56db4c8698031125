// The syntax and the modifiers are from perf-list(1).
#include "model/event_name.h"
#include "model/evidence.h"
#include "unit.h"

TEST(a_name_matches_without_its_modifiers_or_pmu)
{
	assert_true(event_name_matches("cycles:u", "cycles"));
	assert_true(event_name_matches("cpu_core/cycles/P", "cycles"));
	assert_true(event_name_matches("cpu-clock/period=1000/", "cpu-clock"));
	assert_false(event_name_matches("cycles:u", "cycles:k"));
	assert_false(event_name_matches("ref-cycles", "cycles"));
	assert_false(event_name_matches("cpu_core/cycles/", "cpu_atom/cycles/"));
	assert_false(event_name_matches("sched:sched_switch", "sched"));
}

TEST(precision_does_not_change_what_is_measured)
{
	assert_true(event_names_agree("cycles:ppp", "cycles"));
	assert_true(event_names_agree("cycles:uk", "cycles:kuP"));
	assert_false(event_names_agree("cycles:u", "cycles"));
	assert_int_equal(event_name_hash("cpu/cycles:uk/"), event_name_hash("cpu/cycles/kuP"));
	assert_int_not_equal(event_name_hash("cycles:u"), event_name_hash("cycles"));
}

TEST(only_named_events_pair_across_kinds_of_core)
{
	assert_true(event_names_are_hybrid_pair("cpu_core/cycles/", "cpu_atom/cycles/"));
	assert_false(event_names_are_hybrid_pair("cpu_core/cycles/u", "cpu_atom/cycles/k"));
	assert_false(event_names_are_hybrid_pair("cpu_core/r1a8/", "cpu_atom/r1a8/"));
	assert_false(event_names_are_hybrid_pair("cpu_core/event=0x3c/", "cpu_atom/event=0x3c/"));
	struct arena arena = { 0 };
	assert_string_equal(event_name_without_pmu("cpu_core/cycles/uP", &arena), "cycles:uP");
	arena_free(&arena);
}

TEST(modifiers_choose_the_modes)
{
	assert_int_equal(event_name_modes("cycles:up"), SAMPLED_USER);
	assert_int_equal(event_name_modes("cpu/cycles/k"), SAMPLED_KERNEL);
	assert_int_equal(event_name_modes("kmem:kfree"), SAMPLED_USER | SAMPLED_KERNEL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_name_matches_without_its_modifiers_or_pmu),
		cmocka_unit_test(precision_does_not_change_what_is_measured),
		cmocka_unit_test(only_named_events_pair_across_kinds_of_core),
		cmocka_unit_test(modifiers_choose_the_modes),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
