/* SPDX-License-Identifier: MIT */
/* What the processes of the race share. race.c attacks from outside, and worker.c from within. */
#ifndef RACE_H
#define RACE_H

#include <stdatomic.h>

#include "abuse.h"

#define WORKERS 3
#define RUNNERS 3

/* The race goes on until each of these has happened. "In a run" means in mid-program. */
#define EVENTS(X)                                                 \
	X(RUN, "kernel entries")                                  \
	X(CALL, "system calls in runs")                           \
	X(THREAD, "threads")                                      \
	X(SIGNAL, "signals caught in a run")                      \
	X(STOP, "SIGSTOPs in a run")                              \
	X(KILL, "SIGKILLs in a run")                              \
	X(UNMAP_PINNED, "munmaps of pages that a run had mapped") \
	X(UNMAP_WINDOW, "munmaps of the window in a run")         \
	X(GROW, "growths of the window in a run")                 \
	X(CLOSE, "closes of the device in a run")                 \
	X(FORK, "forks in a run")                                 \
	X(HOTPLUG, "CPUs unplugged in a run")                     \
	X(RMMOD_REFUSED, "rmmods refused in a run")               \
	X(RMMOD, "rmmods")                                        \
	X(OPEN_REFUSED, "opens that found the module gone")       \
	X(FASTCALL, "fastcalls")

enum event {
#define X(name, text) EVENT_##name,
	EVENTS(X)
#undef X
	NR_EVENTS
};

enum program {
	CALLING,
	COPYING,
	MAPPING,
	USING_WINDOW,
	NR_PROGRAMS
};

struct worker {
	pid_t pid;
	/* Whether it holds the module. */
	atomic_bool started;
	/* The program itself sets its runner's word to a token, and the runner clears it. */
	atomic_long tokens[RUNNERS];
};

/* Tokens are unique within a runner. */
#define TOKEN(serial, program) ((serial) * NR_PROGRAMS + (program))
#define PROGRAM_OF(token) ((token) % NR_PROGRAMS)

struct race {
	atomic_long events[NR_EVENTS];
	/* While this is set, no worker starts. Otherwise rmmod would never succeed. */
	atomic_bool draining;
	atomic_bool over;
	struct worker workers[WORKERS];
};

extern struct race *race;

static inline void count(enum event event, long times)
{
	race->events[event] += times;
}

bool in_a_run(const struct worker *worker);
/* Ends only by being killed. */
_Noreturn void work(struct worker *worker, unsigned int stream);

#endif /* RACE_H */
