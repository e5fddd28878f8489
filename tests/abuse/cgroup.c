// SPDX-License-Identifier: MIT
/* Processes that ask the module for more than their memory cgroup allows. */
#include "abuse.h"

#define GROUP "/sys/fs/cgroup/tight"
#define ROUNDS 2
/* What the kernel may charge by force to a process that it is killing. */
#define SLACK (256L << 10)

static long limit;

static void enter_group(void)
{
	write_file(GROUP "/cgroup.procs", "0");
}

static void set_limit(long bytes)
{
	char text[32];

	limit = bytes;
	snprintf(text, sizeof(text), "%ld", bytes);
	write_file(GROUP "/memory.max", text);
}

/* With nobody to kill, a charge fails. The process itself must then need no new page. */
static void make_windows_until_refused(void)
{
	char *window = reserve_window();
	int sessions[8], spare = 0, error = 0;

	for (size_t i = 0; i < ARRAY_SIZE(sessions); i++) {
		open_session();
		sessions[i] = OK(dup(device.fd));
	}
	close(device.fd);
	write_file("/proc/self/oom_score_adj", "-1000");
	enter_group();
	while (!error) {
		CHECK(spare < (int)ARRAY_SIZE(sessions));
		device.fd = sessions[spare++];
		error = grow_window(window, 0);
	}
	EQUAL(error, -ENOMEM);
	CHECK(spare > 1);
	/* Closing one window makes room for the one that was refused. */
	close(sessions[0]);
	EQUAL(grow_window(window, 0), 0);
}

static void grow_a_window_until_killed(void)
{
	char *window = reserve_window();

	open_session();
	enter_group();
	for (long size = 0;; size += (1 + pick(64)) * PAGE)
		EQUAL(grow_window(window, size), 0);
}

static void map_until_killed(void)
{
	int mapper;

	open_session();
	mapper = attach_mapper();
	enter_group();
	for (long size = PAGE;; size += (1 + pick(64)) * PAGE)
		EQUAL(RUN(mapper, (long)allocate(size, MAP_PRIVATE), size).result, 0);
}

static void exhaust(void (*hog)(void), int status)
{
	long kills = read_field(GROUP "/memory.events", "oom_kill");
	long hits = read_field(GROUP "/memory.events", "max");

	/* A window's page tables take 256 kB, so this moves the failure from table to table. */
	set_limit((128 + pick(128)) * PAGE);
	EQUAL(reap(spawn(hog)), status);
	CHECK(read_field(GROUP "/memory.events", "max") > hits);
	EQUAL(read_field(GROUP "/memory.events", "oom_kill") > kills, status == SIGKILL);
	AWAIT(read_field(GROUP "/memory.current", "") < limit / 2 + SLACK);
}

TEST(tight_memory_cgroup)
{
	close(device.fd);
	seed(0);
	write_file("/proc/sys/kernel/printk", "1");
	write_file("/sys/fs/cgroup/cgroup.subtree_control", "+memory");
	OK(mkdir(GROUP, 0755));
	for (int round = 0; round < ROUNDS; round++) {
		exhaust(make_windows_until_refused, 0);
		exhaust(grow_a_window_until_killed, SIGKILL);
		exhaust(map_until_killed, SIGKILL);
	}
	CHECK(read_field(GROUP "/memory.peak", "") <= 256 * PAGE + SLACK);
	await_everything_released();
	AWAIT(!rmdir(GROUP));
}
