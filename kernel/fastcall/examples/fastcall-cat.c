// SPDX-License-Identifier: MIT
/*
 * Copies an NVMe grant to standard output with a full queue of reads. In the loop, the only
 * system calls are those that write the output.
 */
#include <anycall/fastcall-nvme.h>
#include <anycall/fastcall.h>

#include <err.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

/* A controller that has failed completes nothing, and nobody says so. */
#define TIMEOUT_SECONDS 10

static const struct fastcall_nvme_info *info;
static char (*buffers)[FASTCALL_NVME_BUFFER_SIZE];
static bool complete[FASTCALL_NVME_DEPTH];
static int slot;

/* The grant is read in chunks of one buffer. Chunk N has the tag N modulo the depth. */
static __u64 first_block(__u64 chunk)
{
	return chunk * (FASTCALL_NVME_BUFFER_SIZE / info->block_size);
}

static __u64 blocks_in(__u64 chunk)
{
	__u64 end = first_block(chunk + 1);

	return (end < info->blocks ? end : info->blocks) - first_block(chunk);
}

static void submit(__u64 chunk)
{
	unsigned int tag = chunk % FASTCALL_NVME_DEPTH;
	__u64 request = FASTCALL_NVME_REQUEST(FASTCALL_NVME_READ, tag, blocks_in(chunk));
	long result = fastcall2(slot, request, first_block(chunk));

	if (result < 0)
		errx(1, "cannot read block %llu: %s", first_block(chunk), strerror(-result));
	complete[tag] = false;
}

/* The coarse clock needs no system call, whatever the clock source. */
static time_t seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return now.tv_sec;
}

static void wait_for(unsigned int tag)
{
	time_t deadline = seconds() + TIMEOUT_SECONDS;

	while (!complete[tag]) {
		/* The clock comes first, so that a process that was stopped looks once more. */
		bool late = seconds() > deadline;
		long result = fastcall1(slot, FASTCALL_NVME_REAP);

		if (result == -EAGAIN && late)
			errx(1, "the disk has not answered for %d seconds: unbind and bind it",
			     TIMEOUT_SECONDS);
		if (result == -EAGAIN)
			continue;
		if (result < 0)
			errx(1, "the grant was revoked");
		if (FASTCALL_NVME_STATUS(result))
			errx(1, "the disk reports status %#lx", FASTCALL_NVME_STATUS(result));
		complete[FASTCALL_NVME_TAG(result)] = true;
	}
}

int main(int argc, char **argv)
{
	struct fastcall *disk;
	__u64 submitted = 0;

	if (argc != 2)
		errx(2, "give one provider, such as nvme-logs for the grant \"logs\"");
	slot = fastcall_open(argv[1], &disk);
	if (slot < 0)
		errx(1, "%s", fastcall_strerror(slot));
	if (strncmp(argv[1], "nvme-", 5) != 0 ||
	    fastcall_map(disk, FASTCALL_NVME_INFO, (void **)&info, NULL) ||
	    fastcall_map(disk, FASTCALL_NVME_BUFFERS, (void **)&buffers, NULL))
		errx(1, "this provider is not an NVMe grant");

	for (__u64 chunk = 0; first_block(chunk) < info->blocks; chunk++) {
		unsigned int tag = chunk % FASTCALL_NVME_DEPTH;

		while (submitted < chunk + FASTCALL_NVME_DEPTH &&
		       first_block(submitted) < info->blocks)
			submit(submitted++);
		wait_for(tag);
		if (fwrite(buffers[tag], info->block_size, blocks_in(chunk), stdout) == 0)
			break;
	}
	fastcall_close(disk);
	if (fflush(stdout) || ferror(stdout))
		err(1, "cannot write the output");
	return 0;
}
