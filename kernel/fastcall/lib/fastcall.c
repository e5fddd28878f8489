// SPDX-License-Identifier: MIT
#include <anycall/fastcall.h>

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "uapi.h"

#define STATUS "/sys/kernel/fastcall"
#define DIRECTORY "/dev/fastcall/"

struct fastcall {
	int fd;
	struct fastcall_registration registration;
	void *mappings[FASTCALL_REGIONS];
};

/* This never tries a call: a seccomp filter may kill a process for an unknown system call. */
const char *fastcall_unsupported(void)
{
	static _Thread_local char reason[256] = "not supported: fastcalls are ";
	char *status = reason + strlen("not supported: fastcalls are ");
	int fd = open(STATUS, O_RDONLY | O_CLOEXEC);
	ssize_t length;

	if (fd < 0 && errno == ENOENT && access("/sys/kernel", F_OK) == 0)
		return "not supported: this kernel lacks the fastcall patches: "
		       "try them with \"anycall-vm --kernel fastcall\"";
	length = fd < 0 ? -1 : read(fd, status, reason + sizeof(reason) - 1 - status);
	if (fd >= 0)
		close(fd);
	if (length <= 0)
		return "not supported: " STATUS " cannot be read: mount /sys";

	status[length] = '\0';
	status[strcspn(status, "\n")] = '\0';
	return strcmp(status, "enabled") == 0 ? NULL : reason;
}

int fastcall_open(const char *provider, struct fastcall **result)
{
	char path[sizeof(DIRECTORY) + NAME_MAX];
	struct fastcall *fastcall;
	int error;

	*result = NULL;
	if (provider[0] == '\0' || provider[0] == '.' || strchr(provider, '/'))
		return -EINVAL;
	if (snprintf(path, sizeof(path), DIRECTORY "%s", provider) >= (int)sizeof(path))
		return -ENAMETOOLONG;

	fastcall = calloc(1, sizeof(*fastcall));
	if (!fastcall)
		return -ENOMEM;
	fastcall->fd = open(path, O_RDWR | O_CLOEXEC);
	if (fastcall->fd >= 0 &&
	    ioctl(fastcall->fd, FASTCALL_IOC_REGISTER, &fastcall->registration) == 0) {
		*result = fastcall;
		return fastcall->registration.slot;
	}

	error = errno;
	if (fastcall->fd >= 0)
		close(fastcall->fd);
	free(fastcall);
	return error == ENOENT && fastcall_unsupported() ? -EOPNOTSUPP : -error;
}

int fastcall_map(struct fastcall *fastcall, unsigned int region, void **address, size_t *size)
{
	if (region >= FASTCALL_REGIONS || !fastcall->registration.regions[region].size)
		return -EINVAL;

	if (!fastcall->mappings[region]) {
		void *mapping = mmap(NULL, fastcall->registration.regions[region].size,
				     fastcall->registration.regions[region].prot, MAP_SHARED,
				     fastcall->fd, (off_t)region * FASTCALL_WINDOW_SIZE);

		if (mapping == MAP_FAILED)
			return -errno;
		fastcall->mappings[region] = mapping;
	}
	*address = fastcall->mappings[region];
	if (size)
		*size = fastcall->registration.regions[region].size;
	return 0;
}

void fastcall_close(struct fastcall *fastcall)
{
	bool inherited;

	if (!fastcall)
		return;

	/*
	 * close() alone would leave the fastcall in place while a child has the descriptor. Such
	 * a child has none of the mappings, and may have put others at their addresses.
	 */
	inherited = ioctl(fastcall->fd, FASTCALL_IOC_REMOVE) && errno == EPERM;
	for (unsigned int region = 0; region < FASTCALL_REGIONS && !inherited; region++)
		if (fastcall->mappings[region])
			munmap(fastcall->mappings[region],
			       fastcall->registration.regions[region].size);
	close(fastcall->fd);
	free(fastcall);
}

const char *fastcall_strerror(int error)
{
	const char *reason;

	switch (error) {
	case -EOPNOTSUPP:
		reason = fastcall_unsupported();
		return reason ? reason : "not supported by this provider";
	case -EINVAL:
	case -ENAMETOOLONG:
		return "not a provider's name: give the name of a file in " DIRECTORY;
	case -ENOENT:
		return "no such provider: load its module, or see " DIRECTORY " for the others";
	case -EACCES:
		return "permission denied: ask for read and write access to its file in " DIRECTORY;
	case -EPERM:
		return "refused, since a fastcall would bypass seccomp or a tracer: run without them";
	case -EBUSY:
		return "the device has as many users as it can take: try again later";
	case -ENOSPC:
		return "this process has 128 fastcalls already: close one";
	case -ENODEV:
		return "the provider's device is gone or has failed: see the kernel's log";
	default:
		return strerror(-error);
	}
}
