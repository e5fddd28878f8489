// SPDX-License-Identifier: MIT
/*
 * Usage: memory THREADS
 * Prints the resident KiB of a process whose threads are all inside a marked function.
 */
#include <anycall.h>
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int arrivals[2];

ANYCALL static long arrive(void)
{
	return write(arrivals[1], "", 1);
}

ANYCALL static void *stay(void *unused)
{
	(void)unused;
	arrive();
	sleep(600);
	return NULL;
}

int main(int argc, char **argv)
{
	long threads = argc == 2 ? strtol(argv[1], NULL, 10) : 0, resident = 0;
	char line[256];
	pthread_t thread;
	FILE *rollup;

	if (pipe(arrivals) || arrive() != 1)
		err(1, "pipe");
	for (long i = 0; i <= threads; i++)
		if ((i && pthread_create(&thread, NULL, stay, NULL)) ||
		    read(arrivals[0], line, 1) != 1)
			errx(1, "cannot start a thread");
	rollup = fopen("/proc/self/smaps_rollup", "r");
	while (rollup && fgets(line, sizeof(line), rollup))
		sscanf(line, "Rss: %ld", &resident);
	printf("%ld\n", resident);
	return !rollup || fclose(rollup);
}
