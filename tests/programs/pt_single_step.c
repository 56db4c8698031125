// Runs a program one instruction at a time, and writes down what ran. This is the truth that
// decoded traces are compared with.
//
//	pt_single_step OUTPUT VDSO_COPY from-start|from-trap PROGRAM [ARGUMENT]...
//
// Lines are "I ADDRESS SP", "signal ADDRESS" before a handler, and "map LINE" from /proc/PID/maps.
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

static void copy_vdso(pid_t pid, const char *line, const char *path)
{
	static char bytes[1 << 16];
	char name[64], *rest;
	unsigned long start = strtoul(line, &rest, 16), size = strtoul(rest + 1, NULL, 16) - start;
	snprintf(name, sizeof name, "/proc/%d/mem", pid);
	int memory = open(name, O_RDONLY), copy = open(path, O_WRONLY | O_CREAT, 0644);
	if (size > sizeof bytes || pread(memory, bytes, size, (off_t)start) < 0 ||
	    write(copy, bytes, size) < 0)
		err(1, "the vDSO");
}

static void write_maps(FILE *out, pid_t pid, const char *vdso_path)
{
	char line[4200];
	snprintf(line, sizeof line, "/proc/%d/maps", pid);
	FILE *maps = fopen(line, "r");
	while (maps && fgets(line, sizeof line, maps)) {
		fprintf(out, "map %s", line);
		if (strstr(line, "[vdso]"))
			copy_vdso(pid, line, vdso_path);
	}
	if (maps)
		fclose(maps);
}

static int resume(pid_t pid, enum __ptrace_request how, long signal)
{
	int status;
	if (ptrace(how, pid, 0, signal) != 0 || waitpid(pid, &status, 0) != pid)
		err(1, "ptrace");
	return status;
}

static void step_to_exit(FILE *out, pid_t pid)
{
	struct user_regs_struct registers;
	for (int signal = 0;;) {
		ptrace(PTRACE_GETREGS, pid, 0, &registers);
		int status = resume(pid, PTRACE_SINGLESTEP, signal);
		if (signal) // that step only entered the handler
			fprintf(out, "signal %llx\n", registers.rip);
		else if (WSTOPSIG(status) == SIGTRAP)
			fprintf(out, "I %llx %llx\n", registers.rip, registers.rsp);
		if (!WIFSTOPPED(status) || status >> 16 == PTRACE_EVENT_EXIT)
			return;
		signal = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
	}
}

int main(int count, char **words)
{
	FILE *out = count > 4 ? fopen(words[1], "we") : NULL;
	if (!out)
		errx(2, "wrong usage");
	// Taking turns on one CPU is much faster than waking each other on two.
	cpu_set_t cpus;
	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof cpus, &cpus);
	pid_t pid = fork();
	if (!pid) {
		if (ptrace(PTRACE_TRACEME, 0, 0, 0) == 0)
			execve(words[4], words + 4, (char *[]){ NULL });
		_exit(1);
	}
	int status;
	if (waitpid(pid, &status, 0) != pid || !WIFSTOPPED(status))
		errx(77, "ptrace is not allowed");
	ptrace(PTRACE_SETOPTIONS, pid, 0, PTRACE_O_TRACEEXIT | PTRACE_O_EXITKILL);
	if (strcmp(words[3], "from-trap") == 0)
		resume(pid, PTRACE_CONT, 0);
	step_to_exit(out, pid);
	write_maps(out, pid, words[2]);
	resume(pid, PTRACE_CONT, 0);
	return fclose(out) != 0;
}
