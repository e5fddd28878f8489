/* SPDX-License-Identifier: MIT */
/*
 * The guest side of the fastcall tests: one program, whose argument names a scenario. A scenario
 * that waits for an event does so without limit, and leaves the timeout to its test.
 */
#ifndef HARNESS_H
#define HARNESS_H

#include <anycall/fastcall.h>

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PAGE 4096UL

struct scenario {
	const char *name;
	void (*run)(char **arguments);
};

#define SCENARIO(name)                                                                           \
	static void name(char **arguments);                                                      \
	static const struct scenario *const scenario_##name                                      \
		__attribute__((used, section("scenarios"))) = &(struct scenario){ #name, name }; \
	static void name(char **arguments __attribute__((unused)))

void check_equal(long actual, long expected, const char *text, const char *file, int line);
void fail(const char *text, const char *file, int line) __attribute__((noreturn));

#define EQUAL(actual, expected) check_equal((long)(actual), expected, #actual, __FILE__, __LINE__)
#define CHECK(condition) ((condition) ? (void)0 : fail(#condition, __FILE__, __LINE__))
#define FAILS(call, error) EQUAL((long)(call) == -1 ? errno : 0, error)

struct function {
	struct fastcall *handle;
	int slot;
};

struct function open_function(const char *provider);
void *map_region(struct function function, unsigned int region);

/* Calls the probe. Returns false if it is not there, and fails on a wrong result. */
bool probe_works(int slot);

/* A thread on the other CPU that calls the probe until it is told to stop. */
struct caller {
	pthread_t thread;
	int slot;
	atomic_long hits, misses;
	atomic_bool stop;
};

void start_caller(struct caller *caller, int slot);
void stop_caller(struct caller *caller);
/* Waits until the counter has moved on by two, so that a whole call lies after now. */
void await_progress(atomic_long *counter);

/* QEMU runs its CPUs in turns, and this ends a turn. */
static inline void let_other_cpu_run(void)
{
	__builtin_ia32_pause();
}

void pin(int cpu);
void write_file(const char *path, const char *text);
long read_number(const char *path);
pid_t checked_fork(void);
/* Waits for the child, which must have exited with 0. */
void reap(pid_t child);
unsigned long space_base(void);

#endif /* HARNESS_H */
