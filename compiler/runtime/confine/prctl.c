// SPDX-License-Identifier: MIT
/* Each wrapper has its own file, so that the linker takes only those that the program needs. */
#include <sys/prctl.h>

#include "runtime.h"

int __real_prctl(int option, ...);

int __wrap_prctl(int option, long a, long b, long c, long d)
{
	if (option == PR_SET_SECCOMP)
		anycall_session_confine();
	return __real_prctl(option, a, b, c, d);
}
