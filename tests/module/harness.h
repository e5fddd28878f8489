/* SPDX-License-Identifier: MIT */
/*
 * module-test MODULE PARAMETERS CASE loads the module, runs one case in a child process and
 * unloads the module again. A case starts as root, in an empty directory, with a session open.
 * With $KEEP_MODULE, the module stays for the next case, and must only have no users left.
 */
#ifndef HARNESS_H
#define HARNESS_H

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "programs.h"

#define PAGE 4096L
#define NOBODY 65534

/* Each returns 0 or a negative errno. */
int load_module(void);
int unload_module(void);

void add_case(const char *name, void (*body)(void));

#define TEST(name)                                                \
	static void name(void);                                   \
	__attribute__((constructor)) static void add_##name(void) \
	{                                                         \
		add_case(#name, name);                            \
	}                                                         \
	static void name(void)

__attribute__((noreturn, format(printf, 3, 4))) void fail(const char *file, int line,
							  const char *format, ...);
long check_call(const char *file, int line, const char *text, long result);
void check_equal(const char *file, int line, const char *text, long actual, long expected);

#define FAIL(...) fail(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("not true: %s", #condition))
#define EQUAL(actual, expected) \
	check_equal(__FILE__, __LINE__, #actual, (long)(actual), (long)(expected))
/* Passes on a result that is not negative. */
#define OK(call) check_call(__FILE__, __LINE__, #call, (long)(call))
/* Turns libc's -1 into a negative errno. */
long errno_of(long result);

/* Fails the case after $PATIENCE seconds. */
#define AWAIT(condition)                                         \
	for (long deadline = deadline_from_now(); !(condition);) \
	pause_until(__FILE__, __LINE__, #condition, deadline)

long deadline_from_now(void);
void pause_until(const char *file, int line, const char *text, long deadline);

/* The child exits with 0 when @body returns. */
pid_t spawn(void (*body)(void));
/* Returns the wait status. */
int reap(pid_t child);

/* The text lasts until the next call. */
const char *read_file(const char *path);
void write_file(const char *path, const char *text);
/* The number after @key in a file of /proc. */
long read_field(const char *path, const char *key);
void await_sleeping(pid_t task);

void *allocate(size_t size, int sharing);
void become_nobody(void);
void pin(pid_t task, int cpu);

/* Counts the signal in signals_caught. */
extern volatile int signals_caught;
void catch_signal(int number, int flags);

#endif /* HARNESS_H */
