#include "source/merge/runs.h"
#include "unit.h"

#define COUNT 2000

// Each record is one byte, which is its time. Every seventh is left out of the merge.
TEST(merging_is_a_stable_sort)
{
	static uint8_t file[COUNT + 1];
	uint64_t seed = 0;
	struct runs runs = { { file, COUNT } };
	for (size_t i = 0, time = 0; i < COUNT; i++) {
		time = random_below(&seed, 5) ? time + random_below(&seed, 3)
					      : random_below(&seed, 200);
		file[i] = (uint8_t)time;
		if (i % 7)
			assert_true(runs_note(&runs, file[i], i, 1));
	}
	for (int pass = 0; pass < 2; pass++) {
		assert_true(runs_rewind(&runs));
		for (unsigned time = 0; time <= UINT8_MAX; time++) {
			for (size_t i = 0; i < COUNT; i++) {
				if (file[i] != time || !(i % 7))
					continue;
				const struct run *first = runs_first(&runs);
				assert_int_equal(first ? first->offset : COUNT, i);
				runs_step(&runs, 1, file[i + 1]);
			}
		}
		assert_null(runs_first(&runs));
	}
	runs_free(&runs);
}

TEST(no_records_merge_to_nothing)
{
	struct runs runs = { 0 };
	assert_true(runs_rewind(&runs));
	assert_null(runs_first(&runs));
	runs_free(&runs);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(merging_is_a_stable_sort),
		cmocka_unit_test(no_records_merge_to_nothing),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
