/* SPDX-License-Identifier: MIT */
/*
 * libanycall-bypass answers cheap questions from memory.
 *
 *   ids.c       getpid and its kin: a remembered answer, valid for one generation of the page
 *   usage.c     CPU clocks and getrusage: valid for a millisecond, while the thread keeps its CPU
 *   tsc.c       the rate of the counter that times those
 *   enrol.c     decides whether a class of calls may be remembered, and asks the service
 *   sharing.c   vfork and clone, for processes that have no service to watch them
 *   seccomp.c   makes the library stand down under a filter
 *   syscall.S   syscall() and vfork(), which C cannot wrap
 *   settings.c  the environment and the log
 *
 * Everything may run in a signal handler, in the child of a vfork, or before any constructor.
 * So nothing here takes a lock that it would wait for, allocates, or keeps a descriptor.
 */
#ifndef BYPASS_STATE_H
#define BYPASS_STATE_H

#include <errno.h>
#include <stdbool.h>
#include <sys/un.h>
#include <time.h>

#include "page.h"
#include "raw_syscall.h"

#define EXPORT __attribute__((visibility("default")))
#define EXPORT_AS(alias_name, name) \
	extern __typeof__(name) alias_name EXPORT __attribute__((alias(#name), leaf, nothrow))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_ACQUIRE)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELEASE)
#define ADD(variable, value) __atomic_add_fetch(&(variable), value, __ATOMIC_SEQ_CST)
#define likely(condition) __builtin_expect(!!(condition), 1)

#define BYPASS_CALLS(X) \
	X(getpid)       \
	X(gettid)       \
	X(getppid)      \
	X(getuid)       \
	X(geteuid)      \
	X(getgid)       \
	X(getegid)      \
	X(getresuid)    \
	X(getresgid)    \
	X(getpgrp)      \
	X(getsid)       \
	X(getrusage)    \
	X(clock_gettime)

#define AS_ENUMERATOR(name) CALL_##name,
enum call {
	BYPASS_CALLS(AS_ENUMERATOR) CALLS
};

enum mode {
	MODE_UNDECIDED,
	MODE_LOCAL, /* there is no service: our own wrappers advance the generation */
	MODE_SERVICE,
	MODE_OFF,
};

/* The fields of struct rusage that Linux fills in. None of them ever falls. */
enum {
	UTIME,
	STIME,
	MAXRSS,
	MINFLT,
	MAJFLT,
	INBLOCK,
	OUBLOCK,
	NVCSW,
	NIVCSW,
	USAGE_FIELDS
};

/* Once the process has tried to enrol, every kind of fork gives the child zeroes here. */
struct process {
	bool fast; /* ids may be answered without being counted */
	bool enrolling;
	enum mode mode;
	__u32 identity; /* nonzero and unlike any ancestor's, once the service has given a page */
	__u32 holds; /* tasks that our wrappers have seen sharing this memory */
	__u32 wanted; /* classes */
	__u32 refused; /* classes that the service has no hooks for */
	struct {
		__u32 calls; /* passed through since the last attempt to enrol */
		__u32 backoff;
	} patience[BYPASS_CLASSES];
	__u64 bypassed[CALLS];

	/* Apart from the flag that every getpid() reads. */
	__u64 cpu_time __attribute__((aligned(64)));
	__u64 own_usage[USAGE_FIELDS];
	__u64 children_usage[USAGE_FIELDS];
} __attribute__((aligned(BYPASS_PAGE_SIZE)));

/* What a forked child inherits. */
struct lineage {
	bool ready; /* the settings have been read, and allow the library to work */
	bool bounded;
	bool logging;
	bool trusts_filter;
	bool found_unfiltered;
	bool had_service;
	__u32 filters; /* installed through our wrappers, or on the way */
	__u32 identities;
	__u64 tsc_scale; /* nanoseconds for each cycle, in fixed point; 0 until measured */
	int (*next_clock_gettime)(clockid_t clock, struct timespec *time);
	char socket[sizeof(((struct sockaddr_un *)0)->sun_path) + 1];
};

/*
 * The service's page is mapped over this one, and is replaced but never unmapped. A child keeps
 * its parent's until it has its own, because a fork in a signal handler may fall between any
 * two instructions of a reader.
 */
union page_frame {
	struct bypass_page page;
	char bytes[BYPASS_PAGE_SIZE];
} __attribute__((aligned(BYPASS_PAGE_SIZE)));

#pragma GCC visibility push(hidden)

extern struct process process;
extern struct lineage lineage;
extern union page_frame frame;

/*
 * Returns the generation under which the answer of a real call, made next, may be remembered,
 * or 0. Enrols the process once enough calls have been passed through to pay for it.
 */
__u32 generation_for(enum bypass_class class);
/* The same, but never enrols. */
__u32 current_generation(enum bypass_class class);

/* Whether our own wrappers see the program's calls, as they do unless libc comes first. */
bool sharing_is_watched(void);

/* 0 if the thread may make calls that the program never asked for, else a negative errno. */
int check_unfiltered(void);

/* For syscall.S. */
enum sharing {
	SHARING_NONE,
	SHARING_UNTIL_RETURN,
	SHARING_FOR_EVER
};
enum sharing begin_clone(long number, unsigned long first, unsigned long second);
long finish_clone(long result, enum sharing sharing);
long filtering_syscall(long number, long a, long b, long c, long d, long e);
long libc_result(long result);

#pragma GCC visibility pop

static inline bool is_serving(void)
{
	enum mode mode = LOAD(process.mode);

	return (mode == MODE_LOCAL || mode == MODE_SERVICE) && !LOAD(lineage.filters);
}

static inline void count_bypass(enum call call)
{
	if (lineage.logging)
		ADD(process.bypassed[call], 1);
}

#endif /* BYPASS_STATE_H */
