/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The same system call many times over: the cost of a call, and of entering a program. */
#ifndef BURST_H
#define BURST_H

#include <anycall/object.h>

/* In the order of burst.bpf.c. */
enum {
	BURST_EMPTY,
	BURST_GETPID,
	BURST_FSTATAT
};

struct burst {
	__u64 left;
	__s64 sum; /* of the results */
	__s64 directory;
	__u64 path; /* user addresses */
	__u64 status;
} ANYCALL_CONTEXT;

#ifndef __bpf__
void burst_getpid_plain(struct burst *burst);
void burst_fstatat_plain(struct burst *burst);
#endif

#endif /* BURST_H */
