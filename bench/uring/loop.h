/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What loop.bpf.c shares with user space. */
#ifndef URING_LOOP_H
#define URING_LOOP_H

#ifdef __bpf__
#include <linux/fcntl.h>
#else
#include <fcntl.h>
#endif
#include <linux/types.h>

#include "../../examples/bpf/magic.h"

#define RING_ENTRIES 512
#define SLOTS_MAX 128

/* libbpf 1.1 cannot change a struct_ops before it loads, so the ring gets this descriptor. */
#define LOOP_RING_FD 900

/* Where the kernel keeps these in the rings. loop.c checks them. */
#define CQ_HEAD_AT 8
#define CQ_TAIL_AT 12
#define CQES_AT 64

/* Without O_NONBLOCK, io_uring hands each read of tmpfs to a worker thread. */
#define SEARCH_OPEN_FLAGS (O_RDONLY | O_NONBLOCK)

/* A request's user_data. */
#define TAG_READ 1
#define TAG(path, slot) ((__u64)(path) << 32 | (slot) << 1)
#define TAG_PATH(tag) ((tag) >> 32)
#define TAG_SLOT(tag) (((tag) >> 1) % SLOTS_MAX)

/*
 * Each file in flight has one of the ring's registered slots. No request closes a file, since
 * opening the next one into its slot does that for less.
 */
struct search {
	__u32 slots;
	__u32 count; /* of paths */
	__u32 found;
	__u32 errors;
	__u64 paths[MAGIC_PATHS_MAX]; /* user addresses */
	__u32 matches[MAGIC_PATHS_MAX]; /* indexes of paths */
	char headers[SLOTS_MAX][16] __attribute__((aligned(8)));
};

static inline void search_judge(struct search *search, __u64 tag, int result)
{
	const char *header = search->headers[TAG_SLOT(tag)];

	if (result < 0)
		search->errors++;
	else if (result == MAGIC_SIZE && *(const __u64 *)header == *(const __u64 *)MAGIC &&
		 header[8] == MAGIC[8])
		search->matches[search->found++ % MAGIC_PATHS_MAX] = TAG_PATH(tag);
}

enum loop_job {
	LOOP_RETURN,
	LOOP_SUBMIT, /* the first to_submit entries, which user space has filled */
	LOOP_START_SEARCH,
	LOOP_SEARCH,
};

struct loop_state {
	__u32 job;
	__s32 to_submit;
	__s32 submitted; /* or a negative errno */
	__u32 next; /* path */
	__u32 in_flight;
	__u64 headers; /* the user address of search.headers */
	struct search search;
};

#endif /* URING_LOOP_H */
