// Opens a live recording of a process on a thread that then exits, and prints how many milliseconds
// of CPU time it uses while it sleeps for half a second. The report of the recording follows.
// usage: orphaned_recording PID
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>
#include <unspool/live.h>

static struct unspool_recording *recording;

static void *open_recording(void *pid)
{
	struct unspool_live_opts options = { sizeof options, .pids = pid, .events = "cpu-clock:u",
					     .flags = UNSPOOL_LIVE_FRAME_POINTERS };
	return unspool_open_live(&options, NULL, &recording);
}

int main(int argc, char **argv)
{
	pthread_t thread;
	void *error;
	if (argc != 2 || pthread_create(&thread, NULL, open_recording, argv[1]) ||
	    pthread_join(thread, &error) || error)
		return 1;
	clock_t start = clock();
	usleep(500000);
	printf("%ld\n", (long)((clock() - start) / (CLOCKS_PER_SEC / 1000)));
	unspool_stop(recording);
	struct unspool_report_opts report = { sizeof report };
	error = unspool_report(recording, &report, stdout);
	unspool_close(recording);
	return error != NULL;
}
