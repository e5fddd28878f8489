// SPDX-License-Identifier: MIT
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "runtime.h"

long __real_syscall(long number, ...);

long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	/* A caller that passes an int leaves the upper half undefined. */
	int nr = (int)number, operation = (int)a;

	if ((nr == SYS_prctl && operation == PR_SET_SECCOMP) ||
	    (nr == SYS_seccomp &&
	     (operation == SECCOMP_SET_MODE_STRICT || operation == SECCOMP_SET_MODE_FILTER)))
		anycall_session_confine();
	return __real_syscall(number, a, b, c, d, e, f);
}
