/* SPDX-License-Identifier: MIT */
/* The jobs that "anycall bench" measures, each an example beside its plain twin. */
#ifndef ANYCALL_WORKLOADS_H
#define ANYCALL_WORKLOADS_H

#include <stddef.h>

#include "example.h"

struct workload {
	const char *name;
	const char *per; /* what one operation is */
	const char *peer;
	const char *example;
	size_t window_size;
	unsigned int operations; /* in one call of either function; 0 for one burst */
	/* Their results must agree. The second is given no example. They exit on failure. */
	long (*in_kernel)(const struct example *example);
	long (*plain)(const struct example *example);
};

extern const struct workload workloads[];
extern const size_t nr_workloads;

/* The calls or files in one run. The default is the paper's largest, and for a search all. */
#define BURST_MAX 300
extern unsigned int workloads_burst, workloads_chunk;

/* The first of that name, or NULL. */
const struct workload *workload_named(const char *name);

/* Makes the files that the workloads use, and enters their directory. It is removed at exit. */
void workloads_prepare(void);

#endif /* ANYCALL_WORKLOADS_H */
