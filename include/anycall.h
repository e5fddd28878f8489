/* SPDX-License-Identifier: MIT */
/*
 * Mark a function with ANYCALL and build it with anycall-cc, and it runs inside the kernel
 * where that is possible. Under any other compiler this header changes nothing.
 */
#ifndef ANYCALL_H
#define ANYCALL_H

#include <stddef.h>

#ifdef __ANYCALL_CC__

#define ANYCALL __attribute__((annotate("anycall")))

/*
 * Like malloc() and free(), but the kernel engine reaches this memory directly, at a
 * fraction of the cost. Blocks are aligned to 16 bytes. Any thread may free one.
 */
void *anycall_malloc(size_t size) __attribute__((malloc, alloc_size(1)));
void anycall_free(void *block);

#else

#define ANYCALL

static inline void *anycall_malloc(size_t size)
{
	return __builtin_malloc(size);
}

static inline void anycall_free(void *block)
{
	__builtin_free(block);
}

#endif

#endif /* ANYCALL_H */
