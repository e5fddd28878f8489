// SPDX-License-Identifier: MIT
/* What the library must not do to a program, and how it takes the loss of its service. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

#include "probe.h"

static void make_bounded_calls(void)
{
	struct timespec time;
	struct rusage usage;

	CHECK(!clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time) && !getrusage(RUSAGE_SELF, &usage));
}

CASE("any", errno_is_kept)
{
	struct timespec time;
	struct rusage usage;
	uid_t id;

	errno = EDOM;
	for (int i = 0; i < 3 * EAGER; i++) {
		expect_exact(1);
		make_bounded_calls();
		CHECK(syscall(SYS_getpid) > 0 && prctl(PR_GET_DUMPABLE) >= 0);
		CHECK(*(volatile int *)&errno == EDOM);
	}
	expect_bypassed();
	CHECK(getsid(-1) == -1 && errno == ESRCH);
	CHECK(getresuid(&id, NULL, &id) == -1 && errno == EFAULT);
	CHECK(getrusage(99, &usage) == -1 && errno == EINVAL);
	CHECK(syscall(SYS_close, -1) == -1 && errno == EBADF);
	CHECK(clock_gettime(99, &time) == -1 && errno == EINVAL);
}

CASE("any", syscall_passes_six_arguments)
{
	int fd = memfd_create("two pages", 0);
	char *page;

	CHECK(pwrite(fd, "x", 1, 4096) == 1);
	page = (char *)syscall(SYS_mmap, NULL, 1, PROT_READ, MAP_SHARED, fd, 4096L);
	CHECK(page != MAP_FAILED && *page == 'x');
}

CASE("any", no_descriptor_is_kept)
{
	pid_t child;

	closefrom(3);
	expect_bypassed();
	for (int fd = 3; fd < 64; fd++)
		CHECK(dup(STDERR_FILENO) == fd);
	closefrom(3);
	expect_bypassed();
	child = fork();
	if (!child)
		finish_child();
	expect_success(child);
}

CASE("any", out_of_descriptors)
{
	struct rlimit limit, tight;

	closefrom(3);
	CHECK(!getrlimit(RLIMIT_NOFILE, &limit));
	for (tight = limit, tight.rlim_cur = 3; tight.rlim_cur <= 4; tight.rlim_cur++) {
		CHECK(!setrlimit(RLIMIT_NOFILE, &tight));
		expect_exact(2 * EAGER);
	}
	CHECK(!setrlimit(RLIMIT_NOFILE, &limit));
	expect_bypassed();
}

#define IF_CALL(name, action) \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), BPF_STMT(BPF_RET | BPF_K, action)
#define ALLOW(name) IF_CALL(name, SECCOMP_RET_ALLOW)
#define KILL(name) IF_CALL(name, SECCOMP_RET_KILL_PROCESS)
#define LOAD_NUMBER BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))
#define FILTER(code) (&(struct sock_fprog){ sizeof(code) / sizeof(code[0]), code })

/* Only what the case itself does. The errors show whether an answer came from memory. */
static struct sock_filter only_ids[] = {
	LOAD_NUMBER,
	IF_CALL(getpid, SECCOMP_RET_ERRNO | EPERM),
	IF_CALL(getppid, SECCOMP_RET_ERRNO | EPERM),
	ALLOW(gettid),
	ALLOW(getuid),
	ALLOW(geteuid),
	ALLOW(getgid),
	ALLOW(getegid),
	ALLOW(getresuid),
	ALLOW(getresgid),
	ALLOW(getpgrp),
	ALLOW(getsid),
	ALLOW(getrusage),
	ALLOW(clock_gettime),
	ALLOW(exit_group),
	BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
};

static void *live_confined(void *unused)
{
	for (int i = 0; i < 10 * EAGER || raw_syscall(SYS_getpid) > 0; i++) {
		expect_exact(1);
		make_bounded_calls();
	}
	return unused;
}

#define SECCOMP_CASES(name, install)                            \
	CASE("any", name##_before_enrolment)                    \
	{                                                       \
		CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)); \
		CHECK(!install);                                \
		live_confined(NULL);                            \
		CHECK(getpid() == -EPERM);                      \
		_exit(0);                                       \
	}                                                       \
	CASE("any", name##_after_enrolment)                     \
	{                                                       \
		expect_bypassed();                              \
		name##_before_enrolment();                      \
	}

/* clang-format off */
SECCOMP_CASES(prctl_filter, prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, FILTER(only_ids)))
SECCOMP_CASES(numbered_prctl_filter,
	      syscall(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, FILTER(only_ids)))
SECCOMP_CASES(seccomp_filter, syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, FILTER(only_ids)))
/* clang-format on */

static volatile bool started;

static void *start_and_live_confined(void *unused)
{
	started = true;
	live_confined(unused);
	_exit(0);
}

CASE("any", filter_forced_on_an_enrolling_thread)
{
	CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	for (int delay = 0; delay < 10; delay++) {
		pid_t child = fork();
		pthread_t thread;

		if (child) {
			expect_success(child);
			continue;
		}
		CHECK(!pthread_create(&thread, NULL, start_and_live_confined, NULL));
		while (!started)
			sched_yield();
		for (int i = 0; i < delay * 200; i++)
			raw_syscall(SYS_getuid);
		CHECK(!syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
			       FILTER(only_ids)));
		for (;;)
			expect_exact(1);
	}
}

