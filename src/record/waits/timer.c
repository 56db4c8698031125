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

#define PREFIX "wait_"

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
		    const struct program_settings *settings)
{
	struct bpf_program *program;
	bpf_object__for_each_program(program, object)
		bpf_program__set_autoload(program, starts_with(bpf_program__name(program), PREFIX));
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

static bool load(struct wait_timer *timer, const struct loaded_program *loaded,
		 const struct program_settings *settings)
{
	// No wait may start before the programs that end it are there.
	static const char *const names[TIMING_PROGRAMS] = { "wait_exit", "wait_return", "wait_wake",
							    "wait_switch" };
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "unspool");
	CLEANUP(close_object)
	struct bpf_object *object =
		bpf_object__open_mem(program_object.at, program_object.size, &options);
	if (!object || !prepare(object, loaded, settings) || bpf_object__load(object))
		return false;
	for (size_t i = 0; i < TIMING_PROGRAMS; i++)
		if ((timer->links[i] =
			     bpf_raw_tracepoint_open(NULL, program_in(object, names[i]))) < 0)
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
