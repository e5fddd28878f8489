// SPDX-License-Identifier: MIT
/* Seccomp filters are honoured call by call. Logging is tested with audit, in watchers.c. */
#include <linux/audit.h>
#include <linux/filter.h>
#include <pthread.h>
#include <stddef.h>

#include "filters.h"
#include "harness.h"

#define FIELD(name) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, name))
#define SKIP_UNLESS(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)
#define VERDICT(verdict) BPF_STMT(BPF_RET | BPF_K, verdict)
#define ALLOW_IF(value) SKIP_UNLESS(value, 1), VERDICT(SECCOMP_RET_ALLOW)
#define FILTER(flags, ...) install(flags, LIST(struct sock_filter, __VA_ARGS__))

static void install(int flags, struct sock_filter *code, size_t count)
{
	OK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags,
		   &(struct sock_fprog){ count, code }));
}

void filter_call(int nr, unsigned int verdict, int flags)
{
	FILTER(flags, FIELD(nr), SKIP_UNLESS(nr, 1), VERDICT(verdict), VERDICT(SECCOMP_RET_ALLOW));
}

static bool exists(const char *path)
{
	return !access(path, F_OK);
}

/* The second call is the one that the cases forbid. */
static int three_calls(void)
{
	return SCRIPT(STEP(__NR_creat, "before", 0600), STEP(__NR_mkdir, "forbidden", 0700),
		      STEP(__NR_creat, "after", 0600));
}

TEST(seccomp_sees_every_call)
{
	caller(ANYCALL_FN_SYSCALL);
	for (size_t i = 0; i < nr_allowed_calls; i++)
		caller(allowed_calls[i].nr);
	/* All but what this case needs fail, each with an errno of its own. */
	FILTER(0, FIELD(args[0]), ALLOW_IF(device.fd), ALLOW_IF(STDERR_FILENO), FIELD(nr),
	       ALLOW_IF(__NR_exit_group),
	       BPF_STMT(BPF_ALU | BPF_ADD | BPF_K, SECCOMP_RET_ERRNO + 1000),
	       BPF_STMT(BPF_RET | BPF_A, 0));
	for (size_t i = 0; i < nr_allowed_calls; i++) {
		EQUAL(KCALL(allowed_calls[i].nr), -1000 - allowed_calls[i].nr);
		EQUAL(KCALL_BY_NUMBER(allowed_calls[i].nr), -1000 - allowed_calls[i].nr);
	}
}

TEST(seccomp_sees_the_architecture_and_six_arguments)
{
	FILTER(0, FIELD(arch), SKIP_UNLESS(AUDIT_ARCH_X86_64, 13), FIELD(args[0]),
	       SKIP_UNLESS(101, 11), FIELD(args[1]), SKIP_UNLESS(102, 9), FIELD(args[2]),
	       SKIP_UNLESS(103, 7), FIELD(args[3]), SKIP_UNLESS(104, 5), FIELD(args[4]),
	       SKIP_UNLESS(105, 3), FIELD(args[5]), SKIP_UNLESS(106, 1),
	       VERDICT(SECCOMP_RET_ERRNO | EDOM), VERDICT(SECCOMP_RET_ALLOW));
	EQUAL(KCALL(__NR_copy_file_range, 101, 102, 103, 104, 105, 106), -EDOM);
	EQUAL(KCALL_BY_NUMBER(__NR_copy_file_range, 101, 102, 103, 104, 105, 106), -EDOM);
	EQUAL(KCALL(__NR_copy_file_range, 101, 102, 103, 104, 105, 107), -EBADF);
}

TEST(seccomp_errno_skips_one_call)
{
	struct anycall_run request;

	filter_call(__NR_mkdir, SECCOMP_RET_ERRNO | EDOM, 0);
	request = RUN(three_calls());
	EQUAL(request.context.word[1], -EDOM);
	EQUAL(request.calls, 2);
	CHECK(exists("before") && !exists("forbidden") && exists("after"));

	filter_call(__NR_getppid, SECCOMP_RET_ERRNO | 0xffff, 0);
	EQUAL(KCALL(__NR_getppid), -4095);
}

TEST(seccomp_strictest_filter_wins)
{
	filter_call(__NR_getppid, SECCOMP_RET_ERRNO | EDOM, 0);
	filter_call(__NR_getppid, SECCOMP_RET_LOG, 0);
	EQUAL(KCALL(__NR_getppid), -EDOM);
	/* Of equals, the newest. */
	filter_call(__NR_getppid, SECCOMP_RET_ERRNO | ERANGE, 0);
	EQUAL(KCALL(__NR_getppid), -ERANGE);
	EQUAL(KCALL(__NR_getpid), getpid());
}

static siginfo_t trapped;

