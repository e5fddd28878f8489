// SPDX-License-Identifier: MIT
#include <errno.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "usage.h"

int usage_plain(struct usage *usage, const int *fds)
{
	for (; usage->done < usage->count; usage->done++) {
		struct stat status;

		/* Some glibc versions turn fstat() into the slower fstatat(), which would be unfair. */
		if (syscall(SYS_fstat, fds[usage->done], &status))
			return -errno;
		usage->total += status.st_size;
	}
	return 0;
}
