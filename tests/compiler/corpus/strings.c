// SPDX-License-Identifier: MIT
#include "corpus.h"

#define ROOM 2048

static long where(const void *found, const char *base)
{
	return found ? (const char *)found - base : -1;
}

static void fill(char *text, size_t length, uint64_t *seed)
{
	for (size_t i = 0; i < length; i++)
		text[i] = "aab\xf0"[next_random(seed) % 4];
	text[length] = '\0';
}

static uint64_t searches(uint64_t hash, const char *a, const char *b, size_t n)
{
	hash = mix(hash, strlen(a) + 999 * strnlen(b, n));
	hash = mix(hash,
		   (strcmp(a, b) > 0) + 2 * (strncmp(a, b, n) < 0) + 4 * !memcmp(a, b, n % 4));
	hash = mix(hash, where(strchr(a, *b), a) + 999 * where(strrchr(a, *b), a));
	hash = mix(hash, where(memchr(a, *b, n), a) + 999 * where(memrchr(a, *b, n), a));
	hash = mix(hash, where(strstr(a, b), a) + 999 * where(memmem(a, n, b, n % 5), a));
	return mix(hash, strspn(a, b) + 999 * strcspn(a, b) + where(strpbrk(a, b), a));
}

ANYCALL uint64_t exercise(char *a, uint64_t seed, int rounds)
{
	char b[ROOM] = "", to[ROOM] = "";
	uint64_t hash = 0;

	while (rounds--) {
		size_t n = next_random(&seed) % (rounds % 8 ? 20 : 700), shift = seed >> 60;

		fill(a, n, &seed);
		fill(b, next_random(&seed) % 7, &seed);
		hash = searches(hash, a, b, n);
		memset(to + shift, rounds, n);
		memcpy(to + n, a, n / 2);
		memmove(to + shift, to + 5, n);
		hash = mix(hash, where(stpcpy(to + n, b), to));
		strncat(strcat(to + n, b), a, shift);
		strncpy(to + 3 * shift, b, shift);
		for (size_t i = 0; i < 2 * n + 64; i++)
			hash = mix(hash, to[i]);
	}
	return hash;
}

ANYCALL long bulk(char *area, size_t size)
{
	memset(area, 'x', size);
	area[size / 4] = '\0';
	memcpy(area + size / 2, area, size / 2);
	return (long)strlen(area + size / 2) + area[size - 1];
}

int main(void)
{
	char *heap = calloc(1, 400000), *direct = anycall_malloc(ROOM);

	memset(direct, 0, ROOM);
	SHOW(exercise(heap, 1, 100));
	SHOW(exercise(direct, 2, 100));
	SHOW(bulk(heap, 400000));
	free(heap);
	anycall_free(direct);
}
