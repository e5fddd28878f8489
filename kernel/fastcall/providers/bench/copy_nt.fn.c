// SPDX-License-Identifier: GPL-2.0
/* Copies 64 bytes past the caches. Vector registers hold the user's state, so it uses MOVNTI. */
#include <fastcall_function.h>

FASTCALL_REGION(0, FASTCALL_SHARED_RW, __u64[8], from);
FASTCALL_REGION(1, FASTCALL_SHARED_RO, __u64[8], to);

FASTCALL long fastcall_main(void)
{
#pragma GCC unroll 8
	for (int i = 0; i < 8; i++)
		fastcall_store_nt(&to[i], from[i]);
	fastcall_store_fence();
	return 0;
}
