// SPDX-License-Identifier: MIT
#include "measure.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli.h"
#include "clock.h"

unsigned int measure_round_size = BURST_MAX;

static void load(struct example *example, const struct workload *workload)
{
	if (example_load(example, workload->example, workload->window_size))
		die(1, "%s", anycall_error());
}

/* libbpf probes the kernel once per process, so only a new process pays the full price. */
static double load_in_child(const struct workload *workload)
{
	struct example example;
	int ends[2];
	double cost;
	pid_t child;

	if (pipe(ends) || (child = fork()) < 0)
		die(1, "cannot start a process: %s", strerror(errno));
	if (!child) {
		cost = clock_now_awake();
		load(&example, workload);
		cost = clock_now_awake() - cost;
		_exit(write(ends[1], &cost, sizeof(cost)) != sizeof(cost));
	}
	close(ends[1]);
	waitpid(child, NULL, 0);
	if (read(ends[0], &cost, sizeof(cost)) != sizeof(cost))
		exit(1); /* The child has said why. */
	close(ends[0]);
	return cost;
}

double measure_load(const struct workload *workload, int rounds)
{
	double samples[ROUNDS_MAX];

	for (int i = 0; i < rounds; i++)
		samples[i] = load_in_child(workload);
	return median(samples, rounds);
}

static long repeat(long (*side)(const struct example *), const struct example *example, int times)
{
	while (--times)
		side(example);
	return side(example);
}

/* The two sides take turns, so that a change in the machine's load falls on both. */
struct row measure(const struct workload *workload, int rounds)
{
	struct row row = { .name = workload->name, .per = workload->per, .peer = workload->peer };
	int times = workload->operations ? 1 : measure_round_size / workloads_burst;
	unsigned int operations = workload->operations ?: times * workloads_burst;
	double ours[ROUNDS_MAX], theirs[ROUNDS_MAX];
	struct example example;

	load(&example, workload);
	/* One turn is not timed. It warms the caches and gives the counts. */
	workload->in_kernel(&example);
	workload->plain(NULL);
	anycall_counts(example.object, &row.entries, &row.calls);

	for (int i = 0; i < rounds; i++) {
		double start = clock_now();
		long result = repeat(workload->in_kernel, &example, times);
		double middle = clock_now();
		long expected = repeat(workload->plain, NULL, times);

		theirs[i] = (clock_now() - middle) / operations;
		ours[i] = (middle - start) / operations;
		if (result != expected)
			die(1, "%s gave %ld in the kernel, but %ld with %s: report this bug",
			    workload->name, result, expected, workload->peer);
	}
	anycall_close(example.object);
	row.value = median(ours, rounds);
	row.peer_value = median(theirs, rounds);
	return row;
}
