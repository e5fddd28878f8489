/* SPDX-License-Identifier: MIT */
#ifndef WALK_UTIL_H
#define WALK_UTIL_H

#include <getopt.h>
#include <stddef.h>
#include <stdint.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* Returns the allocation, or exits if it failed. */
void *must(void *allocation) __attribute__((returns_nonnull));

/* A growing string. Zero is the empty one; free() its data. */
struct text {
	char *data;
	size_t length, capacity;
};

/* These return the data, with a NUL behind it. */
const char *text_append(struct text *text, const char *bytes, size_t size);
const char *text_printf(struct text *text, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
const char *text_cut(struct text *text, size_t length);
/* Keeps the first directory_length bytes, and adds name as a component of that path. */
const char *text_join(struct text *text, size_t directory_length, const char *name);

/* getopt_long(), except that it exits after a mistake. The letters must start with ':'. */
int next_option(int argc, char **argv, const char *letters, const struct option *options);

/* Parses the argument of an option that counts something, or exits with a message. */
uint64_t parse_count(const char *option, const char *argument, uint64_t highest);

/* The high bits are the well-mixed ones. */
static inline uint64_t hash_pair(uint64_t first, uint64_t second)
{
	return (first * 0xff51afd7ed558ccdULL + second) * 0x9e3779b97f4a7c15ULL;
}

#endif /* WALK_UTIL_H */
