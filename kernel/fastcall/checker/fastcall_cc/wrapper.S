/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The code around a checked body, which turns the dispatcher's convention into C's and back.
 * It is trusted rather than checked, and holds only what the body was seen to need.
 *
 * The dispatcher leaves the base of the fastcall space in rax and the slot number in rdi.
 * SYSRET needs rcx and r11 as SYSCALL set them. The body may use neither r10 nor r11.
 */
#define PARAMS_OFFSET	0x001000
#define PARAMS_SHIFT	6
#define STACKS_OFFSET	0x200000
#define STACK_SHIFT	9
#define CPUNODE_SEG	(15 * 8 + 3)
#define CPUNODE_MASK	0xfff

	.section .entry, "ax"
	endbr64
#if USES_PARAMS
	shl	$PARAMS_SHIFT, %edi
	lea	PARAMS_OFFSET(%rax, %rdi), %rdi
#endif
#if USES_STACK
	/* GS is the user's, but the limit of this segment is the CPU's number. */
	mov	$CPUNODE_SEG, %r8d
	lsl	%r8d, %r8d
	and	$CPUNODE_MASK, %r8d
	shl	$STACK_SHIFT, %r8d
	lea	(STACKS_OFFSET + (1 << STACK_SHIFT))(%rax, %r8), %rax
	xchg	%rax, %rsp
	push	%rax
#endif
#if USES_RCX
	xchg	%r10, %rcx
#endif

	.section .exit, "ax"
#if USES_RCX
	mov	%r10, %rcx
#endif
#if USES_STACK
	pop	%rsp
#endif
	/* Every other register that holds anything but the user's own value. */
	.irp	register, CLEARED
	.ifnb	\register
	xor	%\register, %\register
	.endif
	.endr
	sysretq
