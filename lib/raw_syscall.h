/* SPDX-License-Identifier: MIT */
/*
 * System calls for code that runs behind a program's back. Unlike libc's, these leave errno
 * alone, are not cancellation points and cannot be interposed. Failures are negative errnos.
 */
#ifndef ANYCALL_LIB_RAW_SYSCALL_H
#define ANYCALL_LIB_RAW_SYSCALL_H

#include <sys/syscall.h>

static inline long raw_syscall6(long number, long a, long b, long c, long d, long e, long f)
{
	register long r10 __asm__("r10") = d;
	register long r8 __asm__("r8") = e;
	register long r9 __asm__("r9") = f;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
}

#define RAW_SYSCALL_PADDED(number, a, b, c, d, e, f, ...) \
	raw_syscall6(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define raw_syscall(...) RAW_SYSCALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

#endif /* ANYCALL_LIB_RAW_SYSCALL_H */
