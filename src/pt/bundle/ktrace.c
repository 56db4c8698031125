// Zircon's kernel trace, for which process had which cr3 when, and for what the CPU was.
#include "pt/bundle/bundle.h"

#define MIN_RECORD_SIZE 16

// The event numbers in bits 8 to 19 of a tag.
enum {
	KTRACE_VERSION = 0x000,
	KTRACE_TICKS_PER_MS = 0x001,
	KTRACE_PROCESS_NAME = 0x022,
	KTRACE_PROCESS_EXIT = 0x122,
	KTRACE_IPT_START = 0x200,
	KTRACE_IPT_CPU_INFO = 0x201,
	KTRACE_IPT_PROCESS_CREATE = 0x203,
};

// A process with no cr3 is one that has only been named so far. NULL if memory ran out.
static struct zircon_process *process_of(struct bundle *bundle, int32_t pid, bool is_new)
{
	uint64_t hash = hash_u64(pid);
	table_for_each_match(index, &bundle->process_table, hash) {
		struct zircon_process *process = &bundle->processes.at[index];
		if (process->pid != pid)
			continue;
		if (!is_new || process->cr3 == CR3_UNKNOWN)
			return process;
		table_remove(&bundle->process_table, hash, index);
		break;
	}
	struct zircon_process fresh = { CR3_UNKNOWN, 0, UINT64_MAX, pid };
	return table_push(&bundle->process_table, hash, &bundle->processes, fresh) != NONE
		       ? vec_last(&bundle->processes)
		       : NULL;
}

static bool read_name(struct bundle *bundle, struct cursor c)
{
	struct zircon_process *process = process_of(bundle, (int32_t)take_u32(&c), false);
	cursor_skip(&c, 4);
	struct bytes name = { c.at, strnlen((const char *)c.at, c.left) };
	if (process && name.size)
		process->name = input_keep_string(bundle->input, name);
	return process;
}

static bool read_record(struct bundle *bundle, unsigned event, struct cursor c)
{
	if (event == KTRACE_PROCESS_NAME)
		return read_name(bundle, c);
	cursor_skip(&c, 4); // the thread
	uint64_t time = take_u64(&c), first = take_u64(&c), second = take_u64(&c);
	struct zircon_process *process;
	switch (c.failed ? KTRACE_VERSION : event) {
	case KTRACE_TICKS_PER_MS:
		trace_setup_set_rate(&bundle->setup, first);
		return true;
	case KTRACE_IPT_START:
		bundle->setup.nominal_ratio = first;
		bundle->kernel_cr3 = second;
		return true;
	case KTRACE_IPT_CPU_INFO:
		bundle->setup.cpu = (struct cpu_model){ first >> 32, second, second >> 32 };
		return true;
	case KTRACE_IPT_PROCESS_CREATE:
		if ((process = process_of(bundle, (int32_t)first, true))) {
			process->cr3 = second;
			process->created = time;
		}
		return process;
	case KTRACE_PROCESS_EXIT:
		if ((process = process_of(bundle, (int32_t)first, false)))
			process->exited = time;
		return process;
	default:
		return true;
	}
}

bool bundle_read_ktrace(struct bundle *bundle, const char *path, struct bytes bytes)
{
	for (struct cursor c = cursor_over(bytes, HOST_IS_BIG_ENDIAN); c.left;) {
		size_t offset = bytes.size - c.left;
		uint32_t tag = take_u32(&c), size = (tag & 0xf) * 8;
		if (!tag && !c.failed) // the unused rest of the kernel's buffer
			break;
		struct cursor body = take_cursor(&c, size - sizeof tag);
		if (size < MIN_RECORD_SIZE || c.failed) {
			input_damaged(bundle->input, path, offset,
				      "%s; only what comes before is used",
				      size < MIN_RECORD_SIZE ? "no ktrace record starts here"
							     : "a record is cut off");
			break;
		}
		if (!read_record(bundle, tag >> 8 & 0xfff, body))
			return false;
	}
	return true;
}
