// SPDX-License-Identifier: MIT
#include "burst.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

void burst_getpid_plain(struct burst *burst)
{
	for (; burst->left; burst->left--)
		burst->sum += getpid();
}

void burst_fstatat_plain(struct burst *burst)
{
	for (; burst->left; burst->left--)
		if (fstatat(burst->directory, (char *)burst->path, (struct stat *)burst->status, 0))
			burst->sum -= errno;
}
