/* SPDX-License-Identifier: GPL-2.0 */
/* What the edu provider and its function agree on. */
#ifndef EDU_H
#define EDU_H

#include <linux/types.h>
#include <anycall/fastcall-edu.h>

#define EDU_REGISTERS 0
#define EDU_STATE 1

/* This ends before the DMA registers, so the checker proves them out of the function's reach. */
struct edu_registers {
	__u32 identification;
	__u32 liveness;
	__u32 factorial;
	__u32 reserved[5];
	__u32 status;
};

#define EDU_COMPUTING 1

/* Times are in cycles of the TSC. */
struct edu_params {
	__u64 max_value;
	/* The time that one request uses up, and how far ahead of the clock requests may get. */
	__u64 interval;
	__u64 tolerance;
};

struct edu_state {
	__u32 lock;
	/* Until this is set the device holds the previous process's result. */
	__u32 started;
	/* When the requests so far will have been paid for. */
	__u64 paid_until;
};

#endif /* EDU_H */
