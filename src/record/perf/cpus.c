// Which CPUs there are. Events that follow a thread can be opened for a CPU that is offline, and
// start when the thread gets there. Events that watch a whole CPU cannot, and they end for good
// when it goes offline, so they are opened whenever it is seen to come online.
#include <unistd.h>

#include "record/perf/sampler.h"

// The list is like "0-3,8".
static bool read_cpu_list(const char *name, struct id_list *cpus)
{
	CLEANUP(text_free) struct text list = { 0 };
	AUTO_FREE char *path = memory_format("/sys/devices/system/cpu/%s", name);
	if (!path || file_read(path, &list) != 0)
		return false;
	for (char *at = (char *)text_string(&list); at && *at >= '0' && *at <= '9';
	     at += *at == ',') {
		long first = strtol(at, &at, 10),
		     last = *at == '-' ? strtol(at + 1, &at, 10) : first;
		for (long cpu = first; cpu <= last; cpu++)
			if (!vec_push(cpus, (int32_t)cpu))
				return false;
	}
	return cpus->count;
}

static struct recorded_cpu *find_or_add(struct perf_sampler *perf, int32_t number)
{
	vec_for_each(cpu, &perf->cpus)
		if (cpu->number == number)
			return cpu;
	return vec_push(&perf->cpus, (struct recorded_cpu){ number }) ? vec_last(&perf->cpus)
								      : NULL;
}

// A virtual machine may name hundreds of CPUs as possible, which is too many to give buffers.
bool cpus_list(struct perf_sampler *perf)
{
	AUTO_VEC struct id_list online = { 0 }, present = { 0 };
	if (!read_cpu_list("online", &online))
		for (int32_t number = 0; number < sysconf(_SC_NPROCESSORS_ONLN); number++)
			if (!vec_push(&online, number))
				return false;
	vec_for_each(number, &online) {
		if (!vec_push(&perf->cpus, (struct recorded_cpu){ *number, .is_online = true }))
			return false;
	}
	read_cpu_list("present", &present);
	vec_for_each(number, &present)
		if (!find_or_add(perf, *number))
			return false;
	return perf->cpus.count;
}

static bool contains(const struct id_list *list, int32_t number)
{
	vec_for_each(each, list)
		if (*each == number)
			return true;
	return false;
}

bool cpus_follow(struct perf_sampler *perf)
{
	AUTO_VEC struct id_list online = { 0 };
	if (!read_cpu_list("online", &online))
		return true;
	vec_for_each(number, &online)
		if (!find_or_add(perf, *number))
			return false;
	bool watches_cpus = false;
	vec_for_each(attr, &perf->request->attrs)
		watches_cpus |= watches_whole_cpus(perf, attr);
	for (size_t i = 0; i < perf->cpus.count; i++) {
		struct recorded_cpu *cpu = &perf->cpus.at[i];
		bool was_online = cpu->is_online;
		cpu->is_online = contains(&online, cpu->number);
		if (!cpu->is_online || was_online || (cpu->is_watched && !watches_cpus))
			continue;
		bool has_rings = i < perf->rings.count / RINGS_PER_CPU;
		bool is_watched = watches_cpus && has_rings && attach_cpu(perf, i);
		drain_add_blind_spot(
			&perf->sampler.recorder->drain, "CPU %d %s", cpu->number,
			is_watched ? "came online, and its first moments were not sampled"
				   : "was added during the recording, and was not sampled");
	}
	return true;
}
