// SPDX-License-Identifier: MIT
#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "corpus.h"

#define CALLS 100

static _Atomic long shared;
static __thread long own;

ANYCALL long work(long *scratch)
{
	for (int i = 0; i < CALLS; i++) {
		own += close(-1) < 0 && errno == EBADF;
		shared++;
		*scratch += own;
	}
	return *scratch;
}

static void *thread(void *unused)
{
	long *scratch = anycall_malloc(sizeof(*scratch)), result;

	(void)unused;
	*scratch = 0;
	result = work(scratch);
	anycall_free(scratch);
	return (void *)result;
}

static int in_child(pid_t child, long *scratch)
{
	int status;

	if (child == 0)
		_exit((int)(work(scratch) % 251));
	waitpid(child, &status, 0);
	return status;
}

int main(void)
{
	long *scratch = anycall_malloc(sizeof(*scratch));
	pthread_t threads[8];
	void *result;

	*scratch = 0;
	for (size_t i = 0; i < COUNT(threads); i++)
		pthread_create(&threads[i], NULL, thread, NULL);
	for (size_t i = 0; i < COUNT(threads); i++) {
		pthread_join(threads[i], &result);
		SHOW((long)result);
	}
	SHOW(shared);
	SHOW(work(scratch));
	SHOW(in_child(fork(), scratch));
	SHOW(in_child((pid_t)syscall(SYS_fork), scratch));
	SHOW(work(scratch));

	close_range(3, ~0U, 0);
	SHOW(work(scratch));
	SHOW(work(scratch));
	SHOW(dup(1));
	anycall_free(scratch);
}
