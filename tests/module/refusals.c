// SPDX-License-Identifier: MIT
/* Calls that must not be made. */
#include <bpf/bpf.h>
#include <poll.h>
#include <sys/epoll.h>

#include "harness.h"

/* In the direct map of a guest, which has no KASLR; text; and the first invalid address. */
static const unsigned long kernel_addresses[] = { 0xffff888000100000, 0xffffffff81000000,
						  1UL << 47 };

TEST(kernel_addresses_are_refused)
{
	int copy_in = PROGRAM(MOV(R1, FP), ADD(R1, -8), SET(R2, 8), GET(R3, 0),
			      KFUNC(ANYCALL_FN_COPY_FROM_USER), EXIT);
	int copy_out = PROGRAM(STORE_IMM(BPF_DW, FP, -8, 0), GET(R1, 0), MOV(R2, FP), ADD(R2, -8),
			       SET(R3, 8), KFUNC(ANYCALL_FN_COPY_TO_USER), EXIT);
	int map = PROGRAM(GET(R1, 0), SET(R2, 8), KFUNC(ANYCALL_FN_MAP), JUMP_IF(BPF_JEQ, R0, 0, 2),
			  MOV(R1, R0), KFUNC(ANYCALL_FN_UNMAP), KFUNC(ANYCALL_FN_MAP_ERROR), EXIT);
	int fd = OK(open("file", O_RDWR | O_CREAT, 0600));
	long word = 0;

	EQUAL(write(fd, "contents", 8), 8);
	for (size_t i = 0; i < ARRAY_SIZE(kernel_addresses); i++) {
		unsigned long address = kernel_addresses[i];

		EQUAL(KCALL(__NR_pwrite64, fd, address, 8, 0), -EFAULT);
		EQUAL(KCALL(__NR_pread64, fd, address, 8, 0), -EFAULT);
		EQUAL(KCALL(__NR_open, address, O_RDONLY), -EFAULT);
		EQUAL(KCALL(ANYCALL_FN_LOAD8, address), ANYCALL_FAULT);
		EQUAL(KCALL(ANYCALL_FN_STORE8, address, 0), -EFAULT);
		EQUAL(KCALL(ANYCALL_FN_SWAP, address, 8, 1, 1), -EFAULT);
		EQUAL(KCALL(ANYCALL_FN_COPY_USER, &word, address, 8), -EFAULT);
		EQUAL(KCALL(ANYCALL_FN_COPY_USER, address, &word, 8), -EFAULT);
		EQUAL(RUN(copy_in, address).result, -EFAULT);
		EQUAL(RUN(copy_out, address).result, -EFAULT);
		EQUAL(RUN(map, address).result, -EFAULT);
		EQUAL(grow_window((void *)(address & -ANYCALL_WINDOW_SIZE), 0), -EFAULT);
	}
	check_rejected("not a scalar", CODE(MOV(R1, FP), KFUNC(__NR_uname), EXIT));
}

static void check_forbidden(long nr)
{
	struct anycall_run request = RUN(caller(ANYCALL_FN_SYSCALL), 0, nr);

	EQUAL(request.context.word[0], -ENOSYS);
	EQUAL(request.calls, 0);
	request = RUN_RESUMABLE(caller(ANYCALL_FN_SYSCALL), 0, nr);
	EQUAL(request.context.word[0], ANYCALL_STOPPED);
	EQUAL(request.stop, ANYCALL_STOP_DECLINED);
}

TEST(calls_off_the_allowlist_are_refused)
{
	static const int never[] = { __NR_clone,   __NR_clone3,		__NR_execve,
				     __NR_exit,	   __NR_exit_group,	__NR_rt_sigreturn,
				     __NR_bpf,	   __NR_mmap,		__NR_munmap,
				     __NR_seccomp, __NR_setuid,		__NR_prctl,
				     __NR_ptrace,  __NR_rt_sigprocmask, __NR_restart_syscall };

	for (size_t i = 0; i < ARRAY_SIZE(never); i++)
		CHECK(!is_allowed(never[i]));
	for (long nr = -2; nr < ANYCALL_NR_FNS + 2; nr++) {
		if (!is_allowed(nr))
			check_forbidden(nr);
	}
	check_forbidden(__X32_SYSCALL_BIT | __NR_getpid);
	check_forbidden(1L << 32 | __NR_getpid);
}

