// SPDX-License-Identifier: MIT
/* A main loop that loses as a whole, around one that gains. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ROUNDS 100
#define CALLS 1000
#define FIVE(x) ((x) + (x) + (x) + (x) + (x))

long inner(int fd)
{
	long sum = 0;

	/* Unrolled, since a small function would pass for a wrapper. */
	for (long i = 0; i < CALLS; i += 50)
		sum += FIVE(FIVE(lseek(fd, i, SEEK_SET) + lseek(fd, 1, SEEK_SET)));
	return sum;
}

long outer(int fd, long draws)
{
	long sum = 0;

	for (int round = 0; round < ROUNDS; round++) {
		for (long i = 0; i < draws; i++)
			sum += lrand48() < 0;
		sum += inner(fd);
	}
	return sum;
}

int main(void)
{
	int fd = open("/proc/self/exe", O_RDONLY);

	if (fd < 0)
		return 1;
	printf("%ld\n", outer(fd, CALLS));
	return 0;
}
