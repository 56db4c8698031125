// Asking the sideband, from any thread.
#include "base/sorted.h"
#include "pt/sideband/sideband.h"

// How many execs a trace's time may be off by.
#define MAX_EXECS_APART 8
// Threads with one tid that are looked through for a time.
#define MAX_NAMESAKES 4096

const struct cpu_turns *sideband_cpu(const struct sideband *sideband, int32_t cpu)
{
	table_for_each_match(index, &sideband->cpu_table, hash_u64(cpu))
		if (sideband->cpus.at[index].cpu == cpu && sideband->cpus.at[index].turns.count)
			return &sideband->cpus.at[index];
	return NULL;
}

struct traced_thread *sideband_find_thread(const struct sideband *sideband, int32_t tid)
{
	table_for_each_match(index, &sideband->latest_table, hash_u64(tid))
		if (sideband->latest.at[index]->tid == tid)
			return sideband->latest.at[index];
	return NULL;
}

// The first turn and the first version count from time 0.

size_t turn_at(const struct cpu_turns *cpu, uint64_t time)
{
	return vec_count_up_to(&cpu->turns, time) - 1;
}

size_t program_version_at(const struct program *program, uint64_t time)
{
	return vec_count_up_to(&program->versions, time) - 1;
}

static const struct mapping *code_in(const struct program *program, size_t version,
				     uint64_t address)
{
	const struct mapping *mapping = space_find(program->versions.at[version].space, address);
	return mapping && !mapping->is_data ? mapping : NULL;
}

const struct mapping *program_find(const struct program *program, size_t version, uint64_t address)
{
	const struct mapping *found = code_in(program, version, address);
	if (found)
		return found;
	// Linux records no unmapping, so once an address has code, it has some in later versions.
	for (size_t low = version + 1, high = program->versions.count; low < high;) {
		size_t middle = low + (high - low) / 2;
		const struct mapping *mapping = code_in(program, middle, address);
		if (mapping) {
			found = mapping;
			high = middle;
		} else {
			low = middle + 1;
		}
	}
	return found;
}

static bool ever_has(const struct traced_thread *thread, uint64_t time, uint64_t address)
{
	return program_find(thread->program, program_version_at(thread->program, time), address);
}

const struct traced_thread *thread_running(const struct traced_thread *thread, uint64_t time,
					   uint64_t address)
{
	for (int i = 0; i < MAX_NAMESAKES && thread->earlier && thread->since > time; i++)
		thread = thread->earlier;
	for (int i = 0; i < MAX_NAMESAKES && thread->later && thread->later->since <= time; i++)
		thread = thread->later;
	if ((!thread->earlier && !thread->later) || is_kernel_address(address))
		return thread;
	const struct traced_thread *other = thread;
	for (int i = 0; i < MAX_EXECS_APART && other; i++) {
		if (ever_has(other, time, address))
			return other;
		other = time == TIME_UNKNOWN ? other->earlier : other->later;
	}
	return thread;
}

const struct traced_thread *sideband_cr3_owner(const struct sideband *sideband, uint64_t cr3,
					       uint64_t ticks)
{
	const struct cr3_owner *owners = sideband->owners.at;
	size_t low = cr3 ? vec_count_up_to(&sideband->owners, cr3 - 1) : 0;
	size_t end = vec_count_up_to(&sideband->owners, cr3);
	if (!ticks && end - low > 1)
		return NULL;
	for (size_t high = end; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (owners[middle].until > ticks)
			high = middle;
		else
			low = middle + 1;
	}
	return low < end ? owners[low].thread : NULL;
}

static size_t patched_below(const struct sideband *sideband, uint64_t address)
{
	return address ? vec_count_up_to(&sideband->patched, address - 1) : 0;
}

uint64_t sideband_next_patched(const struct sideband *sideband, uint64_t address)
{
	size_t next = patched_below(sideband, address);
	return next < sideband->patched.count ? sideband->patched.at[next].address : UINT64_MAX;
}

int sideband_patched_byte(const struct sideband *sideband, uint32_t generation, uint64_t address)
{
	const struct patched_byte *bytes = sideband->patched.at;
	size_t first = patched_below(sideband, address);
	size_t end = vec_count_up_to(&sideband->patched, address), next = first;
	for (size_t high = end; next < high;) {
		size_t middle = next + (high - next) / 2;
		if (bytes[middle].patch >= generation)
			high = middle;
		else
			next = middle + 1;
	}
	if (next > first) {
		const struct code_patch *patch = &sideband->patches.at[bytes[next - 1].patch];
		if (address - patch->address < patch->after.size)
			return patch->after.at[address - patch->address];
	}
	if (next == end)
		return -1;
	// New code has no bytes from before, and a trace's time may lag.
	const struct code_patch *patch = &sideband->patches.at[bytes[next].patch];
	uint64_t into = address - patch->address;
	return into < patch->before.size ? patch->before.at[into] : patch->after.at[into];
}
