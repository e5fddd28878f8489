/* SPDX-License-Identifier: MIT */
/* Time by the time stamp counter, which is much cheaper to read than the vDSO's clock. */
#ifndef BYPASS_TSC_H
#define BYPASS_TSC_H

#include "state.h"

#define NS_PER_SECOND 1000000000ULL
#define TSC_HZ_MIN 512000000ULL
#define TSC_SCALE_SHIFT 32

static inline __u64 to_ns(const struct timespec *time)
{
	return time->tv_sec * NS_PER_SECOND + time->tv_nsec;
}

static inline __u64 read_tsc(void)
{
	return __builtin_ia32_rdtsc();
}

__attribute__((visibility("hidden"))) void calibrate_tsc(void);

/* Needs calibrate_tsc(). Only the difference between two results has a meaning. */
static inline __u64 tsc_to_ns(__u64 cycles)
{
	return (unsigned __int128)cycles * LOAD(lineage.tsc_scale) >> TSC_SCALE_SHIFT;
}

#endif /* BYPASS_TSC_H */
