// What the name of a function of Linux tells of the stack that it is in.
#pragma once

#include "machine/module/module.h"

enum kernel_role {
	KERNEL_OTHER,
	KERNEL_SCHEDULING, // It takes its thread off the CPU, whatever the reason.
	KERNEL_WAKING,	   // It wakes a thread, whatever the reason.
	KERNEL_INTERRUPT,  // An interrupt enters the kernel here.
	KERNEL_ENTRY,	   // It is on the way to or from a system call or a fault.
};

enum kernel_role kernel_role_of(const char *function);
enum kernel_role kernel_role_of_frame(struct module *module, const struct frame *frame);
// The system call that the function carries out, or NULL.
const char *kernel_syscall_of(const char *function);
// Whether the function is where system calls enter the kernel.
bool kernel_enters_syscall(const char *function);
