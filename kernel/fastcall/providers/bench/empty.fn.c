// SPDX-License-Identifier: GPL-2.0
/* Does nothing, to show what the mechanism costs. */
#include <fastcall_function.h>

FASTCALL long fastcall_main(void)
{
	return 0;
}
