// SPDX-License-Identifier: MIT
#include <string.h>

#include "libc.h"

/* What a string of unknown length is taken to cost. */
#define TYPICAL (8 * PER_BYTE)

size_t LIBC(strlen)(const char *string)
{
	size_t length = 0;

	if (native(0)) {
		length = strlen(string);
		__anycall_charge(length * PER_BYTE);
		return length;
	}
	while (string[length])
		length++;
	return length;
}

size_t LIBC(strnlen)(const char *string, size_t limit)
{
	const char *end = LIBC(memchr)(string, 0, limit);

	return end ? (size_t)(end - string) : limit;
}

int LIBC(strncmp)(const char *left, const char *right, size_t limit)
{
	if (native(TYPICAL))
		return strncmp(left, right, limit);
	for (size_t i = 0; i < limit; i++) {
		unsigned char a = left[i], b = right[i];

		if (a != b || !a)
			return a - b;
	}
	return 0;
}

int LIBC(strcmp)(const char *left, const char *right)
{
	unsigned char a, b;

	if (native(TYPICAL))
		return strcmp(left, right);
	do {
		a = *left++;
		b = *right++;
	} while (a == b && a);
	return a - b;
}

char *LIBC(strchrnul)(const char *string, int byte)
{
	if (native(TYPICAL))
		return strchrnul(string, byte);
	while (*string && *string != (char)byte)
		string++;
	return (char *)string;
}

char *LIBC(strchr)(const char *string, int byte)
{
	char *found = LIBC(strchrnul)(string, byte);

	return *found == (char)byte ? found : NULL;
}

char *LIBC(strrchr)(const char *string, int byte)
{
	const char *found = NULL;

	if (native(TYPICAL))
		return strrchr(string, byte);
	do
		if (*string == (char)byte)
			found = string;
	while (*string++);
	return (char *)found;
}

char *LIBC(stpcpy)(char *to, const char *from)
{
	if (native(TYPICAL))
		return stpcpy(to, from);
	while ((*to = *from++))
		to++;
	return to;
}

char *LIBC(strcpy)(char *to, const char *from)
{
	LIBC(stpcpy)(to, from);
	return to;
}

char *LIBC(strcat)(char *to, const char *from)
{
	LIBC(stpcpy)(to + LIBC(strlen)(to), from);
	return to;
}

OUT_OF_LINE char *LIBC(strncpy)(char *to, const char *from, size_t size)
{
	size_t length = LIBC(strnlen)(from, size);

	LIBC(memset)(to + length, 0, size - length);
	return LIBC(memcpy)(to, from, length);
}

OUT_OF_LINE char *LIBC(strncat)(char *to, const char *from, size_t limit)
{
	size_t length = LIBC(strnlen)(from, limit);
	char *end = to + LIBC(strlen)(to);

	end[length] = '\0';
	LIBC(memcpy)(end, from, length);
	return to;
}

OUT_OF_LINE char *LIBC(strstr)(const char *haystack, const char *needle)
{
	size_t needle_size = LIBC(strlen)(needle);

	/* Measuring the whole haystack would make a series of searches quadratic. */
	for (size_t step = 2 * needle_size + 64;; haystack += step - needle_size) {
		size_t size = LIBC(strnlen)(haystack, step);
		char *found = LIBC(memmem)(haystack, size, needle, needle_size);

		if (found || size < step)
			return found;
	}
}

static size_t span(const char *string, const char *set, bool inside)
{
	size_t length = 0;

	while (string[length] && (*LIBC(strchrnul)(set, string[length]) != '\0') == inside)
		length++;
	return length;
}

OUT_OF_LINE size_t LIBC(strspn)(const char *string, const char *set)
{
	return native(4 * TYPICAL) ? strspn(string, set) : span(string, set, true);
}

OUT_OF_LINE size_t LIBC(strcspn)(const char *string, const char *set)
{
	return native(4 * TYPICAL) ? strcspn(string, set) : span(string, set, false);
}

char *LIBC(strpbrk)(const char *string, const char *set)
{
	string += LIBC(strcspn)(string, set);
	return *string ? (char *)string : NULL;
}
