/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The page that the service gives each enrolled process. BPF writes it; the process can only
 * read it. It holds no answers: the library remembers what the real call said, and the page
 * tells when that may have stopped being true.
 */
#ifndef BYPASS_PAGE_H
#define BYPASS_PAGE_H

#include <linux/types.h>

/* Calls whose answers the same hooks watch. */
enum bypass_class {
	BYPASS_SELF, /* getpid, gettid */
	BYPASS_PARENT, /* getppid */
	BYPASS_CREDS, /* getuid and its kin */
	BYPASS_GROUP, /* getpgrp, getsid */
	BYPASS_TIME, /* CPU clocks, getrusage */
	BYPASS_CLASSES
};

#define BYPASS_BIT(class) (1U << (class))
#define BYPASS_ALL (BYPASS_BIT(BYPASS_CLASSES) - 1)

#define BYPASS_PAGE_SIZE 4096
#define BYPASS_SWITCH_COUNTERS 512

/* Generations are odd, so that they never equal the zero in a new thread's storage. */
#define BYPASS_GENERATION_STEP 2

/* Whoever raises @sharers or @lapsed advances @generation afterwards. */
struct bypass_page {
	/* Advances whenever a remembered answer may have changed. */
	__u32 generation;
	/*
	 * Tasks that use this memory without being a thread with its own thread-local storage,
	 * such as the child of a vfork. While there is one, nothing may be remembered.
	 */
	__u32 sharers;
	/*
	 * A class is watched while its two counters are equal. Hooks raise the first. The service
	 * reads it, sets up the watch, and stores what it read in the second, so it cannot
	 * overwrite a lapse that races with it.
	 */
	__u32 lapsed[BYPASS_CLASSES];
	__u32 renewed[BYPASS_CLASSES];
	/* Advances when a thread leaves its CPU, by thread id. A collision costs a real call. */
	__u32 switches[BYPASS_SWITCH_COUNTERS] __attribute__((aligned(64)));
};

#endif /* BYPASS_PAGE_H */
