// SPDX-License-Identifier: MIT
/* Signals, and the rest of what a return to user space attends to. */
#include <pthread.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/time.h>

#include "harness.h"

static int ends[2];
static char byte;

static void tick(int flags)
{
	catch_signal(SIGALRM, flags);
	OK(setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 20000 }, { 0, 20000 } }, NULL));
}

static int blocked_read(void)
{
	OK(pipe(ends));
	return SCRIPT(STEP(__NR_read, ends[0], &byte, 1), STEP(__NR_getpid));
}

TEST(interrupted_call_returns_eintr)
{
	int program = blocked_read();

	tick(SA_RESTART);
	EQUAL(RUN(program).context.word[0], -EINTR);
	CHECK(signals_caught);
}

TEST(interrupted_call_stops_a_resumable_program)
{
	const struct anycall_run fresh = { blocked_read(), .flags = ANYCALL_RUN_RESUMABLE };
	struct anycall_run request = fresh;

	tick(0);
	EQUAL(try_run(&request), -EINTR);
	EQUAL(request.stop, ANYCALL_STOP_INTERRUPTED);
	EQUAL(request.context.word[0], ANYCALL_STOPPED);
	EQUAL(request.context.word[1], ANYCALL_STOPPED);

	/* A restarted call is left to user space, and the program does not run twice. */
	tick(SA_RESTART);
	request = fresh;
	EQUAL(try_run(&request), 0);
	EQUAL(request.stop, ANYCALL_STOP_DECLINED);
	EQUAL(request.rounds, 1);
}

TEST(signal_after_a_call_stops_a_resumable_program)
{
	struct anycall_run request;

	catch_signal(SIGPIPE, 0);
	OK(pipe(ends));
	close(ends[0]);
	request = RUN_RESUMABLE(SCRIPT(STEP(__NR_write, ends[1], "", 1), STEP(__NR_getpid)));
	EQUAL(request.stop, ANYCALL_STOP_COMPLETED);
	EQUAL(request.stop_result, -EPIPE);
	EQUAL(request.calls, 1);
	EQUAL(signals_caught, 1);
}

TEST(signals_are_delivered_between_rounds)
{
	struct anycall_run request;

	catch_signal(SIGUSR1, 0);
	PROGRAM(SET(R1, getpid()), SET(R2, SIGUSR1), KFUNC(__NR_kill), RETURN(ANYCALL_AGAIN + 1));
	PROGRAM(SET64(R1, &signals_caught), KFUNC(ANYCALL_FN_LOAD4), EXIT);
	request = RUN(0);
	EQUAL(request.result, 1);
	EQUAL(request.entries, 2);
	EQUAL(request.rounds, 2);
}

/* The loop's own budget may run out first on a busy machine, so it gets more than one try. */
TEST(signal_that_is_kept_waiting_ends_the_calls)
{
	int program =
		PROGRAM(SET(R1, getpid()), SET(R2, SIGUSR1), KFUNC(__NR_kill), JUMP_IF_SPENT(2),
			KFUNC(__NR_getpid), JUMP_IF(BPF_JSGT, R0, 0, -3), EXIT);

	catch_signal(SIGUSR1, 0);
	AWAIT(RUN(program).result == -EINTR);
}

static void call_from_beyond_the_grave(void)
{
	RUN(SCRIPT(STEP(__NR_kill, getpid(), SIGKILL), STEP(__NR_mkdir, "made", 0700)));
}

TEST(no_call_follows_a_fatal_signal)
{
	EQUAL(reap(spawn(call_from_beyond_the_grave)), SIGKILL);
	EQUAL(errno_of(access("made", F_OK)), -ENOENT);
}

static int event;
static volatile long woken;

static void *wait_urgently(void *unused)
{
	eventfd_t value;

	OK(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }));
	woken = -gettid();
	OK(eventfd_read(event, &value));
	woken = 1;
	return unused;
}

TEST(thread_woken_by_a_call_runs_before_the_next)
{
	pthread_t thread;
	eventfd_t one = 1;

	pin(0, 0);
	event = OK(eventfd(0, 0));
	EQUAL(pthread_create(&thread, NULL, wait_urgently, NULL), 0);
	AWAIT(woken);
	await_sleeping(-woken);
	EQUAL(RUN(SCRIPT(STEP(__NR_write, event, &one, 8), STEP(ANYCALL_FN_LOAD8, &woken)))
		      .context.word[1],
	      1);
	EQUAL(pthread_join(thread, NULL), 0);
}

static void *migrate_main_thread(void *unused)
{
	eventfd_t value;

	OK(eventfd_read(event, &value));
	pin(getpid(), 1);
	EQUAL(write(ends[1], "", 1), 1);
	/* Going away would disturb the main thread, and so update its area after all. */
	pause();
	return unused;
}

/* glibc reads the CPU from its rseq area, which the kernel updates on the way out. */
TEST(rseq_learns_of_a_migration_during_a_run)
{
	pthread_t thread;
	eventfd_t one = 1;

	pin(0, 0);
	event = OK(eventfd(0, 0));
	OK(pipe(ends));
	EQUAL(pthread_create(&thread, NULL, migrate_main_thread, NULL), 0);
	RUN(SCRIPT(STEP(__NR_write, event, &one, 8), STEP(__NR_read, ends[0], &byte, 1)));
	EQUAL(sched_getcpu(), 1);
}
