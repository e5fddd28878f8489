// SPDX-License-Identifier: MIT
#include "log.h"

#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "text.h"

#define MESSAGES_PER_SECOND 10

#define PRINT_LINE(format)                                        \
	do {                                                      \
		char text[2 * PATH_MAX];                          \
		va_list arguments;                                \
                                                                  \
		va_start(arguments, format);                      \
		vsnprintf(text, sizeof(text), format, arguments); \
		va_end(arguments);                                \
		anycall_make_printable(text);                     \
		fprintf(stderr, "anycalld: %s\n", text);          \
	} while (0)

void say(const char *format, ...)
{
	PRINT_LINE(format);
}

void die(int status, const char *format, ...)
{
	PRINT_LINE(format);
	exit(status);
}

void say_sparingly(const char *format, ...)
{
	static atomic_long second, said;
	long now = now_ms() / 1000;

	if (atomic_exchange(&second, now) != now)
		said = 0;
	if (said++ < MESSAGES_PER_SECOND)
		PRINT_LINE(format);
}
