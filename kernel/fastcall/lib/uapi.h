/* SPDX-License-Identifier: MIT */
/* The patched kernel's <asm/fastcall.h>, for building on systems that lack it. */
#ifndef FASTCALL_UAPI_H
#define FASTCALL_UAPI_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define FASTCALL_SLOTS 128
#define FASTCALL_REGIONS 7
#define FASTCALL_WINDOW_SIZE 0x40000

struct fastcall_registration {
	__u32 flags;
	__u32 slot;
	struct {
		__u32 size;
		__u32 prot;
	} regions[FASTCALL_REGIONS];
};

#define FASTCALL_IOC_REGISTER _IOWR(0xFC, 0, struct fastcall_registration)
#define FASTCALL_IOC_REMOVE _IO(0xFC, 1)

#endif /* FASTCALL_UAPI_H */
