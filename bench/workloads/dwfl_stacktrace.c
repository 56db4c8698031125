// What eu-stacktrace does for each stack dump of one running x86-64 process, through the library
// that it uses. It writes the addresses of each stack, and a zero after them.
// usage: dwfl_stacktrace PID CAPTURE
#if __has_include(<elfutils/libdwfl_stacktrace.h>)
#include <elfutils/libdwfl_stacktrace.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STACK_USER 18
#define REGISTERS 17

// Of the registers, in the order that a frame has them.
static const int dwarf_numbers[REGISTERS] = { 0, 3, 2,	1,  4,	5,  6,	7, 16,
					      8, 9, 10, 11, 12, 13, 14, 15 };

static int write_frame(Dwfl_Frame *frame, void *context)
{
	Dwarf_Addr pc;
	(void)context;
	if (!dwfl_frame_pc(frame, &pc, NULL))
		return DWARF_CB_ABORT;
	fwrite_unlocked(&pc, sizeof pc, 1, stdout);
	return DWARF_CB_OK;
}

static int find_no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
			      const char *file, const char *link, GElf_Word checksum, char **found)
{
	(void)module, (void)data, (void)name, (void)base;
	(void)file, (void)link, (void)checksum, (void)found;
	return -1;
}

int main(int argc, char **argv)
{
	static const Dwfl_Callbacks callbacks = { dwflst_tracker_linux_proc_find_elf,
						  find_no_debug_file };
	static uint64_t frame[8192];
	FILE *in = argc == 3 ? fopen(argv[2], "r") : NULL;
	if (!in || fread(frame, 256, 1, in) != 1)
		return 1;
	pid_t pid = (pid_t)strtol(argv[1], NULL, 10);
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(open("/proc/self/exe", O_RDONLY), ELF_C_READ_MMAP, NULL);
	Dwfl *dwfl = dwflst_tracker_dwfl_begin(dwflst_tracker_begin(&callbacks));
	if (dwfl_linux_proc_report(dwfl, pid) || dwfl_report_end(dwfl, NULL, NULL))
		return 1;
	while (fread(frame, 24, 1, in) == 1) {
		size_t size = frame[0] & 0xffff;
		if (size > 24 && fread(frame + 3, size - 24, 1, in) != 1)
			return 1;
		if ((frame[2] & 0xff) != STACK_USER)
			continue;
		// The call that takes perf's own mask crashes in elfutils 0.194.
		dwflst_sample_getframes(dwfl, elf, pid, pid, frame + 5, frame[3],
					frame + 6 + frame[3] / 8, REGISTERS, dwarf_numbers,
					REGISTERS, write_frame, NULL);
		fwrite_unlocked(&(uint64_t){ 0 }, sizeof(uint64_t), 1, stdout);
	}
	return 0;
}
#endif
