/* SPDX-License-Identifier: MIT */
#ifndef DAEMON_LOG_H
#define DAEMON_LOG_H

#include <stdint.h>
#include <time.h>

#define PRINTF(at) __attribute__((format(printf, at, at + 1)))

/* Each prints "anycalld: <message>" as one line of plain text. */
void say(const char *format, ...) PRINTF(1);
void die(int status, const char *format, ...) PRINTF(2) __attribute__((noreturn));

/* For what a client can cause: drops messages beyond a few each second. */
void say_sparingly(const char *format, ...) PRINTF(1);

static inline int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#endif /* DAEMON_LOG_H */
