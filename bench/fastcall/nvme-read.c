// SPDX-License-Identifier: MIT
/*
 * Prints the median cost of one 4 KiB read, waiting excluded, in the clock's nanoseconds.
 * Takes a block device for pread() with O_DIRECT, or the name of a fastcall provider.
 */
#include <anycall/fastcall-nvme.h>
#include <anycall/fastcall.h>

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define SAMPLES 201
#define SIZE FASTCALL_NVME_BUFFER_SIZE

static long samples[SAMPLES];

static __attribute__((noinline)) long now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

static int compare(const void *a, const void *b)
{
	return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

static long median(void)
{
	qsort(samples, SAMPLES, sizeof(*samples), compare);
	return samples[SAMPLES / 2];
}

static long cost_of_clock(clockid_t clock)
{
	for (int i = 0; i < SAMPLES; i++) {
		long start = now(clock);

		samples[i] = now(clock) - start;
	}
	return median();
}

/* The thread's CPU time stops while it sleeps, which leaves out the interrupt's work too. */
static long cost_of_pread(const char *device)
{
	static char buffer[SIZE] __attribute__((aligned(SIZE)));
	long overhead = cost_of_clock(CLOCK_THREAD_CPUTIME_ID);
	int fd = open(device, O_RDONLY | O_DIRECT);

	for (int i = 0; i < SAMPLES; i++) {
		long start = now(CLOCK_THREAD_CPUTIME_ID);

		if (fd < 0 || pread(fd, buffer, SIZE, (off_t)i * SIZE) != SIZE)
			err(1, "cannot read %s", device);
		samples[i] = now(CLOCK_THREAD_CPUTIME_ID) - start - overhead;
	}
	return median();
}

/* The submission, and the one call that finds the completion. */
static long cost_of_fastcalls(const char *provider)
{
	long overhead = cost_of_clock(CLOCK_MONOTONIC);
	const struct fastcall_nvme_info *info;
	struct fastcall *disk;
	int slot = fastcall_open(provider, &disk);
	unsigned long blocks;

	if (slot < 0)
		errx(1, "%s", fastcall_strerror(slot));
	if (fastcall_map(disk, FASTCALL_NVME_INFO, (void **)&info, NULL))
		errx(1, "%s is not an NVMe grant", provider);
	blocks = SIZE / info->block_size;

	for (int i = 0; i < SAMPLES; i++) {
		long start = now(CLOCK_MONOTONIC), end;
		long result = fastcall2(slot, FASTCALL_NVME_REQUEST(FASTCALL_NVME_READ, 0, blocks),
					i * blocks);

		samples[i] = now(CLOCK_MONOTONIC) - start - overhead;
		if (result)
			errx(1, "a submission returned %ld", result);
		do {
			start = now(CLOCK_MONOTONIC);
			result = fastcall1(slot, FASTCALL_NVME_REAP);
			end = now(CLOCK_MONOTONIC);
		} while (result == -EAGAIN);
		if (result)
			errx(1, "a completion returned %ld", result);
		samples[i] += end - start - overhead;
	}
	return median();
}

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "give a block device or the name of a provider");
	printf("%ld\n", argv[1][0] == '/' ? cost_of_pread(argv[1]) : cost_of_fastcalls(argv[1]));
	return 0;
}
