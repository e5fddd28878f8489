// SPDX-License-Identifier: MIT
/* Programs that never end, and everything that must go on regardless. */
#include <linux/membarrier.h>

#include "harness.h"

#define GROUP "/sys/fs/cgroup/module-test"
#define SECOND_CPU "/sys/devices/system/cpu/cpu1/online"
#define MEMORY_SIZE (1 << 20)
#define REFERENCES "/sys/module/anycall/refcnt"

enum kind {
	BLOCKED,
	CALLING,
	COPYING,
	MAPPING,
	SPINNING,
	NR_KINDS
};

/* Each program sets its word of this shared page at the start of each round. */
static volatile long *alive;
static enum kind kind;
static int run_flags;
static pid_t victims[NR_KINDS];

#define ANNOUNCE SET64(R1, &alive[kind]), SET(R2, 1), KFUNC(ANYCALL_FN_STORE8)
/* Repeats @count instructions until they yield an error or the budget is spent. */
#define ENDLESSLY(count, ...)                                      \
	PROGRAM(ANNOUNCE, JUMP_IF_SPENT((count) + 1), __VA_ARGS__, \
		JUMP_IF(BPF_JSGE, R0, 0, -(count) - 2), RETURN(ANYCALL_AGAIN))

static void run_for_ever(void)
{
	char *memory = allocate(MEMORY_SIZE, MAP_PRIVATE);
	int ends[2];

	OK(pipe(ends));
	open_session();
	if (kind == BLOCKED)
		ENDLESSLY(5, SET(R1, ends[0]), SET64(R2, memory), SET(R3, 1), KFUNC(__NR_read));
	else if (kind == CALLING)
		ENDLESSLY(1, KFUNC(__NR_getpid));
	else if (kind == COPYING)
		ENDLESSLY(6, SET64(R1, memory), SET64(R2, memory + ANYCALL_COPY_MAX),
			  SET(R3, ANYCALL_COPY_MAX), KFUNC(ANYCALL_FN_COPY_USER));
	else if (kind == MAPPING)
		ENDLESSLY(8, SET64(R1, memory), SET(R2, MEMORY_SIZE), KFUNC(ANYCALL_FN_MAP),
			  JUMP_IF(BPF_JEQ, R0, 0, 2), MOV(R1, R0), KFUNC(ANYCALL_FN_UNMAP),
			  KFUNC(ANYCALL_FN_MAP_ERROR));
	else
		ENDLESSLY(1, SET(R0, 0));
	pin(0, 1);
	run(0, run_flags, (struct anycall_context){});
	FAIL("program %d ended", kind);
}

static void start_victims(void)
{
	pin(0, 0);
	alive = allocate(PAGE, MAP_SHARED);
	for (kind = 0; kind < NR_KINDS; kind++)
		victims[kind] = spawn(run_for_ever);
	for (int i = 0; i < NR_KINDS; i++)
		AWAIT(alive[i]);
	await_sleeping(victims[BLOCKED]);
}

static void kill_victims(void)
{
	for (int i = 0; i < NR_KINDS; i++)
		OK(kill(victims[i], SIGKILL));
	for (int i = 0; i < NR_KINDS; i++)
		EQUAL(reap(victims[i]), SIGKILL);
}

/* In a child, so that a hang is a failure with a line number. */
static void beside_victims(void (*action)(void))
{
	start_victims();
	EQUAL(reap(spawn(action)), 0);
	kill_victims();
}

static void share_their_cpu(void)
{
	pin(0, 1);
	for (int i = 0; i < 3; i++)
		usleep(1000);
}

TEST(endless_programs_yield_and_can_be_killed)
{
	beside_victims(share_their_cpu);
}

TEST(endless_resumable_programs_yield_and_can_be_killed)
{
	run_flags = ANYCALL_RUN_RESUMABLE;
	beside_victims(share_their_cpu);
}

static void wait_for_grace_periods(void)
{
	long before = read_field(REFERENCES, "");
	int fd = OK(load_caller(__NR_getpid));

	OK(syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0));
	/* A sleepable program lets go of the module after a grace period of RCU Tasks Trace. */
	EQUAL(read_field(REFERENCES, ""), before + 1);
	close(fd);
	AWAIT(read_field(REFERENCES, "") == before);
}

TEST(endless_programs_do_not_stall_rcu)
{
	beside_victims(wait_for_grace_periods);
}

static void unplug_their_cpu(void)
{
	write_file(SECOND_CPU, "0");
	write_file(SECOND_CPU, "1");
}

TEST(endless_programs_do_not_stall_cpu_hotplug)
{
	beside_victims(unplug_their_cpu);
}

static void freeze_their_cgroup(void)
{
	char pid[16];

	for (int i = 0; i < NR_KINDS; i++) {
		snprintf(pid, sizeof(pid), "%d", victims[i]);
		write_file(GROUP "/cgroup.procs", pid);
	}
	write_file(GROUP "/cgroup.freeze", "1");
	AWAIT(read_field(GROUP "/cgroup.events", "frozen"));
	for (int i = 0; i < NR_KINDS; i++)
		alive[i] = 0;
	write_file(GROUP "/cgroup.freeze", "0");
	for (int i = 0; i < NR_KINDS; i++)
		AWAIT(alive[i]);
}

TEST(endless_programs_do_not_stall_the_cgroup_freezer)
{
	OK(mkdir(GROUP, 0755));
	beside_victims(freeze_their_cgroup);
	AWAIT(!rmdir(GROUP));
}

/* Goes as far towards suspending as freezing every task, and fails if one will not. */
static void freeze_the_system(void)
{
	write_file("/sys/module/suspend/parameters/pm_test_delay", "0");
	write_file("/sys/power/pm_test", "freezer");
	write_file("/sys/power/state", "freeze");
}

TEST(endless_programs_do_not_stall_suspend)
{
	beside_victims(freeze_the_system);
}
