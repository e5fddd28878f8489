/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the BPF programs share with the service. Clients see none of it. */
#ifndef BYPASS_HOOKS_H
#define BYPASS_HOOKS_H

#include "page.h"

#define BYPASS_SLOTS 16384
#define BYPASS_THREADS_MAX 32768

/* Belongs to the page of the same index. Ids are those of the initial namespace. */
struct bypass_slot {
	__u32 tgid; /* 0 once the process has exited or called exec */
	__u32 serial; /* tells this process from later users of the slot */
	__u32 parent; /* the process of the thread whose exit may change getppid(), or 0 */
	__u32 timed; /* the process needs the context switch hook */
};

/* The programs' only global variable, which the service maps. */
struct bypass_shared {
	__u32 service; /* the thread that enrols; its exit ends every page */
	__u32 slots_used; /* no slot at or above this has ever held a process */
	__u32 serial;
	struct bypass_slot slots[BYPASS_SLOTS];
	/* Where inspect_threads() leaves each live thread's thread pointer. */
	__u32 threads;
	__u64 thread_pointers[BYPASS_THREADS_MAX];
};

/* The context of the program "enrol", which returns 0 or a negative errno. */
struct bypass_enrolment {
	__u32 pid;
	__u32 euid; /* that some thread must have */
	__u32 wanted; /* classes */
	__u32 generation;
	__u32 spare_slot; /* to use if the process has none; BYPASS_SLOTS if there is none */
	__u32 slot; /* out, even after a failure; BYPASS_SLOTS if the process has none */
};

#endif /* BYPASS_HOOKS_H */
