// SPDX-License-Identifier: MIT
#include "vector.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

int vector_open_plain(struct vector *vector)
{
	int *fds = (int *)vector->fds;

	for (; vector->done < vector->count; vector->done++) {
		fds[vector->done] =
			open((char *)vector->directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
		if (fds[vector->done] < 0)
			return -errno;
	}
	return 0;
}

int vector_close_plain(struct vector *vector)
{
	const int *fds = (int *)vector->fds;

	for (; vector->done < vector->count; vector->done++)
		if (close(fds[vector->done]))
			return -errno;
	return 0;
}
