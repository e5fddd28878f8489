// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <anycall/bpf.h>

#include "vector.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* anycall_while() would return with the mapping held, which the verifier forbids. */
static __always_inline int for_each_fd(struct vector *vector, int operation)
{
	struct anycall_mapping *mapping;
	long result = 0;
	int *fds;

	if (vector->count > VECTOR_MAX)
		return -E2BIG;
	mapping = anycall_map(vector->fds, VECTOR_MAX * sizeof(*fds));
	if (!mapping)
		return anycall_map_error();
	fds = anycall_mapped(mapping, VECTOR_MAX * sizeof(*fds));

	while (fds && vector->done < vector->count && anycall_can_loop()) {
		int *fd = &fds[vector->done % VECTOR_MAX];

		if (operation == VECTOR_OPEN)
			result = *fd =
				open(vector->directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
		else
			result = close(*fd);
		if (result < 0)
			break;
		vector->done++;
	}
	anycall_unmap(mapping);

	if (!fds)
		return -EFAULT;
	if (result < 0 && result != -EINTR)
		return result;
	return vector->done < vector->count ? anycall_again() : 0;
}

SEC("syscall") int vector_open(struct vector *vector)
{
	return for_each_fd(vector, VECTOR_OPEN);
}

SEC("syscall") int vector_close(struct vector *vector)
{
	return for_each_fd(vector, VECTOR_CLOSE);
}
