// SPDX-License-Identifier: MIT
/* Every way of making a process or a thread. */
#include <errno.h>
#include <linux/io_uring.h>
#include <linux/sched.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "probe.h"

#define RAW_THREAD (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD)

#define FORK_CASE(name, expression)     \
	CASE("any", name)               \
	{                               \
		pid_t child;            \
                                        \
		expect_bypassed();      \
		child = expression;     \
		if (!child)             \
			finish_child(); \
		expect_success(child);  \
		expect_bypassed();      \
	}

static struct clone_args like_fork = { .exit_signal = SIGCHLD };

/* clang-format off */
FORK_CASE(libc_fork, fork())
FORK_CASE(fork_without_handlers, _Fork())
FORK_CASE(fork_by_number, syscall(SYS_fork))
FORK_CASE(clone_by_number, syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0))
FORK_CASE(clone3_by_number, syscall(SYS_clone3, &like_fork, sizeof(like_fork)))
FORK_CASE(raw_fork, raw_syscall(SYS_fork))
FORK_CASE(raw_clone3, raw_syscall(SYS_clone3, &like_fork, sizeof(like_fork)))

#define VFORK_CASE(needs, name, expression)     \
	CASE(needs, name)                       \
	{                                       \
		pid_t child;                    \
                                                \
		expect_bypassed();              \
		child = expression;             \
		if (!child) {                   \
			expect_exact(EAGER);    \
			_exit(0);               \
		}                               \
		expect_exact(1);                \
		expect_success(child);          \
		expect_bypassed();              \
	}

#define RAW_VFORK() ({ \
	long result = SYS_vfork; \
	__asm__ volatile("syscall" : "+a"(result) : : "rcx", "r11", "memory"); \
	result; \
})

/* NOLINTBEGIN(clang-analyzer-unix.Vfork,bugprone-unsafe-functions): that is the point. */
VFORK_CASE("any", libc_vfork, vfork())
VFORK_CASE("any", vfork_by_number, syscall(SYS_vfork))
VFORK_CASE("any", clone_like_vfork, syscall(SYS_clone, CLONE_VM | CLONE_VFORK | SIGCHLD, 0, 0, 0, 0))
VFORK_CASE("service", raw_vfork, RAW_VFORK())
/* clang-format on */

CASE("any", vfork_before_the_first_call)
{
	pid_t child = vfork();

	if (!child) {
		expect_exact(EAGER);
		_exit(0);
	}
	expect_success(child);
	expect_bypassed();
}
/* NOLINTEND(clang-analyzer-unix.Vfork,bugprone-unsafe-functions) */

static struct gate go, done;

static int take_turn(void *unused)
{
	(void)unused;
	pass_gate(&go);
	expect_exact(EAGER);
	open_gate(&done);
	pass_gate(&go);
	return 0;
}

/* The sharer and its creator each try to leave answers for the other. */
static void alternate_with(pid_t (*make_sharer)(void))
{
	go = new_gate();
	done = new_gate();
	CHECK(make_sharer() > 0);
	expect_exact(EAGER);
	open_gate(&go);
	pass_gate(&done);
	expect_exact(EAGER);
	open_gate(&go);
}

static pid_t libc_sharer(void)
{
	return clone(take_turn, new_stack(), CLONE_VM | SIGCHLD, NULL);
}

static pid_t raw_sharer(void)
{
	return raw_clone(CLONE_VM | SIGCHLD, take_turn, NULL);
}

static pid_t raw_thread(void)
{
	return raw_clone(RAW_THREAD, take_turn, NULL);
}

CASE("any", libc_clone_vm)
{
	expect_bypassed();
	alternate_with(libc_sharer);
}

