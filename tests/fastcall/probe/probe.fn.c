// SPDX-License-Identifier: GPL-2.0
/*
 * Uses all that a function can: parameters, a region, three arguments, the stack and every
 * register. It is long, so that a removal or an NMI is likely to find it running.
 */
#include <fastcall_function.h>

FASTCALL_REGION(0, FASTCALL_SHARED_RO, __u64, calls);

FASTCALL long fastcall_main(const __u64 *params, __u64 a, __u64 b, __u64 c)
{
	__u64 stack[32], sum = 0;

#pragma GCC unroll 32
	for (int i = 0; i < 32; i++)
		stack[i] = a + i * b;

	/* At each PAUSE, QEMU turns to the other CPU and takes interrupts. */
	__asm__ volatile(".irp r, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r12, r13, r14, r15\n"
			 "lea fastcall_region0(%%rip), %%\\r\n"
			 "pause\n"
			 ".endr"
			 : "+m"(stack), "+m"(calls)
			 :
			 : "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "r8", "r9", "r12", "r13",
			   "r14", "r15");
	calls++;

#pragma GCC unroll 32
	for (int i = 0; i < 32; i++)
		sum += stack[i];
	return sum ^ c ^ params[7];
}
