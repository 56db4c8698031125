#include <errno.h>
#include <unistd.h>

#include "record/waits/sampler.h"

void wait_timer_stop(struct wait_timer *timer)
{
	for (size_t i = 0; i < TIMING_PROGRAMS; i++) {
		file_close(&timer->links[i]);
		timer->links[i] = -1;
	}
	file_close(&timer->look);
	file_close(&timer->last_look);
	timer->look = timer->last_look = -1;
}

#if HAVE_BPF

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "record/perf/sampler.h"

#define PREFIX "wait_"
#define RETURN_BY_TRACEPOINT "wait_return"
#define RETURN_BY_PROBE "wait_return_probe"

static void close_object(struct bpf_object **object)
{
	bpf_object__close(*object);
}

static int program_in(const struct bpf_object *object, const char *name)
{
	return bpf_program__fd(bpf_object__find_program_by_name(object, name));
}

// Chooses our programs, and has them use the maps of those that are loaded already.
static bool prepare(struct bpf_object *object, const struct loaded_program *loaded,
		    const struct program_settings *settings, const char *unused)
{
	struct bpf_program *program;
	bpf_object__for_each_program(program, object)
	{
		const char *name = bpf_program__name(program);
		bpf_program__set_autoload(program,
					  starts_with(name, PREFIX) && !same_string(name, unused));
	}
	return !bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata"),
					   settings, sizeof *settings) &&
	       !bpf_map__reuse_fd(bpf_object__find_map_by_name(object, "samples"),
				  loaded->samples) &&
	       !bpf_map__reuse_fd(bpf_object__find_map_by_name(object, "processes"),
				  loaded->processes) &&
	       !bpf_map__reuse_fd(bpf_object__find_map_by_name(object, "pythons"),
				  loaded->pythons) &&
	       program_size_python_maps(object, settings);
}

static bool attach_look(const struct bpf_object *object, const char *name, int *link)
{
	return (*link = bpf_link_create(program_in(object, name), 0, BPF_TRACE_ITER, NULL)) >= 0;
}

static bool attach_tracepoint(const struct bpf_object *object, const char *name, int *link)
{
	return (*link = bpf_raw_tracepoint_open(NULL, program_in(object, name))) >= 0;
}

// The event is of one CPU, but its program runs on all. GCC gives the function a suffix.
static bool attach_probe(const struct bpf_object *object, int *link)
{
	static const char *const functions[] = { "finish_task_switch",
						 "finish_task_switch.isra.0" };
	struct perf_event_attr attr = { .size = sizeof attr };
	FILE *type = fopen("/sys/bus/event_source/devices/kprobe/type", "re");
	bool has_probes = type && fscanf(type, "%u", &attr.type) == 1;
	if (type)
		fclose(type);
	for (size_t i = 0; has_probes && *link < 0 && i < ARRAY_SIZE(functions); i++) {
		attr.config1 = (uintptr_t)functions[i];
		*link = event_open(&attr, -1, sched_getcpu());
	}
	return *link >= 0 &&
	       ioctl(*link, PERF_EVENT_IOC_SET_BPF, program_in(object, RETURN_BY_PROBE)) == 0;
}

static bool load(struct wait_timer *timer, const struct loaded_program *loaded,
		 const struct program_settings *settings)
{
	// No wait may start before the programs that end it are there.
	static const char *const names[TIMING_PROGRAMS] = {
		RETURN_BY_TRACEPOINT, "wait_exit", "wait_wake",
		"wait_switch",	      "wait_exec", "wait_new_thread"
	};
	bool needs_probe = libbpf_find_vmlinux_btf_id("sched_exit_tp", BPF_TRACE_RAW_TP) < 0;
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "unspool");
	CLEANUP(close_object)
	struct bpf_object *object =
		bpf_object__open_mem(program_object.at, program_object.size, &options);
	if (!object ||
	    !prepare(object, loaded, settings,
		     needs_probe ? RETURN_BY_TRACEPOINT : RETURN_BY_PROBE) ||
	    bpf_object__load(object) || (needs_probe && !attach_probe(object, timer->links)))
		return false;
	for (size_t i = needs_probe; i < TIMING_PROGRAMS; i++)
		if (!attach_tracepoint(object, names[i], &timer->links[i]))
			return false;
	return attach_look(object, "wait_look_now", &timer->look) &&
	       attach_look(object, "wait_look_last", &timer->last_look);
}

bool wait_timer_start(struct wait_timer *timer, const struct loaded_program *program,
		      const struct program_settings *settings)
{
	libbpf_print_fn_t print = libbpf_set_print(NULL);
	if (getenv("UNSPOOL_BPF_LOG"))
		libbpf_set_print(print);
	bool is_loaded = load(timer, program, settings);
	libbpf_set_print(print);
	return is_loaded;
}

bool wait_timer_look(const struct wait_timer *timer, bool is_last, struct waiting_threads *threads)
{
	CLEANUP(file_close) int fd = bpf_iter_create(is_last ? timer->last_look : timer->look);
	for (size_t filled = 0; fd >= 0;) {
		if (!filled && !vec_reserve(threads, 1))
			return false;
		ssize_t size = read(fd, (uint8_t *)(threads->at + threads->count) + filled,
				    sizeof *threads->at - filled);
		if (size == 0 || (size < 0 && errno != EAGAIN))
			break;
		filled = (filled + MAX(size, 0)) % sizeof *threads->at;
		threads->count += size > 0 && !filled;
	}
	return true;
}

#else

bool wait_timer_start(struct wait_timer *timer, const struct loaded_program *program,
		      const struct program_settings *settings)
{
	(void)timer, (void)program, (void)settings;
	return false;
}

bool wait_timer_look(const struct wait_timer *timer, bool is_last, struct waiting_threads *threads)
{
	(void)timer, (void)is_last, (void)threads;
	return true;
}

#endif
