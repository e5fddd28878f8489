// SPDX-License-Identifier: MIT
/* The window of shared memory. */
#include <sys/resource.h>

#include "harness.h"

#define POINT_AT_WORD_0 \
	GET_WINDOW, UNLESS_NULL, GET(R1, 0), AND(R1, ANYCALL_WINDOW_SIZE - 1), ADD_REG(R0, R1)

static char *window;

/* Exchanges word 1 of the context with the word at the address in word 0. */
static int exchanger(void)
{
	return PROGRAM(POINT_AT_WORD_0, GET(R1, 1), LOAD(R2, R0, 0), STORE(R0, 0, R1), PUT(1, R2),
		       RETURN(0));
}

static long exchange(int program, long offset, long value)
{
	struct anycall_run request = RUN(program, (long)window + offset, value);

	EQUAL(request.result, 0);
	return request.context.word[1];
}

TEST(window_checks_its_request)
{
	window = reserve_window();
	EQUAL(RUN(exchanger()).result, -1);
	EQUAL(errno_of(ioctl(device.fd, ANYCALL_IOC_WINDOW, NULL)), -EFAULT);
	EQUAL(grow_window(NULL, 0), -EINVAL);
	EQUAL(grow_window(window + PAGE, PAGE), -EINVAL);
	EQUAL(grow_window(window, 1), -EINVAL);
	EQUAL(grow_window(window, PAGE), 0);
	EQUAL(grow_window(reserve_window(), 2 * PAGE), -EINVAL);
	OK(mprotect(window + 2 * PAGE, PAGE, PROT_READ));
	EQUAL(grow_window(window, 3 * PAGE), -EFAULT);
	EQUAL(grow_window(window, ANYCALL_WINDOW_SIZE + PAGE), -EINVAL);
	EQUAL(read_field("/proc/self/status", "VmLck:"), PAGE / 1024);
}

TEST(window_shares_its_prefix_and_nothing_else)
{
	int program = exchanger();

	window = reserve_window();
	window[0] = 1;
	window[PAGE] = 2;
	EQUAL(grow_window(window, PAGE), 0);
	EQUAL(exchange(program, 0, 3), 1);
	EQUAL(window[0], 3);
	EQUAL(exchange(program, PAGE, 4), 0);
	EQUAL(window[PAGE], 2);
	exchange(program, ANYCALL_WINDOW_SIZE - 1, 5);

	EQUAL(grow_window(window, 2 * PAGE), 0);
	EQUAL(grow_window(window, PAGE), 0);
	EQUAL(exchange(program, PAGE, 6), 2);
	EQUAL(window[PAGE], 6);
}

TEST(window_is_no_larger_than_the_verifier_thinks)
{
	const int size = ANYCALL_WINDOW_SIZE + ANYCALL_WINDOW_SLACK;

	EQUAL(grow_window(reserve_window(), PAGE), 0);
	EQUAL(RUN(PROGRAM(GET_WINDOW, UNLESS_NULL, ADD(R0, size - 1), STORE_IMM(BPF_B, R0, 0, 1),
			  RETURN(0)))
		      .result,
	      0);
	EQUAL(RUN(PROGRAM(SET(R1, size + 1), KFUNC(ANYCALL_FN_WINDOW), UNLESS_NULL, RETURN(0)))
		      .result,
	      -1);
	check_rejected("invalid access to memory", CODE(GET_WINDOW, UNLESS_NULL, ADD(R0, size),
							STORE_IMM(BPF_B, R0, 0, 1), RETURN(0)));
}

