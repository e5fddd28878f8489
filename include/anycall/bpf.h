/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * System calls for hand-written BPF. See anycall-bpf(7).
 *
 * Two kinds of address meet here. A C pointer is a kernel address that the verifier tracks.
 * A system call takes user addresses, which are integers, so the compiler catches a mix-up.
 *
 * The kernel lets only programs with a GPL-compatible licence call a module:
 *
 *	char LICENSE[] SEC("license") = "Dual MIT/GPL";
 */
#ifndef ANYCALL_BPF_H
#define ANYCALL_BPF_H

#ifndef __bpf__
#error "<anycall/bpf.h> is for clang -target bpf; loaders include <anycall/libanycall.h>"
#endif

/* System calls take x86-64's structures, and some, like epoll_event, are packed only there. */
#ifndef __x86_64__
#define __x86_64__ 1
#endif

#include <asm/stat.h>
#include <asm/unistd_64.h>
#include <linux/bpf.h>
#include <linux/errno.h>
#include <linux/fcntl.h>
#include <linux/fs.h>
#include <linux/stat.h>

#include <bpf/bpf_helpers.h>

#include <anycall/abi.h>
#include <anycall/object.h>

static const __u32 __anycall_abi SEC(ANYCALL_ABI_SECTION) = ANYCALL_ABI_VERSION;

#define __anycall_inline static inline __attribute__((always_inline, unused))
#define __anycall_fn(index, type, ...) ((type(*)(__VA_ARGS__))(ANYCALL_FN_BASE + (long)(index)))

#define __anycall_placeholder(magic)                            \
	({                                                      \
		__u64 __value;                                  \
		asm("%0 = %1 ll" : "=r"(__value) : "i"(magic)); \
		__value;                                        \
	})

/* System calls */

/* Every call of syscalls.def, under its own name. Each returns a result or a negative errno. */
#define ANYCALL_SYSCALL(name, entry, arguments, kind) __ANYCALL_WRAP##arguments(name, __NR_##name)

#define __ANYCALL_WRAP(name, nr, parameters, ...)                                   \
	__anycall_inline long name parameters                                       \
	{                                                                           \
		return ((long(*) parameters)(ANYCALL_FN_BASE + (nr)))(__VA_ARGS__); \
	}
#define __ANYCALL_WRAP0(name, nr) __ANYCALL_WRAP(name, nr, (void))
#define __ANYCALL_WRAP1(name, nr) __ANYCALL_WRAP(name, nr, (long a), a)
#define __ANYCALL_WRAP2(name, nr) __ANYCALL_WRAP(name, nr, (long a, long b), a, b)
#define __ANYCALL_WRAP3(name, nr) __ANYCALL_WRAP(name, nr, (long a, long b, long c), a, b, c)
#define __ANYCALL_WRAP4(name, nr) \
	__ANYCALL_WRAP(name, nr, (long a, long b, long c, long d), a, b, c, d)
#define __ANYCALL_WRAP5(name, nr) \
	__ANYCALL_WRAP(name, nr, (long a, long b, long c, long d, long e), a, b, c, d, e)
/* A BPF call has five arguments, so the sixth goes ahead. */
#define __ANYCALL_WRAP6(name, nr)                                                           \
	__anycall_inline long name(long a, long b, long c, long d, long e, long f)          \
	{                                                                                   \
		__anycall_fn(ANYCALL_FN_STAGE, void, long, long)(e, f);                     \
		return __anycall_fn(nr, long, long, long, long, long, long)(a, b, c, d, e); \
	}

#include <anycall/syscalls.def>
#undef ANYCALL_SYSCALL

__ANYCALL_WRAP4(fstatat, __NR_newfstatat)

/* Any call by number. -ENOSYS if it is not on the allowlist. */
__anycall_inline long anycall_syscall(long nr, long a, long b, long c, long d, long e, long f)
{
	__anycall_fn(ANYCALL_FN_STAGE, void, long, long)(e, f);
	return __anycall_fn(ANYCALL_FN_SYSCALL, long, long, long, long, long, long)(nr, a, b, c, d);
}

