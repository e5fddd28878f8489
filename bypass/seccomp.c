// SPDX-License-Identifier: MIT
/*
 * A seccomp filter may kill the process for any call that the program itself would not make,
 * and may change the answer of those that it does. No safe question reveals what a filter
 * allows. So under one, the library passes every call through and makes none of its own.
 */
#include <fcntl.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/prctl.h>

#include "state.h"

/* Some seconds, which is far longer than an enrolment can last. */
#define WAIT_CYCLES (1ULL << 33)

/* The digit after "Seccomp:", '0' on a kernel without seccomp, or a negative errno. */
static int read_mode(int fd)
{
	static const char label[] = "\nSeccomp:\t";
	/* Small, because this may be a signal handler's stack. */
	char text[512] = { 0 };
	size_t matched = 0;
	long size;

	for (long offset = 0; (size = raw_syscall(SYS_pread64, fd, text, sizeof(text), offset)) > 0;
	     offset += size) {
		for (long i = 0; i < size; i++) {
			if (!label[matched])
				return text[i];
			matched = text[i] == label[matched] ? matched + 1 : text[i] == '\n';
		}
	}
	return size ? size : '0';
}

/*
 * A filter may also have been inherited through exec. Asking prctl() about it could be fatal,
 * but it must allow these three calls, since the dynamic loader has just made them.
 */
int check_unfiltered(void)
{
	int fd, mode;

	if (LOAD(lineage.filters))
		return -EAGAIN;
	if (lineage.trusts_filter)
		return 0;
	fd = raw_syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return lineage.found_unfiltered ? 0 : -EAGAIN;
	mode = read_mode(fd);
	raw_syscall(SYS_close, fd);
	/* A signal handler may have installed one meanwhile. */
	if (mode < 0 || LOAD(lineage.filters))
		return -EAGAIN;
	if (mode != '0')
		return -EPERM;
	lineage.found_unfiltered = true;
	return 0;
}

/*
 * A filter can be forced on a thread that is enrolling. The wait is bounded because that
 * thread may be this one, interrupted by a signal.
 */
static void wait_for_enrolment(void)
{
	for (__u64 spent = 0; spent < WAIT_CYCLES && LOAD(process.enrolling); spent += 64)
		__builtin_ia32_pause();
}

static bool installs_filter(long number, long operation)
{
	if (number == SYS_prctl)
		return (int)operation == PR_SET_SECCOMP;
	return (int)operation == SECCOMP_SET_MODE_STRICT ||
	       (int)operation == SECCOMP_SET_MODE_FILTER;
}

long filtering_syscall(long number, long a, long b, long c, long d, long e)
{
	long result;

	if (!installs_filter((int)number, a))
		return libc_result(raw_syscall(number, a, b, c, d, e));
	ADD(lineage.filters, 1);
	wait_for_enrolment();
	/* Beforehand, since other threads and handlers are filtered before the call returns. */
	STORE(process.fast, false);
	result = raw_syscall(number, a, b, c, d, e);
	/*
	 * libseccomp probes the kernel with requests that are meant to fail. Answers then come from
	 * memory again, by the longer way: setting the flag would race with the next request.
	 */
	if (result < 0)
		ADD(lineage.filters, -1);
	else
		STORE(process.mode, MODE_OFF);
	return libc_result(result);
}

EXPORT int prctl(int option, ...)
{
	long arguments[4];
	va_list rest;

	va_start(rest, option);
	for (int i = 0; i < 4; i++)
		arguments[i] = va_arg(rest, long);
	va_end(rest);
	return filtering_syscall(SYS_prctl, option, arguments[0], arguments[1], arguments[2],
				 arguments[3]);
}
