// Files are mapped, so one that shrinks under us raises SIGBUS. We go on with what there is.
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>

#include "cli/cli.h"

static atomic_flag has_shrunk = ATOMIC_FLAG_INIT;
static char first_path[PATH_MAX];

static void on_bus_error(int number, siginfo_t *info, void *context)
{
	(void)context;
	bool is_first = !atomic_flag_test_and_set(&has_shrunk);
	if (info->si_code == BUS_ADRERR &&
	    unspool_survive_bus_error(info->si_addr, first_path, is_first ? sizeof first_path : 0))
		return;
	signal(number, SIG_DFL);
	raise(number);
}

static void warn_of_shrinking(void)
{
	if (first_path[0])
		print_message("warning: %s shrank while it was read, so results may lack what was "
			      "cut off",
			      first_path);
}

void survive_shrinking_files(void)
{
	struct sigaction action = { .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO };
	sigaction(SIGBUS, &action, NULL);
	atexit(warn_of_shrinking);
}
