// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <anycall/bpf.h>

#include "burst.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

SEC("syscall") int empty(void)
{
	return 0;
}

SEC("syscall") int getpid_burst(struct burst *burst)
{
	anycall_while(burst->left) {
		long pid = getpid();

		if (pid == -EINTR)
			return anycall_again();
		burst->sum += pid;
		burst->left--;
	}
	return 0;
}

SEC("syscall") int fstatat_burst(struct burst *burst)
{
	anycall_while(burst->left) {
		long error = fstatat(burst->directory, burst->path, burst->status, 0);

		if (error == -EINTR)
			return anycall_again();
		burst->sum += error;
		burst->left--;
	}
	return 0;
}
