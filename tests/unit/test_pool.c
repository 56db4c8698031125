#include <stdatomic.h>

#include "base/pool.h"
#include "unit.h"

#define COUNT 1000
#define MAX_THREADS 4

struct tally {
	atomic_uint runs[COUNT], clashes;
	atomic_bool is_busy[MAX_THREADS];
	unsigned threads;
};

static void count(void *context, size_t index, unsigned thread)
{
	struct tally *tally = context;
	if (thread >= tally->threads || atomic_exchange(&tally->is_busy[thread], true)) {
		tally->clashes++;
		return;
	}
	tally->runs[index]++;
	tally->is_busy[thread] = false;
}

TEST(each_index_runs_once_with_a_thread_number_of_its_own)
{
	for (unsigned threads = 1; threads <= MAX_THREADS; threads++) {
		struct pool *pool = pool_new(threads);
		struct tally tally = { .threads = threads };
		pool_for_each(pool, 0, count, &tally);
		pool_for_each(pool, COUNT, count, &tally);
		assert_int_equal(tally.clashes, 0);
		for (size_t i = 0; i < COUNT; i++)
			assert_int_equal(tally.runs[i], 1);
		pool_free(pool);
	}
}

struct counted_job {
	struct job job;
	unsigned runs;
};

static void run_job(struct job *job, unsigned thread)
{
	(void)thread;
	((struct counted_job *)job)->runs++;
}

TEST(jobs_are_waited_for_in_any_order_and_used_again)
{
	for (unsigned threads = 1; threads <= MAX_THREADS; threads++) {
		struct pool *pool = pool_new(threads);
		struct counted_job jobs[50] = { 0 };
		for (unsigned round = 1; round <= 2; round++) {
			for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
				jobs[i].job.run = run_job;
				pool_submit(pool, &jobs[i].job);
			}
			for (size_t i = ARRAY_SIZE(jobs); i--;) {
				pool_wait(pool, &jobs[i].job);
				assert_true(pool_is_done(pool, &jobs[i].job));
				assert_int_equal(jobs[i].runs, round);
			}
		}
		pool_free(pool);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_index_runs_once_with_a_thread_number_of_its_own),
		cmocka_unit_test(jobs_are_waited_for_in_any_order_and_used_again),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
