// SPDX-License-Identifier: MIT
/* Wrappers that do more than pass their arguments on, and arithmetic that BPF lacks. */
#include <time.h>

#include "libc.h"

int LIBC(usleep)(unsigned int microseconds)
{
	struct timespec time = { microseconds / 1000000, microseconds % 1000000 * 1000L };

	return nanosleep(&time, NULL);
}

unsigned int LIBC(sleep)(unsigned int seconds)
{
	struct timespec time = { .tv_sec = seconds };

	return nanosleep(&time, &time) ? time.tv_sec : 0;
}

#define BYTE_ORDER_FUNCTION(name, bits)                 \
	uint##bits##_t LIBC(name)(uint##bits##_t value) \
	{                                               \
		return __builtin_bswap##bits(value);    \
	}

BYTE_ORDER_FUNCTION(htons, 16)
BYTE_ORDER_FUNCTION(ntohs, 16)
BYTE_ORDER_FUNCTION(htonl, 32)
BYTE_ORDER_FUNCTION(ntohl, 32)

struct halves {
	uint64_t low, high;
};

/* Unsigned 128-bit division. Returns the quotient, or the remainder if asked. */
OUT_OF_LINE struct halves LIBC(divide128)(uint64_t low, uint64_t high, uint64_t divisor_low,
					  uint64_t divisor_high, uint64_t want_remainder)
{
	const unsigned __int128 divisor = (unsigned __int128)divisor_high << 64 | divisor_low;
	unsigned __int128 quotient = (unsigned __int128)high << 64 | low, remainder = 0;

	/* This also raises SIGFPE for a divisor of 0. */
	if (!divisor_high && (!high || !divisor_low)) {
		volatile uint64_t narrow = divisor_low;

		/* NOLINTNEXTLINE(clang-analyzer-core.DivideZero) */
		return (struct halves){ want_remainder ? low % narrow : low / narrow, 0 };
	}
	for (int bit = 0; bit < 128; bit++) {
		remainder = remainder << 1 | quotient >> 127;
		quotient <<= 1;
		if (remainder >= divisor) {
			remainder -= divisor;
			quotient |= 1;
		}
	}
	if (want_remainder)
		quotient = remainder;
	return (struct halves){ (uint64_t)quotient, (uint64_t)(quotient >> 64) };
}
