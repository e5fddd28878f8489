/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A recursive directory walk. BPF cannot recurse, so the stack is in the window, where it
 * also outlives a round. Include <sys/stat.h> first.
 */
#ifndef WALK_H
#define WALK_H

#include <anycall/object.h>

/* Directories below this depth are counted as errors, with ELOOP. */
#define WALK_DEPTH_MAX 128
#define WALK_OPEN_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

struct walk_level {
	__s64 fd;
	__u32 position; /* in entries */
	__u32 end;
	char entries[8192 - 16];
};

struct walk_window {
	struct stat status;
	struct walk_level levels[WALK_DEPTH_MAX];
};

/* The totals leave out the root. */
struct walk {
	__u64 depth; /* the number of open levels */
	__u64 directories;
	__u64 files; /* all that is not a directory */
	__u64 bytes; /* in those files */
	__u64 errors;
	__s64 last_error;
} ANYCALL_CONTEXT;

#ifndef __bpf__
#include "example.h"

/* Both close @root, an open directory. */
void walk_anycall(const struct example *example, int root, struct walk *walk);
void walk_plain(int root, struct walk *walk);
#endif

#endif /* WALK_H */
