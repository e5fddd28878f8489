// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The smallest useful program: "anycall run hello.bpf.o". */
#include <anycall/bpf.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

SEC("syscall") int hello(void)
{
	const char greeting[] = "Hello from the kernel\n";
	char *window = anycall_window();
	long written;

	if (!window)
		return -ENOMEM;
	/* A system call reads user memory, and the window is the part that we can write. */
	__builtin_memcpy(window, greeting, sizeof(greeting));
	written = write(1, anycall_address(window, window), sizeof(greeting) - 1);
	return written < 0 ? written : 0;
}
