// SPDX-License-Identifier: MIT
/*
 * The bounded calls. Each answer is held against real calls made around it, so no amount of
 * preemption can make a right answer look wrong.
 */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>

#include "probe.h"

#define BOUND_NS 1000000
#define USUAL_ERROR_NS 30000
#define ROUNDS 3000
#define FIELDS (sizeof(struct rusage) / sizeof(long))

static __thread clockid_t chosen_clock;
static __thread int chosen_who;

static long long library_ns(clockid_t clock)
{
	struct timespec time;

	CHECK(!clock_gettime(clock, &time) && time.tv_nsec < 1000000000);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void read_chosen_clock(void)
{
	library_ns(chosen_clock);
}

static void read_chosen_usage(void)
{
	struct rusage usage;

	CHECK(!getrusage(chosen_who, &usage));
}

static void warm_clock(clockid_t clock)
{
	chosen_clock = clock;
	wait_for_bypass(read_chosen_clock);
}

/* Sleeps that are shorter than the bound, and add up to far more. */
static void disturb(int round)
{
	if (round % 64 == 0)
		usleep(200);
}

static void check_clock(clockid_t clock)
{
	long long last = 0;

	warm_clock(clock);
	for (int round = 0; round < ROUNDS; round++) {
		long long before = clock_ns(clock), answer = library_ns(clock);

		CHECK(answer >= last && answer >= before - BOUND_NS);
		CHECK(answer <= clock_ns(clock) + BOUND_NS);
		last = answer;
		disturb(round);
	}
}

static void *check_thread_clocks(void *unused)
{
	clockid_t own;

	check_clock(CLOCK_THREAD_CPUTIME_ID);
	CHECK(!pthread_getcpuclockid(pthread_self(), &own));
	check_clock(own);
	return unused;
}

CASE("timed", thread_clock)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, check_thread_clocks, NULL));
	check_thread_clocks(NULL);
	CHECK(!pthread_join(thread, NULL));
}

CASE("timed", process_clock)
{
	clockid_t own;

	check_clock(CLOCK_PROCESS_CPUTIME_ID);
	CHECK(!clock_getcpuclockid(getpid(), &own));
	check_clock(own);
}

/* The bound alone would let a clock stand still between real calls, or run at twice the speed. */
CASE("timed", clock_keeps_pace_between_real_calls)
{
	int close_enough = 0;

	warm_clock(CLOCK_THREAD_CPUTIME_ID);
	for (int round = 0; round < ROUNDS; round++) {
		long long before = clock_ns(chosen_clock), answer = library_ns(chosen_clock);

		close_enough += answer >= before - USUAL_ERROR_NS &&
				answer <= clock_ns(chosen_clock) + USUAL_ERROR_NS;
	}
	CHECK(close_enough > ROUNDS / 2);
}

static void burn(long long ns)
{
	for (ns += clock_ns(CLOCK_THREAD_CPUTIME_ID); clock_ns(CLOCK_THREAD_CPUTIME_ID) < ns;)
		;
}

static void *read_other_clock(void *clock)
{
	warm_clock(CLOCK_THREAD_CPUTIME_ID);
	for (int i = 0; i < EAGER; i++) {
		long long before = clock_ns((long)clock);

		CHECK(library_ns((long)clock) >= before);
	}
	return NULL;
}

CASE("timed", clocks_of_others)
{
	clockid_t clock;
	pthread_t thread;

	burn(20 * BOUND_NS);
	CHECK(!pthread_getcpuclockid(pthread_self(), &clock));
	CHECK(!pthread_create(&thread, NULL, read_other_clock, (void *)(long)clock));
	CHECK(!pthread_join(thread, NULL));
}

CASE("timed", children_start_from_zero)
{
	pid_t child;

	burn(50 * BOUND_NS);
	warm_clock(CLOCK_PROCESS_CPUTIME_ID);
	warm_clock(CLOCK_THREAD_CPUTIME_ID);
	child = fork();
	if (!child) {
		CHECK(library_ns(chosen_clock) <= clock_ns(chosen_clock) + BOUND_NS);
		check_clock(CLOCK_THREAD_CPUTIME_ID);
		check_clock(CLOCK_PROCESS_CPUTIME_ID);
		_exit(0);
	}
	expect_success(child);
}

static _Atomic long long latest_time, latest_faults;

/* Whatever anybody has been told before, this reader must be told no less. */
static void read_after_others(void)
{
	long long time = latest_time, faults = latest_faults;
	long long answer = library_ns(CLOCK_PROCESS_CPUTIME_ID);
	struct rusage usage;

	CHECK(!getrusage(RUSAGE_SELF, &usage));
	CHECK(answer >= time && usage.ru_minflt >= faults);
	latest_time = answer;
	latest_faults = usage.ru_minflt;
}