static void on_trap(int number, siginfo_t *info, void *context __attribute__((unused)))
{
	trapped = *info;
	signals_caught += number == SIGSYS;
}

TEST(seccomp_trap_raises_sigsys)
{
	struct sigaction action = { .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO };

	OK(sigaction(SIGSYS, &action, NULL));
	filter_call(__NR_mkdir, SECCOMP_RET_TRAP | 9, 0);
	EQUAL(RUN(three_calls()).context.word[1], -ENOSYS);
	EQUAL(signals_caught, 1);
	EQUAL(trapped.si_syscall, __NR_mkdir);
	EQUAL(trapped.si_errno, 9);
	CHECK(exists("before") && !exists("forbidden") && !exists("after"));
}

static unsigned int verdict;

static void break_the_rule(void)
{
	catch_signal(SIGSYS, 0);
	open_session();
	filter_call(__NR_mkdir, verdict, 0);
	RUN(three_calls());
}

TEST(seccomp_kill_ends_the_process)
{
	/* The last is unknown, which the kernel also takes to mean death. */
	static const unsigned int verdicts[] = { SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_KILL_THREAD,
						 0x00010000 };

	for (size_t i = 0; i < ARRAY_SIZE(verdicts); i++) {
		int status;

		verdict = verdicts[i];
		status = reap(spawn(break_the_rule));
		CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS);
		CHECK(!unlink("before") && !exists("forbidden") && !exists("after"));
	}
}

TEST(seccomp_trace_and_notify_are_refused)
{
	filter_call(__NR_getppid, SECCOMP_RET_TRACE, 0);
	filter_call(__NR_getuid, SECCOMP_RET_USER_NOTIF, SECCOMP_FILTER_FLAG_NEW_LISTENER);
	EQUAL(KCALL(__NR_getppid), -EPERM);
	EQUAL(KCALL(__NR_getuid), -EPERM);
}

TEST(seccomp_leaves_the_call_to_a_resumable_program)
{
	/* Each is stricter than those before it. */
	static const unsigned int verdicts[] = { SECCOMP_RET_TRACE, SECCOMP_RET_USER_NOTIF,
						 SECCOMP_RET_TRAP, SECCOMP_RET_KILL_THREAD,
						 SECCOMP_RET_KILL_PROCESS };
	int program = three_calls();

	for (size_t i = 0; i < ARRAY_SIZE(verdicts); i++) {
		struct anycall_run request;

		filter_call(__NR_mkdir, verdicts[i], 0);
		request = RUN_RESUMABLE(program);
		EQUAL(request.stop, ANYCALL_STOP_DECLINED);
		EQUAL(request.context.word[1], ANYCALL_STOPPED);
		CHECK(!unlink("before") && !exists("forbidden") && !exists("after"));
	}
}

static int ready[2], resume[2];

static void *synchronise_filter(void *unused)
{
	char byte;

	EQUAL(read(ready[0], &byte, 1), 1);
	filter_call(__NR_getppid, SECCOMP_RET_ERRNO | EDOM, SECCOMP_FILTER_FLAG_TSYNC);
	EQUAL(write(resume[1], "", 1), 1);
	return unused;
}

TEST(seccomp_tsync_reaches_a_run_in_progress)
{
	struct anycall_run request;
	pthread_t thread;
	char byte;

	OK(pipe(ready));
	OK(pipe(resume));
	EQUAL(pthread_create(&thread, NULL, synchronise_filter, NULL), 0);
	request = RUN(SCRIPT(STEP(__NR_getppid), STEP(__NR_write, ready[1], "", 1),
			     STEP(__NR_read, resume[0], &byte, 1), STEP(__NR_getppid)));
	EQUAL(request.context.word[0], read_field("/proc/self/status", "PPid:"));
	EQUAL(request.context.word[3], -EDOM);
	EQUAL(pthread_join(thread, NULL), 0);
}

TEST(seccomp_denials_are_reported_to_loaders)
{
	static const struct {
		int nr;
		unsigned int bit;
	} calls[] = {
		{ __NR_getppid, 0 },
		{ __NR_bpf, ANYCALL_DENIED_BPF },
		{ __NR_madvise, ANYCALL_DENIED_MEMORY },
		{ __NR_fcntl, ANYCALL_DENIED_FILES },
		{ __NR_connect, ANYCALL_DENIED_SOCKET },
		{ __NR_ioctl, ANYCALL_DENIED_IOCTL },
	};
	unsigned int expected = 0;

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		filter_call(calls[i].nr, SECCOMP_RET_KILL_PROCESS, 0);
		expected |= calls[i].bit;
		OK(read(device.fd, &device.info, sizeof(device.info)));
		EQUAL(device.info.denied, expected);
	}
}
