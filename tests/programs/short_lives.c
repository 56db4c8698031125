// Spends as long in many short threads or processes as in one long function.
// usage: short_lives threads|processes
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define LIVES 500
#define SECONDS_EACH 0.0006

static double used(void)
{
	struct timespec time;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

__attribute__((always_inline)) static inline void spin(double seconds)
{
	for (double end = used() + seconds; used() < end;)
		for (volatile int i = 0; i < 20000; i++)
			continue;
}

__attribute__((noinline)) static void *short_work(void *unused)
{
	spin(SECONDS_EACH);
	return unused;
}

__attribute__((noinline)) static void long_work(void)
{
	spin(LIVES * SECONDS_EACH);
}

static int run_thread(void)
{
	pthread_t thread;
	return pthread_create(&thread, NULL, short_work, NULL) || pthread_join(thread, NULL);
}

static int run_process(void)
{
	pid_t child = fork();
	if (child == 0)
		_exit(short_work(NULL) != NULL);
	return child < 0 || waitpid(child, NULL, 0) != child;
}

int main(int argc, char **argv)
{
	for (int i = 0; i < LIVES; i++)
		if (argc > 1 && strcmp(argv[1], "processes") == 0 ? run_process() : run_thread())
			return 1;
	long_work();
}