/* The window: memory that the loader shares with anycall_share(3) */

/* The start of the window, or NULL if nothing is shared. */
__anycall_inline void *anycall_window(void)
{
	const long size = ANYCALL_WINDOW_SIZE + ANYCALL_WINDOW_SLACK;

	return __anycall_fn(ANYCALL_FN_WINDOW, void *, long)(size);
}

/* The user address of the byte at @offset in the window. */
__anycall_inline __u64 anycall_address_at(__u64 offset)
{
	return __anycall_placeholder(ANYCALL_PLACEHOLDER_WINDOW) + offset;
}

/* The user address of @pointer, which points into @window. */
__anycall_inline __u64 anycall_address(const void *window, const void *pointer)
{
	__u64 offset = (__u64)pointer;

	/* The compiler would regroup the terms, and subtract a pointer from a number. */
	asm("%0 -= %1" : "+r"(offset) : "r"(window));
	return anycall_address_at(offset);
}

/*
 * A pointer to a user address in the window, or to an offset in it. The verifier accepts
 * any access to the ANYCALL_WINDOW_SLACK bytes from there on.
 */
__anycall_inline void *anycall_pointer(void *window, __u64 address)
{
	/* If the compiler knew the range, it could drop the mask that the verifier needs. */
	asm("" : "+r"(address));
	return (char *)window + (address & (ANYCALL_WINDOW_SIZE - 1));
}

/* Other user memory */

/* These return 0 or -EFAULT. The kernel's side must be writable in both directions. */
__anycall_inline long anycall_copy_from_user(void *to, __u64 from, __u32 size)
{
	return __anycall_fn(ANYCALL_FN_COPY_FROM_USER, long, void *, __u32, __u64)(to, size, from);
}

__anycall_inline long anycall_copy_to_user(__u64 to, void *from, __u32 size)
{
	return __anycall_fn(ANYCALL_FN_COPY_TO_USER, long, __u64, void *, __u32)(to, from, size);
}

struct anycall_mapping;

/* Pins writable user memory until anycall_unmap(). On NULL, anycall_map_error() tells why. */
__anycall_inline struct anycall_mapping *anycall_map(__u64 address, __u64 size)
{
	return __anycall_fn(ANYCALL_FN_MAP, struct anycall_mapping *, __u64, __u64)(address, size);
}

__anycall_inline long anycall_map_error(void)
{
	return __anycall_fn(ANYCALL_FN_MAP_ERROR, long, void)();
}

/* The pinned memory, or NULL if it has fewer than @size bytes. @size must be a constant. */
__anycall_inline void *anycall_mapped(struct anycall_mapping *mapping, __u64 size)
{
	return __anycall_fn(ANYCALL_FN_MAPPED, void *, void *, __u64)(mapping, size);
}

__anycall_inline void anycall_unmap(struct anycall_mapping *mapping)
{
	__anycall_fn(ANYCALL_FN_UNMAP, void, void *)(mapping);
}

/* Loops */

/* True until the round's budget is spent. The verifier accepts any loop that tests it. */
__anycall_inline int anycall_can_loop(void)
{
	asm volatile goto("may_goto %l[spent]" :: ::spent);
	return 1;
spent:
	return 0;
}

/*
 * "return anycall_again()" ends the round. The module delivers signals, then starts the
 * program afresh with the same context and a new budget. It does not leave the kernel.
 *
 * This is also the answer to -EINTR, which any call returns once a signal has waited 100 ms.
 */
__anycall_inline int anycall_again(void)
{
	return __anycall_placeholder(ANYCALL_PLACEHOLDER_AGAIN);
}

/*
 * A while loop without a budget, for the body of a program. It may restart the program
 * before any iteration, so the loop's progress must be in the context or the window, and
 * the code before it must be harmless to repeat.
 */
#define anycall_while(condition)                \
	while (condition)                       \
		if (!anycall_can_loop())        \
			return anycall_again(); \
		else

#endif /* ANYCALL_BPF_H */
