/* SPDX-License-Identifier: MIT */
/*
 * The part of libc that runs in the kernel. anycall-ld replaces each call of NAME with one of
 * __anycall_NAME, less NAME's leading underscores.
 *
 * These functions become part of both machines. The native one has the real libc at hand,
 * which is faster, so each loop starts by asking where it runs.
 */
#ifndef ANYCALL_LIBC_H
#define ANYCALL_LIBC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LIBC(name) __anycall_##name
#define OUT_OF_LINE __attribute__((noinline))

/* Either answer is safe at any time, since the machines may swap at any memory access. */
bool __anycall_in_kernel(void);
/* Tells the native machine what the kernel would have paid for work that libc has done. */
void __anycall_charge(size_t price);
/* memcpy() of up to ANYCALL_COPY_MAX bytes, by the module. */
void __anycall_copy(void *to, const void *from, size_t size);

/* The price of looking at one byte in a loop. */
#define PER_BYTE 12

static inline bool native(size_t price)
{
	if (__anycall_in_kernel())
		return false;
	__anycall_charge(price);
	return true;
}

void *LIBC(memcpy)(void *to, const void *from, size_t size);
void *LIBC(memmove)(void *to, const void *from, size_t size);
void *LIBC(memset)(void *to, int byte, size_t size);
void *LIBC(memchr)(const void *memory, int byte, size_t size);
void *LIBC(memmem)(const void *haystack, size_t size, const void *needle, size_t needle_size);
size_t LIBC(strlen)(const char *string);
size_t LIBC(strnlen)(const char *string, size_t limit);
char *LIBC(strncpy)(char *to, const char *from, size_t size);

#endif /* ANYCALL_LIBC_H */
