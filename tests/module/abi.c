// SPDX-License-Identifier: MIT
/* The device, its sessions and its ioctls, as <anycall/abi.h> describes them. */
#include <pthread.h>
#include <stddef.h>

#include "harness.h"

#define THREADS 8

TEST(info_describes_the_module)
{
	struct anycall_info info;
	struct stat st;

	EQUAL(device.info.abi_version, ANYCALL_ABI_VERSION);
	EQUAL(device.info.denied, 0);
	CHECK(nr_allowed_calls >= 120);
	for (int fn = 0; fn < ANYCALL_NR_FNS; fn++) {
		bool service = fn >= ANYCALL_FN_SYSCALL && fn <= ANYCALL_FN_COPY_USER;

		EQUAL(device.info.kfunc[fn] != 0, service || is_allowed(fn));
	}

	/* A reader built for an earlier, shorter structure gets no more than it asks for. */
	memset(&info, 0xff, sizeof(info));
	EQUAL(read(device.fd, &info, offsetof(struct anycall_info, denied)), 8);
	EQUAL(info.btf_id, device.info.btf_id);
	EQUAL(info.denied, 0xffffffff);

	OK(stat(ANYCALL_DEVICE, &st));
	EQUAL(st.st_mode, S_IFCHR | 0666);
}

TEST(attach_checks_its_request)
{
	struct anycall_attach request = { ANYCALL_ABI_VERSION + 1, OK(load(CODE(RETURN(0)))) };
	int filter = OK(load_as(BPF_PROG_TYPE_SOCKET_FILTER, 0, CODE(RETURN(0))));

	EQUAL(errno_of(ioctl(device.fd, ANYCALL_IOC_ATTACH, &request)), -EPROTO);
	EQUAL(errno_of(ioctl(device.fd, ANYCALL_IOC_ATTACH, NULL)), -EFAULT);
	EQUAL(errno_of(ioctl(device.fd, ANYCALL_IOC_RUN + 1, &request)), -ENOTTY);
	EQUAL(anycall_device_attach(&device, -1), -EBADF);
	EQUAL(anycall_device_attach(&device, STDOUT_FILENO), -EINVAL);
	EQUAL(anycall_device_attach(&device, filter), -EINVAL);
	EQUAL(anycall_device_attach(&device, request.prog_fd), 0);
}

TEST(run_checks_its_request)
{
	char *window = reserve_window();

	EQUAL(try_run(&(struct anycall_run){}), -ENOENT);
	EQUAL(PROGRAM(RETURN(0)), 0);
	EQUAL(try_run(NULL), -EFAULT);
	EQUAL(try_run(&(struct anycall_run){ .program = 1 }), -ENOENT);
	EQUAL(try_run(&(struct anycall_run){ .program = -1 }), -ENOENT);
	EQUAL(try_run(&(struct anycall_run){ .flags = 2 }), -EINVAL);
	EQUAL(try_run(&(struct anycall_run){ .stop = ANYCALL_STOP_DECLINED }), -EINVAL);
	EQUAL(try_run(&(struct anycall_run){ .window = (unsigned long)window }), -EBADF);
	EQUAL(grow_window(window, 0), 0);
	EQUAL(try_run(&(struct anycall_run){ .window = (unsigned long)window }), 0);
}

TEST(rounds_share_the_context_and_are_counted)
{
	struct anycall_run request = { .entries = 100, .calls = 200, .rounds = 300 };

	PROGRAM(KFUNC(__NR_getpid), GET(R1, 7), ADD(R1, 1), PUT(7, R1), JUMP_IF(BPF_JEQ, R1, 5, 2),
		RETURN(ANYCALL_AGAIN), RETURN(ANYCALL_AGAIN + 1));
	PROGRAM(RETURN(-7));
	request.context.word[0] = 42;
	EQUAL(try_run(&request), 0);
	EQUAL(request.result, -7);
	EQUAL(request.program, 1);
	EQUAL(request.context.word[0], 42);
	EQUAL(request.context.word[7], 5);
	EQUAL(request.entries, 101);
	EQUAL(request.calls, 205);
	EQUAL(request.rounds, 306);

	request.program = PROGRAM(RETURN(ANYCALL_AGAIN + 9));
	EQUAL(try_run(&request), -ENOENT);
	EQUAL(RUN(PROGRAM(RETURN(ANYCALL_AGAIN + ANYCALL_PROGRAMS_MAX))).rounds, 1);
}

