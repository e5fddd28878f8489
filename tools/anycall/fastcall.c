// SPDX-License-Identifier: MIT
/*
 * "anycall bench fastcall", which measures what Figures 6 and 7 of the fastcall paper show, and
 * the fastcall section of "anycall doctor".
 */
#include <anycall/fastcall.h>

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <float.h>
#include <getopt.h>
#include <immintrin.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli.h"
#include "clock.h"

#define CALLS 1000
#define ROUNDS_MAX 1000
#define WORDS 8
#define REGISTRATIONS 100
#define FORKS_PER_ROUND 5

/* The kernel's CONFIG_FASTCALL_COMPARE gives each workload a system call and an ioctl. */
#define COMPARE_DEVICE "/dev/fastcall-compare"
#define COMPARE_SYSCALL(workload) (SYS_afs_syscall + (workload))
#define COMPARE_IOCTL(workload) _IO(0xFC, 8 + (workload))

static const char usage[] =
	"Usage: anycall bench fastcall [OPTION...]\n\n"
	"Compares fastcalls with functions, system calls and ioctls, and times their registration\n"
	"and fork. Run it under \"anycall-vm --kernel fastcall --icount\".\n\n"
	"  -b, --baseline  measure only getppid and fork, which any kernel can do\n"
	"  -j, --json      print JSON, not a table\n"
	"  -r, --rounds N  take the median of N rounds (default: 21)";

enum mechanism {
	FUNCTION,
	FASTCALL,
	SYSCALL,
	IOCTL,
	MECHANISMS
};

struct row {
	const char *name;
	const char *const *columns; /* ends with NULL */
	double values[MECHANISMS];
};

static const char *const mechanisms[] = { "function", "fastcall", "syscall", "ioctl", NULL };
static const char *const mappings[] = { "without_mappings", "with_mappings", NULL };
static const char *const registrations[] = { "without_registrations", "with_registrations", NULL };

static volatile long long destination[WORDS] __attribute__((aligned(64)));
static int rounds = 21;

static long user_empty(const long long *from __attribute__((unused)))
{
	return 0;
}

static long user_copy(const long long *from)
{
#pragma GCC unroll 8
	for (int i = 0; i < WORDS; i++)
		destination[i] = from[i];
	return 0;
}

static long user_copy_nt(const long long *from)
{
#pragma GCC unroll 8
	for (int i = 0; i < WORDS; i++)
		_mm_stream_si64((long long *)&destination[i], from[i]);
	_mm_sfence();
	return 0;
}

/* Like the vDSO's, the functions are called through a pointer. */
static const struct workload {
	const char *name;
	const char *provider;
	long (*volatile function)(const long long *from);
} workloads[] = {
	{ "empty", "empty", user_empty },
	{ "copy", "copy", user_copy },
	{ "copy_nt", "copy-nt", user_copy_nt },
};

/* Inline like fastcall0(), so that no side pays for libc's wrapper. */
static inline long inline_syscall(long number, long a, long b, long c)
{
	asm volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
	return number;
}

/* Stores the cost of one `call` with its loop, and exits if it fails. */
#define MEASURE(cost, what, call)                                          \
	do {                                                               \
		double samples[ROUNDS_MAX];                                \
		long result = 0;                                           \
                                                                           \
		for (int round = 0; round < rounds; round++) {             \
			double start = clock_now();                        \
                                                                           \
			for (int left = CALLS; left; left--)               \
				result = (call);                           \
			samples[round] = (clock_now() - start) / CALLS;    \
			if (result < 0)                                    \
				die(1, "%s: %s", what, strerror(-result)); \
		}                                                          \
		(cost) = median(samples, rounds);                          \
	} while (0)

static int open_provider(const char *provider, struct fastcall **fastcall)
{
	int slot = fastcall_open(provider, fastcall);

	if (slot == -ENOENT)
		die(1, "the provider \"%s\" is missing: run \"modprobe fastcall_bench\"", provider);
	if (slot < 0)
		die(1, "the provider \"%s\": %s", provider, fastcall_strerror(slot));
	return slot;
}

