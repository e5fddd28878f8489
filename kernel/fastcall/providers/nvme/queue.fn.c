// SPDX-License-Identifier: GPL-2.0
/*
 * Submits and reaps the commands of one process's queue pair.
 *
 * The process supplies only numbers, in registers. Every byte of a command is made here: the block
 * from the grant, and the memory address from a table that only the provider writes.
 */
#include <fastcall_function.h>

#include "queue.h"

/* The fields called `zero` start so and are never written. */
struct submission {
	__u32 opcode_tag;
	__u32 namespace;
	__u64 zero1[2];
	__u64 buffer;
	__u64 zero2;
	__u64 block;
	__u64 extra_blocks;
	__u64 zero3;
};

#define COMPLETION_PHASE 0x10000

struct completion {
	__u32 unused[3];
	__u32 tag_phase_status;
};

FASTCALL_REGION(FASTCALL_NVME_INFO, FASTCALL_SHARED_RO, struct fastcall_nvme_info, info);
FASTCALL_REGION(FASTCALL_NVME_BUFFERS, FASTCALL_SHARED_RW,
		char[FASTCALL_NVME_DEPTH][FASTCALL_NVME_BUFFER_SIZE], buffers);
FASTCALL_REGION(QUEUE_STATE, FASTCALL_PRIVATE, struct queue_state, state);
FASTCALL_REGION(QUEUE_SUBMISSIONS, FASTCALL_PRIVATE, struct submission[QUEUE_ENTRIES], submissions);
FASTCALL_REGION(QUEUE_COMPLETIONS, FASTCALL_PRIVATE, struct completion[QUEUE_ENTRIES], completions);
FASTCALL_REGION(QUEUE_DOORBELLS, FASTCALL_DEVICE, __u32[DOORBELLS_PER_PAGE], doorbells);

static void ring(__u32 doorbell, __u32 position)
{
	fastcall_barrier();
	doorbells[fastcall_index(doorbell, DOORBELLS_PER_PAGE)] = position % QUEUE_ENTRIES;
}

static long reap(const struct queue_params *params)
{
	__u32 head = state.head;
	struct completion *completion = &completions[fastcall_index(head, QUEUE_ENTRIES)];
	__u32 entry = __atomic_load_n(&completion->tag_phase_status, __ATOMIC_ACQUIRE);
	__u64 tag = fastcall_index(entry, QUEUE_ENTRIES);

	if (!((entry / COMPLETION_PHASE * QUEUE_ENTRIES ^ head) & QUEUE_ENTRIES))
		return -EAGAIN;

	state.busy[tag] = false;
	ring(params->completion_doorbell, state.head = head + 1);
	return entry & ~COMPLETION_PHASE;
}

static long set_blocks(const struct queue_params *params, struct submission *command, __u64 block,
		       __u64 count)
{
	if (count - 1 >= params->blocks_per_buffer)
		return -EINVAL;
	command->extra_blocks = count - 1;
	if (__builtin_add_overflow(block, count, &count) || count > params->blocks)
		return -ERANGE;
	command->block = params->first + block;
	return 0;
}

static long set_flush(struct submission *command, __u64 block, __u64 count)
{
	command->buffer = 0;
	command->block = 0;
	command->extra_blocks = 0;
	return block || count ? -EINVAL : 0;
}

/*
 * The entry at the tail is always free, and the device ignores it until the doorbell rings. Filling
 * it as the checks go along needs so few registers that the function can do without a stack.
 */
static long submit(const struct queue_params *params, __u64 request, __u64 block)
{
	__u64 tag = (__u32)request >> 16;
	struct submission *command;
	long err;

	if ((__u16)request > FASTCALL_NVME_READ || tag >= FASTCALL_NVME_DEPTH)
		return -EINVAL;
	if ((__u16)request < params->lowest_operation)
		return -EROFS;
	tag = fastcall_index(tag, QUEUE_ENTRIES);
	if (state.busy[tag])
		return -EBUSY;

	command = &submissions[fastcall_index(state.tail, QUEUE_ENTRIES)];
	command->opcode_tag = request;
	command->namespace = QUEUE_NAMESPACE;
	command->buffer = state.buffers[tag];
	if ((__u16)request == FASTCALL_NVME_FLUSH)
		err = set_flush(command, block, request >> 32);
	else
		err = set_blocks(params, command, block, request >> 32);
	if (err)
		return err;

	fastcall_barrier();
	state.busy[tag] = true;
	ring(params->submission_doorbell, ++state.tail);
	return 0;
}

FASTCALL long fastcall_main(const struct queue_params *params, __u64 request, __u64 block)
{
	long ret;

	if (!fastcall_trylock(&state.lock))
		return -EINTR;
	ret = request == FASTCALL_NVME_REAP ? reap(params) : submit(params, request, block);
	fastcall_unlock(&state.lock);
	return ret;
}
