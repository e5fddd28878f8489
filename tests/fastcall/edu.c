// SPDX-License-Identifier: MIT
/* The edu provider's policy, and the loss of its device. */
#include "harness.h"

#include <anycall/fastcall-edu.h>
#include <time.h>

#define PARAMETER "/sys/module/fastcall_edu/parameters/"

static struct function open_edu(const char *rate)
{
	write_file(PARAMETER "rate", rate);
	return open_function("edu0");
}

static long factorial(int slot, unsigned long n)
{
	long result = fastcall2(slot, FASTCALL_EDU_START, n);

	if (result)
		return result;
	do
		result = fastcall1(slot, FASTCALL_EDU_RESULT);
	while (result == -EAGAIN);
	return result;
}

SCENARIO(edu_policy)
{
	struct function edu = open_edu("0");
	struct fastcall *second;
	long expected = 1;

	for (int n = 1; n <= 12; n++)
		EQUAL(factorial(edu.slot, n), expected *= n);
	EQUAL(factorial(edu.slot, 13), -EPERM);
	EQUAL(factorial(edu.slot, (1UL << 32) + 3), -EPERM);
	EQUAL(fastcall1(edu.slot, FASTCALL_EDU_RESULT), expected);
	EQUAL(fastcall1(edu.slot, 2), -EINVAL);
	EQUAL(fastcall_open("edu0", &second), -EBUSY);

	fastcall_close(edu.handle);
	EQUAL(fastcall1(open_edu("0").slot, FASTCALL_EDU_RESULT), -ENODATA);
}

static double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

/* A slow machine only takes longer, so the bound on time holds under any load. */
SCENARIO(edu_rate)
{
	struct function edu;
	int done = 0;
	double start;

	write_file(PARAMETER "burst", "4");
	edu = open_edu("20");
	for (start = seconds(); done < 4 + 10;) {
		long result = factorial(edu.slot, 5);

		done += result == 120;
		if (result == 120)
			continue;
		EQUAL(result, -EDQUOT);
		CHECK(done >= 4);
		/* Registering again must not refill the bucket. */
		fastcall_close(edu.handle);
		edu = open_edu("20");
	}
	CHECK(seconds() - start >= 0.9 * 10 / 20);
}

static void *compute(void *done)
{
	long result;

	pin(1);
	for (; (result = factorial(0, 5)) == 120; let_other_cpu_run())
		atomic_fetch_add((atomic_long *)done, 1);
	EQUAL(result, -ENOSYS);
	return NULL;
}

SCENARIO(edu_removal)
{
	atomic_long done = 0;
	pthread_t thread;

	EQUAL(open_edu("0").slot, 0);
	EQUAL(pthread_create(&thread, NULL, compute, &done), 0);
	pin(0);
	await_progress(&done);
	write_file("/sys/bus/pci/devices/0000:00:10.0/remove", "1");
	pthread_join(thread, NULL);
	write_file("/sys/bus/pci/rescan", "1");
	EQUAL(factorial(open_edu("0").slot, 4), 24);
}
