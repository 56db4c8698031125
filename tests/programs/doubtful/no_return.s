# With no tables or symbols, `stays` reads on past its call into the next function. That would make
# the stale address on top of its stack its return address.
	.text
	.globl	main
	.type	main, @function
main:	sub	$8, %rsp
	call	.Lprepare
	call	.Lstays
	add	$8, %rsp
	ret
	.size	main, . - main

.Lprepare:
	sub	$16, %rsp
	call	.Lnext
	add	$16, %rsp
	ret
.Lstays:
	sub	$24, %rsp
	call	last
.Lnext:	xor	%eax, %eax
	ret
	.section .note.GNU-stack, "", @progbits
