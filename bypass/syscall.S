/* SPDX-License-Identifier: MIT */
/*
 * syscall() and vfork(). A child may return from these on its parent's stack or on a new one,
 * so they keep nothing on the stack across the system call.
 */
#include <sys/syscall.h>

	.text
	.globl	syscall
	.type	syscall, @function
	.p2align 4
syscall:
	.cfi_startproc
	cmp	$SYS_clone, %edi
	je	make_task
	cmp	$SYS_vfork, %edi
	je	make_task
	cmp	$SYS_clone3, %edi
	je	make_task
	cmp	$SYS_prctl, %edi
	je	filtering_syscall
	cmp	$SYS_seccomp, %edi
	je	filtering_syscall
	mov	%rdi, %rax
	mov	%rsi, %rdi
	mov	%rdx, %rsi
	mov	%rcx, %rdx
	mov	%r8, %r10
	mov	%r9, %r8
	mov	8(%rsp), %r9
	syscall
	cmp	$-4095, %rax
	jae	1f
	ret
1:	mov	%rax, %rdi
	jmp	libc_result
	.cfi_endproc
	.size	syscall, . - syscall

	.globl	vfork, own_vfork
	.hidden	own_vfork
	.type	vfork, @function
vfork:
own_vfork:
	.cfi_startproc
	mov	$SYS_vfork, %edi
	jmp	make_task
	.cfi_endproc
	.size	vfork, . - vfork

/* Takes the arguments of syscall(). None of these calls has a sixth, so %r9 is free. */
	.type	make_task, @function
make_task:
	.cfi_startproc
	.irp	register, rdi, rsi, rdx, rcx, r8, r9, r9
	push	%\register
	.cfi_adjust_cfa_offset 8
	.endr
	movslq	%edi, %rdi
	call	begin_clone
	movd	%eax, %xmm0
	.irp	register, r8, r8, r10, rdx, rsi, rdi, rax
	pop	%\register
	.cfi_adjust_cfa_offset -8
	.endr
	/* The child of a vfork overwrites the return address before the parent can use it. */
	mov	(%rsp), %r9
	.cfi_register rip, r9
	syscall
	test	%rax, %rax
	jnz	1f
	ret
1:	mov	%r9, (%rsp)
	.cfi_offset rip, -8
	mov	%rax, %rdi
	movd	%xmm0, %esi
	jmp	finish_clone
	.cfi_endproc
	.size	make_task, . - make_task

	.section .note.GNU-stack, "", @progbits
