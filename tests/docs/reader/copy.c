// SPDX-License-Identifier: MIT
/* The reader's program. Usage: copy [FROM [TO]] */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static __attribute__((noinline)) ssize_t read_retrying(int fd, char *data, size_t size)
{
	ssize_t got;

	do
		got = read(fd, data, size);
	while (got < 0 && errno == EINTR);
	return got;
}

static __attribute__((noinline)) int write_fully(int fd, const char *data, size_t size)
{
	for (ssize_t put; size; data += put, size -= put) {
		put = write(fd, data, size);
		if (put < 0)
			return -1;
	}
	return 0;
}

static __attribute__((noinline)) int copy_bytes(int from, int to)
{
	char byte;

	while (read_retrying(from, &byte, 1) > 0)
		if (write_fully(to, &byte, 1))
			return 1;
	return 0;
}

int main(int argc, char **argv)
{
	int from = open(argc > 1 ? argv[1] : "/dev/null", O_RDONLY);
	int to = open(argc > 2 ? argv[2] : "/dev/null", O_WRONLY | O_CREAT | O_TRUNC, 0644);

	return getpid() < 0 || from < 0 || to < 0 || copy_bytes(from, to);
}
