// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "corpus.h"

typedef int quad __attribute__((vector_size(16)));

static jmp_buf outside;

ANYCALL static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

static int sum(int count, ...)
{
	va_list arguments;
	int total = 0;

	va_start(arguments, count);
	while (count--)
		total += va_arg(arguments, int);
	va_end(arguments);
	return total;
}

ANYCALL long sorted(int count)
{
	int *values = malloc(count * sizeof(*values));
	uint64_t seed = count, hash = 0;

	for (int i = 0; i < count; i++)
		values[i] = (int)(next_random(&seed) % 1000);
	qsort(values, count, sizeof(*values), compare);
	for (int i = 0; i < count; i++) {
		hash = mix(hash, values[i] + sum(2, i, count));
		if (i % 10 == 0)
			printf("value %d is %d\n", i, values[i]);
	}
	free(values);
	return (long)hash;
}

static long double halves(long double value, int times)
{
	return times ? halves(value / 2, times - 1) * halves(1.5L, times / 2) : value;
}

ANYCALL long double floating(float start, long double big, quad lanes, int rounds)
{
	double total = start;

	for (int i = 1; i <= rounds; i++) {
		total += getpid() > 0 ? 1.0 / i : 0;
		big = big * 1.25L + i;
		lanes += lanes * i;
	}
	return total + halves(big, 4) + lanes[2];
}

ANYCALL int off_the_list(long number)
{
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int status = 0, local = 1;
	pid_t child;

	page[5] = 40;
	child = fork();
	if (child == 0) {
		local += getppid() > 0;
		_exit(page[5] + local);
	}
	waitpid(child, &status, 0);
	return WEXITSTATUS(status) * 10 + local + (int)syscall(number, page, 4096L);
}

ANYCALL void escape(int value)
{
	if (getpid() > 0)
		longjmp(outside, value);
}

ANYCALL long deep(long depth)
{
	volatile char padding[100] = { 1 };

	return depth ? deep(depth - 1) / 2 + depth + padding[0] : 0;
}

int main(int argc, char **argv)
{
	static int escapes;

	(void)argv;
	setvbuf(stdout, NULL, _IOLBF, 0);
	SHOW(sorted(30 * argc));
	printf("%.18Lg\n", floating(0.5F, 3, (quad){ 1, 2, 3, 4 }, 5 * argc));
	SHOW(off_the_list(SYS_munmap * argc));
	escapes += setjmp(outside);
	if (escapes < 300)
		escape(1);
	SHOW(escapes);
	SHOW(deep(20000L * argc));
}
