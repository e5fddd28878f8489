/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Vector open() and close(), which reach the caller's array by mapping it. */
#ifndef VECTOR_H
#define VECTOR_H

#include <anycall/object.h>

#define VECTOR_MAX 512

/* In the order of vector.bpf.c. Both stop at the first error and return it. */
enum {
	VECTOR_OPEN,
	VECTOR_CLOSE
};

struct vector {
	__u64 fds; /* the user address of VECTOR_MAX ints */
	__u64 count;
	__u64 done;
	__u64 directory; /* the user address of the path in which to open unnamed files */
} ANYCALL_CONTEXT;

#ifndef __bpf__
int vector_open_plain(struct vector *vector);
int vector_close_plain(struct vector *vector);
#endif

#endif /* VECTOR_H */
