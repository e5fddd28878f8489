// SPDX-License-Identifier: MIT
#include <poll.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>

#include "corpus.h"

static volatile sig_atomic_t handled;
static int ends[2];

ANYCALL static void put(char byte)
{
	if (write(ends[1], &byte, 1) != 1)
		abort();
}

static void count(int signal)
{
	(void)signal;
	handled++;
}

static void feed_later(int signal)
{
	(void)signal;
	if (++handled == 3)
		put('x');
}

static void tick(void (*handler)(int), int flags, long microseconds)
{
	struct itimerval timer = { { 0, microseconds }, { 0, microseconds } };

	setitimer(ITIMER_REAL, &(struct itimerval){}, NULL);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
	handled = 0;
	setitimer(ITIMER_REAL, &timer, NULL);
}

ANYCALL long get(void)
{
	char byte;

	return read(ends[0], &byte, 1) == 1 ? byte : -errno;
}

ANYCALL int raised(int rounds)
{
	int late = 0;

	for (int i = 1; i <= rounds; i++) {
		kill(getpid(), SIGALRM);
		late += handled != i;
	}
	return late;
}

ANYCALL int spin(void)
{
	while (handled < 3)
		;
	return 1;
}

ANYCALL long nap(long seconds, long nanoseconds)
{
	struct timespec left = { 0, 0 };

	if (nanosleep(&(struct timespec){ seconds, nanoseconds }, &left) == 0)
		return 0;
	return errno * 10 + (left.tv_sec > 0);
}

ANYCALL long wait_for_input(void)
{
	return poll(&(struct pollfd){ ends[0], POLLIN, 0 }, 1, 600000) * 1000 + get();
}

ANYCALL long every_write_counts(int rounds)
{
	long total = 0;

	for (int i = 0; i < rounds; i++) {
		put((char)(i % 100));
		total += get();
	}
	return total;
}

/* Stops and continues the caller a few times, and then lets it go on. */
static pid_t pester(void)
{
	pid_t parent = getpid(), child = fork();

	if (child)
		return child;
	for (int i = 0; i < 4; i++) {
		usleep(20000);
		kill(parent, i % 2 ? SIGCONT : SIGSTOP);
	}
	put('y');
	_exit(0);
}

int main(void)
{
	pid_t child;

	if (pipe(ends))
		return 1;
	tick(count, 0, 0);
	SHOW(raised(20));
	tick(count, 0, 20000);
	SHOW(get());
	SHOW(nap(600, 0));
	tick(feed_later, SA_RESTART, 20000);
	SHOW(get());
	tick(count, SA_RESTART, 5000);
	SHOW(spin());
	SHOW(every_write_counts(3000));
	tick(count, 0, 0);

	child = pester();
	SHOW(wait_for_input());
	waitpid(child, NULL, 0);
	child = pester();
	SHOW(nap(0, 150000000) + get());
	waitpid(child, NULL, 0);
}
