/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the BPF programs and the profiler exchange. Both are always built together. */
#ifndef PROFILE_RECORD_H
#define PROFILE_RECORD_H

#include <linux/types.h>

#define RING_BYTES (8 << 20)
#define MAX_SITES 32768
#define MAX_SPACES 1024
#define MAX_PATH_BYTES 1024
#define MAX_NAME_BYTES 256

/* A "call" is a system call's number, with a flag where an argument decides its fate. */
#define CALL_NUMBER 0x3ff
#define CALL_FOREIGN CALL_NUMBER /* 32-bit, x32, or no valid number */
#define CALL_MASKED 0x400 /* sets a temporary signal mask */
#define CALL_ABOUT_SELF 0x800 /* asks for the caller's own session or CPU time */

/* Two counts in one word, so that one atomic operation updates or collects both. */
#define COUNT_CALL 1ULL
#define COUNT_CHAINED (1ULL << 32) /* the call continues a burst */

/* Task storage. A process is followed if its main thread has some. */
struct followed {
	__u64 space; /* names the address space; fork and exec give a new one */
	__u64 returned_ns; /* when the last call returned */
	__u32 before_exec; /* the task is still a copy of the profiler */
	__u32 in_burst; /* the last call is one that a burst can contain */
};

/* Tells call paths apart as well as is possible without unwinding. */
struct site_key {
	__u64 space;
	__u64 ip;
	__u64 sp;
	__u32 callers; /* a hash of the code addresses near the top of the stack */
	__u32 call;
};

struct site {
	__u64 counts; /* since the last sample */
	__u64 seen;
	__u32 id;
	__u32 sampled;
};

/* Per CPU. Every member is a __u64. */
struct totals {
	__u64 calls;
	__u64 cpu_ns;
	__u64 processes;
	__u64 threads;
	__u64 lost_samples;
	__u64 lost_tasks;
};

enum record_type {
	RECORD_FILE,
	RECORD_VDSO,
	RECORD_SAMPLE
};

/* Tells a file from another that has since taken its path. */
struct file_identity {
	__u64 inode;
	__s64 size;
	__s64 mtime; /* 0 if unknown */
};

/* An executable mapping. It precedes the first sample that needs it. */
struct mapping_record {
	__u32 type;
	__u32 pid;
	__u64 space;
	__u64 start;
	__u64 end;
	__u64 offset;
	struct file_identity identity;
	__u64 names_size;
	/* The path's components, last first, each ended by a NUL. */
	char names[MAX_PATH_BYTES + MAX_NAME_BYTES];
};

struct sample_record {
	__u32 type;
	__u32 site;
	__u64 counts;
	struct site_key key;
	__u64 bp;
	__u64 stack_start;
	__u64 stack_size;
	__u8 stack[];
};

#endif /* PROFILE_RECORD_H */
