// SPDX-License-Identifier: MIT
/* "anycall bench", which measures the examples against their plain twins. */
#include <getopt.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "cli.h"
#include "clock.h"
#include "measure.h"

#define LOAD "load"

static const char usage[] =
	"Usage: anycall bench [OPTION...] [NAME...]\n\n"
	"Compares system calls made inside the kernel with plain ones.\n\n"
	"  -j, --json      print JSON, not a table\n"
	"  -r, --rounds N  take the median of N rounds (default: 11)\n\n"
	"Names: load enter getpid fstatat open-close fstat-copy fstat-window magic walk fastcall";

/* Suites for other mechanisms, which take over the command line: "anycall bench NAME ...". */
static const struct suite {
	const char *name;
	int (*main)(int argc, char **argv);
} suites[] = {
	{ "fastcall", bench_fastcall_main },
	{},
};

static void print_table(const struct row *rows, size_t count)
{
	printf("Unit: %s (%s)\n\n", clock_unit()->name, clock_unit()->meaning);
	printf("%-13s %-7s %10s %10s  %-10s %6s %8s %6s\n", "name", "per", "anycall", "plain",
	       "peer", "ratio", "entries", "calls");
	for (const struct row *row = rows; row < rows + count; row++) {
		printf("%-13s %-7s %10.0f", row->name, row->per, row->value);
		if (row->peer)
			printf(" %10.0f  %-10s %6.2f %8lu %6lu", row->peer_value, row->peer,
			       row->value / row->peer_value, row->entries, row->calls);
		putchar('\n');
	}
}

static void print_json(const struct row *rows, size_t count)
{
	printf("{\n  \"version\": 1,\n  \"unit\": \"%s\",\n  \"results\": [\n", clock_unit()->name);
	for (const struct row *row = rows; row < rows + count; row++) {
		printf("    {\"name\": \"%s\", \"per\": \"%s\", \"value\": %.1f", row->name,
		       row->per, row->value);
		if (row->peer)
			printf(", \"peer\": \"%s\", \"peer_value\": %.1f, \"entries\": %lu, \"calls\": %lu",
			       row->peer, row->peer_value, row->entries, row->calls);
		puts(row + 1 < rows + count ? "}," : "}");
	}
	puts("  ]\n}");
}

static void check_name(const char *name)
{
	if (!workload_named(name) && strcmp(name, LOAD) != 0)
		die(EXIT_USAGE, "no benchmark is named \"%s\": see \"anycall bench --help\"", name);
}

static bool is_wanted(const char *name, char **names)
{
	for (char **wanted = names; *wanted; wanted++)
		if (strcmp(name, *wanted) == 0)
			return true;
	return !*names;
}

static void bench(char **names, int rounds, bool json)
{
	struct row rows[nr_workloads + 1];
	bool prepared = false;
	size_t count = 0;

	/* This comes first: before libbpf has probed, and before there are files to remove. */
	if (is_wanted(LOAD, names))
		rows[count++] = (struct row){
			.name = LOAD,
			.per = "object",
			.value = measure_load(workload_named("magic"), rounds),
		};
	for (size_t i = 0; i < nr_workloads; i++) {
		if (!is_wanted(workloads[i].name, names))
			continue;
		if (!prepared)
			workloads_prepare();
		prepared = true;
		rows[count++] = measure(&workloads[i], rounds);
	}
	(json ? print_json : print_table)(rows, count);
}

int bench_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "rounds", required_argument, NULL, 'r' },
		{ "help", no_argument, NULL, 'h' },
		{},
	};
	int code, rounds = 11;
	bool json = false;

	for (const struct suite *suite = suites; argc > 1 && suite->name; suite++)
		if (strcmp(argv[1], suite->name) == 0)
			return suite->main(argc - 1, argv + 1);

	while ((code = getopt_long(argc, argv, ":jr:h", options, NULL)) != -1) {
		switch (code) {
		case 'j':
			json = true;
			break;
		case 'r':
			rounds = parse_number("--rounds", optarg, 1, ROUNDS_MAX);
			break;
		case 'h':
			puts(usage);
			return 0;
		default:
			die_of_option("bench", code, argv);
		}
	}
	for (int i = optind; i < argc; i++)
		check_name(argv[i]);
	bench(argv + optind, rounds, json);
	return 0;
}
