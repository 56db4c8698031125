#include "symbolize/kernel_roles.h"

#include <fnmatch.h>

#include "base/limits.h"
#include "symbolize/symbolize.h"

// Each list is of a shell's patterns, and a compiler's suffix such as ".isra.0" may follow a name.
#define SYSCALL_ENTRIES                                                             \
	"entry_SYSCALL*|entry_SYSENTER*|do_syscall_64|do_fast_syscall_32|el0_svc*|" \
	"do_int80*|do_trap_ecall_u|amd64_syscall"

static const char *const roles[] = {
	[KERNEL_SCHEDULING] =
		"@(schedule|__schedule|__schedule_loop|schedule_tail|"
		"schedule_timeout*|schedule_hrtimeout*|schedule_preempt_disabled|"
		"schedule_rtlock|rt_mutex_schedule|io_schedule*|preempt_schedule*|"
		"*cond_resched*|context_switch|finish_task_switch|"
		"prepare_task_switch|__switch_to*|*irqentry_exit*|"
		"*exit_to_user_mode*|do_notify_resume|arm64_preempt_schedule_irq)?(.*)",
	[KERNEL_WAKING] = "@(try_to_wake_up|ttwu_*|wake_up_process|wake_up_state|wake_up_q|"
			  "__wake_up*|*wake_function|pollwake|ep_poll_callback|swake_up*|"
			  "complete|complete_all|signal_wake_up*)?(.*)",
	[KERNEL_INTERRUPT] = "@(asm_sysvec_*|asm_common_interrupt|asm_fred_entrypoint_kernel|"
			     "apic_timer_interrupt|el[01][ht]_64_irq|el[01]_irq|do_irq)?(.*)",
	[KERNEL_ENTRY] = "@(" SYSCALL_ENTRIES "|?(asm_)exc_page_fault|el0t_64_sync*)?(.*)",
};

enum kernel_role kernel_role_of(const char *function)
{
	for (size_t role = KERNEL_OTHER + 1; role < ARRAY_SIZE(roles); role++)
		if (fnmatch(roles[role], function, FNM_EXTMATCH) == 0)
			return role;
	return KERNEL_OTHER;
}

enum kernel_role kernel_role_of_frame(struct module *module, const struct frame *frame)
{
	struct source_frame sources[LIMIT_INLINE_DEPTH];
	struct symbolized symbolized = { .frames = sources };
	symbolize_frame(module, frame->offset, frame->flags, &symbolized);
	return symbolized.symbol.name ? kernel_role_of(symbolized.symbol.name) : KERNEL_OTHER;
}

bool kernel_enters_syscall(const char *function)
{
	return fnmatch("@(" SYSCALL_ENTRIES ")?(.*)", function, FNM_EXTMATCH) == 0;
}

// The function that is named for a call often jumps to a helper, and so is in no stack. A helper is
// listed only if every call that shares it leaves a frame of its own, or does the same.
const char *kernel_syscall_of(const char *function)
{
	static const char *const prefixes[] = {
		"__x64_sys_",	"__ia32_sys_", "__ia32_compat_sys_", "__arm64_sys_", "__riscv_sys_",
		"__s390x_sys_", "__se_sys_",   "__do_sys_",	     "ksys_",	     "__sys_",
		"sys_"
	};
	static const char *const helpers[][2] = {
		{ "ksys_mmap_pgoff", "mmap" },	     { "do_readv", "readv" },
		{ "do_writev", "writev" },	     { "do_sys_openat2", "openat" },
		{ "do_sched_yield", "sched_yield" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(helpers); i++)
		if (same_string(function, helpers[i][0]))
			return helpers[i][1];
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(function, prefixes[i]))
			return function + strlen(prefixes[i]);
	return NULL;
}