static void cause_fault(void)
{
	char *page = mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(page != MAP_FAILED);
	*(volatile char *)page = 1;
	munmap(page, 1);
}

static void *race(void *unused)
{
	wait_for_bypass(read_after_others);
	for (int round = 0; round < 10 * ROUNDS; round++) {
		read_after_others();
		if (round % 64 == 0)
			cause_fault();
	}
	return unused;
}

static void read_in_handler(int signal)
{
	(void)signal;
	read_after_others();
}

CASE("timed", never_backwards_across_threads_and_handlers)
{
	struct sigaction action = { .sa_handler = read_in_handler, .sa_flags = SA_RESTART };
	struct itimerval often = { { 0, 2000 }, { 0, 2000 } };
	pthread_t threads[2];

	CHECK(!sigaction(SIGALRM, &action, NULL) && !setitimer(ITIMER_REAL, &often, NULL));
	for (int i = 0; i < 2; i++)
		CHECK(!pthread_create(&threads[i], NULL, race, NULL));
	for (int i = 0; i < 2; i++)
		CHECK(!pthread_join(threads[i], NULL));
}

static bool at_most(const struct rusage *low, const struct rusage *high)
{
	const long *lows = (const long *)low, *highs = (const long *)high;

	/* The kernel's own peak of resident memory is an estimate, and can fall. */
	for (size_t i = offsetof(struct rusage, ru_ixrss) / sizeof(long); i < FIELDS; i++)
		if (lows[i] > highs[i])
			return false;
	return !timercmp(&low->ru_utime, &high->ru_utime, >) &&
	       !timercmp(&low->ru_stime, &high->ru_stime, >);
}

static void check_usage(int who)
{
	struct rusage older = { 0 }, newer = { 0 }, last = { 0 };
	long long newer_at = 0;

	chosen_who = who;
	wait_for_bypass(read_chosen_usage);
	for (int round = 0; round < ROUNDS; round++) {
		struct rusage answer, after = { 0 };

		/* From here on, @older is more than the bound old. */
		if (clock_ns(CLOCK_MONOTONIC) > newer_at + BOUND_NS) {
			older = newer;
			CHECK(!raw_syscall(SYS_getrusage, who, &newer));
			newer_at = clock_ns(CLOCK_MONOTONIC);
		}
		CHECK(!getrusage(who, &answer) && !raw_syscall(SYS_getrusage, who, &after));
		CHECK(at_most(&older, &answer) && at_most(&answer, &after));
		CHECK(at_most(&last, &answer) && last.ru_maxrss <= answer.ru_maxrss);
		CHECK(answer.ru_maxrss > 0);
		last = answer;
		cause_fault();
	}
}

CASE("timed", thread_usage)
{
	check_usage(RUSAGE_THREAD);
}

CASE("timed", process_usage)
{
	check_usage(RUSAGE_SELF);
}

CASE("timed", a_sleep_is_seen_at_once)
{
	chosen_who = RUSAGE_THREAD;
	wait_for_bypass(read_chosen_usage);
	for (int round = 0; round < EAGER; round++) {
		struct rusage answer, real = { 0 };

		usleep(1);
		CHECK(!raw_syscall(SYS_getrusage, RUSAGE_THREAD, &real));
		CHECK(!getrusage(RUSAGE_THREAD, &answer) && answer.ru_nvcsw >= real.ru_nvcsw);
	}
}

CASE("timed", a_reaped_child_is_seen_at_once)
{
	chosen_who = RUSAGE_CHILDREN;
	for (int round = 0; round < 10; round++) {
		struct rusage answer, real = { 0 };
		pid_t child = fork();
		siginfo_t info;

		if (!child)
			_exit(0);
		CHECK(!waitid(P_PID, child, &info, WEXITED | WNOWAIT));
		wait_for_bypass(read_chosen_usage);
		expect_success(child);
		CHECK(!getrusage(RUSAGE_CHILDREN, &answer));
		CHECK(!raw_syscall(SYS_getrusage, RUSAGE_CHILDREN, &real));
		CHECK(at_most(&real, &answer) && at_most(&answer, &real) && real.ru_minflt > 0);
	}
}

CASE("special", bounded_calls_pass_through)
{
	expect_bypassed();
	chosen_clock = CLOCK_THREAD_CPUTIME_ID;
	chosen_who = RUSAGE_THREAD;
	for (int i = 0; i < EAGER; i++)
		CHECK(!stays_in_user_space(read_chosen_clock) &&
		      !stays_in_user_space(read_chosen_usage));
}
