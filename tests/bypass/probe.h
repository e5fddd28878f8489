/* SPDX-License-Identifier: MIT */
/* What the cases share. They know the library only by what it does to their calls. */
#ifndef TESTS_BYPASS_PROBE_H
#define TESTS_BYPASS_PROBE_H

#include <stdbool.h>
#include <sys/types.h>
#include <unistd.h>

#include "page.h"
#include "raw_syscall.h"

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))

/* Enough calls to make the library try to enrol. */
#define EAGER 100

struct test_case {
	const char *name;
	void (*run)(void);
	/* "any", "root", "service", "timed", or "special" if it has a test of its own. */
	const char *needs;
};

#define CASE(needs, name)                                                                     \
	static void name(void);                                                               \
	static const struct test_case case_##name                                             \
		__attribute__((used, section("cases"), aligned(8))) = { #name, name, needs }; \
	static void name(void)

/* The classes of calls that must be bypassed. The others must not be. */
extern unsigned int served;

void fail(const char *file, int line, const char *what) __attribute__((noreturn));

/* Whether @call returned without making a system call. */
bool stays_in_user_space(void (*call)(void));

/* Repeats @call until it stays in user space. */
void wait_for_bypass(void (*call)(void));

/* Every exact call must agree with the raw system call, @rounds times over. */
void expect_exact(int rounds);

/* Checks that exactly the served calls are bypassed, and so leaves their answers remembered. */
void expect_bypassed(void);
void expect_passed_through(void);

/* For a child: checks that its calls are exact and bypassed, and exits. */
void finish_child(void) __attribute__((noreturn));
void expect_success(pid_t child);

/* A one-way gate between tasks, which may be processes or share memory. */
struct gate {
	int ends[2];
};

struct gate new_gate(void);
void open_gate(const struct gate *gate);
void pass_gate(const struct gate *gate);

/* Makes a task with an instruction that the library cannot see. It exits when @body returns. */
pid_t raw_clone(unsigned long flags, int (*body)(void *), void *argument);
void *new_stack(void);

long long clock_ns(clockid_t clock);

#endif /* TESTS_BYPASS_PROBE_H */
