/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What <anycall/bpf.h> puts into an object file for libanycall, and what "anycall run" passes. */
#ifndef ANYCALL_OBJECT_H
#define ANYCALL_OBJECT_H

#include <linux/types.h>

/* One __u32 for each source file: the ANYCALL_ABI_VERSION that it was built for. */
#define ANYCALL_ABI_SECTION ".anycall.abi"

/*
 * The loader replaces a 64-bit immediate load of one of these with a value that only it
 * knows. That costs a program less than a map would, both to load and to run.
 */
#define ANYCALL_PLACEHOLDER_AGAIN 0x416e7943a11c0001 /* ANYCALL_AGAIN + the program's index */
#define ANYCALL_PLACEHOLDER_WINDOW 0x416e7943a11c0002 /* the user address of the window */

/*
 * Goes after the closing brace of a structure that serves as a context. The verifier wants
 * constant offsets there, and without this clang may merge two accesses into a computed one.
 */
#ifdef __bpf__
#define ANYCALL_CONTEXT __attribute__((preserve_static_offset))
#else
#define ANYCALL_CONTEXT
#endif

/* The context of a program that "anycall run" starts. */
struct anycall_arguments {
	__u64 argc;
	__u64 argv; /* the user address of argc user addresses of strings */
	__u64 spare[6]; /* zero at the start, and the program's to use */
} ANYCALL_CONTEXT;

#endif /* ANYCALL_OBJECT_H */
