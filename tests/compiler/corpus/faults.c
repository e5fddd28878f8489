// SPDX-License-Identifier: MIT
#include <limits.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

#include <anycall/abi.h>

#include "corpus.h"

static sigjmp_buf recovery;
static char *page;
static long progress;

static void on_fault(int signal, siginfo_t *info, void *context)
{
	(void)context;
	if (signal == SIGSEGV && (char *)info->si_addr == page + 100)
		mprotect(page, 4096, PROT_READ | PROT_WRITE);
	else
		siglongjmp(recovery,
			   signal * 1000 + (signal == SIGSEGV ? (int)(long)info->si_addr : 0));
}

ANYCALL long total(const volatile long *values, int count)
{
	long sum = 0;

	for (int i = 0; i < count; i++)
		sum += values[i];
	return sum;
}

ANYCALL int store(volatile char *place)
{
	int before = getpid() > 0;

	*place = 41;
	return before + *place;
}

ANYCALL int divide(int a, int b)
{
	*(volatile long *)&progress += 1;
	return a / b;
}

#define ATTEMPT(call)                                      \
	do {                                               \
		int caught = sigsetjmp(recovery, 1);       \
		if (caught)                                \
			printf("%s: %d\n", #call, caught); \
		else                                       \
			SHOW(call);                        \
	} while (0)

int main(int argc, char **argv)
{
	struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO };
	const long looks_like_a_fault[] = { 1, (long)ANYCALL_FAULT };

	(void)argv;
	page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	sigaction(SIGSEGV, &action, NULL);
	sigaction(SIGFPE, &action, NULL);
	ATTEMPT(total((long *)(16L * argc), 3));
	ATTEMPT(total((long *)(0xffffffff81000000 * argc), 1));
	ATTEMPT(total(looks_like_a_fault, 2));
	ATTEMPT(store(page + 100));
	ATTEMPT(store((char *)(8L * argc)));
	ATTEMPT(divide(7, argc - 1));
	ATTEMPT(divide(INT_MIN, -argc));
	ATTEMPT(divide(7, -argc));
	SHOW(progress);
}