#define TRAP_FLAG 0x100

static struct sock_filter no_answers[] = {
	LOAD_NUMBER,
	IF_CALL(getpid, SECCOMP_RET_ERRNO | EPERM),
	IF_CALL(getresuid, SECCOMP_RET_ERRNO | EPERM),
	IF_CALL(getrusage, SECCOMP_RET_ERRNO | EPERM),
	BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
};

static volatile int filtered_steps;

static void on_step(int signal)
{
	bool filtered = raw_syscall(SYS_getpid) < 0;
	struct rusage usage;
	uid_t id;

	(void)signal;
	CHECK((getpid() < 0) == filtered);
	CHECK((getresuid(&id, &id, &id) < 0) == filtered);
	CHECK((getrusage(RUSAGE_THREAD, &usage) < 0) == filtered);
	filtered_steps += filtered;
}

/* A handler after each instruction sees all that another thread could. */
CASE("any", filter_applies_from_its_first_instruction)
{
	struct sigaction action = { .sa_handler = on_step };

	CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !sigaction(SIGTRAP, &action, NULL));
	expect_bypassed();
	for (int i = 0; i < EAGER; i++)
		make_bounded_calls();
	__builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | TRAP_FLAG);
	CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, FILTER(no_answers)));
	__builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() & ~TRAP_FLAG);
	CHECK(filtered_steps);
}

CASE("any", probing_seccomp_changes_nothing)
{
	CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL) == -1);
	CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL) == -1);
	expect_bypassed();
}

static void execute_under(struct sock_fprog *filter, const char *name)
{
	char classes[16];

	snprintf(classes, sizeof(classes), "%u", served);
	CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, filter));
	execl("/proc/self/exe", "cases", name, classes, NULL);
	CHECK(!"exec");
}

CASE("special", stay_exact)
{
	expect_exact(10 * EAGER);
}

CASE("any", inherited_filter)
{
	struct sock_filter code[] = { LOAD_NUMBER,
				      KILL(socket),
				      KILL(bpf),
				      KILL(prctl),
				      KILL(madvise),
				      KILL(rt_sigprocmask),
				      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW) };

	execute_under(FILTER(code), "stay_exact");
}

CASE("any", trusted_filter)
{
	struct sock_filter code[] = { LOAD_NUMBER, KILL(bpf),
				      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW) };

	CHECK(!setenv("ANYCALL_BYPASS_SECCOMP", "trust", 1));
	execute_under(FILTER(code), "libc_fork");
}

CASE("service", the_page_cannot_be_written)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	int memory = open("/proc/self/mem", O_RDWR);
	char line[512], *page = NULL;

	expect_bypassed();
	CHECK(maps && memory >= 0);
	while (fgets(line, sizeof(line), maps))
		if (strstr(line, "bpf-map"))
			page = (char *)strtoul(line, NULL, 16);
	fclose(maps);
	CHECK(page && mprotect(page, BYPASS_PAGE_SIZE, PROT_READ | PROT_WRITE) == -1);
	CHECK(pwrite(memory, "", 1, (off_t)page) == -1);
}

/* Starts a service at the socket that the environment names, and waits until it listens. */
static pid_t start_service(void)
{
	char *argv[] = { "anycalld", NULL };
	struct gate log = new_gate();
	posix_spawn_file_actions_t actions;
	FILE *lines = fdopen(log.ends[0], "r");
	char line[512];
	pid_t service;

	CHECK(!unsetenv("LD_PRELOAD") && lines);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, log.ends[1], STDERR_FILENO);
	CHECK(!posix_spawnp(&service, argv[0], &actions, NULL, argv, environ));
	close(log.ends[1]);
	do
		CHECK(fgets(line, sizeof(line), lines));
	while (!strstr(line, "listening"));
	fclose(lines);
	return service;
}

static void stop_service(pid_t service, int signal)
{
	pid_t child;

	CHECK(!kill(service, signal) && waitpid(service, NULL, 0) == service);
	expect_passed_through();
	make_bounded_calls();
	CHECK(!stays_in_user_space(make_bounded_calls));
	child = fork();
	if (!child) {
		expect_passed_through();
		_exit(0);
	}
	expect_success(child);
}

CASE("special", service_dies_and_returns)
{
	pid_t service = start_service();

	expect_bypassed();
	wait_for_bypass(make_bounded_calls);
	stop_service(service, SIGKILL);
	CHECK(!setgid(51));
	service = start_service();
	expect_bypassed();
	wait_for_bypass(make_bounded_calls);
	stop_service(service, SIGTERM);
}

CASE("special", service_hangs)
{
	pid_t service = start_service();

	CHECK(!kill(service, SIGSTOP) && waitpid(service, NULL, WUNTRACED) == service);
	expect_passed_through();
	CHECK(!kill(service, SIGCONT));
	expect_bypassed();
	stop_service(service, SIGINT);
}
