#include "base/pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/limits.h"
#include "base/vec.h"
#include "base/waiting.h"

struct hint {
	void (*run)(void *context);
	void *context;
};

struct worker {
	struct pool *pool;
	pthread_t thread;
};

struct pool {
	pthread_mutex_t lock;
	pthread_cond_t work_arrived, job_finished;
	struct job *first, *last;
	VEC(struct hint) hints;
	size_t hints_taken, hints_running;
	bool stopping;
	atomic_int exhaustion; // noted on a worker, since the owner last looked
	unsigned threads;
	struct worker workers[]; // slot 0 stands for the owner
};

// These three are called with the lock held, and drop it while the work runs.

static void run_first_job(struct pool *pool, unsigned thread)
{
	struct job *job = pool->first;
	pool->first = job->next;
	pthread_mutex_unlock(&pool->lock);
	job->run(job, thread);
	pthread_mutex_lock(&pool->lock);
	job->done = true;
	pthread_cond_signal(&pool->job_finished);
}

static void run_first_hint(struct pool *pool)
{
	struct hint hint = pool->hints.at[pool->hints_taken++];
	pool->hints_running++;
	pthread_mutex_unlock(&pool->lock);
	hint.run(hint.context);
	pthread_mutex_lock(&pool->lock);
	pool->hints_running--;
	pthread_cond_signal(&pool->job_finished);
}

static void work_or_sleep(struct pool *pool, unsigned thread)
{
	if (pool->hints_taken < pool->hints.count)
		run_first_hint(pool);
	else if (pool->first)
		run_first_job(pool, thread);
	else
		pthread_cond_wait(&pool->work_arrived, &pool->lock);
	memory_take_failure(); // the pool has it already
}

static void collect_exhaustion(struct pool *pool)
{
	if (pool->exhaustion)
		memory_note_if_exhausted(atomic_exchange(&pool->exhaustion, 0));
}

static void *worker_main(void *argument)
{
	struct worker *worker = argument;
	struct pool *pool = worker->pool;
	memory_share_failures(&pool->exhaustion);
	pthread_mutex_lock(&pool->lock);
	while (!pool->stopping)
		work_or_sleep(pool, worker - pool->workers);
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

static unsigned usable_cpus(void)
{
	cpu_set_t cpus;
	return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
}

// If the system refuses a thread, we make do with fewer.
static void start_workers(struct pool *pool, unsigned threads)
{
	sigset_t blocked, previous; // the program's signal handlers belong on its own threads
	sigfillset(&blocked);
	sigdelset(&blocked, SIGBUS);
	sigdelset(&blocked, SIGSEGV);
	pthread_sigmask(SIG_BLOCK, &blocked, &previous);
	for (pool->threads = 1; pool->threads < threads; pool->threads++) {
		struct worker *worker = &pool->workers[pool->threads];
		worker->pool = pool;
		if (pthread_create(&worker->thread, NULL, worker_main, worker) != 0)
			break;
	}
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

struct pool *pool_new(unsigned threads)
{
	threads = threads ? threads : usable_cpus();
	threads = MIN(threads, LIMIT_THREADS);
	struct pool *pool = memory_array(1, sizeof *pool + threads * sizeof pool->workers[0]);
	if (!pool)
		return NULL;
	pthread_mutex_init(&pool->lock, NULL);
	pthread_cond_init(&pool->work_arrived, NULL);
	pthread_cond_init(&pool->job_finished, NULL);
	start_workers(pool, threads);
	return pool;
}

unsigned pool_threads(const struct pool *pool)
{
	return pool->threads;
}

void pool_submit(struct pool *pool, struct job *job)
{
	job->next = NULL;
	job->done = false;
	pthread_mutex_lock(&pool->lock);
	*(pool->first ? &pool->last->next : &pool->first) = job;
	pool->last = job;
	pthread_mutex_unlock(&pool->lock);
	pthread_cond_signal(&pool->work_arrived);
}

bool pool_is_done(struct pool *pool, const struct job *job)
{
	pthread_mutex_lock(&pool->lock);
	bool done = job->done;
	pthread_mutex_unlock(&pool->lock);
	return done;
}

void pool_wait(struct pool *pool, struct job *job)
{
	pthread_mutex_lock(&pool->lock);
	while (!job->done) {
		if (pool->first)
			run_first_job(pool, 0);
		else
			waiting_for(&pool->job_finished, &pool->lock);
	}
	pthread_mutex_unlock(&pool->lock);
	collect_exhaustion(pool);
}

struct loop {
	atomic_size_t next;
	size_t count;
	void (*run)(void *context, size_t index, unsigned thread);
	void *context;
};

struct loop_share {
	struct job job;
	struct loop *loop;
};

static void run_loop_share(struct job *job, unsigned thread)
{
	struct loop *loop = container_of(job, struct loop_share, job)->loop;
	for (size_t index; (index = atomic_fetch_add(&loop->next, 1)) < loop->count;)
		loop->run(loop->context, index, thread);
}

void pool_for_each(struct pool *pool, size_t count,
		   void (*run)(void *context, size_t index, unsigned thread), void *context)
{
	struct loop loop = { .count = count, .run = run, .context = context };
	struct loop_share shares[LIMIT_THREADS];
	size_t helpers = count ? MIN(count, pool->threads) - 1 : 0;
	for (size_t i = 0; i <= helpers; i++)
		shares[i] = (struct loop_share){ .job.run = run_loop_share, .loop = &loop };
	for (size_t i = 0; i < helpers; i++)
		pool_submit(pool, &shares[i].job);
	run_loop_share(&shares[helpers].job, 0);
	for (size_t i = 0; i < helpers; i++)
		pool_wait(pool, &shares[i].job);
	collect_exhaustion(pool); // of a hint, if there was no helper to wait for
}

void pool_hint(struct pool *pool, void (*run)(void *context), void *context)
{
	if (pool->threads == 1)
		return;
	pthread_mutex_lock(&pool->lock);
	if (vec_push(&pool->hints, (struct hint){ run, context }))
		pthread_cond_signal(&pool->work_arrived);
	pthread_mutex_unlock(&pool->lock);
}

void pool_end_hints(struct pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	pool->hints.count = pool->hints_taken = 0;
	while (pool->hints_running)
		waiting_for(&pool->job_finished, &pool->lock);
	pthread_mutex_unlock(&pool->lock);
	collect_exhaustion(pool);
}

void pool_free(struct pool *pool)
{
	if (!pool)
		return;
	pthread_mutex_lock(&pool->lock);
	pool->stopping = true;
	pthread_cond_broadcast(&pool->work_arrived);
	pthread_mutex_unlock(&pool->lock);
	for (unsigned i = 1; i < pool->threads; i++)
		pthread_join(pool->workers[i].thread, NULL);
	collect_exhaustion(pool);
	vec_free(&pool->hints);
	free(pool);
}
