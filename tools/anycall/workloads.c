// SPDX-License-Identifier: MIT
#include "workloads.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "burst.h"
#include "cli.h"
#include "magic.h"
#include "usage.h"
#include "vector.h"
#include "walk.h"

#define DIRECTORIES 20
#define FILES 1000
#define SCRIPT_EVERY 100

unsigned int workloads_burst = BURST_MAX, workloads_chunk = MAGIC_PATHS_MAX;

static char scratch[PATH_MAX];
static int open_files[BURST_MAX];
static FILE *list, *sink;

static long must(long result, const char *what)
{
	if (result < 0)
		die(1, "cannot %s in %s: %s: set TMPDIR to another file system", what, scratch,
		    strerror(errno));
	return result;
}

/* For functions that return a negative errno. */
static void must_succeed(int error, const char *what)
{
	errno = -error;
	must(error, what);
}

static void remove_scratch(void)
{
	remove_tree(scratch);
}

static void make_file(int number)
{
	const char *text = number % SCRIPT_EVERY ? "int main(void);\n" : MAGIC "\nexit 0\n";
	char path[64];
	int fd;

	snprintf(path, sizeof(path), "tree/dir%02d/file%04d", number % DIRECTORIES, number);
	fd = must(open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), "make a file");
	must(write(fd, text, strlen(text)), "write a file");
	if (number < BURST_MAX)
		open_files[number] = fd;
	else
		close(fd);
	fprintf(list, "%s\n", path);
}

void workloads_prepare(void)
{
	char path[PATH_MAX];

	must(chdir(make_temporary_directory(path)), "work");
	must(getcwd(scratch, sizeof(scratch)) ? 0 : -1, "work");
	atexit(remove_scratch);
	list = fopen("list", "w+e");
	sink = fopen("/dev/null", "we");
	must(list && sink ? 0 : -1, "make a list");

	must(mkdir("tree", 0700), "make a directory");
	for (int i = 0; i < DIRECTORIES; i++) {
		snprintf(path, sizeof(path), "tree/dir%02d", i);
		must(mkdir(path, 0700), "make a directory");
	}
	for (int i = 0; i < FILES; i++)
		make_file(i);
	must(fflush(list), "write a list");
}

#define unused __attribute__((unused))

static long enter_kernel(const struct example *example)
{
	struct anycall *object = example->object;

	for (unsigned int left = workloads_burst; left; left--)
		if (anycall_run(object, BURST_EMPTY, NULL, 0, NULL))
			die(1, "%s", anycall_error());
	return 0;
}

static long getpid_kernel(const struct example *example)
{
	struct burst burst = { .left = workloads_burst };

	example_run(example, BURST_GETPID, &burst, sizeof(burst));
	return burst.sum;
}

static long getpid_plain(const struct example *example unused)
{
	struct burst burst = { .left = workloads_burst };

	burst_getpid_plain(&burst);
	return burst.sum;
}

static long enter_plain(const struct example *example)
{
	getpid_plain(example);
	return 0;
}

/* From here on, one function serves both sides, and makes plain calls if it has no example. */
static long fstatat_both(const struct example *example)
{
	struct stat status = {};
	struct burst burst = { BURST_MAX, 0, AT_FDCWD, (uintptr_t)"list", (uintptr_t)&status };

	if (example)
		example_run(example, BURST_FSTATAT, &burst, sizeof(burst));
	else
		burst_fstatat_plain(&burst);
	must_succeed(burst.sum / BURST_MAX, "examine a file");
	return status.st_size;
}

static long vector_both(const struct example *example)
{
	int fds[VECTOR_MAX];
	struct vector vector = { (uintptr_t)fds, workloads_burst, 0, (uintptr_t)"." };

	must_succeed(example ? example_run(example, VECTOR_OPEN, &vector, sizeof(vector)) :
			       vector_open_plain(&vector),
		     "open unnamed files");
	vector.done = 0;
	must_succeed(example ? example_run(example, VECTOR_CLOSE, &vector, sizeof(vector)) :
			       vector_close_plain(&vector),
		     "close files");
	return fds[workloads_burst - 1];
}

static long add_sizes(const struct example *example, int program)
{
	struct usage usage = { .count = BURST_MAX };
	int error;

	if (example) {
		struct usage_window *window = example->window;

		memcpy(window->fds, open_files, sizeof(open_files));
		error = example_run(example, program, &usage, sizeof(usage));
	} else {
		error = usage_plain(&usage, open_files);
	}
	must_succeed(error, "examine files");
	return usage.total;
}

static long usage_copying(const struct example *example)
{
	return add_sizes(example, USAGE_COPYING);
}

static long usage_in_place(const struct example *example)
{
	return add_sizes(example, USAGE_IN_PLACE);
}

static long magic_batches(const struct example *example)
{
	struct magic_totals totals = {};

	lseek(fileno(list), 0, SEEK_SET);
	if (example)
		magic_anycall(example, fileno(list), fileno(sink), workloads_chunk, &totals);
	else
		magic_sys_burst(fileno(list), fileno(sink), workloads_chunk, &totals);
	return totals.matches;
}

static long magic_lines(bool buffered)
{
	FILE *input = fopen("list", "re");
	struct magic_totals totals = {};

	must(input ? 0 : -1, "read a list");
	if (buffered)
		magic_libc(input, sink, &totals);
	else
		magic_sys(input, fileno(sink), &totals);
	fclose(input);
	return totals.matches;
}

static long magic_by_sys(const struct example *example unused)
{
	return magic_lines(false);
}

static long magic_by_libc(const struct example *example unused)
{
	return magic_lines(true);
}

static long walk_tree(const struct example *example)
{
	int root = must(open("tree", WALK_OPEN_FLAGS), "open a directory");
	struct walk walk = {};

	if (example)
		walk_anycall(example, root, &walk);
	else
		walk_plain(root, &walk);
	must_succeed(walk.last_error, "walk the tree");
	return walk.bytes;
}

#define USAGE "usage", sizeof(struct usage_window), BURST_MAX
#define SEARCH "magic", sizeof(struct magic_batch), FILES

const struct workload workloads[] = {
	{ "enter", "run", "getpid", "burst", 0, 0, enter_kernel, enter_plain },
	{ "getpid", "call", "sys", "burst", 0, 0, getpid_kernel, getpid_plain },
	{ "fstatat", "call", "sys", "burst", 0, BURST_MAX, fstatat_both, fstatat_both },
	{ "open-close", "file", "sys", "vector", 0, 0, vector_both, vector_both },
	{ "fstat-copy", "file", "sys", USAGE, usage_copying, usage_copying },
	{ "fstat-window", "file", "sys", USAGE, usage_in_place, usage_in_place },
	{ "magic", "file", "sys-burst", SEARCH, magic_batches, magic_batches },
	{ "magic", "file", "sys", SEARCH, magic_batches, magic_by_sys },
	{ "magic", "file", "libc", SEARCH, magic_batches, magic_by_libc },
	{ "walk", "file", "sys", "walk", sizeof(struct walk_window), FILES, walk_tree, walk_tree },
};

const size_t nr_workloads = ARRAY_SIZE(workloads);

const struct workload *workload_named(const char *name)
{
	for (size_t i = 0; i < nr_workloads; i++)
		if (strcmp(name, workloads[i].name) == 0)
			return &workloads[i];
	return NULL;
}
