// SPDX-License-Identifier: MIT
/*
 * Usage: sweep EXAMPLES_DIR ROUNDS
 *
 * The data of the AnyCall paper's Figures 4 to 6: what three workloads cost to load, and what
 * they cost per operation as the work in one run grows. Prints lines of "load NAME COST" and
 * "run NAME SIZE OURS PLAIN".
 */
#include <stdio.h>

#include "cli.h"
#include "measure.h"

static const char *const names[] = { "getpid", "open-close", "magic" };
static const unsigned int bursts[] = { 1, 25, 50, 100, 200, BURST_MAX, 0 };
static const unsigned int chunks[] = { 1, 2, 3, 4, 8, 32, 128, 512, 0 };

static void sweep(const struct workload *workload, int rounds)
{
	unsigned int *setting = workload->operations ? &workloads_chunk : &workloads_burst;

	for (const unsigned int *size = workload->operations ? chunks : bursts; *size; size++) {
		struct row row;

		*setting = *size;
		row = measure(workload, rounds);
		printf("run %s %u %.1f %.1f\n", row.name, *size, row.value, row.peer_value);
	}
}

int main(int argc, char **argv)
{
	int rounds;

	if (argc != 3)
		die(EXIT_USAGE, "usage: sweep EXAMPLES_DIR ROUNDS");
	example_directory = argv[1];
	rounds = parse_number("ROUNDS", argv[2], 1, ROUNDS_MAX);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		printf("load %s %.0f\n", names[i], measure_load(workload_named(names[i]), rounds));
	workloads_prepare();
	/* A closed file is freed some ticks later. In a short round the other side would pay. */
	measure_round_size = 10 * BURST_MAX;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		sweep(workload_named(names[i]), rounds);
	return 0;
}
