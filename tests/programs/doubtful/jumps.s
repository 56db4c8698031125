# Functions with no tables, where the code after a jump through a register has another frame. Their
# symbols are local, so that the linker can leave them out. See jumps.c.
	.macro	spin
1:	dec	%rdi
	jnz	1b
	.endm

	.text
# It has no frame while it spins. That of the code after the jump is as large as its caller's.
	.type	inner_leaves_by_register, @function
inner_leaves_by_register:
	test	%rdi, %rdi
	jz	2f
	lea	3f(%rip), %rax
	spin
	jmp	*%rax
1:	add	$16, %rsp
3:	ret
2:	sub	$16, %rsp
	jmp	1b
	.size	inner_leaves_by_register, . - inner_leaves_by_register

# It has a frame while it spins, and the code after the jump has none.
	.type	inner_ends_in_jump, @function
inner_ends_in_jump:
	sub	$16, %rsp
	lea	4f(%rip), %rax
	test	%rdi, %rdi
	jz	2f
	spin
	jmp	*%rax
3:	ret
4:	nop
2:	add	$16, %rsp
	jmp	3b
	.size	inner_ends_in_jump, . - inner_ends_in_jump

# It calls a helper, and yet has no frame.
	.type	inner_calls_helper, @function
inner_calls_helper:
	call	2f
	ret
2:	spin
	ret
	.size	inner_calls_helper, . - inner_calls_helper

	.data
	.globl	leaves_by_register, ends_in_jump, calls_helper
calls_helper:
	.quad	inner_calls_helper
leaves_by_register:
	.quad	inner_leaves_by_register
ends_in_jump:
	.quad	inner_ends_in_jump
	.section .note.GNU-stack, "", @progbits
