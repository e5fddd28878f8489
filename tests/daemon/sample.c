// SPDX-License-Identifier: MIT
/*
 * Built by anycall-cc. Prints what it can learn of each file that it is given. It has one of
 * each thing that the compiler must dispatch on or mask: recursion, a function pointer, a
 * switch, an array of variable length, thread-local and atomic variables, and division.
 */
#include <anycall.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct finding {
	long uid, error, score;
};

static _Thread_local long files;
static atomic_long bytes;

static long count_lines(const char *text, long size)
{
	if (size <= 1)
		return size && *text == '\n';
	return count_lines(text, size / 2) + count_lines(text + size / 2, size - size / 2);
}

static long score_letters(const char *text, long size)
{
	char copy[size + 1];
	long score = 0;

	memcpy(copy, text, size);
	for (long i = 0; i < size; i++) {
		switch (copy[i]) {
		case 'a':
			score += 1;
			break;
		case 'b':
			score *= 3;
			break;
		case 'c':
			score /= files;
			break;
		case 'd':
			score -= bytes;
			break;
		}
	}
	return score;
}

static long (*volatile measures[])(const char *, long) = { count_lines, score_letters };

ANYCALL struct finding examine(const char *path, int measure)
{
	struct finding finding = { .uid = geteuid() };
	int fd = open(path, O_RDONLY);
	char text[256];
	long size;

	files++;
	size = fd < 0 ? -1 : read(fd, text, sizeof(text));
	if (size < 0) {
		finding.error = errno;
	} else {
		bytes += size;
		finding.score = measures[measure](text, size);
	}
	if (fd >= 0)
		close(fd);
	return finding;
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		struct finding finding = examine(argv[i], (i - 1) % 2);

		printf("uid %ld error %ld score %ld\n", finding.uid, finding.error, finding.score);
	}
	return 0;
}
