// SPDX-License-Identifier: MIT
/*
 * Usage: uring-peers measure EXAMPLES_DIR ROUNDS
 *        uring-peers search linked|unlinked|loop <LIST
 *
 * "measure" prints lines of "JOB VARIANT BATCH OURS THEIRS", and then "workers N" for the threads
 * that io_uring has started. Its clock runs for every thread of a guest with one CPU.
 */
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "burst.h"
#include "cli.h"
#include "measure.h"
#include "peers.h"

static const unsigned int batch_sizes[] = { 8, 32, SLOTS_MAX };

static struct searcher {
	const char *name;
	void (*run)(void);
	struct search *search; /* NULL if this kernel cannot do it */
} searchers[] = {
	{ "linked", search_linked, NULL },
	{ "unlinked", search_unlinked, NULL },
	{ "loop", search_in_loop, NULL },
};

static struct searcher *const loop = &searchers[2];

/* What the peer of the workload at hand does. */
static struct searcher *searcher;
static long (*operation)(unsigned int count);

static FILE *list, *sink;
static pid_t own_pid;

static void read_list(int input, struct search *search)
{
	static char text[MAGIC_TEXT_MAX + 1];
	size_t filled = 0;
	ssize_t got;

	while ((got = read(input, text + filled, MAGIC_TEXT_MAX - filled)) > 0)
		filled += got;
	if (got < 0)
		die(2, "cannot read the list: %s", strerror(errno));
	if (filled == MAGIC_TEXT_MAX)
		die(2, "the list must be shorter than %d bytes", MAGIC_TEXT_MAX);
	text[filled++] = '\n';
	search->count = search->found = search->errors = 0;
	for (char *path = text, *end; path < text + filled; path = end + 1) {
		end = rawmemchr(path, '\n');
		*end = '\0';
		if (end == path)
			continue;
		if (search->count == MAGIC_PATHS_MAX)
			die(2, "the list must name at most %d files", MAGIC_PATHS_MAX);
		search->paths[search->count++] = (uintptr_t)path;
	}
}

static long search_list(int input, FILE *output)
{
	struct search *search = searcher->search;

	read_list(input, search);
	searcher->run();
	for (unsigned int i = 0; i < search->found; i++) {
		fputs((char *)search->paths[search->matches[i]], output);
		fputc('\n', output);
	}
	if (fflush(output))
		die(2, "cannot print a match: %s", strerror(errno));
	return search->errors ? -1 : (long)search->found;
}

static long their_search(const struct example *example __attribute__((unused)))
{
	lseek(fileno(list), 0, SEEK_SET);
	return search_list(fileno(list), sink);
}

static long their_operations(const struct example *example __attribute__((unused)))
{
	return operation(workloads_burst);
}

/* No system call is empty, so ours is getpid(). Returns the number that gave the right answer. */
static long our_operations(const struct example *example)
{
	struct burst burst = { .left = workloads_burst };

	example_run(example, BURST_GETPID, &burst, sizeof(burst));
	return burst.sum / own_pid;
}

static void compare(struct workload workload, const char *variant, unsigned int batch, int rounds)
{
	struct row row;

	workload.peer = variant;
	row = measure(&workload, rounds);
	printf("%s %s %u %.1f %.1f\n", row.name, variant, batch, row.value, row.peer_value);
}

static void compare_operations(const char *name, const char *variant,
			       long (*theirs)(unsigned int count), int rounds)
{
	struct workload workload = *workload_named(name);

	if (theirs != enter_loop)
		workload.in_kernel = our_operations;
	workload.plain = their_operations;
	operation = theirs;
	compare(workload, variant, workloads_burst, rounds);
}

static int count_workers(void)
{
	DIR *tasks = opendir("/proc/self/task");
	struct dirent *entry;
	int threads = 0;

	if (!tasks)
		die(1, "/proc/self/task: %s", strerror(errno));
	while ((entry = readdir(tasks)))
		threads += entry->d_name[0] != '.';
	closedir(tasks);
	return threads - 1;
}

static void compare_all(int rounds)
{
	struct workload magic = *workload_named("magic");

	own_pid = getpid();
	workloads_prepare();
	list = fopen("list", "re");
	sink = fopen("/dev/null", "we");
	if (!list || !sink)
		die(1, "cannot open the list and /dev/null: %s", strerror(errno));

	compare_operations("getpid", "reaped", nops_reaped, rounds);
	compare_operations("getpid", "silent", nops_silent, rounds);
	if (loop->search) {
		compare_operations("getpid", "loop", nops_in_loop, rounds);
		compare_operations("enter", "loop", enter_loop, rounds);
	}
	magic.plain = their_search;
	for (searcher = searchers; searcher < searchers + ARRAY_SIZE(searchers); searcher++) {
		/*
		 * On Linux 7.3 a worker that the loop starts inherits its migrate_disable(), and the
		 * scheduler warns. The other searches have shown whether these files need workers.
		 */
		if (searcher == loop && count_workers())
			break;
		for (size_t i = 0; searcher->search && i < ARRAY_SIZE(batch_sizes); i++) {
			searcher->search->slots = batch_sizes[i];
			compare(magic, searcher->name, batch_sizes[i], rounds);
		}
	}
	printf("workers %d\n", count_workers());
}

static int search_stdin(const char *variant)
{
	for (size_t i = 0; i < ARRAY_SIZE(searchers); i++)
		if (strcmp(variant, searchers[i].name) == 0)
			searcher = &searchers[i];
	if (!searcher)
		die(EXIT_USAGE, "no search is named \"%s\": use linked, unlinked or loop", variant);
	searcher->search = searcher == loop ? loop_open() : batches_open();
	if (!searcher->search)
		die(2, "this kernel's io_uring has no BPF loop");
	searcher->search->slots = batch_sizes[0];
	if (search_list(STDIN_FILENO, stdout) < 0)
		die(1, "%u files could not be read", searcher->search->errors);
	return 0;
}

int main(int argc, char **argv)
{
	int rounds;

	if (argc == 3 && strcmp(argv[1], "search") == 0)
		return search_stdin(argv[2]);
	if (argc != 4 || strcmp(argv[1], "measure") != 0)
		die(EXIT_USAGE,
		    "usage: uring-peers measure EXAMPLES_DIR ROUNDS, or search VARIANT <LIST");
	example_directory = argv[2];
	rounds = parse_number("ROUNDS", argv[3], 1, ROUNDS_MAX);
	searchers[0].search = searchers[1].search = batches_open();
	loop->search = loop_open();
	compare_all(rounds);
	return 0;
}
