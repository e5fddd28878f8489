// SPDX-License-Identifier: MIT
/*
 * Preloaded into the tools, to make rare things happen at a known point.
 *
 * FAULT_UNKNOWN_TYPE=C   entries whose name holds the character C lose their d_type
 * FAULT_TRIGGER=NAME     when a listing holds NAME, ...
 * FAULT_COMMAND=COMMAND  ... the shell runs COMMAND before the tool sees the listing
 * FAULT_READ_ERROR=NAME  a listing that holds NAME fails with EIO
 * FAULT_OLD_KERNEL=5.4   has neither openat2() nor close_range()
 * FAULT_OLD_KERNEL=6.12  refuses the flags of openat2() that came later
 *
 * Each fault that happens is noted in the file FAULT_LOG.
 */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <linux/openat2.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void note(const char *fault)
{
	const char *path = getenv("FAULT_LOG");
	FILE *log = path ? fopen(path, "ae") : NULL;

	if (!log)
		abort();
	fprintf(log, "%s\n", fault);
	fclose(log);
}

static int fail(const char *fault, int error)
{
	note(fault);
	errno = error;
	return -1;
}

static bool is_set_to(const char *variable, const char *value)
{
	const char *setting = getenv(variable);

	return setting && !strcmp(setting, value);
}

ssize_t getdents64(int fd, void *buffer, size_t length)
{
	ssize_t (*real)(int, void *, size_t) = dlsym(RTLD_NEXT, "getdents64");
	const char *unknown = getenv("FAULT_UNKNOWN_TYPE");
	ssize_t size = real(fd, buffer, length);
	struct dirent64 *entry;

	for (ssize_t position = 0; position < size; position += entry->d_reclen) {
		entry = (struct dirent64 *)((char *)buffer + position);
		if (unknown && strchr(entry->d_name, *unknown)) {
			entry->d_type = DT_UNKNOWN;
			note("unknown type");
		}
		if (is_set_to("FAULT_READ_ERROR", entry->d_name))
			return fail("read error", EIO);
		if (is_set_to("FAULT_TRIGGER", entry->d_name)) {
			unsetenv("FAULT_TRIGGER");
			note(system("eval \"$FAULT_COMMAND\"") ? "command failed" : "command");
		}
	}
	return size;
}

long syscall(long number, ...)
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	va_list list;
	long a[6];

	va_start(list, number);
	for (int i = 0; i < 6; i++)
		a[i] = va_arg(list, long);
	va_end(list);

	if (is_set_to("FAULT_OLD_KERNEL", "5.4") &&
	    (number == SYS_openat2 || number == SYS_close_range))
		return fail("old kernel", ENOSYS);
	if (is_set_to("FAULT_OLD_KERNEL", "6.12") && number == SYS_openat2 &&
	    ((const struct open_how *)a[2])->flags >> 32)
		return fail("old kernel", EINVAL);
	return real(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}
