// SPDX-License-Identifier: MIT
#include "clock.h"

#include <cpuid.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "cli.h"

#define CPUID_HYPERVISOR 0x40000000

static const struct clock_unit counted = {
	"instructions", "guest instructions, in which a mode switch counts as only one"
};

static double read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

double clock_now(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

double clock_now_awake(void)
{
	return read_clock(clock_unit() == &counted ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC);
}

static int compare(const void *a, const void *b)
{
	double left = *(const double *)a, right = *(const double *)b;

	return (left > right) - (left < right);
}

double median(double *samples, size_t count)
{
	qsort(samples, count, sizeof(*samples), compare);
	return samples[count / 2];
}

static bool is_emulated(void)
{
	unsigned int highest, vendor[3];

	__cpuid(CPUID_HYPERVISOR, highest, vendor[0], vendor[1], vendor[2]);
	return memcmp(vendor, "TCGTCGTCGTCG", sizeof(vendor)) == 0;
}

/* Under QEMU's -icount shift=0, loops of any make take one nanosecond per instruction. */
static bool counts_instructions(void)
{
	const unsigned long rounds = 100000;
	double light[5], heavy[5], ratios[2];

	for (size_t i = 0; i < ARRAY_SIZE(light); i++) {
		unsigned long left = rounds, value = 1;
		double start = clock_now();

		asm volatile("1: dec %0; jnz 1b" : "+r"(left));
		light[i] = clock_now() - start;
		left = rounds;
		start = clock_now();
		asm volatile("1: bsr %1, %1; rcl %1; dec %0; jnz 1b" : "+r"(left), "+r"(value));
		heavy[i] = clock_now() - start;
	}
	ratios[0] = median(light, ARRAY_SIZE(light)) / (2.0 * rounds);
	ratios[1] = median(heavy, ARRAY_SIZE(heavy)) / (4.0 * rounds);
	return ratios[0] > 0.99 && ratios[0] < 1.03 && ratios[1] > 0.99 && ratios[1] < 1.03;
}

const struct clock_unit *clock_unit(void)
{
	static const struct clock_unit real = { "ns", "wall time" };
	static const struct clock_unit emulated = {
		"emulated ns",
		"emulated time, which says nothing about hardware: use \"anycall-vm --icount\""
	};
	static const struct clock_unit *unit;

	if (!unit && !is_emulated())
		unit = &real;
	if (!unit)
		unit = counts_instructions() ? &counted : &emulated;
	return unit;
}
