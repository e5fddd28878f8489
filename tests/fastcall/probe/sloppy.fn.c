// SPDX-License-Identifier: GPL-2.0
/*
 * Reads a shared index twice, as no provider should, and returns whether it changed in between.
 * It has no stack, so it runs with the stack pointer that the user chose.
 */
#include <fastcall_function.h>

FASTCALL_REGION(0, FASTCALL_SHARED_RW, __u64, shared_index);
FASTCALL_REGION(1, FASTCALL_SHARED_RO, __u64[16], counts);

FASTCALL long fastcall_main(void)
{
	__u64 checked = shared_index, used;

	if (checked >= 16)
		return -EINVAL;
	__asm__ volatile("pause");
	used = shared_index;
	counts[fastcall_index(used, 16)]++;
	return used != checked;
}
