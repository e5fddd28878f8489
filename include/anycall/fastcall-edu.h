/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The function of the provider for QEMU's edu device, which computes factorials.
 * See fastcall-edu(4).
 *
 *	fastcall2(slot, FASTCALL_EDU_START, n)
 *	fastcall1(slot, FASTCALL_EDU_RESULT)
 */
#ifndef ANYCALL_FASTCALL_EDU_H
#define ANYCALL_FASTCALL_EDU_H

#define FASTCALL_EDU_START 0
#define FASTCALL_EDU_RESULT 1

#endif /* ANYCALL_FASTCALL_EDU_H */
