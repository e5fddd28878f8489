// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <anycall/bpf.h>

#include "usage.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

static __always_inline int add_sizes(struct usage *usage, int method)
{
	struct usage_window *window = anycall_window();

	if (!window)
		return -ENOMEM;
	anycall_while(usage->done < usage->count) {
		__u64 address = anycall_address(window, &window->status);
		long error = fstat(window->fds[usage->done % USAGE_MAX], address);
		struct stat copy;

		if (!error && method == USAGE_COPYING)
			error = anycall_copy_from_user(&copy, address, sizeof(copy));
		if (error)
			return error == -EINTR ? anycall_again() : error;
		usage->total += method == USAGE_COPYING ? copy.st_size : window->status.st_size;
		usage->done++;
	}
	return 0;
}

/* As in the paper, which copies each result out of user memory. */
SEC("syscall") int copying(struct usage *usage)
{
	return add_sizes(usage, USAGE_COPYING);
}

/* A result in the window needs no copy. */
SEC("syscall") int in_place(struct usage *usage)
{
	return add_sizes(usage, USAGE_IN_PLACE);
}
