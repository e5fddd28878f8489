// SPDX-License-Identifier: GPL-2.0 OR MIT
/* io_uring_enter() calls step() until it says to stop, and waits for completions in between. */
#include <linux/bpf.h>
#include <linux/io_uring.h>

#include <bpf/bpf_helpers.h>

#include "loop.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* From io_uring/loop.h and io_uring/bpf-ops.h of Linux 7.3, which are not exported. */
enum {
	IOU_LOOP_CONTINUE,
	IOU_LOOP_STOP
};

enum {
	IOU_REGION_CQ = 1,
	IOU_REGION_SQ
};

struct iou_ctx {
};

struct iou_loop_params {
	__u32 cq_wait_idx;
};

struct io_uring_bpf_ops {
	int (*loop_step)(struct iou_ctx *ring, struct iou_loop_params *params);
	__u32 ring_fd;
};

extern int bpf_io_uring_submit_sqes(struct iou_ctx *ring, __u32 count) __ksym;
extern __u8 *bpf_io_uring_get_region(struct iou_ctx *ring, __u32 id, const __u64 size) __ksym;

#define CQ_ENTRIES (2 * RING_ENTRIES)

struct loop_state state;

/* Opens and reads set the same fields, and the ring's others stay 0. */
static __always_inline void prepare_open(struct io_uring_sqe *sqe, __u32 slot)
{
	__u32 path = state.next++;

	sqe->opcode = IORING_OP_OPENAT;
	sqe->flags = 0;
	sqe->fd = AT_FDCWD;
	sqe->addr = state.search.paths[path % MAGIC_PATHS_MAX];
	sqe->len = 0;
	sqe->open_flags = SEARCH_OPEN_FLAGS;
	sqe->user_data = TAG(path, slot);
	sqe->file_index = slot + 1;
}

static __always_inline void prepare_read(struct io_uring_sqe *sqe, __u64 tag)
{
	sqe->opcode = IORING_OP_READ;
	sqe->flags = IOSQE_FIXED_FILE;
	sqe->fd = TAG_SLOT(tag);
	sqe->addr = state.headers + TAG_SLOT(tag) * sizeof(state.search.headers[0]);
	sqe->len = MAGIC_SIZE;
	sqe->rw_flags = 0;
	sqe->user_data = tag | TAG_READ;
	sqe->file_index = 0;
}

/* Each completion leads to its slot's next request. */
static __always_inline int search(struct iou_ctx *ring, struct iou_loop_params *params)
{
	__u8 *rings = bpf_io_uring_get_region(ring, IOU_REGION_CQ,
					      CQES_AT + CQ_ENTRIES * sizeof(struct io_uring_cqe));
	struct io_uring_sqe *sqes = (void *)bpf_io_uring_get_region(
		ring, IOU_REGION_SQ, RING_ENTRIES * sizeof(struct io_uring_sqe));
	/* It is 0. If the verifier knew, it would follow the loop once for each count. */
	__u32 count = state.to_submit;
	__u32 head, tail;

	if (!rings || !sqes)
		return IOU_LOOP_STOP;
	head = *(__u32 *)(rings + CQ_HEAD_AT);
	tail = *(volatile __u32 *)(rings + CQ_TAIL_AT);

	if (state.job == LOOP_START_SEARCH) {
		state.job = LOOP_SEARCH;
		for (__u32 slot = 0; slot < SLOTS_MAX; slot++) {
			if (slot == state.search.slots || slot == state.search.count)
				break;
			prepare_open(&sqes[slot], slot);
		}
		state.in_flight = count = state.next;
	}
	while (head != tail) {
		const struct io_uring_cqe *cqe =
			(struct io_uring_cqe *)(rings + CQES_AT) + head % CQ_ENTRIES;
		__u64 tag = cqe->user_data;

		asm volatile goto("may_goto %l[submit]" : : : : submit);
		head++;
		if (!(tag & TAG_READ) && cqe->res >= 0) {
			prepare_read(&sqes[count++ % RING_ENTRIES], tag);
			continue;
		}
		search_judge(&state.search, tag, cqe->res);
		if (state.next < state.search.count)
			prepare_open(&sqes[count++ % RING_ENTRIES], TAG_SLOT(tag));
		else
			state.in_flight--;
	}
submit:
	*(volatile __u32 *)(rings + CQ_HEAD_AT) = head;
	params->cq_wait_idx = head + 1;
	if (!state.in_flight || bpf_io_uring_submit_sqes(ring, count) != (int)count)
		return IOU_LOOP_STOP;
	return IOU_LOOP_CONTINUE;
}

SEC("struct_ops/step") int step(const __u64 *arguments)
{
	struct iou_ctx *ring = (void *)arguments[0];

	if (state.job >= LOOP_START_SEARCH)
		return search(ring, (void *)arguments[1]);
	if (state.job == LOOP_SUBMIT)
		state.submitted = bpf_io_uring_submit_sqes(ring, state.to_submit);
	return IOU_LOOP_STOP;
}

SEC(".struct_ops") struct io_uring_bpf_ops ops = { (void *)step, LOOP_RING_FD };
