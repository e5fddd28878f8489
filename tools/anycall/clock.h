/* SPDX-License-Identifier: MIT */
#ifndef ANYCALL_CLOCK_H
#define ANYCALL_CLOCK_H

#include <stddef.h>

struct clock_unit {
	const char *name; /* "ns", "instructions" or "emulated ns" */
	const char *meaning;
};

/* What a tick of clock_now() is on this machine. */
const struct clock_unit *clock_unit(void);
double clock_now(void);

/* For work that may sleep: an idle guest's clock jumps ahead without running instructions. */
double clock_now_awake(void);

/* Sorts @samples. */
double median(double *samples, size_t count);

#endif /* ANYCALL_CLOCK_H */
