/* SPDX-License-Identifier: MIT */
/* Measures workloads, in the unit of clock.h. Each figure is the median of its rounds. */
#ifndef ANYCALL_MEASURE_H
#define ANYCALL_MEASURE_H

#include <stdint.h>

#include "workloads.h"

#define ROUNDS_MAX 1000

struct row {
	const char *name;
	const char *per;
	const char *peer; /* may be NULL */
	double value;
	double peer_value;
	uint64_t entries; /* in one round */
	uint64_t calls;
};

/* A burst is repeated until a round has this many operations. */
extern unsigned int measure_round_size;

/* The cost of one operation on each side. Exits if their results differ. */
struct row measure(const struct workload *workload, int rounds);

/* The cost of loading the workload's example. Call it before this process has loaded any. */
double measure_load(const struct workload *workload, int rounds);

#endif /* ANYCALL_MEASURE_H */
