# Functions whose unwind tables are wrong in ways that still lead somewhere. See tables.c.
	.macro	function name
	.globl	\name
	.type	\name, @function
\name:	.cfi_startproc
	.endm

	.macro	finish name
	.cfi_endproc
	.size	\name, . - \name
	.endm

	.macro	spin
1:	dec	%rdi
	jnz	1b
	.endm

	.text
function empty_tables
	sub	$16, %rsp
	spin
	add	$16, %rsp
	ret
finish empty_tables

function missed_room
	push	%rbx
	.cfi_adjust_cfa_offset 8
	sub	$16, %rsp
	spin
	add	$16, %rsp
	pop	%rbx
	.cfi_adjust_cfa_offset -8
	ret
finish missed_room

# The tables are not put back after the early return.
function zero_in_slot
	sub	$40, %rsp
	.cfi_adjust_cfa_offset 40
	test	%rdi, %rdi
	jnz	1f
	add	$40, %rsp
	.cfi_adjust_cfa_offset -24
	ret
1:	movq	$0, 8(%rsp)
	movq	$0, 16(%rsp)
	.cfi_adjust_cfa_offset -8
	call	outer
	add	$40, %rsp
	ret
finish zero_in_slot

function missed_call_frame
	sub	$24, %rsp
	.cfi_adjust_cfa_offset 8
	call	outer
	add	$24, %rsp
	.cfi_adjust_cfa_offset -8
	ret
finish missed_call_frame

# These tables are right, though the return address follows a call of another function.
function tail_caller
	lea	tail_called(%rip), %rax
	jmp	*%rax
finish tail_caller

function tail_called
	push	%rbx
	.cfi_adjust_cfa_offset 8
	spin
	pop	%rbx
	.cfi_adjust_cfa_offset -8
	ret
finish tail_called

# Small coroutine libraries give the first function a return address of zero.
function on_new_stack
	mov	%rdi, %rsp
	push	$0
	jmp	*%rsi
finish on_new_stack
	.section .note.GNU-stack, "", @progbits
