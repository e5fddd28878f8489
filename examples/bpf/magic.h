/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The paper's magic search: of a list of files, print those that start with "#!/bin/sh". */
#ifndef MAGIC_H
#define MAGIC_H

#include <anycall/object.h>

#define MAGIC "#!/bin/sh"
#define MAGIC_SIZE (sizeof(MAGIC) - 1)
#define MAGIC_OFFSET 0

#define MAGIC_TEXT_MAX (1 << 18)
#define MAGIC_PATHS_MAX (1 << 13)

/* In the order of magic.bpf.c. */
enum {
	MAGIC_FILL,
	MAGIC_SEARCH
};

/* The window. Each path ends in a NUL. */
struct magic_batch {
	char header[16];
	struct {
		__u32 start; /* in text */
		__u32 size; /* with the NUL */
	} paths[MAGIC_PATHS_MAX];
	char text[MAGIC_TEXT_MAX];
};

struct magic_job {
	__s32 input;
	__s32 output;
	__u64 filled; /* bytes of text */
	__u64 count; /* of paths */
	__u64 next; /* the path to check, which after an error is the one that failed */
	__u64 unwritten; /* bytes of the previous path that are still to be printed */
	__u64 matches;
	__u64 unclosed; /* 1 + a descriptor whose close() had to wait for a signal, or 0 */
} ANYCALL_CONTEXT;

#ifndef __bpf__
#include <stdio.h>

#include "example.h"

struct magic_totals {
	unsigned long files;
	unsigned long matches;
	unsigned long errors;
	unsigned long entries; /* into the kernel. Not counted where stdio makes calls. */
};

/*
 * Each reads one path per line, prints matches to @output, and warns of unreadable files.
 * @chunk is the most paths in one batch, from 1 to MAGIC_PATHS_MAX.
 */
void magic_anycall(const struct example *example, int input, int output, size_t chunk,
		   struct magic_totals *totals);
void magic_sys_burst(int input, int output, size_t chunk, struct magic_totals *totals);
void magic_sys(FILE *input, int output, struct magic_totals *totals);
void magic_libc(FILE *input, FILE *output, struct magic_totals *totals);
#endif

#endif /* MAGIC_H */
