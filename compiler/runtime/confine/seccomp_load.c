// SPDX-License-Identifier: MIT
#include "runtime.h"

int __real_seccomp_load(void *filter);

int __wrap_seccomp_load(void *filter)
{
	anycall_session_confine();
	return __real_seccomp_load(filter);
}
