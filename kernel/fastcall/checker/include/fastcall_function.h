/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * All that a fastcall function has: fixed-size types, error numbers, its regions and a few
 * instructions that C cannot spell. There is no libc and no kernel to call.
 */
#ifndef FASTCALL_FUNCTION_H
#define FASTCALL_FUNCTION_H

#include <stdbool.h>
#include <linux/errno.h>
#include <linux/types.h>

/* As the kernel's asm/fastcall_provider.h has them. */
#define FASTCALL_PRIVATE 1
#define FASTCALL_SHARED_RO 2
#define FASTCALL_SHARED_RW 3
#define FASTCALL_DEVICE 4

/*
 * Marks the one entry point, whose helpers are all inlined into it:
 *
 *	FASTCALL long fastcall_main(const struct my_params *params, __u64 a, __u64 b, __u64 c)
 *
 * Trailing parameters may be left out.
 */
#define FASTCALL __attribute__((__flatten__, __section__(".text.fastcall")))

#define FASTCALL_STRING(text) #text

/* What others can change must be read exactly where the source reads it. */
#define FASTCALL_TYPE(kind, type)                                            \
	__typeof__(*__builtin_choose_expr((kind) == FASTCALL_SHARED_RW ||    \
						  (kind) == FASTCALL_DEVICE, \
					  (volatile __typeof__(type) *)0, (__typeof__(type) *)0))

/* Declares region `index`, a literal from 0 to 6 or a macro for one, as the object `name`. */
#define FASTCALL_REGION(index, kind, type, name)                                                \
	extern FASTCALL_TYPE(kind, type) name __asm__("fastcall_region" FASTCALL_STRING(index)) \
		__attribute__((__visibility__("hidden")));                                      \
	static const __u64 fastcall_declared_##name[]                                           \
		__attribute__((__used__, __aligned__(8),                                        \
			       __section__(".regions"))) = { index, kind, sizeof(name) }

/*
 * Returns `index` modulo `count`, a power of two, in a way that the compiler cannot leave out.
 * The checker accepts only such bounds, since a processor may speculate past a comparison.
 */
static inline __u64 fastcall_index(__u64 index, __u32 count)
{
	__asm__("" : "+r"(index));
	return index & (count - 1);
}

/* There are no loops, so a function that finds its lock taken has to fail. */
static inline bool fastcall_trylock(__u32 *lock)
{
	return !__atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE);
}

static inline void fastcall_unlock(__u32 *lock)
{
	__atomic_store_n(lock, 0, __ATOMIC_RELEASE);
}

/* Keeps the compiler from moving accesses across it. On x86, devices see stores in that order. */
static inline void fastcall_barrier(void)
{
	__asm__ volatile("" ::: "memory");
}

/* The time stamp counter. */
static inline __u64 fastcall_cycles(void)
{
	return __builtin_ia32_rdtsc();
}

/* A store that bypasses the caches. Follow the last one with fastcall_store_fence(). */
static inline void fastcall_store_nt(__u64 *to, __u64 value)
{
	__asm__ volatile("movnti %1, %0" : "=m"(*to) : "r"(value));
}

static inline void fastcall_store_fence(void)
{
	__asm__ volatile("sfence" ::: "memory");
}

#endif /* FASTCALL_FUNCTION_H */
