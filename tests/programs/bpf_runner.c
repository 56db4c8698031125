// Loads the BPF programs `first` and `second` in turn, and has the kernel run each as a test.
// Neither is attached to anything. Prints "jited" if they were compiled.
// usage: bpf_runner [RUNS]
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LENGTH 2000

static int run(const char *name, unsigned runs)
{
	static struct bpf_insn code[LENGTH] = { { BPF_ALU64 | BPF_MOV | BPF_K } };
	for (int i = 1; i < LENGTH; i++)
		code[i] = (struct bpf_insn){ BPF_ALU64 | BPF_MUL | BPF_K, .imm = 77 };
	code[LENGTH - 1] = (struct bpf_insn){ BPF_JMP | BPF_EXIT };
	union bpf_attr load = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
				.insn_cnt = LENGTH,
				.insns = (uintptr_t)code,
				.license = (uintptr_t) "MIT" };
	snprintf(load.prog_name, sizeof load.prog_name, "%s", name);
	int fd = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load);

	struct bpf_prog_info info = { 0 };
	static union bpf_attr ask, test;
	ask.info = (typeof(ask.info)){ fd, sizeof info, (uintptr_t)&info };
	if (syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &ask, sizeof ask) == 0 && info.jited_prog_len)
		puts("jited");

	static char packet[64];
	test.test = (typeof(test.test)){ fd, .data_size_in = sizeof packet,
					 .data_in = (uintptr_t)packet, .repeat = runs };
	return syscall(SYS_bpf, BPF_PROG_TEST_RUN, &test, sizeof test) != 0 || close(fd) != 0;
}

int main(int argc, char **argv)
{
	unsigned runs = argc > 1 ? strtoul(argv[1], NULL, 10) : 50000;
	return run("first", runs) || run("second", runs);
}
