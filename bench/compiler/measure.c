// SPDX-License-Identifier: MIT
/*
 * Usage: measure [NAME...]
 * Prints the nanoseconds per operation of each workload. Those that "anycall bench" also has do
 * the same work here, in plain C. Run it in an empty directory.
 */
#include <anycall.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define BURST 300
#define DIRECTORIES 20
#define FILES 1000
#define BYTES 1000000
#define CALLS 1000000
#define ROUNDS 5
#define MAGIC "#!/bin/sh"

static int *open_files, list, sink;
static char *text, **paths;

ANYCALL static long repeat_getpid(long count)
{
	long sum = 0;

	while (count--)
		sum += getpid();
	return sum;
}

ANYCALL static long repeat_fstatat(long count)
{
	struct stat st;
	long sum = 0;

	while (count--)
		sum += fstatat(AT_FDCWD, "list", &st, 0);
	return sum;
}

ANYCALL static long open_and_close(long count)
{
	int fds[BURST];
	long sum = 0;

	for (long i = 0; i < count; i++)
		fds[i] = open(".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	for (long i = 0; i < count; i++)
		sum += close(fds[i]);
	return sum;
}

ANYCALL static long add_sizes(long count)
{
	const int *fds = open_files;
	long total = 0;

	for (long i = 0; i < count; i++) {
		struct stat st;

		if (fstat(fds[i], &st) == 0)
			total += st.st_size;
	}
	return total;
}

/* Path N runs from starts[N] to a NUL just before starts[N + 1]. */
ANYCALL static long search_batch(char *const *starts, long count, int output)
{
	long matches = 0;

	for (long i = 0; i < count; i++) {
		int fd = open(starts[i], O_RDONLY | O_CLOEXEC);
		char start[sizeof(MAGIC) - 1];
		ssize_t got;

		if (fd < 0)
			return -1;
		lseek(fd, 0, SEEK_SET);
		got = read(fd, start, sizeof(start));
		close(fd);
		if (got == sizeof(start) && memcmp(start, MAGIC, sizeof(start)) == 0) {
			starts[i + 1][-1] = '\n';
			matches += write(output, starts[i], starts[i + 1] - starts[i]) > 0;
		}
	}
	return matches;
}

/* The hand-written search also splits its list in user space. */
static long search(long most)
{
	char *end = text + pread(list, text, BYTES, 0), *newline;
	long count = 0;

	paths[0] = text;
	while (count < most && (newline = memchr(paths[count], '\n', end - paths[count]))) {
		*newline = '\0';
		paths[++count] = newline + 1;
	}
	return search_batch(paths, count, sink);
}

ANYCALL static long find_byte(long count)
{
	const char *bytes = text;
	long i = 0;

	while (i < count && bytes[i] != '!')
		i++;
	return i;
}

/* Natively, clang vectorises this one. */
ANYCALL static long count_lines(long count)
{
	const char *bytes = text;
	long lines = 0;

	for (long i = 0; i < count; i++)
		lines += bytes[i] == '\n';
	return lines;
}

ANYCALL __attribute__((noinline)) long marked(long value)
{
	__asm__ volatile("");
	return value + 1;
}

__attribute__((noinline)) long unmarked(long value)
{
	__asm__ volatile("");
	return value + 1;
}

static long repeat_call(long (*volatile function)(long), long count)
{
	long sum = 0;

	while (count--)
		sum = function(sum);
	return sum;
}

static long call_marked(long count)
{
	return repeat_call(marked, count);
}

static long call_unmarked(long count)
{
	return repeat_call(unmarked, count);
}

static const struct workload {
	const char *name;
	long (*run)(long count);
	long count;
} workloads[] = {
	{ "getpid", repeat_getpid, BURST },
	{ "fstatat", repeat_fstatat, BURST },
	{ "open-close", open_and_close, BURST },
	{ "fstat-window", add_sizes, BURST },
	{ "magic", search, FILES },
	{ "find-byte", find_byte, BYTES },
	{ "count-lines", count_lines, BYTES },
	{ "marked", call_marked, CALLS },
	{ "unmarked", call_unmarked, CALLS },
};

static void prepare(void)
{
	char path[64];

	open_files = anycall_malloc(BURST * sizeof(*open_files));
	text = anycall_malloc(BYTES);
	paths = anycall_malloc((FILES + 1) * sizeof(*paths));
	list = open("list", O_RDWR | O_CREAT | O_EXCL, 0600);
	sink = open("/dev/null", O_WRONLY);
	if (!open_files || !text || !paths || list < 0 || sink < 0 || mkdir("tree", 0700))
		err(1, "cannot prepare");
	memset(text, 'x', BYTES);
	for (int i = 0; i < FILES; i++) {
		int fd;

		snprintf(path, sizeof(path), "tree/dir%02d", i % DIRECTORIES);
		mkdir(path, 0700);
		snprintf(path, sizeof(path), "tree/dir%02d/file%04d", i % DIRECTORIES, i);
		fd = open(path, O_WRONLY | O_CREAT, 0600);
		if (dprintf(fd, i % 100 ? "int main(void);\n" : MAGIC "\nexit 0\n") < 0)
			err(1, "%s", path);
		dprintf(list, "%s\n", path);
		if (i < BURST)
			open_files[i] = fd;
		else
			close(fd);
	}
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static int compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static void measure(const struct workload *workload)
{
	double samples[ROUNDS];

	workload->run(workload->count);
	for (int i = 0; i < ROUNDS; i++) {
		double start = now();

		workload->run(workload->count);
		samples[i] = (now() - start) / (double)workload->count;
	}
	qsort(samples, ROUNDS, sizeof(*samples), compare);
	printf("%s %.2f\n", workload->name, samples[ROUNDS / 2]);
}

int main(int argc, char **argv)
{
	prepare();
	for (int i = 1; i < argc; i++)
		for (size_t j = 0; j < sizeof(workloads) / sizeof(workloads[0]); j++)
			if (strcmp(argv[i], workloads[j].name) == 0)
				measure(&workloads[j]);
}
