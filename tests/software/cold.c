// SPDX-License-Identifier: MIT
/* A loop with the shape of a real program's: its rare path makes system calls too. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

int step(int fd, long offset)
{
	return lseek(fd, offset, SEEK_SET) >= 0;
}

/* Every round leaves the kernel, so this is no candidate either. */
void recover(int fd)
{
	do
		puts("recovering");
	while (lseek(fd, 0, SEEK_SET) < 0);
}

long drain(int fd, long count)
{
	long done = 0;

	for (long offset = -1; offset < count; offset++) {
		if (step(fd, offset))
			done++;
		else
			recover(fd);
	}
	return done;
}

int main(void)
{
	int fd = open("/proc/self/exe", O_RDONLY);

	if (fd < 0)
		return 1;
	printf("%ld\n", drain(fd, 100));
	return 0;
}