TEST(session_holds_a_bounded_number_of_programs)
{
	int fd = OK(load(CODE(RETURN(1))));

	for (int i = 0; i < ANYCALL_PROGRAMS_MAX - 1; i++)
		EQUAL(anycall_device_attach(&device, fd), i);
	EQUAL(RUN(PROGRAM(RETURN(2))).result, 2);
	EQUAL(anycall_device_attach(&device, fd), -E2BIG);
}

static void use_inherited_session(void)
{
	EQUAL(try_run(&(struct anycall_run){}), -ESTALE);
	EQUAL(grow_window(reserve_window(), PAGE), -ESTALE);
	EQUAL(PROGRAM(RETURN(7)), 1);
	open_session();
	EQUAL(KCALL(__NR_getpid), getpid());
}

TEST(forked_child_may_attach_but_not_run)
{
	EQUAL(KCALL(__NR_getpid), getpid());
	EQUAL(reap(spawn(use_inherited_session)), 0);
	EQUAL(RUN(1).result, 7);
}

static pthread_barrier_t started;

/* Yielding in the middle of a run interleaves the threads, even on one CPU. */
static void *yield_and_identify(void *unused)
{
	pthread_barrier_wait(&started);
	for (int i = 0; i < 200; i++) {
		struct anycall_run request = RUN(0, 0, 0, 0, i);

		EQUAL(request.context.word[1], gettid());
		EQUAL(request.context.word[3], i);
		EQUAL(request.calls, 2);
	}
	return unused;
}

TEST(many_threads_run_at_once)
{
	pthread_t threads[THREADS];

	SCRIPT(STEP(__NR_sched_yield), STEP(__NR_gettid));
	pthread_barrier_init(&started, NULL, THREADS + 1);
	for (int i = 0; i < THREADS; i++)
		EQUAL(pthread_create(&threads[i], NULL, yield_and_identify, NULL), 0);
	pthread_barrier_wait(&started);
	for (int i = 1; i < 10; i++)
		EQUAL(RUN(PROGRAM(RETURN(i))).result, i);
	for (int i = 0; i < THREADS; i++)
		EQUAL(pthread_join(threads[i], NULL), 0);
}

TEST(program_may_close_its_own_session)
{
	char *window = reserve_window();

	EQUAL(grow_window(window, PAGE), 0);
	RUN(PROGRAM(GET_WINDOW, UNLESS_NULL, MOV(R7, R0), SET(R1, device.fd), KFUNC(__NR_close),
		    STORE_IMM(BPF_B, R7, 0, 'x'), RETURN(0)));
	EQUAL(window[0], 'x');
	EQUAL(try_run(&(struct anycall_run){}), -EBADF);
	EQUAL(read_field("/proc/self/status", "VmLck:"), 0);
}

/* dup2() leaves the release of the file that it replaces to the next return to user space. */
TEST(closed_files_are_released_before_the_next_call)
{
	int ends[2];
	char byte;

	OK(pipe2(ends, O_NONBLOCK));
	EQUAL(RUN(SCRIPT(STEP(__NR_dup2, ends[0], ends[1]), STEP(__NR_read, ends[0], &byte, 1)))
		      .context.word[1],
	      0);
}

static long kernel_kilobytes(void)
{
	static const char *const keys[] = { "SUnreclaim:", "VmallocUsed:", "PageTables:",
					    "Percpu:" };
	long total = 0;

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		total += read_field("/proc/meminfo", keys[i]);
	return total;
}

TEST(slow_million_runs_leave_kernel_memory_flat)
{
	char *page = allocate(PAGE, MAP_PRIVATE), *window = reserve_window();
	long before = kernel_kilobytes();

	for (int session = 0; session < 100; session++) {
		open_session();
		EQUAL(grow_window(window, PAGE), 0);
		PROGRAM(GET(R1, 0), SET(R2, 8), KFUNC(ANYCALL_FN_MAP), UNLESS_NULL, MOV(R1, R0),
			KFUNC(ANYCALL_FN_UNMAP), KFUNC(__NR_getuid), EXIT);
		for (int i = 0; i < 10000; i++)
			EQUAL(RUN(0, (long)page).result, 0);
	}
	close(device.fd);
	/* The smallest allocation, leaked by each run, would come to 7,800 kB. */
	AWAIT(kernel_kilobytes() - before < 2000);
	EQUAL(read_field("/proc/self/status", "VmLck:"), 0);
}
