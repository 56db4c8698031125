# faulty(rounds, depth) has tables that miss two words of its frame. One of three symbols says where
# it takes them. With a depth it calls itself first, so that this call's address is left in them.
	.macro	spin
1:	dec	%rdi
	jnz	1b
	.endm

	.text
	.globl	faulty
	.type	faulty, @function
faulty:
.Lfaulty:
	.cfi_startproc
	push	%rdi
	.cfi_adjust_cfa_offset 8
	.ifdef	in_prologue
	sub	$16, %rsp
	.endif
	test	%rsi, %rsi
	jz	2f
	.ifdef	in_prologue
	add	$16, %rsp
	.endif
	mov	$1, %edi
	xor	%esi, %esi
	call	.Lfaulty
	mov	(%rsp), %rdi
	.ifdef	in_prologue
	sub	$16, %rsp
	.endif
2:	.fill	100, 1, 0x90
	.ifndef	in_prologue
	sub	$16, %rsp
	.endif
	.ifdef	before_call
	call	helper
	.else
	spin
	.endif
	add	$16, %rsp
	pop	%rdi
	.cfi_adjust_cfa_offset -8
	ret
	.cfi_endproc
	.size	faulty, . - faulty

	.type	helper, @function
helper:	.cfi_startproc
	spin
	ret
	.cfi_endproc
	.size	helper, . - helper
	.section .note.GNU-stack, "", @progbits
