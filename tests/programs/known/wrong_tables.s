# A `leaf` whose unwind tables miss a push, as those of hand-written assembly sometimes do.
	.text
	.globl	leaf
	.type	leaf, @function
leaf:
	.cfi_startproc
	push	%rbx
	mov	$1, %ebx
	push	%rbx
	mov	$150000000, %ebx
1:	imul	%eax, %eax
	dec	%ebx
	jnz	1b
	pop	%rbx
	pop	%rbx
	ret
	.cfi_endproc
	.size	leaf, . - leaf
	.section .note.GNU-stack, "", @progbits
