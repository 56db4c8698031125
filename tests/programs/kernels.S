// Frames in the styles of hand-written SIMD code, for a debugger to step through. Each kernel runs
// over a stack full of stale return addresses, so that a misread frame gives a wrong caller.
#define BEGIN(name) .p2align 4; .type name, @function; name:
#define END(name) .size name, . - name

	.text
	.globl run_kernels

#ifdef __x86_64__

// As in BLAS kernels, a callee-saved register has the old stack pointer.
BEGIN(in_saved_register)
	sub $24, %rsp
	mov %rbx, (%rsp)
	mov %rbp, 8(%rsp)
	mov %rsp, %rbx
	sub $200, %rsp
	and $-256, %rsp
	mov $2, %ebp
1:	mov %ah, %ch
	dec %ebp
	jnz 1b
	jz 2f
	.fill 20000, 1, 0xf8 // More than a search would read.
2:	mov %rbx, %rsp
	mov (%rsp), %rbx
	mov 8(%rsp), %rbp
	add $24, %rsp
	ret
END(in_saved_register)

// As in video codecs, the frame has it.
BEGIN(in_frame)
	push %rbp
	mov %rsp, %rax
	and $-64, %rsp
	sub $192, %rsp
	mov %rax, 128(%rsp)
	xor %eax, %eax
	xor %ebp, %ebp
	call helper
	.p2align 4
	inc %ebp
	mov 128(%rsp), %rsp
	pop %rbp
	ret
END(in_frame)

// Or a scratch register has it, which helpers keep.
BEGIN(in_scratch_register)
	push %rbp
	mov %rsp, %r11
	and $-32, %rsp
	sub $64, %rsp
	xor %ebp, %ebp
	call helper
	call borrowing_helper
	mov %r11, %rsp
	pop %rbp
	ret
END(in_scratch_register)

BEGIN(helper)
	inc %ecx
	ret
END(helper)

BEGIN(borrowing_helper)
	push %r11
	lea -64(%rsp), %r11
	call helper
	pop %r11
	ret
END(borrowing_helper)

// As in JPEG codecs, the frame pointer points to it.
BEGIN(behind_frame_pointer)
	push %rbp
	mov %rsp, %rax
	sub $8, %rsp
	and $-32, %rsp
	mov %rax, (%rsp)
	mov %rsp, %rbp
	lea -64(%rbp), %rsp
	push %rbx
	xor %eax, %eax
	pop %rbx
	mov %rbp, %rsp
	pop %rsp
	pop %rbp
	ret
END(behind_frame_pointer)

// As in generated elliptic-curve code, the frame has its own size.
BEGIN(size_in_frame)
	mov %rsp, %r11
	and $31, %r11
	add $96, %r11
	sub %r11, %rsp
	mov %r11, 32(%rsp)
	mov %rbp, 40(%rsp)
	xor %ebp, %ebp
	xor %r11d, %r11d
	mov 32(%rsp), %r11
	mov 40(%rsp), %rbp
	add %r11, %rsp
	ret
END(size_in_frame)

// As in AES-GCM, tables put the CFA in a scratch register across calls.
BEGIN(tables_use_scratch)
	.cfi_startproc
	lea (%rsp), %rax
	.cfi_def_cfa_register %rax
	push %rbp
	.cfi_offset %rbp, -16
	and $-128, %rsp
	xor %ebp, %ebp
	call outer_described_helper
	mov -8(%rax), %rbp
	.cfi_restore %rbp
	lea (%rax), %rsp
	.cfi_def_cfa_register %rsp
	ret
	.cfi_endproc
END(tables_use_scratch)

BEGIN(outer_described_helper)
	.cfi_startproc
	call described_helper
	ret
	.cfi_endproc
END(outer_described_helper)

BEGIN(described_helper)
	.cfi_startproc
	push %rax
	.cfi_adjust_cfa_offset 8
	lea -64(%rsp), %rax
	pop %rax
	.cfi_adjust_cfa_offset -8
	ret
	.cfi_endproc
END(described_helper)

// As in SHA-2, a loop moves the stack pointer, and tables go by a copy of the old one in the red zone.
BEGIN(tables_use_red_zone)
	.cfi_startproc
	mov %rsp, %rax
	.cfi_def_cfa_register %rax
	sub $64, %rsp
	and $-64, %rsp
	mov %rax, 24(%rsp)
	mov %rax, -8(%rsp)
	mov $3, %ecx
1:	sub $32, %rsp
	mov %rax, -8(%rsp)
	.cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8 // The CFA is [rsp - 8] + 8.
	xor %eax, %eax
	mov -8(%rsp), %rax
	.cfi_def_cfa %rax, 8
	dec %ecx
	jnz 1b
	mov 120(%rsp), %rsp
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc
END(tables_use_red_zone)

// Nothing tells how far these loops have moved it.
BEGIN(moving_loop)
	sub $24, %rsp
	mov $3, %ecx
1:	sub $16, %rsp
	dec %ecx
	jnz 1b
	add $72, %rsp
	ret
END(moving_loop)

// The first way out that a search meets goes to another stack, which here would skip a caller.
BEGIN(may_switch_stacks)
	lea 16(%rsp), %rdi
	or %rdi, %rdi
	jz 1f
	ret
1:	mov %rsp, (%rsi)
	mov %rdi, %rsp
	ret
END(may_switch_stacks)

BEGIN(litter)
	vpbroadcastq (%rsp), %ymm0
	.set below, 32
	.rept 16
	vmovdqu %ymm0, -below(%rsp)
	.set below, below + 32
	.endr
	ret
END(litter)

#define KERNELS in_saved_register, in_frame, in_scratch_register, behind_frame_pointer, \
	size_in_frame, tables_use_scratch, tables_use_red_zone, moving_loop, may_switch_stacks
#define STACK %rsp
#define FRAME %rbp
#define WORD 8

#else

BEGIN(in_frame)
	push %ebp
	mov %esp, %eax
	and $-32, %esp
	sub $96, %esp
	mov %eax, 64(%esp)
	xor %eax, %eax
	xor %ebp, %ebp
	mov 64(%esp), %esp
	pop %ebp
	ret
END(in_frame)

BEGIN(in_saved_register)
	push %esi
	mov %esp, %esi
	and $-32, %esp
	sub $64, %esp
	inc %eax
	mov %esi, %esp
	pop %esi
	ret
END(in_saved_register)

BEGIN(litter)
	vpbroadcastd (%esp), %ymm0
	.irp below, 32, 64, 96, 128, 160
	vmovdqu %ymm0, -\below(%esp)
	.endr
	ret
END(litter)

#define KERNELS in_frame, in_saved_register
#define STACK %esp
#define FRAME %ebp
#define WORD 4

#endif

// Its frame is found by the frame pointer, which each kernel's row thus has to recover.
BEGIN(run_kernels)
	.cfi_startproc
	push FRAME
	.cfi_adjust_cfa_offset WORD
	.cfi_offset FRAME, -2 * WORD
	mov STACK, FRAME
	.cfi_def_cfa_register FRAME
	.irp kernel, KERNELS
	call litter
	call \kernel
	.endr
	pop FRAME
	.cfi_def_cfa STACK, WORD
	ret
	.cfi_endproc
END(run_kernels)

	.section .note.GNU-stack, "", @progbits
