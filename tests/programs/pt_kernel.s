# The outline of a kernel, for traces to enter. Nothing runs it: tests list its addresses themselves.
	.text
	.globl _text
_text:
	.macro function name
	.type \name, @function
\name:
	.endm
	.macro end name
	.size \name, . - \name
	.endm

	function entry_SYSCALL_64
	swapgs
	call do_syscall_64
	swapgs
	sysretq
	end entry_SYSCALL_64

	function do_syscall_64
	.byte 0x0f, 0x1f, 0x44, 0, 0	# a five-byte nop, to be patched
	ret
	end do_syscall_64

	function asm_timer
	call schedule
	iretq
	end asm_timer

	function schedule
	call __switch_to
	ret
	end schedule

	function __switch_to
	nop
	ret
	end __switch_to

	function probe
	ret
	end probe
	.globl _etext
_etext:
