// Poisson sampling by bytes. Each thread counts down from an exponentially distributed number with
// mean R. An allocation of S bytes then has the chance 1 - exp(-S/R) to cross zero, and one that
// does stands for the inverse of that many, which makes every sum unbiased.
#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "preload.h"

#define LN_2 0.6931471805599453

__thread struct thread_state self;

// It is uniform above 0 and up to 1. The generator is SplitMix64.
static double random_fraction(void)
{
	uint64_t bits = self.random += UINT64_C(0x9e3779b97f4a7c15);
	bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
	return (double)(((bits ^ bits >> 31) >> 11) + 1) / (double)(UINT64_C(1) << 53);
}

// These two are series, since libm would be one more library in every program.

static double negative_log(double fraction)
{
	int halvings = 0;
	for (; fraction < 0.5; halvings++)
		fraction *= 2;
	double ratio = (1 - fraction) / (1 + fraction), power = ratio, sum = 0;
	for (int odd = 1; odd < 24; odd += 2) {
		sum += power / odd;
		power *= ratio * ratio;
	}
	return halvings * LN_2 + 2 * sum;
}

// This is 1 - exp(-x).
static double chance_of_sample(double x)
{
	int halvings = 0;
	for (; x > 1.0 / 256; halvings++)
		x /= 2;
	double chance = x * (1 - x / 2 * (1 - x / 3 * (1 - x / 4)));
	while (halvings--)
		chance *= 2 - chance;
	return chance;
}

static uint64_t round_at_random(double value)
{
	uint64_t whole = (uint64_t)value;
	return whole + (random_fraction() <= value - (double)whole);
}

static uint64_t draw_countdown(void)
{
	return (uint64_t)(negative_log(random_fraction()) * (double)ring->sampling_bytes) + 1;
}

// A thread comes here for its first allocation too, before it has a countdown.
static bool is_chosen(size_t size)
{
	if (ring->sampling_bytes == 1)
		return true;
	if (!self.random) {
		struct timespec now;
		clock_gettime(CLOCK_MONOTONIC, &now);
		self.random = (ring->token ^ hash_of_address(syscall(SYS_gettid))) + now.tv_nsec;
		self.countdown = draw_countdown();
		if (passes_unsampled(size))
			return false;
	}
	self.countdown = draw_countdown();
	return true;
}

static void report_free(void *block)
{
	uint64_t weight;
	if (!blocks_take((uintptr_t)block, &weight))
		return;
	if (self.pid != process.pid)
		tell_of_thread();
	struct heap_record *record = ring_reserve(HEAP_RECORD_FREE, 0);
	if (!record)
		return;
	record->address = (uintptr_t)block;
	record->weight = weight;
	ring_commit(record, 0);
}

static void report_allocation(void *block, size_t size, struct heap_caller caller)
{
	uint64_t weight = size, count = 1;
	if (ring->sampling_bytes > 1) {
		double chance = chance_of_sample((double)size / (double)ring->sampling_bytes);
		weight = round_at_random((double)size / chance);
		count = round_at_random(1 / chance);
	}
	tell_of_thread();
	tell_of_code(caller.ip);
	if (may_be_sampled(block)) // It may have been freed by a call that we do not see.
		report_free(block);
	if (!blocks_add((uintptr_t)block, weight))
		ring_give_up(HEAP_RING_NO_MEMORY);
	struct heap_record *record =
		ring_reserve(HEAP_RECORD_DUMPED, sizeof(struct heap_dump) + ring->stack_size);
	if (!record)
		return;
	record->address = (uintptr_t)block;
	record->weight = weight;
	record->count = count;
	ring_commit(record, take_stack(record, caller));
}

// Otherwise all children of one parent would sample the same calls.
static void forget_countdown(void)
{
	self.countdown = self.random = 0;
}

static void open_recording(void)
{
	if (!&__libc_stack_end)
		return;
	process_start();
	ring_open();
}

// Other libraries' constructors may allocate before ours has run. Returns false if it is too early.
static bool start(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	return ring || (environ && pthread_once(&once, open_recording) == 0);
}

__attribute__((constructor)) static void announce(void)
{
	int saved = errno;
	self.is_busy = true;
	bool is_bypassed = is_replaced("malloc");
	start();
	if (ring && __register_atfork)
		__register_atfork(NULL, NULL, forget_countdown, NULL);
	if (ring_lock()) {
		tell_of_thread();
		if (is_bypassed)
			ring_write_text(HEAP_RECORD_OWN_MALLOC, self.name);
		ring_unlock();
	}
	self.is_busy = false;
	errno = saved;
}

void *note_allocation(void *block, size_t size, struct heap_caller caller)
{
	if (self.is_busy)
		return block;
	int saved = errno;
	self.is_busy = true;
	self.slow_calls++;
	blocks_prefetch((uintptr_t)block);
	if (start() && !ring_is_open())
		self.countdown = UINT64_MAX;
	if (ring_is_open() && is_chosen(size) && block && ring_lock()) {
		report_allocation(block, size, caller);
		ring_unlock();
	}
	self.is_busy = false;
	errno = saved;
	return block;
}

void note_free(void *block)
{
	if (self.is_busy || !block)
		return;
	int saved = errno;
	self.is_busy = true;
	blocks_prefetch((uintptr_t)block);
	if (ring_lock()) {
		report_free(block);
		ring_unlock();
	}
	self.is_busy = false;
	errno = saved;
}

// Only the result tells whether the block was freed, and by then another thread may have its
// address. The lock keeps that thread's record behind ours.
void *resize_sampled(void *(*resize)(void *, size_t), void *block, size_t size)
{
	if (self.is_busy)
		return resize(block, size);
	self.is_busy = true;
	bool is_locked = ring_lock();
	void *resized = resize(block, size);
	int saved = errno;
	if (is_locked && (resized || !size))
		report_free(block);
	if (is_locked)
		ring_unlock();
	self.is_busy = false;
	errno = saved;
	return resized;
}
