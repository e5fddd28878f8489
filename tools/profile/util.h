/* SPDX-License-Identifier: MIT */
/* Messages, allocation that cannot fail, and a small index. */
#ifndef PROFILE_UTIL_H
#define PROFILE_UTIL_H

#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* The statuses of env(1) and timeout(1), which commands themselves seldom use. */
enum {
	EXIT_USAGE = 2,
	EXIT_PROFILER = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127
};

/* Prints one line on stderr, with any control characters in the arguments escaped. */
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
char *xprintf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
/* Returns an array that holds @count elements, with room for one more, which is zero. */
void *grow(void *array, size_t count, size_t size) __attribute__((returns_nonnull));
#define append(array, count) ((array) = grow(array, count, sizeof(*(array))), &(array)[(count)++])

uint64_t clock_ns(clockid_t clock);
uint64_t hash_string(uint64_t seed, const char *string);

/* Maps keys to numbers other than 0. A zeroed index is empty. */
struct index {
	uint64_t *keys;
	uint32_t *values;
	size_t count, capacity;
};

/* Returns 0 if the key is absent. */
uint32_t index_get(const struct index *index, uint64_t key);
void index_add(struct index *index, uint64_t key, uint32_t value);
void index_free(struct index *index);

#endif /* PROFILE_UTIL_H */
