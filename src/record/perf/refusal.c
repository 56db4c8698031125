// Why the kernel would not open an event, and what to do about it.
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "record/perf/sampler.h"

// The highest perf_event_paranoid that allows each to a user without privileges.
#define PARANOIA_FOR_CPUS 0
#define PARANOIA_FOR_KERNEL 1
#define PARANOIA_FOR_USER 2

#define SECCOMP_FILTER_MODE 2

static struct unspool_error *too_paranoid(const char *what, long paranoia, int needed)
{
	return error_new(UNSPOOL_ERROR_SYSTEM,
			 "cannot record %s while kernel.perf_event_paranoid is %ld; run this with "
			 "sudo, or run `sudo sysctl kernel.perf_event_paranoid=%d`",
			 what, paranoia, needed);
}

static struct unspool_error *explain_denial(const struct perf_event_attr *attr, int32_t pid,
					    int number)
{
	long paranoia = kernel_setting("perf_event_paranoid", PARANOIA_FOR_USER);
	if (number == EPERM && pid == 0 &&
	    process_status(getpid(), "Seccomp") == SECCOMP_FILTER_MODE)
		return error_new(
			UNSPOOL_ERROR_SYSTEM,
			"cannot record: a seccomp filter forbids perf_event_open, as in a "
			"container; start the container with `--cap-add PERFMON`, or record "
			"from its host with -p");
	if (pid > 0)
		return error_new(UNSPOOL_ERROR_SYSTEM,
				 "cannot record process %" PRId32
				 ": it belongs to another user, or "
				 "may not be traced; run this as its user, or with sudo",
				 pid);
	if (pid == -1 && paranoia > PARANOIA_FOR_CPUS)
		return too_paranoid("all CPUs", paranoia, PARANOIA_FOR_CPUS);
	if (!attr->exclude_kernel && paranoia > PARANOIA_FOR_KERNEL)
		return too_paranoid("in the kernel, as --off-cpu, the scheduler's events, "
				    "tracepoints and :k need,",
				    paranoia, PARANOIA_FOR_KERNEL);
	if (paranoia > PARANOIA_FOR_USER)
		return too_paranoid("anything", paranoia, PARANOIA_FOR_USER);
	return error_new(
		UNSPOOL_ERROR_SYSTEM,
		"cannot record: kernel.perf_event_paranoid allows it, so a security module "
		"such as SELinux forbids perf_event_open; `sudo dmesg` should say which");
}

struct unspool_error *explain_refusal(struct perf_sampler *perf, const struct perf_event_attr *attr,
				      int32_t pid, int number)
{
	const char *name =
		request_tracepoint_name(perf->request, attr)
			?: perf_default_name(perf->reader->input,
					     &(struct perf_attr){ .type = attr->type,
								  .config = attr->config });
	if (number == EACCES || number == EPERM)
		return explain_denial(attr, pid, number);
	if (number == ESRCH)
		return error_new(UNSPOOL_ERROR_NOT_FOUND, "process %" PRId32 " has exited", pid);
	if (number == ENOSYS)
		return error_new(UNSPOOL_ERROR_UNSUPPORTED,
				 "cannot record: this kernel or sandbox has no perf_event_open; it "
				 "takes Linux with CONFIG_PERF_EVENTS");
	if (number == EMFILE)
		return error_new(UNSPOOL_ERROR_SYSTEM,
				 "cannot record: each event needs an open file for each thread and "
				 "CPU, and %zu were all we got; raise `ulimit -n`, or use -a",
				 perf->events.count);
	if (perf->request->cgroup && pid == -1 &&
	    (number == ENOENT || number == EBADF || number == EINVAL))
		return error_new(UNSPOOL_ERROR_UNSUPPORTED,
				 "cannot record %s: it is gone, or its hierarchy lacks the "
				 "controller perf_event",
				 perf->request->cgroup);
	if ((attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_RAW) &&
	    (number == ENOENT || number == EOPNOTSUPP || number == ENODEV))
		return error_new(UNSPOOL_ERROR_UNSUPPORTED,
				 "cannot record %s: this CPU has no counter that samples it, as is "
				 "usual in a virtual machine; use -e cpu-clock",
				 name);
	return error_system(number, "cannot record %s: perf_event_open", name);
}
