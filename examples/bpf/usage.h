/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Figure 1 of the AnyCall paper: the total size of some open files. Include <sys/stat.h> first. */
#ifndef USAGE_H
#define USAGE_H

#include <anycall/object.h>

#define USAGE_MAX 512

/* In the order of usage.bpf.c. */
enum {
	USAGE_COPYING,
	USAGE_IN_PLACE
};

struct usage_window {
	struct stat status;
	int fds[USAGE_MAX];
};

struct usage {
	__u64 count; /* at most USAGE_MAX */
	__u64 done;
	__u64 total;
} ANYCALL_CONTEXT;

#ifndef __bpf__
int usage_plain(struct usage *usage, const int *fds);
#endif

#endif /* USAGE_H */