static void *map_region(struct fastcall *fastcall, unsigned int region)
{
	void *address;
	int error = fastcall_map(fastcall, region, &address, NULL);

	if (error)
		die(1, "cannot map a fastcall's region %u: %s", region, strerror(-error));
	return address;
}

static struct row measure_calls(size_t index, int device)
{
	static const long long from[WORDS] = { 1, 2, 3, 4, 5, 6, 7, 8 };
	const struct workload *workload = &workloads[index];
	struct row row = { .name = workload->name, .columns = mechanisms };
	bool copies = workload->function != user_empty;
	struct fastcall *fastcall;
	int slot = open_provider(workload->provider, &fastcall);

	if (copies)
		memcpy(map_region(fastcall, 0), from, sizeof(from));
	MEASURE(row.values[FUNCTION], "the function", workload->function(from));
	MEASURE(row.values[FASTCALL], "the fastcall", fastcall0(slot));
	MEASURE(row.values[SYSCALL], "the system call",
		inline_syscall(COMPARE_SYSCALL(index), (long)from, 0, 0));
	MEASURE(row.values[IOCTL], "the ioctl",
		inline_syscall(SYS_ioctl, device, COMPARE_IOCTL(index), (long)from));
	if (copies && memcmp(map_region(fastcall, 1), from, sizeof(from)) != 0)
		die(1, "the fastcall \"%s\" did not copy: report this bug", workload->provider);
	fastcall_close(fastcall);
	return row;
}

static void measure_registration(struct row *adding, struct row *removing, bool with_mappings)
{
	double added[ROUNDS_MAX], removed[ROUNDS_MAX];

	for (int round = 0; round < rounds; round++) {
		struct fastcall *fastcall;
		double start = clock_now(), middle;

		open_provider(with_mappings ? "copy" : "empty", &fastcall);
		for (unsigned int region = 0; with_mappings && region < 2; region++)
			map_region(fastcall, region);
		middle = clock_now();
		fastcall_close(fastcall);
		removed[round] = clock_now() - middle;
		added[round] = middle - start;
	}
	adding->values[with_mappings] = median(added, rounds);
	removing->values[with_mappings] = median(removed, rounds);
}

/*
 * Until the system call returns in the parent. This takes the cheapest fork, since the state of
 * the kernel's allocators moves the median by more than the difference that is sought.
 */
static double measure_fork(int count)
{
	struct fastcall *fastcalls[REGISTRATIONS];
	double least = DBL_MAX;

	for (int i = 0; i < count; i++)
		open_provider("empty", &fastcalls[i]);
	for (int round = 0; round < FORKS_PER_ROUND * rounds; round++) {
		double start = clock_now(), cost;
		long child = inline_syscall(SYS_fork, 0, 0, 0);

		if (child == 0)
			inline_syscall(SYS_exit, 0, 0, 0);
		cost = clock_now() - start;
		least = cost < least ? cost : least;
		if (child < 0)
			die(1, "cannot start a process: %s", strerror(-child));
		waitpid(child, NULL, 0);
	}
	for (int i = 0; i < count; i++)
		fastcall_close(fastcalls[i]);
	return least;
}

static void print_table(const struct row *rows, size_t count)
{
	printf("Unit: %s (%s)\n", clock_unit()->name, clock_unit()->meaning);
	for (const struct row *row = rows; row < rows + count; row++) {
		if (row == rows || row->columns != row[-1].columns) {
			printf("\n%-10s", "");
			for (const char *const *column = row->columns; *column; column++)
				printf("  %9s", *column);
			putchar('\n');
		}
		printf("%-10s", row->name);
		for (size_t i = 0; row->columns[i]; i++) {
			int width = strlen(row->columns[i]);

			printf("  %*.0f", width > 9 ? width : 9, row->values[i]);
		}
		putchar('\n');
	}
}

