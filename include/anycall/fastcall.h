/* SPDX-License-Identifier: MIT */
/*
 * Fastcalls: a provider's short, trusted function, called at the cost of a mode switch.
 * Link with `pkg-config --libs anycall-fastcall`. Errors are negative errno values.
 */
#ifndef ANYCALL_FASTCALL_H
#define ANYCALL_FASTCALL_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FASTCALL_SYSCALL_NR 4000

struct fastcall;

/* Returns NULL if this kernel runs fastcalls, and otherwise the reason why it does not. */
const char *fastcall_unsupported(void);

/* Registers the function of /dev/fastcall/PROVIDER, and returns the slot to call it by. */
int fastcall_open(const char *provider, struct fastcall **fastcall);

/* Maps a shared region, which lasts until fastcall_close(). `size` may be NULL. */
int fastcall_map(struct fastcall *fastcall, unsigned int region, void **address, size_t *size);

void fastcall_close(struct fastcall *fastcall);

/* Describes an error from fastcall_open(). */
const char *fastcall_strerror(int error);

/* Returns the function's result, or -ENOSYS if the slot is empty. */
static inline long fastcall0(int slot)
{
	long result = FASTCALL_SYSCALL_NR;
	unsigned long index = (unsigned int)slot;

	__asm__ volatile("syscall"
			 : "+a"(result), "+D"(index)
			 :
			 : "rsi", "rdx", "rcx", "r8", "r9", "r10", "r11", "cc", "memory");
	return result;
}

static inline long fastcall2(int slot, unsigned long a, unsigned long b)
{
	long result = FASTCALL_SYSCALL_NR;
	unsigned long index = (unsigned int)slot;

	__asm__ volatile("syscall"
			 : "+a"(result), "+D"(index), "+S"(a), "+d"(b)
			 :
			 : "rcx", "r8", "r9", "r10", "r11", "cc", "memory");
	return result;
}

static inline long fastcall1(int slot, unsigned long a)
{
	return fastcall2(slot, a, 0);
}

static inline long fastcall3(int slot, unsigned long a, unsigned long b, unsigned long c)
{
	long result = FASTCALL_SYSCALL_NR;
	unsigned long index = (unsigned int)slot;
	register unsigned long third __asm__("r10") = c;

	__asm__ volatile("syscall"
			 : "+a"(result), "+D"(index), "+S"(a), "+d"(b), "+r"(third)
			 :
			 : "rcx", "r8", "r9", "r11", "cc", "memory");
	return result;
}

#ifdef __cplusplus
}
#endif

#endif /* ANYCALL_FASTCALL_H */
