// SPDX-License-Identifier: MIT
/* Usage: loops NAME COUNT. Nothing here is marked: the compiler must choose. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static long seek(int fd, long count)
{
	long sum = 0;

	for (long i = 0; i < count; i++)
		sum += lseek(fd, i, SEEK_SET);
	return sum;
}

/* From round @quiet on, each one leaves the kernel. */
static long chatter(int fd, long quiet, long count)
{
	long sum = 0;

	for (long i = 0; i < count; i++) {
		sum += lseek(fd, i, SEEK_SET);
		if (i >= quiet)
			sum += lrand48();
	}
	return sum;
}

static long compute(long count)
{
	long sum = 0;

	for (long i = 0; i < count; i++)
		sum += i * i % 7;
	return sum;
}

int main(int argc, char **argv)
{
	int fd = open("/proc/self/exe", O_RDONLY);
	long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;

	if (fd < 0 || !count)
		return 2;
	if (strcmp(argv[1], "seek") == 0)
		printf("%ld\n", seek(fd, count));
	else if (strcmp(argv[1], "chatter") == 0)
		printf("%ld\n", chatter(fd, 0, count));
	else if (strcmp(argv[1], "sour") == 0)
		printf("%ld\n", chatter(fd, count / 2, count));
	else
		printf("%ld\n", compute(count));
	return 0;
}