TEST(temporary_signal_masks_are_refused)
{
	int epoll = OK(epoll_create1(0));
	struct epoll_event event;
	struct timespec now = {};
	sigset_t mask = {};
	const long indirect[] = { (long)&mask, 8 };
	const struct step steps[] = {
		STEP(__NR_ppoll, NULL, 0, &now, &mask, 8),
		STEP(__NR_pselect6, 0, NULL, NULL, NULL, &now, indirect),
		STEP(__NR_epoll_pwait, epoll, &event, 1, 0, &mask, 8),
		STEP(__NR_epoll_pwait2, epoll, &event, 1, &now, &mask, 8),
	};

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		EQUAL(call_by_name(steps[i]), -EPERM);
		EQUAL(call_by_number(steps[i]), -EPERM);
		EQUAL(RUN_RESUMABLE(script(&steps[i], 1)).stop, ANYCALL_STOP_DECLINED);
	}
}

TEST(nested_runs_are_refused)
{
	struct anycall_run inner = { .program = PROGRAM(RETURN(0)) };
	/* The kernel ignores the upper half of the command. */
	struct anycall_run outer = RUN(
		SCRIPT(STEP(__NR_ioctl, device.fd, ANYCALL_IOC_RUN, &inner), STEP(__NR_getpid),
		       STEP(__NR_ioctl, device.fd, 1L << 32 | ANYCALL_IOC_RUN, &inner),
		       STEP(ANYCALL_FN_SYSCALL, __NR_ioctl, device.fd, ANYCALL_IOC_RUN, &inner)));

	EQUAL(outer.context.word[0], -EBUSY);
	EQUAL(outer.context.word[1], getpid());
	EQUAL(outer.context.word[2], -EBUSY);
	EQUAL(outer.context.word[3], -EBUSY);
	EQUAL(inner.rounds, 0);
}

static struct bpf_test_run_opts test_run(int fd, struct anycall_context *context)
{
	struct bpf_test_run_opts options = {
		.sz = sizeof(options),
		.ctx_in = context,
		.ctx_size_in = sizeof(*context),
	};

	OK(bpf_prog_test_run_opts(OK(fd), &options));
	return options;
}

static long call_in_test_run(struct step step)
{
	struct anycall_context context = {};

	memcpy(context.word, step.word, sizeof(step.word));
	test_run(load_caller(step.word[0]), &context);
	return context.word[0];
}

TEST(calls_under_prog_test_run_are_refused)
{
	struct anycall_context context = {};
	long word = 5, copy = 6;

	/* What a run leaves behind on the kernel's stack must not help. */
	EQUAL(grow_window(reserve_window(), PAGE), 0);
	EQUAL(KCALL(__NR_getpid), getpid());

	EQUAL(call_in_test_run(STEP(__NR_getpid)), -EPERM);
	EQUAL(call_in_test_run(STEP(ANYCALL_FN_SYSCALL, __NR_getpid)), -EPERM);
	EQUAL(call_in_test_run(STEP(ANYCALL_FN_LOAD8, &word)), ANYCALL_FAULT);
	EQUAL(call_in_test_run(STEP(ANYCALL_FN_STORE8, &word, 0)), -EPERM);
	EQUAL(call_in_test_run(STEP(ANYCALL_FN_SWAP, &word, 8, 5, 0)), -EPERM);
	EQUAL(call_in_test_run(STEP(ANYCALL_FN_COPY_USER, &word, &copy, 8)), -EPERM);
	EQUAL(word, 5);
	EQUAL((int)test_run(load(CODE(GET_WINDOW, UNLESS_NULL, RETURN(0))), &context).retval, -1);
	EQUAL((int)test_run(
		      load(CODE(SET64(R1, &word), SET(R2, 8), KFUNC(ANYCALL_FN_MAP), UNLESS_NULL,
				MOV(R1, R0), KFUNC(ANYCALL_FN_UNMAP), RETURN(0))),
		      &context)
		      .retval,
	      -1);
}

TEST(other_program_types_cannot_name_the_calls)
{
	EQUAL(load_as(BPF_PROG_TYPE_SCHED_CLS, 0, CODE(KFUNC(__NR_getpid), EXIT)), -EACCES);
	EQUAL(load_as(BPF_PROG_TYPE_RAW_TRACEPOINT, 0, CODE(KFUNC(__NR_getpid), EXIT)), -EACCES);
}