TEST(window_grows_under_a_run_in_progress)
{
	struct anycall_window request = { (long)reserve_window(), 2 * PAGE };

	window = (char *)request.address;
	EQUAL(grow_window(window, PAGE), 0);
	/* The first store leaves the scratch page in the TLB. */
	EQUAL(RUN(PROGRAM(GET_WINDOW, UNLESS_NULL, MOV(R7, R0), STORE_IMM(BPF_B, R7, PAGE, 1),
			  SET(R1, device.fd), SET64(R2, ANYCALL_IOC_WINDOW), SET64(R3, &request),
			  KFUNC(__NR_ioctl), STORE_IMM(BPF_B, R7, PAGE, 2), EXIT))
		      .result,
	      0);
	EQUAL(window[PAGE], 2);
}

TEST(window_counts_against_the_memlock_limit)
{
	window = reserve_window();
	OK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 2 * PAGE, 2 * PAGE }));
	become_nobody();
	EQUAL(grow_window(window, 3 * PAGE), -ENOMEM);
	EQUAL(grow_window(window, 2 * PAGE), 0);
	EQUAL(read_field("/proc/self/status", "VmLck:"), 2 * PAGE / 1024);
	close(device.fd);
	EQUAL(read_field("/proc/self/status", "VmLck:"), 0);
}

#define GROUP "/sys/fs/cgroup/window-test"

static void make_and_close_windows(void)
{
	/* The kernel charges in batches, so its figure is good to a few hundred kB. */
	const long slack = 1 << 20, tables = 63 * PAGE;
	int sessions[32];
	long before;

	write_file(GROUP "/cgroup.procs", "0");
	before = read_field(GROUP "/memory.current", "");
	for (size_t i = 0; i < ARRAY_SIZE(sessions); i++) {
		open_session();
		EQUAL(grow_window(window, 0), 0);
		sessions[i] = OK(dup(device.fd));
	}
	CHECK(read_field(GROUP "/memory.current", "") >
	      before + (long)ARRAY_SIZE(sessions) * tables - slack);
	close(device.fd);
	for (size_t i = 0; i < ARRAY_SIZE(sessions); i++)
		close(sessions[i]);
	AWAIT(read_field(GROUP "/memory.current", "") < before + 2 * slack);
}

TEST(window_counts_against_the_memory_cgroup)
{
	window = reserve_window();
	write_file("/sys/fs/cgroup/cgroup.subtree_control", "+memory");
	OK(mkdir(GROUP, 0755));
	EQUAL(reap(spawn(make_and_close_windows)), 0);
	AWAIT(!rmdir(GROUP));
}

/* Page by page at first, and then across several page tables. */
TEST(window_keeps_its_pages_as_it_grows)
{
	static const long sizes[] = { 1, 2, 3, 5, 513, 1500 };
	int program = exchanger();

	window = reserve_window();
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		EQUAL(grow_window(window, sizes[i] * PAGE), 0);
	for (long page = 0; page < 1500; page++) {
		window[page * PAGE] = 1 + page % 100;
		EQUAL(exchange(program, page * PAGE, 0), 1 + page % 100);
	}
	/* A stride just short of a page table reaches every table, at varying entries. */
	for (long page = 1500; page < (long)ANYCALL_WINDOW_SIZE / PAGE; page += 511)
		EQUAL(exchange(program, page * PAGE, page), page == 1500 ? 0 : page - 511);
	close(device.fd);
	EQUAL(read_field("/proc/self/status", "VmLck:"), 0);
}

static int resume[2];

static void scribble_later(void)
{
	char byte;

	EQUAL(read(resume[0], &byte, 1), 1);
	EQUAL(window[0], 1);
	window[0] = 9;
}

TEST(window_is_not_shared_with_a_forked_child)
{
	int program = exchanger();
	pid_t child;

	window = reserve_window();
	window[0] = 1;
	EQUAL(grow_window(window, PAGE), 0);
	OK(pipe(resume));
	child = spawn(scribble_later);
	EQUAL(exchange(program, 0, 2), 1);
	EQUAL(write(resume[1], "", 1), 1);
	EQUAL(reap(child), 0);
	window[0]++;
	EQUAL(exchange(program, 0, 0), 3);
}
