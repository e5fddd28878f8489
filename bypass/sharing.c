// SPDX-License-Identifier: MIT
/*
 * A task made with CLONE_VM reads its creator's remembered answers. The service's hooks see
 * every such task. Without a service, these wrappers see those that are made through libc, and
 * hold off remembering for as long as the task may exist.
 */
#include <linux/sched.h>
#include <sched.h>
#include <stdarg.h>
#include <stddef.h>
#include <unistd.h>

#include "state.h"

/* libc's own name for clone(), which we do not replace. */
int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...);

/* Our vfork(), under a name that cannot be interposed. */
pid_t own_vfork(void) __attribute__((visibility("hidden")));

bool sharing_is_watched(void)
{
	pid_t (*volatile in_use)(void) = vfork; /* NOLINT(bugprone-unsafe-functions): not called */

	return in_use == own_vfork;
}

static void hold(void)
{
	ADD(process.holds, 1);
	if (LOAD(process.mode) == MODE_LOCAL)
		ADD(frame.page.generation, BYPASS_GENERATION_STEP);
}

static enum sharing sharing_of(unsigned long flags)
{
	if (!(flags & CLONE_VM))
		return SHARING_NONE;
	return flags & CLONE_VFORK ? SHARING_UNTIL_RETURN : SHARING_FOR_EVER;
}

enum sharing begin_clone(long number, unsigned long first, unsigned long second)
{
	unsigned long flags = first;
	enum sharing sharing;

	if (number == SYS_vfork)
		flags = CLONE_VM | CLONE_VFORK;
	else if (number == SYS_clone3 && first && second >= CLONE_ARGS_SIZE_VER0)
		flags = ((const struct clone_args *)first)->flags;
	else if (number == SYS_clone3)
		flags = 0;
	sharing = sharing_of(flags);
	if (sharing != SHARING_NONE)
		hold();
	return sharing;
}

static void release(enum sharing sharing, bool failed)
{
	if (sharing == SHARING_UNTIL_RETURN || (sharing == SHARING_FOR_EVER && failed))
		ADD(process.holds, -1);
}

long finish_clone(long result, enum sharing sharing)
{
	release(sharing, result < 0);
	return libc_result(result);
}

EXPORT int clone(int (*function)(void *), void *stack, int flags, void *argument, ...)
{
	enum sharing sharing = begin_clone(SYS_clone, (unsigned int)flags, 0);
	void *parent_tid, *tls, *child_tid;
	va_list rest;
	int result;

	va_start(rest, argument);
	parent_tid = va_arg(rest, void *);
	tls = va_arg(rest, void *);
	child_tid = va_arg(rest, void *);
	va_end(rest);
	result = __clone(function, stack, flags, argument, parent_tid, tls, child_tid);
	release(sharing, result < 0);
	return result;
}

long libc_result(long result)
{
	if ((unsigned long)result < -4095UL)
		return result;
	errno = -result;
	return -1;
}