#define SHARER_CASES(name)                       \
	CASE("service", name##_after_enrolment)  \
	{                                        \
		expect_bypassed();               \
		alternate_with(name);            \
		expect_bypassed();               \
	}                                        \
	CASE("service", name##_before_enrolment) \
	{                                        \
		alternate_with(name);            \
		expect_bypassed();               \
	}

SHARER_CASES(raw_sharer)
SHARER_CASES(raw_thread)

static int check_and_return(void *unused)
{
	(void)unused;
	expect_exact(EAGER);
	return 0;
}

CASE("any", libc_clone_vfork)
{
	expect_bypassed();
	expect_success(clone(check_and_return, new_stack(), CLONE_VM | CLONE_VFORK, NULL));
	expect_bypassed();
}

CASE("any", failed_clones_change_nothing)
{
	expect_bypassed();
	CHECK(clone(check_and_return, new_stack(), CLONE_VM | CLONE_THREAD, NULL) == -1);
	CHECK(syscall(SYS_clone, CLONE_VM | CLONE_THREAD, 0, 0, 0, 0) == -1);
	CHECK(syscall(SYS_clone3, NULL, 0) == -1);
	expect_bypassed();
}

static int make_another_sharer(void *unused)
{
	(void)unused;
	raw_sharer();
	return 0;
}

static pid_t sharer_of_a_sharer(void)
{
	expect_success(raw_clone(CLONE_VM | SIGCHLD, make_another_sharer, NULL));
	return 1;
}

CASE("service", sharer_outlives_the_sharer_that_made_it)
{
	expect_bypassed();
	alternate_with(sharer_of_a_sharer);
	expect_bypassed();
}

static int take_over(void *unused)
{
	(void)unused;
	pass_gate(&go);
	expect_bypassed();
	open_gate(&done);
	return 0;
}

CASE("service", sharer_outlives_the_owner)
{
	pid_t owner;

	go = new_gate();
	done = new_gate();
	owner = fork();
	if (!owner) {
		expect_bypassed();
		raw_clone(CLONE_VM | SIGCHLD, take_over, NULL);
		_exit(0);
	}
	expect_success(owner);
	open_gate(&go);
	pass_gate(&done);
}

static void *check_thread(void *unused)
{
	expect_bypassed();
	return unused;
}

/* Later threads get the stacks, and so the thread-local storage, of earlier ones. */
CASE("any", threads)
{
	pthread_t threads[4];

	for (int round = 0; round < 3; round++) {
		for (int i = 0; i < 4; i++)
			CHECK(!pthread_create(&threads[i], NULL, check_thread, NULL));
		for (int i = 0; i < 4; i++)
			CHECK(!pthread_join(threads[i], NULL));
	}
	expect_bypassed();
}

/* The kernel's polling thread has its creator's thread pointer, but never uses it. */
CASE("any", io_uring_threads)
{
	for (int i = 0; i < 2; i++) {
		struct io_uring_params parameters = { .flags = IORING_SETUP_SQPOLL };

		CHECK(syscall(SYS_io_uring_setup, 1, &parameters) >= 0 || errno == ENOSYS ||
		      errno == EPERM);
		expect_bypassed();
	}
}

static void *fork_here(void *unused)
{
	libc_fork();
	return unused;
}

CASE("any", fork_from_a_thread)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, fork_here, NULL) && !pthread_join(thread, NULL));
}

static void *outlive(void *leader)
{
	CHECK(!pthread_join((pthread_t)leader, NULL));
	finish_child();
}

CASE("any", leader_exits_first)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, outlive, (void *)pthread_self()));
	pthread_exit(NULL);
}

static char classes[16];
static char *again[] = { "/proc/self/exe", "libc_fork", classes, NULL };

static void *execute(void *unused)
{
	expect_bypassed();
	execv(again[0], again);
	CHECK(!"exec");
	return unused;
}

CASE("any", spawn_and_exec_from_a_thread)
{
	pthread_t thread;
	pid_t child;

	snprintf(classes, sizeof(classes), "%u", served);
	expect_bypassed();
	CHECK(!posix_spawn(&child, again[0], NULL, NULL, again, environ));
	expect_success(child);
	expect_bypassed();
	CHECK(!pthread_create(&thread, NULL, execute, NULL));
	pthread_join(thread, NULL);
}

static volatile sig_atomic_t signals, is_child;

static void check_in_handler(int signal)
{
	(void)signal;
	expect_exact(1);
	signals++;
}

static void fork_in_handler(int signal)
{
	pid_t child = _Fork();

	(void)signal;
	is_child = !child;
	if (child)
		expect_success(child);
	signals++;
}

static void call_getpid(void)
{
	getpid();
}

/* The timer is set anew each time, so that a slow machine cannot starve the loop. */
static void call_under_signals(void (*handler)(int), int count)
{
	CHECK(signal(SIGALRM, handler) != SIG_ERR);
	while (signals < count) {
		struct itimerval soon = { .it_value.tv_usec = 20 + signals % 50 };
		int seen = signals;

		CHECK(!setitimer(ITIMER_REAL, &soon, NULL));
		while (signals == seen)
			getpid();
		expect_exact(1);
		if (is_child) {
			wait_for_bypass(call_getpid);
			expect_exact(1);
			_exit(0);
		}
	}
	expect_bypassed();
}

CASE("any", calls_in_signal_handlers)
{
	call_under_signals(check_in_handler, 300);
}

CASE("any", forks_in_signal_handlers)
{
	expect_bypassed();
	call_under_signals(fork_in_handler, 40);
}

static void *enrol_briefly(void *unused)
{
	wait_for_bypass(call_getpid);
	expect_exact(1);
	return unused;
}

CASE("special", many_short_lives)
{
	const char *count = getenv("LIVES");
	pthread_t thread;

	/* Children of a process that has had a service never make do without one. */
	expect_bypassed();
	for (int left = atoi(count ?: "1"); left; left--) {
		pid_t child = fork();

		if (!child) {
			enrol_briefly(NULL);
			_exit(0);
		}
		expect_success(child);
		CHECK(!pthread_create(&thread, NULL, enrol_briefly, NULL));
		CHECK(!pthread_join(thread, NULL));
	}
	expect_bypassed();
}
