#include "binary/kallsyms/kallsyms.h"
#include "record/waits/sampler.h"

// The file has the number of a system call and its arguments, or -1, and then the two registers.
static bool parse_registers(char *line, struct waiting_thread *thread)
{
	char *pc = strrchr(line, ' ');
	if (!pc)
		return false;
	*pc++ = '\0';
	const char *sp = strrchr(line, ' ');
	thread->registers[REGISTER_SP] = sp ? strtoull(sp, NULL, 16) : 0;
	thread->registers[REGISTER_PC] = strtoull(pc, NULL, 16);
	thread->record |= thread->registers[REGISTER_PC] ? 0 : RECORD_LACKS_USER_SIDE;
	return true;
}

enum proc_look proc_look_at_thread(int32_t pid, int32_t tid, struct waiting_thread *thread,
				   struct text *kernel_stack)
{
	CLEANUP(text_free) struct text text = { 0 };
	const char *line = read_thread_file(pid, tid, "stat", &text);
	const char *state = line ? strrchr(line, ')') : NULL;
	if (!state || !state[1] || !state[2] || !strchr("SDTtI", state[2]))
		return PROC_NOT_WAITING;
	*thread = (struct waiting_thread){ .pid = pid, .tid = tid };
	if (!read_thread_file(pid, tid, "stack", kernel_stack))
		kernel_stack->size = 0;
	char *call = read_thread_file(pid, tid, "syscall", &text);
	if (call && *call)
		return parse_registers(call, thread) ? PROC_WAITING : PROC_NOT_WAITING;
	thread->record = RECORD_LACKS_USER_SIDE;
	return read_thread_file(pid, tid, "stat", &text) ? PROC_DENIED : PROC_NOT_WAITING;
}

// The list is in order of address, so looking up a name goes through all of it.
static uint64_t address_of(struct kernel_names *known, const struct kallsyms *kallsyms,
			   const char *name)
{
	uint32_t number = strings_add(&known->names, name);
	if (number == known->addresses.count)
		(void)vec_push(&known->addresses, kallsyms_address_of(kallsyms, name));
	return number < known->addresses.count ? known->addresses.at[number] : 0;
}

// Each line is like "[<0>] do_nanosleep+0x6b/0x160".
void proc_parse_kernel_stack(struct kernel_names *known, const struct kallsyms *kallsyms,
			     char *text, struct waiting_thread *thread)
{
	size_t depth = 0;
	for (char *line; kallsyms && depth < MAX_KERNEL_CHAIN && (line = strsep(&text, "\n"));) {
		strsep(&line, " ");
		const char *name = strsep(&line, "+");
		uint64_t address = line ? address_of(known, kallsyms, name) : 0;
		if (address)
			thread->chain[depth++] = address + strtoull(line, NULL, 16);
	}
	thread->chain_size = depth * sizeof *thread->chain;
}
