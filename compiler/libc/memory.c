// SPDX-License-Identifier: MIT
#include <string.h>

#include <anycall/abi.h>

#include "libc.h"

typedef uint64_t __attribute__((aligned(1), may_alias)) word;

/* Up to about this size, a loop is as cheap as a call into the module. */
#define BULK 64
/* A longer needle could make the simple search quadratic. */
#define SHORT_NEEDLE 64

static void copy_up(char *to, const char *from, size_t size)
{
	size_t done = 0;

	for (; size - done >= sizeof(word); done += sizeof(word))
		*(word *)(to + done) = *(const word *)(from + done);
	for (; done < size; done++)
		to[done] = from[done];
}

static void copy_down(char *to, const char *from, size_t size)
{
	for (; size >= sizeof(word); size -= sizeof(word))
		*(word *)(to + size - sizeof(word)) = *(const word *)(from + size - sizeof(word));
	while (size--)
		to[size] = from[size];
}

/* A loop would save little on a short copy, and every load would pay to verify it. */
OUT_OF_LINE void *LIBC(memcpy)(void *to, const void *from, size_t size)
{
	if (native(size / 4))
		return memcpy(to, from, size);
	for (size_t done = 0, step; done < size; done += step) {
		step = size - done < ANYCALL_COPY_MAX ? size - done : ANYCALL_COPY_MAX;
		__anycall_copy((char *)to + done, (const char *)from + done, step);
	}
	return to;
}

OUT_OF_LINE void *LIBC(memmove)(void *to, const void *from, size_t size)
{
	if (native(size))
		return memmove(to, from, size);
	if ((uintptr_t)to - (uintptr_t)from < size)
		copy_down(to, from, size);
	else if ((uintptr_t)from - (uintptr_t)to < size)
		copy_up(to, from, size);
	else
		LIBC(memcpy)(to, from, size);
	return to;
}

void *LIBC(mempcpy)(void *to, const void *from, size_t size)
{
	return (char *)LIBC(memcpy)(to, from, size) + size;
}

OUT_OF_LINE void *LIBC(memset)(void *to, int byte, size_t size)
{
	const uint64_t pattern = (unsigned char)byte * (UINT64_MAX / UINT8_MAX);
	const size_t seed = size < 8 * BULK ? size : 4 * BULK;
	char *bytes = to;
	size_t done = 0;

	if (native(size / 4))
		return memset(to, byte, size);
	for (; seed - done >= sizeof(word); done += sizeof(word))
		*(word *)(bytes + done) = pattern;
	for (; done < seed; done++)
		bytes[done] = (char)byte;
	while (done < size) {
		size_t step = size - done < done ? size - done : done;

		step = step < ANYCALL_COPY_MAX ? step : ANYCALL_COPY_MAX;
		__anycall_copy(bytes + done, bytes, step);
		done += step;
	}
	return to;
}

void LIBC(bzero)(void *to, size_t size)
{
	LIBC(memset)(to, 0, size);
}

int LIBC(memcmp)(const void *left, const void *right, size_t size)
{
	const unsigned char *a = left, *b = right;

	if (native(size < BULK ? size * PER_BYTE : BULK * PER_BYTE + size))
		return memcmp(left, right, size);
	for (size_t i = 0; i < size; i++) {
		int difference = a[i] - b[i];

		if (difference)
			return difference;
	}
	return 0;
}

int LIBC(bcmp)(const void *left, const void *right, size_t size)
{
	return LIBC(memcmp)(left, right, size);
}

void *LIBC(memchr)(const void *memory, int byte, size_t size)
{
	const char *bytes = memory;

	if (native(0)) {
		char *found = memchr(memory, byte, size);

		__anycall_charge((found ? (size_t)(found - bytes) : size) * PER_BYTE);
		return found;
	}
	for (size_t i = 0; i < size; i++)
		if (bytes[i] == (char)byte)
			return (char *)bytes + i;
	return NULL;
}

void *LIBC(memrchr)(const void *memory, int byte, size_t size)
{
	const char *bytes = memory;

	if (native(BULK))
		return memrchr(memory, byte, size);
	while (size--)
		if (bytes[size] == (char)byte)
			return (char *)bytes + size;
	return NULL;
}

OUT_OF_LINE void *LIBC(memmem)(const void *haystack, size_t size, const void *needle,
			       size_t needle_size)
{
	const char *at = haystack, *end;

	if (native(size * PER_BYTE) || needle_size > SHORT_NEEDLE)
		return memmem(haystack, size, needle, needle_size);
	if (!needle_size || needle_size > size)
		return needle_size ? NULL : (void *)haystack;
	end = at + (size - needle_size) + 1;
	for (; (at = LIBC(memchr)(at, *(const char *)needle, end - at)); at++)
		if (LIBC(memcmp)(at, needle, needle_size) == 0)
			return (void *)at;
	return NULL;
}
