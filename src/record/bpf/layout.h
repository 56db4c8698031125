// What the program in the kernel and the recorder agree on. Both compilers read this file.
#pragma once

#include "model/python_frames.h"

// Registers are laid out as ptrace has them, which is the same in every kernel.
#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
enum {
	REGISTER_SP = 31,
	REGISTER_PC,
	REGISTER_PSTATE,
	REGISTER_COUNT
};
#else
enum {
	REGISTER_PC = 16,
	REGISTER_CS,
	REGISTER_SP = 19,
	REGISTER_COUNT = 21
};
#endif

// A stack is copied in pieces that cross no page boundary, since a read fails as a whole.
#define PIECE_SIZE 4096
// This many hold 512 KiB of frames, and the thread-local variables that may lie above them.
#define MAX_PIECES 140
#define MAX_KERNEL_CHAIN 128
// With the ring's header of 8 bytes, this makes each record and each piece start a cache line.
#define PADDING_SIZE (64 - (8 + 208 + 8 * REGISTER_COUNT) % 64)

// The kernel gives out no higher process id than this.
#define MAX_PIDS (1 << 22)

// What is to be done with the samples of a process. Its children start with the same.
enum following {
	FOLLOW_NOT,
	FOLLOW_FROM_EXEC,
	FOLLOW_NOW,
};

// The map of processes has a byte for each id, and one of these for each key.
struct following_group {
	__u8 of[8];
};

// These are constants by the time that the kernel checks the program.
struct program_settings {
	__u64 wake_at;	      // The recorder is woken once this many bytes wait in the ring.
	__u32 max_stack_size; // A larger stack is left to the ordinary sample.
	__u32 pid_namespace;  // This is the inode of the recorder's, or 0 for the first one.
	__u32 is_selective;   // Only processes that are followed are sampled.
	__u32 reads_python;
};

// A value of the map of processes that run CPython.
struct python_process {
	struct python_layout layout;
	// An exec ends only after it has mapped the new program, by when the recorder may have put
	// in the value for that. So the end of an exec removes only a value that is known to be
	// older.
	__u64 has_run;
};

// A record of the ring.
struct stack_sample {
	__u64 time, event_id, period;
	__u64 ip; // This is where the CPU was, which may be in the kernel.
	__u32 pid, tid, cpu;
	__u32 stack_size;
	__u32 is_in_kernel;
	__s32 chain_size;  // This is in bytes, or is minus an errno value.
	__u64 python_size; // So many bytes of frames start in the piece after the stack's last.
	__u64 registers[REGISTER_COUNT]; // These are of the user side.
	__u8 is_unread[(MAX_PIECES + 7) & ~7];
	__u64 chain[MAX_KERNEL_CHAIN];
	__u8 padding[PADDING_SIZE];
	// The first piece has the stack from its pointer to the next boundary, and so may be short.
	__u8 pieces[][PIECE_SIZE];
};

static inline __attribute__((always_inline)) __u64 pieces_for(__u64 start, __u64 size)
{
	return (start % PIECE_SIZE + size + PIECE_SIZE - 1) / PIECE_SIZE;
}

_Static_assert((8 + sizeof(struct stack_sample)) % 64 == 0, "pieces are copied to whole lines");
