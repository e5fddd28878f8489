// SPDX-License-Identifier: MIT
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "escape.h"
#include "util.h"

static void *checked(void *block)
{
	if (!block) {
		fputs("anycall profile: out of memory\n", stderr);
		exit(EXIT_PROFILER);
	}
	return block;
}

static char *format_list(const char *format, va_list arguments)
{
	char *text;

	return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

void complain(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	text = format_list(format, arguments);
	va_end(arguments);
	fputs("anycall profile: ", stderr);
	put_terminal(stderr, text);
	fputc('\n', stderr);
	free(text);
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(count ?: 1, size));
}

char *xprintf(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	text = format_list(format, arguments);
	va_end(arguments);
	return text;
}

/* The capacity is implied: the next power of two. */
void *grow(void *array, size_t count, size_t size)
{
	if (!(count & (count - 1)))
		array = checked(reallocarray(array, count ? 2 * count : 1, size));
	memset((char *)array + count * size, 0, size);
	return array;
}

uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static uint64_t mix(uint64_t value)
{
	value = (value ^ value >> 32) * UINT64_C(0x9e3779b97f4a7c15);
	return value ^ value >> 32;
}

uint64_t hash_string(uint64_t seed, const char *string)
{
	uint64_t hash = mix(seed + 1);

	for (; string && *string; string++)
		hash = mix(hash + (unsigned char)*string);
	return hash;
}

static size_t find_slot(const struct index *index, uint64_t key)
{
	size_t mask = index->capacity - 1, slot = mix(key) & mask;

	while (index->values[slot] && index->keys[slot] != key)
		slot = (slot + 1) & mask;
	return slot;
}

uint32_t index_get(const struct index *index, uint64_t key)
{
	return index->count ? index->values[find_slot(index, key)] : 0;
}

void index_add(struct index *index, uint64_t key, uint32_t value)
{
	size_t slot;

	if (2 * index->count >= index->capacity) {
		struct index larger = { .capacity = 2 * index->capacity ?: 64 };

		larger.keys = xcalloc(larger.capacity, sizeof(*larger.keys));
		larger.values = xcalloc(larger.capacity, sizeof(*larger.values));
		for (size_t i = 0; i < index->capacity; i++) {
			if (index->values[i])
				index_add(&larger, index->keys[i], index->values[i]);
		}
		index_free(index);
		*index = larger;
	}
	slot = find_slot(index, key);
	index->count += !index->values[slot];
	index->keys[slot] = key;
	index->values[slot] = value;
}

void index_free(struct index *index)
{
	free(index->keys);
	free(index->values);
	*index = (struct index){};
}
