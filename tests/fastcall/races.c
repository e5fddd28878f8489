// SPDX-License-Identifier: MIT
/* One CPU calls while the other takes things away. */
#include "harness.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>

#include "uapi.h"

/* What the probe's detach() leaves in its count of calls. */
#define DETACHED (1L << 40)

SCENARIO(removal_races)
{
	struct caller caller;

	start_caller(&caller, 0);
	for (int round = 0; round < 50; round++) {
		struct fastcall_registration request = {};
		int fd = open("/dev/fastcall/probe", O_RDWR);
		long *calls;

		EQUAL(ioctl(fd, FASTCALL_IOC_REGISTER, &request), 0);
		calls = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0);
		await_progress(&caller.hits);
		CHECK(probe_works(0));
		EQUAL(ioctl(fd, FASTCALL_IOC_REMOVE), 0);
		await_progress(&caller.misses);
		EQUAL(*calls, DETACHED);
		munmap(calls, PAGE);
		close(fd);
	}
	stop_caller(&caller);
}

SCENARIO(unload_races)
{
	int module = open(arguments[0], O_RDONLY);
	struct caller caller;

	start_caller(&caller, 0);
	for (int round = 0; round < 3; round++) {
		struct function probe = open_function("probe"), other;
		int unused = open("/dev/fastcall/probe", O_RDWR);
		struct fastcall_registration request = {};
		long *calls = map_region(probe, 0);

		await_progress(&caller.hits);
		EQUAL(syscall(SYS_delete_module, "fastcall_probe", O_NONBLOCK), 0);
		await_progress(&caller.misses);
		EQUAL(*calls, DETACHED);
		FAILS(ioctl(unused, FASTCALL_IOC_REGISTER, &request), ENODEV);

		/* The dead slot is not given to another function while its handle is open. */
		other = open_function("empty");
		EQUAL(other.slot, 1);
		fastcall_close(other.handle);
		fastcall_close(probe.handle);
		close(unused);
		EQUAL(syscall(SYS_finit_module, module, "", 0), 0);
	}
	stop_caller(&caller);
}

SCENARIO(succeed)
{
}

SCENARIO(exit_races)
{
	for (int round = 0; round < 12; round++) {
		pid_t child = checked_fork();
		struct caller caller;
		int status;

		if (!child) {
			start_caller(&caller, open_function("probe").slot);
			await_progress(&caller.hits);
			if (round % 3 == 0)
				raise(SIGKILL);
			if (round % 3 == 1)
				CHECK(!execl("/proc/self/exe", "scenarios", "succeed", NULL));
			_exit(0);
		}
		EQUAL(waitpid(child, &status, 0), child);
		EQUAL(status, round % 3 ? 0 : SIGKILL);
	}
}

/* Flips the first shared word between a good index and a wild one. */
static void *rewrite(void *shared)
{
	volatile unsigned long *index = shared;

	pin(1);
	for (unsigned int seed = 1;; let_other_cpu_run())
		*index = rand_r(&seed) & 0x100 ? 3 : -1UL / 16;
	return NULL;
}

static long *start_rewriting(struct function function)
{
	long *shared = map_region(function, 0);
	pthread_t thread;

	*shared = 3;
	pin(0);
	EQUAL(pthread_create(&thread, NULL, rewrite, shared), 0);
	return shared;
}

/* The template reads its request once, so only a good one ever takes effect. */
SCENARIO(rewriting_races)
{
	struct function template = open_function("template");
	long *totals = map_region(template, 1);
	long accepted = 0, refused = 0;

	start_rewriting(template)[1] = 1;
	for (; accepted < 1000 || refused < 1000; let_other_cpu_run()) {
		long result = fastcall0(template.slot);

		CHECK(result == 1 || result == -EINVAL);
		accepted += result == 1;
		refused += result < 0;
	}
	for (size_t i = 0; i < PAGE / sizeof(*totals); i++)
		EQUAL(totals[i], i == 3 ? accepted : 0);
}

/* Even a function that is fooled in mid-call stays within its region. */
SCENARIO(rewriting_in_mid_call)
{
	struct function sloppy = open_function("sloppy");
	long *counts = map_region(sloppy, 1);
	long fooled = 0;

	start_rewriting(sloppy);
	for (; fooled < 200; let_other_cpu_run())
		fooled += fastcall0(sloppy.slot) == 1;
	for (size_t i = 4; i < PAGE / sizeof(*counts); i++)
		EQUAL(counts[i], i == 15 ? fooled : 0);
}

/* The pages that are free, or are in the kernel's caches of free pages and objects. */
static long spare_pages(void)
{
	FILE *zones;
	char line[200];
	long total = 0, pages;

	write_file("/proc/sys/vm/stat_refresh", "1");
	zones = fopen("/proc/zoneinfo", "r");
	CHECK(zones);
	while (fgets(line, sizeof(line), zones))
		if (sscanf(line, " nr_free_pages %ld", &pages) == 1 ||
		    sscanf(line, " count: %ld", &pages) == 1 ||
		    sscanf(line, " nr_slab_%*s %ld", &pages) == 1)
			total += pages;
	fclose(zones);
	return total;
}

static void come_and_go(int rounds, char **providers)
{
	for (int round = 0; round < rounds; round++) {
		pid_t child = checked_fork();

		if (child) {
			reap(child);
			continue;
		}
		for (char **provider = providers; *provider; provider++) {
			struct function function = open_function(*provider);

			*(volatile char *)map_region(function, 0);
			if (round % 2)
				fastcall_close(function.handle);
		}
		_exit(0);
	}
}

/* One page lost by either half of the rounds would be over the margin. */
SCENARIO(nothing_leaks)
{
	long before, lost = 0;

	come_and_go(4, arguments);
	before = spare_pages();
	come_and_go(120, arguments);
	for (int tries = 0; tries < 100 && (lost = before - spare_pages()) > 50; tries++)
		usleep(100000);
	EQUAL(lost > 50 ? lost : 0, 0);
}