static void print_json(const struct row *rows, size_t count)
{
	printf("{\n  \"version\": 1,\n  \"unit\": \"%s\"", clock_unit()->name);
	for (const struct row *row = rows; row < rows + count; row++) {
		printf(",\n  \"%s\": {", row->name);
		for (size_t i = 0; row->columns[i]; i++)
			printf("%s\"%s\": %.1f", i ? ", " : "", row->columns[i], row->values[i]);
		putchar('}');
	}
	puts("\n}");
}

static void bench(bool baseline, bool json)
{
	static const char *const syscall_only[] = { "syscall", NULL };
	static const char *const plain_fork[] = { "without_registrations", NULL };
	struct row forking = { .name = "fork", .columns = baseline ? plain_fork : registrations };
	struct row getppid = { .name = "getppid", .columns = syscall_only };
	struct row adding = { .name = "register", .columns = mappings };
	struct row removing = { .name = "deregister", .columns = mappings };
	struct row rows[ARRAY_SIZE(workloads) + 4];
	size_t count = 0;

	if (!baseline && fastcall_unsupported())
		die(1, "%s", fastcall_unsupported());

	/* These come first, while the process has never had a fastcall. */
	MEASURE(getppid.values[0], "getppid", inline_syscall(SYS_getppid, 0, 0, 0));
	forking.values[0] = measure_fork(0);

	if (!baseline) {
		int device = open(COMPARE_DEVICE, O_RDONLY | O_CLOEXEC);

		if (device < 0)
			die(1, "%s: %s: run as root, on a kernel with CONFIG_FASTCALL_COMPARE",
			    COMPARE_DEVICE, strerror(errno));
		for (size_t i = 0; i < ARRAY_SIZE(workloads); i++)
			rows[count++] = measure_calls(i, device);
		close(device);
		measure_registration(&adding, &removing, false);
		measure_registration(&adding, &removing, true);
		rows[count++] = adding;
		rows[count++] = removing;
		forking.values[1] = measure_fork(REGISTRATIONS);
	}
	rows[count++] = forking;
	rows[count++] = getppid;
	(json ? print_json : print_table)(rows, count);
}

int bench_fastcall_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "baseline", no_argument, NULL, 'b' },
		{ "json", no_argument, NULL, 'j' },
		{ "rounds", required_argument, NULL, 'r' },
		{ "help", no_argument, NULL, 'h' },
		{},
	};
	bool baseline = false, json = false;
	int code;

	while ((code = getopt_long(argc, argv, ":bjr:h", options, NULL)) != -1) {
		if (code == 'h')
			return puts(usage) < 0;
		if (code == 'b')
			baseline = true;
		else if (code == 'j')
			json = true;
		else if (code == 'r')
			rounds = parse_number("--rounds", optarg, 1, ROUNDS_MAX);
		else
			die_of_option("bench fastcall", code, argv);
	}
	if (optind < argc)
		die(EXIT_USAGE, "bench fastcall takes no names: leave out \"%s\"", argv[optind]);
	bench(baseline, json);
	return 0;
}

void doctor_fastcall(void)
{
	const char *reason = fastcall_unsupported();
	struct fastcall *fastcall;
	struct dirent *entry;
	DIR *providers;
	int slot;

	if (reason) {
		doctor_line("fastcalls", "%s", reason);
		return;
	}

	/* Any other function might act on a device, so only the empty one is tried. */
	slot = fastcall_open("empty", &fastcall);
	if (slot >= 0 && fastcall0(slot) == 0)
		doctor_line("fastcalls", "work");
	else if (slot == -EPERM)
		doctor_line("fastcalls", "%s", fastcall_strerror(slot));
	else
		doctor_line("fastcalls", "enabled in the kernel");
	fastcall_close(fastcall);

	providers = opendir("/dev/fastcall");
	if (!providers) {
		doctor_line("providers", "none: load one, such as fastcall_nvme");
		return;
	}
	while ((entry = readdir(providers)))
		if (entry->d_name[0] != '.')
			doctor_line("provider", "%s", entry->d_name);
	closedir(providers);
}
