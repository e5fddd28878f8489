/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The NVMe provider's function. See fastcall-nvme(4).
 *
 *	fastcall2(slot, FASTCALL_NVME_REQUEST(FASTCALL_NVME_READ, tag, count), block)
 *	fastcall1(slot, FASTCALL_NVME_REAP)
 */
#ifndef ANYCALL_FASTCALL_NVME_H
#define ANYCALL_FASTCALL_NVME_H

#include <linux/types.h>

/* Each command in flight has a tag below the depth, and each tag has its own buffer. */
#define FASTCALL_NVME_DEPTH 63
#define FASTCALL_NVME_BUFFER_SIZE 4096

/* The shared regions. */
#define FASTCALL_NVME_INFO 0
#define FASTCALL_NVME_BUFFERS 1

struct fastcall_nvme_info {
	__u64 blocks;
	__u32 block_size;
	__u32 writable;
};

/* The first three are NVMe's own opcodes. */
#define FASTCALL_NVME_FLUSH 0
#define FASTCALL_NVME_WRITE 1
#define FASTCALL_NVME_READ 2
#define FASTCALL_NVME_REAP 3

#define FASTCALL_NVME_REQUEST(operation, tag, count) \
	((__u64)(operation) | (__u64)(tag) << 16 | (__u64)(count) << 32)

/* The parts of a result of FASTCALL_NVME_REAP that is not negative. Status 0 is success. */
#define FASTCALL_NVME_TAG(completion) ((completion) & 0x3f)
#define FASTCALL_NVME_STATUS(completion) ((completion) >> 17)

#endif /* ANYCALL_FASTCALL_NVME_H */
