#include "record/bpf/load.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"

#define RELEASE(major, minor, patch) ((major)*1000000L + (minor)*1000L + (patch))

static long parse_release(const char *text)
{
	unsigned parts[3] = { 0 };
	sscanf(text, "%3u.%3u.%3u", &parts[0], &parts[1], &parts[2]);
	return RELEASE(parts[0], parts[1], parts[2]);
}

// With CONFIG_HARDENED_USERCOPY, these kernels take a lock that the interrupted code may hold.
// Debian gives its kernels a release that ends in 0, and the true one in their version.
bool kernel_may_lock_up(const char *release, const char *version)
{
	const char *debian = strstr(version, " Debian ");
	long number = parse_release(debian ? debian + strlen(" Debian ") : release);
	return (number >= RELEASE(5, 19, 0) && number < RELEASE(6, 1, 36)) ||
	       (number >= RELEASE(6, 2, 0) && number < RELEASE(6, 3, 10));
}

void program_unload(struct loaded_program *loaded)
{
	file_close(&loaded->fork_link);
	file_close(&loaded->exec_link);
	file_close(&loaded->exit_link);
	file_close(&loaded->sample_program);
	file_close(&loaded->samples);
	file_close(&loaded->processes);
	file_close(&loaded->pythons);
}

#if HAVE_BPF

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

static void close_object(struct bpf_object **object)
{
	bpf_object__close(*object);
}

static int program_in(const struct bpf_object *object, const char *name)
{
	return bpf_program__fd(bpf_object__find_program_by_name(object, name));
}

// Makes a descriptor that outlives the object, which holds memory that we have no more use for.
static bool keep(int fd, int *kept)
{
	return (*kept = fcntl(fd, F_DUPFD_CLOEXEC, 0)) >= 0;
}

static bool attach(const char *tracepoint, int program, int *link)
{
	return (*link = bpf_raw_tracepoint_open(tracepoint, program)) >= 0;
}

bool program_size_python_maps(struct bpf_object *object, const struct program_settings *settings)
{
	int cpus = settings->reads_python ? libbpf_num_possible_cpus() : 1;
	return cpus > 0 && !bpf_map__set_max_entries(
				   bpf_object__find_map_by_name(object, "python_samples"), cpus);
}

// Returns 0 or an errno value.
static int load(struct loaded_program *loaded, const struct program_settings *settings,
		size_t ring_size)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "unspool");
	CLEANUP(close_object)
	struct bpf_object *object =
		bpf_object__open_mem(program_object.at, program_object.size, &options);
	if (!object)
		return errno;
	struct bpf_map *samples = bpf_object__find_map_by_name(object, "samples");
	struct bpf_map *processes = bpf_object__find_map_by_name(object, "processes");
	if (bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata"), settings,
				       sizeof *settings) ||
	    bpf_map__set_max_entries(samples, ring_size) ||
	    (!settings->is_selective && bpf_map__set_max_entries(processes, 1)) ||
	    !program_size_python_maps(object, settings) || bpf_object__load(object) ||
	    !keep(program_in(object, "unspool_sample"), &loaded->sample_program) ||
	    !keep(bpf_map__fd(samples), &loaded->samples) ||
	    !keep(bpf_map__fd(processes), &loaded->processes) ||
	    !keep(bpf_object__find_map_fd_by_name(object, "pythons"), &loaded->pythons))
		return errno;
	if ((settings->is_selective || settings->reads_python) &&
	    (!attach("sched_process_fork", program_in(object, "unspool_fork"),
		     &loaded->fork_link) ||
	     !attach("sched_process_exec", program_in(object, "unspool_exec"), &loaded->exec_link)))
		return errno;
	if (settings->reads_python &&
	    !attach("sched_process_exit", program_in(object, "unspool_exit"), &loaded->exit_link))
		return errno;
	return 0;
}

const char *program_load(struct loaded_program *loaded, const struct program_settings *settings,
			 size_t ring_size)
{
	struct utsname host;
	if (uname(&host) != 0 || kernel_may_lock_up(host.release, host.version))
		return "BPF can lock up this kernel, which Linux 6.1.36 and 6.3.10 mend";
	if (access("/sys/kernel/btf/vmlinux", R_OK) != 0)
		return "this kernel has no BTF";
	// By default libbpf prints to standard error, where the verifier's log would fill pages.
	libbpf_print_fn_t print = libbpf_set_print(NULL);
	if (getenv("UNSPOOL_BPF_LOG"))
		libbpf_set_print(print);
	int number = load(loaded, settings, ring_size);
	libbpf_set_print(print);
	if (number == EPERM)
		return "BPF takes root, or CAP_BPF and CAP_PERFMON";
	return number ? "the kernel refused the BPF program; UNSPOOL_BPF_LOG=1 shows why" : NULL;
}

void program_watch_python(const struct loaded_program *loaded, uint32_t pid,
			  const struct python_layout *layout)
{
	bpf_map_update_elem(loaded->pythons, &pid, &(struct python_process){ *layout }, BPF_ANY);
}

#else

void program_watch_python(const struct loaded_program *loaded, uint32_t pid,
			  const struct python_layout *layout)
{
	(void)loaded, (void)pid, (void)layout;
}

const char *program_load(struct loaded_program *loaded, const struct program_settings *settings,
			 size_t ring_size)
{
	(void)loaded, (void)settings, (void)ring_size;
	return "this unspool was built without BPF";
}

#endif
