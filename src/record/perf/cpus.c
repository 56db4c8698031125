// Which CPUs there are. Events that follow a thread can be opened for a CPU that is offline, and
// start when the thread gets there. Events that watch a whole CPU cannot, and they end for good
// when it goes offline, so they are opened whenever it is seen to come online.
#include <unistd.h>

#include "record/recorder.h"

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

static struct recorded_cpu *find_or_add(struct recorder *recorder, int32_t number)
{
	vec_for_each(cpu, &recorder->cpus)
		if (cpu->number == number)
			return cpu;
	return vec_push(&recorder->cpus, (struct recorded_cpu){ number })
		       ? vec_last(&recorder->cpus)
		       : NULL;
}

// A virtual machine may name hundreds of CPUs as possible, which is too many to give buffers.
bool cpus_list(struct recorder *recorder)
{
	AUTO_VEC struct id_list online = { 0 }, present = { 0 };
	if (!read_cpu_list("online", &online))
		for (int32_t number = 0; number < sysconf(_SC_NPROCESSORS_ONLN); number++)
			if (!vec_push(&online, number))
				return false;
	vec_for_each(number, &online) {
		if (!vec_push(&recorder->cpus, (struct recorded_cpu){ *number, .is_online = true }))
			return false;
	}
	read_cpu_list("present", &present);
	vec_for_each(number, &present)
		if (!find_or_add(recorder, *number))
			return false;
	return recorder->cpus.count;
}

static bool contains(const struct id_list *list, int32_t number)
{
	vec_for_each(each, list)
		if (*each == number)
			return true;
	return false;
}

bool cpus_follow(struct recorder *recorder)
{
	AUTO_VEC struct id_list online = { 0 };
	if (!read_cpu_list("online", &online))
		return true;
	vec_for_each(number, &online)
		if (!find_or_add(recorder, *number))
			return false;
	bool watches_cpus = recorder->request.flags & UNSPOOL_LIVE_ALL_CPUS;
	for (size_t i = 0; i < recorder->cpus.count; i++) {
		struct recorded_cpu *cpu = &recorder->cpus.at[i];
		bool was_online = cpu->is_online;
		cpu->is_online = contains(&online, cpu->number);
		if (!cpu->is_online || was_online || (cpu->is_watched && !watches_cpus))
			continue;
		bool has_rings = i < recorder->rings.count / RINGS_PER_CPU;
		bool is_watched = watches_cpus && has_rings && attach_cpu(recorder, i);
		if (!drain_add_note(&recorder->drain,
				    is_watched ? RECORD_LATE_CPU : RECORD_UNWATCHED_CPU,
				    cpu->number))
			return false;
	}
	return true;
}
