// SPDX-License-Identifier: MIT
/*
 * Measures the rate of the time stamp counter, once for a process and its forks. The rate only
 * interpolates within a lease, so it need not be precise, and no rate can break the bound.
 */
#include "tsc.h"

#define TRIES 3
/* The readings lie this many times their own uncertainty apart, or SPAN_MAX cycles. */
#define PRECISION 256
#define SPAN_MAX (1ULL << 22)
#define SCALE_MAX ((NS_PER_SECOND << TSC_SCALE_SHIFT) / TSC_HZ_MIN)

struct reading {
	__u64 ns;
	__u64 cycles; /* just before */
	__u64 uncertainty; /* in cycles */
};

/* The quickest try is the one that nothing interrupted. */
static struct reading read_both(void)
{
	struct reading best = { .uncertainty = -1ULL };

	for (int i = 0; i < TRIES; i++) {
		struct timespec now = { 0 };
		__u64 before = read_tsc(), took;

		raw_syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
		took = read_tsc() - before;
		if (took < best.uncertainty)
			best = (struct reading){ to_ns(&now), before, took };
	}
	return best;
}

static __u64 measure_scale(void)
{
	struct reading first = read_both(), last;
	__u64 span = SPAN_MAX;
	unsigned __int128 scale;

	if (first.uncertainty < SPAN_MAX / PRECISION)
		span = (first.uncertainty + 1) * PRECISION;
	while (read_tsc() - first.cycles < span)
		__builtin_ia32_pause();
	last = read_both();
	scale = ((unsigned __int128)(last.ns - first.ns) << TSC_SCALE_SHIFT) /
		((last.cycles - first.cycles) | 1);
	return scale < SCALE_MAX ? (__u64)scale + 1 : SCALE_MAX;
}

void calibrate_tsc(void)
{
	__u64 unset = 0;

	/* The first result stands, since leases are reckoned with it. */
	if (!LOAD(lineage.tsc_scale))
		__atomic_compare_exchange_n(&lineage.tsc_scale, &unset, measure_scale(), false,
					    __ATOMIC_RELEASE, __ATOMIC_ACQUIRE);
}
