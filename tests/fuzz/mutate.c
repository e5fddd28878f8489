// SPDX-License-Identifier: MIT
/*
 * Usage: mutate OBJECT FIRST_SEED COUNT
 *
 * Damages an object in COUNT ways, opens each result and, where there is a module, loads it.
 * Each must succeed or leave one line that explains. Prints how many got how far.
 */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <anycall/libanycall.h>

static unsigned char original[1 << 16], damaged[sizeof(original)];
static char last_words[64];

static void name_seed(int signal)
{
	(void)!write(STDERR_FILENO, last_words, strlen(last_words));
	raise(signal);
}

static size_t damage(size_t size, long seed)
{
	static const unsigned char bytes[] = { 0, 1, 2, 8, 0x7f, 0x80, 0xff };

	srand48(seed);
	memcpy(damaged, original, size);
	for (long left = 1 + lrand48() % 4; left; left--) {
		size_t at = lrand48() % (size - 8);

		switch (lrand48() % 4) {
		case 0:
			damaged[at] ^= 1 << lrand48() % 8;
			break;
		case 1:
			damaged[at] = lrand48();
			break;
		case 2:
			damaged[at & ~3UL] = lrand48() % 32;
			break;
		default:
			memset(damaged + at, bytes[lrand48() % sizeof(bytes)], 1 + lrand48() % 8);
		}
	}
	return lrand48() % 32 ? size : lrand48() % size;
}

int main(int argc, char **argv)
{
	const struct sigaction action = { .sa_handler = name_seed, .sa_flags = SA_RESETHAND };
	FILE *file = argc == 4 ? fopen(argv[1], "re") : NULL;
	long opened = 0, loaded = 0, first, count;
	size_t size;

	if (!file)
		errx(2, "usage: mutate OBJECT FIRST_SEED COUNT");
	size = fread(original, 1, sizeof(original), file);
	fclose(file);
	if (size <= 8 || size == sizeof(original))
		errx(2, "the object is too small or too large");
	first = atol(argv[2]);
	count = atol(argv[3]);
	sigaction(SIGSEGV, &action, NULL);
	sigaction(SIGABRT, &action, NULL);

	for (long seed = first; seed < first + count; seed++) {
		struct anycall *object;
		int error;

		snprintf(last_words, sizeof(last_words), "crashed at seed %ld\n", seed);
		error = anycall_open_memory(damaged, damage(size, seed), &object);
		if (!error) {
			opened++;
			error = anycall_load(object);
			loaded += !error;
		}
		anycall_close(object);
		if (error && (!strstr(anycall_error(), ": ") || strpbrk(anycall_error(), "\n\033")))
			errx(1, "seed %ld gave %d with \"%s\"", seed, error, anycall_error());
	}
	printf("%ld %ld\n", opened, loaded);
	return 0;
}
