/* SPDX-License-Identifier: GPL-2.0 */
/* What the NVMe provider and its function agree on. */
#ifndef QUEUE_H
#define QUEUE_H

#include <anycall/fastcall-nvme.h>

/* The regions that follow the shared ones. */
#define QUEUE_STATE 2
#define QUEUE_SUBMISSIONS 3
#define QUEUE_COMPLETIONS 4
#define QUEUE_DOORBELLS 5

/* A ring keeps one entry empty. With no more tags than that leaves, neither ring can overflow. */
#define QUEUE_ENTRIES (FASTCALL_NVME_DEPTH + 1)
#define QUEUE_NAMESPACE 1
#define DOORBELLS_PER_PAGE 1024

struct queue_params {
	/* The grant. */
	__u64 first;
	__u64 blocks;
	__u64 blocks_per_buffer;
	/* Reading is the highest operation, so this makes a grant read-only or writable. */
	__u16 lowest_operation;
	/* Indices into the page of doorbells. */
	__u32 submission_doorbell;
	__u32 completion_doorbell;
};

struct queue_state {
	__u32 lock;
	__u32 tail;
	/* Counts completions. The bit above the index is the phase of the entries that are stale. */
	__u32 head;
	/* Whether each tag is in flight. */
	__u8 busy[QUEUE_ENTRIES];
	/* The DMA address of each tag's buffer. */
	__u64 buffers[QUEUE_ENTRIES];
};

#endif /* QUEUE_H */
